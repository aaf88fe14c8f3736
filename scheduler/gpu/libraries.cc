#include "scheduler/gpu/libraries.h"

#include <algorithm>

#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/division.h"

namespace weir::scheduler::gpu {
namespace {

using Method = core::Decomposition::Method;

constexpr std::int64_t blas_alignment = 16;

/// How many elements of a type take up blas_alignment bytes.
std::int64_t aligned_elements(DType dtype) {
  return blas_alignment / static_cast<std::int64_t>(size_of(dtype));
}

bool suits_blas(const Shape& result, std::int64_t depth) {
  // cuBLAS's batched products do not share a long depth among blocks, as a reduction does.
  const bool is_deep = result.elements() <= 1024 && depth >= 4096;
  return !is_deep && product(result.elements(), depth) > widest_tile &&
         std::min({result[-2], result[-1], depth}) >= 8;
}

bool suits_blas(const LibraryCall& call) {
  const Shape& shape = call.shape;
  return call.op.solves() && product(shape[-2] * shape[-1], shape[-2]) > widest_tile / 16;
}

std::optional<BlasLayout> blas_layout(const Shape& shape, const core::Strides& strides) {
  for (const bool transposed : {true, false}) {
    const int inner = transposed ? -1 : -2, outer = transposed ? -2 : -1;
    const std::int64_t leading = shape[outer] == 1 ? shape[inner] : strides[outer];
    if ((strides[inner] == 1 || shape[inner] == 1) && leading >= shape[inner]) {
      return BlasLayout{transposed, leading};
    }
  }
  return std::nullopt;
}

Shape with_matrix(Shape shape, std::int64_t rows, std::int64_t columns) {
  shape[-2] = rows;
  shape[-1] = columns;
  return shape;
}

bool has_aligned_matrices(const Block& block, const Ref& ref, const Shape& shape) {
  const std::int64_t unit = aligned_elements(ref.layout.stored);
  for (int axis = 0; axis < shape.rank() - 2; ++axis) {
    if (shape[axis] > 1 && ref.layout.strides[axis] % unit != 0) return false;
  }
  return is_aligned(block, ref);
}

BlasMemory laid_out(const Block& block, const std::vector<std::pair<Ref, Shape>>& operands) {
  const auto& [result, result_shape] = operands.back();
  const DType dtype = result.layout.stored;
  BlasMemory memory{.operands = {}, .batch = with_matrix(result_shape, 1, 1).elements()};
  for (auto [ref, shape] : operands) {
    const auto layout = blas_layout(shape, ref.layout.strides);
    if (layout && ref.layout.stored == dtype && has_aligned_matrices(block, ref, shape)) {
      memory.operands.push_back({ref, shape, *layout, {}});
      continue;
    }
    for (int axis = 0; axis < shape.rank() - 2; ++axis) {
      if (ref.layout.strides[axis] == 0) shape[axis] = 1;
    }
    const std::int64_t unit = aligned_elements(dtype);
    const Shape padded = with_matrix(shape, 1, (shape[-2] * shape[-1] + unit - 1) / unit * unit);
    BlasMemory::Copy copy{memory.addresses, core::dense_strides(padded)};
    copy.strides[-2] = shape[-1];
    copy.strides = core::normalised(copy.strides, shape);
    memory.operands.push_back({ref, shape, {true, shape[-1]}, copy});
    memory.addresses += core::aligned(core::Type{dtype, padded}.bytes());
  }
  memory.workspace = memory.addresses + core::aligned(operands.size() * memory.batch * 8);
  return memory;
}

}  // namespace

std::int64_t library_width(const LibraryCall& call) {
  const bool leaves_kernels = suits_blas(call) || call.uses(Method::lapack);
  return leaves_kernels ? max_elements : call.shape.elements();
}

std::int64_t library_width(const FftCall& call) { return call.shape.elements(); }

bool calls_a_library(const core::Graph& graph, const core::Node& node) {
  if (const auto* op = node.as<core::Library>(); op != nullptr && op->decomposes()) {
    const Shape& shape = graph[node.operands[0]].type.shape;
    return core::Decomposition(*op, shape, node.operands.size()).method() == Method::lapack;
  }
  return node.is<core::Matmul>() &&
         suits_blas(node.type.shape, graph[node.operands[0]].type.shape[-1]);
}

bool is_aligned(const Block& block, const Ref& ref) {
  return block.buffers[block.buffers[ref.buffer].storage].aligned &&
         ref.layout.offset % aligned_elements(ref.layout.stored) == 0;
}

bool is_aligned(const Block& block, const LoopStep& loop, const LoopStep::Binding& binding) {
  const std::int64_t window_step =
      loop.tiles() > 1 ? loop.tiling->tile * binding.bytes_per_unit : 0;
  return is_aligned(block, binding.ref) && window_step % blas_alignment == 0;
}

std::optional<BlasMemory> blas_memory(const Block& block, const MatmulCall& call) {
  const Shape& shape = call.shape;
  if (!suits_blas(shape, call.depth)) return std::nullopt;
  return laid_out(block, {{call.a, with_matrix(shape, shape[-2], call.depth)},
                          {call.b, with_matrix(shape, call.depth, shape[-1])},
                          {call.out, shape}});
}

std::optional<BlasMemory> blas_memory(const Block& block, const LibraryCall& call) {
  const Shape& shape = call.shape;
  if (!suits_blas(call)) return std::nullopt;
  return laid_out(block,
                  {{call.in[0], with_matrix(shape, shape[-2], shape[-2])}, {call.out, shape}});
}

std::vector<std::size_t> host_offsets(const HostStep& call) {
  std::vector<std::size_t> offsets{0};
  for (const core::Type& type : call.types)
    offsets.push_back(offsets.back() + core::aligned(type.bytes()));
  offsets.push_back(offsets.back() +
                    core::aligned(core::Type{call.out.layout.stored, call.shape}.bytes()));
  return offsets;
}

HostStep as_host_step(const LibraryCall& call) {
  const std::vector types(call.in.size(), core::Type{call.out.layout.stored, call.operand});
  return {call.shape, nullptr, call.in, types, call.out, call.scratch};
}

void reserve_library_scratch(Block& block, const Step& step, std::size_t limit) {
  // cuBLAS wants 16 KiB at least, aligned to 256 bytes, and is faster with some megabytes.
  const std::size_t workspace = std::clamp(limit / 8, 16 * KiB, 4 * MiB) + 256;
  const auto on_product = [&](const MatmulCall& call) {
    const auto blas = blas_memory(block, call);
    Kernel product = product_kernel(call);
    block.buffers[call.scratch].type.shape = {blas ? blas->workspace + workspace
                                                   : divide_reductions(product)};
  };
  const auto on_library = [&](const LibraryCall& call) {
    std::size_t bytes = 0;
    if (const auto blas = blas_memory(block, call)) bytes = blas->workspace + workspace;
    if (call.uses(Method::lapack)) bytes = host_offsets(as_host_step(call)).back();
    if (call.uses(Method::small))
      bytes = core::Type{f64, {call.batch().elements(), call.decomposition().small_workspace()}}
                  .bytes();
    block.buffers[call.scratch].type.shape = {bytes};
  };
  const auto on_fft = [&](const FftCall& call) {
    block.buffers[call.scratch].type.shape = {
        core::Type{call.out[0].layout.stored, {call.lines(), fft_workspace(call)}}.bytes()};
  };
  const auto on_host = [&](const HostStep& call) {
    block.buffers[call.scratch].type.shape = {host_offsets(call).back()};
  };
  std::visit(core::Overloaded{on_product, on_library, on_fft, on_host, [](const auto&) {}},
             step.action);
}

Kernel product_kernel(const MatmulCall& call) {
  // Axes of size 1 are left out, which makes room for the depth at any rank.
  Kernel kernel{.space = {}, .values = {}, .stores = {}, .scratch = call.scratch};
  std::array<Ref, 3> refs{call.a, call.b, call.out};
  for (Ref& ref : refs) ref.layout.strides = {};
  const auto add_axis = [&](std::int64_t size, const std::array<std::int64_t, 3>& strides) {
    if (size == 1) return;
    kernel.space.push_back(size);
    for (std::size_t k = 0; k < refs.size(); ++k) refs[k].layout.strides.push_back(strides[k]);
  };
  const core::Strides &a = call.a.layout.strides, &b = call.b.layout.strides;
  const core::Strides& out = call.out.layout.strides;
  for (int axis = 0; axis < call.shape.rank() - 2; ++axis) {
    add_axis(call.shape[axis], {a[axis], b[axis], out[axis]});
  }
  add_axis(call.shape[-2], {a[-2], 0, out[-2]});
  add_axis(call.shape[-1], {0, b[-1], out[-1]});
  add_axis(call.depth, {a[-1], b[-2], 0});
  const DType dtype = call.out.layout.stored;
  kernel.values = {{Load{refs[0]}, refs[0].layout.stored},
                   {Load{refs[1]}, refs[1].layout.stored},
                   {Apply{core::Fn::convert, {0, no_value, no_value}}, dtype},
                   {Apply{core::Fn::convert, {1, no_value, no_value}}, dtype},
                   {Apply{core::Fn::multiply, {2, 3, no_value}}, dtype},
                   {core::Scalar{dtype}, dtype},  // Adding +0 keeps each sum from being -0.
                   {Apply{core::Fn::add, {4, 5, no_value}}, dtype}};
  kernel.stores = {{6, refs[2], no_value, core::Monoid::sum, true}};
  return kernel;
}

}  // namespace weir::scheduler::gpu

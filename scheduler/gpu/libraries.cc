#include "scheduler/gpu/libraries.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/division.h"
#include "scheduler/gpu/library_memory.h"

namespace weir::scheduler::gpu {
namespace {

using Method = core::Decomposition::Method;
using Routine = core::Library::Routine;

/// About this many blocks fill a large GPU.
constexpr std::int64_t blocks_of_a_gpu = 512;

/// NVIDIA recommends this much for cuBLAS from sm_90 on, and 4 MiB before.
constexpr std::size_t most_blas_workspace = 32 * MiB;

bool suits_blas(const Shape& result, std::int64_t depth) {
  // A batched product may not share a long depth among blocks, as a reduction does.
  const bool is_deep_batch =
      result.elements() > result[-2] * result[-1] && result.elements() <= 1024 && depth >= 4096;
  return !is_deep_batch && product(result.elements(), depth) > widest_tile &&
         std::min({result[-2], result[-1], depth}) >= 8;
}

/// What runs a call that is too large for a block of threads, however many others run beside it.
Implementation required_for(const core::Library& op, const Shape& operand, const Shape& result,
                            std::size_t operands) {
  if (op.sorts() && result[-1] > block_width) return Implementation::radix_sort;
  if (op.solves() && product(result[-2] * result[-1], result[-2]) > widest_tile / 16)
    return Implementation::cublas;
  if (op.decomposes() && core::Decomposition(op, operand, operands).method() == Method::lapack)
    return op.routine == Routine::eig ? Implementation::lapack : Implementation::cusolver;
  return Implementation::kernel;
}

Implementation required_for(const LibraryCall& call) {
  return required_for(call.op, call.operand, call.shape, call.in.size());
}

/// Reserves the scratch of one block, and then that of the blocks in its loops.
class LibraryScratch {
 public:
  /// `moving` says, for each input and result, whether its address changes as a loop runs.
  /// `in_a_kernel` means that one thread or one block of threads runs all of the steps.
  LibraryScratch(Block& block, std::vector<bool> moving, bool in_a_kernel, std::size_t limit)
      : block_(block), moving_(std::move(moving)), in_a_kernel_(in_a_kernel), limit_(limit) {}

  void reserve() const {
    const auto on_call = [&](const auto& call) {
      block_.buffers[call.scratch].type.shape = {bytes_for(call)};
    };
    for (Step& step : block_.steps) {
      std::visit(core::Overloaded{[&](LoopStep& loop) { reserve_bodies(loop); }, [](Kernel&) {},
                                  [](CumsumCall&) {}, on_call},
                 step.action);
    }
  }

 private:
  bool moves(const Ref& ref) const {
    const BufferId storage = block_.buffers[ref.buffer].storage;
    return block_.buffers[storage].is_external() && moving_[storage];
  }

  void reserve_bodies(LoopStep& loop) const {
    std::vector<bool> moving;
    const auto add = [&](const LoopStep::Binding& binding) {
      moving.push_back(binding.bytes_per_unit != 0 || moves(binding.ref));
    };
    std::ranges::for_each(loop.inputs, add);
    moving.push_back(false);  // The position of the tile.
    std::ranges::for_each(loop.results, add);
    for (const int r : loop.bodies.front().alternating)
      moving[r] = moving[loop.inputs.size() + 1 + r] = true;
    for (Block& body : loop.bodies)
      LibraryScratch(body, moving, in_a_kernel_ || spreads(loop), limit_).reserve();
  }

  std::size_t spare_workspace() const {
    return std::clamp(limit_, least_blas_workspace, most_blas_workspace) + workspace_alignment;
  }

  std::size_t blas_bytes(const auto& call) const {
    return BlasMemory(call, [&](const Ref& ref) { return moves(ref); }).workspace +
           spare_workspace();
  }

  std::size_t bytes_for(const MatmulCall& call) const {
    if (implementation_of(call) == Implementation::cublas) return blas_bytes(call);
    Kernel product = product_kernel(call);
    return in_a_kernel_ ? 0 : divide_reductions(product);
  }

  std::size_t bytes_for(const LibraryCall& call) const {
    switch (in_a_kernel_ ? Implementation::kernel : implementation_of(call)) {
      case Implementation::radix_sort: return SortMemory(call).bytes;
      case Implementation::cublas: return blas_bytes(call);
      case Implementation::lapack: return host_offsets(as_host_step(call)).back();
      case Implementation::cusolver: {
        // The spare room covers what cuSOLVER may want whatever the size of the matrix.
        const SolverMemory memory(call);
        return memory.workspace + memory.workspace_bytes + spare_workspace();
      }
      default: break;
    }
    if (!call.uses(Method::small)) return 0;
    return core::Type{f64, {call.batch().elements(), call.decomposition().small_workspace()}}
        .bytes();
  }

  std::size_t bytes_for(const FftCall& call) const {
    if (in_a_kernel_ || implementation_of(call) == Implementation::kernel)
      return core::Type{call.out[0].layout.stored, {call.lines(), fft_workspace(call)}}.bytes();
    const FourierMemory memory(call);
    return memory.workspace + memory.workspace_bytes + workspace_alignment;
  }

  static std::size_t bytes_for(const HostStep& call) { return host_offsets(call).back(); }

  Block& block_;
  std::vector<bool> moving_;
  bool in_a_kernel_;
  std::size_t limit_;
};

}  // namespace

Implementation implementation_of(const MatmulCall& call) {
  return suits_blas(call.shape, call.depth) ? Implementation::cublas : Implementation::kernel;
}

Implementation implementation_of(const LibraryCall& call) {
  if (call.op.routine != Routine::cholesky && !call.uses(Method::blocked))
    return required_for(call);
  // cuSOLVER factorises the matrices one after another, each in a time that grows about linearly
  // with n at these sizes. Blocks take them side by side, in a time that grows with its cube.
  const std::int64_t side_by_side = std::min(call.batch().elements(), blocks_of_a_gpu / 4);
  return call.operand[-2] * call.operand[-1] > 2 * block_width * side_by_side
             ? Implementation::cusolver
             : Implementation::kernel;
}

Implementation implementation_of(const FftCall& call) {
  const std::int64_t length = call.shape[call.op.axis];
  const bool kernel_suffices = call.shape.elements() <= block_width || length <= thread_width ||
                               (length <= block_width && call.lines() >= blocks_of_a_gpu);
  return kernel_suffices ? Implementation::kernel : Implementation::cufft;
}

std::int64_t library_width(const LibraryCall& call) {
  return required_for(call) == Implementation::kernel ? call.shape.elements() : max_elements;
}

std::int64_t library_width(const FftCall& call) { return call.shape.elements(); }

bool calls_a_library(const core::Graph& graph, const core::Node& node) {
  if (!node.is<core::Library, core::Matmul>()) return false;
  const Shape& operand = graph[node.operands[0]].type.shape;
  if (const auto* op = node.as<core::Library>()) {
    // A wide solve may become narrow ones when it is tiled along its columns.
    return !op->solves() && required_for(*op, operand, node.type.shape, node.operands.size()) !=
                                Implementation::kernel;
  }
  return suits_blas(node.type.shape, operand[-1]);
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

void reserve_library_scratch(Block& main, std::size_t limit) {
  LibraryScratch(main, std::vector<bool>(main.input_count + main.result_count), false, limit)
      .reserve();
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

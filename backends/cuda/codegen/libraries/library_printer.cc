#include "backends/cuda/codegen/libraries/library_printer.h"

#include <algorithm>

#include "backends/cuda/codegen/libraries/print_library_call.h"
#include "backends/linalg/lapack.h"
#include "core/base/caller.h"
#include "core/graph/host_routine.h"
#include "scheduler/gpu/division.h"
#include "scheduler/gpu/libraries.h"

namespace weir::cuda_backend {
namespace {

using scheduler::Ref;
namespace gpu = scheduler::gpu;

/// A large general eigenproblem goes to the host, where its operands arrive as dense arrays.
scheduler::HostStep lapack_on_host(const scheduler::LibraryCall& call) {
  backend::load_lapack();
  const core::Decomposition d = call.decomposition();
  const DType dtype = call.out.layout.stored;
  const auto run = [d, dtype, count = call.batch().elements()](auto operands, std::byte* results,
                                                               auto scratch) {
    for (std::int64_t item = 0; item < count; ++item) {
      const auto matrix = [&](const core::HostArray& part) {
        return from(backend::Matrix{part.data, dtype, d.columns, 1}, item * d.rows, 0);
      };
      decompose_with_lapack(d, matrix(operands.front()), matrix(operands.back()),
                            results + item * d.result_size() * size_of(dtype), scratch.data());
    }
  };
  scheduler::HostStep step = gpu::as_host_step(call);
  step.routine = std::make_shared<const core::HostRoutine>(
      core::HostRoutine{core::Library::name_of(d.routine), run, d.lapack_bytes(dtype), false, {}});
  return step;
}

}  // namespace

void LibraryPrinter::add(const scheduler::HostStep& call) {
  const Address scratch = buffers_[call.scratch];
  const std::vector<std::size_t> offsets = gpu::host_offsets(call);
  const auto staged = [&](std::size_t k, const core::Type& type) {
    return Ref{buffers_.add(scratch.plus(static_cast<std::int64_t>(offsets[k]))),
               core::Layout::dense(type)};
  };
  for (std::size_t k = 0; k < call.in.size(); ++k) {
    add(copy_kernel(call.types[k].shape, call.in[k], staged(k, call.types[k])));
  }
  push_(HostCodeNode{call, scratch.host.offset, offsets});
  add(copy_kernel(call.shape, staged(call.in.size(), {call.out.layout.stored, call.shape}),
                  call.out));
}

void LibraryPrinter::add_on_grid(const auto& call) {
  push_(launch_of(
      [&](Code& code) { return print_library_call(code, call, buffers_, ExecutionScope::grid); }));
}

void LibraryPrinter::add(const scheduler::FftCall& call) {
  if (gpu::implementation_of(call) == gpu::Implementation::cufft) return add_fourier(call);
  add_on_grid(call);
}

void LibraryPrinter::add(const scheduler::MatmulCall& call) {
  if (gpu::implementation_of(call) == gpu::Implementation::kernel) {
    scheduler::Kernel product = gpu::product_kernel(call);
    gpu::divide_reductions(product);
    return add(product);
  }
  add_blas(BlasCall::Kind::product, {call, moves()}, call.scratch, nullptr);
}

void LibraryPrinter::add(const scheduler::LibraryCall& call) {
  const bool unit = call.op.routine == core::Library::Routine::solve_unit_lower;
  switch (gpu::implementation_of(call)) {
    case gpu::Implementation::radix_sort: return add_radix_sort(call);
    case gpu::Implementation::cusolver: return add_solver(call);
    case gpu::Implementation::lapack: return add(lapack_on_host(call));
    case gpu::Implementation::cublas:
      return add_blas(unit ? BlasCall::Kind::unit_solve : BlasCall::Kind::solve, {call, moves()},
                      call.scratch, &call.in[1]);
    default: break;
  }
  if (const auto first = initial_kernel(call)) add(*first);
  add_on_grid(call);
}

gpu::Moves LibraryPrinter::moves() const {
  return [this](const Ref& ref) {
    const HostAddress& at = buffers_[ref.buffer].host;
    return at.alternates || std::ranges::any_of(at.moves, [](const HostAddress::Move& move) {
             return move.bytes_per_unit != 0;
           });
  };
}

void LibraryPrinter::add_blas(BlasCall::Kind kind, const gpu::BlasMemory& memory,
                              scheduler::BufferId scratch, const Ref* start) {
  const gpu::BlasMemory::Operand &first = memory.operands.front(), &result = memory.operands.back();
  const Shape& shape = result.shape;
  BlasCall call{kind,
                first.dtype,
                shape[-2],
                shape[-1],
                first.shape[-1],
                memory.batch,
                {},
                memory.pointers.has_value()};
  std::vector<Ref> refs;
  std::vector<HostAddress> operands;
  for (const gpu::BlasMemory::Operand& operand : memory.operands) {
    call.layouts.push_back(operand.layout);
    Ref ref = operand.ref;
    if (const auto& copy = operand.packed) {
      ref = {buffers_.add(in_scratch(scratch, copy->offset)), {operand.dtype, copy->strides}};
      if (&operand != &result) add(copy_kernel(operand.shape, operand.ref, ref));
    }
    operands.push_back(buffers_.of(ref).host);
    refs.push_back(ref);
  }
  if (start != nullptr) add(copy_kernel(shape, *start, refs.back()));
  if (memory.pointers) {
    const Address pointers = in_scratch(scratch, *memory.pointers);
    add_pointers(refs, shape, pointers);
    operands = {pointers.host, pointers.plus(8 * memory.batch).host};
  }
  push_call(std::move(call), std::move(operands), scratch, memory.workspace,
            gpu::least_blas_workspace);
  if (result.packed) add(copy_kernel(shape, refs.back(), result.ref));
}

void LibraryPrinter::add_pointers(const std::vector<Ref>& refs, const Shape& shape,
                                  const Address& to) {
  Shape batch = shape;
  batch[-1] = batch[-2] = 1;
  add_at_each_point(batch, [&](Code& code) {
    for (std::size_t k = 0; k < refs.size(); ++k) {
      code.line("((void**)(", to.text, "))[", k * batch.elements(),
                " + point] = ", batch_element_of(refs[k], batch, buffers_), ";");
    }
  });
}

void LibraryPrinter::add_at_each_point(const Shape& space,
                                       const std::function<void(Code&)>& print) {
  push_(launch_of([&](Code& code) {
    code.open("for (i64 point = i64(blockIdx.x) * ", block_threads, " + threadIdx.x; point < ",
              space.elements(), "; point += i64(gridDim.x) * ", block_threads, ")");
    print_point(code, "point", space);
    print(code);
    code.close();
    return blocks_for(space.elements());
  }));
}

void LibraryPrinter::push_call(LibraryNode::Call call, std::vector<HostAddress> operands,
                               scheduler::BufferId scratch, std::size_t workspace,
                               std::size_t least) {
  const std::size_t bytes = block_.buffers[scratch].type.bytes();
  core::ensure(bytes >= workspace + gpu::workspace_alignment + least,
               "the plan has reserved a library's scratch");
  push_(LibraryNode{std::move(call), std::move(operands), in_scratch(scratch, workspace).host,
                    bytes - workspace - gpu::workspace_alignment});
}

}  // namespace weir::cuda_backend

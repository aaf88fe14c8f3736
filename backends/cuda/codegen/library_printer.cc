#include "backends/cuda/codegen/library_printer.h"

#include "backends/cuda/codegen/print_library_call.h"
#include "backends/linalg/lapack.h"
#include "core/graph/host_routine.h"
#include "scheduler/gpu/division.h"

namespace weir::cuda_backend {
namespace {

using scheduler::Ref;
namespace gpu = scheduler::gpu;

/// A large decomposition goes to the host, where its operands arrive as dense arrays.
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

void LibraryPrinter::add(const scheduler::FftCall& call) { add_on_grid(call); }

void LibraryPrinter::add(const scheduler::MatmulCall& call) {
  const auto memory = gpu::blas_memory(block_, call);
  if (!memory) {
    scheduler::Kernel product = gpu::product_kernel(call);
    gpu::divide_reductions(product);
    return add(product);
  }
  add_blas(BlasCall::Kind::product, *memory, call.shape, call.scratch, nullptr);
}

void LibraryPrinter::add(const scheduler::LibraryCall& call) {
  if (const auto memory = gpu::blas_memory(block_, call)) {
    const bool unit = call.op.routine == core::Library::Routine::solve_unit_lower;
    return add_blas(unit ? BlasCall::Kind::unit_solve : BlasCall::Kind::solve, *memory, call.shape,
                    call.scratch, &call.in[1]);
  }
  if (call.uses(core::Decomposition::Method::lapack)) return add(lapack_on_host(call));
  if (const auto first = initial_kernel(call)) add(*first);
  const auto stage = [&](const auto& print) {
    return launch_of([&](Code& code) { return print(code, call, buffers_); });
  };
  const auto push_with = [&](Launch launch, std::int64_t first, std::int64_t second) {
    launch.words = {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(second), 0};
    push_(std::move(launch));
  };
  if (!is_staged(call)) {
    add_on_grid(call);
  } else if (call.op.routine == core::Library::Routine::argsort) {
    const Launch compare = stage(print_sort_stage);
    for (std::int64_t run = 2; run <= 2 * sort_pairs(call); run *= 2) {
      for (std::int64_t distance = run / 2; distance > 0; distance /= 2)
        push_with(compare, run, distance);
    }
  } else {
    const Launch column = stage(print_column), elimination = stage(print_elimination);
    for (std::int64_t k = 0; k < call.operand[-2]; ++k) {
      push_with(column, k, 0);
      push_with(elimination, k, 0);
    }
  }
}

void LibraryPrinter::add_blas(BlasCall::Kind kind, const gpu::BlasMemory& memory,
                              const Shape& shape, scheduler::BufferId scratch_id,
                              const Ref* start) {
  const Address scratch = buffers_[scratch_id];
  const auto at = [&](std::size_t offset) {
    return scratch.plus(static_cast<std::int64_t>(offset));
  };
  const gpu::BlasMemory::Operand& result = memory.operands.back();
  const DType dtype = result.ref.layout.stored;
  BlasCall call{kind,
                dtype,
                shape[-2],
                shape[-1],
                memory.operands[0].shape[-1],
                memory.batch,
                {},
                at(memory.addresses).host.offset,
                at(memory.workspace).host.offset,
                block_.buffers[scratch_id].type.bytes() - memory.workspace};
  std::vector<Ref> refs;
  for (const gpu::BlasMemory::Operand& operand : memory.operands) {
    call.layouts.push_back(operand.layout);
    refs.push_back(operand.ref);
    if (!operand.packed) continue;
    refs.back() = {buffers_.add(at(operand.packed->offset)), {dtype, operand.packed->strides}};
    if (&operand != &result) add(copy_kernel(operand.shape, operand.ref, refs.back()));
  }
  if (start != nullptr) add(copy_kernel(shape, *start, refs.back()));
  Shape batch = shape;
  batch[-1] = batch[-2] = 1;
  push_(launch_of([&](Code& code) {
    code.line("const i64 item = i64(blockIdx.x) * ", block_threads, " + threadIdx.x;");
    code.line("if (item >= ", memory.batch, ") return;");
    print_point(code, "item", batch);
    for (std::size_t k = 0; k < refs.size(); ++k) {
      code.line("((void**)(", at(memory.addresses).text, "))[", k * memory.batch, " + item] = (",
                type_name(dtype), "*)(", buffers_.of(refs[k]).text, ") + ",
                position_text(core::normalised(refs[k].layout.strides, batch)), ";");
    }
    return (memory.batch + block_threads - 1) / block_threads;
  }));
  push_(std::move(call));
  if (result.packed) add(copy_kernel(shape, refs.back(), result.ref));
}

}  // namespace weir::cuda_backend

#include "backends/cuda/codegen/libraries/print_library_call.h"

#include <algorithm>
#include <bit>

#include "core/graph/printer.h"
#include "scheduler/gpu/gpu.h"
#include "scheduler/gpu/libraries.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using Routine = core::Library::Routine;
using Method = core::Decomposition::Method;
using scheduler::LibraryCall;
using scheduler::Ref;

constexpr std::int64_t most_library_blocks = 4096;

/// Prints a loop over the batch, whose body is call(number of cooperating threads). Each vector or
/// matrix in the batch has `size` elements.
template <class Call>
std::int64_t print_batch_loop(Code& code, const Shape& batch, std::int64_t size,
                              ExecutionScope scope, const Call& call) {
  const bool on_one_thread =
      scope == ExecutionScope::thread || size <= scheduler::gpu::thread_width;
  const int lanes = on_one_thread && scope != ExecutionScope::thread ? block_threads : 1;
  const std::string lane = lanes > 1 ? " + threadIdx.x" : "";
  const bool grid = scope == ExecutionScope::grid;
  code.open("for (i64 item = ", grid ? "i64(blockIdx.x) * " : "0 * ", lanes, lane, "; item < ",
            batch.elements(), "; item += ", grid ? "i64(gridDim.x) * " : "", lanes, ")");
  print_point(code, "item", batch);
  code.line(call(on_one_thread ? 1 : block_threads), ";");
  code.close();
  return on_one_thread ? blocks_for(batch.elements())
                       : std::min(batch.elements(), most_library_blocks);
}

/// The scratch of the current item of a batch, each of which has `size` elements.
std::string scratch_of(scheduler::BufferId scratch, DType dtype, std::int64_t size,
                       const Buffers& buffers) {
  return cat("(", type_name(dtype), "*)(", buffers[scratch].text, ") + item * ", size);
}

std::string small_decomposition(const LibraryCall& call, const Buffers& buffers) {
  const core::Decomposition d = call.decomposition();
  const char* const type = d.is_complex ? "<small::Complex<f64>>" : "<f64>";
  const Shape batch = batch_of(call);
  return cat("decompose(small::", core::Library::name_of(d.routine), type, ", small::Problem", type,
             "(", scratch_of(call.scratch, f64, d.small_workspace(), buffers), ", ",
             d.result_size(), ", ", d.rows, ", ", d.columns, ", ", d.basis_size(), ", ",
             d.has_vectors(), "), ", matrix_of(call.in.front(), batch, buffers), ", ",
             matrix_of(call.in.back(), batch, buffers), ", ",
             batch_element_of(first_result(call), batch, buffers), ")");
}

/// Each round of a bitonic sort compares half as many pairs as a row has elements, once that is
/// rounded up to a power of two.
std::string bitonic_sort(const LibraryCall& call, const Buffers& buffers, int threads) {
  return cat("argsort<", threads, ">(", vector_of(call.in[0], -1, batch_of(call), buffers), ", ",
             vector_of(call.out, -1, batch_of(call), buffers), ", ", call.shape[-1], ", ",
             std::bit_ceil(static_cast<std::uint64_t>(call.shape[-1])) / 2, ")");
}

std::string method_of(const LibraryCall& call, const Buffers& buffers) {
  return cat(call.op.routine == Routine::lu ? "Lu<" : "Cholesky<",
             type_name(call.out.layout.stored), ">{",
             matrix_of(first_result(call), batch_of(call), buffers), ", ", call.operand[-2], "}");
}

}  // namespace

std::int64_t blocks_for(std::int64_t jobs) {
  return std::clamp<std::int64_t>((jobs + block_threads - 1) / block_threads, 1,
                                  most_library_blocks);
}

std::string batch_element_of(const Ref& ref, const Shape& batch, const Buffers& buffers) {
  return cat("(", stored_name(ref.layout.stored), "*)(", buffers.of(ref).text, ") + ",
             position_text(core::normalised(ref.layout.strides, batch)));
}

std::string vector_of(const Ref& ref, int axis, const Shape& batch, const Buffers& buffers) {
  return cat("Vector<", stored_name(ref.layout.stored), ">{", batch_element_of(ref, batch, buffers),
             ", ", ref.layout.strides[axis], "}");
}

std::string matrix_of(const Ref& ref, const Shape& batch, const Buffers& buffers) {
  return cat("Matrix<", stored_name(ref.layout.stored), ">{", batch_element_of(ref, batch, buffers),
             ", ", ref.layout.strides[-2], ", ", ref.layout.strides[-1], "}");
}

Shape batch_of(const LibraryCall& call) {
  Shape batch = call.batch();
  while (batch.rank() < call.operand.rank()) batch.push_back(1);
  return batch;
}

Ref first_result(const LibraryCall& call) {
  Ref out = call.out;
  if (call.op.decomposes()) {
    out.layout.strides[-1] = call.operand[-1];
    out.layout.strides.push_back(1);
  }
  return out;
}

std::optional<scheduler::Kernel> initial_kernel(const LibraryCall& call) {
  if (call.uses(Method::small)) return std::nullopt;
  if (call.op.routine == Routine::argsort) {
    core::Layout counting{i64, core::zero_strides(call.shape.rank())};
    counting.strides[-1] = 1;
    return scheduler::Kernel{call.shape, {{scheduler::Position{counting}, i64}}, {{0, call.out}}};
  }
  const Shape& shape = call.op.solves() ? call.shape : call.operand;
  Ref out = first_result(call);
  out.layout.strides = core::normalised(out.layout.strides, shape);
  return copy_kernel(shape, call.in.back(), out);
}

std::int64_t print_library_call(Code& code, const scheduler::FftCall& call, const Buffers& buffers,
                                ExecutionScope scope) {
  using Kind = core::Fft::Kind;
  const DType dtype = call.out[0].layout.stored;
  const std::int64_t length = call.complex_length() * (call.is_real() ? 2 : 1);
  Shape batch = call.shape;
  batch[call.op.axis] = 1;
  const auto parts = [&](const std::vector<Ref>& refs) {
    return cat(vector_of(refs[0], call.op.axis, batch, buffers), ", ",
               refs.size() > 1 ? vector_of(refs[1], call.op.axis, batch, buffers) : "{}");
  };
  const bool is_forward = call.op.kind == Kind::forward || call.op.kind == Kind::from_real;
  return print_batch_loop(code, batch, length, scope, [&](int threads) {
    return cat("fourier<", threads, ">(", parts(call.in), ", ", parts(call.out), ", ",
               scratch_of(call.scratch, dtype, scheduler::gpu::fft_workspace(call), buffers), ", ",
               length, is_forward ? ", -1, " : ", 1, ", core::to_text(call.op.scale), ")");
  });
}

std::int64_t print_library_call(Code& code, const LibraryCall& call, const Buffers& buffers,
                                ExecutionScope scope) {
  const Shape batch = batch_of(call);
  if (call.uses(Method::small))
    return print_batch_loop(code, batch, 1, scope,
                            [&](int) { return small_decomposition(call, buffers); });
  const std::int64_t size = call.shape.elements() / batch.elements();
  // A thread for each row would leave a large GPU with idle multiprocessors.
  const bool has_few_rows = call.op.sorts() && scope == ExecutionScope::grid && size > 16 &&
                            blocks_for(batch.elements()) < 256;
  return print_batch_loop(
      code, batch, has_few_rows ? block_threads : size, scope, [&](int threads) {
        if (call.op.sorts()) return bitonic_sort(call, buffers, threads);
        if (!call.op.solves())
          return cat("factorise<", threads, ">(", method_of(call, buffers), ")");
        return cat("solve_lower<", threads, ", ", call.op.routine == Routine::solve_unit_lower,
                   ">(", matrix_of(call.in[0], batch, buffers), ", ",
                   matrix_of(call.out, batch, buffers), ", ", call.shape[-2], ", ", call.shape[-1],
                   ")");
      });
}

}  // namespace weir::cuda_backend

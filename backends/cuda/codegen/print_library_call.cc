#include "backends/cuda/codegen/print_library_call.h"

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

std::int64_t blocks_for(std::int64_t threads) {
  return std::clamp<std::int64_t>((threads + block_threads - 1) / block_threads, 1,
                                  most_library_blocks);
}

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

/// The address of one vector or matrix. `batch` has size 1 along the axes of that vector or matrix.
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

/// The shape of the first operand, with size 1 along the axes that the routine works on.
Shape batch_of(const LibraryCall& call) {
  Shape batch = call.batch();
  while (batch.rank() < call.operand.rank()) batch.push_back(1);
  return batch;
}

/// The first result. Those of a decomposition lie along one axis, and LU's starts with its factors.
Ref first_result(const LibraryCall& call) {
  Ref out = call.out;
  if (call.op.decomposes()) {
    out.layout.strides[-1] = call.operand[-1];
    out.layout.strides.push_back(1);
  }
  return out;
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

std::string sorted_of(const LibraryCall& call, const Buffers& buffers) {
  return cat(vector_of(call.in[0], -1, batch_of(call), buffers), ", ",
             vector_of(call.out, -1, batch_of(call), buffers), ", ", call.shape[-1]);
}

std::string method_of(const LibraryCall& call, const Buffers& buffers) {
  return cat(call.op.routine == Routine::lu ? "Lu<" : "Cholesky<",
             type_name(call.out.layout.stored), ">{",
             matrix_of(first_result(call), batch_of(call), buffers), ", ", call.operand[-2], "}");
}

}  // namespace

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
  return print_batch_loop(code, batch, size, scope, [&](int threads) {
    if (call.op.sorts())
      return cat("argsort<", threads, ">(", sorted_of(call, buffers), ", ", sort_pairs(call), ")");
    if (!call.op.solves()) return cat("factorise<", threads, ">(", method_of(call, buffers), ")");
    return cat("solve_lower<", threads, ", ", call.op.routine == Routine::solve_unit_lower, ">(",
               matrix_of(call.in[0], batch, buffers), ", ", matrix_of(call.out, batch, buffers),
               ", ", call.shape[-2], ", ", call.shape[-1], ")");
  });
}

bool is_staged(const LibraryCall& call) {
  constexpr std::int64_t enough_batch_elements = 32;
  const std::int64_t batch = batch_of(call).elements();
  return !call.op.solves() && !call.uses(Method::small) && batch < enough_batch_elements &&
         call.shape.elements() / batch > 2 * scheduler::gpu::block_width;
}

std::int64_t sort_pairs(const LibraryCall& call) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(call.shape[-1])) / 2);
}

std::int64_t print_sort_stage(Code& code, const LibraryCall& call, const Buffers& buffers) {
  const std::int64_t pairs = sort_pairs(call), total = batch_of(call).elements() * pairs;
  code.open("for (i64 job = i64(blockIdx.x) * ", block_threads, " + threadIdx.x; job < ", total,
            "; job += i64(gridDim.x) * ", block_threads, ")");
  print_point(code, cat("job / ", pairs), batch_of(call));
  code.line("sort_pair(", sorted_of(call, buffers), ", job % ", pairs,
            ", args.at[0], args.at[1]);");
  code.close();
  return blocks_for(total);
}

std::int64_t print_column(Code& code, const LibraryCall& call, const Buffers& buffers) {
  print_point(code, "blockIdx.x", batch_of(call));
  code.line(method_of(call, buffers), ".finish_column<", block_threads, ">(args.at[0]);");
  return batch_of(call).elements();
}

std::int64_t print_elimination(Code& code, const LibraryCall& call, const Buffers& buffers) {
  const std::int64_t each = blocks_for(call.operand[-2] * call.operand[-2] / 8);
  print_point(code, cat("blockIdx.x / ", each), batch_of(call));
  code.line("eliminate(", method_of(call, buffers), ", args.at[0], blockIdx.x % ", each, " * ",
            block_threads, " + threadIdx.x, ", each * block_threads, ");");
  return batch_of(call).elements() * each;
}

}  // namespace weir::cuda_backend

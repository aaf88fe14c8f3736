#include "scheduler/gpu/library_memory.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/memory/memory_tracker.h"

namespace weir::scheduler::gpu {
namespace {

using Routine = core::Library::Routine;

/// Advances `end` past room for some elements, and returns where that room starts.
std::size_t take_room(std::size_t& end, DType dtype, std::int64_t elements) {
  return std::exchange(end, end + core::aligned(core::Type{dtype, {elements}}.bytes()));
}

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

Shape with_matrix(Shape shape, std::int64_t rows, std::int64_t columns) {
  shape[-2] = rows;
  shape[-1] = columns;
  return shape;
}

std::optional<BlasLayout> matrix_layout(const Shape& shape, const core::Strides& strides) {
  // A single column fits both forms, and is passed as the column that it is.
  for (const bool transposed : {shape[-1] > 1, shape[-1] == 1}) {
    const int inner = transposed ? -1 : -2, outer = transposed ? -2 : -1;
    const std::int64_t leading = shape[outer] == 1 ? shape[inner] : strides[outer];
    if ((strides[inner] == 1 || shape[inner] == 1) && leading >= shape[inner]) {
      return BlasLayout{transposed, leading};
    }
  }
  return std::nullopt;
}

/// The distance from each matrix to the next, if that is the same for all and is not negative.
std::optional<std::int64_t> batch_stride(const Shape& shape, const core::Strides& strides) {
  std::int64_t stride = 0, count = 1;
  for (int axis = shape.rank() - 3; axis >= 0; count *= shape[axis--]) {
    if (shape[axis] == 1) continue;
    if (count == 1) stride = strides[axis];
    if (stride < 0 || strides[axis] != stride * count) return std::nullopt;
  }
  return stride;
}

bool has_only_small_factors(std::int64_t length) {
  for (const int prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

}  // namespace

BlasMemory::BlasMemory(const MatmulCall& call, const Moves& moves)
    : batch(with_matrix(call.shape, 1, 1).elements()) {
  const Shape& shape = call.shape;
  const DType result = call.out.layout.stored, stored = call.a.layout.stored;
  // Tensor cores multiply two 16-bit operands of one type exactly, and add the products in f32.
  const bool stays_narrow =
      result == f32 && (stored == f16 || stored == bf16) && call.b.layout.stored == stored;
  const DType factors = stays_narrow ? stored : result;
  add(call.a, with_matrix(shape, shape[-2], call.depth), factors, moves(call.a));
  add(call.b, with_matrix(shape, call.depth, shape[-1]), factors, moves(call.b));
  add(call.out, shape, result, moves(call.out));
}

BlasMemory::BlasMemory(const LibraryCall& solve, const Moves& moves)
    : batch(solve.batch().elements()) {
  const Shape& shape = solve.shape;
  const DType dtype = solve.out.layout.stored;
  // The batched routine is meant for matrices so small that launches would dominate.
  if (batch > 8 && shape[-2] <= 512) pointers = take_room(workspace, u64, 2 * batch);
  add(solve.in[0], with_matrix(shape, shape[-2], shape[-2]), dtype, moves(solve.in[0]));
  add(solve.out, shape, dtype, moves(solve.out));
}

void BlasMemory::add(const Ref& ref, Shape shape, DType dtype, bool moves) {
  const auto layout = matrix_layout(shape, ref.layout.strides);
  const auto stride = batch_stride(shape, ref.layout.strides);
  if (layout && ref.layout.stored == dtype && (pointers || (stride && !moves))) {
    operands.push_back(
        {ref, shape, dtype, {layout->transposed, layout->leading, stride.value_or(0)}, {}});
    return;
  }
  // A copy repeats a broadcast matrix only where a single stride could not skip the repeats.
  for (int axis = 0; axis < shape.rank() - 2; ++axis) {
    if (ref.layout.strides[axis] == 0 && (pointers || stride == 0)) shape[axis] = 1;
  }
  const Copy copy{take_room(workspace, dtype, shape.elements()),
                  core::normalised(core::dense_strides(shape), shape)};
  BlasLayout dense = matrix_layout(shape, copy.strides).value();
  dense.stride = batch_stride(shape, copy.strides).value();
  operands.push_back({ref, shape, dtype, dense, copy});
}

SolverMemory::SolverMemory(const LibraryCall& call) {
  const core::Decomposition d = call.decomposition();
  const DType dtype = call.out.layout.stored;
  const std::int64_t m = d.rows, n = d.columns, parts = d.is_complex ? 2 : 1;
  const bool has_left = d.routine == Routine::svd && d.has_vectors();
  const std::int64_t widest = std::max(n, d.basis_size());
  // Q is formed in the place of the matrix, and may have more columns.
  take_room(record_bytes, dtype, parts * m * (d.routine == Routine::qr ? widest : n));
  values = take_room(record_bytes, i64, parts * std::min(m, n));
  left = take_room(record_bytes, dtype, has_left ? parts * m * d.basis_size() : 0);
  right = take_room(record_bytes, dtype, has_left ? parts * n * n : 0);
  info = take_room(record_bytes, i32, 2);
  not_finite = info + size_of(i32);
  workspace = core::Type{u8, {call.batch().elements(), record_bytes}}.bytes();

  // The estimate is some copies of the largest matrix, and a panel of 256 along each of its sides.
  const std::int64_t copies = d.routine == Routine::cholesky                            ? 0
                              : d.routine == Routine::eigh || d.routine == Routine::svd ? 4
                                                                                        : 1;
  const std::int64_t panels = std::min<std::int64_t>(256, widest) * (m + widest);
  workspace_bytes = core::Type{dtype, {parts, copies * m * widest + panels}}.bytes();
}

FourierMemory::FourierMemory(const FftCall& call) {
  const DType dtype = call.out[0].layout.stored;
  const std::int64_t length = call.complex_length();
  // This also holds a real line, or its spectrum with the one further frequency.
  const std::int64_t reals = 2 * call.lines() * (length + (call.is_real() ? 1 : 0));
  output = take_room(workspace, dtype, reals);
  if (call.is_real()) output = take_room(workspace, dtype, reals);
  // cuFFT's manual allows for up to 8 complex numbers for each point, and as few as 1. The lengths
  // for which cuFFT is tuned are assumed to need no more than twice their data.
  const std::int64_t copies = has_only_small_factors(length) ? 2 : call.is_real() ? 16 : 8;
  workspace_bytes = core::Type{dtype, {copies, reals}}.bytes();
}

SortMemory::SortMemory(const LibraryCall& call)
    : passes(static_cast<int>(size_of(call.in[0].layout.stored))),
      key(passes > 4 ? u64 : u32),
      position(call.shape[-1] > std::numeric_limits<std::uint32_t>::max() ? u64 : u32) {
  // Beyond this many blocks, more parts would only make more counts to add up.
  constexpr std::int64_t enough_blocks = 1024;
  const std::int64_t rows = call.batch().elements(), length = call.shape[-1];
  part_length = tile * divide_up(divide_up(length, tile), divide_up(enough_blocks, rows));
  parts = divide_up(length, part_length);
  take_room(bytes, key, std::min(passes - 1, 2) * rows * length);
  positions = take_room(bytes, position, passes > 1 ? rows * length : 0);
  counts = take_room(bytes, position, rows * digits * (parts + 1));
}

}  // namespace weir::scheduler::gpu

// The scratch that library calls and Fourier transforms declare for the CPU.
#include <algorithm>
#include <limits>

#include "scheduler/plan.h"

namespace weir::scheduler {

Shape LibraryCall::batch() const {
  Shape axes = operand;
  for (int k = 0; k < op.operand_rank(); ++k) axes.erase(-1);
  return axes;
}

std::size_t LibraryCall::workspace(std::size_t limit) const {
  using Method = core::Decomposition::Method;
  const DType dtype = out.layout.stored;
  // A sort has a key for each element.
  if (op.sorts()) return core::Type{size_of(dtype) == 8 ? u64 : u32, {shape[-1]}}.bytes();
  if (uses(Method::small))
    return core::Type{f64, {decomposition().small_workspace(), lanes}}.bytes();
  if (uses(Method::lapack)) return decomposition().lapack_bytes(dtype);
  // A blocked routine has room to pack the operands of its products.
  if (operand[-1] <= unblocked) return 0;
  return std::max(std::min(2 * core::Type{dtype, shape}.bytes(), limit), 64 * 64 * size_of(dtype));
}

std::int64_t FftCall::complex_length() const {
  const std::int64_t size = shape[op.axis];
  return op.kind == core::Fft::Kind::from_real ? size / 2
         : op.kind == core::Fft::Kind::to_real ? size - 1
                                               : size;
}

std::int64_t FftCall::rows() const {
  const std::int64_t n = complex_length();
  const std::int64_t lanes = lane_bytes / static_cast<std::int64_t>(size_of(out[0].layout.stored));
  if (n < 64 || (n <= longest_whole_line && lines() >= (n <= 256 ? lanes / 2 : lanes - 2)))
    return 1;
  // Of the two factors, each is padded to whole vectors where it counts lanes.
  const auto padded = [&](std::int64_t size) { return (size + lanes - 1) / lanes * lanes; };
  std::int64_t best = 1;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (std::int64_t factor = 2; factor * factor <= n; ++factor) {
    if (n % factor != 0) continue;
    const std::int64_t other = n / factor;
    const std::int64_t cost = padded(factor) * other + padded(other) * factor + 4 * other;
    if (cost < least) least = cost, best = factor;
  }
  return best;
}

std::size_t FftCall::workspace() const {
  const std::int64_t n = complex_length(), split = rows();
  const std::size_t lanes = 2 * (n / split + 1) * lane_bytes;
  // A long real transform also holds its one complex line.
  return lanes + (is_real() && split > 1 ? 2 * n * size_of(out[0].layout.stored) : 0);
}

}  // namespace weir::scheduler

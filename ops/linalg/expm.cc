// The matrix exponential, as exp(A / 2^s) squared s times. The scaled exponential is a Taylor
// polynomial, which needs only products, so a batch of small matrices runs as fused kernels.
#include <array>
#include <cmath>

#include "ops/linalg/matrices.h"
#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"
#include "weir/linalg.h"
#include "weir/loops.h"
#include "weir/manipulation.h"

namespace weir {
namespace ops {
namespace {

/// log2 of the 1-norm of one matrix.
Array log_norm(const Array& a) { return log2(cast(max(sum(abs(stop_gradient(a)), 0)), f64)); }

Array times_power_of_two(const Array& a, const Array& exponent) {
  const Array factor = cast(exp2(exponent), core::part_type(a.dtype()));
  return is_complex(a.dtype()) ? on_each_part(a, [&](const Array& part) { return part * factor; })
                               : a * factor;
}

/// The Taylor polynomial of exp(A) - I, from A to A^4, by Horner's rule in A^4 (Paterson and
/// Stockmeyer, 1973). Its degree makes the rest of the series a rounding error if A is of size 1.
Array taylor_exponential(const std::array<Array, 4>& powers) {
  const int degree = core::part_type(powers[0].dtype()) == f32 ? 11 : 19;
  Array total;
  for (int first = degree - 3; first >= 0; first -= 4) {
    const auto term = [&](int k) { return 1 / std::tgamma(first + k + 1); };
    const Array block = powers[2] * term(3) + powers[1] * term(2) + powers[0] * term(1);
    total = total.has_value() ? product(total, powers[3]) + block : block;
    if (first > 0) total = total + identity_like(block) * term(0);
  }
  return total;
}

/// A matrix as the sum of a diagonal of ones and zeros, and the rest. A slow mode of a stiff matrix
/// starts so close to 1 that it would be rounded away, so its 1 is kept apart until it has decayed.
struct Split {
  Array ones, rest;

  Array whole() const { return rest + identity_like(rest) * ones; }

  Split squared() const {
    const Array next = product(rest, rest) + (ones + expand_dims(ones, -1)) * rest;
    const Array kept = where(abs(1 + stop_gradient(main_diagonal(next))) < 0.5, 0, ones);
    return {kept, next + identity_like(next) * (ones - kept)};
  }
};

/// The size that matters is that of the powers, which for a matrix that is far from normal is much
/// less than its norm. Scaling by the norm would lose digits (Al-Mohy and Higham, 2009).
Array exponential_of_one(const Array& a) {
  const Array norm_exponent = ceil(log_norm(a));
  const Array is_finite = norm_exponent < infinity;
  const Array most = where(is_finite, maximum(norm_exponent, 0), 0);
  std::array<Array, 4> powers{times_power_of_two(a, -most)};
  powers[1] = product(powers[0], powers[0]);
  powers[2] = product(powers[1], powers[0]);
  powers[3] = product(powers[1], powers[1]);
  const Array slack = floor(-maximum(log_norm(powers[2]) / 3, log_norm(powers[3]) / 4));
  const Array spared = where(is_finite, clip(slack, 0, minimum(most, 24)), 0);
  for (int k = 0; k < 4; ++k) powers[k] = times_power_of_two(powers[k], (k + 1) * spared);
  const core::Caller caller = core::current_caller();
  const auto squared = [&](const Array& /*step*/, const Split& x) {
    const core::CallerScope scope(caller);
    return x.squared();
  };
  const Array scaled =
      times_power_of_two(taylor_exponential(powers), where(is_finite, 0, std::nan("")));
  const Split first{constant(1, {core::part_type(a.dtype()), {a.shape()[0]}}), scaled};
  return fori_loop(0, cast(most - spared, i64), squared, first, caller.site).whole();
}

}  // namespace
}  // namespace ops

Array expm(const Operand& a) {
  return ops::call("expm", a, [&] {
    const Array matrices = ops::checked_square_matrices(*a);
    const std::int64_t n = a->shape()[-1];
    if (a->size() == 0) return ops::in_precision_of(matrices, a->dtype());
    if (a->ndim() == 2) return ops::in_precision_of(ops::exponential_of_one(matrices), a->dtype());
    const core::Caller caller = core::current_caller();
    const auto of_one = [&](const ops::Leaves& one) {
      const core::CallerScope scope(caller);
      return ops::Leaves{ops::exponential_of_one(one[0])};
    };
    const std::int64_t count = a->size() / (n * n);
    const Array each =
        ops::for_batch(of_one, {ops::reshaped(matrices, {count, n, n})}, {true}, count)[0];
    return ops::in_precision_of(ops::reshaped(each, a->shape()), a->dtype());
  });
}

}  // namespace weir

// Exponential, truncated normal, gamma, beta and Poisson draws, and random integers and orders.
#include <cmath>
#include <numbers>

#include "ops/random/sampling.h"
#include "ops/trace/compose.h"
#include "weir/control.h"
#include "weir/custom.h"
#include "weir/indexing.h"
#include "weir/loops.h"
#include "weir/manipulation.h"
#include "weir/random.h"
#include "weir/searching.h"
#include "weir/sorting.h"
#include "weir/special.h"

namespace weir::random {
namespace {

using ops::call;
using ops::cast;
using Pair = std::pair<Array, Array>;

/// The derivative of a gamma draw x with respect to the shape a, at a fixed quantile. With P the
/// distribution function, that is -(dP/da) / (dP/dx), and the series of P gives the sum over n of
///
///   (digamma(a + n + 1) - log(x)) x^(n + 1) / (a (a + 1) ... (a + n)).
Array gamma_derivative(const Array& a, const Array& x) {
  constexpr double large = 1e5;  // The series would take thousands of terms.
  const Array series = for_each_element({a, x, digamma(a + 1) - log(x)}, [](const Leaves& element) {
    const core::Caller caller = core::current_caller();
    struct State {
      Array factor, term, weight, total;
    };
    const auto matters = [&](const State& s) {
      const core::CallerScope scope(caller);
      return (s.term > 1e-18) & (element[0] < large);
    };
    const auto add_term = [&](const State& s) {
      const core::CallerScope scope(caller);
      const Array factor = s.factor + 1;
      return State{factor, s.term * element[1] / factor, s.weight + 1 / factor,
                   s.total + s.term * s.weight};
    };
    return while_loop(matters, add_term,
                      State{element[0], element[1] / element[0], element[2], 0.0})
        .total;
  });
  // From x = a + z sqrt(a) + (z^2 - 1) / 3 + ..., where z is a normal quantile.
  return where(a < large, series, 1 + (x - a - (square(x - a) / a - 1) / 3) / (2 * a));
}

/// Marsaglia and Tsang's method, for shapes of 1 or more.
Pair try_gamma(const Array& keys, const Array& number, const Leaves& given) {
  const Array& a = given[0];
  const Array d = a - 1.0 / 3;
  const Array z = ndtri(open_unit(random_bits(keys, 2 * number + 1)));
  const Array step = z / sqrt(9 * d);
  const Array growth = step * (3 + step * (3 + step));  // (1 + step)^3 - 1
  const Array bound = 0.5 * z * z + d * (3 * log1p(step) - growth);
  return {d * pow(1 + step, 3),
          (log(open_unit(random_bits(keys, 2 * number + 2))) < bound) | ~isfinite(a)};
}

/// A shape below 1 is drawn as gamma(a + 1) u^(1 / a).
Array log_of_gamma(const Array& key, const Array& given, const Shape& shape) {
  const Array a = parameter(given, shape);
  const Array keys = keys_for(key, shape);
  const Array raised = where(a < 1, abs(a) + 1, a);
  Array draw = by_rejection(keys, {stop_gradient(raised)}, try_gamma);
  const core::Caller caller = core::current_caller();
  const auto attached = [&](const auto& self, const Array& at) -> Array {
    const auto rule = [&](const Array& b, const Array& db) {
      const core::CallerScope scope(caller);
      const Array x = self(self, b);
      return Pair(x, gamma_derivative(b, x) * db);
    };
    return custom_jvp([&](const Array&) { return draw; }, rule)(at);
  };
  const Array lowered = where(a < 1, log(open_unit(random_bits(keys, 0))) / a, 0);
  return where(a > 0, log(attached(attached, raised)) + lowered, nan);
}

/// The log of the Poisson probability of k. For a large k its terms would cancel, and Stirling's
/// series takes the place of lgamma.
Array log_poisson_probability(const Array& k, const Array& mean) {
  const Array excess = mean - k;
  const Array stirling =
      k * log1p(excess / k) - excess - 0.5 * log(2 * std::numbers::pi * k) - 1 / (12 * k);
  return where(k < 1e5, k * log(mean) - mean - lgamma(maximum(k, 0) + 1), stirling);
}

/// Hoermann's transformed rejection, for means of 10 or more.
Pair try_poisson(const Array& keys, const Array& number, const Array& mean) {
  const Array u = open_unit(random_bits(keys, 2 * number + 1)) - 0.5;
  const Array v = open_unit(random_bits(keys, 2 * number + 2));
  const Array edge = 0.5 - abs(u);
  const Array b = 0.931 + 2.53 * sqrt(mean);
  const Array a = 0.02483 * b - 0.059;
  const Array k = floor((2 * a / edge + b) * u + mean + 0.43);
  const Array height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / square(edge) + b);
  return {k, (k >= 0) & (log(height) <= log_poisson_probability(k, mean))};
}

/// The normal quantile, from the logarithm of the probability.
Array quantile_of_log(const Array& log_p) {
  // Where the probability underflows, Newton's method starts from the tail's leading terms.
  Array far = -sqrt(-2 * log_p - log(-4 * std::numbers::pi * log_p));
  for (int i = 0; i < 3; ++i) {
    const Array log_below = log_ndtr(far);
    far = far + (log_below - log_p) / (far + 1 / far);
  }
  return where(log_p > -700, ndtri(exp(log_p)), far);
}

}  // namespace

Array exponential(const Operand& key, const Shape& shape, DType dtype) {
  return call({"exponential", key.site()}, [&] {
    check_floating(dtype);
    return cast(0 - log1p(-uniform(*key, shape, core::compute_type(dtype))), dtype);
  });
}

Array randint(const Operand& key, const Shape& shape, const Operand& low, const Operand& high,
              DType dtype) {
  return call({"randint", key.site()}, [&] {
    if (!is_integer(dtype) || !is_integer(low->dtype()) || !is_integer(high->dtype())) {
      core::fail<TypeError>("the bounds and the dtype must be integers.");
    }
    const DType wide = dtype == u64 ? u64 : i64;
    const Array first = ops::strong(*low, wide);
    const Array last = ops::strong(*high, wide) - 1;
    const auto fits = [&](const Array& x) { return cast(cast(x, dtype), wide) == x; };
    check((first <= last) & (last + 1 > last) & fits(first) & fits(last),
          core::cat("low must be below high, and all between them must fit in ", dtype, "."));
    const Array span = ops::broadcast(cast(last, u64) - cast(first, u64) + 1, shape);
    // Reject the last, incomplete block of `span` values in the range of the bits, which would
    // favour small offsets.
    const auto attempt = [](const Array& keys, const Array& number, const Leaves& given) {
      const Array& count = given[0];
      const Array bits = random_bits(keys, number);
      const Array offset = bits % count;
      return Pair(offset, bits - offset <= 0 - count);
    };
    const Array offset = by_rejection(keys_for(*key, shape), {span}, attempt);
    return cast(cast(first, u64) + offset, dtype);
  });
}

Array permutation(const Operand& key, std::int64_t count) {
  return call({"permutation", key.site()}, [&] { return argsort(keys_for(*key, {count})); });
}

Array permutation(const Operand& key, const Array& x, AxisIndex axis) {
  return call({"permutation", key.site()}, [&] {
    return take(x, permutation(*key, x.shape()[core::resolve_axis(axis, x.ndim())]), axis);
  });
}

Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                       const Shape& shape, DType dtype) {
  return call({"truncated_normal", key.site()}, [&] {
    check_floating(dtype);
    const Shape full = shape_or(shape, {*low, *high});
    // No derivative reaches an infinite bound, where it would be zero times infinity.
    const auto bound = [&](const Array& given) {
      const Array x = parameter(given, full);
      return where(isinf(x), stop_gradient(x), x);
    };
    const Array from = bound(*low);
    const Array to = bound(*high);
    // The distribution function is accurate in the lower tail, so the upper one is mirrored.
    const Array mirrored = from + to > 0;
    const Array u = open_unit(keys_for(*key, full));
    const Array x = quantile_of_log(logaddexp(log_ndtr(where(mirrored, -to, from)) + log1p(-u),
                                              log_ndtr(where(mirrored, -from, to)) + log(u)));
    return cast(where(from <= to, clip(where(mirrored, -x, x), from, to), nan), dtype);
  });
}

Array loggamma(const Operand& key, const Operand& a, const Shape& shape, DType dtype) {
  return call({"loggamma", key.site()}, [&] {
    check_floating(dtype);
    return cast(log_of_gamma(*key, *a, shape_or(shape, {*a})), dtype);
  });
}

Array gamma(const Operand& key, const Operand& a, const Shape& shape, DType dtype) {
  return call({"gamma", key.site()}, [&] {
    check_floating(dtype);
    return cast(exp(loggamma(*key, *a, shape)), dtype);
  });
}

Array beta(const Operand& key, const Operand& a, const Operand& b, const Shape& shape,
           DType dtype) {
  return call({"beta", key.site()}, [&] {
    check_floating(dtype);
    const Shape full = shape_or(shape, {*a, *b});
    const auto [first, second] = random::split<2>(*key);
    return cast(sigmoid(log_of_gamma(first, *a, full) - log_of_gamma(second, *b, full)), dtype);
  });
}

Array poisson(const Operand& key, const Operand& mean, const Shape& shape, DType dtype) {
  return call({"poisson", key.site()}, [&] {
    const Array valid = (cast(*mean, f64) >= 0) & (cast(*mean, f64) <= 1e12);
    check(valid, "the mean is from 0 to 1e12.");
    const Array given = parameter(stop_gradient(where(valid, *mean, 0)), shape_or(shape, {*mean}));
    const Array keys = keys_for(*key, given.shape());
    const auto attempt = [](const Array& own, const Array& number, const Leaves& rate) {
      const auto [k, accepted] = try_poisson(own, number, rate[0]);
      return Pair(k, accepted | (rate[0] < 10));
    };
    const auto next = [&](const Array& chance, const Array& k) {
      return chance * given * (1 / (k + 1.0));
    };
    const Array few = by_inversion(keys, exp(-given), next);
    return cast(where(given < 10, few, by_rejection(keys, {given}, attempt)), dtype);
  });
}

/// Inverts the distribution function by bisection, so that N draws from K categories take work in
/// proportion to K + N log(K). The count of cumulative weights below a uniform draw is its
/// category.
Array categorical(const Operand& key, const Operand& logits, AxisIndex axis, const Shape& shape) {
  return call({"categorical", key.site()}, [&] {
    const Array last =
        ops::moved_axis(*logits, core::resolve_axis(axis, logits->ndim()), logits->ndim() - 1);
    const std::int64_t categories = last.shape()[-1];
    if (categories == 0) core::fail<ShapeError>("the axis of categories is empty.");
    const Array wide = stop_gradient(ops::strong(last, f64));
    const Array largest = max(wide, -1, keepdims);
    // The test for equality gives an infinite logit its weight.
    const Array cumulative = cumsum(where(wide == largest, 1, exp(wide - largest)), -1);
    const Array total = cumulative[{ellipsis, -1}];
    const Shape full = shape.empty() ? total.shape() : shape;
    const Array level = parameter(total, full) * open_unit(keys_for(*key, full));
    const Array table = ops::reshaped(cumulative, {cumulative.size()});
    const Array first = cast(ops::positions(total.shape()), i64) * categories;
    Array position = ops::broadcast(first, full);
    for (std::int64_t span = categories - 1; span > 0; span /= 2) {
      const std::int64_t stride = span - span / 2;
      const Array is_below = ops::look_up(table, position + (stride - 1)) < level;
      position = where(is_below, position + stride, position);
    }
    return position - first;
  });
}

}  // namespace weir::random

// Draws of bits, counts and items.
#include <cmath>
#include <numbers>

#include "ops/arrays/shapes.h"
#include "ops/random/sampling.h"
#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/random.h"
#include "weir/searching.h"
#include "weir/sorting.h"
#include "weir/special.h"

namespace weir::random {
namespace {

/// What lgamma(z) exceeds Stirling's formula by. The series is exact to 1e-10 from z = 10 on.
Array stirling_series(const Array& z) {
  const Array r = 1 / z;
  return r * (1.0 / 12 - square(r) * (1.0 / 360 - square(r) / 1260));
}

Array stirling_remainder(const Array& z) {
  const Array formula = (z - 0.5) * log(z) - z + 0.5 * std::log(2 * std::numbers::pi);
  return where(z < 10, lgamma(z) - formula, stirling_series(z));
}

/// log(P(k) / P(mode)) for a binomial count. The factorials are expanded with Stirling's formula,
/// and their large terms are cancelled by hand, so that n may be as large as 2^53.
Array log_ratio_to_mode(const Array& k, const Array& n, const Array& p) {
  const Array mode = floor((n + 1) * p);
  const Array rest = n - mode;
  const Array excess = k - mode;
  return excess * log(p * (n - k + 1) / ((1 - p) * (k + 1))) -
         (mode + 0.5) * log1p(excess / (mode + 1)) - (rest + 0.5) * log1p(-excess / (rest + 1)) +
         stirling_series(mode + 1) + stirling_series(rest + 1) - stirling_remainder(k + 1) -
         stirling_remainder(n - k + 1);
}

/// Hoermann's transformed rejection, for a p of at most a half. A mean under 10 is accepted at
/// once, since the caller does not use its value.
std::pair<Array, Array> try_binomial(const Array& keys, const Array& number, const Leaves& given) {
  const Array& n = given[0];
  const Array& p = given[1];
  const Array u = open_unit(random_bits(keys, 2 * number + 1)) - 0.5;
  const Array v = open_unit(random_bits(keys, 2 * number + 2));
  const Array edge = 0.5 - abs(u);
  const Array spread = sqrt(n * p * (1 - p));
  const Array b = 1.15 + 2.53 * spread;
  const Array a = -0.0873 + 0.0248 * b + 0.01 * p;
  // Adding a huge mean before the floor is taken would round the sum.
  const Array whole = floor(n * p);
  const Array k = whole + floor((2 * a / edge + b) * u + (n * p - whole) + 0.5);
  const Array height = v * (2.83 + 5.1 / b) * spread / (a / square(edge) + b);
  const Array possible = clip(k, 0, n);
  return {k, (n * p < 10) | ((k == possible) & (log(height) <= log_ratio_to_mode(possible, n, p)))};
}

/// A binomial draw as f64, for valid parameters in the shape of the keys. It counts the rarer
/// outcome.
Array successes(const Array& keys, const Array& n, const Array& p) {
  const Array rare = minimum(p, 1 - p);
  const Array odds = rare / (1 - rare);
  const auto next = [&](const Array& chance, const Array& k) {
    return chance * odds * (n - k) * (1 / (k + 1.0));
  };
  const Array few = minimum(by_inversion(keys, exp(n * log1p(-rare)), next), n);
  const Array count = where(n * rare < 10, few, by_rejection(keys, {n, rare}, try_binomial));
  return where(p > 0.5, n - count, count);
}

/// A parameter of a count as f64. If it fails its check, 0 takes its place until the run stops, so
/// that no loop waits for a draw that is never accepted.
Array checked_parameter(const Array& x, const Array& is_valid, const char* rule) {
  check(is_valid, rule);
  return stop_gradient(where(is_valid, x, 0));
}

Array checked_trials(const Array& given) {
  const Array n = ops::strong(given, f64);
  return checked_parameter(n, (n >= 0) & (n <= 0x1p53) & (n == floor(n)),
                           "a binomial draw needs a whole n from 0 to 2^53.");
}

Array checked_weights(const Array& given) {
  const Array wide = ops::strong(given, f64);
  const Array p = wide * where(isinf(sum(wide, -1, keepdims)), 0x1p-64, 1);
  const Array total = sum(p, -1, keepdims);
  return checked_parameter(p, (p >= 0) & (total > 0) & isfinite(total),
                           "the weights must be finite, not negative, and not all 0.");
}

/// Without replacement, the items with the greatest random keys are drawn. With weights, a key is
/// the log of the weight plus Gumbel noise, which gives the same order as drawing one at a time.
Array chosen_indices(const Array& key, std::int64_t count, const Shape& shape,
                     const ChoiceOptions& options) {
  const std::int64_t draws = shape.elements();
  if (count < 0 || (count == 0 && draws > 0))
    core::fail<ValueError>("there are ", count, " items to choose from.");
  if (!options.replace && draws > count) {
    core::fail<ValueError>("without replacement, ", draws, " draws are too many for ", count,
                           " items.");
  }
  const bool has_weights = options.p.has_value();
  if (has_weights && options.p.shape() != Shape{count})
    core::fail<ShapeError>("the weights are ", ops::type_of(options.p), ", for ", count, " items.");
  if (draws == 0) return ops::cast(keys_for(key, shape), i64);
  if (options.replace && !has_weights) return randint(key, shape, 0, count);
  if (!has_weights) return ops::reshaped(top_k(keys_for(key, {count}), draws).indices, shape);
  const Array p = checked_weights(options.p);
  if (options.replace) {
    const Array below = cumsum(p);
    return searchsorted(below[Slice{0, -1}], below[-1] * open_unit(keys_for(key, shape)));
  }
  check(count_nonzero(p) >= draws,
        core::cat("without replacement, ", draws, " draws need as many positive weights."));
  return ops::reshaped(top_k(log(p) + gumbel(key, {count}), draws).indices, shape);
}

}  // namespace

/// As in JAX, a narrow type takes the low bits of the exclusive or of the two halves.
Array bits(const Operand& key, const Shape& shape, DType dtype) {
  return ops::call({"bits", key.site()}, [&] {
    if (!is_unsigned(dtype)) core::fail<TypeError>("the dtype must be unsigned, not ", dtype, ".");
    const Array word = keys_for(*key, shape);
    return dtype == u64 ? word : ops::cast(word ^ right_shift(word, 32), dtype);
  });
}

Array rademacher(const Operand& key, const Shape& shape, DType dtype) {
  return ops::call({"rademacher", key.site()}, [&] {
    if (dtype == boolean || is_unsigned(dtype))
      core::fail<TypeError>("the dtype must hold -1, which ", dtype, " does not.");
    return where(keys_for(*key, shape) & 1, ops::constant(1, {dtype, {}}), -1);
  });
}

Array geometric(const Operand& key, const Operand& p, const Shape& shape, DType dtype) {
  return ops::call({"geometric", key.site()}, [&] {
    const Array chance = ops::strong(*p, f64);
    check((chance > 0) & (chance <= 1), "p is above 0 and at most 1.");
    const Shape full = shape_or(shape, {*p});
    const Array failures = log(open_unit(keys_for(*key, full))) / parameter(log1p(-chance), full);
    return ops::cast(floor(failures) + 1, dtype);
  });
}

Array binomial(const Operand& key, const Operand& n, const Operand& p, const Shape& shape,
               DType dtype) {
  return ops::call({"binomial", key.site()}, [&] {
    const Shape full = shape_or(shape, {*n, *p});
    const Array trials = parameter(checked_trials(*n), full);
    const Array given = ops::strong(*p, f64);
    const Array chance = checked_parameter(given, (given >= 0) & (given <= 1),
                                           "a binomial draw needs a chance from 0 to 1.");
    return ops::cast(successes(keys_for(*key, full), trials, parameter(chance, full)), dtype);
  });
}

/// Each category in turn takes a binomial share of the trials that the earlier ones have left.
Array multinomial(const Operand& key, const Operand& n, const Operand& p, const Shape& shape,
                  DType dtype) {
  return ops::call({"multinomial", key.site()}, [&] {
    if (p->ndim() == 0 || p->shape()[-1] == 0)
      core::fail<ShapeError>("p is ", ops::type_of(*p), ", and needs an axis of categories.");
    const Shape batch =
        shape.empty() ? ops::broadcast_shapes(n->shape(), ops::without_last(p->shape())) : shape;
    const Array weights = ops::moved_axis(checked_weights(*p), p->ndim() - 1, 0);
    const Array remaining = flip(cumsum(flip(weights, 0), 0), 0);
    const Array shares = where(weights > 0, minimum(weights / remaining, 1), 0);
    const auto step = [&](const Leaves& in) {
      const Array& left = in[0];
      const Array taken = successes(keys_for(in[1], batch), left, parameter(in[2], batch));
      return Leaves{left - taken, taken};
    };
    const std::int64_t categories = p->shape()[-1];
    const Array counts = ops::scan(step, {parameter(checked_trials(*n), batch)},
                                   {keys_for(*key, {categories}), shares}, {categories})[1];
    return ops::cast(ops::moved_axis(counts, 0, batch.rank()), dtype);
  });
}

Array choice(const Operand& key, std::int64_t count, const Shape& shape,
             const ChoiceOptions& options) {
  return ops::call({"choice", key.site()},
                   [&] { return chosen_indices(*key, count, shape, options); });
}

Array choice(const Operand& key, const Array& x, const Shape& shape, const ChoiceOptions& options) {
  return ops::call({"choice", key.site()}, [&] {
    const std::int64_t count = x.shape()[core::resolve_axis(options.axis, x.ndim())];
    return take(x, chosen_indices(*key, count, shape, options), options.axis);
  });
}

}  // namespace weir::random

// The incomplete gamma and beta functions and their inverses. A function's operands are one or two
// shapes, and then a point or a probability.
#include "ops/special/tails.h"
#include "ops/special/terms.h"

namespace weir::ops::special {
namespace {

/// Where a shape is 0 or infinite, all the probability lies at one end of the support.
struct Shapes {
  explicit Shapes(const Leaves& at)
      : is_beta(at.size() == 3),
        a(at[0]),
        b(is_beta ? at[1] : number(1)),
        at_start((a == 0) | (b == infinity)),
        at_end((a == infinity) | (b == 0)),
        valid((a >= 0) & (b >= 0) & ~(at_start & at_end)) {}

  double end() const { return is_beta ? 1 : infinity; }

  bool is_beta;
  Array a, b, at_start, at_end, valid;
};

Tail tail_at(const Leaves& at) {
  return at.size() == 3 ? beta_tail(at[0], at[1], at[2], 1 - at[2]) : gamma_tail(at[0], at[1]);
}

Density density_at(const Leaves& at) {
  return at.size() == 3 ? beta_density(at[0], at[1], at[2]) : gamma_density(at[0], at[1]);
}

Array tail_probability(const Leaves& at, bool upper) {
  const Shapes shapes(at);
  const Array &a = shapes.a, &b = shapes.b, &x = at.back();

  const Array degenerate = shapes.at_start | shapes.at_end;
  const Array on_edge = (x == 0) | (x == shapes.end());
  const Array all_below = where(on_edge, x > 0, shapes.at_start);
  // At an end where the density is not 0, the mixed derivative in that end's shape is not 0 either.
  const Array shape = where(x == 0, a, b);
  const Array mixed = where(shape <= 1, (shape - stop_gradient(shape)) * unknown_slope(x), 0);
  const Array limit = where(upper ? ~all_below : all_below, 1.0, 0.0) +
                      where(degenerate, unknown_slope(a + b), where(x < infinity, mixed, 0));
  Array valid = shapes.valid & (x >= 0) & (x <= shapes.end());
  if (!shapes.is_beta) valid = valid & ~(on_edge & (a == x));
  return where(degenerate | on_edge, limit, tail_at(at).probability(upper)) * nan_unless(valid);
}

Array incomplete(const Leaves& operands, bool upper) {
  const auto element = [=](const Leaves& at) { return tail_probability(at, upper); };
  const auto slope = [=](std::size_t k, const Leaves& at, const Array& y) {
    if (k + 1 < at.size()) return for_each_element(at, partial(element, k));
    const auto [factor, exponent] = density_at(at);
    return times_exp(upper ? -factor : factor, exponent) * nan_unless(~isnan(y));
  };
  return with_slopes(
      operands, [=](const Leaves& at) { return for_each_element(at, element); }, slope);
}

/// A tail at some point, and the derivative in u of the logarithm of its density.
struct Trial {
  Tail tail;
  Array log_slope;
};

/// Finds the z > 0 at which a tail has the given probability, or gives NaN. In u = log(z), let g be
/// the logarithm of the tail over that probability. Each step solves the model in which g' is an
/// exponential with the present g' and g''. That converges cubically, and is exact far out in
/// either kind of tail. A step that leaves the bracket of the root is replaced by bisection.
Array solve_tail(const Array& wanted, const Array& upper, const Array& probability,
                 const Array& guess, const std::function<Trial(const Array&)>& trial_at) {
  constexpr double least = std::numeric_limits<double>::min(), most = 1e308;
  enum { point, low, high, root };
  const auto improve = [&](const Array&, const Leaves& s) {
    const Array& z = s[point];
    const auto [tail, log_slope] = trial_at(z);
    const Array direct = tail.is_upper == upper, scale = exp(tail.exponent);
    const Array mass = where(direct, tail.mass, 1 - tail.mass * scale);
    const Array quotient = mass / probability;
    const Array g = where(direct, tail.exponent, 0) +
                    where(quotient < most, log(quotient), log(mass) - log(probability));
    const Array slope = where(upper, -1.0, 1.0) * where(direct, 1, scale) * tail.density / mass;
    const Array newton = -g / slope, bend = minimum((slope - log_slope) * newton, 0.999);
    const Array step = newton * where(abs(bend) > 1e-9, -log1p(-bend) / bend, 1);
    const Array next = where(abs(step) < 1, z + z * expm1(step), times_exp(z, step));

    const Array rises = (g < 0) ^ upper;
    const Array from = where(rises, z, s[low]), to = where(rises, s[high], z);
    const Array proposal = clip(next, least, most);
    const Array middle = sqrt(maximum(from, least)) * sqrt(minimum(to, most));
    const Array converged = (maximum(abs(g), abs(step)) < 1e-6) | (abs(step) < 1e-15) |
                            (proposal == z) | (to - from < 1e-15 * from);
    return Leaves{where((proposal > from) & (proposal < to), proposal, middle), from, to,
                  where(converged, clip(next, from, to), not_a_number)};
  };
  return repeat_while(
      [&](const Array& k, const Leaves& s) { return wanted & isnan(s[root]) & (k < 200); },
      {clip(guess, least, most), number(0), number(infinity), number(not_a_number)}, improve)[root];
}

/// The guess is Wilson and Hilferty's cube of a normal quantile, or the bound that follows from
/// P(a, x) < x^a / gamma(a + 1) if that is greater.
Array gamma_quantile(const Array& wanted, const Array& a, const Array& upper, const Array& p) {
  const Array normal = where(upper, -1.0, 1.0) * ndtri(p);
  const Array cube = a * pow(1 - 1 / (9 * a) + normal / (3 * sqrt(a)), 3);
  const Array bound = exp((where(upper, log1p(-p), log(p)) + lgamma(a + 1)) / a);
  const Array guess = where((cube > bound) | (a > 1e6), cube, bound);
  return solve_tail(wanted, upper, p, guess, [&](const Array& x) {
    return Trial{gamma_tail(a, x), a - x};
  });
}

/// Solves for the odds z = x / (1 - x). The guess takes log(z) to be normal, within the bounds that
/// follow from its density being below both z^a / B(a, b) and z^-b / B(a, b).
Array beta_quantile(const Array& wanted, const Array& a, const Array& b, const Array& upper,
                    const Array& p) {
  const Array normal = where(upper, -1.0, 1.0) * ndtri(p) * sqrt(1 / a + 1 / b) + log(a) - log(b);
  // A guess does not need betaln. But lgamma's terms cancel if a shape is huge, so there it takes
  // the limit for one huge shape, and needs no bounds unless the other is small.
  const Array least = minimum(a, b), most = maximum(a, b), huge = most > 1e12;
  const Array log_beta =
      lgamma(least) + where(huge, -least * log(most), lgamma(most) - lgamma(a + b));
  const Array low = (where(upper, log1p(-p), log(p)) + log(a) + log_beta) / a;
  const Array high = -(where(upper, log(p), log1p(-p)) + log(b) + log_beta) / b;
  const Array guess = exp(where(huge & (least > 1e3), normal, clip(normal, low, high)));
  const Array odds = solve_tail(wanted, upper, p, guess, [&](const Array& z) {
    const Array x = z / (1 + z), y = 1 / (1 + z);
    return Trial{beta_tail(a, b, x, y), a * y - b * x};
  });
  return where(odds > 1, 1 - 1 / (1 + odds), odds / (1 + odds));
}

Array tail_quantile(const Leaves& at, bool upper) {
  const Shapes shapes(at);
  const Array &a = shapes.a, &b = shapes.b, &given = at.back();

  // Solve for the smaller tail. 1 - given is exact where it is used.
  const Array is_upper = upper ? given <= 0.5 : given > 0.5;
  const Array p = minimum(given, 1 - given), proper = ~(shapes.at_start | shapes.at_end);
  const Array valid = shapes.valid & (p >= 0) & (shapes.is_beta ? proper : proper | (p == 0));
  const Array wanted = valid & (p > 0);
  const Array x = shapes.is_beta ? beta_quantile(wanted, a, b, is_upper, p)
                                 : gamma_quantile(wanted, a, is_upper, p);
  return where(p == 0, where(is_upper, shapes.end(), 0), x) * nan_unless(valid);
}

/// How fast the point moves with shape k while its probability stays fixed. That is the quotient of
/// two derivatives of the tail, and is taken from the tail's logarithm, which does not underflow.
Array quantile_drift(const Leaves& at, std::size_t k) {
  const auto log_tail = [](const Leaves& v) {
    const Tail tail = tail_at(v);
    return log(tail.mass) + tail.exponent;
  };
  const Shapes shapes(at);
  const Tail tail = tail_at(at);
  const Array& x = at.back();
  const Array drift =
      partial(log_tail, k)(at) * (tail.mass / tail.density) * (shapes.is_beta ? x * (1 - x) : x);
  return where((x == 0) | (x == shapes.end()), 0 * x, where(tail.is_upper, drift, -drift));
}

Array inverse_of_incomplete(const Leaves& operands, bool upper) {
  const auto element = [=](const Leaves& at) { return tail_quantile(at, upper); };
  const auto slope = [=](std::size_t k, Leaves at, const Array& x) {
    at.back() = x;
    if (k + 1 < at.size())
      return for_each_element(at, [k](const Leaves& v) { return quantile_drift(v, k); });
    const auto [factor, exponent] = density_at(at);
    return times_exp((upper ? -1 : 1) / factor, -exponent);
  };
  return with_slopes(
      operands, [=](const Leaves& at) { return for_each_element(at, element); }, slope);
}

Formula lower_tail(Array (*f)(const Leaves&, bool)) {
  return [=](const Leaves& at) { return f(at, false); };
}

Formula upper_tail(Array (*f)(const Leaves&, bool)) {
  return [=](const Leaves& at) { return f(at, true); };
}

}  // namespace
}  // namespace weir::ops::special

namespace weir {

using namespace ops::special;

Array gammainc(const Operand& a, const Operand& x) {
  return evaluate("gammainc", {&a, &x}, lower_tail(incomplete));
}

Array gammaincc(const Operand& a, const Operand& x) {
  return evaluate("gammaincc", {&a, &x}, upper_tail(incomplete));
}

Array gammaincinv(const Operand& a, const Operand& p) {
  return evaluate("gammaincinv", {&a, &p}, lower_tail(inverse_of_incomplete));
}

Array gammainccinv(const Operand& a, const Operand& q) {
  return evaluate("gammainccinv", {&a, &q}, upper_tail(inverse_of_incomplete));
}

Array betainc(const Operand& a, const Operand& b, const Operand& x) {
  return evaluate("betainc", {&a, &b, &x}, lower_tail(incomplete));
}

Array betaincc(const Operand& a, const Operand& b, const Operand& x) {
  return evaluate("betaincc", {&a, &b, &x}, upper_tail(incomplete));
}

Array betaincinv(const Operand& a, const Operand& b, const Operand& p) {
  return evaluate("betaincinv", {&a, &b, &p}, lower_tail(inverse_of_incomplete));
}

Array betainccinv(const Operand& a, const Operand& b, const Operand& q) {
  return evaluate("betainccinv", {&a, &b, &q}, upper_tail(inverse_of_incomplete));
}

}  // namespace weir

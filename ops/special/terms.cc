#include "ops/special/terms.h"

#include <vector>

#include "ops/special/coefficients.h"

namespace weir::ops::special {
namespace {

/// table[k]. Comparisons keep the table in the code, where an array would have to be captured.
Array entry(std::span<const double> table, const Array& k) {
  Array value = number(table[0]);
  for (std::size_t i = 1; i < table.size(); ++i)
    value = where(k == static_cast<double>(i), table[i], value);
  return value;
}

}  // namespace

/// The even and the odd terms are two chains of operations, which the processor overlaps.
Array polynomial(std::span<const double> c, const Array& x) {
  const Array step = x * x;
  std::array<Array, 2> sums;
  for (std::size_t k = c.size() - 1; k > 0; --k) {
    Array& sum = sums[k % 2];
    sum = sum.has_value() ? sum * step + c[k] : Array(c[k]);
  }
  return c[0] + (sums[1] * x + sums[0] * step);
}

Array power_series(int terms, const std::function<double(double)>& ratio, const Array& x) {
  std::vector<double> c{1};
  for (int k = 1; k < terms; ++k) c.push_back(c.back() * ratio(k));
  return polynomial(c, x);
}

Array fitted(std::span<const double> fit, const Array& x) {
  const double width = fit[1] - fit[0];
  return polynomial(fit.subspan(2), x * (2 / width) - (fit[0] + fit[1]) / width);
}

Array sin_pi(const Array& x) {
  const Array n = round(x);
  return parity(n) * sin(pi * (x - n));
}

Array cos_pi(const Array& x) {
  const Array n = floor(x);
  return parity(n) * sin(pi * (0.5 - (x - n)));
}

Array times_exp(const Array& factor, const Array& x) {
  const Array root = exp(0.5 * x);
  return factor * root * root;
}

Array exp_curvature(const Array& x) {
  const auto ratio = [](double k) { return 1 / (k + 2); };
  return 0.5 * power_series(15, ratio, x);
}

/// If f is this function, then f(2 x) = 2 f(x) + (x + f(x))^2, and no term is negative.
Array exp_excess(const Array& x) {
  Array part = 0.125 * x, excess = part * part * exp_curvature(part);
  for (int k = 0; k < 3; ++k, part = 2 * part) excess = 2 * excess + square(part + excess);
  return excess;
}

/// With z = x / (2 + x), log(1 + x) = 2 (z + z^3 / 3 + ...), and 2 z - x = -x z.
Array small_log_excess(const Array& x) {
  const Array z = x / (2 + x);
  const auto ratio = [](double k) { return (2 * k + 1) / (2 * k + 3); };
  return z * (2.0 / 3 * z * z * power_series(17, ratio, z * z) - x);
}

/// Newton's method finds the end of the interval that matters. On that interval the integrand
/// looks much the same for all parameters, so one Gauss-Legendre rule serves. The nodes are not
/// differentiated, so a derivative is the same rule applied to the integrand's derivative.
Array falling_integral(const Array& slope, const Array& curvature,
                       const std::function<Array(const Array&)>& bend) {
  constexpr double depth = 41;
  const auto fall = [&](const Array& u) { return slope * u + bend(u); };
  const auto improve = [&](const Array&, const Leaves& u) {
    const Array here = fall(u[0]);
    return Leaves{
        stop_gradient(u[0] * (1 + (depth - here) / (64 * (fall(u[0] * (65.0 / 64)) - here))))};
  };
  const Array guess = minimum(1 / maximum(slope / depth, sqrt(curvature / (2 * depth))), 4.5);
  const Array end = repeat(2, {stop_gradient(guess)}, improve)[0];

  const auto add_pair = [&](const Array& k, const Leaves& sum) {
    const Array u = end * entry(gauss_nodes, k);
    return Leaves{sum[0] + entry(gauss_weights, k) * (exp(-fall(u)) + exp(-fall(end - u)))};
  };
  return end * repeat(gauss_nodes.size(), {number(0)}, add_pair)[0];
}

}  // namespace weir::ops::special

#include "population/analysis/fit.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

/// As a fraction of the prior's width, how near to a bound counts as at it.
constexpr double margin = 1e-4;

/// Maps unconstrained angles into the priors' box. With a sigmoid, a maximum on a bound would lie
/// at infinity. With a sine it is an ordinary maximum, to which the optimiser converges.
Array to_box(const Model& model, const Array& angles) {
  Point low, width;
  for (const Parameter& parameter : model.parameters) {
    low.push_back(parameter.prior.low);
    width.push_back(parameter.prior.high - parameter.prior.low);
  }
  return w::array(low) + w::array(width) * (1 + sin(angles)) / 2;
}

double fraction_of(const Prior& prior, double value) {
  return prior.is_fixed() ? 0.5 : (value - prior.low) / (prior.high - prior.low);
}

/// The inverse of to_box(), kept slightly off the bounds. The sine is flat at a bound, so the
/// optimiser could never leave it.
Array to_angles(const Model& model, Point point) {
  for (std::size_t i = 0; i < model.size(); ++i) {
    const double fraction = fraction_of(model.parameters[i].prior, point[i]);
    point[i] = std::asin(2 * std::clamp(fraction, margin, 1 - margin) - 1);
  }
  return w::array(point);
}

Array log_prior_shape(const Model& model, const Array& at) {
  Array total = 0.0;
  for (std::size_t i = 0; i < model.size(); ++i)
    total += model.parameters[i].prior.log_shape(at[i]);
  return total;
}

/// The square roots of the diagonal of the inverse of minus the Hessian, for the parameters at the
/// positions `free`. Each row of the Hessian is a directional derivative of the gradient.
template <class Objective>
Point standard_errors(const Objective& objective, const Array& at,
                      const std::vector<std::int64_t>& free) {
  Point errors(at.size(), std::numeric_limits<double>::quiet_NaN());
  if (free.empty()) return errors;
  const auto row = w::jit([&](const Array& x, const Array& axis) {
    return -w::jvp(w::grad(objective), x, axis).second;
  });
  std::vector<Array> rows(free.size());
  std::ranges::transform(free, rows.begin(), [&](std::int64_t i) {
    return row(at, update(w::zeros_like(at), i, 1.0))[w::array(free)];
  });
  const Array root = cholesky(w::stack(rows));
  if (!w::all(isfinite(root))) return errors;
  const auto found = sqrt(sum(square(inv(root)), 0)).template to_vector<double>();
  for (std::size_t k = 0; k < free.size(); ++k) errors[free[k]] = found[k];
  return errors;
}

}  // namespace

Fit fit(const Model& model, const Catalogue& catalogue, const Point& start) {
  const auto log_posterior = [&](const Array& at) {
    return log_likelihood(model, at, catalogue) + log_prior_shape(model, at);
  };
  const auto found = w::stats::lbfgs(
      [&](const Array& angles) { return -log_posterior(to_box(model, angles)); },
      to_angles(model, start), {.gradient_tolerance = 1e-3, .max_iterations = 300, .history = 30});

  const Array estimate = to_box(model, found.minimum);
  Fit result{.estimate = estimate.to_vector<double>(),
             .log_likelihood = -found.value - log_prior_shape(model, estimate).item<double>(),
             .iterations = found.iterations,
             .evaluations = found.evaluations,
             .status = found.status};
  std::vector<std::int64_t> free;
  for (std::int64_t i = 0; i < std::ssize(model.parameters); ++i) {
    const Parameter& parameter = model.parameters[i];
    const double fraction = fraction_of(parameter.prior, result.estimate[i]);
    result.at_bound.push_back(fraction < margin || fraction > 1 - margin);
    const bool is_step = parameter.domain == Domain::cutoff && model.options.edge == 0;
    if (!result.at_bound.back() && !parameter.prior.is_fixed() && !is_step) free.push_back(i);
  }
  result.standard_error = standard_errors(log_posterior, estimate, free);
  return result;
}

}  // namespace population

// Checks derivatives against central differences. A sum with random weights first reduces the
// function's results to a scalar. To check the next order, the same is done to the gradient of that
// scalar.
#include <algorithm>
#include <cmath>

#include "ops/complex/parts.h"
#include "ops/trace/compose.h"
#include "weir/creation.h"
#include "weir/derivatives.h"
#include "weir/elementwise.h"
#include "weir/random.h"
#include "weir/type_info.h"

namespace weir::detail {
namespace {

/// The largest machine epsilon among these arrays, or 0 if none is floating-point.
double precision_of(const Leaves& leaves) {
  double eps = 0;
  for (const Array& x : leaves) {
    if (is_floating(x.dtype())) eps = std::max(eps, finfo(x.dtype()).eps);
  }
  return eps;
}

/// The sum of weights * values in f64, over the arrays that are floats.
Array weighted_results(const Leaves& weights, const Leaves& values) {
  Array total = zeros({});
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_floating(values[i].dtype())) total += sum(weights[i] * values[i]);
  }
  return total;
}

class Checker {
 public:
  Checker(const Leaves& x, const GradientCheckOptions& options, Site site)
      : x_(x), options_(options), site_(site) {}

  GradientCheck check(const FlatFunction& f, int order) {
    const Leaves y = f(x_);
    eps_ = std::max({eps_, precision_of(x_), precision_of(y)});
    Leaves weights;
    for (const Array& leaf : y) weights.push_back(noise(leaf.shape()));
    const FlatFunction scalar = [&](Leaves x) {
      return Leaves{weighted_results(weights, f(std::move(x)))};
    };
    const FlatFunction derivatives_of = [&](const Leaves& x) {
      return gradient(scalar, x, false, site_);
    };
    const Leaves derivatives = derivatives_of(x_);
    for (std::size_t i = 0; i < x_.size(); ++i) {
      if (!is_floating(x_[i].dtype())) continue;
      const Difference difference = central_difference(f, weights, i);
      const auto compared = [&](const char* mode, const Array& found) -> GradientCheck {
        const auto derivative = found.item<double>();
        const double allowed =
            options_.tolerance.value_or(2 * std::cbrt(eps_)) * std::fabs(derivative);
        if (std::isfinite(derivative + difference.derivative) &&
            std::fabs(derivative - difference.derivative) <= allowed + difference.rounding_error) {
          return {};
        }
        return {false, core::cat(site_, ": the derivative of order ", order, " in array ", i + 1,
                                 ", ", ops::type_of(x_[i]), ", is ", derivative, " by ", mode,
                                 " mode, and ", difference.derivative, " by differences.")};
      };
      GradientCheck result =
          compared("reverse", sum(astype(derivatives[i], f64) * difference.direction));
      if (result && options_.forward) {
        Leaves tangents;
        for (const Array& leaf : x_) tangents.push_back(zeros_like(leaf));
        tangents[i] = difference.direction;
        result = compared("forward", jvp(scalar, x_, tangents, site_).second[0]);
      }
      if (!result) return result;
    }
    return order < options_.order ? check(derivatives_of, order + 1) : GradientCheck{};
  }

 private:
  struct Difference {
    Array direction;    ///< The perturbation of one array of x.
    double derivative;  ///< The derivative of the weighted results in that direction.
    /// A bound on the error that rounding the results adds to the derivative.
    double rounding_error;
  };

  Array noise(const Shape& shape) {
    return 2 * random::uniform(random::fold_in(random::key(options_.seed), draws_++), shape) - 1;
  }

  Difference central_difference(const FlatFunction& f, const Leaves& weights, std::size_t i) {
    const double step = options_.step.value_or(std::cbrt(eps_));
    const Array& x = x_[i];
    const Array offset = step * noise(x.shape()) * (1 + abs(x));
    Leaves above = x_;
    Leaves below = x_;
    above[i] = astype(x + offset, x.dtype());
    below[i] = astype(x - offset, x.dtype());
    // Use the step that was really taken, after rounding to the type of x.
    const Array direction = astype((astype(above[i], f64) - below[i]) / (2 * step), x.dtype());
    const Leaves high = f(above);
    const Leaves low = f(below);
    double rise = 0;
    double size = 0;
    for (std::size_t r = 0; r < high.size(); ++r) {
      if (!is_floating(high[r].dtype())) continue;
      const Array wide = astype(high[r], f64);
      rise += sum(weights[r] * (wide - low[r])).item<double>();
      size += sum(square(weights[r] * wide)).item<double>();
    }
    return {direction, rise / (2 * step), 8 * eps_ * std::sqrt(size) / step};
  }

  const Leaves& x_;
  const GradientCheckOptions& options_;
  Site site_;
  double eps_ = 0;
  std::int64_t draws_ = 0;
};

}  // namespace

GradientCheck check_grads(const FlatFunction& f, const Leaves& x,
                          const GradientCheckOptions& options, Site site) {
  const core::CallerScope scope("check_grads", site);
  if (ops::Trace::current() != nullptr)
    core::fail<TraceError>("the check reads values, and so cannot be called in a traced function.");
  const ops::RealLeaves real(x);
  const Leaves parts = real.split(x);
  if (precision_of(parts) == 0) core::fail<TypeError>("the argument has no floating-point array.");
  if (options.order < 1) core::fail<ValueError>("the order is ", options.order, ", not 1 or more.");
  if (!(options.step.value_or(1) > 0 && options.tolerance.value_or(0) >= 0))
    core::fail<ValueError>("the step must be positive, and the tolerance cannot be negative.");
  const auto call_user = [&](const Leaves& leaves) {
    const core::CallerScope users_code(core::Caller{});
    const Leaves results = f(real.joined(leaves));
    return ops::RealLeaves(results).split(results);
  };
  return Checker(parts, options, site).check(call_user, 1);
}

}  // namespace weir::detail

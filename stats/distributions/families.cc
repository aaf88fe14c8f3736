#include "stats/distributions/families.h"

#include <cmath>

#include "weir/random.h"

namespace weir::stats::sited {
namespace {

/// x, rounded to the result's type first, so that a value on a bound stays on it. A count is not
/// rounded, since f32 has too few digits for one.
Sited widened(In x, DType result, DType working) {
  return as(is_floating(x.array.dtype()) ? as(x, result) : x, working);
}

/// x, with each element that lies on an end moved to the nearest number inside.
Sited moved_inside(In x, const OpenInterval& interval) {
  if (std::isnan(interval.low)) return x;
  const Sited low = astype(Sited{interval.low, x.site}, x.array.dtype());
  const Sited high = astype(Sited{interval.high, x.site}, x.array.dtype());
  return where(x == low, nextafter(low, high), where(x == high, nextafter(high, low), x));
}

}  // namespace

Sited Variate::logarithm() const {
  if (placement_ == nullptr) return log(value_);
  return as({placement_->log_above({0.0, value_.site}), value_.site}, value_.array.dtype());
}

Sited Variate::log_complement() const {
  return as({placement_->log_below({1.0, value_.site}), value_.site}, value_.array.dtype());
}

Sited Variate::complement() const {
  return placement_ == nullptr ? 1 - value_ : exp(log_complement());
}

Sited Variate::log_power(In exponent) const {
  if (placement_ == nullptr) return xlogy(exponent, value_);
  const Sited log_x = logarithm();
  return where(isfinite(log_x), exponent * log_x, xlogy(exponent, value_));
}

Sited Variate::log_power_of_complement(In exponent) const {
  Sited from_value = xlog1py(exponent, -value_);
  if (placement_ == nullptr) return from_value;
  const Sited log_rest = log_complement();
  return where((value_ > 0.5) & isfinite(log_rest), exponent * log_rest, from_value);
}

Sited Draw::uniform() const { return (*this)(random::uniform(key, shape)); }
Sited Draw::normal() const { return (*this)(random::normal(key, shape)); }

Parametric::Parametric(const Traits& traits, std::initializer_list<const Operand*> parameters)
    : name_(traits.name),
      least_(traits.least),
      draws_within_(traits.draws_within),
      inverse_underflows_(traits.inverse_underflows),
      site_((*parameters.begin())->site()) {
  std::vector<Shape> batches;
  std::string shapes;
  for (const Operand* parameter : parameters) {
    const Shape& shape = given(name_, *parameter).shape();
    const int own_axes = traits.own_axes.at(parameters_.size());
    if (own_axes > 0 && (shape.rank() < own_axes || shape[-1] == 0)) {
      fail<ShapeError>(site_, name_, "a parameter of shape ", shape,
                       " needs a last axis that is not empty.");
    }
    batches.push_back(leading_axes(shape, own_axes));
    shapes += message(shapes.empty() ? "" : " and ", shape);
    parameters_.push_back(**parameter);
  }
  const auto batch = joint_shape(batches);
  if (!batch) fail<ShapeError>(site_, name_, "parameters of shapes ", shapes, " do not broadcast.");
  batch_ = *batch;
  if (traits.vectors) event_ = {parameters_.back().shape()[-1]};
}

Parametric::Parameters Parametric::converted(DType result, DType working, Site site) const {
  Parameters parameters;
  for (const Array& parameter : parameters_) {
    parameters.push_back(widened({parameter, site}, result, working));
  }
  return parameters;
}

Support Parametric::support() const {
  Parameters parameters;
  for (const Array& parameter : parameters_) parameters.push_back({parameter, site_});
  return support_of(parameters);
}

Array Parametric::log_prob(const Operand& x) const { return evaluate({*x, x.site()}, nullptr); }

Array Parametric::log_prob_at(const Placement& x, Site site) const {
  return evaluate({x.value, site}, &x);
}

Array Parametric::evaluate(In x, const Placement* placement) const {
  std::vector<Array> arrays = parameters_;
  arrays.push_back(x.array);
  const DType result = float_type(arrays, x.site);
  const DType working = result_type(result, least_);
  const Variate value(widened(x, result, working), placement);
  return as(log_prob_of(value, converted(result, working, x.site)), result);
}

Array Parametric::sample(const Operand& key, const Shape& shape) const {
  const DType result = float_type(parameters_, key.site());
  const Sited drawn = draw_of({{*key, key.site()}, shape}, converted(result, f64, key.site()));
  return is_floating(drawn.array.dtype()) ? moved_inside(as(drawn, result), draws_within_) : drawn;
}

LogTails Parametric::log_tails(const Operand& x) const {
  return tails_on_support(*this, {*x, x.site()}, [&](In inside) {
    return log_tails_of(inside, converted(f64, f64, x.site()));
  });
}

Array Parametric::quantile(const Operand& p) const {
  return inverse_of(tails_of_probability({*p, p.site()}), converted(f64, f64, p.site()));
}

Array Parametric::isf(const Operand& q) const {
  return inverse_of(tails_of_probability({*q, q.site()}).swapped(), converted(f64, f64, q.site()));
}

Array Parametric::invert_tails(const LogTails& target, Site site) const {
  const Tails tails = sited_tails(target, site);
  Array x = inverse_of(tails, converted(f64, f64, site));
  if (x.has_value() && !inverse_underflows_) return x;
  return search_for_tails(*this, tails, x);
}

}  // namespace weir::stats::sited

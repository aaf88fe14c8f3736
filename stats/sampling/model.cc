// Model and Posterior: calling a model function to get its log density, its values or its layout.
#include "weir/stats/model.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "stats/message.h"
#include "stats/sampling/model_passes.h"
#include "weir/weir.h"

namespace weir::stats {
namespace {

/// Thrown through the model function to stop it early.
struct EnoughValues {};

Array sum_of_terms(const Values& terms, Site site) {
  Array total = 0.0;
  for (const auto& [name, term] : terms) total = add({total, site}, term);
  return total;
}

}  // namespace

/// One call of a model function.
struct Model::Pass {
  Array free{};  ///< Absent while the sizes are being found.
  Array key{};   ///< Absent unless generators are to run.
  const Values* given = nullptr;
  std::optional<std::size_t> values_wanted{};  ///< By default, all.
  bool from_rounded_values = false;
  const ModelHandlers* handlers = nullptr;

  std::vector<Posterior::Segment> segments{};
  std::vector<Array> used{};  ///< The unconstrained numbers of each parameter.
  std::vector<Placement> placements{};
  std::int64_t taken = 0;
  Values terms{};
  Values values{};
  int generators = 0;
  bool generating = false;

  void add_term(const std::string& name, const Operand& term) {
    if (generating) {
      throw ValueError(
          message("\"", name, "\" is declared in generate(), which cannot change the ", "density."),
          term.site());
    }
    terms.add(name, sum({astype(term, f64), term.site()}), term.site());
  }

  /// If x is one of the parameters, its density is computed from its placement, which is more
  /// accurate near a bound.
  Array log_prob(const Distribution& distribution, const Operand& x) const {
    for (const Placement& placement : placements) {
      // The address of the shape identifies an array: only copies of one array share it.
      if (&placement.value.shape() == &x->shape() && !from_rounded_values) {
        return distribution.log_prob_at(placement, x.site());
      }
    }
    return distribution.log_prob(x);
  }

  Array take(const std::string& name, const Shape& shape, Site site) {
    const std::int64_t first = std::exchange(taken, taken + shape.elements());
    segments.push_back({name, shape.elements()});
    if (!free.has_value()) return zeros(shape);
    if (taken > free.size()) {
      throw ValueError(message("The model declares \"", name, "\" differently from call to call."),
                       site);
    }
    return reshape({free[{{Index(Slice{first, taken})}, site}], site}, shape);
  }

  /// Adds a parameter's term to the density, and returns the parameter's value.
  Array declare(const ParameterDeclaration& parameter);
};

namespace {

Shape own_shape(const Distribution& prior) {
  Shape shape = prior.batch_shape();
  for (const std::int64_t size : prior.event_shape()) shape.push_back(size);
  return shape;
}

bool fits_into(const Shape& inner, const Shape& outer) {
  if (inner.rank() > outer.rank()) return false;
  for (int axis = -inner.rank(); axis < 0; ++axis) {
    if (inner[axis] != 1 && inner[axis] != outer[axis]) return false;
  }
  return true;
}

}  // namespace

Array Model::Pass::declare(const ParameterDeclaration& parameter) {
  const auto& [name, prior, support, shape, truncated, site] = parameter;
  if (support.is_discrete() || prior.support().is_discrete()) {
    throw ValueError(message("parameter: \"", name, "\" is discrete, so it has no gradient to ",
                             "follow. Sum it out, with mixture() or logsumexp()."),
                     site);
  }
  if (!fits_into(own_shape(prior), shape)) {
    throw ShapeError(message("parameter: \"", name, "\" has the shape ", shape,
                             ", and its prior the shape ", own_shape(prior), "."),
                     site);
  }
  if (handlers != nullptr && handlers->value) return handlers->value(parameter);
  Array numbers = handlers != nullptr ? handlers->free(parameter)
                                      : take(name, support.free_shape(shape, site), site);
  if (given != nullptr && given->contains(name)) {
    const Array& value = given->at(name);
    if (!fits_into(value.shape(), shape)) {
      throw ShapeError(message("\"", name, "\" has the shape ", shape,
                               ", but is given a value of shape ", value.shape(), "."),
                       site);
    }
    numbers = support.unconstrain({broadcast_to(astype(value, f64), shape), site});
    check({isfinite(numbers), site}, message("the value given for \"", name,
                                             "\" is not strictly among ", support.describe(), "."));
  }
  used.push_back(numbers);
  const Placement placement = support.place({numbers, site});
  placements.push_back(placement);
  const Array log_prior = log_prob(prior, {placement.value, site});
  add_term(name, {sum({log_prior, site}) + placement.log_jacobian, site});
  return placement.value;
}

Array Model::parameter(const std::string& name, const Distribution& prior, Site site) {
  return parameter(name, prior, own_shape(prior), site);
}

Array Model::parameter(const std::string& name, const Distribution& prior, const Shape& shape,
                       Site site) {
  return derived(name, {pass_->declare({name, prior, prior.support(), shape, false, site}), site});
}

Array Model::parameter(const std::string& name, const Distribution& prior, const Support& support,
                       Site site) {
  return parameter(name, prior, support, own_shape(prior), site);
}

Array Model::parameter(const std::string& name, const Distribution& prior, const Support& support,
                       const Shape& shape, Site site) {
  return derived(name, {pass_->declare({name, prior, support, shape, true, site}), site});
}

void Model::observe(const std::string& name, const Distribution& distribution,
                    const Operand& data) {
  // Broadcasting the data would count each observation several times.
  if (!fits_into(own_shape(distribution), data->shape())) {
    throw ShapeError(message("observe: \"", name, "\" has the shape ", data->shape(),
                             ", and its distribution the shape ", own_shape(distribution), "."),
                     data.site());
  }
  if (pass_->handlers != nullptr && pass_->handlers->observe) {
    pass_->handlers->observe(name, distribution, data);
    return;
  }
  pass_->add_term(name, {pass_->log_prob(distribution, data), data.site()});
}

void Model::factor(const std::string& name, const Operand& log_term) {
  pass_->add_term(name, log_term);
}

Array Model::derived(const std::string& name, const Operand& value) {
  pass_->values.add(name, *value, value.site());
  if (pass_->values.size() == pass_->values_wanted) throw EnoughValues();
  return *value;
}

void Model::generate(const std::function<void(const Array& key)>& generator) {
  if (!pass_->key.has_value()) return;
  const bool outer = std::exchange(pass_->generating, true);
  generator(random::fold_in(pass_->key, pass_->generators++));
  pass_->generating = outer;
}

Posterior::Posterior(ModelFunction model, Site site) : model_(std::move(model)) {
  // Planning traces the model and runs nothing.
  const auto survey = [&] {
    Model::Pass pass;
    Model declared(pass);
    model_(declared);
    segments_ = pass.segments;
    return Array(0.0);
  };
  (void)jit(survey, {}, site).plan();
  if (size() == 0) throw ValueError("The model has no parameter.", site);
}

std::int64_t Posterior::size() const {
  std::int64_t total = 0;
  for (const Segment& segment : segments_) total += segment.size;
  return total;
}

void Posterior::run(Model::Pass& pass, Site site) const {
  if (pass.free.shape() != Shape{size()}) {
    throw ShapeError(
        message("The model has ", size(), " unconstrained numbers, but is given the shape ",
                pass.free.shape(), "."),
        site);
  }
  Model declared(pass);
  model_(declared);
  if (!std::ranges::equal(pass.segments, segments_, {}, &Segment::size, &Segment::size)) {
    throw ValueError("The model declares other parameters from call to call.", site);
  }
}

Values Posterior::terms(const Array& free, Site site) const {
  Model::Pass pass{.free = free};
  run(pass, site);
  return pass.terms;
}

Array Posterior::log_density(const Array& free, Site site) const {
  return sum_of_terms(terms(free, site), site);
}

Values Posterior::values(const Array& free, const Array& key, Site site) const {
  Model::Pass pass{.free = free, .key = key};
  run(pass, site);
  return pass.values;
}

Array Posterior::with(const Array& free, const Values& given, Site site) const {
  for (const auto& [name, value] : given) {
    if (std::ranges::find(segments_, name, &Segment::name) == segments_.end()) {
      throw ValueError(message("The model has no parameter named \"", name, "\"."), site);
    }
  }
  Model::Pass pass{.free = free, .given = &given};
  run(pass, site);
  return ravel(pass.used, site);
}

ModelResults ModelPasses::handled(const ModelFunction& model, const ModelHandlers& handlers) {
  Model::Pass pass{.handlers = &handlers};
  Model declared(pass);
  model(declared);
  return {pass.terms, pass.values};
}

Values ModelPasses::leading_values(const Posterior& posterior, const Array& free, const Array& key,
                                   std::size_t count, Site site) {
  Model::Pass pass{.free = free, .key = key, .values_wanted = count};
  try {
    posterior.run(pass, site);
  } catch (const EnoughValues&) {
    return pass.values;
  }
  throw ValueError("The model declares other values from call to call.", site);
}

Array ModelPasses::log_density_of_rounded_values(const Posterior& posterior, const Array& free,
                                                 Site site) {
  Model::Pass pass{.free = free, .from_rounded_values = true};
  posterior.run(pass, site);
  return sum_of_terms(pass.terms, site);
}

}  // namespace weir::stats

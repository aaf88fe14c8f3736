// With w the ratio of the population's density to a sample's prior, N events have the
// log-likelihood
//
//   sum over events of log mean(w) - N log xi,  where xi = sum over injections of w / generated.
#include "population/model/likelihood.h"

#include <limits>

#include "population/model/ranks.h"
#include "weir/weir.h"

namespace population {
namespace {

/// logsumexp over the injections of all ranks.
Array logsumexp_of_all(const Array& x) { return ranks().logsumexp(logsumexp(x)); }

/// The squared relative error of a mean of `draws` weights: sum w^2 / (sum w)^2 - 1 / draws.
template <class LogSum>
Array relative_variance(const Array& log_w, const Array& draws, const LogSum& log_sum) {
  return exp(log_sum(2 * log_w) - 2 * log_sum(log_w)) - 1 / draws;
}

/// The population at one point of its parameters.
struct Population {
  Population(const Model& model, const Array& parameters, const Grid& grid) {
    if (grid.range != model.range) {
      throw InputError("the catalogue was prepared for a model with another range");
    }
    const Parameters p = model.by_name(parameters);
    mass = model.mass.at(p, grid, model.options);
    redshift = model.redshift.at(p, grid, model.options);
    spin = model.spin.at(p, grid, model.options);
  }

  Array log_norm() const { return mass.log_norm + redshift.log_norm + spin.log_norm; }

  /// log w + log_norm().
  Array log_weights(const Samples& s) const {
    Array total = s.base;
    for (const Factor* factor : {&mass, &redshift, &spin}) {
      if (factor->log_density) total = total + factor->log_density(s);
    }
    return where(s.valid, total, -std::numeric_limits<double>::infinity());
  }

  /// log xi + log_norm().
  Array log_detected(const Catalogue& catalogue) const {
    return logsumexp_of_all(log_weights(catalogue.injections)) - log(catalogue.generated);
  }

  Array relative_variance_of_xi(const Catalogue& catalogue) const {
    return relative_variance(log_weights(catalogue.injections), catalogue.generated,
                             logsumexp_of_all);
  }

  Array variance(const Catalogue& catalogue) const {
    const Array events =
        relative_variance(log_weights(catalogue.events), catalogue.lengths,
                          [&](const Array& x) { return logsumexp_by_event(x, catalogue); });
    const auto count = event_count(catalogue);
    return ranks().sum(sum(events)) + count * count * relative_variance_of_xi(catalogue);
  }

  Factor mass, redshift, spin;
};

}  // namespace

Array logsumexp_by_event(const Array& x, const Catalogue& catalogue) {
  Array by_row = logsumexp(x, 1);
  if (!catalogue.event_of_row) return by_row;
  return segment_logsumexp(by_row, *catalogue.event_of_row, catalogue.lengths.size(),
                           weir::OutOfRange::drop);
}

// The normalisations of the parts cancel between the events and xi.
Array log_likelihood(const Model& model, const Array& parameters, const Catalogue& catalogue) {
  const Population population(model, ranks().common(parameters), catalogue.grid);
  const Array log_sums = logsumexp_by_event(population.log_weights(catalogue.events), catalogue);
  const Array per_event = log_sums - log(catalogue.lengths);
  Array total = ranks().sum(sum(per_event) - per_event.size() * population.log_detected(catalogue));
  if (!model.options.maximum_variance) return total;
  // A sharp cut would have no gradient to turn a sampler back.
  constexpr double steepness = 30;
  const Array excess = log(population.variance(catalogue) / *model.options.maximum_variance);
  return where(isfinite(total), total - softplus(steepness * excess), total);
}

Array variance(const Model& model, const Array& parameters, const Catalogue& catalogue) {
  return Population(model, parameters, catalogue.grid).variance(catalogue);
}

Array detected_fraction(const Model& model, const Array& parameters, const Catalogue& catalogue) {
  const Population population(model, parameters, catalogue.grid);
  return exp(population.log_detected(catalogue) - population.log_norm());
}

Array effective_injections(const Model& model, const Array& parameters,
                           const Catalogue& catalogue) {
  return 1 / Population(model, parameters, catalogue.grid).relative_variance_of_xi(catalogue);
}

Array expected_per_rate(const Model& model, const Array& parameters, const Catalogue& catalogue) {
  if (!catalogue.analysis_time) {
    throw InputError("the rate needs the injections' analysis time: give it with --analysis-time");
  }
  const Population population(model, parameters, catalogue.grid);
  const Array log_xi_volume =
      population.log_detected(catalogue) - population.mass.log_norm - population.spin.log_norm;
  return exp(log_xi_volume) * *catalogue.analysis_time / 1e9;
}

std::map<Variable, std::function<Array(const Array&)>> curves(const Model& model,
                                                              const Array& parameters,
                                                              const Grid& grid) {
  Population population(model, parameters, grid);
  population.mass.curves.merge(population.redshift.curves);
  population.mass.curves.merge(population.spin.curves);
  return population.mass.curves;
}

Array log_weights(const Model& model, const Array& parameters, const Samples& samples,
                  const Grid& grid) {
  return Population(model, parameters, grid).log_weights(samples);
}

}  // namespace population

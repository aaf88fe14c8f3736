// The likelihood of a population model, and the quantities that come with it. Each function works
// under jit, grad and vmap, for a catalogue that was prepared for the same model.
#pragma once

#include <map>

#include "population/model/catalogue.h"
#include "population/model/model.h"

namespace population {

/// The log-likelihood, marginalised over the merger rate.
Array log_likelihood(const Model& model, const Array& parameters, const Catalogue& catalogue);

/// The Monte Carlo variance of log_likelihood(). Above about 1, the samples are too few.
Array variance(const Model& model, const Array& parameters, const Catalogue& catalogue);

/// The fraction of the population that is detected, xi.
Array detected_fraction(const Model& model, const Array& parameters, const Catalogue& catalogue);

/// How many injections of equal weight would measure xi as well. It should exceed 4 N.
Array effective_injections(const Model& model, const Array& parameters, const Catalogue& catalogue);

/// The detections expected from a local merger rate of 1 / Gpc^3 / yr: xi T V. Given N events, the
/// rate is Gamma(N, 1) over this. Throws InputError if the catalogue has no analysis time.
Array expected_per_rate(const Model& model, const Array& parameters, const Catalogue& catalogue);

/// The curves of all the parts, as Factor::curves defines them.
std::map<Variable, std::function<Array(const Array&)>> curves(const Model& model,
                                                              const Array& parameters,
                                                              const Grid& grid);

/// For each event, the log of the sum of exp(x) over its samples. `x` is [row, sample].
Array logsumexp_by_event(const Array& x, const Catalogue& catalogue);

/// For each sample, the log of the population's density over the prior's, up to a constant.
Array log_weights(const Model& model, const Array& parameters, const Samples& samples,
                  const Grid& grid);

}  // namespace population

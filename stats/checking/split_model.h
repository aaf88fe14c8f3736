// A model taken apart into its prior and its likelihood, and draws from that prior.
//
// A parameter is drawn directly from its prior, given the parameters before it, unless the prior is
// flat or truncated. If any is, the draws come from a reference distribution, and tempering takes
// them from there to the prior. No step needs the prior's normalising constant.
//
// Under the reference, a flat parameter has standard logistic unconstrained numbers. In half of the
// draws the truncated parameters do too, which reaches a support that holds little of the prior. In
// the other half they come from their priors, which reaches every mode, and a draw is discarded if
// one of them misses its support. On the supports, the density of the reference is therefore
// proportional to the sum of the two halves' densities.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stats/checking/tempering.h"
#include "weir/stats/model.h"

namespace weir::stats::checking {

class SplitModel {
 public:
  /// `operation` is the public function's name, for messages.
  SplitModel(const ModelFunction& model, const char* operation, Site site);

  struct PriorSample {
    Array position;  ///< [particle, n]: the pilot's particles, and then those of each replicate.
    MoveRecord moves;
  };

  /// What the draws are for. Tempering needs their unconstrained numbers to be accurate too.
  enum class Use : std::uint8_t { values, tempering };

  /// Throws a ValueError if the prior is improper.
  PriorSample draw_prior(const Array& key, Use use, const EvidenceOptions& options) const;

  /// The path from the prior to the posterior. It refers to this object.
  Tempering to_posterior() const;

  /// The parameters and derived values of the particles after the pilot, with the leading axes
  /// [replicate, particle].
  Values values_at(const Array& position, const EvidenceOptions& options) const;

 private:
  /// The terms of the log density at one position.
  struct Terms {
    Values prior, likelihood;
    Values flat, truncated;  ///< The logistic log densities of the parameters of these two kinds.
  };

  Terms terms_at(const Array& position) const;
  Tempering to_prior() const;

  ModelFunction model_;
  Posterior posterior_;
  const char* operation_;
  Site site_;
};

}  // namespace weir::stats::checking

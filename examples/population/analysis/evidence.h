// The evidence for a model, by bridge sampling from its posterior's draws.
#pragma once

#include <optional>

#include "weir/stats.h"

namespace population {

struct Evidence {
  double log_evidence = 0;
  double standard_error = 0;  ///< Of log_evidence. It leaves out the likelihood's own variance.
};

/// `draws` holds each scalar parameter of the model as [chain, draw]. Returns nothing if they are
/// too few or too alike to fit a normal distribution to. On several ranks, all must call it.
std::optional<Evidence> bridge_evidence(const weir::stats::ModelFunction& model,
                                        const weir::stats::Values& draws, const weir::Array& key);

}  // namespace population

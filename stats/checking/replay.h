// Calling a model with its parameters set to those of a draw, to get at its observations.
#pragma once

#include <functional>

#include "weir/stats/model.h"

namespace weir::stats::checking {

/// The [chain, draw] that all the arrays begin with. Throws if they disagree or hold no draw.
Shape leading_shape(const Values& draws, const char* operation, Site site);

using OfObservation = std::function<Array(const Distribution&, const Operand& data)>;

/// Applies `f` to each observation that the model makes at one draw. Throws a ValueError if the
/// model observes nothing.
Values map_observations(const ModelFunction& model, const Values& draw, const OfObservation& f,
                        const char* operation, Site site);

}  // namespace weir::stats::checking

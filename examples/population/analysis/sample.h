// The posterior of the population's parameters, and the curves that are derived from its draws.
#pragma once

#include <optional>
#include <vector>

#include "population/analysis/simulate.h"
#include "population/model/likelihood.h"
#include "population/report/report.h"
#include "weir/stats.h"

namespace population {

/// The redshift at which catalogues quote the rate, since it is measured best there.
inline constexpr double quoted_redshift = 0.2;

/// The model as a posterior for NUTS. Each draw also has the Monte Carlo `variance` and `n_eff` of
/// the likelihood, and with an analysis time, `rate` at z = 0 and `rate_z02`, in 1 / Gpc^3 / yr.
weir::stats::ModelFunction posterior_model(const Model& model, const Catalogue& catalogue);

/// Starts that are spread around the model's.
weir::stats::PerChain<weir::stats::Values> chain_starts(const Model& model,
                                                        const weir::stats::NutsOptions& options);

/// R(z) / R(0) at the quoted redshift.
Array quoted_growth(const Model& model, const Array& parameters, const Grid& grid);

/// A band for each of the model's curves. Those of the masses and the redshift show the merger
/// rate, or if the draws have no rate, they are relative to the total or local rate.
std::vector<Band> posterior_bands(const Model& model, const weir::stats::Values& draws,
                                  const Grid& grid, const std::optional<Truth>& truth);

}  // namespace population

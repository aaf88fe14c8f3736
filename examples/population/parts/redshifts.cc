// The usual ways in which the merger rate changes with redshift.
#include "population/parts/parts.h"
#include "weir/weir.h"

namespace population {

Part power_law_redshift() {
  return redshift_part(
      "power_law", {{"kappa", uniform(-6, 10), Domain::real, "κ", 0, 2.9}},
      [](const Parameters& p, const Array& log1p_z) { return p["kappa"] * log1p_z; });
}

// The typical values are those of the rate of star formation, in arXiv:1403.0007.
Part madau_dickinson_redshift() {
  return redshift_part("madau_dickinson",
                       {{"gamma", uniform(-6, 10), Domain::real, "γ", 1, 2.7},
                        {"kappa", uniform(0, 10), Domain::real, "κ", 3, 5.6},
                        {"z_peak", uniform(0, 4), Domain::positive, "z_{peak}", 2, 1.9}},
                       [](const Parameters& p, const Array& log1p_z) {
                         return p["gamma"] * log1p_z -
                                softplus(p["kappa"] * (log1p_z - log1p(p["z_peak"])));
                       });
}

}  // namespace population

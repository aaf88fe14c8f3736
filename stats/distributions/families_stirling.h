// The parts of densities whose gamma functions would cancel when their arguments are large.
//
// The textbook formulas of the gamma, beta, Dirichlet, Poisson and binomial families add terms as
// large as k log(k) to get a result near -log(k) / 2. Stirling's series lets those terms cancel
// analytically instead, which gives the saddle point form of the density. That form is used near
// the mode. Further out the result is itself of the order of k, and the textbook formula is
// accurate.
#pragma once

#include "stats/distributions/families.h"

namespace weir::stats::sited {

/// Whether `count` is large and its expected value, `count + excess`, is within a fifth of it.
Sited is_near_mode(In count, In excess);

/// excess - count log(1 + excess / count), for an excess of at most a fifth of the count.
Sited deviance(In count, In excess);

/// Near the mode, the log of the Poisson probability of `count` under the mean `count + excess`,
/// times sqrt(count).
Sited poisson_saddle_point(In count, In excess);

/// Near the mode, the log of the binomial probability of `successes` and `failures`, where
/// `successes + excess` are expected, times sqrt(successes failures / trials).
Sited binomial_saddle_point(In successes, In failures, In excess);

/// log(a b / (a + b)) / 2, the factor that binomial_saddle_point() leaves to its caller.
Sited log_binomial_spread(In a, In b);

/// lgamma(a + b) - lgamma(a), for a >= b >= 0.
Sited log_rising_factorial(In a, In b);

/// The gamma family's log density, for valid parameters and a value in the support.
Sited log_gamma_density(const Variate& x, In shape, In rate);

/// log(x^a exp(-x) / gamma(a)), which is the density of the logarithm of a gamma variable.
Sited log_gamma_kernel(In a, In x, In log_x);

/// log(x^a y^b / beta(a, b)) for y = 1 - x, which is the density of the logit of a beta variable.
Sited log_beta_kernel(In a, In b, const Outcome& x, const Outcome& y);

/// count * logarithm, defined as 0 if the count is 0, even if the logarithm is -inf.
Sited count_times_log(In count, In logarithm);

/// Near the mode, takes the value from the saddle point form and the derivatives from the textbook
/// formula. Those derivatives, in a mean or a probability, are accurate and cost much less than the
/// derivatives of the series.
Sited corrected_near_mode(In is_near, In near, In textbook);

/// The Poisson family's log probability, for a count and a finite mean that is not negative.
Sited log_poisson_probability(In k, In mean, In log_mean);

}  // namespace weir::stats::sited

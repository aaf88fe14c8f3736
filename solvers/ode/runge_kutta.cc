// Steps of the explicit Runge-Kutta methods.
#include <algorithm>
#include <numeric>
#include <vector>

#include "solvers/ode/steps.h"
#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

using Weights = std::vector<double>;
using Slopes = std::vector<Leaves>;

/// h times the weighted sum of the slopes.
Leaves increment(const Array& h, const Weights& weights, const Slopes& slopes) {
  return tree_map([&](const Array& x) { return scaled(h, x); }, combination(weights, slopes));
}

Leaves plus(const Leaves& a, const Leaves& b) { return tree_map(std::plus<>(), a, b); }

/// The slope at each stage. The Butcher tableau has a row for each stage after the first. The sum
/// of a row is the fraction of the step at which that stage is evaluated.
Slopes stages(const Rate& rate, const std::vector<Weights>& tableau, const Leaves& y,
              const Leaves& first, const Array& t, const Array& h) {
  Slopes slopes{first};
  for (const Weights& row : tableau) {
    const double fraction = std::accumulate(row.begin(), row.end(), 0.0);
    slopes.push_back(
        rate(plus(y, increment(h, row, slopes)), t + literal(fraction, h.dtype()) * h));
  }
  return slopes;
}

}  // namespace

Leaves combination(const Leaves& weights, const std::vector<Leaves>& terms) {
  Leaves total(terms.empty() ? 0 : terms[0].size());
  for (std::size_t i = 0; i < std::min(weights.size(), terms.size()); ++i) {
    for (std::size_t k = 0; k < total.size() && weights[i].has_value(); ++k)
      total[k] = ops::plus(total[k], scaled(weights[i], terms[i][k]));
  }
  return total;
}

Leaves combination(const std::vector<double>& weights, const std::vector<Leaves>& terms) {
  Leaves literals;
  for (const double weight : weights) literals.push_back(weight != 0 ? literal(weight) : Array());
  return combination(literals, terms);
}

Leaves rk4_step(const Rate& rate, const Leaves& y, const Array& t, const Array& h) {
  const Slopes slopes = stages(rate, {{0.5}, {0, 0.5}, {0, 0, 1}}, y, rate(y, t), t, h);
  return plus(y, increment(h, {1. / 6, 1. / 3, 1. / 3, 1. / 6}, slopes));
}

Trial dormand_prince_step(const Rate& rate, const Leaves& y, const Leaves& slope, const Array& t,
                          const Array& h) {
  // The last stage is at the solution, and so is also the first stage of the next step.
  const std::vector<Weights> tableau = {
      {1. / 5},
      {3. / 40, 9. / 40},
      {44. / 45, -56. / 15, 32. / 9},
      {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
      {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
      {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84}};
  const Weights error = {71. / 57600,      0,         -71. / 16695, 71. / 1920,
                         -17253. / 339200, 22. / 525, -1. / 40};
  const Slopes slopes = stages(rate, tableau, y, slope, t, h);
  // Shampine's interpolant of order 4 adds a multiple of s^2 (1 - s)^2 to Hermite's cubic.
  const Weights quartic = {-12715105075. / 11282082432,  0,
                           87487479700. / 32700410799,   -10690763975. / 1880347072,
                           701980252875. / 199316789632, -1453857185. / 822651844,
                           69997945. / 29380423};
  const Leaves change = increment(h, tableau.back(), slopes);
  const Slopes terms{change, increment(h, {1}, slopes), increment(h, {1}, {slopes.back()}),
                     increment(h, quartic, slopes)};
  return {plus(y, change),
          slopes.back(),
          increment(h, error, slopes),
          {combination(Weights{-1, 1}, terms), combination(Weights{2, -1, -1, 1}, terms),
           combination(Weights{0, 0, 0, -1}, terms)}};
}

}  // namespace weir::solvers::ode

#include "population/model/part.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <numbers>
#include <utility>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

constexpr double log_of_zero = -std::numeric_limits<double>::infinity();

/// The joint density of the masses, at one point of the parameters:
///
///   p(m1) = shape(m1) taper(m1) / primary_norm
///   p(m2 | m1) = m2^beta taper(m2) / secondary_norm(m1)
struct PairedMasses {
  std::function<Array(const Parameters&, const Masses&)> shape;
  Parameters p;
  Grid grid;
  Options options;
  Array secondary_table = tabulate_secondary_norm();
  Array primary_norm = trapezoid(primary(grid.m, grid.log_m), grid.m);

  Array taper(const Array& m) const {
    const Array t = clip((m - p["mmin"]) / p["delta_m"], 1e-6, 1 - 1e-6);
    return where(m >= p["mmin"], sigmoid(1 / (1 - t) - 1 / t), 0.0);
  }

  Array primary(const Array& m, const Array& log_m) const {
    // The `where` hides a shape that is undefined under mmin.
    return where(m >= p["mmin"], shape(p, {m, log_m, grid.range, options.edge}) * taper(m), 0.0);
  }

  Array secondary(const Array& m) const { return pow(m, p["beta"]) * taper(m); }

  /// The integral of secondary() up to each mass of the grid. gwpopulation takes it on 500 nodes
  /// in q, and interpolates its ratio to the integral without the taper.
  Array tabulate_secondary_norm() const {
    if (options.q_norm == QNorm::grid) {
      const Array m2 = grid.m[{w::all, w::newaxis}] * w::linspace(0.001, 1.0, 500);
      const Array ratio =
          trapezoid(secondary(m2), m2) / power_integral(p["beta"], p["mmin"], grid.m);
      return where(grid.m > p["mmin"], ratio, 0.0);
    }
    const Array y = secondary(grid.m);
    const Array steps = (y[w::Slice{1}] + y[w::Slice{w::none, -1}]) / 2 * diff(grid.m);
    return w::concatenate({w::zeros({1}), cumsum(steps)});
  }

  /// The integral of secondary() up to m1, from the table's value there.
  Array secondary_norm(const Array& tabulated, const Array& m1) const {
    if (options.q_norm == QNorm::integral) return tabulated;
    return tabulated * power_integral(p["beta"], p["mmin"], m1);
  }

  Array log_density(const Samples& s) const {
    const Array low = secondary_table[s.cell], high = secondary_table[s.cell + 1];
    const Array norm = secondary_norm(low + s.fraction * (high - low), s.m1);
    const Array density = primary(s.m1, s.log_m1) * taper(s.m2);
    // A density that is negative or NaN does not vanish, so that a fault in a shape shows.
    const Array vanishes =
        (abs(density) <= options.negligible * abs(primary_norm)) | ~(norm > options.negligible);
    return where(vanishes, log_of_zero, log(density / norm) + p["beta"] * s.log_m2);
  }

  Array primary_marginal(const Array& m) const {
    const Array inside = (m >= grid.range.lowest_mass) & (m <= grid.range.highest_mass);
    return where(inside, primary(m, log(m)) / primary_norm, 0.0);
  }

  Array ratio_marginal(const Array& q) const {
    const Array norm = secondary_norm(secondary_table, grid.m);
    const Array per_mass =
        where(norm > options.negligible, primary(grid.m, grid.log_m) * grid.m / norm, 0.0);
    const Array joint = per_mass * secondary(expand_dims(q, -1) * grid.m);
    return where((q > 0) & (q <= 1), trapezoid(joint, grid.m) / primary_norm, 0.0);
  }
};

/// By Gauss-Legendre quadrature in each of the four variables. The substitution x = sin(pi u / 2)
/// smooths a density that has a fractional power at an end, as a beta distribution does.
Array integral_over_spins(const std::function<Array(const ComponentSpins&)>& density) {
  constexpr std::int64_t count = 24;
  const Array k = astype(w::arange(1, count), w::f64), beside = k / sqrt(4 * square(k) - 1);
  const auto [u, vectors] = eigh(diag(beside, 1) + diag(beside, -1));
  const Array x = sin(std::numbers::pi / 2 * u);
  const Array weights = std::numbers::pi * square(vectors[0]) * cos(std::numbers::pi / 2 * u);
  const auto along = [&](int axis, const Array& values) {
    w::Shape shape{1, 1, 1, 1};
    shape[axis] = count;
    return broadcast_to(reshape(values, shape), {count, count, count, count});
  };
  const Array values =
      density({along(0, (1 + x) / 2), along(1, (1 + x) / 2), along(2, x), along(3, x)});
  return sum(values * along(0, weights) * along(1, weights) * along(2, weights) *
             along(3, weights)) /
         4;
}

}  // namespace

Array Masses::below(const Array& cutoff) const {
  return edge > 0 ? sigmoid((cutoff - value) / edge) : value <= cutoff;
}

Parameter beta_parameter() { return {"beta", uniform(-2, 7), Domain::real, "β_{q}", 1, 1.1}; }
Parameter mmin_parameter() { return {"mmin", uniform(2, 10), Domain::mass, "m_{min}", 3, 5.08}; }
Parameter delta_m_parameter() {
  return {"delta_m", uniform(0, 10), Domain::mass_width, "δ_{m}", 5, 4.8};
}

Part mass_part(std::string name, std::vector<Parameter> parameters,
               std::function<Array(const Parameters&, const Masses&)> density) {
  for (const Parameter& usual : {beta_parameter(), mmin_parameter(), delta_m_parameter()}) {
    if (std::ranges::count(parameters, usual.name, &Parameter::name) == 0) {
      parameters.push_back(usual);
    }
  }
  const auto at = [shape = std::move(density)](const Parameters& p, const Grid& grid,
                                               const Options& options) {
    const auto masses = std::make_shared<const PairedMasses>(PairedMasses{shape, p, grid, options});
    return Factor{
        [=](const Samples& s) { return masses->log_density(s); },
        log(masses->primary_norm),
        {{Variable::primary_mass, [=](const Array& m) { return masses->primary_marginal(m); }},
         {Variable::mass_ratio, [=](const Array& q) { return masses->ratio_marginal(q); }}}};
  };
  return {std::move(name), Role::mass, std::move(parameters), at};
}

Part redshift_part(std::string name, std::vector<Parameter> parameters,
                   std::function<Array(const Parameters&, const Array& log1p_z)> log_rate) {
  const auto at = [given = std::move(log_rate)](const Parameters& p, const Grid& grid,
                                                const Options&) {
    const auto log_growth = [given, p, local = given(p, 0.0)](const Array& log1p_z) {
      return given(p, log1p_z) - local;
    };
    const Array per_redshift = exp(grid.log_dvc_dz - grid.log1p_z + log_growth(grid.log1p_z));
    return Factor{
        [=](const Samples& s) { return log_growth(s.log1p_z); },
        log(trapezoid(per_redshift, grid.z)),
        {{Variable::redshift, [=](const Array& z) { return exp(log_growth(log1p(z))); }}}};
  };
  return {std::move(name), Role::redshift, std::move(parameters), at};
}

Part spin_part(std::string name, std::vector<Parameter> parameters,
               std::function<Array(const Parameters&, const ComponentSpins&)> density) {
  const auto columns = [](const Table& table) {
    const auto& [a_1, a_2, cos_1, cos_2] = spins_of(table);
    return Columns{{"a_1", a_1}, {"a_2", a_2}, {"cos_tilt_1", cos_1}, {"cos_tilt_2", cos_2}};
  };
  const auto at = [given = std::move(density)](const Parameters& p, const Grid&,
                                               const Options& options) {
    const Array norm =
        integral_over_spins([&](const ComponentSpins& spins) { return given(p, spins); });
    const auto log_density = [given, p, least = options.negligible * norm](const Samples& s) {
      const Columns& c = s.spin;
      const Array value = given(p, {c["a_1"], c["a_2"], c["cos_tilt_1"], c["cos_tilt_2"]});
      return where(abs(value) <= least, log_of_zero, log(4 * value));
    };
    return Factor{log_density, log(norm)};
  };
  return {std::move(name), Role::spin, std::move(parameters), at, columns};
}

Array power_integral(const Array& index, const Array& low, const Array& high) {
  const Array span = log(high / low), x = (1 + index) * span;
  const Array series = 1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x / 120)));
  return pow(low, 1 + index) * span * where(abs(x) < 2e-3, series, expm1(x) / x);
}

Array truncated_normal(const Array& x, const Array& mean, const Array& sd, const Array& low,
                       const Array& high) {
  constexpr double sqrt_2pi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;
  // Reflect an interval that lies above the mean, since ndtr is accurate only in its lower tail.
  const Array side = where(mean < low, -1.0, 1.0) / sd;
  const Array area = abs(ndtr((high - mean) * side) - ndtr((low - mean) * side));
  return exp(-0.5 * square((x - mean) / sd)) / (sqrt_2pi * sd * area);
}

}  // namespace population

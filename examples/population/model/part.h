// The parts of a population model. A model's density is the product of one part for the masses,
// one for the redshift and one for the spins.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "population/model/catalogue.h"
#include "population/model/parameter.h"

namespace population {

/// How the mass ratio is normalised: by a running integral in m2, or on gwpopulation's grid in q.
enum class QNorm : std::uint8_t { integral, grid };

struct Options {
  double edge = 0;  ///< If positive, rounds the step at a cutoff off over this many solar masses.
  QNorm q_norm = QNorm::integral;
  double negligible = 1e-60;  ///< Smaller normalised densities count as zero.

  /// If set, the likelihood falls steeply to zero where its Monte Carlo variance passes this.
  std::optional<double> maximum_variance{};
};

/// What a report can plot a part against.
enum class Variable : std::uint8_t {
  primary_mass,
  mass_ratio,
  redshift,
  spin_magnitude,
  spin_tilt_cosine,
  effective_spin,
  precessing_spin,
};

/// A part at one point of its parameters.
struct Factor {
  /// The part's density at each sample is exp(log_density - log_norm), times a measure that
  /// depends on the part's role. An empty function stands for zero.
  ///
  ///   masses    dm1 dm2
  ///   redshift  dVc / (1 + z), so that exp(log_density) is R(z) / R(0), and the norm is a volume
  ///   spins     da1 da2 dcos1 dcos2 / 4, which is the distribution of uniform, isotropic spins
  std::function<Array(const Samples&)> log_density{};
  Array log_norm = 0.0;

  /// Normalised marginal densities, except that the curve for the redshift is R(z) / R(0).
  std::map<Variable, std::function<Array(const Array&)>> curves{};
};

enum class Role : std::uint8_t { mass, redshift, spin };

/// The functions below make the common kinds of part. Fill in a Part yourself for any other, such
/// as one in which the spins depend on the masses.
struct Part {
  std::string name;  ///< As a model file spells it.
  Role role;
  std::vector<Parameter> parameters;
  std::function<Factor(const Parameters&, const Grid&, const Options&)> at;

  /// For a part that reads the spins: computes Samples::spin from a table, once for all calls.
  std::function<Columns(const Table&)> spin_columns{};
};

/// The primary masses at which a density is wanted, in solar masses.
struct Masses {
  Array value, log_value;
  Range range;
  double edge = 0;

  /// 1 under `cutoff` and 0 over it, with the step rounded off as Options::edge says.
  Array below(const Array& cutoff) const;
};

/// A part whose primary mass has the given density, which need not be normalised, times a taper
/// that rises from 0 at mmin to 1 at mmin + delta_m. The secondary mass follows m2^beta times the
/// same taper. Those three parameters are appended, unless `parameters` lists them.
Part mass_part(std::string name, std::vector<Parameter> parameters,
               std::function<Array(const Parameters&, const Masses&)> density);

/// The usual definitions of the three parameters that mass_part() appends.
Parameter beta_parameter();
Parameter mmin_parameter();
Parameter delta_m_parameter();

/// A part whose merger rate, per comoving volume and source-frame time, has the given logarithm
/// up to a constant. The function's second argument is log(1 + z).
Part redshift_part(std::string name, std::vector<Parameter> parameters,
                   std::function<Array(const Parameters&, const Array& log1p_z)> log_rate);

/// A part with the given density in the magnitudes and tilt cosines, which need not be normalised.
Part spin_part(std::string name, std::vector<Parameter> parameters,
               std::function<Array(const Parameters&, const ComponentSpins&)> density);

/// The integral of x^index from low to high. It is smooth at index = -1 too.
Array power_integral(const Array& index, const Array& low, const Array& high);

/// The density of a normal distribution that is truncated to the interval from low to high, for x
/// within that interval.
Array truncated_normal(const Array& x, const Array& mean, const Array& sd, const Array& low,
                       const Array& high);

}  // namespace population

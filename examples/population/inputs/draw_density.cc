#include "population/inputs/draw_density.h"

#include <algorithm>
#include <numbers>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "population/inputs/spins.h"
#include "weir/weir.h"

namespace population {
namespace {

/// A set of a source's degrees of freedom, with a bit for each.
using Freedoms = unsigned;

namespace freedom {
constexpr Freedoms primary = 1, secondary = 2, distance = 4;
constexpr Freedoms size_1 = 8, tilt_1 = 16, azimuth_1 = 32;
constexpr Freedoms size_2 = 64, tilt_2 = 128, azimuth_2 = 256;
constexpr Freedoms spin_1 = size_1 | tilt_1 | azimuth_1, spin_2 = size_2 | tilt_2 | azimuth_2;
/// The model says nothing of the orientation, the time and the eccentricity, so the population is
/// taken to have the distribution from which they were drawn, and their factors cancel.
constexpr Freedoms unmodelled = 512;
}  // namespace freedom

/// How a variable differs from the model's, which decides its factor of the Jacobian.
enum class Change { none, redshifted, mass, redshifted_mass, distance, angle, azimuth, cartesian };

struct DrawVariable {
  std::string_view name;
  Freedoms freedoms;
  Change change = Change::none;
};

constexpr DrawVariable draw_variables[] = {
    {"mass1_source", freedom::primary},
    {"mass1_detector", freedom::primary, Change::redshifted},
    {"mass2_source", freedom::secondary, Change::mass},
    {"mass2_detector", freedom::secondary, Change::redshifted_mass},
    {"mass_ratio", freedom::secondary},
    {"q", freedom::secondary},
    {"redshift", freedom::distance},
    {"z", freedom::distance},
    {"luminosity_distance", freedom::distance, Change::distance},
    {"spin1_magnitude", freedom::size_1},
    {"spin2_magnitude", freedom::size_2},
    {"spin1_polar_angle", freedom::tilt_1, Change::angle},
    {"spin2_polar_angle", freedom::tilt_2, Change::angle},
    {"spin1_azimuthal_angle", freedom::azimuth_1, Change::azimuth},
    {"spin2_azimuthal_angle", freedom::azimuth_2, Change::azimuth},
    {"spin1x_spin1y_spin1z", freedom::spin_1, Change::cartesian},
    {"spin2x_spin2y_spin2z", freedom::spin_2, Change::cartesian},
    {"inclination", freedom::unmodelled},
    {"right_ascension", freedom::unmodelled},
    {"declination", freedom::unmodelled},
    {"polarization", freedom::unmodelled},
    {"coa_phase", freedom::unmodelled},
    {"time_geocenter", freedom::unmodelled},
    {"eccentricity", freedom::unmodelled}};

struct DrawFactor {
  std::string plain;
  std::vector<DrawVariable> variables{};
  Freedoms covers = 0, given = 0;
};

/// Returns nothing unless the name is the prefix followed by known variables, each given once.
std::optional<DrawFactor> parse_factor(std::string_view plain) {
  if (!plain.starts_with(draw_prefix)) return std::nullopt;
  DrawFactor factor{std::string(plain)};
  std::string_view rest = plain.substr(draw_prefix.size());
  const auto consume = [&](std::string_view word) {
    if (!rest.starts_with(word) || (rest != word && rest[word.size()] != '_')) return false;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return true;
  };
  for (bool is_condition = false; !rest.empty();) {
    is_condition = is_condition || consume("given");
    const auto* next = std::ranges::find_if(draw_variables, consume, &DrawVariable::name);
    if (next == std::end(draw_variables)) return std::nullopt;
    if ((next->freedoms & (factor.covers | factor.given) & ~freedom::unmodelled) != 0) {
      return std::nullopt;
    }
    (is_condition ? factor.given : factor.covers) |= next->freedoms;
    if (!is_condition) factor.variables.push_back(*next);
  }
  return factor;
}

bool is_modelled(const DrawFactor& factor) {
  return factor.covers != 0 && (factor.covers & freedom::unmodelled) == 0;
}

std::string spelling_of(const Sheet& sheet, const DrawFactor& factor) {
  const std::string_view plain = factor.plain;
  return excerpt(sheet.name_of({&plain, 1}));
}

/// The factors to multiply. A marginal density beside a joint one that contains it adds nothing.
std::vector<DrawFactor> needed_factors(Sheet& sheet) {
  std::vector<DrawFactor> factors, needed;
  for (const std::string& plain :
       std::set(sheet.plain_names().begin(), sheet.plain_names().end())) {
    if (std::optional<DrawFactor> factor = parse_factor(plain)) {
      factors.push_back(*std::move(factor));
    } else if (plain.starts_with(draw_prefix)) {
      sheet.fail("'", excerpt(plain),
                 "' is a density in variables that this program does not know. ",
                 sheet.how_to_ignore("it, if the population has the same density,"));
    }
  }
  for (const DrawFactor& factor : factors) {
    const auto contains_it = [&](const DrawFactor& joint) {
      return is_modelled(joint) && joint.covers != factor.covers &&
             (factor.covers & ~joint.covers) == 0;
    };
    const std::string_view plain = factor.plain;
    if ((factor.covers | factor.given) == freedom::unmodelled ||
        std::ranges::any_of(factors, contains_it)) {
      sheet.pass_over({&plain, 1});
    } else if (is_modelled(factor)) {
      needed.push_back(factor);
    }
  }
  return needed;
}

/// What the factors cover together. They must form a chain, p(a) p(b | a) p(c | a, b) and so on.
Freedoms chained_freedoms(const Sheet& sheet, std::vector<DrawFactor> factors) {
  Freedoms covered = 0;
  while (!factors.empty()) {
    const auto next = std::ranges::find_if(factors, [&](const DrawFactor& factor) {
      return (factor.given & ~covered & ~freedom::unmodelled) == 0;
    });
    if (next == factors.end()) {
      sheet.fail("'", spelling_of(sheet, factors[0]), "' is conditional on a variable whose own ",
                 "density no lnpdraw_ column gives");
    }
    if ((next->covers & covered) != 0) {
      sheet.fail("'", spelling_of(sheet, *next),
                 "' covers a variable that another lnpdraw_ column ", "covers too. ",
                 sheet.how_to_ignore("one of them"));
    }
    covered |= next->covers;
    factors.erase(next);
  }
  return covered;
}

void require_covered(const Sheet& sheet, Freedoms covered, Freedoms wanted) {
  for (const DrawVariable& variable : draw_variables) {
    if ((variable.freedoms & wanted & ~covered) == 0) continue;
    sheet.fail("no lnpdraw_ column gives the density of ", variable.name);
  }
}

/// The Jacobian is triangular, so each variable contributes one factor to it. The model is uniform
/// in each spin's azimuth, so a density that covers an azimuth is divided by 1 / (2 pi).
Array jacobian_factor(const DrawVariable& variable, const Table& table, const Rows& rows) {
  const bool is_first = (variable.freedoms & freedom::spin_1) != 0;
  switch (variable.change) {
    case Change::none: break;
    case Change::redshifted: return 1 + table.redshift;
    case Change::mass: return table.mass_1;
    case Change::redshifted_mass: return table.mass_1 * (1 + table.redshift);
    case Change::distance:
      // The file's redshifts may be in another cosmology than the model's.
      return rows.sheet.has(alias::redshift) && rows.sheet.has(alias::distance_slope)
                 ? rows.positive(alias::distance_slope)
                 : weir::jit(&luminosity_slope)(table.redshift);
    case Change::angle: {
      const Array& cosine = is_first ? table.spins->cos_tilt_1 : table.spins->cos_tilt_2;
      return 1 / sqrt((1 - cosine) * (1 + cosine));
    }
    case Change::azimuth: return 2 * std::numbers::pi;
    case Change::cartesian:
      return 2 * std::numbers::pi * square(is_first ? table.spins->a_1 : table.spins->a_2);
  }
  return 1.0;
}

/// Whether the factors cover the spins, which must agree with --injection-spins.
bool covers_spins(const Sheet& sheet, Freedoms covered, const Inputs& inputs) {
  using namespace freedom;
  if ((covered & (spin_1 | spin_2)) == 0) {
    if (inputs.injection_spins == Spins::excluded) return false;
    sheet.fail(
        "no lnpdraw_ column gives the density of the spins. Give --injection-spins excluded ",
        "if they were drawn uniformly in magnitude and tilt cosine");
  }
  if (inputs.injection_spins == Spins::excluded) {
    sheet.fail(
        "its lnpdraw_ columns include the spins, so --injection-spins excluded cannot apply");
  }
  require_covered(sheet, covered, size_1 | tilt_1 | size_2 | tilt_2);
  return true;
}

}  // namespace

bool is_draw_factor(std::string_view plain) {
  const std::optional<DrawFactor> factor = parse_factor(plain);
  return factor && is_modelled(*factor);
}

Array from_draw_factors(const Rows& rows, const Table& table, const Inputs& inputs) {
  Sheet& sheet = rows.sheet;
  if (inputs.injection_prior_in) {
    sheet.fail("its lnpdraw_ columns name their variables, so --injection-prior-in cannot apply");
  }
  const std::vector<DrawFactor> factors = needed_factors(sheet);
  const Freedoms covered = chained_freedoms(sheet, factors);
  require_covered(sheet, covered, freedom::primary | freedom::secondary | freedom::distance);
  const bool has_spins = covers_spins(sheet, covered, inputs);
  Table source = table;
  if (has_spins && !source.spins) source.spins = read_spins(rows);

  Array logarithm = 0.0, jacobian = has_spins ? 1.0 : 0.25;
  for (const DrawFactor& factor : factors) {
    const Column column = sheet.column(factor.plain);
    logarithm += rows.checked(column, isfinite(column.values), "finite");
    for (const DrawVariable& variable : factor.variables) {
      jacobian *= jacobian_factor(variable, source, rows);
    }
  }
  return rows.positive(Column{"the density from lnpdraw_*", exp(logarithm) * jacobian});
}

}  // namespace population

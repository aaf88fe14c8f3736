#include "population/inputs/event_priors.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "population/inputs/rows.h"
#include "population/tables/text_lines.h"
#include "weir/weir.h"

namespace population {
namespace {

constexpr double mpc_per_gpc = 1e3;

/// The named priors' density in z, times 1e9 if distances are measured in Gpc.
Array named_density_in_z(const Array& z, EventPrior name) {
  return name == EventPrior::euclidean ? square(luminosity_distance(z)) * luminosity_slope(z)
                                       : square(comoving_distance(z)) * comoving_slope(z) / (1 + z);
}

/// The density in (m1, q) of a prior that is flat in the detector-frame masses.
Array flat_in_detector_masses(const Array& m1, const Array& z) { return m1 * square(1 + z); }

Array named_density(const Array& m1, const Array& z, EventPrior name) {
  return flat_in_detector_masses(m1, z) * named_density_in_z(z, name) / 1e9;
}

std::string_view flag_value(EventPrior name) {
  return name == EventPrior::euclidean ? "euclidean" : "comoving";
}

/// The priors that a file states for one group of parameters, such as the masses.
struct StatedPart {
  std::string_view subject;
  Priors priors{};
  std::optional<Array> density{};  ///< Up to a constant. It is absent if it cannot be evaluated.

  const Distribution* find(std::string_view parameter) const {
    const auto found = priors.find(parameter);
    return found == priors.end() ? nullptr : &found->second;
  }

  bool is(std::string_view parameter, std::string_view kind) const {
    return find(parameter) != nullptr && find(parameter)->kind == kind;
  }

  /// "the masses (chirp_mass: Uniform, mass_ratio: Uniform)"
  std::string text() const {
    std::vector<std::string> items;
    for (const auto& [parameter, prior] : priors)
      items.push_back(join(parameter, ": ", prior.kind));
    return join("the ", subject, " (", listing(items), ")");
  }
};

/// A Constraint only cuts the range, and the base class Prior is a placeholder.
StatedPart stated_part(const Sheet& sheet, std::string_view subject, Aliases words) {
  StatedPart part{subject};
  for (const auto& [parameter, prior] : sheet.provenance().priors) {
    if (prior.kind == "Constraint" || prior.kind == "Prior") continue;
    if (has_word(parameter, words)) part.priors.emplace(parameter, prior);
  }
  return part;
}

/// Whether an argument is left at its default, or has one of `words`.
bool argument_allows(const Distribution& prior, std::string_view name, Aliases words) {
  const auto found = prior.arguments.find(name);
  if (found == prior.arguments.end() || found->second == "None" || found->second == "null") {
    return true;
  }
  return has_word(plain_name(found->second), words);
}

/// The density of a distribution of one variable at `x`, up to a constant.
std::optional<Array> density_at(const Distribution& prior, const Array& x) {
  if (prior.kind == "Uniform") return weir::ones_like(x);
  if (prior.kind == "LogUniform") return 1 / x;
  if (prior.kind == "UniformInComponentsChirpMass") return x;
  if (prior.kind == "UniformInComponentsMassRatio") return pow(1 + x, 0.4) / pow(x, 1.2);
  if (prior.kind == "PowerLaw" && prior.arguments.contains("alpha")) {
    if (const auto alpha = parse_real(prior.arguments.at("alpha"))) return pow(x, *alpha);
  }
  return std::nullopt;
}

/// A sampled parameter's value, and its derivative by the model's variable that it replaces.
struct SampledParameter {
  std::string name;
  Array value, slope;
};

/// The product of the parameters' densities and slopes, if the part has exactly these parameters.
std::optional<Array> density_in(const StatedPart& part, const std::vector<SampledParameter>& all) {
  if (part.priors.size() != all.size()) return std::nullopt;
  Array product = 1.0;
  for (const SampledParameter& parameter : all) {
    const Distribution* prior = part.find(parameter.name);
    const auto density = prior != nullptr ? density_at(*prior, parameter.value) : std::nullopt;
    if (!density) return std::nullopt;
    product *= *density * parameter.slope;
  }
  return product;
}

StatedPart stated_masses(const Sheet& sheet, const Table& table) {
  constexpr std::string_view words[] = {"mass"};
  StatedPart part = stated_part(sheet, "masses", words);
  const Array& q = table.mass_ratio;
  const SampledParameter ratio{"mass_ratio", q, 1.0};
  for (const Frame frame : {Frame::detector, Frame::source}) {
    const std::string suffix = frame == Frame::source ? "_source" : "";
    const Array stretch = frame == Frame::source ? Array(1.0) : 1 + table.redshift;
    const Array m1 = table.mass_1 * stretch;
    const auto mass = [&](const char* name, const Array& over_m1) {
      return SampledParameter{name + suffix, m1 * over_m1, stretch * over_m1};
    };
    const std::vector<SampledParameter> pairs[] = {
        {mass("chirp_mass", chirp_fraction(q)), ratio},
        {mass("total_mass", 1 + q), ratio},
        {mass("mass_1", 1.0), ratio},
        {mass("mass_1", 1.0), {"mass_2" + suffix, m1 * q, m1}}};
    for (const auto& pair : pairs) {
      if (!part.density) part.density = density_in(part, pair);
    }
  }
  return part;
}

StatedPart stated_distance(const Sheet& sheet, const Table& table) {
  constexpr std::string_view words[] = {"distance", "redshift"};
  // Planck15_LAL is often saved without its name, and is then known by its Om0 of 0.3065.
  constexpr std::string_view like_the_model[] = {"planck15", "planck18", "3065"};
  StatedPart part = stated_part(sheet, "distance", words);
  if (part.priors.size() != 1) return part;
  const Array& z = table.redshift;
  const Distribution& prior = part.priors.begin()->second;
  if (prior.kind == "UniformSourceFrame" || prior.kind == "UniformComovingVolume") {
    if (!argument_allows(prior, "cosmology", like_the_model)) {
      part.subject = "distance in a cosmology other than Planck's";
      return part;
    }
    part.density = weir::jit(&named_density_in_z)(z, EventPrior::comoving) / 1e9;
    if (prior.kind == "UniformComovingVolume") *part.density *= 1 + z;
  } else if (part.find("redshift") != nullptr) {
    part.density = density_in(part, {{"redshift", z, 1.0}});
  } else {
    part.density =
        density_in(part, {{"luminosity_distance", weir::jit(&luminosity_distance)(z) / mpc_per_gpc,
                           weir::jit(&luminosity_slope)(z) / mpc_per_gpc}});
  }
  return part;
}

/// Only uniform, isotropic spins have a density here. AlignedSpin is their projection on the
/// orbit's axis, and ConditionalChiInPlane restores the rest.
StatedPart stated_spins(const Sheet& sheet) {
  constexpr std::string_view words[] = {"a", "tilt", "chi", "spin"}, uniform[] = {"uniform"};
  StatedPart part = stated_part(sheet, "spins", words);
  const auto is_isotropic = [&](const std::string& body) {
    if (part.is("a_" + body, "Uniform")) {
      return part.is("tilt_" + body, "Sine") || part.is("cos_tilt_" + body, "Uniform");
    }
    const std::string along = "chi_" + body, across = along + "_in_plane";
    return part.is(along, "AlignedSpin") &&
           argument_allows(*part.find(along), "a_prior", uniform) &&
           argument_allows(*part.find(along), "z_prior", uniform) &&
           (part.find(across) == nullptr || part.is(across, "ConditionalChiInPlane"));
  };
  if (is_isotropic("1") && is_isotropic("2")) part.density = 1.0;
  return part;
}

bool is_proportional(const Array& a, const Array& b) {
  const Array ratio = a / b;
  return (max(ratio) <= min(ratio) * (1 + 1e-9)).item<bool>();
}

/// Each part of the stated prior, with the named prior's density in the same variables.
std::vector<std::pair<StatedPart, Array>> parts_beside(const Sheet& sheet, const Table& table,
                                                       EventPrior name) {
  return {{stated_masses(sheet, table), flat_in_detector_masses(table.mass_1, table.redshift)},
          {stated_distance(sheet, table), weir::jit(&named_density_in_z)(table.redshift, name)}};
}

}  // namespace

Array named_prior(const Table& table, EventPrior name) {
  return weir::jit(&named_density)(table.mass_1, table.redshift, name);
}

Array stated_prior(Sheet& sheet, const Table& table, Notes& notes) {
  const StatedPart masses = stated_masses(sheet, table), distance = stated_distance(sheet, table);
  Array density = 1.0;
  for (const StatedPart& part : {masses, distance, stated_spins(sheet)}) {
    if (!part.density) {
      sheet.fail(part.priors.empty() ? join("states no prior for the ", part.subject)
                                     : join("its prior for ", part.text(), " cannot be evaluated"),
                 ". If the samples follow a named prior, give --event-prior euclidean or comoving");
    }
    density *= *part.density;
  }
  notes.insert(
      join("Bilby's own priors were used for ", masses.text(), " and ", distance.text(), "."));
  return Rows{sheet}.positive(Column{"the density of its priors", density});
}

void compare_with_stated_prior(const Sheet& sheet, const Table& table, EventPrior name,
                               Notes& notes) {
  if (sheet.provenance().priors.empty()) return;
  const std::string flag = join("--event-prior ", flag_value(name));
  const std::string to_overrule = sheet.how_to_ignore("'priors', if the samples were reweighted,");
  const auto note_unchecked = [&](const StatedPart& part) {
    if (part.priors.empty() || part.density) return;
    notes.insert(join(flag, " replaces a file's own prior for ", part.text(), "."));
  };
  for (const auto& [part, named] : parts_beside(sheet, table, name)) {
    note_unchecked(part);
    if (!part.density || is_proportional(*part.density, named)) continue;
    if (sheet.provenance().program == Program::bilby) {
      sheet.fail("its prior for ", part.text(), " is not that of ", flag,
                 ". Without that flag, the file's own prior is used. ", to_overrule);
    }
    notes.insert(join("A PESummary file's prior for ", part.text(), " is not that of ", flag,
                      ". The flag is right only if the samples were reweighted to it."));
  }
  const StatedPart spins = stated_spins(sheet);
  if (table.spins && !spins.priors.empty() && !spins.density) {
    sheet.fail("its prior for ", spins.text(), " is not uniform and isotropic, as that of ", flag,
               " is. ", to_overrule);
  }
  note_unchecked(spins);
}

std::string hint_from_stated_prior(const Sheet& sheet, const Table& table) {
  if (sheet.provenance().priors.empty()) return "";
  for (const EventPrior name : {EventPrior::euclidean, EventPrior::comoving}) {
    const auto agrees = [](const std::pair<StatedPart, Array>& pair) {
      return pair.first.density && is_proportional(*pair.first.density, pair.second);
    };
    if (std::ranges::all_of(parts_beside(sheet, table, name), agrees)) {
      return join(". The file states the ", flag_value(name),
                  " prior, which holds unless the samples were reweighted afterwards");
    }
  }
  return "";
}

}  // namespace population

// Interprets the columns of a file of injections: their density, spins and analysis time.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <regex>
#include <vector>

#include "population/inputs/draw_density.h"
#include "population/inputs/meaning.h"
#include "population/inputs/rows.h"
#include "population/inputs/selection.h"
#include "population/inputs/spins.h"
#include "population/inputs/unread.h"
#include "weir/weir.h"

namespace population {
namespace {

constexpr double seconds_per_year = 365.25 * 24 * 3600;

double total_generated(Sheet& sheet, const Inputs& inputs, std::int64_t listed) {
  const auto total =
      inputs.total_generated ? inputs.total_generated : sheet.setting("total_generated");
  if (!total) sheet.fail("does not give total_generated. Give it with --total-generated");
  if (!std::isfinite(*total) || *total < static_cast<double>(listed)) {
    sheet.fail("total_generated is ", *total, ", but must be finite and at least the ", listed,
               " injections that the file lists");
  }
  return *total;
}

/// Programs disagree on the unit of a name that states none, so its value has to be plausible.
void require_plausible_time(Sheet& sheet, std::string_view key, double value) {
  // A simulated catalogue may span many years, but no observing run is as short as 1e5 seconds.
  const bool simulated =
      format_of(sheet.path()) == Format::npz && sheet.setting("format_version").has_value();
  if (key == "analysis_time" && value > (simulated ? 1e5 : most_plausible_years)) {
    sheet.fail("analysis_time is ", value, " years. If those are seconds, call it ",
               "analysis_time_s, and if not, analysis_time_yr. Or give --analysis-time");
  }
  if (key == "total_analysis_time" && value <= most_plausible_years) {
    sheet.fail("total_analysis_time is ", value,
               " seconds. If those are years, call it analysis_time_yr, or give --analysis-time");
  }
}

/// The analysis time in years. If several settings give it, they must agree.
std::optional<double> analysis_time(Sheet& sheet, const Inputs& inputs) {
  if (inputs.analysis_time) return inputs.analysis_time;
  std::optional<double> years;
  std::string_view source;
  for (const std::string_view key :
       {"analysis_time_s", "analysis_time_yr", "total_analysis_time", "analysis_time"}) {
    const std::optional<double> value = sheet.setting(key);
    if (!value) continue;
    const double converted = is_among(key, alias::seconds) ? *value / seconds_per_year : *value;
    if (!(std::isfinite(converted) && converted > 0)) {
      sheet.fail("the analysis time is ", converted, " years, but must be positive and finite");
    }
    if (!years) {
      require_plausible_time(sheet, key, *value);
      years = converted;
      source = key;
    } else if (std::abs(converted - *years) > 1e-3 * *years) {
      sheet.fail(key, " is ", converted, " years, but ", source, " makes ", *years);
    }
  }
  return years;
}

/// sampling_pdf is in m1, m2, z and Cartesian spins. dm2 is m1 dq, and integrating a spin over its
/// azimuth leaves 2 pi a^2 in its magnitude and the cosine of its tilt.
Array from_sampling_pdf(const Rows& rows, const Array& m1, const Inputs& inputs) {
  if (inputs.injection_spins == Spins::excluded) {
    rows.sheet.fail(
        "its sampling_pdf includes the spins, so --injection-spins excluded cannot apply");
  }
  if (inputs.injection_prior_in) {
    rows.sheet.fail(
        "its sampling_pdf is in m1, m2, z and Cartesian spins, so --injection-prior-in cannot "
        "apply");
  }
  Array prior = rows.positive(alias::sampling_pdf) * m1;
  for (const Aliases spin : {Aliases(alias::spin_1), Aliases(alias::spin_2)}) {
    Column length{join("the length of ", spin[0].substr(0, 5)), 0.0};
    for (const std::string_view axis : spin)
      length.values += square(rows.sheet.column(axis).values);
    length.values = sqrt(length.values);
    const Array ok = (length.values > 0) & (length.values <= 1);
    prior *= 2 * std::numbers::pi * square(rows.checked(length, ok, "above 0 and at most 1"));
  }
  return prior;
}

/// Without --injection-spins, the columns have to show that the prior covers the spins' magnitudes
/// and tilt cosines. With no spins and no rate at stake, the choice only shifts the likelihood.
void require_known_spins(const Sheet& sheet, bool gives_rate, Notes& notes) {
  if (sheet.has(alias::spin_magnitude) && sheet.has(alias::spin_tilt_cosine)) return;
  constexpr std::string_view choice =
      "Give --injection-spins included if the prior is also a density in both spins' magnitudes "
      "and tilt cosines, or --injection-spins excluded if it covers no spins and they were drawn "
      "uniformly in those";
  static const std::regex spin("spin|tilt|^chi_?(eff|p|1|2)|^a_?[12]$|^s[12][xyz]$");
  for (const std::string& plain : sheet.plain_names()) {
    if (!std::regex_search(plain, spin)) continue;
    sheet.fail("has '", excerpt(plain), "' but not both a_1 and cos_tilt_1, so it is unclear ",
               "which spins its prior covers. ", choice);
  }
  if (gives_rate) {
    sheet.fail("has no a_1 and cos_tilt_1 to show whether its prior covers the spins, which ",
               "changes the rate by a factor of 4. ", choice);
  }
  notes.insert(
      "The injections' prior is taken to include the spins' density of 1/4 (see "
      "--injection-spins). That scales xi, and changes no parameter.");
}

/// The density from a prior column.
Array from_prior_column(const Rows& rows, Table table, const MassColumns& masses,
                        const Inputs& inputs, bool gives_rate, Notes& notes) {
  table.prior = rows.prior();
  if (!inputs.injection_prior_in) {
    rows.require_usual_variables(masses.frame, masses.secondary, "--injection-prior-in");
  }
  Array prior = prior_in_usual_variables(table, inputs.injection_prior_in.value_or(Variables{}));
  if (!inputs.injection_spins) require_known_spins(rows.sheet, gives_rate, notes);
  if (inputs.injection_spins == Spins::excluded) prior /= 4;
  return prior;
}

/// Beside a redshift, a bare mass_1 is in the source frame. Beside only a distance, programs
/// differ.
MassColumns injection_masses(const Sheet& sheet) {
  if (sheet.has(alias::source_1)) return {alias::source_1, alias::source_2, Frame::source};
  const bool expects_marked = marks_source_frame(sheet) || sheet.has(alias::sampling_pdf);
  const bool bare_is_source =
      !expects_marked && sheet.has(alias::mass_1) && sheet.has(alias::redshift);
  if (!bare_is_source && sheet.has(alias::detector_1) && !sheet.has(alias::sampling_pdf)) {
    return {alias::detector_1, alias::detector_2, Frame::detector};
  }
  if (expects_marked) sheet.fail("has no column 'mass1_source'. It holds ", listing(sheet.names()));
  if (!bare_is_source && sheet.has(alias::mass_1) && sheet.has(alias::distance)) {
    sheet.fail("has a distance and no redshift, so the frame of '", sheet.name_of(alias::mass_1),
               "' is unclear. Call the masses mass_1_source and mass_2_source, or mass_1_detector ",
               "and mass_2_detector");
  }
  return {alias::mass_1, alias::mass_2, Frame::source};
}

/// The plain names of the columns that a file in the O4 layout needs. It has over a hundred others.
std::vector<std::string> expected_columns(const Sheet& sheet, const MassColumns& masses) {
  std::vector<std::string> expected = spin_columns(sheet);
  const Aliases quantities[] = {masses.primary,  masses.secondary,      alias::mass_ratio,
                                alias::redshift, alias::mixture_weight, alias::semianalytic_snr};
  for (const std::string& plain : sheet.plain_names()) {
    const auto names_it = [&](Aliases aliases) { return is_among(plain, aliases); };
    if (std::ranges::any_of(quantities, names_it) || false_alarm_form(plain) ||
        is_draw_factor(plain)) {
      expected.push_back(plain);
    }
  }
  return expected;
}

/// A bare mass_1 is taken to be in the source frame, which a detector-frame column can confirm.
void require_source_frame(const Rows& rows, const Column& mass_1, const Array& redshift) {
  if (!rows.sheet.has(alias::detector_1)) return;
  const Column redshifted = rows.sheet.column(alias::detector_1);
  rows.checked(mass_1, abs(mass_1.values * (1 + redshift) / redshifted.values - 1) <= 0.02,
               join("the source-frame mass, ", redshifted.name, " / (1 + z)"));
}

/// What an injection's unread columns may mean, given what has been read.
std::vector<Doubt> injection_doubts(bool selected, bool uses_sampling_pdf, bool has_time) {
  std::vector<Doubt> doubts = {
      {weight_pattern, "weight the injections",
       "If it is a column that multiplies each one's share of xi, call it weights"},
      {"^p_?det", "be a probability of detection", "To weight by it, call it weights"},
      {"far", "be a false-alarm rate in another form",
       "Give a column of rates per year, called far_<search>"},
      {"^(?!n_|num|total_|nfound|ndet).{0,60}(found|detected|select|missed|veto|mask|hopeless)|"
       "^(is_)?(keep|valid|det|detection|detectable|observed|recovered|pass|passed|flag)$",
       "say which injections are found", "Give one column of 0 and 1, called found"},
      // The O3 release lists the factors of sampling_pdf too, each as <variables>_sampling_pdf.
      {uses_sampling_pdf ? "prior|p_?draw|jacobian" : density_pattern,
       "be a density of the injections, or a factor of one",
       "Give the whole density in one column"}};
  if (selected) {
    doubts.push_back({"semi_?analytic", "choose among injections that were not searched for",
                      "Call their SNR semianalytic_observed_phase_maximized_snr_net"});
  } else {
    doubts.push_back({"snr|p_?astro|statistic|_stat$|^rho", "decide which injections are found",
                      "Give --snr-threshold for an SNR, or a column of 0 and 1 called found"});
  }
  if (!has_time) {
    doubts.push_back({"analysis_?time|^t_?obs|^obs(erving|ervation)?_?time|live_?time",
                      "be the analysis time", "Give that with --analysis-time, in years"});
  }
  return doubts;
}

}  // namespace

Injections injections_in(Sheet& sheet, const Inputs& inputs, bool with_spins, Notes& notes) {
  const MassColumns masses = injection_masses(sheet);
  sheet.preload(expected_columns(sheet, masses));
  const Column mass_1 = sheet.column(masses.primary);
  if (mass_1.values.ndim() != 1) {
    sheet.fail("injections need columns with one axis, but '", mass_1.name, "' has shape ",
               mass_1.values.shape(),
               sheet.has(alias::settings) ? "" : ". Is this the file of events?");
  }
  const std::optional<Array> found = found_injections(sheet, inputs, notes);

  const Rows rows{sheet, found.value_or(true)};
  Table table = masses_and_redshift(rows, masses, mass_1, notes);
  if (is_among(plain_name(mass_1.name), alias::mass_1)) {
    require_source_frame(rows, mass_1, table.redshift);
  }
  if (with_spins) table.spins = spins_for_model(rows);
  const double generated = total_generated(sheet, inputs, mass_1.values.size());
  const std::optional<double> years = analysis_time(sheet, inputs);

  const bool has_prior = sheet.has(alias::prior) || sheet.has(alias::ln_prior);
  const bool uses_sampling_pdf = !has_prior && sheet.has(alias::sampling_pdf);
  const bool uses_draw_factors =
      !has_prior && !uses_sampling_pdf && std::ranges::any_of(sheet.plain_names(), is_draw_factor);
  table.prior = uses_sampling_pdf ? from_sampling_pdf(rows, table.mass_1, inputs)
                : uses_draw_factors
                    ? from_draw_factors(rows, table, inputs)
                    : from_prior_column(rows, table, masses, inputs, years.has_value(), notes);
  if (sheet.has(alias::mixture_weight)) {
    table.prior /= rows.positive(alias::mixture_weight);
    if (inputs.far_threshold) sheet.pass_over(alias::semianalytic_weights);
    if (!uses_sampling_pdf && !uses_draw_factors) {
      notes.insert(join("The injections' prior was divided by their column ",
                        sheet.name_of(alias::mixture_weight), "."));
    }
  }
  refuse_unread(sheet, injection_doubts(found.has_value(), uses_sampling_pdf, years.has_value()));
  if (found) table = weir::tree_map([&](const Array& column) { return column[*found]; }, table);
  return {table, generated, years};
}

}  // namespace population

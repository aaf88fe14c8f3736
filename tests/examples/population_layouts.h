// Rewrites tables in the layouts of the O4 injection releases, of Bilby and of PESummary.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <map>
#include <numbers>

#include "population/words.h"
#include "tests/examples/population_fixture.h"

#ifdef WEIR_HAS_HDF5
#include "tests/examples/population_hdf5_writer.h"
#endif

namespace population::fixture {

/// Numbers between 0 and 1 that differ from row to row, and with `stride`.
inline Array scattered(const Array& like, double stride) {
  const Array steps = astype(weir::arange(like.size()) + 1, weir::f64) * stride;
  return 0.01 + 0.98 * (steps - floor(steps));
}

inline Table with_scattered_spins(Table table) {
  const Array& like = table.mass_1;
  table.spins = {scattered(like, 0.618), scattered(like, 0.414), 2 * scattered(like, 0.732) - 1,
                 2 * scattered(like, 0.236) - 1};
  return table;
}

inline NamedColumns merged(NamedColumns columns, const NamedColumns& more) {
  for (const auto& column : more) {
    std::erase_if(columns, [&](const auto& old) { return old.first == column.first; });
    columns.push_back(column);
  }
  return columns;
}

/// Leaves out the columns whose names start with any of `prefixes`.
inline NamedColumns without(NamedColumns columns, const std::vector<std::string>& prefixes) {
  for (const std::string& prefix : prefixes) {
    std::erase_if(columns, [&](const auto& column) { return column.first.starts_with(prefix); });
  }
  return columns;
}

/// Compares every column to a relative 1e-9, and the spins if `wanted` has them.
inline void expect_same_table(const Table& read, const Table& wanted) {
  const auto error = [](const Array& a, const Array& b) {
    return max(abs(a / b - 1)).item<double>();
  };
  ASSERT_EQ(read.mass_1.shape(), wanted.mass_1.shape());
  EXPECT_LT(error(read.mass_1, wanted.mass_1), 1e-9);
  EXPECT_LT(error(read.mass_ratio, wanted.mass_ratio), 1e-9);
  EXPECT_LT(error(read.redshift, wanted.redshift), 1e-9);
  EXPECT_LT(error(read.prior, wanted.prior), 1e-9);
  ASSERT_EQ(read.spins.has_value(), wanted.spins.has_value());
  if (!wanted.spins) return;
  ASSERT_EQ(read.spins->cos_tilt_2.shape(), wanted.mass_1.shape());
  EXPECT_LT(error(read.spins->a_1, wanted.spins->a_1), 1e-9);
  EXPECT_LT(error(read.spins->a_2, wanted.spins->a_2), 1e-9);
  EXPECT_LT(error(2 + read.spins->cos_tilt_1, 2 + wanted.spins->cos_tilt_1), 1e-9);
  EXPECT_LT(error(2 + read.spins->cos_tilt_2, 2 + wanted.spins->cos_tilt_2), 1e-9);
}

inline NamedColumns cosine_spins(const ComponentSpins& s) {
  return {
      {"a_1", s.a_1}, {"a_2", s.a_2}, {"cos_tilt_1", s.cos_tilt_1}, {"cos_tilt_2", s.cos_tilt_2}};
}

inline NamedColumns tilt_spins(const ComponentSpins& s) {
  return {{"a_1", s.a_1},
          {"a_2", s.a_2},
          {"tilt_1", weir::acos(s.cos_tilt_1)},
          {"tilt_2", weir::acos(s.cos_tilt_2)}};
}

inline NamedColumns polar_spins(const ComponentSpins& s) {
  return {{"spin1_magnitude", s.a_1},
          {"spin2_magnitude", s.a_2},
          {"spin1_polar_angle", weir::acos(s.cos_tilt_1)},
          {"spin2_polar_angle", weir::acos(s.cos_tilt_2)},
          {"spin1_azimuthal_angle", scattered(s.a_1, 0.3)},
          {"spin2_azimuthal_angle", scattered(s.a_1, 0.7)}};
}

/// The names are `stem` followed by 1x, 1y and so on.
inline NamedColumns cartesian_spins(const ComponentSpins& s, const std::string& stem = "spin") {
  NamedColumns columns;
  const auto add = [&](int body, const Array& a, const Array& cosine, const Array& azimuth) {
    const Array across = a * sqrt(1 - square(cosine));
    columns.emplace_back(join(stem, body, "x"), across * cos(azimuth));
    columns.emplace_back(join(stem, body, "y"), across * sin(azimuth));
    columns.emplace_back(join(stem, body, "z"), a * cosine);
  };
  add(1, s.a_1, s.cos_tilt_1, scattered(s.a_1, 0.3));
  add(2, s.a_2, s.cos_tilt_2, scattered(s.a_1, 0.7));
  return columns;
}

enum class O4Layout { factors, joint_cartesian, joint_polar };

inline constexpr O4Layout o4_layouts[] = {O4Layout::factors, O4Layout::joint_cartesian,
                                          O4Layout::joint_polar};

inline const std::string joint_cartesian_name =
    "lnpdraw_mass1_source_mass2_source_redshift_spin1x_spin1y_spin1z_spin2x_spin2y_spin2z";

/// The columns of the O4a release that do not bear on the result.
inline std::vector<std::string> o4a_bystanders() {
  std::istringstream list(
      "fref snr_flow snr_fhigh polarization declination right_ascension inclination coa_phase "
      "eccentricity time_geocenter time_H time_L eta chi_eff chi_p deltaf approximant snr_H snr_L "
      "snr_net observed_snr_H observed_snr_L observed_snr_net observed_phase_maximized_snr_H "
      "observed_phase_maximized_snr_L observed_phase_maximized_snr_net waveform_flow "
      "waveform_fhigh waveform_tref phenomxhm_mband_threshold phenomxphm_mband_threshold "
      "truncate_low_frequencies truncate_high_frequencies semianalytic_weights_1ifo "
      "semianalytic_weights_2ifo lnpdraw_declination lnpdraw_right_ascension lnpdraw_eccentricity "
      "lnpdraw_polarization lnpdraw_coa_phase lnpdraw_time_geocenter lnpdraw_inclination "
      "cwb-bbh_bandwidth cwb-bbh_central_freq cwb-bbh_central_rec_time cwb-bbh_duration "
      "cwb-bbh_chirp_mass_detector cwb-bbh_gps_time cwb-bbh_p_astro cwb-bbh_ranking_statistic "
      "cwb-bbh_rec_snr_net gstlal_p_astro gstlal_rec_snr_H gstlal_mass1_detector gstlal_chi_eff "
      "mbta_mass2_detector mbta_spin1z pycbc_ranking_statistic pycbc_spin2z");
  return {std::istream_iterator<std::string>(list), {}};
}

/// A table with spins in an O4 layout. Each row is found at a false-alarm rate of 1 per year, or in
/// the joint layouts, which cover several runs, at that rate or a semianalytic SNR of 10.
inline NamedColumns o4_columns(const Table& table, O4Layout layout) {
  constexpr double never = std::numeric_limits<double>::infinity(), turn = 2 * std::numbers::pi;
  const ComponentSpins& s = *table.spins;
  const Array m1 = table.mass_1, m2 = m1 * table.mass_ratio, z = table.redshift;
  const Array weights = 0.5 + scattered(m1, 0.9), search = weir::arange(m1.size()) % 3;
  const Array ln_in_masses = log(table.prior * weights / m1);
  const Array ln_sine_1 = log(1 - square(s.cos_tilt_1)) / 2;
  const Array ln_sine_2 = log(1 - square(s.cos_tilt_2)) / 2;
  NamedColumns columns = {{"mass1_source", m1},
                          {"mass2_source", m2},
                          {"luminosity_distance", luminosity_distance(z)},
                          {"dluminosity_distance_dredshift", luminosity_slope(z)},
                          {"weights", weights}};
  if (layout == O4Layout::factors) {
    const Array ln_azimuth = weir::zeros_like(m1) - std::log(turn);
    for (const std::string& name : o4a_bystanders()) columns.emplace_back(name, -m1);
    return merged(merged(merged(columns, polar_spins(s)), cartesian_spins(s)),
                  {{"z", z},
                   {"q", table.mass_ratio},
                   {"mass1_detector", m1 * (1 + z)},
                   {"mass2_detector", m2 * (1 + z)},
                   {"lnpdraw_mass1_source", -log(m1)},
                   {"lnpdraw_mass2_source_GIVEN_mass1_source",
                    ln_in_masses + log(m1) - z + s.a_1 + 2 * s.a_2},
                   {"lnpdraw_z", z},
                   {"lnpdraw_spin1_magnitude", -s.a_1},
                   {"lnpdraw_spin2_magnitude", -2 * s.a_2},
                   {"lnpdraw_spin1_polar_angle", ln_sine_1},
                   {"lnpdraw_spin2_polar_angle", ln_sine_2},
                   {"lnpdraw_spin1_azimuthal_angle", ln_azimuth},
                   {"lnpdraw_spin2_azimuthal_angle", ln_azimuth},
                   {"cwb-bbh_far", where(search == 0, 0.5, never)},
                   {"gstlal_far", where(search == 1, 0.5, 30.0)},
                   {"pycbc_far", where(search == 2, 0.0, never)}});
  }
  columns = merged(
      columns, {{"redshift", z},
                {"lnpdraw_inclination", -m1},
                {"estimated_optimal_snr_net", m1},
                {"o3_cwb_p_astro", z},
                {"o3_cwb_ranking_statistic", z},
                {"o3_pycbc_bbh_far", where(search == 0, 0.5, never)},
                {"o4a_cwb-bbh_far", where(search == 1, 0.5, never)},
                {"semianalytic_observed_phase_maximized_snr_net", where(search == 2, 11.0, 0.0)}});
  if (layout == O4Layout::joint_cartesian) {
    columns.emplace_back(joint_cartesian_name, ln_in_masses - 2 * log(turn * s.a_1 * s.a_2));
    return merged(columns, cartesian_spins(s));
  }
  columns.emplace_back(
      "lnpdraw_mass1_source_mass2_source_redshift_spin1_magnitude_spin1_polar_angle_spin1_"
      "azimuthal_angle_spin2_magnitude_spin2_polar_angle_spin2_azimuthal_angle",
      ln_in_masses + ln_sine_1 + ln_sine_2 - 2 * std::log(turn));
  return merged(columns, polar_spins(s));
}

/// Adds as many rows again that no search found, and whose other values could not be used.
inline NamedColumns with_missed_rows(NamedColumns columns) {
  for (auto& [name, values] : columns) {
    const double missed = name.ends_with("_far") ? 2 : 0;
    values = weir::concatenate({weir::zeros_like(values) + missed, values});
  }
  return columns;
}

/// One of Bilby's priors, with at most one argument of interest, whose value is spelt as in JSON.
struct BilbyPrior {
  std::string kind, argument = "boundary", value = "null";
};

using BilbyPriors = std::map<std::string, BilbyPrior>;

/// The priors that --event-prior euclidean names.
inline BilbyPriors euclidean_priors() {
  return {{"mass_1", {"Constraint"}},
          {"mass_2", {"Constraint"}},
          {"chirp_mass", {"UniformInComponentsChirpMass"}},
          {"mass_ratio", {"UniformInComponentsMassRatio"}},
          {"luminosity_distance", {"PowerLaw", "alpha", "2"}},
          {"a_1", {"Uniform"}},
          {"a_2", {"Uniform"}},
          {"tilt_1", {"Sine"}},
          {"tilt_2", {"Sine"}},
          {"dec", {"Cosine"}}};
}

inline std::string priors_json(const BilbyPriors& priors) {
  std::string text = R"({"__prior_dict__": true, "__name__": "BBHPriorDict")";
  for (const auto& [parameter, prior] : priors) {
    text +=
        join(", \"", parameter, R"(": {"__prior__": true, "__name__": ")", prior.kind,
             R"(", "kwargs": {"minimum": -Infinity, ")", prior.argument, "\": ", prior.value, "}}");
  }
  return text + "}";
}

inline std::string python_form(const BilbyPrior& prior) {
  return join("bilby.gw.prior.", prior.kind, "(minimum=0, latex_label='$f(a, b)$', ",
              prior.argument, "=", prior.value, ")");
}

/// What Bilby saves without a conversion function.
inline NamedColumns sampled_columns(const Table& t) {
  const Array m1 = t.mass_1 * (1 + t.redshift), m2 = m1 * t.mass_ratio;
  return merged({{"chirp_mass", pow(m1 * m2, 0.6) / pow(m1 + m2, 0.2)},
                 {"mass_ratio", t.mass_ratio},
                 {"luminosity_distance", luminosity_distance(t.redshift)},
                 {"log_likelihood", t.mass_1},
                 {"log_prior", -t.mass_1}},
                tilt_spins(*t.spins));
}

/// What Bilby saves with its usual conversion function.
inline NamedColumns converted_columns(const Table& t) {
  const Array m1 = t.mass_1 * (1 + t.redshift);
  return merged(merged(sampled_columns(t), cosine_spins(*t.spins)),
                {{"mass_1", m1},
                 {"mass_2", m1 * t.mass_ratio},
                 {"mass_1_source", t.mass_1},
                 {"mass_2_source", t.mass_1 * t.mass_ratio},
                 {"redshift", t.redshift}});
}

inline std::string json_list(const std::vector<double>& values) {
  std::ostringstream text;
  text.precision(17);
  for (std::size_t i = 0; i < values.size(); ++i) text << (i == 0 ? "[" : ", ") << values[i];
  return text.str() + "]";
}

inline std::string bilby_json(const NamedColumns& columns, const BilbyPriors& priors) {
  std::string text = join(
      R"({"label": "NaN \" [", "log_evidence": NaN, "sampler_kwargs": {"maxcall": Infinity},)",
      "\n", R"("search_parameter_keys": [], "parameter_labels_with_unit": [], "priors": )",
      priors_json(priors), ",\n",
      R"("nested_samples": {"__dataframe__": true, "content": {"weights": [1, 2]}},)", "\n",
      R"("posterior": {"__dataframe__": true, "content": {"waveform_approximant": ["IMRPhenomXPHM"],)",
      R"("H1_matched_filter_snr": [{"__complex__": true, "real": 3, "imag": 1}])");
  for (const auto& [name, values] : columns) {
    text += join(",\n\"", name, "\": ", json_list(values.to_vector<double>()));
  }
  return text + "}}}";
}

/// An object with `parameter_names` and `samples`.
inline std::string matrix_json(const NamedColumns& columns) {
  std::string parameters, rows;
  std::vector<Array> fields;
  for (const auto& [name, values] : columns) {
    parameters += join(fields.empty() ? "\"" : ", \"", name, "\"");
    fields.push_back(values);
  }
  const Array matrix = weir::stack(fields, 1);
  for (std::int64_t row = 0; row < matrix.shape()[0]; ++row) {
    rows += (row == 0 ? "" : ",\n") + json_list(matrix[row].to_vector<double>());
  }
  return join(R"({"parameter_names": [)", parameters, R"(], "samples": [)", rows, "]}");
}

/// Writes a Bilby result in the format that the path's extension names.
inline void write_bilby(const std::filesystem::path& path, const NamedColumns& columns,
                        const BilbyPriors& priors) {
  std::filesystem::create_directories(path.parent_path());
  if (path.extension() == ".json") std::ofstream(path) << bilby_json(columns, priors);
#ifdef WEIR_HAS_HDF5
  if (path.extension() == ".json") return;
  Writer(path)
      .group("posterior", columns)
      .strings("posterior/waveform_approximant", {"IMRPhenomXPHM"})
      .group("nested_samples", {{"weights", columns[0].second}})
      .group("", {{"log_prior_evaluations", columns[0].second}})
      .strings("search_parameter_keys", {"chirp_mass"})
      .strings("parameter_labels_with_unit", {"$q$"})
      .text("priors", priors_json(priors));
#endif
}

/// The extensions of the formats in which this build reads Bilby's and PESummary's files.
inline std::vector<std::string> result_formats() {
#ifdef WEIR_HAS_HDF5
  return {"json", "hdf5"};
#else
  return {"json"};
#endif
}

}  // namespace population::fixture

// The column names that different analysis programs use for each quantity.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace population {

/// Names for one quantity, in the form that plain_name() gives. Messages use the first.
using Aliases = std::span<const std::string_view>;

namespace alias {

inline constexpr std::string_view mass_1[] = {"mass_1", "m1", "mass1", "m_1"};
inline constexpr std::string_view mass_2[] = {"mass_2", "m2", "mass2", "m_2"};
inline constexpr std::string_view source_1[] = {"mass_1_source",       "m1_source", "mass1_source",
                                                "mass_1_src",          "m1_src",    "srcmass1",
                                                "m1_source_frame_msun"};
inline constexpr std::string_view source_2[] = {"mass_2_source",       "m2_source", "mass2_source",
                                                "mass_2_src",          "m2_src",    "srcmass2",
                                                "m2_source_frame_msun"};
inline constexpr std::string_view detector_1[] = {
    "mass_1_detector", "m1_detector",           "mass_1_det", "m1_det", "mass1_det",
    "mass1_detector",  "m1_detector_frame_msun"};
inline constexpr std::string_view detector_2[] = {
    "mass_2_detector", "m2_detector",           "mass_2_det", "m2_det", "mass2_det",
    "mass2_detector",  "m2_detector_frame_msun"};
inline constexpr std::string_view chirp_mass[] = {"chirp_mass"};
inline constexpr std::string_view source_chirp_mass[] = {"chirp_mass_source"};
inline constexpr std::string_view mass_ratio[] = {"mass_ratio", "q"};
inline constexpr std::string_view redshift[] = {"redshift", "z"};
inline constexpr std::string_view distance[] = {"luminosity_distance", "luminosity_distance_mpc"};
inline constexpr std::string_view distance_slope[] = {"dluminosity_distance_dredshift"};

inline constexpr std::string_view prior[] = {"prior", "prior_pdf", "p_draw", "pdraw"};
inline constexpr std::string_view p_draw[] = {"p_draw", "pdraw"};
inline constexpr std::string_view ln_prior[] = {"ln_prior", "lnprior"};
/// What samplers call the prior of all the parameters that they explore.
inline constexpr std::string_view log_prior[] = {"log_prior", "logprior"};
inline constexpr std::string_view log_likelihood[] = {"log_likelihood", "logl", "loglikelihood",
                                                      "log_l",          "lnl",  "ln_likelihood"};
inline constexpr std::string_view event[] = {
    "event", "event_name", "event_id",   "event_index",   "event_idx", "event_number",
    "name",  "gw_name",    "superevent", "superevent_id", "graceid"};

inline constexpr std::string_view sampling_pdf[] = {"sampling_pdf"};
inline constexpr std::string_view mixture_weight[] = {"mixture_weight", "weights"};
inline constexpr std::string_view spin_1[] = {"spin1x", "spin1y", "spin1z"};  ///< One per axis.
inline constexpr std::string_view spin_2[] = {"spin2x", "spin2y", "spin2z"};
/// The O4a release's weights for a cut in SNR. They do not apply to a cut in false-alarm rate.
inline constexpr std::string_view semianalytic_weights[] = {"semianalytic_weights_1ifo",
                                                            "semianalytic_weights_2ifo"};
/// The spin columns of population studies, whose prior column covers the spins.
inline constexpr std::string_view spin_magnitude[] = {"a_1", "a1"};
inline constexpr std::string_view spin_tilt_cosine[] = {"cos_tilt_1", "cos_tilt1", "costilt1",
                                                        "cost1"};

inline constexpr std::string_view found[] = {"found", "detected", "is_found", "is_detected"};
inline constexpr std::string_view optimal_snr[] = {"optimal_snr_net"};
inline constexpr std::string_view semianalytic_snr[] = {
    "semianalytic_observed_phase_maximized_snr_net"};
/// The network's SNR, of whichever kind.
inline constexpr std::string_view snr[] = {optimal_snr[0],
                                           semianalytic_snr[0],
                                           "observed_snr_net",
                                           "observed_phase_maximized_snr_net",
                                           "snr",
                                           "snr_net",
                                           "network_snr",
                                           "optimal_snr",
                                           "network_optimal_snr",
                                           "network_matched_filter_snr"};
inline constexpr std::string_view run[] = {"name", "run", "observing_run"};  ///< Such as "o3".
inline constexpr std::string_view early_runs[] = {"o1", "o2", "o1o2", "o1_o2", "o1+o2"};

/// Numbers that describe a whole set of injections.
inline constexpr std::string_view settings[] = {
    "total_generated",     "analysis_time", "analysis_time_s", "analysis_time_yr",
    "total_analysis_time", "far_threshold", "ifar_threshold",  "snr_threshold"};
/// The settings that are in seconds.
inline constexpr std::string_view seconds[] = {"analysis_time_s", "total_analysis_time"};

}  // namespace alias

/// Normalises a name to its *plain* form: lower case, with underscores for spaces, and without a
/// unit of [Msun] or [Mpc].
std::string plain_name(std::string_view name);

bool is_among(std::string_view plain, Aliases aliases);

/// Whether one of `words` stands in `plain`, with no letter or digit on either side.
bool has_word(std::string_view plain, Aliases words);

/// The names of the columns that can describe one black hole's spin.
struct SpinNames {
  std::string_view magnitude[5], cosine[4], angle[4];
  std::string_view axes[3][3];  ///< For each of x, y and z.
};

inline constexpr SpinNames spin_names[] = {
    {.magnitude = {"a_1", "a1", "spin1_magnitude", "spin1_a", "spin1"},
     .cosine = {"cos_tilt_1", "cos_tilt1", "costilt1", "cost1"},
     .angle = {"tilt_1", "tilt1", "spin1_polar_angle", "spin1_polar"},
     .axes = {{"spin1x", "spin_1x", "s1x"},
              {"spin1y", "spin_1y", "s1y"},
              {"spin1z", "spin_1z", "s1z"}}},
    {.magnitude = {"a_2", "a2", "spin2_magnitude", "spin2_a", "spin2"},
     .cosine = {"cos_tilt_2", "cos_tilt2", "costilt2", "cost2"},
     .angle = {"tilt_2", "tilt2", "spin2_polar_angle", "spin2_polar"},
     .axes = {{"spin2x", "spin_2x", "s2x"},
              {"spin2y", "spin_2y", "s2y"},
              {"spin2z", "spin_2z", "s2z"}}}};

/// The start of the names in which the O4 releases give the logarithm of the injections' density.
inline constexpr std::string_view draw_prefix = "lnpdraw_";

/// Regular expressions that find a weight, and a probability density, in a plain name.
inline constexpr const char* weight_pattern =
    "weight|(^|_)(log|ln)?(wt|wts|wgt)($|_)|^(log_?|ln_?)?w$";
inline constexpr const char* density_pattern =
    "prior|pdf|p_?draw|draw_?(prob|dens)|jacobian|^(log|ln)_?p$";

bool is_weight(std::string_view plain);

/// Whether a name or a unit has a word such as Hz or Gpc. The readers expect years, Mpc and solar
/// masses.
bool has_other_unit(std::string_view plain);

enum class FalseAlarm { rate, inverse_rate };

/// What the column holds, if it has the word far or ifar, as in far_gstlal and o3_cwb_ifar, and no
/// word that changes its meaning, as in log_far, far_hz and far_threshold.
std::optional<FalseAlarm> false_alarm_form(std::string_view plain);

/// Whether the name is evidence that its line is a header. Words that are common in titles are not.
bool is_header_name(std::string_view plain);

/// Whether some reader may ask for this column's numbers.
bool may_be_read(std::string_view plain);

}  // namespace population

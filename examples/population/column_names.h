// What analysts' programs call each quantity.
#pragma once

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
inline constexpr std::string_view detector_1[] = {"mass_1_detector", "m1_detector",
                                                  "mass_1_det",      "m1_det",
                                                  "mass1_det",       "m1_detector_frame_msun"};
inline constexpr std::string_view detector_2[] = {"mass_2_detector", "m2_detector",
                                                  "mass_2_det",      "m2_det",
                                                  "mass2_det",       "m2_detector_frame_msun"};
inline constexpr std::string_view mass_ratio[] = {"mass_ratio", "q"};
inline constexpr std::string_view redshift[] = {"redshift", "z"};
inline constexpr std::string_view distance[] = {"luminosity_distance", "luminosity_distance_mpc"};

inline constexpr std::string_view prior[] = {"prior", "prior_pdf", "p_draw", "pdraw"};
inline constexpr std::string_view ln_prior[] = {"ln_prior", "lnprior"};
/// What samplers call the prior of all the parameters that they explore.
inline constexpr std::string_view log_prior[] = {"log_prior", "logprior"};
inline constexpr std::string_view log_likelihood[] = {"log_likelihood", "logl", "loglikelihood"};
inline constexpr std::string_view weight[] = {"weights", "weight", "log_weight", "log_weights"};
inline constexpr std::string_view event[] = {"event", "event_name", "event_id"};

inline constexpr std::string_view sampling_pdf[] = {"sampling_pdf"};
inline constexpr std::string_view mixture_weight[] = {"mixture_weight"};
inline constexpr std::string_view spin_1[] = {"spin1x", "spin1y", "spin1z"};  ///< One an axis.
inline constexpr std::string_view spin_2[] = {"spin2x", "spin2y", "spin2z"};
inline constexpr std::string_view spin_magnitude[] = {"a_1", "a1"};
inline constexpr std::string_view snr[] = {"optimal_snr_net"};
inline constexpr std::string_view run[] = {"name"};  ///< "o1", "o2" or "o3".

/// Numbers that describe a whole set of injections.
inline constexpr std::string_view settings[] = {"total_generated", "analysis_time",
                                                "analysis_time_s"};

}  // namespace alias

/// In lower case, with underscores for spaces, and without a unit of [Msun] or [Mpc].
std::string plain_name(std::string_view name);

bool is_among(std::string_view plain, Aliases aliases);

/// Whether it is `prefix` alone, or that and a pipeline's name: far, far_gstlal.
bool is_of_pipeline(std::string_view plain, std::string_view prefix);

/// Whether some reader may ask for this column.
bool is_known(std::string_view plain);

}  // namespace population

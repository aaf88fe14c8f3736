#include "population/inputs/column_names.h"

#include <algorithm>
#include <cctype>
#include <regex>

namespace population {
namespace {

bool is_spin_name(std::string_view plain) {
  return std::ranges::any_of(spin_names, [&](const SpinNames& spin) {
    return is_among(plain, spin.magnitude) || is_among(plain, spin.cosine) ||
           is_among(plain, spin.angle) ||
           std::ranges::any_of(spin.axes, [&](Aliases axis) { return is_among(plain, axis); });
  });
}

}  // namespace

std::string plain_name(std::string_view name) {
  std::string plain(name);
  for (char& c : plain) {
    c = c == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  for (const std::string_view unit : {"[msun]", "(msun)", "[mpc]", "(mpc)"}) {
    if (plain.ends_with(unit)) plain.resize(plain.size() - unit.size());
  }
  while (plain.ends_with('_')) plain.pop_back();
  return plain;
}

bool is_among(std::string_view plain, Aliases aliases) {
  return std::find(aliases.begin(), aliases.end(), plain) != aliases.end();
}

bool has_word(std::string_view plain, Aliases words) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789";
  for (std::size_t start = 0; start < plain.size();) {
    const std::size_t end = std::min(plain.find_first_not_of(letters, start), plain.size());
    if (is_among(plain.substr(start, end - start), words)) return true;
    start = end + 1;
  }
  return false;
}

bool is_weight(std::string_view plain) {
  static const std::regex pattern(weight_pattern);
  return std::regex_search(plain.begin(), plain.end(), pattern);
}

bool has_other_unit(std::string_view plain) {
  constexpr std::string_view units[] = {
      "hz",   "s",     "sec",    "second", "seconds", "hr",  "hour", "hours", "d", "day",
      "days", "month", "months", "kyr",    "myr",     "gpc", "kpc",  "pc",    "kg"};
  return has_word(plain, units);
}

std::optional<FalseAlarm> false_alarm_form(std::string_view plain) {
  constexpr std::string_view rate[] = {"far"}, inverse_rate[] = {"ifar"};
  constexpr std::string_view qualifiers[] = {
      "log", "log10", "ln",    "lg",  "inv",   "inverse", "over", "threshold", "thresh", "thr",
      "cut", "unit",  "units", "err", "error", "rank",    "flag", "mask",      "pass",   "found"};
  const bool is_rate = has_word(plain, rate);
  if (is_rate == has_word(plain, inverse_rate)) return std::nullopt;
  if (has_word(plain, qualifiers) || has_other_unit(plain)) return std::nullopt;
  return is_rate ? FalseAlarm::rate : FalseAlarm::inverse_rate;
}

bool is_header_name(std::string_view plain) {
  using namespace alias;
  static constexpr Aliases all[] = {mass_1,     mass_2,     source_1,     source_2, detector_1,
                                    detector_2, mass_ratio, redshift,     distance, prior,
                                    ln_prior,   log_prior,  sampling_pdf, spin_1,   spin_2};
  return std::ranges::any_of(all, [&](Aliases aliases) { return is_among(plain, aliases); });
}

bool may_be_read(std::string_view plain) {
  return is_header_name(plain) || is_weight(plain) || false_alarm_form(plain) ||
         is_among(plain, alias::snr) || is_among(plain, alias::found) ||
         is_among(plain, alias::settings) || is_among(plain, alias::chirp_mass) ||
         is_among(plain, alias::source_chirp_mass) || is_among(plain, alias::distance_slope) ||
         is_spin_name(plain) || plain.starts_with(draw_prefix);
}

}  // namespace population

#include "column_names.h"

#include <algorithm>
#include <cctype>

namespace population {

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

bool is_of_pipeline(std::string_view plain, std::string_view prefix) {
  return plain.starts_with(prefix) && (plain == prefix || plain[prefix.size()] == '_');
}

bool is_known(std::string_view plain) {
  using namespace alias;
  static constexpr Aliases all[] = {
      mass_1,       mass_2,         source_1, source_2, detector_1, detector_2, mass_ratio,
      redshift,     distance,       prior,    ln_prior, log_prior,  weight,     event,
      sampling_pdf, mixture_weight, spin_1,   spin_2,   snr,        run,        settings};
  return is_of_pipeline(plain, "far") || is_of_pipeline(plain, "ifar") ||
         std::any_of(std::begin(all), std::end(all), [&](Aliases a) { return is_among(plain, a); });
}

}  // namespace population

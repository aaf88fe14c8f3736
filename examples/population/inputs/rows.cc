#include "population/inputs/rows.h"

#include <algorithm>
#include <string>

#include "weir/weir.h"

namespace population {
namespace {

/// Inverts the luminosity distance by Newton's method. The distance is convex in z, so the
/// iteration descends to the root from the estimate by Hubble's law.
Array redshift_at(const Array& distance) {
  const auto step = [&](const Array&, const Array& z) {
    return z - (luminosity_distance(z) - distance) / luminosity_slope(z);
  };
  return weir::fori_loop(0, 12, step, distance / comoving_slope(0.0));
}

}  // namespace

Array Rows::checked(const Column& column, const Array& ok, std::string_view expected) const {
  sheet.require(column, ok | ~used, expected);
  return column.values;
}

Array Rows::positive(const Column& column) const {
  return checked(column, (column.values > 0) & isfinite(column.values), "positive and finite");
}

Array Rows::mass_ratio(const Column& mass_1, Aliases secondary) const {
  if (!sheet.has(alias::mass_ratio) && sheet.has(secondary)) {
    const Column mass_2 = sheet.column(secondary);
    const Array ok = (mass_2.values > 0) & (mass_2.values <= mass_1.values);
    return checked(mass_2, ok, "above 0 and at most " + mass_1.name) / mass_1.values;
  }
  const Column q = sheet.column(alias::mass_ratio);
  checked(q, (q.values > 0) & (q.values <= 1), "above 0 and at most 1");
  if (sheet.has(secondary)) {
    constexpr double rounding = 0.02;  // Tables are often printed with two decimals.
    const Column mass_2 = sheet.column(secondary);
    checked(mass_2, abs(mass_2.values / mass_1.values - q.values) <= rounding,
            join(mass_1.name, " times ", q.name, ". ", sheet.how_to_ignore("the wrong one")));
  }
  return q.values;
}

Array Rows::redshift(Notes& notes) const {
  if (sheet.has(alias::redshift) || !sheet.has(alias::distance)) return positive(alias::redshift);
  notes.insert("Redshifts were found from luminosity distances in Mpc, in the model's cosmology.");
  const Column distance = sheet.column(alias::distance);
  const Array ok = (distance.values > 0) & (distance.values <= 1e6);
  checked(distance, ok, "above 0 and at most 1e6 Mpc");
  // The nearest merger yet seen was at 40 Mpc, and few are seen beyond 20 Gpc.
  constexpr double least_mean = 20;
  if (sum(where(used, distance.values - least_mean, 0.0)).item<double>() < 0) {
    sheet.fail("the mean of '", distance.name, "' is under ", least_mean,
               ", so it is probably in Gpc. Give it in Mpc, or give a column 'redshift'");
  }
  return weir::jit(&redshift_at)(distance.values);
}

Array Rows::prior() const {
  if (sheet.has(alias::prior)) {
    Array density = positive(alias::prior);
    if (sheet.has(alias::ln_prior)) {
      const Column logarithm = sheet.column(alias::ln_prior);
      checked(logarithm, abs(logarithm.values - log(density)) <= 0.01,
              join("the logarithm of ", sheet.name_of(alias::prior), ". ",
                   sheet.how_to_ignore("the wrong one")));
    }
    return density;
  }
  for (const Aliases logarithm : {Aliases(alias::ln_prior), Aliases(alias::log_prior)}) {
    if (!sheet.has(logarithm)) continue;
    const Column column = sheet.column(logarithm);
    return exp(checked(column, abs(column.values) < 700, "between -700 and 700"));
  }
  sheet.fail("has no column 'prior'. It holds ", listing(sheet.names()));
}

void Rows::require_usual_variables(Frame frame, Aliases secondary, std::string_view flag) const {
  // Programs that call the density p_draw usually give it in the two masses.
  const bool in_masses =
      sheet.has(secondary) && (!sheet.has(alias::mass_ratio) || sheet.has(alias::p_draw));
  const Variables likely{frame, in_masses, !sheet.has(alias::redshift)};
  if (likely == Variables{}) return;
  const Aliases density = sheet.has(alias::prior)      ? Aliases(alias::prior)
                          : sheet.has(alias::ln_prior) ? Aliases(alias::ln_prior)
                                                       : Aliases(alias::log_prior);
  sheet.fail("its columns suggest that '", sheet.name_of(density), "' is a density in ",
             likely.text(), ", and not in source-frame m1,q,z. Say which with ", flag, " ",
             likely.text(), " or ", flag, " m1,q,z");
}

Table masses_and_redshift(const Rows& rows, const MassColumns& masses, const Column& first,
                          Notes& notes) {
  Table table;
  table.mass_1 = rows.positive(first);
  table.mass_ratio = rows.mass_ratio(first, masses.secondary);
  table.redshift = rows.redshift(notes);
  if (masses.is_chirp_mass) table.mass_1 /= chirp_fraction(table.mass_ratio);
  if (masses.frame == Frame::detector) table.mass_1 /= 1 + table.redshift;
  return table;
}

Array chirp_fraction(const Array& mass_ratio) {
  return pow(mass_ratio, 0.6) / pow(1 + mass_ratio, 0.2);
}

bool marks_source_frame(const Sheet& sheet) {
  return std::ranges::any_of(sheet.plain_names(), [](const std::string& plain) {
    return plain.ends_with("_source") || plain.ends_with("_src");
  });
}

// The Jacobian is triangular: m1_det = m1 (1 + z), m2 = q m1 in either frame, and dL = dL(z).
Array prior_in_usual_variables(const Table& table, const Variables& variables) {
  Array prior = table.prior;
  if (variables.secondary_mass) prior *= table.mass_1;
  if (variables.frame == Frame::detector) {
    prior *= variables.secondary_mass ? square(1 + table.redshift) : 1 + table.redshift;
  }
  if (variables.distance) prior *= weir::jit(&luminosity_slope)(table.redshift);
  return prior;
}

}  // namespace population

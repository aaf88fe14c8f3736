#include "population/inputs/spins.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "weir/weir.h"

namespace population {
namespace {

struct Spin {
  Array magnitude, cosine;
};

bool has_polar_spin(const Sheet& sheet, const SpinNames& spin) {
  return sheet.has(spin.magnitude) && (sheet.has(spin.cosine) || sheet.has(spin.angle));
}

Array tilt_cosine(const Rows& rows, const SpinNames& spin) {
  constexpr double rounding = 0.01;  // Tables are often printed with two decimals.
  std::optional<Column> angle;
  if (rows.sheet.has(spin.angle)) {
    angle = rows.sheet.column(spin.angle);
    const Array ok = (angle->values >= 0) & (angle->values <= std::numbers::pi + rounding);
    rows.checked(*angle, ok, "from 0 to pi, in radians");
    if (!rows.sheet.has(spin.cosine)) return cos(angle->values);
  }
  const Column cosine = rows.sheet.column(spin.cosine);
  rows.checked(cosine, abs(cosine.values) <= 1, "from -1 to 1");
  if (angle) {
    rows.checked(
        cosine, abs(cosine.values - cos(angle->values)) <= 2 * rounding,
        join("the cosine of ", angle->name, ". ", rows.sheet.how_to_ignore("the wrong one")));
  }
  return cosine.values;
}

/// A spin of zero has no direction, and is given the cosine 1.
Spin cartesian_spin(const Rows& rows, const SpinNames& spin) {
  const auto component = [&](int axis) { return rows.sheet.column(spin.axes[axis]).values; };
  const Array x = component(0), y = component(1), z = component(2);
  const Column length{join("the length of ", spin.axes[0][0].substr(0, 5)),
                      sqrt(square(x) + square(y) + square(z))};
  rows.checked(length, length.values <= 1, "at most 1");
  return {length.values, where(length.values > 0, clip(z / length.values, -1, 1), 1.0)};
}

Spin read_spin(const Rows& rows, const SpinNames& spin) {
  const Sheet& sheet = rows.sheet;
  if (has_polar_spin(sheet, spin)) {
    const Column a = rows.sheet.column(spin.magnitude);
    rows.checked(a, (a.values >= 0) & (a.values <= 1), "from 0 to 1");
    return {a.values, tilt_cosine(rows, spin)};
  }
  if (std::ranges::all_of(spin.axes, [&](Aliases axis) { return sheet.has(axis); })) {
    return cartesian_spin(rows, spin);
  }
  const std::string needed =
      join(spin.magnitude[0], " with ", spin.cosine[0], " or ", spin.angle[0], ", or ",
           spin.axes[0][0], ", ", spin.axes[1][0], " and ", spin.axes[2][0]);
  constexpr std::string_view projections[] = {"chi_1", "chi_2", "a1z", "a2z"};
  for (const Aliases aligned : {Aliases(spin.axes[2]), Aliases(projections)}) {
    if (!sheet.has(aligned)) continue;
    sheet.fail("has aligned spins ('", sheet.name_of(aligned), "'), but magnitudes and tilts are ",
               "needed. Use an analysis with precessing spins, which gives ", needed);
  }
  sheet.fail("has no spins, which are needed. Give ", needed, ". It holds ",
             listing(sheet.names()));
}

/// Rounding puts a few isotropic samples at the poles or at zero. A table that mixes aligned and
/// precessing analyses has far more there.
void require_precessing(const Rows& rows, const Array& magnitude, const Array& cosine, int body) {
  constexpr double most = 0.25;
  const Array used = broadcast_to(rows.used, cosine.shape());
  const Array aligned = used & ((magnitude == 0) | (abs(cosine) > 1 - 1e-5));
  const Array share = sum(astype(aligned, weir::f64), -1) / sum(astype(used, weir::f64), -1);
  const auto largest = max(share).item<double>();
  if (largest <= most) return;
  const std::string event =
      share.ndim() == 0 ? "" : join(" of row ", argmax(share).item<std::int64_t>());
  rows.sheet.fail("spin ", body, " is zero or aligned with the orbit in ",
                  std::lround(100 * largest), "% of the samples", event,
                  ", but magnitudes and tilts are needed. Use an ",
                  "analysis with precessing spins");
}

}  // namespace

ComponentSpins read_spins(const Rows& rows) {
  const Spin first = read_spin(rows, spin_names[0]), second = read_spin(rows, spin_names[1]);
  return {first.magnitude, second.magnitude, first.cosine, second.cosine};
}

ComponentSpins spins_for_model(const Rows& rows) {
  ComponentSpins spins = read_spins(rows);
  require_precessing(rows, spins.a_1, spins.cos_tilt_1, 1);
  require_precessing(rows, spins.a_2, spins.cos_tilt_2, 2);
  return spins;
}

std::vector<std::string> spin_columns(const Sheet& sheet) {
  std::vector<std::string> columns;
  const auto add = [&](std::initializer_list<Aliases> quantities) {
    for (const Aliases aliases : quantities)
      columns.insert(columns.end(), aliases.begin(), aliases.end());
  };
  for (const SpinNames& spin : spin_names) {
    if (has_polar_spin(sheet, spin)) {
      add({spin.magnitude, spin.cosine, spin.angle});
    } else {
      add({spin.axes[0], spin.axes[1], spin.axes[2]});
    }
  }
  return columns;
}

}  // namespace population

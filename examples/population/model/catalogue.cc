#include "population/model/catalogue.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

constexpr int redshift_nodes = 2500;
constexpr double hubble_distance = 299792.458 / 67.74;

/// The positive nodes of 16-point Gauss-Legendre quadrature, and their weights.
constexpr std::array<std::pair<double, double>, 8> legendre = {{
    {0.09501250983763744, 0.18945061045506864},
    {0.2816035507792589, 0.18260341504492364},
    {0.45801677765722737, 0.16915651939500265},
    {0.6178762444026438, 0.1495959888165767},
    {0.755404408355003, 0.12462897125553407},
    {0.8656312023878318, 0.0951585116824926},
    {0.9445750230732326, 0.062253523938647456},
    {0.9894009349916499, 0.027152459411754176},
}};

/// The default range has 1000 nodes, as in gwpopulation. A wider one has them as closely spaced.
std::int64_t mass_nodes(const Range& range) {
  const auto width = [](const Range& of) { return of.highest_mass - of.lowest_mass; };
  return 1 + std::llround(999 * std::max(width(range) / width(Range{}), 1.0));
}

/// H(z) / H0.
Array hubble(const Array& z) { return sqrt(0.3075 * pow(1 + z, 3) + 0.6925); }

/// The comoving volume per unit redshift, in Mpc^3.
Array log_dvc_dz(const Array& z) {
  return log(4 * std::numbers::pi * hubble_distance * square(comoving_distance(z)) / hubble(z));
}

std::int64_t rows_for(std::int64_t length, std::int64_t width) {
  return (length + width - 1) / width;
}

/// The row width that costs least, counting the padding and a fixed overhead for each row.
std::int64_t row_width(const std::vector<std::int64_t>& lengths) {
  constexpr std::int64_t overhead = 16;
  const auto cost = [&](std::int64_t width) {
    std::int64_t rows = 0;
    for (const std::int64_t length : lengths) rows += rows_for(length, width);
    return rows * (width + overhead);
  };
  return std::min<std::int64_t>({16, 32, 64, 128, 256, 512, 1024},
                                [&](std::int64_t a, std::int64_t b) { return cost(a) < cost(b); });
}

/// The events' samples in order, with each event starting a row.
Table pack(const std::vector<Table>& events, const w::Shape& shape) {
  const auto column = [&](const auto& member, double filler) {
    std::vector<double> packed(shape.elements(), filler);
    auto next = packed.begin();
    for (const Table& table : events) {
      const std::vector<double> values = std::invoke(member, table).template to_vector<double>();
      const std::int64_t length = table.mass_1.shape()[-1];
      for (auto event = values.begin(); event != values.end(); event += length) {
        std::copy_n(event, length, next);
        next += rows_for(length, shape[1]) * shape[1];
      }
    }
    return w::array(std::span<const double>(packed), shape);
  };
  Table rows{column(&Table::mass_1, 50), column(&Table::mass_ratio, 1),
             column(&Table::redshift, padding_redshift), column(&Table::prior, 1)};
  if (events.front().spins) {
    const auto spin = [&](Array ComponentSpins::*member) {
      return column([&](const Table& table) { return spins_of(table).*member; }, 0.5);
    };
    rows.spins = {spin(&ComponentSpins::a_1), spin(&ComponentSpins::a_2),
                  spin(&ComponentSpins::cos_tilt_1), spin(&ComponentSpins::cos_tilt_2)};
  }
  return rows;
}

}  // namespace

Array comoving_distance(const Array& z) {
  Array total = 0.0;
  for (const auto& [node, weight] : legendre) {
    total += weight / hubble(z * ((1 - node) / 2)) + weight / hubble(z * ((1 + node) / 2));
  }
  return hubble_distance / 2 * z * total;
}

Array comoving_slope(const Array& z) { return hubble_distance / hubble(z); }

Array luminosity_distance(const Array& z) { return (1 + z) * comoving_distance(z); }

Array luminosity_slope(const Array& z) {
  return comoving_distance(z) + (1 + z) * comoving_slope(z);
}

const ComponentSpins& spins_of(const Table& table) {
  if (!table.spins) throw InputError("the model needs spins, but the catalogue has none");
  return *table.spins;
}

Grid make_grid(const Range& range) {
  static const auto nodes = w::jit([](const Range& of) {
    const Array m = w::linspace(of.lowest_mass, of.highest_mass, mass_nodes(of));
    const Array z = w::linspace(1e-6, of.highest_redshift, redshift_nodes);
    return Grid{m, log(m), z, log1p(z), log_dvc_dz(z), of};
  });
  return nodes(range);
}

Samples prepare(Table table, const Preparation& preparation) {
  static const auto columns = w::jit([](const Table& given, const Range& range) {
    const auto& [m1, q, z, prior, spins] = given;
    const Array m2 = m1 * q, log_m1 = log(m1), log1p_z = log1p(z);
    const std::int64_t cells = mass_nodes(range) - 1;
    const double spacing = (range.highest_mass - range.lowest_mass) / static_cast<double>(cells);
    const Array position = (m1 - range.lowest_mass) / spacing;
    const Array cell = clip(astype(position, w::i32), 0, cells - 1);
    return Samples{
        .m1 = m1,
        .m2 = m2,
        .log_m1 = log_m1,
        .log_m2 = log(m2),
        .log1p_z = log1p_z,
        // The measures of the three parts, over the prior: m1 is dm2/dq, and 1/4 is the density of
        // uniform, isotropic spins, which `prior` covers.
        .base = log_m1 + log_dvc_dz(z) - log1p_z - log(4 * prior),
        .valid = (z <= range.highest_redshift) & (m1 <= range.highest_mass),
        .cell = cell,
        .fraction = position - cell,
    };
  });
  Columns spin = preparation.spin_columns ? w::jit(preparation.spin_columns)(table) : Columns{};
  table.spins.reset();
  Samples samples = columns(std::move(table), preparation.range);
  samples.spin = std::move(spin);
  return samples;
}

Catalogue make_catalogue(std::vector<Table> events, Table injections, double generated,
                         std::optional<double> analysis_time, const Preparation& preparation) {
  std::vector<std::int64_t> lengths;
  for (const Table& table : events) {
    if (table.mass_1.size() == 0) throw InputError("an event needs at least one sample");
    const std::int64_t length = table.mass_1.shape()[-1];
    lengths.insert(lengths.end(), table.mass_1.size() / length, length);
  }
  if (lengths.empty()) throw InputError("a catalogue needs at least one event");

  const bool equal = std::count(lengths.begin(), lengths.end(), lengths[0]) == std::ssize(lengths);
  const std::int64_t width = equal ? lengths[0] : row_width(lengths);
  std::vector<std::int32_t> event_of_row;
  for (std::int32_t event = 0; event < std::ssize(lengths); ++event) {
    event_of_row.insert(event_of_row.end(), rows_for(lengths[event], width), event);
  }
  const w::Shape shape{std::ssize(event_of_row), width};
  const bool is_packed = events.size() == 1 && events[0].mass_1.shape() == shape;
  Table rows = is_packed ? std::move(events[0]) : pack(events, shape);
  events.clear();

  Catalogue catalogue{prepare(std::move(rows), preparation),
                      prepare(std::move(injections), preparation), generated,
                      make_grid(preparation.range), astype(w::array(lengths), w::f64)};
  catalogue.census = {std::ssize(lengths), std::ranges::min(lengths), std::ranges::max(lengths),
                      catalogue.injections.m1.size()};
  if (event_of_row.size() != lengths.size()) catalogue.event_of_row = w::array(event_of_row);
  if (analysis_time) catalogue.analysis_time = *analysis_time;
  return catalogue;
}

}  // namespace population

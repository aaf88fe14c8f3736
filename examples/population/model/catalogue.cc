#include "population/model/catalogue.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

constexpr int mass_nodes = 1000;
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
  const auto column = [&](Array Table::*member, double filler) {
    std::vector<double> packed(shape.elements(), filler);
    auto next = packed.begin();
    for (const Table& table : events) {
      const std::vector<double> values = (table.*member).to_vector<double>();
      const std::int64_t length = (table.*member).shape()[-1];
      for (auto event = values.begin(); event != values.end(); event += length) {
        std::copy_n(event, length, next);
        next += rows_for(length, shape[1]) * shape[1];
      }
    }
    return w::array(std::span<const double>(packed), shape);
  };
  return {column(&Table::mass_1, highest_mass / 2), column(&Table::mass_ratio, 1),
          column(&Table::redshift, 2 * highest_redshift), column(&Table::prior, 1)};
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

Grid make_grid() {
  static const auto nodes = w::jit([] {
    const Array m = w::linspace(lowest_mass, highest_mass, mass_nodes);
    const Array z = w::linspace(1e-6, highest_redshift, redshift_nodes);
    return Grid{m, log(m), z, log1p(z), log_dvc_dz(z)};
  });
  return nodes();
}

Samples prepare(Table table) {
  static const auto columns = w::jit([](const Table& given) {
    const auto& [m1, q, z, prior, spins] = given;
    const Array m2 = m1 * q, log_m1 = log(m1);
    const Array position = (m1 - lowest_mass) / ((highest_mass - lowest_mass) / (mass_nodes - 1));
    const Array cell = clip(astype(position, w::i32), 0, mass_nodes - 2);
    return Samples{
        .m1 = m1,
        .m2 = m2,
        .log_m1 = log_m1,
        .log_m2 = log(m2),
        .log1p_z = log1p(z),
        // m1 is dm2/dq. The 1/4 is the density of uniform, isotropic spins, which `prior` covers.
        .base = log_m1 + log_dvc_dz(z) - log(4 * prior),
        .valid = (z <= highest_redshift) & (m1 <= highest_mass),
        .cell = cell,
        .fraction = position - cell,
    };
  });
  return columns(std::move(table));
}

Catalogue make_catalogue(std::vector<Table> events, Table injections, double generated,
                         std::optional<double> analysis_time) {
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

  Catalogue catalogue{prepare(std::move(rows)), prepare(std::move(injections)), generated,
                      make_grid(), astype(w::array(lengths), w::f64)};
  catalogue.census = {std::ssize(lengths), std::ranges::min(lengths), std::ranges::max(lengths),
                      catalogue.injections.m1.size()};
  if (event_of_row.size() != lengths.size()) catalogue.event_of_row = w::array(event_of_row);
  if (analysis_time) catalogue.analysis_time = *analysis_time;
  return catalogue;
}

}  // namespace population

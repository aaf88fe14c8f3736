#include "catalogue.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <sstream>
#include <string>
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

/// One .npz file, whose faults are reported under its name.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path), file_(path, w::Site{}) {
    if (!file_.contains("format_version")) return;
    const double version = number("format_version");
    if (version != format_version) {
      fail("has format_version ", version, ", and this program reads version ", format_version);
    }
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    std::ostringstream message;
    message.precision(10);
    ((message << path_.string() << ": ") << ... << parts);
    throw InputError(message.str());
  }

  bool contains(const std::string& name) const { return file_.contains(name); }

  Array column(const std::string& name) const {
    if (file_.contains(name)) return file_.load(name, {.dtype = w::f64}, w::Site{});
    std::string names;
    for (const std::string& other : file_.names()) names += (names.empty() ? "" : ", ") + other;
    fail("has no column '", name, "'. It holds ", names.empty() ? "nothing" : names);
  }

  double number(const std::string& name) const {
    const Array value = column(name);
    if (value.size() != 1) fail("'", name, "' must be one number, but has shape ", value.shape());
    return value.item<double>();
  }

  /// The four columns, with the shape of `mass_1`, which the caller has loaded.
  Table table(Array mass_1) const {
    if (mass_1.size() == 0) fail("holds no samples: 'mass_1' has shape ", mass_1.shape());
    check_range("mass_1", mass_1, largest);
    const auto checked = [&](const std::string& name, double highest) {
      Array values = column(name);
      if (values.shape() != mass_1.shape()) {
        fail("'", name, "' has shape ", values.shape(), ", but 'mass_1' has ", mass_1.shape());
      }
      check_range(name, values, highest);
      return values;
    };
    return {mass_1, checked("mass_ratio", 1), checked("redshift", largest),
            checked("prior", largest)};
  }

 private:
  static constexpr double largest = std::numeric_limits<double>::max();

  /// Fails at the first value outside (0, highest]. NaN is outside every range.
  void check_range(const std::string& name, const Array& values, double highest) const {
    static const auto first_outside = w::jit([](const Array& x, const Array& limit) {
      return min(where((x > 0) & (x <= limit), x.size(), reshape(w::arange(x.size()), x.shape())));
    });
    const auto position = first_outside(values, highest).item<std::int64_t>();
    if (position == values.size()) return;
    const std::int64_t row = position / values.shape()[-1], place = position % values.shape()[-1];
    const bool matrix = values.ndim() == 2;
    const auto value = (matrix ? values[{row, place}] : values[place]).item<double>();
    fail(name, "[", matrix ? std::to_string(row) + ", " : "", place, "] is ",
         std::isnan(value) ? std::abs(value) : value, ", but must be ",
         highest == 1 ? "above 0 and at most 1" : "positive and finite");
  }

  std::filesystem::path path_;
  w::Npz file_;
};

Table read_events(const Reader& file) {
  Array mass_1 = file.column("mass_1");
  if (mass_1.ndim() != 2) {
    file.fail(
        "events need columns of shape [event, sample], but 'mass_1' has ", mass_1.shape(),
        file.contains("total_generated") ? ". These are injections: are the files swapped?" : "");
  }
  return file.table(std::move(mass_1));
}

std::pair<Table, double> read_injections(const Reader& file) {
  Array mass_1 = file.column("mass_1");
  if (mass_1.ndim() != 1) {
    file.fail("injections need columns with one axis, but 'mass_1' has shape ", mass_1.shape(),
              file.contains("total_generated") ? "" : ". Is this the file of events?");
  }
  const double generated = file.number("total_generated");
  if (!std::isfinite(generated) || generated < static_cast<double>(mass_1.size())) {
    file.fail("total_generated is ", generated, ", but must be finite and at least the ",
              mass_1.size(), " injections that were found");
  }
  return {file.table(std::move(mass_1)), generated};
}

/// NumPy's tile along the last axis.
Table tile(Table table, std::int64_t times) {
  if (times < 1) throw InputError("a catalogue is repeated at least once");
  if (times == 1) return table;
  const auto repeat = [&](const Array& column) {
    w::Shape copies = column.shape(), joined = column.shape();
    copies.insert(column.ndim() - 1, times);
    joined[-1] *= times;
    return reshape(broadcast_to(expand_dims(column, -2), copies), joined);
  };
  return w::tree_map(repeat, table);
}

}  // namespace

Array comoving_distance(const Array& z) {
  Array total = 0.0;
  for (const auto& [node, weight] : legendre) {
    total += weight / hubble(z * ((1 - node) / 2)) + weight / hubble(z * ((1 + node) / 2));
  }
  return hubble_distance / 2 * z * total;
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
    const auto& [m1, q, z, prior] = given;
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

Catalogue make_catalogue(Table events, Table injections, double generated) {
  return {prepare(std::move(events)), prepare(std::move(injections)), generated, make_grid()};
}

Catalogue load_catalogue(const std::filesystem::path& events,
                         const std::filesystem::path& injections, const Repeats& repeats) {
  Table samples = read_events(Reader(events));
  auto [found, generated] = read_injections(Reader(injections));
  return make_catalogue(tile(std::move(samples), repeats.events_times),
                        tile(std::move(found), repeats.injections_times),
                        generated * static_cast<double>(repeats.injections_times));
}

}  // namespace population

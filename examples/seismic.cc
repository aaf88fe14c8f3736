// weir-seismic recovers the wave speeds inside a cube of rock from what its faces have recorded, by
// full-waveform inversion in three dimensions. The budget is far below the gradient's full tape. It
// draws a slice through the true speeds, the first gradient and the recovered speeds side by side.
#include <CLI/CLI.hpp>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numbers>
#include <stdexcept>
#include <string>
#include <utility>

#include "gradient_check.h"
#include "picture.h"
#include "weir/stats/lbfgs.h"
#include "weir/weir.h"

namespace {

namespace w = weir;
using w::all;
using w::Array;
using w::newaxis;
using w::Slice;

constexpr double time_step = 0.45;  // With cells of size 1, stable for speeds up to 1.28.
constexpr double largest_anomaly = 0.2;

struct Options {
  std::int64_t cells = 48;
  int iterations = 12;
  std::string budget = "12MiB";
  std::string picture = "seismic.png";
};

/// The distance of each cell from a point, in a cube that goes from -1 to 1.
Array distances(std::int64_t cells, double x, double y, double z) {
  const Array axis = w::linspace(-1, 1, cells, w::f32);
  return w::sqrt(w::square(axis[{all, newaxis, newaxis}] - x) +
                 w::square(axis[{all, newaxis}] - y) + w::square(axis - z));
}

/// A fast body and a slow one, as differences from a speed of 1.
Array true_anomaly(std::int64_t cells) {
  const auto body = [&](double x, double y) {
    return w::exp(-w::pow(distances(cells, x, y, 0) / 0.25, 4));
  };
  return 0.08 * body(-0.2, -0.22) - 0.06 * body(0.22, 0.2);
}

/// The Ricker wavelet that a source emits, at each step.
Array pulse(std::int64_t cells) {
  const double period = static_cast<double>(cells) / 4;
  const Array time = w::arange(0.0, 1.5 * static_cast<double>(cells), time_step, w::f32);
  const Array phase = w::square(std::numbers::pi * (time / period - 1));
  return (1 - 2 * phase) * w::exp(-phase);
}

/// The Laplacian of the cells that are not on a face.
Array laplacian(const Array& u) {
  const Slice low{0, -2}, in{1, -1}, high{2};
  return u[{low, in, in}] + u[{high, in, in}] + u[{in, low, in}] + u[{in, high, in}] +
         u[{in, in, low}] + u[{in, in, high}] - 6 * u[{in, in, in}];
}

/// What receivers under all six faces record of a shot from the cell `source`.
Array record(const Array& anomaly, const Array& source) {
  const std::int64_t cells = anomaly.shape()[0];
  const Slice in{1, -1}, spaced{4, -4, 4}, faces{2, w::none, cells - 5};
  const Array stiffness = w::square((1 + anomaly[{in, in, in}]) * time_step);
  const auto step = [&](const std::pair<Array, Array>& wave, const Array& emitted) {
    const auto& [now, before] = wave;
    const Array next = 2 * now - before + w::pad(stiffness * laplacian(now), 1);
    const Array heard = w::concatenate({w::ravel(now[{faces, spaced, spaced}]),
                                        w::ravel(now[{spaced, faces, spaced}]),
                                        w::ravel(now[{spaced, spaced, faces}])});
    return std::pair(
        std::pair(w::update_add(next, {source[0], source[1], source[2]}, emitted), now), heard);
  };
  const Array calm = w::zeros_like(anomaly);
  return w::scan(step, std::pair(calm, calm), pulse(cells)).second;
}

void invert(const Options& options) {
  const std::int64_t cells = options.cells;
  const Array corners = w::array({{-1, -1, -1}, {-1, 1, 1}, {1, -1, 1}, {1, 1, -1}});
  const Array sources = cells / 2 + corners * (cells * 3 / 8);
  const Array truth = true_anomaly(cells);
  const auto shoot = [&](const Array& source) { return record(truth, source); };
  const Array observed = w::jit(w::vmap(shoot))(sources);
  const auto energy = w::sum(w::square(observed)).item<double>();

  // The gradient spikes at the sources, so only the speeds well inside may vary.
  const auto tapered = [&](const Array& x) {
    return x * w::sigmoid(20 * (0.7 - distances(cells, 0, 0, 0)));
  };
  const auto misfit = [&](const Array& x) {
    const Array anomaly = tapered(x);
    const auto add_shot = [&](const Array& k, const Array& total) {
      return total + w::sum(w::square(record(anomaly, sources[k]) - observed[k])) / energy;
    };
    return w::fori_loop(0, sources.shape()[0], add_shot, w::zeros({}, w::f32));
  };

  const Array start = w::zeros_like(truth);
  std::cout << "The full tape of one shot would take "
            << w::format_bytes(observed.shape()[1] * truth.nbytes()) << ".\n";
  const auto slope = w::jit(w::grad(misfit), {.memory_limit = w::parse_bytes(options.budget)});
  const std::string plan = slope.plan(start).text();
  std::cout << plan.substr(0, plan.find("Tried:")) << '\n';
  const Array gradient = slope(start), descent = -gradient / w::max(w::abs(gradient));
  check_gradient(w::jit(misfit), start, gradient, 2e-3 * descent, 1e-2);

  // The search itself keeps `history` pairs of models, and a few more.
  constexpr int history = 4;
  w::default_device().set_memory_budget(w::parse_bytes(options.budget) +
                                        (2 * history + 12) * start.size() * sizeof(double));
  const auto fit = w::stats::lbfgs(
      misfit, start, -largest_anomaly, largest_anomaly,
      {.gradient_tolerance = 0, .max_iterations = options.iterations, .history = history});
  const Array found = tapered(fit.minimum);
  const auto error = (w::norm(found - truth) / w::norm(truth)).item<double>();
  std::cout << "After " << fit.iterations << " iterations the misfit is " << fit.value
            << ", and the error of the speeds is " << error << " of what it was.\n";

  const w::Index middle = cells / 2;
  const Array slices =
      w::concatenate({truth[{all, all, middle}] / 0.08, descent[{all, all, middle}],
                      found[{all, all, middle}] / 0.08},
                     1);
  picture::save(options.picture, w::repeat(w::repeat(slices, 6, 0), 6, 1));
  std::cout << "The picture is in " << options.picture << ".\n";
  if (!(error < 0.6))
    throw std::runtime_error("the speeds are not recovered. Try more iterations.");
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Recovers wave speeds in a cube by L-BFGS through the 3-D wave equation.");
  app.add_option("--cells", options.cells, "Cells along each side")
      ->check(CLI::Range(16, 1024))
      ->capture_default_str();
  app.add_option("--iterations", options.iterations, "Iterations of L-BFGS")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--budget", options.budget, "The gradient's memory limit")->capture_default_str();
  app.add_option("--picture", options.picture, "The PNG file to write")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  }
  invert(options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-seismic: " << error.what() << '\n';
  return 1;
}

// weir-navier-stokes lets two-dimensional turbulence decay, and takes the gradient of the final
// energy in the initial vorticity through every step, within a budget. It draws the initial
// vorticity, the final one and the gradient side by side.
#include "navier_stokes.h"

#include <CLI/CLI.hpp>
#include <cstdint>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "gradient_check.h"
#include "picture.h"

namespace navier_stokes {
namespace {

struct Options {
  std::int64_t cells = 128;
  std::int64_t steps = 1000;
  std::string budget = "64MiB";
  std::string picture = "vorticity.png";
};

/// Random eddies, with a root-mean-square vorticity of 3.
Array eddies(std::uint64_t seed, std::int64_t cells) {
  const Wavenumbers k(cells);
  const Array noise = w::random::normal(w::random::key(seed), {cells, cells});
  const Array field = w::irfft2(w::rfft2(noise) * k.squared * w::exp(-k.squared / 20));
  return 3 * field / w::stddev(field);
}

void run(const Options& options) {
  // The step and the viscosity keep the finest grid stable and resolved.
  const double spacing = 1 / static_cast<double>(options.cells);
  const auto outcome = [&](const Array& start) {
    const Array end = evolved(start, options.steps, 0.64 * spacing, 0.128 * spacing);
    return std::pair(energy(end), end);
  };
  const auto final_energy = [&](const Array& start) { return outcome(start).first; };
  const auto slope =
      w::jit(w::grad(final_energy), {.memory_limit = w::parse_bytes(options.budget)});

  const Array start = eddies(0, options.cells);
  const std::string plan = slope.plan(start).text();
  std::cout << plan.substr(0, plan.find("Tried:")) << '\n';
  const Array gradient = slope(start);
  const auto forward = w::jit(outcome);
  const auto [last_energy, end] = forward(start);
  std::cout << "The energy falls from " << energy(start).item<double>() << " to "
            << last_energy.item<double>() << ".\n";

  check_gradient([&](const Array& x) { return forward(x).first; }, start, gradient,
                 1e-5 * eddies(1, options.cells), 1e-5);

  const auto scaled = [](const Array& field) { return field / (2.5 * w::stddev(field)); };
  picture::save(options.picture, w::concatenate({scaled(start), scaled(end), scaled(gradient)}, 1));
  std::cout << "The picture is in " << options.picture << ".\n";
}

}  // namespace
}  // namespace navier_stokes

int main(int argc, char** argv) try {
  navier_stokes::Options options;
  CLI::App app(
      "Takes the gradient of the final energy of 2-D turbulence in its initial vorticity.");
  app.add_option("--cells", options.cells, "Cells along each side")
      ->check(CLI::Range(16, 8192))
      ->capture_default_str();
  app.add_option("--steps", options.steps, "Time steps")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--budget", options.budget, "The gradient's memory limit")->capture_default_str();
  app.add_option("--picture", options.picture, "The PNG file to write")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  }
  if (options.cells % 2 != 0) throw std::runtime_error("the number of cells must be even.");
  navier_stokes::run(options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-navier-stokes: " << error.what() << '\n';
  return 1;
}

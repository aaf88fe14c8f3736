// weir-topology finds the stiffest beam that a given amount of material can make, by the SIMP
// method of Bendsoe and Sigmund. The beam is clamped on the left, and loaded in the middle of its
// right end. Each gradient passes through the assembly of a sparse matrix and an iterative solve.
#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <utility>

#include "gradient_check.h"
#include "picture.h"
#include "weir/weir.h"

namespace {

namespace w = weir;
using w::all;
using w::Array;
using w::newaxis;

struct Options {
  std::int64_t height = 48;
  int iterations = 60;
  double volume = 0.4;
  std::string picture = "beam.png";
};

/// The stiffness of a bilinear square element in plane stress, by Gauss quadrature. Its unknowns
/// are the two displacements of each corner in turn.
Array element_stiffness() {
  constexpr double poisson = 0.3;
  const Array elasticity =
      w::array({{1.0, poisson, 0.0}, {poisson, 1.0, 0.0}, {0.0, 0.0, (1 - poisson) / 2}}) /
      (1 - poisson * poisson);
  const Array x = w::array({-1.0, 1.0, -1.0, 1.0}), y = w::array({-1.0, -1.0, 1.0, 1.0});
  const auto at_point = [&](const Array& px, const Array& py) {
    const Array dx = x * (1 + y * py) / 4, dy = y * (1 + x * px) / 4, zero = w::zeros({4});
    const auto row = [](const Array& u, const Array& v) { return w::ravel(w::stack({u, v}, 1)); };
    const Array strain = w::stack({row(dx, zero), row(zero, dy), row(dy, dx)});
    return w::matmul(w::transpose(strain), w::matmul(elasticity, strain));
  };
  return w::sum(w::vmap(at_point)(x / std::sqrt(3.0), y / std::sqrt(3.0)), 0);
}

/// The unknowns of each element, along the last axis.
Array element_unknowns(const w::Shape& grid) {
  const Array first = w::arange(grid[0] - 1)[{all, newaxis}] * grid[1] + w::arange(grid[1] - 1);
  const Array corners = w::array({0, 0, 1, 1, 0, 0, 1, 1}) + (w::arange(8) >= 4) * grid[1];
  return 2 * (first[{w::ellipsis, newaxis}] + corners) + w::arange(8) % 2;
}

class Beam {
 public:
  explicit Beam(std::int64_t height)
      : grid_{height + 1, 2 * height + 1, 2},
        rows_(element_unknowns(grid_)[{w::ellipsis, newaxis}]),
        pattern_(rows_, w::matrix_transpose(rows_), {grid_.elements(), grid_.elements()}),
        load_(w::ravel(w::update(w::zeros(grid_), {height / 2, -1, 1}, 1))),
        element_(element_stiffness()) {}

  /// The work that the load does. Cubing the density makes half-filled elements uneconomical.
  Array compliance(const Array& density) const {
    const Array modulus = 1e-4 + w::pow(density, 3);
    const Array is_clamped = rows_ % (2 * grid_[1]) < 2;
    const Array element =
        w::where(is_clamped | w::matrix_transpose(is_clamped), w::eye(8), element_);
    const w::SparseMatrix stiffness =
        pattern_.assemble(modulus[{w::ellipsis, newaxis, newaxis}] * element);
    const auto cycle = w::multigrid(stiffness, load_, {.shape = grid_, .component_axis = -1});
    return w::sum(load_ * w::cg(stiffness, load_, cycle, {.rtol = 1e-9}));
  }

 private:
  w::Shape grid_;
  Array rows_;
  w::SparsePattern pattern_;
  Array load_, element_;
};

/// A weighted mean over nearby elements, without which the optimum would be a chequerboard.
Array filtered(const Array& design) {
  const Array offsets = w::arange(-2.0, 3.0);
  const Array weights = w::maximum(2.4 - w::hypot(offsets[{all, newaxis}], offsets), 0);
  return w::convolve(w::pad(design, 2, {.mode = w::PadMode::symmetric}), weights / w::sum(weights),
                     w::ConvolveMode::valid);
}

/// The optimality criteria update. Each element grows with what its material gains, over a price
/// that keeps the volume fixed.
Array improved(const Array& design, const Array& gradient, double volume) {
  const auto at_price = [&](const Array& log_price) {
    const Array wanted = design * w::sqrt(w::maximum(-gradient, 0) * w::exp(-log_price));
    return w::clip(wanted, w::maximum(design - 0.2, 1e-3), w::minimum(design + 0.2, 1));
  };
  const auto excess = [&](const Array& log_price) { return w::mean(at_price(log_price)) - volume; };
  return at_price(w::find_root(excess, -40.0, 40.0));
}

void optimise(const Options& options) {
  const Beam beam(options.height);
  const auto compliance = [&](const Array& design) { return beam.compliance(filtered(design)); };
  const auto with_gradient = w::jit(w::value_and_grad(compliance));
  const auto improve = w::jit(improved);

  Array design = w::full({options.height, 2 * options.height}, options.volume);
  for (int i = 0; i < options.iterations; ++i) {
    const auto [value, gradient] = with_gradient(design);
    if (i % 10 == 0) std::cout << "iteration " << i << ": compliance " << value << '\n';
    design = improve(design, gradient, options.volume);
  }
  const auto [value, gradient] = with_gradient(design);
  std::cout << "The final compliance is " << value << ".\n";
  check_gradient([&](const Array& x) { return with_gradient(x).first; }, design, gradient,
                 1e-4 * w::random::uniform(w::random::key(0), design.shape()), 1e-4);

  picture::save(options.picture, -w::repeat(w::repeat(filtered(design), 6, 0), 6, 1));
  std::cout << "The picture is in " << options.picture << ".\n";
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Finds the stiffest cantilever beam for a given amount of material.");
  app.add_option("--height", options.height, "Elements across the beam, which is twice as long")
      ->check(CLI::Range(4, 2048))
      ->capture_default_str();
  app.add_option("--iterations", options.iterations, "Updates of the design")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--volume", options.volume, "The fraction of the rectangle that is filled")
      ->check(CLI::Range(0.05, 0.95))
      ->capture_default_str();
  app.add_option("--picture", options.picture, "The PNG file to write")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  }
  optimise(options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-topology: " << error.what() << '\n';
  return 1;
}

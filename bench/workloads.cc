// Each workload is written the plain way, and uses the same inputs as the workload of that name in
// peer.py.
#include "workloads.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "population/inputs/inputs.h"
#include "population/model/likelihood.h"
#include "population/parts/parts.h"
#include "reaction.h"
#include "weir/stats.h"
#include "weir/weir.h"

namespace bench {
namespace {

namespace w = weir;
namespace st = weir::stats;
using w::Array;

std::filesystem::path data_folder() {
  const char* const root = std::getenv("WEIR_DATA_DIR");
  return root == nullptr ? "" : root;
}

population::Catalogue load_gwtc3(const population::Repeats& repeats) {
  const auto folder = data_folder() / "gwtc3";
  return population::load_catalogue(folder / "posteriors.npz", folder / "injections.npz", repeats);
}

void gwtc3(const Bench& bench, const population::Repeats& repeats) {
  const auto data = load_gwtc3(repeats);
  const population::Model model = population::default_model();
  const auto log_likelihood = [&](const Array& p, const population::Catalogue& catalogue) {
    return population::log_likelihood(model, p, catalogue);
  };
  const Array published = w::array(model.typical());
  bench.measure("value", log_likelihood, published, data);
  bench.measure("grad", w::value_and_grad(log_likelihood), published, data);
}

void population_small(const Bench& bench) { gwtc3(bench, {}); }

/// 1.7 million samples: a catalogue of today's size.
void population_large(const Bench& bench) {
  gwtc3(bench, {.events_times = bench.size(10, 1), .injections_times = bench.size(26, 2)});
}

/// A short run with short trajectories, since one that converges takes minutes.
void population_nuts(const Bench& bench) {
  const auto data = load_gwtc3({});
  const population::Model binaries = population::default_model({.edge = 1});
  const auto log_likelihood = [&](const Array& p) {
    return population::log_likelihood(binaries, p, data);
  };
  population::Point low, high;
  for (const population::Parameter& parameter : binaries.parameters) {
    low.push_back(parameter.prior.low);
    high.push_back(parameter.prior.high);
  }
  const auto model = [&](st::Model& m) {
    const auto prior = st::uniform(w::array(low), w::array(high));
    m.factor("likelihood", log_likelihood(m.parameter("p", prior)));
  };
  const Array published = w::array(binaries.typical());
  const Array at_start = w::jit(log_likelihood)(published);
  const auto run = [&](const st::NutsOptions& options) {
    (void)st::nuts(model, st::Values{{"p", published}}, options);
    return std::vector{at_start};
  };
  bench.sample({{.chains = 1,
                 .warmup = bench.size(40, 1),
                 .draws = bench.size(20, 1),
                 .mass = st::Mass::dense,
                 .max_depth = bench.size(6, 1),
                 .block = 20},
                run});
}

/// Two chains of 1000 + 1000 iterations, in the non-centred form.
void eight_schools(const Bench& bench) {
  const Array y = w::array({28, 8, -3, 7, -1, 1, 18, 12}, w::f64);
  const Array sigma = w::array({15, 10, 16, 11, 9, 11, 10, 18}, w::f64);
  const auto model = [&](st::Model& m) {
    const Array mu = m.parameter("mu", st::normal(0, 5));
    const Array tau = m.parameter("tau", st::half_cauchy(5));
    const Array z = m.parameter("z", st::normal(0, 1), y.shape());
    m.observe("y", st::normal(mu + tau * z, sigma), y);
  };
  const auto run = [&](const st::NutsOptions& options) -> std::vector<Array> {
    const st::Values draws = st::nuts(model, options).values;
    if (bench.is_tiny()) return {};
    return {w::stack({w::mean(draws["mu"]), w::mean(draws["tau"])})};
  };
  const int length = bench.size(1000, 5);
  bench.sample({{.chains = 2, .warmup = length, .draws = length}, run});
}

void rings(const Bench& bench, double coupling) {
  const auto loss = [coupling](const Array& p, const Array& x0, const Array& forcing) {
    return reaction::loss(p, x0, forcing, coupling);
  };
  const Array p = w::array({1.0, 0.8, 1.2, 0.5}, w::f32);
  const Array x0 = uniform(1, {bench.size(2000, 8), 1000}, w::f32);
  const Array forcing = 0.1 * uniform(2, {bench.size(11, 2), 2}, w::f32);
  bench.measure("value", loss, p, x0, forcing);
  // Coupled rings cannot be tiled, so their tape is stored in full. Measure it under a limit.
  const w::JitOptions options = coupling != 0 ? w::JitOptions{128 * w::MiB} : w::JitOptions{};
  bench.measure_with(options, "grad", w::value_and_grad(loss), p, x0, forcing);
}

void reaction_apart(const Bench& bench) { rings(bench, 0); }
void reaction_coupled(const Bench& bench) { rings(bench, 0.1); }

/// 100,000 steps with a scalar carry.
void garch(const Bench& bench) {
  using Pair = std::pair<Array, Array>;
  const auto log_likelihood = [](const Array& p, const Array& y) {
    const auto step = [&](const Pair& carry, const Array& now) {
      const Array variance = p[1] + p[2] * w::square(carry.second - p[0]) + p[3] * carry.first;
      return std::pair(Pair(variance, now),
                       -0.5 * (w::log(variance) + w::square(now - p[0]) / variance));
    };
    return w::sum(w::scan(step, Pair(1.0, 0.0), y).second);
  };
  bench.measure("grad", w::value_and_grad(log_likelihood), w::array({0.0, 0.1, 0.1, 0.8}),
                uniform(4, {bench.size(100'000, 100)}, w::f64));
}

/// 10,000 Runge-Kutta steps of a two-element state.
void lotka(const Bench& bench) {
  const auto loss = [length = bench.size(10'000, 10)](const Array& p, const Array& z0) {
    const auto rate = [&](const Array& z) {
      return w::stack({(p[0] - p[1] * z[1]) * z[0], (p[3] * z[0] - p[2]) * z[1]});
    };
    const auto step = [&](const Array& z, w::None) {
      constexpr double h = 0.002;
      const Array a = rate(z);
      const Array b = rate(z + h / 2 * a);
      const Array c = rate(z + h / 2 * b);
      const Array next = z + h / 6 * (a + 2 * b + 2 * c + rate(z + h * c));
      return std::pair(next, next[0]);
    };
    return w::mean(w::scan(step, z0, w::none, {.length = length}).second);
  };
  bench.measure("grad", w::value_and_grad(loss), w::array({0.55, 0.028, 0.8, 0.024}),
                w::array({34.0, 5.9}));
}

/// 100 steps of a periodic five-point stencil on 2048 x 2048 cells.
void heat(const Bench& bench) {
  const auto run = [](const Array& x0) {
    const auto step = [](const Array& /*i*/, const Array& x) {
      const Array around =
          w::roll(x, 1, 0) + w::roll(x, 1, 1) + w::roll(x, -1, 0) + w::roll(x, -1, 1);
      return x + 0.2 * (around - 4 * x);
    };
    return w::sum(w::square(w::fori_loop(0, 100, step, x0)));
  };
  bench.measure("value", run, uniform(5, {bench.size(2048, 4), 2048}, w::f32));
}

/// Kernel density of 20,000 points in three dimensions, and its derivative in the bandwidth.
void pairwise(const Bench& bench) {
  const auto loss = [](const Array& h, const Array& queries, const Array& points) {
    const Array distance2 =
        w::sum(w::square(queries[{w::all, w::newaxis}] - points[w::newaxis]), -1);
    return w::sum(w::logsumexp(-distance2 / (2 * h * h), 1));
  };
  const Array x = uniform(3, {bench.size(20'000, 100), 3}, w::f32);
  bench.measure("grad", w::value_and_grad(loss), w::full({}, 0.3, w::f32), x, x);
}

/// A 16-192-192-192-1 network over 65,536 rows, with the gradient in its weights.
void mlp(const Bench& bench) {
  const auto loss = [](const std::vector<Array>& layers, Array x) {
    for (std::size_t i = 0; i + 1 < layers.size(); ++i) x = w::tanh(w::matmul(x, layers[i]));
    return w::mean(w::square(w::matmul(x, layers.back())));
  };
  std::vector<Array> weights;
  for (const w::Shape& shape : {w::Shape{16, 192}, {192, 192}, {192, 192}, {192, 1}}) {
    weights.push_back(0.1 * uniform(10 + weights.size(), shape, w::f32));
  }
  bench.measure("grad", w::value_and_grad(loss), weights,
                uniform(6, {bench.size(65'536, 64), 16}, w::f32));
}

void convert(const Bench& bench) {
  const Array values = uniform(7, {bench.size(1 << 27, 1 << 13)}, w::f32);
  const auto narrow = [](const Array& x) { return w::astype(x, w::bf16); };
  const auto widen_and_sum = [](const Array& x) { return w::sum(w::square(w::astype(x, w::f32))); };
  bench.measure("narrow", narrow, values);
  bench.measure("widen and sum", widen_and_sum, narrow(values));
}

/// Kernels that do little but move memory.
void stream(const Bench& bench) {
  const w::Shape shape{bench.size(1 << 27, 1 << 13)};
  const Array values = uniform(22, shape, w::f32);
  const auto triad = [](const Array& x, const Array& y) { return 2 * x + y; };
  bench.measure("triad", triad, values, uniform(23, shape, w::f32));
  bench.measure(
      "sum", [](const Array& x) { return w::sum(w::abs(x)); }, values);
}

void normal(const Bench& bench) {
  const auto draw = [count = bench.size(1 << 24, 1 << 13)](const Array& key) {
    return w::random::normal(key, {count}, w::f32);
  };
  bench.measure("value", draw, w::random::key(8));
}

/// The fixed cost of calling a compiled function.
void call(const Bench& bench) {
  const auto f = [](const Array& x) { return 2 * x * x; };
  bench.measure("value", f, uniform(9, {10}, w::f64));
}

/// The fixed cost of one operation outside jit.
void eager(const Bench& bench) {
  const Array x = uniform(9, {10}, w::f64);
  bench.measure_plain("multiply", [&] { return x * x; });
  bench.measure_plain("scale", [&] { return 2 * x; });
  bench.measure_plain("sum", [&] { return w::sum(x); });
}

// weir was not tuned on the next three workloads, so they show how well its speed generalises.

/// Eight Gaussians with their own widths, on 200,000 points of the plane.
void mixture(const Bench& bench) {
  struct Components {
    Array logits, means, log_widths;
  };
  const auto log_likelihood = [](const Components& c, const Array& points) {
    const Array z = (points[{w::all, w::newaxis}] - c.means) / w::exp(c.log_widths);
    const Array each = w::sum(-0.5 * w::square(z) - c.log_widths, -1) + w::log_softmax(c.logits, 0);
    return w::sum(w::logsumexp(each, 1));
  };
  const Components at{uniform(30, {8}, w::f64), uniform(31, {8, 2}, w::f64),
                      0.5 * uniform(32, {8, 2}, w::f64)};
  bench.measure("grad", w::value_and_grad(log_likelihood), at,
                uniform(33, {bench.size(200'000, 100), 2}, w::f64));
}

/// A logistic regression of 200,000 rows on 32 features, with an intercept for each of 100 groups.
void regression(const Bench& bench) {
  using Pair = std::pair<Array, Array>;
  const auto log_likelihood = [](const Pair& p, const Array& x, const Array& group,
                                 const Array& y) {
    const Array logits = w::matmul(x, p.first) + p.second[group];
    return w::sum(y * logits - w::logaddexp(0.0, logits));
  };
  const int rows = bench.size(200'000, 100);
  bench.measure("grad", w::value_and_grad(log_likelihood),
                Pair(uniform(34, {32}, w::f64), uniform(35, {100}, w::f64)),
                uniform(36, {rows, 32}, w::f64), w::arange(rows) % 100,
                w::astype(uniform(37, {rows}, w::f64) > 0, w::f64));
}

/// 50 steps of 256 bodies that attract each other, and the gradient in where they start.
void particles(const Bench& bench) {
  using Pair = std::pair<Array, Array>;
  const auto spread = [steps = bench.size(50, 2)](const Array& start) {
    const auto step = [](const Array& /*i*/, const Pair& state) {
      const auto& [x, v] = state;
      const Array apart = x[w::newaxis] - x[{w::all, w::newaxis}];
      const Array r2 = w::sum(w::square(apart), -1, w::keepdims) + 0.01;
      const Array faster = v + 1e-4 * w::sum(apart / (r2 * w::sqrt(r2)), 1);
      return Pair(x + 0.01 * faster, faster);
    };
    return w::sum(w::square(w::fori_loop(0, steps, step, Pair(start, w::zeros_like(start))).first));
  };
  bench.measure("grad", w::value_and_grad(spread), uniform(38, {bench.size(256, 8), 3}, w::f64));
}

void matmul(const Bench& bench) {
  const auto product = [](const Array& a, const Array& b) { return w::matmul(a, b); };
  const int n = bench.size(2048, 128);
  for (const w::DType dtype : {w::f32, w::f64}) {
    bench.measure(w::name_of(dtype), product, uniform(20, {n, n}, dtype),
                  uniform(21, {n, n}, dtype));
  }
}

/// Single operations that are not element by element, and need algorithms of their own on a GPU.
void primitives(const Bench& bench) {
  const int count = bench.size(1 << 22, 1 << 8), places = bench.size(1000, 10);
  const Array values = uniform(40, {count}, w::f64);
  const Array ids = w::arange(count) % places;
  const auto largest = [places](const Array& x, const Array& id) {
    return w::segment_max(x, id, places);
  };
  const auto weighted = [](const Array& p, const Array& id, const Array& x) {
    return w::sum(p[id] * x);
  };
  bench.measure("segment_max", largest, values, ids);
  bench.measure("index grad", w::grad(weighted), uniform(41, {places}, w::f64), ids, values);
  bench.measure(
      "cumsum", [](const Array& x) { return w::cumsum(x); }, values);

  // No index repeats, since JAX does not say which value would win.
  const Array spread = w::arange(count / 4) * 1021 % count;
  const auto overwrite = [](const Array& x, const Array& at, const Array& y) {
    return w::update(x, at, y);
  };
  bench.measure("update", overwrite, values, spread, uniform(42, {count / 4}, w::f64));

  const auto sorted = [](const Array& x) { return w::sort(x); };
  bench.measure("sort", sorted, values);
  bench.measure("sort rows", sorted, w::reshape(values, {32, -1}));

  const int n = bench.size(2048, 8);
  const Array a = uniform(43, {n, n}, w::f64);
  const auto stencil = [](const Array& u) {
    const w::Slice before{0, -2}, inner{1, -1}, after{2};
    return u[{before, inner}] + u[{after, inner}] + u[{inner, before}] + u[{inner, after}] -
           4 * u[{inner, inner}];
  };
  bench.measure(
      "odd length", [](const Array& x) { return 2 * x; }, uniform(44, {count + 1}, w::f32));
  bench.measure(
      "sum", [](const Array& x) { return w::sum(x); }, values);
  bench.measure(
      "sum columns", [](const Array& x) { return w::sum(x, 0); }, a);
  bench.measure(
      "transpose", [](const Array& x) { return x + 2 * w::transpose(x); }, a);
  bench.measure("stencil", stencil, a);
  bench.measure(
      "cholesky", [](const Array& x) { return w::cholesky(x); },
      a + w::transpose(a) + 2 * n * w::eye(n));
}

constexpr Workload table[] = {
    {"population", population_small},
    {"population_large", population_large},
    {"population_nuts", population_nuts},
    {"eight_schools", eight_schools},
    {"reaction", reaction_apart},
    {"reaction_coupled", reaction_coupled},
    {"pairwise", pairwise},
    {"garch", garch},
    {"lotka", lotka},
    {"heat", heat},
    {"mlp", mlp},
    {"convert", convert},
    {"stream", stream},
    {"normal", normal},
    {"call", call},
    {"eager", eager},
    {"matmul", matmul},
    {"mixture", mixture},
    {"regression", regression},
    {"particles", particles},
    {"primitives", primitives},
};

}  // namespace

Array uniform(std::uint64_t seed, const w::Shape& shape, w::DType dtype) {
  return 2 * w::random::uniform(w::random::key(seed), shape, dtype) - 1;
}

std::span<const Workload> workloads() { return table; }

std::vector<Workload> choose(const std::vector<std::string_view>& names) {
  std::vector<Workload> chosen;
  if (names.empty()) chosen.assign(std::begin(table), std::end(table));
  for (const std::string_view name : names) {
    const auto* const found = std::ranges::find(table, name, &Workload::name);
    if (found == std::end(table)) {
      throw std::invalid_argument("no workload '" + std::string(name) +
                                  "'. weir-bench --list names them.");
    }
    chosen.push_back(*found);
  }
  if (data_folder().empty() && std::erase_if(chosen, std::mem_fn(&Workload::reads_data)) > 0) {
    std::cerr
        << "Skipped the population workloads. Set WEIR_DATA_DIR to the folder that holds gwtc3/.\n";
  }
  return chosen;
}

}  // namespace bench

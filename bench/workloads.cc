// Each workload is written the plain way, on the inputs that peer.py gives the one of its name.
#include "workloads.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <vector>

#include "catalogue.h"
#include "model.h"
#include "weir/weir.h"

namespace bench {
namespace {

namespace w = weir;
using w::Array;

/// Uniform on [-1, 1).
Array uniform(std::uint64_t seed, const w::Shape& shape, w::DType dtype) {
  return 2 * w::random::uniform(w::random::key(seed), shape, dtype) - 1;
}

void gwtc3(const Bench& bench, const population::Repeats& repeats) {
  const char* const root = std::getenv("WEIR_DATA_DIR");
  if (root == nullptr || *root == '\0') {
    std::cerr
        << "Skipped a population workload. Set WEIR_DATA_DIR to the folder that holds gwtc3/.\n";
    return;
  }
  const auto folder = std::filesystem::path(root) / "gwtc3";
  const auto data =
      population::load_catalogue(folder / "posteriors.npz", folder / "injections.npz", repeats);
  const auto log_likelihood = [](const Array& p, const population::Catalogue& catalogue) {
    return population::log_likelihood(p, catalogue, {});
  };
  const Array published = w::array(std::span(population::published));
  bench.measure("value", log_likelihood, published, data);
  bench.measure("grad", w::value_and_grad(log_likelihood), published, data);
}

void population_small(const Bench& bench) { gwtc3(bench, {}); }

/// 1.7 million samples: a catalogue of today's size.
void population_large(const Bench& bench) {
  gwtc3(bench, {.events_times = 10, .injections_times = 26});
}

/// Kernel density of 20,000 points in three dimensions, and its slope in the bandwidth.
void pairwise(const Bench& bench) {
  const auto loss = [](const Array& h, const Array& queries, const Array& points) {
    const Array distance2 =
        w::sum(w::square(queries[{w::all, w::newaxis}] - points[w::newaxis]), -1);
    return w::sum(w::logsumexp(-distance2 / (2 * h * h), 1));
  };
  const Array x = uniform(3, {20'000, 3}, w::f32);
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
  bench.measure("grad", w::value_and_grad(loss), weights, uniform(6, {65'536, 16}, w::f32));
}

void convert(const Bench& bench) {
  const Array values = uniform(7, {1 << 27}, w::f32);
  const auto narrow = [](const Array& x) { return w::astype(x, w::bf16); };
  const auto widen_and_sum = [](const Array& x) { return w::sum(w::square(w::astype(x, w::f32))); };
  bench.measure("narrow", narrow, values);
  bench.measure("widen and sum", widen_and_sum, narrow(values));
}

void normal(const Bench& bench) {
  const auto draw = [](const Array& key) { return w::random::normal(key, {1 << 24}, w::f32); };
  bench.measure("value", draw, w::random::key(8));
}

/// The fixed cost of calling a compiled function.
void call(const Bench& bench) {
  const auto f = [](const Array& x) { return 2 * x * x; };
  bench.measure("value", f, uniform(9, {10}, w::f64));
}

void matmul(const Bench& bench) {
  const auto product = [](const Array& a, const Array& b) { return w::matmul(a, b); };
  for (const w::DType dtype : {w::f32, w::f64}) {
    bench.measure(w::name_of(dtype), product, uniform(20, {2048, 2048}, dtype),
                  uniform(21, {2048, 2048}, dtype));
  }
}

constexpr Workload table[] = {
    {"population", population_small},
    {"population_large", population_large},
    {"pairwise", pairwise},
    {"mlp", mlp},
    {"convert", convert},
    {"normal", normal},
    {"call", call},
    {"matmul", matmul},
};

}  // namespace

std::span<const Workload> workloads() { return table; }

}  // namespace bench

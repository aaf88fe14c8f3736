// weir-bench-by-hand WORKLOAD prints lines like those of weir-bench, for hand-written loops. The
// workload `limits` measures the machine's peak bandwidth and arithmetic. Its results are the bytes
// or operations of one call.
#include <barrier>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <thread>

#include "hand_loops.h"
#include "measure.h"
#include "population/inputs/inputs.h"
#include "population/parts/parts.h"
#include "weir/weir.h"
#include "workloads.h"

namespace bench {
namespace {

namespace w = weir;
using w::Array;

/// Calls part(first, last) for an equal part of [0, count) on each thread, and adds the results.
double in_parallel(std::size_t count, const std::function<double(std::size_t, std::size_t)>& part) {
  const auto threads = static_cast<std::size_t>(w::num_threads());
  std::vector<double> results(threads);
  const auto work = [&](std::size_t k) {
    results[k] = part(count * k / threads, count * (k + 1) / threads);
  };
  {
    std::vector<std::jthread> others(threads - 1);
    for (std::size_t k = 1; k < threads; ++k) others[k - 1] = std::jthread(work, k);
    work(0);
  }
  return std::reduce(results.begin(), results.end());
}

void limits(const Bench& bench) {
  constexpr std::size_t count = std::size_t{1} << 27;
  constexpr double operations = 4e9;
  const std::vector<float> x(count, 1), y(count, 2);
  std::vector<float> out(count);
  const auto measure = [&](const char* name, double amount, const auto& part) {
    bench.measure_plain(
        name, [&] { return Array(std::isfinite(in_parallel(count, part)) ? amount : 0); });
  };
  const auto share = [](std::size_t first, std::size_t last) {
    return operations * static_cast<double>(last - first) / count;
  };
  measure("Reading, GB/s", 4.0 * count, [&](std::size_t first, std::size_t last) {
    return hand::sum(std::span(x).subspan(first, last - first));
  });
  measure("Two reads and a write, GB/s", 12.0 * count, [&](std::size_t first, std::size_t last) {
    hand::triad(std::span(x).subspan(first), std::span(y).subspan(first),
                std::span(out).subspan(first, last - first));
    return out[first];
  });
  measure("f32, GFLOP/s", operations, [&](std::size_t first, std::size_t last) {
    return hand::multiply_and_add<float>(share(first, last));
  });
  measure("f64, GFLOP/s", operations, [&](std::size_t first, std::size_t last) {
    return hand::multiply_and_add<double>(share(first, last));
  });
}

hand::Samples columns_of(const population::Samples& s) {
  const auto all = [](const Array& x) { return x.to_vector<double>(); };
  return {all(s.m1),   all(s.m2),    all(s.log_m1),   all(s.log_m2),          all(s.log1p_z),
          all(s.base), all(s.valid), all(s.fraction), s.cell.to_vector<int>()};
}

void gwtc3(const Bench& bench) {
  const char* const root = std::getenv("WEIR_DATA_DIR");
  const auto folder = std::filesystem::path(root != nullptr ? root : "") / "gwtc3";
  const auto data =
      population::load_catalogue(folder / "posteriors.npz", folder / "injections.npz");
  const hand::Samples events = columns_of(data.events), found = columns_of(data.injections);
  const auto m = data.grid.m.to_vector<double>(), z = data.grid.z.to_vector<double>();
  const auto log_dvc_dz = data.grid.log_dvc_dz.to_vector<double>();
  const auto count = static_cast<std::size_t>(event_count(data)), length = events.m1.size() / count;
  const auto generated = data.generated.item<double>();
  std::array<double, 9> published{};
  std::ranges::copy(population::default_model().typical(), published.begin());
  bench.measure_plain("value", [&] {
    const hand::Population model(published, m, z, log_dvc_dz);
    std::atomic<double> detected = 0;
    const double logs = in_parallel(count, [&](std::size_t first, std::size_t last) {
      double total = 0;
      for (std::size_t e = first; e < last; ++e)
        total += std::log(model.weigh(events, e * length, (e + 1) * length) /
                          static_cast<double>(length));
      detected +=
          model.weigh(found, found.m1.size() * first / count, found.m1.size() * last / count);
      return total;
    });
    return Array(logs - static_cast<double>(count) * std::log(detected / generated));
  });
}

void heat(const Bench& bench) {
  constexpr std::size_t size = 2048;
  const auto start = uniform(5, {size, size}, w::f32).to_vector<float>();
  std::vector<float> even(start.size()), odd(start.size());
  bench.measure_plain("value", [&] {
    std::barrier step_done(w::num_threads());
    return Array(in_parallel(size, [&](std::size_t first, std::size_t last) {
      const float* x = start.data();
      for (int step = 0; step < 100; ++step) {
        float* next = (step % 2 == 0 ? even : odd).data();
        hand::heat_step(x, next, size, first, last);
        step_done.arrive_and_wait();
        x = next;
      }
      return std::transform_reduce(x + first * size, x + last * size, x + first * size, 0.0);
    }));
  });
}

void lotka(const Bench& bench) {
  bench.measure_plain("grad", [] {
    const auto all = hand::lotka({0.55, 0.028, 0.8, 0.024}, {34.0, 5.9}, 10'000);
    return std::pair(Array(all[0]), w::array(std::span(all).subspan(1)));
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::map<std::string_view, void (*)(const bench::Bench&)> known = {
      {"limits", bench::limits},
      {"population", bench::gwtc3},
      {"heat", bench::heat},
      {"lotka", bench::lotka}};
  if (argc != 2 || !known.contains(argv[1])) {
    throw std::invalid_argument("it takes one of limits, population, heat and lotka.");
  }
  known.at(argv[1])(bench::Timer(argv[1], bench::Sizes::full));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-bench-by-hand: " << error.what() << '\n';
  return 1;
}

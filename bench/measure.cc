#include "measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <limits>
#include <ostream>

#include "weir/weir.h"

namespace bench {
namespace {

namespace w = weir;

// As in peer.py.
constexpr std::int64_t leading_count = 9;
constexpr double seconds_per_variant = 2;

/// Reading the clock takes tens of nanoseconds, so calls shorter than this are timed in batches.
constexpr double shortest_sample_s = 1e-4;

template <class Action>
double seconds(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int times_that_fit(double part, double whole, double least) {
  return static_cast<int>(std::clamp(whole / part, least, 2000.0));
}

double median_seconds(const std::function<void()>& call) {
  const double estimate = seconds(call);
  const int batch = times_that_fit(estimate, shortest_sample_s, 1);
  std::vector<double> times(times_that_fit(estimate * batch, seconds_per_variant, 3));
  for (double& time : times) {
    time = seconds([&] {
      for (int i = 0; i < batch; ++i) call();
    });
  }
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2 / batch;
}

/// Writes the first elements as a JSON list, with null for those that are not finite.
void print_leading(std::ostream& out, const w::Array& x) {
  const w::Array leading = w::reshape(x, {-1})[w::Slice{0, std::min(x.size(), leading_count)}];
  const char* separator = "";
  out << '[';
  for (const double value : leading.to_vector<double>()) {
    out << std::exchange(separator, ", ");
    std::isfinite(value) ? out << value : out << "null";
  }
  out << ']';
}

}  // namespace

void Bench::report(std::string_view variant, const Job& job) const {
  std::size_t temporary_bytes = 0;
  w::release_caches();
  const double plan_s = seconds([&] { temporary_bytes = job.plan().temporary_bytes(); });

  std::vector<w::Array> results;
  w::release_caches();
  const double first_call_s = seconds([&] { results = job.first_call(); });
  const double run_s = median_seconds(job.call);

  std::cout.precision(std::numeric_limits<double>::max_digits10);
  std::cout << R"({"workload": ")" << workload_ << R"(", "variant": ")" << variant
            << R"(", "threads": )" << w::num_threads() << R"(, "run_s": )" << run_s
            << R"(, "first_call_s": )" << first_call_s << R"(, "plan_s": )" << plan_s
            << R"(, "temporary_bytes": )" << temporary_bytes << R"(, "leading_values": [)";
  const char* separator = "";
  for (const w::Array& result : results) {
    print_leading(std::cout << std::exchange(separator, ", "), result);
  }
  std::cout << "]}\n" << std::flush;
}

}  // namespace bench

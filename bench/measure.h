// Timing a compiled function, and printing the result as one line of JSON.
#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/jit.h"
#include "weir/plan.h"
#include "weir/tree.h"

namespace bench {

/// One variant of a workload, with its arguments bound.
struct Job {
  std::function<weir::Plan()> plan;
  std::function<std::vector<weir::Array>()> first_call;
  std::function<void()> call;  ///< Drops the results, so that flattening them is not timed.
};

class Bench {
 public:
  explicit Bench(std::string_view workload) : workload_(workload) {}

  Bench with(const weir::JitOptions& options) const {
    Bench other = *this;
    other.options_ = options;
    return other;
  }

  template <class F, class... Args>
  void measure(std::string_view variant, F f, const Args&... args) const {
    // Two compilations, so that the first call does not find the trace that planning left.
    const auto planned = weir::jit(f, options_);
    const auto compiled = weir::jit(std::move(f), options_);
    report(variant, {.plan = [&] { return planned.plan(args...); },
                     .first_call = [&] { return weir::tree_leaves(compiled(args...)); },
                     .call = [&] { (void)compiled(args...); }});
  }

 private:
  void report(std::string_view variant, const Job& job) const;

  std::string_view workload_;
  weir::JitOptions options_;
};

}  // namespace bench

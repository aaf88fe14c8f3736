// Timing a workload on the default device, and printing a line of JSON for each variant.
#pragma once

#include <string_view>

#include "bench.h"

namespace bench {

class Timer : public Bench {
 public:
  using Bench::Bench;

  /// The variant "run" is the whole of it, and "step" is a leapfrog step after the first block.
  void sample(const Sampling& sampling) const override;

 private:
  void report(std::string_view variant, const Job& job) const override;
};

}  // namespace bench

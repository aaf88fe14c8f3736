// Fourier transforms, on one thread and in the plan's scratch.
#pragma once

#include <memory>

#include "backends/cpu/frame.h"
#include "scheduler/plan.h"

namespace weir::cpu_backend {

/// One step of a plan, with its tables of roots of unity. Those grow with the square root of a long
/// transform's length.
class FftRunner {
 public:
  virtual ~FftRunner() = default;
  virtual void run(const Frame& frame) const = 0;
};

std::unique_ptr<const FftRunner> make_fft_runner(const scheduler::FftCall& call,
                                                 const scheduler::Block& block);

}  // namespace weir::cpu_backend

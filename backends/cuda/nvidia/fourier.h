// Fourier transforms through cuFFT.
#pragma once

#include <cstddef>

#include "backends/cuda/nvidia/library_arguments.h"

namespace weir::cuda_backend {

/// A cuFFT plan that has no work area of its own. The context in which it was made must be current
/// when it is used or destroyed, and it must outlive the work that it has queued.
class FourierPlan {
 public:
  explicit FourierPlan(const FourierCall& call);
  FourierPlan(const FourierPlan&) = delete;
  FourierPlan& operator=(const FourierPlan&) = delete;
  ~FourierPlan();

  std::size_t workspace_bytes() const { return workspace_bytes_; }

  void run(const LibraryArguments& arguments, CUstream stream) const;

 private:
  FourierCall call_;
  int handle_ = 0;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace weir::cuda_backend

// Factorisations and decompositions of large matrices through cuSOLVER.
#pragma once

#include <cstddef>
#include <span>

#include "backends/cuda/nvidia/library_arguments.h"

struct cusolverDnContext;
struct cusolverDnParams;

namespace weir::cuda_backend {

/// A cuSOLVER handle for the current context. It lives as long as the process.
class Solver {
 public:
  struct Workspace {
    std::size_t device_bytes = 0, host_bytes = 0;
  };

  Solver();

  Workspace workspace(const SolverCall& call) const;

  /// The call may wait for the stream, so the stream must not be capturing. Both workspaces must
  /// last until the stream has run the call.
  void run(const SolverCall& call, const LibraryArguments& arguments,
           std::span<std::byte> host_workspace, CUstream stream) const;

 private:
  cusolverDnContext* handle_ = nullptr;
  cusolverDnParams* options_ = nullptr;
};

}  // namespace weir::cuda_backend

// Runs or captures the calls that one program makes of cuBLAS, cuSOLVER and cuFFT.
#pragma once

#include <cstddef>
#include <exception>
#include <map>
#include <optional>
#include <span>

#include "backends/cuda/codegen/program.h"
#include "backends/cuda/gpu_context.h"
#include "backends/cuda/nvidia/fourier.h"

namespace weir::cuda_backend {

/// A call cannot be part of a graph. From now on, LibraryCalls::leaves_graphs is true for it.
struct CaptureRefused : std::exception {};

/// Every member must be called under a GpuContext::Entry.
class LibraryCalls {
 public:
  /// Loads the libraries that the nodes call, and asks them what workspace they need. Nothing has
  /// been queued yet, so a failure here leaves the program's arguments as they were.
  LibraryCalls(GpuContext& gpu, std::span<const Node> nodes);

  /// The largest workspace that a library needs and the plan has not reserved, or 0.
  std::size_t overflow_bytes() const { return overflow_bytes_; }

  /// Takes the addresses for the following calls from a run of the program. `overflow` has
  /// overflow_bytes().
  void bind(const backend::Call& run, std::byte* overflow);

  LibraryArguments arguments(const LibraryNode& node) const;

  /// Whether a node is, or is a loop that contains, a call that the host must make itself.
  bool leaves_graphs(const Node& node) const;

  void run(const LibraryNode& node);

  /// Returns a graph that a conditional body may hold, or throws CaptureRefused.
  GraphHandle capture(const LibraryNode& node);

 private:
  struct Prepared {
    Solver::Workspace needed;
    std::optional<FourierPlan> plan;
    bool leaves_graphs = false;
  };

  void prepare(std::span<const Node> nodes);
  void prepare(const LibraryNode& node);
  void enqueue(const LibraryNode& node, CUstream stream);

  GpuContext& gpu_;
  std::map<const LibraryNode*, Prepared> prepared_;
  std::size_t overflow_bytes_ = 0;
  const backend::Call* run_ = nullptr;
  std::byte* overflow_ = nullptr;
};

}  // namespace weir::cuda_backend

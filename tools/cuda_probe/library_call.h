// What the probes of cuBLAS, cuSOLVER and cuFFT share.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "tools/cuda_probe/probe.h"

namespace probe {

inline std::byte* pointer_to(const Memory& memory) {
  return reinterpret_cast<std::byte*>(memory.address);  // NOLINT(performance-no-int-to-ptr)
}

void upload(const Rig& rig, std::byte* to, std::span<const std::byte> bytes);

/// Captures what a call queues on the rig's stream.
GraphHandle capture_call(const Rig& rig, const std::function<void()>& call);

/// Reports the kinds of a graph's nodes, and returns whether the backend takes them all.
bool report_nodes(const std::string& title, CUgraph graph);

/// Runs a call in a nested loop of a graph, or directly if it cannot be in one, and returns how
/// many times it has run.
int run_as_the_backend(const Rig& rig, const std::string& title, const std::function<void()>& call);

/// A graph that has a child graph in a loop within a loop.
class NestedLoop {
 public:
  static constexpr int runs = 6;

  NestedLoop(const Rig& rig, CUgraph child);

  /// Runs the child `runs` times, and waits.
  void launch() const;

  CUresult update(CUgraph child) const;

 private:
  const Rig& rig_;
  GraphHandle graph_ = make_graph();
  CUgraphNode child_ = nullptr;
  GraphExec executable_;
};

}  // namespace probe

// Builds a CUDA graph from a program's nodes, with a conditional node for each loop.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "backends/cuda/codegen/program.h"
#include "backends/cuda/gpu_context.h"
#include "backends/cuda/library_calls.h"

namespace weir::cuda_backend {

/// The per-call values that a Launch needs.
struct Binding {
  std::span<const CUfunction> functions;
  std::span<const std::uint64_t> table;
  LibraryCalls& libraries;

  /// The result points to `argument`, which this sets, so `argument` must outlive the result.
  CUDA_KERNEL_NODE_PARAMS parameters(const Launch& launch, void*& argument) const;
};

/// The end of a graph that is being built: its last group of nodes, and the group that they follow.
struct Frontier {
  std::vector<CUgraphNode> before, nodes;

  void start_group() { before = std::exchange(nodes, {}); }
};

/// Every member must be called under a GpuContext::Entry.
class Graph {
 public:
  /// Throws DeviceError if the driver refuses the graph, and CaptureRefused if a library call
  /// cannot be in one. No node may need the host.
  Graph(GpuContext& gpu, std::span<const Node> nodes, const Binding& binding);

  /// Library calls have their addresses built in, whereas kernels read theirs from the table. This
  /// captures again each call whose addresses have changed. It returns false if the driver cannot
  /// update the graph, which must then be built again, and it may throw CaptureRefused.
  bool update(const Binding& binding);

  void launch(const Binding& binding) const;

 private:
  struct CapturedCall {
    CUgraphNode node;
    const LibraryNode* call;
    LibraryArguments arguments;
  };

  void add_nodes(CUgraph graph, std::span<const Node> nodes, const Binding& binding,
                 Frontier& last);
  void add_loop(CUgraph graph, const LoopNode& loop, const Binding& binding, Frontier& last);
  void add_library_call(CUgraph graph, const LibraryNode& call, const Binding& binding,
                        Frontier& last);

  GpuContext& gpu_;
  GraphHandle graph_;  // Kept because its nodes identify the executable's nodes.
  GraphExec executable_;
  std::vector<std::pair<CUgraphNode, const Launch*>> table_fillers_;
  std::vector<CapturedCall> captured_;
};

}  // namespace weir::cuda_backend

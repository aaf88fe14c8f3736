#include "backends/cuda/library_calls.h"

#include <algorithm>
#include <vector>

#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

using scheduler::gpu::workspace_alignment;

/// Throws unless the graph has only the kinds of nodes that a conditional body allows.
void check_node_types(CUgraph graph) {
  std::size_t count = 0;
  driver().cuGraphGetNodes(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) driver().cuGraphGetNodes(graph, nodes.data(), &count);
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    driver().cuGraphNodeGetType(node, &type);
    if (type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_MEMSET &&
        type != CU_GRAPH_NODE_TYPE_MEMCPY && type != CU_GRAPH_NODE_TYPE_EMPTY) {
      core::fail<DeviceError>("the library made a node of type ", static_cast<int>(type), ".");
    }
  }
}

}  // namespace

LibraryCalls::LibraryCalls(GpuContext& gpu, std::span<const Node> nodes) : gpu_(gpu) {
  prepare(nodes);
}

void LibraryCalls::prepare(std::span<const Node> nodes) {
  for (const Node& node : nodes) {
    if (const auto* loop = std::get_if<LoopNode>(&node.action)) prepare(loop->body);
    if (const auto* call = std::get_if<LibraryNode>(&node.action)) prepare(*call);
  }
}

void LibraryCalls::prepare(const LibraryNode& node) {
  Prepared& prepared = prepared_[&node];
  std::visit(core::Overloaded{[&](const BlasCall&) { (void)gpu_.blas(); },
                              [&](const SolverCall& call) {
                                prepared.needed = gpu_.solver().workspace(call);
                                // NVIDIA does not promise that cuSOLVER can be captured.
                                prepared.leaves_graphs = true;
                              },
                              [&](const FourierCall& call) {
                                prepared.needed = {prepared.plan.emplace(call).workspace_bytes()};
                              }},
             node.call);
  const std::size_t needed = prepared.needed.device_bytes;
  if (needed <= node.workspace_bytes) return;
  overflow_bytes_ = std::max(overflow_bytes_, needed + workspace_alignment);
  gpu_.note_library(core::cat(prepared.plan ? "cuFFT" : "cuSOLVER", " needed a workspace of ",
                              format_bytes(needed), " where a plan had reserved ",
                              format_bytes(node.workspace_bytes),
                              ", so calls exceed that plan's peak."));
}

void LibraryCalls::bind(const backend::Call& run, std::byte* overflow) {
  run_ = &run;
  overflow_ = overflow;
}

LibraryArguments LibraryCalls::arguments(const LibraryNode& node) const {
  const auto resolve = [&](const HostAddress& at) {
    return (at.external == HostAddress::arena ? run_->arena : run_->addresses[at.external]) +
           at.offset;
  };
  LibraryArguments found{{}, resolve(node.workspace), node.workspace_bytes};
  for (const HostAddress& operand : node.operands) found.operands.push_back(resolve(operand));
  if (const std::size_t needed = prepared_.at(&node).needed.device_bytes;
      needed > node.workspace_bytes) {
    found.workspace = overflow_;
    found.workspace_bytes = needed;
  }
  found.workspace += -device_address(found.workspace) % workspace_alignment;
  return found;
}

bool LibraryCalls::leaves_graphs(const Node& node) const {
  if (prepared_.empty()) return false;
  if (const auto* loop = std::get_if<LoopNode>(&node.action))
    return std::ranges::any_of(loop->body, [&](const Node& step) { return leaves_graphs(step); });
  const auto* call = std::get_if<LibraryNode>(&node.action);
  return call != nullptr && prepared_.at(call).leaves_graphs;
}

void LibraryCalls::enqueue(const LibraryNode& node, CUstream stream) {
  const Prepared& prepared = prepared_.at(&node);
  const auto solve = [&](const SolverCall& call) {
    const std::size_t bytes = prepared.needed.host_bytes;
    if (bytes == 0) return gpu_.solver().run(call, arguments(node), {}, stream);
    const core::Allocation host(
        cpu(), bytes, {{u8, {bytes}}, core::current_caller().site, "cuSOLVER's workspace"});
    gpu_.solver().run(call, arguments(node), {host.data(), bytes}, stream);
    gpu_.drain();
  };
  std::visit(core::Overloaded{
                 [&](const BlasCall& call) { gpu_.blas().run(call, arguments(node), stream); },
                 solve, [&](const FourierCall&) { prepared.plan->run(arguments(node), stream); }},
             node.call);
}

void LibraryCalls::run(const LibraryNode& node) { enqueue(node, gpu_.queue()); }

// Each call is captured into a separate graph, because a capture that fails inside a conditional
// body is known to crash some drivers.
GraphHandle LibraryCalls::capture(const LibraryNode& node) try {
  CUstream stream = gpu_.side_stream();
  CUgraph captured = nullptr;
  driver().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    enqueue(node, stream);
  } catch (...) {
    (void)driver().cuStreamEndCapture.raw(stream, &captured);
    const GraphHandle discarded(captured);
    throw;
  }
  driver().cuStreamEndCapture(stream, &captured);
  GraphHandle graph(captured);
  check_node_types(captured);
  return graph;
} catch (const DeviceError& refusal) {
  // If the error is not specific to capturing, making the call directly raises it again.
  prepared_.at(&node).leaves_graphs = true;
  gpu_.note_library(core::cat("A library call runs outside its graph: ", refusal.what()));
  throw CaptureRefused();
}

}  // namespace weir::cuda_backend

#include "tools/cuda_probe/library_call.h"

#include <cstring>
#include <map>
#include <vector>

namespace probe {
namespace {

std::string name_of(CUgraphNodeType type) {
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return "kernel";
    case CU_GRAPH_NODE_TYPE_MEMSET: return "memset";
    case CU_GRAPH_NODE_TYPE_EMPTY: return "empty";
    case CU_GRAPH_NODE_TYPE_MEMCPY: return "memcpy";
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return "alloc";
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return "free";
    default: return cat("of type ", static_cast<int>(type));
  }
}

}  // namespace

bool report_nodes(const std::string& title, CUgraph graph) {
  std::size_t count = 0;
  driver().cuGraphGetNodes(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) driver().cuGraphGetNodes(graph, nodes.data(), &count);
  std::map<std::string, int> counts;
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    driver().cuGraphNodeGetType(node, &type);
    ++counts[name_of(type)];
  }
  std::string text;
  for (const auto& [name, n] : counts) text += cat(text.empty() ? "" : ", ", n, ' ', name);
  fact(title + ": nodes", text);
  for (const char* taken : {"kernel", "memset", "memcpy", "empty"}) counts.erase(taken);
  rule(title + ": has only nodes that the backend takes", counts.empty() ? "yes" : "no");
  return counts.empty();
}

GraphHandle capture_call(const Rig& rig, const std::function<void()>& call) {
  CUgraph graph = nullptr;
  driver().cuStreamBeginCapture(rig.stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    call();
  } catch (...) {
    (void)driver().cuStreamEndCapture.raw(rig.stream(), &graph);
    const GraphHandle discarded(graph);
    throw;
  }
  driver().cuStreamEndCapture(rig.stream(), &graph);
  return GraphHandle(graph);
}

int run_as_the_backend(const Rig& rig, const std::string& title,
                       const std::function<void()>& call) {
  GraphHandle child;
  try {
    child = capture_call(rig, call);
  } catch (const weir::DeviceError& refusal) {
    fact(title + ": cannot be captured", refusal.what());
  }
  if (child == nullptr || !report_nodes(title, child.get())) {
    call();
    return 1;
  }
  NestedLoop(rig, child.get()).launch();
  return NestedLoop::runs;
}

void upload(const Rig& rig, std::byte* to, std::span<const std::byte> bytes) {
  const Pinned copy(bytes.size());
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  driver().cuMemcpyHtoDAsync(device_address(to), copy.data(), bytes.size(), rig.stream());
  rig.wait();
}

NestedLoop::NestedLoop(const Rig& rig, CUgraph child) : rig_(rig) {
  Chain chain{graph_.get()};
  CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_GRAPH);
  node.graph.graph = child;
  rig.add_loop(chain, 0, 2, [&](Chain& outer) {
    rig.add_loop(outer, 1, runs / 2, [&](Chain& inner) {
      inner.append(node);
      child_ = inner.last;
    });
  });
  executable_ = instantiate(graph_.get());
}

void NestedLoop::launch() const {
  driver().cuGraphLaunch(executable_.get(), rig_.stream());
  rig_.wait();
}

CUresult NestedLoop::update(CUgraph child) const {
  return driver().cuGraphExecChildGraphNodeSetParams.raw(executable_.get(), child_, child);
}

}  // namespace probe

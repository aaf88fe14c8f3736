// Each graph is a chain of groups of nodes, and the nodes of a group are parallel branches. A loop
// is
//
//   decide(starting) -> WHILE { body... -> decide }
//
// The first `decide` is needed because CUDA does not reset a condition when an outer loop repeats.
// The second is part of the body's last kernel where it can be.
#include "backends/cuda/graph.h"

#include <cstring>

namespace weir::cuda_backend {
namespace {

/// The driver requires the bytes that a node does not use to be zero.
CUgraphNodeParams node_of(CUgraphNodeType type) {
  CUgraphNodeParams node;
  std::memset(&node, 0, sizeof node);
  node.type = type;
  return node;
}

void append(CUgraph graph, CUgraphNodeParams& node, Frontier& last) {
  driver().cuGraphAddNode(&last.nodes.emplace_back(), graph, last.before.data(), nullptr,
                          last.before.size(), &node);
}

void add_launch(CUgraph graph, const Launch& launch, const Binding& binding, Frontier& last) {
  void* argument = nullptr;
  const CUDA_KERNEL_NODE_PARAMS kernel = binding.parameters(launch, argument);
  CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_KERNEL);
  node.kernel.func = kernel.func;
  node.kernel.gridDimX = kernel.gridDimX;
  node.kernel.blockDimX = kernel.blockDimX;
  node.kernel.gridDimY = kernel.gridDimY;
  node.kernel.gridDimZ = node.kernel.blockDimY = node.kernel.blockDimZ = 1;
  node.kernel.kernelParams = kernel.kernelParams;
  append(graph, node, last);
}

}  // namespace

CUDA_KERNEL_NODE_PARAMS Binding::parameters(const Launch& launch, void*& argument) const {
  const std::uint64_t* words = launch.first_slot ? &table[*launch.first_slot] : launch.words.data();
  argument = const_cast<std::uint64_t*>(words);
  CUDA_KERNEL_NODE_PARAMS kernel{};
  kernel.func = functions[launch.kernel];
  kernel.gridDimX = static_cast<unsigned>(launch.blocks);
  kernel.blockDimX = static_cast<unsigned>(launch.threads);
  kernel.gridDimY = static_cast<unsigned>(launch.instances);
  kernel.gridDimZ = kernel.blockDimY = kernel.blockDimZ = 1;
  kernel.kernelParams = &argument;
  return kernel;
}

Graph::Graph(GpuContext& gpu, std::span<const Node> nodes, const Binding& binding)
    : gpu_(gpu), graph_(make<GraphHandle>(driver().cuGraphCreate, 0U)) {
  Frontier last;
  add_nodes(graph_.get(), nodes, binding, last);
  executable_ = make<GraphExec>(driver().cuGraphInstantiateWithFlags, graph_.get(), 0ULL);
}

void Graph::add_nodes(CUgraph graph, std::span<const Node> nodes, const Binding& binding,
                      Frontier& last) {
  for (const Node& node : nodes) {
    if (!node.is_concurrent) last.start_group();
    if (const auto* launch = std::get_if<Launch>(&node.action)) {
      add_launch(graph, *launch, binding, last);
      if (launch->first_slot) table_fillers_.emplace_back(last.nodes.back(), launch);
    } else if (const auto* loop = std::get_if<LoopNode>(&node.action)) {
      add_loop(graph, *loop, binding, last);
    } else {
      add_library_call(graph, std::get<LibraryNode>(node.action), binding, last);
    }
  }
}

void Graph::add_loop(CUgraph graph, const LoopNode& loop, const Binding& binding, Frontier& last) {
  CUgraphConditionalHandle condition = 0;
  driver().cuGraphConditionalHandleCreate(&condition, graph, gpu_.context(), 0U, 0U);
  Launch decide = loop.decide;
  decide.words = {condition, static_cast<std::uint64_t>(Decision::start), 0};
  add_launch(graph, decide, binding, last);
  last.start_group();

  CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_CONDITIONAL);
  node.conditional.handle = condition;
  node.conditional.type = CU_GRAPH_COND_TYPE_WHILE;
  node.conditional.size = 1;
  node.conditional.ctx = gpu_.context();
  append(graph, node, last);

  CUgraph body = node.conditional.phGraph_out[0];
  Frontier last_of_body;
  add_nodes(body, std::span(loop.body).first(loop.body.size() - (loop.body_decides ? 1 : 0)),
            binding, last_of_body);
  if (loop.body_decides) decide = std::get<Launch>(loop.body.back().action);
  decide.words = {condition, static_cast<std::uint64_t>(Decision::go_on), 0};
  last_of_body.start_group();
  add_launch(body, decide, binding, last_of_body);
}

void Graph::add_library_call(CUgraph graph, const LibraryNode& call, const Binding& binding,
                             Frontier& last) {
  const GraphHandle child = binding.libraries.capture(call);
  CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_GRAPH);
  node.graph.graph = child.get();
  append(graph, node, last);
  captured_.push_back({last.nodes.back(), &call, binding.libraries.arguments(call)});
}

bool Graph::update(const Binding& binding) {
  for (CapturedCall& captured : captured_) {
    LibraryArguments arguments = binding.libraries.arguments(*captured.call);
    if (arguments == captured.arguments) continue;
    const GraphHandle child = binding.libraries.capture(*captured.call);
    // This fails if the library has chosen another arrangement of kernels for the new addresses.
    if (driver().cuGraphExecChildGraphNodeSetParams.raw(executable_.get(), captured.node,
                                                        child.get()) != CUDA_SUCCESS) {
      return false;
    }
    captured.arguments = std::move(arguments);
  }
  return true;
}

void Graph::launch(const Binding& binding) const {
  for (const auto& [node, filler] : table_fillers_) {
    void* argument = nullptr;
    const CUDA_KERNEL_NODE_PARAMS kernel = binding.parameters(*filler, argument);
    driver().cuGraphExecKernelNodeSetParams(executable_.get(), node, &kernel);
  }
  driver().cuGraphLaunch(executable_.get(), gpu_.queue());
}

}  // namespace weir::cuda_backend

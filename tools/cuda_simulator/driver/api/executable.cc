// Instantiating, updating and launching graphs.
#include <algorithm>
#include <set>

#include "tools/cuda_simulator/driver/capture.h"
#include "tools/cuda_simulator/driver/graph.h"
#include "tools/cuda_simulator/driver/schedule.h"

namespace simulator {
namespace {

struct Executable : Object {
  static constexpr std::string_view kKind = "executable graph";

  std::shared_ptr<const Schedule> schedule;
  WorkTable table;
  std::map<CUgraphNode, std::size_t> rows;  // For a child graph, the first of its rows.
  ConditionValues initial_conditions;
  Clock last_launch;
};

void check_allowed_in_body(const Work& work) {
  require_valid(work.type == CU_GRAPH_NODE_TYPE_KERNEL || work.type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                    work.type == CU_GRAPH_NODE_TYPE_MEMSET,
                "the body of a conditional cannot hold a ", work.name);
  require_valid(
      !work.touches_unmapped_memory,
      "a copy in the body of a conditional must use device memory or mapped pinned memory");
}

void require_loaded(const Work& work) {
  for (const auto& code : work.code) {
    require(code->loaded, CUDA_ERROR_INVALID_HANDLE, "the module of ", work.name, " is unloaded");
  }
}

Schedule lay_out(const Graph& graph, bool in_body, Executable& executable) {
  for (const auto& condition : graph.conditions) {
    require_valid(condition->used, "a conditional handle has no node");
    executable.initial_conditions[condition->id] = condition->initial_value;
  }
  Schedule schedule;
  for (const Node& node : graph.nodes) {
    Step step;
    step.condition = node.condition;
    step.form = node.form;
    if (node.handle != nullptr) executable.rows[node.handle] = executable.table.size();
    if (node.work != nullptr) {
      if (in_body) check_allowed_in_body(*node.work);
      require_loaded(*node.work);
      step.work = executable.table.size();
      executable.table.push_back(node.work);
    }
    for (const auto& inner : node.graphs) {
      step.bodies.push_back(lay_out(*inner, in_body || node.condition != 0, executable));
    }
    schedule.append(std::move(step), node.dependencies);
  }
  return schedule;
}

// Appends the work of `update` in the order of lay_out. A client cannot know which nodes a library
// will make, so another topology is a failure and not a violation.
void match_child(const Graph& child, const Graph& update, WorkTable& work) {
  if (child.nodes.size() != update.nodes.size()) throw Failure(CUDA_ERROR_INVALID_VALUE);
  for (std::size_t k = 0; k < child.nodes.size(); ++k) {
    const Node &before = child.nodes[k], &after = update.nodes[k];
    if (before.type != after.type || before.dependencies != after.dependencies)
      throw Failure(CUDA_ERROR_INVALID_VALUE);
    if (after.work != nullptr) work.push_back(after.work);
    if (!after.graphs.empty()) match_child(*before.graphs[0], *after.graphs[0], work);
  }
}

// It has its own copy of the table, which later updates leave alone.
Work launch_work(const Executable& executable) {
  Work launch;
  launch.name = "graph";
  launch.type = CU_GRAPH_NODE_TYPE_GRAPH;
  std::set<std::shared_ptr<Code>> code;
  for (const auto& work : executable.table) {
    require_loaded(*work);
    launch.named.add(work->named);
    code.insert(work->code.begin(), work->code.end());
  }
  launch.code.assign(code.begin(), code.end());
  launch.run = [schedule = executable.schedule, table = executable.table,
                initial = executable.initial_conditions](const Execution& execution) {
    ConditionValues conditions = initial;
    run_schedule(*schedule, table, {execution.context, execution.accesses, conditions});
  };
  return launch;
}

}  // namespace

extern "C" {

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph_handle,
                                     unsigned long long flags) {
  return call("cuGraphInstantiateWithFlags", {.fallible = true}, [&] {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "flags ", flags, " are not simulated");
    CUgraphExec& result = pointee(handle);
    Graph& graph = *find<Graph>(graph_handle);
    require_valid(graph.parent == nullptr, "the body of a conditional cannot run by itself");
    const auto executable = std::make_shared<Executable>();
    executable->schedule = std::make_shared<Schedule>(lay_out(graph, false, *executable));
    require(executable->initial_conditions.empty() || graph.instantiation.expired(),
            CUDA_ERROR_NOT_SUPPORTED, "a graph with conditionals has one instantiation at a time");
    graph.instantiation = executable;
    objects().add(executable, nullptr);
    ++driver().counts.instantiations;
    result = executable->handle<CUgraphExec>();
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return call("cuGraphExecKernelNodeSetParams", {}, [&] {
    Executable& executable = *find<Executable>(handle);
    require_valid(find<NodeHandle>(node)->node().type == CU_GRAPH_NODE_TYPE_KERNEL,
                  "the node is not a kernel");
    const auto row = executable.rows.find(node);
    require_valid(row != executable.rows.end(), "the node is not in the instantiated graph");
    executable.table[row->second] = std::make_shared<const Work>(kernel_work(pointee(parameters)));
  });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec handle, CUgraphNode node, CUgraph update) {
  return call("cuGraphExecChildGraphNodeSetParams", {}, [&] {
    Executable& executable = *find<Executable>(handle);
    const Node& child = find<NodeHandle>(node)->node();
    require_valid(child.type == CU_GRAPH_NODE_TYPE_GRAPH, "the node is not a child graph");
    const auto row = executable.rows.find(node);
    require_valid(row != executable.rows.end(), "the node is not in the instantiated graph");
    WorkTable work;
    match_child(*child.graphs[0], *find<Graph>(update), work);
    std::ranges::copy(work, executable.table.begin() + static_cast<std::ptrdiff_t>(row->second));
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return call("cuGraphLaunch", {.fallible = true, .safe_in_capture = true}, [&] {
    Executable& executable = *find<Executable>(handle);
    Stream& stream = scheduler().stream(stream_handle);
    require_not_captured(stream.captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream");
    Work launch = launch_work(executable);
    // An executable graph never overlaps with itself.
    stream.clock.join(executable.last_launch);
    scheduler().submit(stream, std::move(launch));
    executable.last_launch = stream.clock;
    ++driver().counts.graph_launches;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call("cuGraphExecDestroy", {.releases = true},
              [&] { objects().remove(find<Executable>(executable)->id); });
}

}  // extern "C"
}  // namespace simulator

#include "scheduler/axis_origins.h"

#include "core/properties.h"
#include "core/text.h"

namespace weir::scheduler {

AxisOrigins::AxisOrigins(const core::Program& program) : program_(program) {
  const core::Graph& graph = program.graph;
  for (core::NodeId id = 0; id < graph.size(); ++id) {
    const core::Node& node = graph[id];
    const core::AxisMap map = axis_map(graph, node);
    std::vector<Source> sources;
    for (int axis = 0; axis < node.type.shape.rank(); ++axis) {
      const int loop = axis < map.result.rank() ? static_cast<int>(map.result[axis]) : -1;
      const bool repeats = node.is<core::Literal>() || (node.is<core::View>() && map.can_cut(loop));
      Source best{id, axis, repeats};
      for (std::size_t k = 0; k < node.operands.size(); ++k) {
        const core::NodeId operand = node.operands[k];
        const int from = core::AxisMap::axis_of(map.operands[k], loop);
        if (from < 0 || graph[operand].type.shape[from] != node.type.shape[axis]) continue;
        const Source& source = sources_[operand][from];
        if (best.node == id || (best.broadcast && !source.broadcast)) best = source;
      }
      sources.push_back(best);
    }
    sources_.push_back(std::move(sources));
  }
}

std::string AxisOrigins::describe(core::NodeId node, int axis) const {
  const Source& source = sources_[node][axis];
  const core::Origin& origin = program_.origins[source.node];
  if (!origin.argument.empty()) return core::cat("axis ", source.axis, " of ", origin.argument);
  if (program_.graph[source.node].is<core::Parameter>()) {
    return core::cat("axis ", source.axis, " of an array used at ", origin.site);
  }
  return core::cat("from ", origin.operation, " at ", origin.site);
}

}  // namespace weir::scheduler

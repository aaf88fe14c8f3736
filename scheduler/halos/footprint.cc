#include "scheduler/halos/footprint.h"

#include <algorithm>

#include "core/graph/contract.h"
#include "scheduler/placement/read_mover.h"
#include "scheduler/simplify/rules.h"

namespace weir::scheduler {
namespace {

using core::Access;
using core::Coordinate;
using core::Graph;
using core::Node;
using core::NodeId;

/// How far a coordinate reaches in from the start of its axis, or as a negative number from the
/// end.
std::optional<std::int64_t> reach_from_an_end(const Coordinate& c, std::int64_t size,
                                              const Shape& space) {
  if (c.index >= 0 || c.period > 0) return {};
  const auto [least, most] =
      std::minmax({c.start, c.start + (c.axis < 0 ? 0 : c.step * (space[c.axis] - 1))});
  if (is_short(most + 1, size)) return most + 1;
  return is_short(size - least, size) ? std::optional(least - size) : std::nullopt;
}

/// Near a tile's ends its values are wrong, and a wrong index could be out of range.
bool indices_vary(const Graph& graph, const Node& node, int first, int axis) {
  return std::any_of(node.operands.begin() + first, node.operands.end(),
                     [&](NodeId index) { return varies_along(graph[index], axis); });
}

std::optional<Footprint> of_read(const Graph& graph, const Node& node, Footprint print) {
  const int axis = print.result_axis;
  const std::optional<Access> fixed = fixed_access(graph, node);
  if (!fixed && indices_vary(graph, node, 1, axis)) return {};
  const Access& access = fixed ? *fixed : node.as<core::Gather>()->access;
  const Shape& array = graph[node.operands[0]].type.shape;
  print.operands.assign(fixed ? 1 : node.operands.size(), {axis});
  print.operands[0] = {};
  for (int own = 0; own < array.rank(); ++own) {
    const Coordinate& c = access[own];
    if (c.axis != axis) continue;
    const std::int64_t shift =
        c.period > 0 && 2 * c.start > c.period ? c.start - c.period : c.start;
    if (print.operands[0].axis >= 0 || c.step != 1 || c.index >= 0 ||
        (c.period > 0 && c.period != array[own]) || !is_short(shift, print.length) ||
        !is_short(array[own] - print.length, print.length)) {
      return {};
    }
    print.operands[0] = {own, shift};
  }
  return print;
}

std::optional<Footprint> of_scatter(const Graph& graph, const Node& node, Footprint print) {
  const Access& access = node.as<core::Scatter>()->access;
  const Coordinate& c = access[print.result_axis];
  const Shape& values = graph[node.operands[1]].type.shape;
  Footprint::Operand written;
  if (const auto reach = reach_from_an_end(c, print.length, values)) {
    (*reach > 0 ? print.written_at_start : print.written_at_end) = std::abs(*reach);
  } else if (c.axis >= 0 && c.index < 0 && c.step == 1 &&
             std::ranges::count(access, c.axis, &Coordinate::axis) == 1 &&
             is_short(print.length - values[c.axis], print.length) &&
             !indices_vary(graph, node, 2, c.axis)) {
    written = {c.axis, -c.start};
  } else {
    return {};
  }
  print.operands.assign(node.operands.size(), written);
  print.operands[0] = {print.result_axis};
  return print;
}

std::optional<Footprint> along_concat(const Graph& graph, const Node& node, Footprint print) {
  bool has_long_part = false;
  for (const NodeId part : node.operands) {
    const std::int64_t size = graph[part].type.shape[print.result_axis];
    const bool is_long = is_short(print.length - size, print.length);
    print.operands.push_back(is_long
                                 ? Footprint::Operand{print.result_axis, -print.written_at_start}
                                 : Footprint::Operand{});
    if (!is_long) (has_long_part ? print.written_at_end : print.written_at_start) += size;
    has_long_part |= is_long;
  }
  return has_long_part ? std::optional(print) : std::nullopt;
}

bool moves_elements(const Node& node) {
  return node.is<core::View, core::Gather, core::Scatter, core::Concat>();
}

}  // namespace

int loop_count(const Graph& graph, const Node& node) {
  return moves_elements(node) ? node.type.shape.rank() : axis_map(graph, node).loops.rank();
}

std::optional<Footprint> footprint(const Graph& graph, const Node& node, int loop) {
  if (effect_of(node) != core::Effect::pure || node.is<core::Host>() ||
      node.applies(core::Fn::upload))
    return {};
  if (moves_elements(node)) {
    Footprint print{node.type.shape[loop], loop, {}};
    if (node.is<core::Scatter>()) return of_scatter(graph, node, print);
    if (!node.is<core::Concat>()) return of_read(graph, node, print);
    if (node.as<core::Concat>()->axis == loop) return along_concat(graph, node, print);
    print.operands.assign(node.operands.size(), {loop});
    return print;
  }
  const core::AxisMap map = axis_map(graph, node);
  if (loop >= map.loops.rank() || !map.can_split(loop)) return {};
  Footprint print{map.loops[loop], core::AxisMap::axis_of(map.result, loop), {}};
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    const int axis = core::AxisMap::axis_of(map.operands[k], loop);
    if (axis >= 0 && graph[node.operands[k]].type.shape[axis] != print.length) return {};
    print.operands.push_back({axis});
  }
  return print;
}

std::optional<std::int64_t> depth_of_edge_read(const Graph& graph, const Node& node, int axis) {
  const std::optional<Access> access = fixed_access(graph, node);
  if (!access) return {};
  const auto reach =
      reach_from_an_end((*access)[axis], graph[node.operands[0]].type.shape[axis], node.type.shape);
  return reach ? std::optional(std::abs(*reach)) : std::nullopt;
}

}  // namespace weir::scheduler

#include "scheduler/tiling/loop_axes.h"

#include <algorithm>
#include <numeric>

namespace weir::scheduler {

using core::AxisMap;
using core::Graph;
using core::Linearity;
using core::Node;
using core::NodeId;

LoopAxes::LoopAxes(const Graph& graph, NodeId loop) : node_(graph[loop]) {
  for (const NodeId operand : node_.operands) {
    Axes& axes = operands_.emplace_back();
    for (const std::int64_t size : graph[operand].type.shape) axes.push_back(add_axis(size));
  }
  add_scope(node_, operands_);

  std::vector<std::int64_t> common(sizes_.size());
  for (int axis = 0; axis < std::ssize(sizes_); ++axis) {
    common[find(axis)] = std::gcd(common[find(axis)], sizes_[axis]);
  }
  std::vector<Axes> ports = operands_;
  const core::Scan& scan = scopes_[0].scan();
  for (int r = scan.carries; r < std::ssize(scan.body->graph.outputs); ++r) {
    ports.push_back(result_axes(scopes_[0], r));
  }
  for (std::size_t k = 0; k < ports.size(); ++k) {
    for (const int axis : ports[k]) {
      Class split{find(axis), std::exchange(common[find(axis)], 1)};
      if (split.size <= 1 || classes_.size() == max_rank || !shares_work(split.id)) continue;
      if (const std::optional<Note> why = obstacle(split); !why) {
        classes_.push_back(std::move(split));
      } else if (scan.is_carry(k) &&
                 4 * static_cast<double>(graph[node_.operands[k]].type.shape.elements()) >=
                     widest(scan.body->graph)) {
        notes_.push_back(*why);
      }
    }
  }
}

int LoopAxes::add_axis(std::int64_t size) {
  parents_.push_back(static_cast<int>(parents_.size()));
  sizes_.push_back(size);
  return parents_.back();
}

int LoopAxes::find(int axis) const {
  while (parents_[axis] != axis) axis = parents_[axis] = parents_[parents_[axis]];
  return axis;
}

void LoopAxes::unite(int a, int b) { parents_[find(a)] = find(b); }

int LoopAxes::add_scope(const Node& loop, const std::vector<Axes>& operands) {
  const auto& scan = *loop.as<core::Scan>();
  const Graph& body = scan.body->graph;
  const auto scope = static_cast<int>(scopes_.size());
  const auto first = static_cast<int>(axes_.size());
  const int steps = add_axis(scan.length);
  scopes_.push_back({&loop, first, steps});
  if (scan.carries > 0 && (scope > 0 || !scan.is_fixed()))
    uses_.push_back({steps, -1, loop.origin, false});
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (scan.is_x(k)) unite(operands[k][0], steps);
  }
  axes_.resize(axes_.size() + body.nodes.size());
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& node = body[id];
    if (const auto* parameter = node.as<core::Parameter>()) {
      const Axes& axes = operands[parameter->index];
      axes_[first + id].assign(axes.begin() + (scan.is_x(parameter->index) ? 1 : 0), axes.end());
    } else if (node.is<core::Scan>()) {
      std::vector<Axes> inputs;
      inputs.reserve(node.operands.size());
      for (const NodeId operand : node.operands) inputs.push_back(axes_[first + operand]);
      const int inner = add_scope(node, inputs);
      scopes_[scope].inner[id] = inner;
    } else if (const auto* result = node.as<core::Result>()) {
      axes_[first + id] =
          result_axes(scopes_[scopes_[scope].inner[node.operands[0]]], result->index);
    } else {
      add_node(scope, id);
    }
  }
  for (int k = 0; k < scan.carries; ++k) {
    const Axes& next = axes_[first + body.outputs[k]];
    for (std::size_t axis = 0; axis < next.size(); ++axis) unite(next[axis], operands[k][axis]);
  }
  return scope;
}

void LoopAxes::add_node(int scope, NodeId id) {
  const Graph& graph = scopes_[scope].graph();
  const int first = scopes_[scope].first;
  const Node& node = graph[id];
  AxisMap map = axis_map(graph, node);
  // What a scatter adds to need not be zero here, as it can be made a share too.
  if (node.is<core::Scatter>() && node.as<core::Scatter>()->adds()) map.monoid = core::Monoid::sum;
  Axes loops;
  for (int loop = 0; loop < map.loops.rank(); ++loop) {
    loops.push_back(add_axis(map.loops[loop]));
    const bool stays = AxisMap::axis_of(map.result, loop) >= 0;
    if (stays && map.can_split(loop)) continue;
    uses_.push_back({loops.back(), first + id, node.origin,
                     map.can_split(loop) && map.monoid == core::Monoid::sum});
  }
  const auto follow = [&](const Axes& axes, const Shape& followed) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (followed[axis] >= 0) unite(axes[axis], loops[followed[axis]]);
      if (followed[axis] < 0) uses_.push_back({axes[axis], first + id, node.origin, false});
    }
  };
  for (const std::int64_t size : node.type.shape) axes_[first + id].push_back(add_axis(size));
  follow(axes_[first + id], map.result);
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    follow(axes_[first + node.operands[k]], map.operands[k]);
  }
}

LoopAxes::Axes LoopAxes::result_axes(const Scope& scope, int index) const {
  Axes axes = axes_[scope.first + scope.graph().outputs[index]];
  if (!scope.scan().is_carry(index)) axes.insert(axes.begin(), scope.steps);
  return axes;
}

int LoopAxes::axis_in(const Axes& axes, int class_id) const {
  const auto found =
      std::find_if(axes.begin(), axes.end(), [&](int axis) { return find(axis) == class_id; });
  return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

/// Each tile repeats what lacks the class, so most of the work must have it.
bool LoopAxes::shares_work(int class_id) const {
  if (find(scopes_[0].steps) == class_id) return true;
  double balance = 0;
  for (const Scope& scope : scopes_) {
    for (NodeId id = 0; id < scope.graph().size(); ++id) {
      const Node& node = scope.graph()[id];
      if (node.is<core::Scan>()) continue;
      const auto has_class = [&](NodeId other) {
        return axis_in(axes_[scope.first + other], class_id) >= 0;
      };
      const bool is_shared = find(scope.steps) == class_id || has_class(id) ||
                             std::any_of(node.operands.begin(), node.operands.end(), has_class);
      balance += (is_shared ? 1 : -1) * work(scope.graph(), node);
    }
  }
  return balance > 0;
}

std::optional<Note> LoopAxes::obstacle(Class& split) const {
  const auto note = [&](Note::Kind kind, NodeId origin) {
    return Note{kind, origin, -1, split.size};
  };
  const auto is_member = [&](int axis) { return find(axis) == split.id; };
  split.partial.assign(axes_.size(), -1);
  for (const Use& use : uses_) {
    if (!is_member(use.axis)) continue;
    if (!use.sums) return note(Note::Kind::crosses, use.origin);
    split.partial[use.node] = use.origin;
  }
  for (const Scope& scope : scopes_) {
    for (NodeId id = 0; id < scope.graph().size(); ++id) {
      const Axes& axes = axes_[scope.first + id];
      if (const Node& node = scope.graph()[id];
          node.is<core::Host>() && (effect_of(node) == core::Effect::once || communicates(node))) {
        return note(Note::Kind::crosses, node.origin);
      }
      if (std::count_if(axes.begin(), axes.end(), is_member) + (is_member(scope.steps) ? 1 : 0) >
              1 ||
          (is_member(scope.steps) && split.partial[scope.first + id] >= 0)) {
        return note(Note::Kind::crosses, scope.graph()[id].origin);
      }
    }
  }
  while (spread_partials(split, scopes_[0], std::vector(node_.operands.size(), -1))) {
  }
  for (const Scope& scope : scopes_) {
    if (const auto sum = misused_partial(split, scope)) return note(Note::Kind::couples, *sum);
  }
  return std::nullopt;
}

/// Takes the marks one step on, and returns whether that has changed any.
bool LoopAxes::spread_partials(Class& split, const Scope& scope,
                               const std::vector<NodeId>& operands) const {
  const Graph& graph = scope.graph();
  bool changed = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    std::vector<NodeId> sums;
    sums.reserve(node.operands.size());
    for (const NodeId operand : node.operands) sums.push_back(split.partial[scope.first + operand]);
    if (node.is<core::Scan>()) {
      changed |= spread_partials(split, scopes_[scope.inner.at(id)], sums);
      continue;
    }
    if (const auto* parameter = node.as<core::Parameter>()) {
      sums.push_back(operands[parameter->index]);
      if (scope.scan().is_carry(parameter->index)) {
        sums.push_back(split.partial[scope.first + graph.outputs[parameter->index]]);
      }
    } else if (const auto* result = node.as<core::Result>()) {
      const Scope& inner = scopes_[scope.inner.at(node.operands[0])];
      sums = {split.partial[inner.first + inner.graph().outputs[result->index]]};
      if (inner.scan().is_carry(result->index)) {
        sums.push_back(split.partial[scope.first + inner.loop->operands[result->index]]);
      }
    }
    for (const NodeId sum : sums) {
      if (sum < 0 || split.partial[scope.first + id] >= 0) continue;
      split.partial[scope.first + id] = sum;
      changed = true;
    }
  }
  return changed;
}

/// The origin of a sum whose shares are used as if they were all of it.
std::optional<NodeId> LoopAxes::misused_partial(const Class& split, const Scope& scope) const {
  const Graph& graph = scope.graph();
  const auto sum_of = [&](NodeId id) { return split.partial[scope.first + id]; };
  if (!scope.scan().is_fixed() && sum_of(graph.outputs[0]) >= 0) return sum_of(graph.outputs[0]);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const auto* scan = node.as<core::Scan>()) {
      if (!scan->is_fixed() && sum_of(node.operands[0]) >= 0) return sum_of(node.operands[0]);
      continue;
    }
    if (sum_of(id) < 0) continue;
    if (axis_in(axes_[scope.first + id], split.id) >= 0 || find(scope.steps) == split.id) {
      return sum_of(id);
    }
    int factors = 0;
    for (std::size_t k = 0; k < node.operands.size() && !node.is<core::Result>(); ++k) {
      if (sum_of(node.operands[k]) < 0) continue;
      const Linearity kind = linearity(graph, node, k);
      if (kind == Linearity::none || (kind == Linearity::factor && ++factors > 1))
        return sum_of(id);
    }
  }
  return std::nullopt;
}

Shape LoopAxes::loops_of(const Axes& axes) const {
  Shape loops;
  for (const int axis : axes) {
    const auto found = std::find_if(classes_.begin(), classes_.end(),
                                    [&](const Class& split) { return split.id == find(axis); });
    loops.push_back(found == classes_.end() ? AxisMap::no_loop : found - classes_.begin());
  }
  return loops;
}

AxisMap LoopAxes::map() const {
  AxisMap map{.loops = {}, .operands = {}, .result = {}, .monoid = core::Monoid::sum};
  const core::Scan& scan = scopes_[0].scan();
  for (const Class& split : classes_) {
    if (scan.carries > 0 && splits_steps(map.loops.rank())) map.ordered = 1U << map.loops.rank();
    map.loops.push_back(split.size);
  }
  map.non_tileable = map.ordered;
  map.reverse = scan.reverse;
  for (const Axes& axes : operands_) map.operands.push_back(loops_of(axes));
  return map;
}

AxisMap LoopAxes::result_map(int index) const {
  AxisMap result = map();
  result.operands = {Shape()};
  result.result = loops_of(result_axes(scopes_[0], index));
  const NodeId output = scopes_[0].graph().outputs[index];
  for (int loop = 0; loop < result.loops.rank(); ++loop) {
    if (AxisMap::axis_of(result.result, loop) < 0 && classes_[loop].partial[output] < 0 &&
        !result.is_ordered(loop)) {
      result.replicated |= 1U << loop;
    }
  }
  return result;
}

double LoopAxes::shared_elements(int loop) const {
  std::int64_t most = 0;
  for (const Scope& scope : scopes_) {
    for (NodeId id = 0; id < scope.graph().size(); ++id) {
      const Node& node = scope.graph()[id];
      if (!node.is<core::Matmul>()) continue;
      for (const NodeId matrix : {id, node.operands[0], node.operands[1]}) {
        if (axis_in(axes_[scope.first + matrix], classes_[loop].id) >= 0) continue;
        most = std::max(most, scope.graph()[matrix].type.shape.elements());
      }
    }
  }
  return static_cast<double>(most);
}

}  // namespace weir::scheduler

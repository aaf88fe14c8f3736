// Builds the graph that computes one tile of a fusion group's pass.
#include <algorithm>
#include <utility>

#include "core/base/hash_map.h"
#include "core/graph/nesting.h"
#include "scheduler/passes.h"
#include "scheduler/tiling/fusion_group.h"

namespace weir::scheduler {

using core::Node;
using core::NodeId;

class BodyBuilder {
 public:
  BodyBuilder(const FusionGroup& group, std::int64_t tile)
      : group_(group), graph_(group.topology_.graph), tile_(tile) {
    first_unit_ = body_.graph.add({core::Parameter{}, {}, {i64, {}}});
  }

  FusionGroup::Body build(int stage) && {
    const std::vector<NodeId> members = group_.members(stage);
    const bool in_order =
        std::ranges::any_of(members, [&](NodeId id) { return group_.is_ordered(id); });
    for (const NodeId id : members) {
      const NodeId clone = add_member(id);
      if (!group_.is_materialised(id)) continue;
      const NodeId part =
          group_.is_replicated(id) ? add_share(body_.graph, clone, first_unit_) : clone;
      if (!in_order || group_.result_axis(id) >= 0) {
        body_.graph.outputs.push_back(part);
        body_.results.push_back(id);
      } else if (group_.is_ordered(id)) {
        carried_[first_carry_.at(graph_[id].operands[0]) + graph_[id].as<core::Result>()->index]
            .result = id;
      } else {
        accumulate(id, part);
      }
    }
    number_ports();
    if (has_loops(body_.graph)) body_.graph = prune(std::move(body_.graph));
    return std::move(body_);
  }

 private:
  /// The tile of a node along an axis, or all of it for -1.
  using Window = std::pair<NodeId, int>;

  /// The nodes of the body for a carry, and the node of the enclosing graph that it ends as.
  struct Carried {
    NodeId parameter;
    NodeId next = -1;
    NodeId result = -1;
  };

  NodeId add(core::Op op, core::Operands operands, const core::Type& type, NodeId like) {
    return body_.graph.add({std::move(op), std::move(operands), type, graph_[like].origin});
  }

  NodeId converted(NodeId value, DType dtype, NodeId like) {
    const core::Type type = body_.graph[value].type;
    return type.dtype == dtype
               ? value
               : add(core::Map{core::Fn::convert}, {value}, {dtype, type.shape}, like);
  }

  NodeId add_carry(const FusionGroup::Body::Carry& carry, const core::Type& type, NodeId like) {
    body_.carries.push_back(carry);
    carried_.push_back({add(core::Parameter{}, {}, type, like)});
    return carried_.back().parameter;
  }

  NodeId add_member(NodeId id) {
    const Node& node = graph_[id];
    const auto* scan = group_.is_ordered(id) ? node.as<core::Scan>() : nullptr;
    if (scan != nullptr) first_carry_[id] = carried_.size();
    core::Operands operands;
    for (const NodeId operand : node.operands) {
      const auto k = static_cast<int>(operands.size());
      operands.push_back(scan != nullptr && scan->is_carry(k)
                             ? add_carry({operand}, graph_[operand].type, id)
                             : window(operand, group_.operand_axis(id, group_.loop_[id], k)));
    }
    const Window own{id, group_.result_axis(id)};
    if (group_.is_ordered(id) && node.is<core::Cumsum>())
      return built_[own] = add_running_sum(id, operands[0]);
    if (group_.is_ordered(id) && node.is<core::Result>() && own.second < 0)
      return carried_[first_carry_.at(node.operands[0]) + node.as<core::Result>()->index].next;
    const NodeId clone = add_clone(own, std::move(operands));
    for (int k = 0; scan != nullptr && k < scan->carries; ++k)
      carried_[first_carry_[id] + k].next = add(core::Result{k}, {clone}, scan->result_type(k), id);
    return clone;
  }

  /// The total so far is the first term of the tile, so the sums do not depend on the tiles' size.
  NodeId add_running_sum(NodeId id, NodeId terms) {
    const core::Cumsum op = *graph_[id].as<core::Cumsum>();
    const DType dtype = graph_[id].type.dtype;
    const core::Type wide{accumulator_type(core::Monoid::sum, dtype),
                          body_.graph[terms].type.shape};
    core::Type one = wide;
    core::Type longer = wide;
    one.shape[op.axis] = 1;
    ++longer.shape[op.axis];
    core::Operands parts{add_carry({-1}, one, id), converted(terms, wide.dtype, id)};
    if (op.reverse) std::swap(parts[0], parts[1]);
    const NodeId sums = add(op, {add(core::Concat{op.axis}, parts, longer, id)}, longer, id);
    const auto from = [&](std::int64_t start, const core::Type& type) {
      core::Access access = core::identity_access(type.shape.rank());
      access[op.axis].start = start;
      return add(core::View{normalised(access, type.shape)}, {sums}, type, id);
    };
    carried_.back().next = from(op.reverse ? 0 : wide.shape[op.axis], one);
    return converted(from(op.reverse ? 0 : 1, wide), dtype, id);
  }

  /// Tiles that run in order combine their partial results in a carry.
  void accumulate(NodeId id, NodeId part) {
    const core::Monoid monoid = group_.topology_.maps[id].monoid.value();
    const core::Type type{accumulator_type(monoid, graph_[id].type.dtype), graph_[id].type.shape};
    const NodeId before = add_carry({-1, monoid}, type, id);
    carried_.back().next =
        add(core::Map{combiner(monoid)}, {before, converted(part, type.dtype, id)}, type, id);
    carried_.back().result = id;
  }

  /// Puts the carries before the other parameters and outputs.
  void number_ports() {
    int count = 0;
    for (const Carried& carry : carried_) {
      body_.graph.outputs.insert(body_.graph.outputs.begin() + count, carry.next);
      body_.results.insert(body_.results.begin() + count, carry.result);
      body_.graph.nodes[carry.parameter].op = core::Parameter{count++};
    }
    for (const NodeId input : parameters_) body_.graph.nodes[input].op = core::Parameter{count++};
    body_.graph.nodes[first_unit_].op = core::Parameter{count};
  }

  core::Type type_of(Window window) const {
    const auto [id, axis] = window;
    core::Type type = graph_[id].type;
    if (axis >= 0) type.shape[axis] = type.shape[axis] / group_.units() * tile_;
    return type;
  }

  NodeId add_clone(Window window, core::Operands operands) {
    const auto [id, axis] = window;
    const Node& node = graph_[id];
    if (node.is<core::Scan>()) {
      return built_[window] = group_.topology_.loops.at(id).add_tile(
                 body_.graph, {group_.loop_[id], tile_, group_.units()}, std::move(operands),
                 first_unit_);
    }
    NodeId clone = body_.graph.add({node.op, std::move(operands), type_of(window), node.origin});
    if (const auto* iota = node.as<core::Iota>(); iota != nullptr && axis >= 0) {
      clone =
          add_shifted(body_.graph, clone,
                      iota->steps[axis] * (node.type.shape[axis] / group_.units()), first_unit_);
    }
    return built_[window] = clone;
  }

  NodeId add_input(Window window) {
    const auto [id, axis] = window;
    body_.inputs.push_back(id);
    body_.ports.push_back({axis});
    return built_[window] =
               parameters_.emplace_back(add(core::Parameter{}, {}, type_of(window), id));
  }

  /// Folded views are repeated in the body as far as they can be split. What they then read is
  /// either a member, which is already built, or an input.
  NodeId window(NodeId id, int axis) {
    const NodeId root = group_.topology_.roots[id];
    std::vector<Window> chain;
    while (!built_.contains({id, axis})) {
      if (graph_[id].is<core::Literal, core::Iota>()) {
        add_clone({id, axis}, {});
      } else if (axis < 0 && group_.is_replicated(root) && built_.contains({root, -1})) {
        chain.emplace_back(id, axis);
        id = graph_[id].operands[0];
      } else if (const int loop = group_.free_loop(id, axis); loop < 0) {
        add_input({id, axis});
      } else {
        chain.emplace_back(id, axis);
        axis = group_.operand_axis(id, loop, 0);
        id = graph_[id].operands[0];
      }
    }
    NodeId result = built_[{id, axis}];
    for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
      result = add_clone(*link, {result});
    }
    return result;
  }

  const FusionGroup& group_;
  const core::Graph& graph_;
  std::int64_t tile_;
  FusionGroup::Body body_;
  NodeId first_unit_;
  std::vector<NodeId> parameters_;  // Of the inputs.
  std::vector<Carried> carried_;
  core::HashMap<NodeId, std::size_t> first_carry_;  // For each Scan, a position in `carried_`.
  core::HashMap<Window, NodeId> built_;
};

FusionGroup::Body FusionGroup::body(int stage, std::int64_t tile) const {
  return BodyBuilder(*this, tile).build(stage);
}

}  // namespace weir::scheduler

// Rebuilds a graph a node at a time, so that each rule sees operands that are already simple.
//
//   exp(broadcast(s)) * 1 + -view(view(x))   ->   broadcast(exp(s)) - view(x)
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "core/base/hash_map.h"
#include "core/graph/contract.h"
#include "core/graph/key.h"
#include "core/graph/nesting.h"
#include "core/graph/rewriter.h"
#include "scheduler/passes.h"
#include "scheduler/simplify/rules.h"

namespace weir::scheduler {
namespace {

using namespace core;

class Simplifier {
 public:
  /// `never_negative_zero` marks the parameters that are never -0.
  explicit Simplifier(const Graph& source, std::vector<bool> never_negative_zero = {})
      : rewriter_(source), zeros_(graph_, std::move(never_negative_zero)) {}

  Graph run() && {
    graph_.nodes.reserve(2 * rewriter_.source().nodes.size());
    const std::vector<int> uses = use_counts(rewriter_.source());
    rewriter_.rewrite_each([&](NodeId old_id, Node node) {
      out_.shares_first_operand =
          !node.operands.empty() && uses[rewriter_.source()[old_id].operands[0]] > 1;
      if (const auto* scan = node.as<Scan>()) {
        node.op = with_body(*scan, Simplifier(scan->body->graph, zeros_.inputs_of(node)).run());
      }
      origin_ = node.origin;
      return add(std::move(node));
    });
    for (const NodeId output : rewriter_.source().outputs) {
      origin_ = rewriter_.source()[output].origin;
      graph_.outputs.push_back(computed(rewriter_[output]));
    }
    return std::move(graph_);
  }

 private:
  NodeId add(Node node) {
    if (auto* view = std::get_if<View>(&node.op)) {
      view->access = normalised(std::move(view->access), node.type.shape);
    }
    if (auto* gather = std::get_if<Gather>(&node.op)) {
      fold_iotas(gather->access, node, 1);
      count_around(gather->access, node);
      if (!is_indirect(gather->access)) node.op = View{Access(gather->access)};
    }
    if (auto* scatter = std::get_if<Scatter>(&node.op)) fold_iotas(scatter->access, node, 2);
    if (const Rewrite simpler = rewrite(node)) return *simpler;
    // Arbitrary arrays stay apart, so that what is written into one need not be copied from
    // another.
    if (node.is<Literal>() && node.as<Literal>()->arbitrary && !node.type.shape.empty())
      return graph_.add(std::move(node));
    std::string key;
    append_key(key, node);
    const auto [known, is_new] = known_.try_emplace(std::move(key), graph_.size());
    if (!is_new) return known->second;
    if (node.is<Concat>()) {
      // Each part is written into place by a node of its own, which can be fused and tiled.
      for (NodeId& part : node.operands) part = copy_of(part);
    }
    return known->second = graph_.add(std::move(node));
  }

  NodeId add(Op op, Operands operands, const Type& type) {
    return add(Node{std::move(op), std::move(operands), type, origin_});
  }

  /// An index that counts along one axis, as in x[{arange(n), labels}], is that axis. The indices
  /// that remain are renumbered.
  void fold_iotas(Access& access, Node& node, std::size_t first_index) const {
    const Operands old = node.operands;
    node.operands.resize(first_index);
    for (Coordinate& c : access) {
      if (c.index < 0) continue;
      const NodeId index = old[first_index + c.index];
      if (const auto counted = as_coordinate(graph_[index]);
          counted && c.axis < 0 && c.period == 0) {
        c = {counted->axis, c.start + counted->start, counted->step};
      } else {
        c.index = static_cast<int>(node.operands.size() - first_index);
        node.operands.push_back(index);
      }
    }
  }

  /// Gives a coordinate that wraps around an iota as its index, because tiling can split an iota.
  void count_around(Access& access, Node& node) {
    for (Coordinate& c : access) {
      if (c.period == 0 || c.axis < 0) continue;
      Layout counting{i64, zero_strides(node.type.shape.rank())};
      counting.strides[c.axis] = c.step;
      const auto index = static_cast<int>(node.operands.size()) - 1;
      c = {.start = c.start, .index = index, .period = c.period};
      node.operands.push_back(iota(counting, {i64, node.type.shape}));
    }
  }

  static std::optional<Coordinate> as_coordinate(const Node& node) {
    const auto* op = node.as<Iota>();
    if (op == nullptr) return std::nullopt;
    Coordinate c{.start = op->start};
    for (int axis = 0; axis < op->steps.rank(); ++axis) {
      if (op->steps[axis] == 0 || node.type.shape[axis] == 1) continue;
      if (c.axis >= 0) return std::nullopt;
      c = {axis, op->start, op->steps[axis]};
    }
    return c;
  }

  NodeId literal(Scalar value, const Type& type) {
    return add(Literal{value.as(type.dtype)}, {}, type);
  }

  NodeId iota(const Layout& layout, const Type& type) {
    return add(Iota{normalised(layout.strides, type.shape), layout.offset}, {}, type);
  }

  std::optional<double> constant(NodeId id) const {
    const auto* op = graph_[id].as<Literal>();
    return op != nullptr ? std::optional(op->value.get<double>()) : std::nullopt;
  }

  bool is_negated_tangent(NodeId id) const {
    return graph_[id].applies(Fn::mul_zero_absorbing) && constant(graph_[id].operands[1]) == -1;
  }

  /// A result needs a node that writes it, so that it can be tiled like any other.
  NodeId computed(NodeId id) {
    NodeId source = id;
    while (only_relabels(graph_, graph_[source])) source = graph_[source].operands[0];
    if (!is_folded_view(graph_, graph_[source]) && !graph_[source].is<Parameter>()) return id;
    return copy_of(id);
  }

  NodeId copy_of(NodeId id) { return graph_.add({Map{Fn::copy}, {id}, graph_[id].type, origin_}); }

  Rewrite rewrite(const Node& node) {
    if (node.is<Parameter, Literal, Scan>()) return {};
    if (node.type.shape.elements() == 0) return literal({}, node.type);
    return std::visit([&](const auto& op) { return rewrite(op, node); }, node.op);
  }

  Rewrite rewrite(const auto& /*op*/, const Node& /*node*/) { return {}; }

  Rewrite rewrite(const View& op, const Node& node) {
    const Node x = graph_[node.operands[0]];
    const Shape& shape = node.type.shape;
    if (x.type == node.type && op.access == normalised(identity_access(shape.rank()), shape)) {
      return node.operands[0];
    }
    if (x.is<Literal>()) return add(x.op, {}, node.type);
    if (const auto* source = x.as<Iota>()) {
      return iota(through(source->as_layout(), op.access, shape.rank()), node.type);
    }
    if (const auto* inner = x.as<View>()) {
      return add(View{compose(inner->access, op.access)}, x.operands, node.type);
    }
    return {};
  }

  Rewrite rewrite(const Reshape& op, const Node& node) {
    const Node x = graph_[node.operands[0]];
    if (x.type == node.type) return node.operands[0];
    if (x.is<Literal>()) return add(x.op, {}, node.type);
    if (x.is<Reshape>()) return add(op, x.operands, node.type);
    if (const auto* source = x.as<Iota>()) {
      const auto steps = reshaped_strides(x.type.shape, source->steps, node.type.shape);
      if (steps) return iota({i64, *steps, source->start}, node.type);
    }
    return {};
  }

  /// A gather from a literal or an iota becomes arithmetic on the indices.
  Rewrite rewrite(const Gather& op, const Node& node) {
    const Node table = graph_[node.operands[0]];
    if (table.is<Literal>()) return add(table.op, {}, node.type);
    const auto* source = table.as<Iota>();
    if (source == nullptr) return {};
    NodeId total = iota(through(source->as_layout(), op.access, node.type.shape.rank()), node.type);
    for (std::size_t axis = 0; axis < op.access.size(); ++axis) {
      const Coordinate& c = op.access[axis];
      if (source->steps[axis] == 0 || (c.index < 0 && c.period == 0)) continue;
      NodeId index = c.index >= 0 ? node.operands[1 + c.index] : literal({}, node.type);
      if (c.period > 0) {
        index = add(Map{Fn::add}, {index, literal(Scalar::of(c.start), node.type)}, node.type);
        index = add(Map{Fn::wrap}, {index, literal(Scalar::of(c.period), node.type)}, node.type);
      }
      const NodeId step = literal(Scalar::of(source->steps[axis]), node.type);
      total =
          add(Map{Fn::add}, {total, add(Map{Fn::multiply}, {index, step}, node.type)}, node.type);
    }
    return total;
  }

  Rewrite rewrite(const Scatter& /*op*/, const Node& node) {
    return points(graph_, node) == 0 ? Rewrite(node.operands[0]) : widen_scattered_sums(out_, node);
  }

  Rewrite rewrite(const Matmul& /*op*/, const Node& node) {
    return points(graph_, node) == 0 ? Rewrite(literal({}, node.type)) : Rewrite();
  }

  Rewrite rewrite(const Reduce& op, const Node& node) {
    const Type x = graph_[node.operands[0]].type;
    if (x.shape.elements() == 0) {
      const bool is_sum = op.monoid == Monoid::sum;  // The sum of nothing is +0, as in NumPy.
      return literal(is_sum ? Scalar{} : identity(op.monoid, node.type.dtype), node.type);
    }
    if (op.monoid == Monoid::sum && is_negated_tangent(node.operands[0])) {
      const NodeId total = add(op, {graph_[node.operands[0]].operands[0]}, node.type);
      return add(Map{Fn::mul_zero_absorbing}, {total, literal(Scalar::of(-1.0), node.type)},
                 node.type);
    }
    if (x.shape.elements() != node.type.shape.elements()) return {};
    const NodeId squeezed = add(Reshape{}, node.operands, {x.dtype, node.type.shape});
    return add(Map{Fn::convert}, {squeezed}, node.type);
  }

  Rewrite rewrite(const Map& op, const Node& node) {
    if (const Rewrite simpler = simplify_tangent_arithmetic(out_, node)) return simpler;
    if (const Rewrite simpler = algebra(op.fn, node)) return simpler;
    if (const Rewrite simpler = moved_iota(op.fn, node)) return simpler;
    return hoist_over_broadcasts(node);
  }

  Rewrite algebra(Fn fn, const Node& node) {
    const NodeId a = node.operands.front();
    const NodeId b = node.operands.back();
    const auto negated = [&](NodeId id) { return graph_[id].applies(Fn::negate); };
    const auto inside = [&](NodeId id) { return graph_[id].operands[0]; };
    const auto map = [&](Fn other, Operands operands) {
      return add(Map{other}, std::move(operands), node.type);
    };
    switch (fn) {
      case Fn::copy:
      case Fn::stop_gradient: return a;
      case Fn::convert: return conversion(a, node.type);
      case Fn::negate:
        if (const auto c = constant(a); c && is_floating(node.type.dtype)) {
          return literal(Scalar::of(-*c), node.type);
        }
        return negated(a) ? Rewrite(inside(a)) : Rewrite();
      case Fn::add:
        if (negated(b)) return map(Fn::subtract, {a, inside(b)});
        return negated(a) ? Rewrite(map(Fn::subtract, {b, inside(a)})) : Rewrite();
      case Fn::subtract: return negated(b) ? Rewrite(map(Fn::add, {a, inside(b)})) : Rewrite();
      case Fn::multiply:
        if (constant(a) && !constant(b)) return map(fn, {b, a});
        return scaling(fn, a, b, node.type);
      case Fn::divide: return scaling(fn, a, b, node.type);
      case Fn::wrap:
      case Fn::check_index: {
        const auto counted = as_coordinate(graph_[a]);
        const auto size = static_cast<std::int64_t>(constant(b).value_or(0));
        return counted && stays_within(*counted, size, node.type.shape) ? Rewrite(a) : Rewrite();
      }
      case Fn::check: return constant(a).value_or(0) != 0 ? Rewrite(a) : Rewrite();
      case Fn::select:
        if (const auto c = constant(a)) return node.operands[*c != 0 ? 1 : 2];
        return node.operands[1] == b ? Rewrite(b) : Rewrite();
      default: return {};
    }
  }

  /// An iota plus or minus a small constant is an iota, which later passes know as a position.
  Rewrite moved_iota(Fn fn, const Node& node) {
    if (fn != Fn::add && fn != Fn::subtract) return {};
    const auto* counter = graph_[node.operands[0]].as<Iota>();
    const std::optional<double> by = constant(node.operands[1]);
    if (counter == nullptr || !by ||
        std::abs(*by) + std::abs(static_cast<double>(counter->start)) > 0x1p40)
      return {};
    return iota({i64, counter->steps,
                 counter->start + static_cast<std::int64_t>(fn == Fn::add ? *by : -*by)},
                node.type);
  }

  Rewrite conversion(NodeId id, const Type& type) {
    const Node x = graph_[id];
    if (x.type == type) return id;
    if (const auto* op = x.as<Literal>()) return literal(op->value, type);
    // Widening changes no value, but a float saturates in an integer type where an integer wraps.
    if (x.applies(Fn::convert) && is_folded_view(graph_, x) &&
        !(is_floating(x.type.dtype) && is_integer(type.dtype))) {
      return add(x.op, x.operands, type);
    }
    return {};
  }

  /// x multiplied or divided by a constant.
  Rewrite scaling(Fn fn, NodeId x, NodeId by, const Type& type) {
    const std::optional<double> c = constant(by);
    if (!c || !std::isfinite(*c)) return {};
    if (*c == 1) return x;
    if (*c == -1) return add(Map{Fn::negate}, {x}, type);
    int exponent = 0;
    const bool exact_reciprocal = std::fabs(std::frexp(*c, &exponent)) == 0.5 &&
                                  Scalar::of(1 / *c).as(type.dtype).get<double>() * *c == 1;
    if (fn != Fn::divide || !exact_reciprocal) return {};
    return add(Map{Fn::multiply}, {x, literal(Scalar::of(1 / *c), type)}, type);
  }

  /// Computes a map without the axes along which none of its operands vary.
  Rewrite hoist_over_broadcasts(const Node& node) {
    const Shape& shape = node.type.shape;
    Shape smaller;
    Access shrink(shape.size());
    Access expand;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const auto varies = [&](NodeId id) { return varies_along(graph_[id], axis); };
      if (std::none_of(node.operands.begin(), node.operands.end(), varies)) continue;
      shrink[axis] = Coordinate::along(smaller.rank());
      expand.push_back(Coordinate::along(axis));
      smaller.push_back(shape[axis]);
    }
    // A test of positions costs less where it is used than a load of its outcome would.
    const bool is_test = node.type.dtype == boolean && follows_from_positions(graph_, node);
    if (smaller.elements() == shape.elements() || (is_test && smaller.elements() > 1)) return {};
    Operands operands = node.operands;
    for (NodeId& id : operands) id = add(View{shrink}, {id}, {graph_[id].type.dtype, smaller});
    const NodeId result = add(node.op, std::move(operands), {node.type.dtype, smaller});
    return add(View{std::move(expand)}, {result}, node.type);
  }

  Rewriter rewriter_;
  Graph& graph_ = rewriter_.target();
  SignedZeros zeros_;
  Rewriting out_{graph_, zeros_, [this](Op op, Operands operands, const Type& type) {
                   return add(std::move(op), std::move(operands), type);
                 }};
  core::HashMap<std::string, NodeId> known_;
  NodeId origin_ = -1;
};

}  // namespace

bool varies_along(const Node& node, int axis) {
  if (const auto* op = node.as<Iota>()) return op->steps[axis] != 0;
  const auto* view = node.as<View>();
  if (view == nullptr) return !node.is<Literal>();
  return std::any_of(view->access.begin(), view->access.end(),
                     [&](const Coordinate& c) { return c.axis == axis; });
}

Graph fold(const Graph& graph) { return Simplifier(graph).run(); }

}  // namespace weir::scheduler

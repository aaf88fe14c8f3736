// A running sum or a scan cannot be computed at only some of its positions, but it can be tiled if
// its readers take all of them. So a read of a part becomes a masked read of the whole:
//
//   y[-1]            ->   sum(where(i == n - 1, y, -0))
//   max(f(y[a:]))    ->   max(where(i >= a, f(y), -inf))
#include <algorithm>
#include <optional>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "scheduler/passes.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

using core::Coordinate;
using core::Fn;
using core::Graph;
using core::Node;
using core::NodeId;

class Widener {
 public:
  Widener(const Graph& graph, const std::vector<bool>& unwanted)
      : old_(graph),
        unwanted_(unwanted),
        ordered_(graph.nodes.size(), -1),
        windows_(graph.nodes.size()) {}

  Graph run() && {
    rewriter_.rewrite_each([&](NodeId id, Node node) {
      describe(id);
      origin_ = node.origin;
      std::optional<NodeId> wide;
      if (node.is<core::View>() && is_stored(old_[id].operands[0])) wide = one_position(id);
      if (node.is<core::Reduce>() && windows_[old_[id].operands[0]]) wide = reduced_window(id);
      return wide ? *wide : rewriter_.add(std::move(node));
    });
    return std::move(rewriter_).finish();
  }

 private:
  /// One axis of a value is a range of positions of an ordered axis.
  struct Window {
    int axis;
    std::int64_t start;
    std::int64_t whole;
  };

  bool is_stored(NodeId id) const {
    return ordered_[id] >= 0 && unwanted_[old_[id].origin] &&
           std::ranges::count(old_.outputs, id) == 0;
  }

  void describe(NodeId id) {
    const Node& node = old_[id];
    if (const auto* sums = node.as<core::Cumsum>()) ordered_[id] = sums->axis;
    if (const auto* result = node.as<core::Result>();
        result != nullptr && !old_[node.operands[0]].as<core::Scan>()->is_carry(result->index))
      ordered_[id] = 0;
    for (const NodeId operand : node.operands) {
      if (!node.is<core::Map>()) break;
      ordered_[id] = std::max(ordered_[id], ordered_[operand]);
      if (windows_[operand]) windows_[id] = windows_[operand];
    }
    if (const auto* view = node.as<core::View>(); view != nullptr && is_stored(node.operands[0])) {
      const Coordinate& c = view->access[ordered_[node.operands[0]]];
      const std::int64_t whole = old_[node.operands[0]].type.shape[ordered_[node.operands[0]]];
      if (c.axis >= 0 && c.step == 1 && node.type.shape[c.axis] < whole)
        windows_[id] = {c.axis, c.start, whole};
    }
  }

  NodeId add(core::Op op, core::Operands operands, DType dtype, const Shape& shape) {
    return rewriter_.add({std::move(op), std::move(operands), {dtype, shape}, origin_});
  }

  /// Reduces the `count` positions from the start of a window, and ignores the others.
  NodeId masked(const core::Reduce& op, NodeId values, const Window& window, std::int64_t count,
                const core::Type& type) {
    const auto [dtype, shape] = rewriter_.target()[values].type;
    core::Iota counter{core::zero_strides(shape.rank()), -window.start};
    counter.steps[window.axis] = 1;
    const NodeId position = add(counter, {}, i64, shape);
    const NodeId first = add(core::Literal{{i64}}, {}, i64, shape);
    const NodeId end = add(core::Literal{core::Scalar::of(count)}, {}, i64, shape);
    const NodeId inside = add(core::Map{Fn::bit_and},
                              {add(core::Map{Fn::less_equal}, {first, position}, boolean, shape),
                               add(core::Map{Fn::less}, {position, end}, boolean, shape)},
                              boolean, shape);
    const DType wide = accumulator_type(op.monoid, dtype);
    const NodeId chosen = add(core::Map{Fn::select},
                              {inside, add(core::Map{Fn::convert}, {values}, wide, shape),
                               add(core::Literal{identity(op.monoid, wide)}, {}, wide, shape)},
                              wide, shape);
    return add(op, {chosen}, type.dtype, type.shape);
  }

  std::optional<NodeId> one_position(NodeId id) {
    const Node& node = old_[id];
    const NodeId table = node.operands[0];
    const int axis = ordered_[table];
    core::Access access = node.as<core::View>()->access;
    if (access[axis].axis >= 0) return {};
    const core::Type& whole = old_[table].type;
    core::Type row{accumulator_type(core::Monoid::sum, whole.dtype), whole.shape};
    row.shape.erase(axis);
    const NodeId picked = masked({core::Monoid::sum, 1U << axis}, rewriter_[table],
                                 {axis, access[axis].start, whole.shape[axis]}, 1, row);
    access.erase(access.begin() + axis);
    return add(core::View{access}, {add(core::Map{Fn::convert}, {picked}, whole.dtype, row.shape)},
               whole.dtype, node.type.shape);
  }

  std::optional<NodeId> reduced_window(NodeId id) {
    const Node& node = old_[id];
    const NodeId terms = node.operands[0];
    const Window window = *windows_[terms];
    if (!node.as<core::Reduce>()->reduces(window.axis)) return {};
    Read read = Read::whole(old_[terms].type.shape);
    const std::int64_t count = std::exchange(read.space[window.axis], window.whole);
    read.access[window.axis].start = -window.start;
    const auto is_at_hand = [&](NodeId other) {
      return !windows_[other] && !old_[other].is<core::View>();
    };
    ReadMover mover(rewriter_, is_at_hand);
    mover.origin = origin_;
    mover.allowance = unbounded_work;
    const ReadMover::Made values = mover.at(terms, read);
    return values
               ? std::optional(masked(*node.as<core::Reduce>(), *values, window, count, node.type))
               : std::nullopt;
  }

  static constexpr double unbounded_work = 1e300;

  const Graph& old_;
  const std::vector<bool>& unwanted_;
  std::vector<int> ordered_;  // The axis along which each node is computed in order, or -1.
  std::vector<std::optional<Window>> windows_;
  core::Rewriter rewriter_{old_};
  NodeId origin_ = -1;
};

}  // namespace

Graph widen_reads(const Graph& source, const std::vector<bool>& unwanted) {
  const Graph graph =
      with_bodies(source, [&](const Graph& body) { return widen_reads(body, unwanted); });
  return Widener(graph, unwanted).run();
}

}  // namespace weir::scheduler

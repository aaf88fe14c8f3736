// What the verifier and the scheduler know of a node: its typing rule, axis map, cost, linearity
// and effect. The functions here ask the node's primitive, so that a pass needs no list of cases.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/graph.h"

namespace weir::core {

/// A node in its graph, as a primitive's contract sees it.
struct Instance {
  const Graph& graph;
  const Node& node;

  const Type& type() const { return node.type; }
  const Shape& shape() const { return node.type.shape; }
  double elements() const { return static_cast<double>(shape().elements()); }

  std::size_t arity() const { return node.operands.size(); }
  const Node& operand_node(std::size_t k) const { return graph[node.operands.at(k)]; }
  const Type& operand(std::size_t k) const { return operand_node(k).type; }
};

/// Throws an InternalError unless each node's operands precede it and have the types that its
/// primitive needs. Kernels rely on these rules to stay within their buffers.
void verify(const Graph& graph);

/// A node as a nest of loops, and which loop each axis of its operands and its result follows.
///
///   matmul:  loops (i, j, k);  operands (i, k), (k, j);  result (i, j);  monoid sum
///
/// Tiling a loop splits each axis that follows it into the same number of parts. If no axis of the
/// result does, each tile gives a partial result, and the monoid combines those.
struct AxisMap {
  static constexpr int no_loop = -1;

  Shape loops;  ///< The length of each loop.

  /// For each axis of each operand and of the result, the number of its loop, or no_loop.
  std::vector<Shape> operands;
  Shape result;

  std::optional<Monoid> monoid{};

  /// One bit for each loop whose iterations depend on each other, or read shifted positions.
  std::uint32_t non_tileable = 0;

  /// Of those, one bit for each loop that can still be tiled if the tiles run in order, and each
  /// passes a carry to the next. They run from the far end if `reverse` is set.
  std::uint32_t ordered = 0;
  bool reverse = false;

  /// One bit for each loop whose tiles each compute the whole result.
  std::uint32_t replicated = 0;

  /// The map of a node whose operands and result all have one shape.
  static AxisMap elementwise(const Shape& shape, std::size_t operands);
  static AxisMap elementwise(const Instance& node) {
    return elementwise(node.shape(), node.arity());
  }

  /// The first axis in a list that follows a loop, or -1.
  static int axis_of(const Shape& axes, int loop);

  bool can_split(int loop) const {
    return loop >= 0 && (non_tileable >> loop & 1U) == 0 && (monoid || axis_of(result, loop) >= 0);
  }

  bool is_ordered(int loop) const { return loop >= 0 && (ordered >> loop & 1U) != 0; }
};

/// It is empty for a parameter, for a loop and for a loop's results. The scheduler derives the map
/// of a Scan from its body.
AxisMap axis_map(const Graph& graph, const Node& node);

/// Whether a node is a view that reads some axis at shifted positions, or only a part of it.
inline bool is_slice(const Graph& graph, const Node& node) {
  return node.is<View>() && axis_map(graph, node).non_tileable != 0;
}

/// The number of points in a node's loop nest. For a Scan it is the most that a node in its body
/// has, or the Scan's whole work if its steps are independent.
double points(const Graph& graph, const Node& node);

/// The most points that any computed node of a graph has.
double widest(const Graph& graph);

/// An estimate of a node's time. The unit is the time to add one element in a vectorised loop.
double work(const Graph& graph, const Node& node);
double work(const Graph& graph);

/// The work for each point of a primitive that cannot be vectorised.
inline constexpr double scalar_work = 8;

/// How a node depends on one operand. Where it is linear, a tile's partial sum may pass through it
/// before the partial sums of all tiles are added up.
enum class Linearity : std::uint8_t {
  none,
  factor,  ///< It is linear in this operand if the others are held fixed, as a product is.
  term,    ///< It is linear in all such operands together, as a sum is.
};

Linearity linearity(const Graph& graph, const Node& node, std::size_t operand);

constexpr Linearity only_if(bool holds, Linearity kind) { return holds ? kind : Linearity::none; }

enum class Effect : std::uint8_t {
  pure,        ///< The node may be dropped, merged and repeated.
  replayable,  ///< It may be merged and repeated, but runs even if nothing reads its result.
  once,        ///< It runs exactly once, in order, on whole arrays.
};

Effect effect_of(const Node& node);

/// Whether a node is a message between ranks, or a loop that contains one.
bool communicates(const Node& node);

/// The number of leading operands whose memory a node updates in place.
inline int overwritten_operands(const Node& node) {
  if (const auto* loop = node.as<TiledLoop>()) return loop->tiling->carries;
  return node.is<Scatter>() ? 1 : 0;
}

}  // namespace weir::core

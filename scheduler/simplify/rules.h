// The simplifier's rules that have files of their own, and what they are given to work with.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/graph/graph.h"
#include "scheduler/simplify/signed_zeros.h"

namespace weir::scheduler {

/// The node that replaces another, if a rule applies.
using Rewrite = std::optional<core::NodeId>;

/// The graph that is being built. Its nodes are already simple.
struct Rewriting {
  const core::Graph& graph;
  SignedZeros& zeros;

  /// Simplifies a node and adds it. That invalidates references to the graph's nodes.
  std::function<core::NodeId(core::Op, core::Operands, const core::Type&)> add;

  /// Whether the source has other readers of the first operand of the node that is being rewritten.
  bool shares_first_operand = false;

  core::NodeId literal(double value, const core::Type& type) const {
    return add(core::Literal{core::Scalar::of(value).as(type.dtype)}, {}, type);
  }

  core::NodeId converted(core::NodeId x, DType dtype) const {
    return add(core::Map{core::Fn::convert}, {x}, {dtype, graph[x].type.shape});
  }
};

/// Writes a Map of the arithmetic on tangents in terms of what the backends have, and as plain
/// arithmetic where that gives the same zeros.
Rewrite simplify_tangent_arithmetic(const Rewriting& out, const core::Node& node);

/// Rewrites a Scatter that adds many values to one element of a narrow type, so that it rounds
/// once.
Rewrite widen_scattered_sums(const Rewriting& out, const core::Node& node);

/// Whether a node may differ from one position to the next along an axis.
bool varies_along(const core::Node& node, int axis);

}  // namespace weir::scheduler

// Computes a node at the positions where it is read, by moving the read down to what is in memory:
//
//   y = sin(x);  y[1:] - y[:-1]   ->   sin(x[1:]) - sin(x[:-1])
//
// A write to a window becomes a read too. Pads, concatenations, updates of slices and the gradients
// of slices thus all take the form of a roll:
//
//   concatenate(a, b)[i]   ->   i < n ? a[i] : b[i - n]
//
// Such a read runs past the ends of its array, where nothing uses what it gives. It wraps around
// only when it reaches memory, so that equal shifts stay equal on the way and are computed once.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "core/base/hash_map.h"
#include "core/graph/rewriter.h"

namespace weir::scheduler {

/// An access from a space. Its indices are nodes of the new graph.
struct Read {
  core::Access access;
  std::vector<core::NodeId> indices;
  Shape space;

  static Read whole(const Shape& shape) { return {core::identity_access(shape.rank()), {}, shape}; }
};

/// The access of a View, or of a Gather whose positions are known, as those of a roll are.
std::optional<core::Access> fixed_access(const core::Graph& graph, const core::Node& node);

/// Whether a node is a Concat of a few parts, or a Scatter into a box whose place is known.
bool is_window_write(const core::Graph& graph, const core::Node& node);

class ReadMover {
 public:
  using Made = std::optional<core::NodeId>;

  /// Reads stop at the nodes of the source that are at hand. The target must have those already.
  ReadMover(core::Rewriter& rewriter, absl::FunctionRef<bool(core::NodeId)> is_at_hand)
      : rewriter_(rewriter),
        old_(rewriter.source()),
        new_(rewriter.target()),
        is_at_hand_(is_at_hand) {}

  /// A node's elements at the positions of a read. There are none if the node cannot be computed
  /// there, or if that takes more than the allowance.
  Made at(core::NodeId id, const Read& read);

  /// The same, even if the node is at hand.
  Made computed(core::NodeId id, const Read& read);

  /// The work that new nodes may still take, in the units of core::work. A load counts as one.
  double allowance = 0;
  core::NodeId origin = -1;  ///< That of the new nodes that stand for no old one.

  /// The origins of the checks that have been moved, and so may cover less than they did.
  core::HashSet<core::NodeId> moved_checks;

  /// Takes back all that has been added since the target had this size.
  void undo(core::NodeId size);

 private:
  core::NodeId add(core::Node node);
  core::NodeId add(core::Op op, const core::Operands& operands, DType dtype, const Shape& shape);
  core::NodeId map(core::Fn fn, const core::Operands& operands);
  core::NodeId integer(std::int64_t value, const Shape& space);
  core::NodeId position(const Read& read, int axis, std::int64_t start, std::int64_t step);
  core::Node reading(core::NodeId id, const Read& read) const;
  Made through(const core::Node& node, const Read& read);
  Made written(const core::Node& node, const Read& read);
  Made overlay(absl::FunctionRef<Made()> base, const core::Node& node, core::NodeId values,
               const core::Scatter& write, const Read& read);

  core::Rewriter& rewriter_;
  const core::Graph& old_;
  core::Graph& new_;
  absl::FunctionRef<bool(core::NodeId)> is_at_hand_;
  int depth_ = 0;

  /// By the key of a read. An entry that has been taken back is -1.
  core::HashMap<std::string, core::NodeId> known_;
  std::vector<std::pair<core::NodeId, std::string>> history_;  // The target's size, and the key.
};

}  // namespace weir::scheduler

// What a primitive does under each transformation: forward mode, transposition and vmap. Reverse
// mode is forward mode followed by transposition. In all of these, an Array without a value stands
// for a zero tangent, or for an operand that is not known.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/graph/contract.h"
#include "ops/transforms/tangents.h"

namespace weir::ops {

/// What a jvp rule is given. It returns the result's tangent, as a linear function of the
/// operands'.
struct Forward {
  const core::Node& node;
  const Leaves& primals;
  const Leaves& tangents;  ///< At least one is not zero.
  Array& result;           ///< A rule may put it in a form that shares work with the tangent.

  /// The tangent of an operand, with zeros made explicit.
  Array tangent(std::size_t k) const { return or_zeros(tangents[k], type_of(primals[k])); }
};

/// What a transpose rule is given. It adds the node's cotangent to the operands that it is linear
/// in. An operand's total may have a wider type than the operand, so that many terms keep their
/// precision.
struct Backward {
  const core::Graph& graph;
  const core::Node& node;
  const Leaves& known;  ///< The operands that it is not linear in.
  const Array& cotangent;
  Leaves& cotangents;  ///< The totals so far, for all nodes of the graph.

  /// The zeros from which the total of a node starts, if terms are to be added into it in place.
  std::function<Array(core::NodeId)> blank;

  bool is_linear(std::size_t k) const { return !known[k].has_value(); }
  const core::Type& type(std::size_t k) const { return graph[node.operands[k]].type; }
  Array& total(std::size_t k) const { return cotangents[node.operands[k]]; }
  void add(std::size_t k, const Array& term) const { total(k) = plus(total(k), term); }
};

/// What a batching rule is given. It returns the result with the batch axis first.
struct Batch {
  const core::Node& node;
  const Leaves& operands;
  const std::vector<bool>& mapped;  ///< Which operands have the batch axis. At least one does.
  std::int64_t size;

  Shape with_batch_axis(Shape shape) const {
    shape.insert(0, size);
    return shape;
  }

  /// The operands from `first` on, each broadcast to have the batch axis.
  Leaves all_mapped(std::size_t first = 0) const {
    Leaves all;
    for (std::size_t k = first; k < operands.size(); ++k) {
      all.push_back(mapped[k] ? operands[k]
                              : broadcast(operands[k], with_batch_axis(operands[k].shape())));
    }
    return all;
  }

  /// A primitive applied to all the operands, each with the batch axis.
  Array lifted(core::Op op) const {
    return emit(std::move(op), all_mapped(), {node.type.dtype, with_batch_axis(node.type.shape)});
  }
};

/// The tangent of a node that undoes the one before it, as in exp(log(x)), taken straight from that
/// of x. It is then finite where the derivatives of the two would be zero and infinite. For any
/// other node, it has no value. The lists have an entry for each node of the graph.
Array tangent_past_inverse(const core::Graph& graph, const core::Node& node, const Leaves& values,
                           const Leaves& tangents);

// Scan and Custom have several results, so their rules have other forms. Those are declared in
// ops/transforms/transforms.h and ops/transforms/custom.h.
#define WEIR_DECLARE_RULES(Op)                                 \
  Array jvp_rule(const core::Op& op, const Forward& in);       \
  void transpose_rule(const core::Op& op, const Backward& in); \
  Array batch_rule(const core::Op& op, const Batch& in)

WEIR_DECLARE_RULES(Map);
WEIR_DECLARE_RULES(View);
WEIR_DECLARE_RULES(Reshape);
WEIR_DECLARE_RULES(Gather);
WEIR_DECLARE_RULES(Scatter);
WEIR_DECLARE_RULES(Concat);
WEIR_DECLARE_RULES(Reduce);
WEIR_DECLARE_RULES(Cumsum);
WEIR_DECLARE_RULES(Matmul);
WEIR_DECLARE_RULES(Library);
WEIR_DECLARE_RULES(Fft);
WEIR_DECLARE_RULES(Host);
#undef WEIR_DECLARE_RULES

}  // namespace weir::ops

#include "ops/transforms/tangents.h"

#include <algorithm>
#include <array>

#include "core/base/hash_map.h"
#include "ops/complex/parts.h"

namespace weir::ops {
namespace {

using core::Fn;
using core::Node;
using core::NodeId;

bool holds_floats(const Array& x) { return x.has_value() && is_inexact(x.dtype()); }

/// Tracks structural zeros through nodes that the active trace has recorded. Each node that depends
/// on the tangents gets a *pattern*: an array of zeros of the node's type, which are structural
/// (-0) where the element depends only on structural zeros, and +0 elsewhere.
class Patterns {
 public:
  explicit Patterns(const Leaves& tangents) {
    for (const Array& tangent : tangents) {
      if (holds_floats(tangent)) patterns_[trace_.node_for(tangent)] = pattern_of(tangent);
    }
    first_ = trace_.graph().size();
  }

  /// Computes the patterns of the nodes that have been recorded since this object was constructed.
  void follow() {
    for (NodeId id = first_, end = trace_.graph().size(); id < end; ++id) {
      const Node node = trace_.graph()[id];
      Leaves given;
      for (const NodeId operand : node.operands) given.push_back(find(operand));
      const bool has_results = node.is<core::Scan, core::Custom>();
      if (std::ranges::none_of(given, &Array::has_value)) continue;
      if (has_results) patterns_[id] = total(given);
      if (!has_results && is_inexact(node.type.dtype)) patterns_[id] = propagate(node, given);
    }
  }

  /// The pattern of any floating-point node. A node that does not depend on the tangents counts as
  /// structurally zero only if it is a literal zero.
  Array of(NodeId id) const {
    if (Array found = find(id); found.has_value()) return found;
    const Node node = trace_.graph()[id];
    const auto* literal = node.as<core::Literal>();
    const bool is_zero = literal != nullptr && !literal->value.get<bool>();
    return is_zero ? structural_zero(node.type) : constant(0, node.type);
  }

 private:
  static Array pattern_of(const Array& tangent) {
    if (is_complex(tangent.dtype())) return on_each_part(tangent, pattern_of);
    const Array wide = widened(tangent);
    const core::Type integer{wide.dtype() == f32 ? i32 : i64, {}};
    const Array sign_bit = constant(-infinity, integer);  // Saturates to the least integer.
    const core::Type scalar{tangent.dtype(), {}};
    return map(Fn::select, {map(Fn::equal, {bitcast(wide, integer.dtype), sign_bit}),
                            structural_zero(scalar), constant(0, scalar)});
  }

  /// The sum over some axes, and over the two parts of a complex pattern.
  static Array summed(const Array& pattern, std::uint32_t axes) {
    if (is_complex(pattern.dtype()))
      return summed(plus(real_part(pattern), imag_part(pattern)), axes);
    return axes == 0 ? cast(pattern, f64) : reduce(core::Monoid::sum, pattern, axes);
  }

  /// The sum of all patterns over all but their first `kept` axes.
  static Array total(const Leaves& patterns, int kept = 0) {
    Array sum;
    for (const Array& pattern : patterns) {
      if (pattern.has_value())
        sum = plus(sum, summed(pattern, ((1U << pattern.ndim()) - 1) >> kept << kept));
    }
    return sum;
  }

  Array find(NodeId id) const {
    const auto found = patterns_.find(id);
    return found != patterns_.end() ? found->second : Array();
  }

  Array propagate(const Node& node, const Leaves& given) const {
    const auto spread = [&](const Array& sums, std::uint32_t axes) {
      const Array part = cast(sums, core::part_type(node.type.dtype));
      return unreduce(is_complex(node.type.dtype) ? from_parts(part, part) : part, axes,
                      node.type.shape);
    };
    const int rank = node.type.shape.rank();
    if (node.is<core::Matmul>()) {
      // A row of the result depends on one row of the first operand, and a column of the result on
      // one column of the second.
      Array sum;
      for (const int k : {0, 1}) {
        const std::uint32_t axis = 1U << (rank - 1 - k);
        if (given[k].has_value())
          sum = plus(sum, spread(reduce(core::Monoid::sum, given[k], axis), axis));
      }
      return sum;
    }
    if (const auto* op = node.as<core::Library>())
      return spread(total(given, rank - op->result_rank()), ~0U << (rank - op->result_rank()));
    if (const auto* op = node.as<core::Fft>())
      return spread(summed(given[0], 1U << op->axis), 1U << op->axis);
    if (node.is<core::Host, core::Result>()) return spread(total(given), ~0U);
    const auto* op = node.as<core::Map>();
    constexpr std::array linear = {Fn::select, Fn::add,  Fn::subtract,
                                   Fn::real,   Fn::imag, Fn::complex};
    if (op != nullptr && std::ranges::count(linear, op->fn) == 0) {
      Array sum;
      for (const Array& pattern : given) sum = plus(sum, pattern);
      return cast(sum, node.type.dtype);
    }
    // A primitive that adds, selects or moves elements is applied to the patterns themselves.
    Leaves operands;
    for (const NodeId id : node.operands)
      operands.push_back(is_inexact(trace_.graph()[id].type.dtype) ? of(id) : trace_.tracer(id));
    if (node.applies(Fn::subtract)) return map(Fn::add, operands);
    if (const auto* reduction = node.as<core::Reduce>())
      return cast(reduce(core::Monoid::sum, operands[0], reduction->axes), node.type.dtype);
    return emit(node.op, operands, node.type);
  }

  Trace& trace_ = Trace::active();
  core::HashMap<NodeId, Array> patterns_;
  NodeId first_ = 0;
};

}  // namespace

Array plus(const Array& a, const Array& b) {
  if (!a.has_value() || !b.has_value()) return a.has_value() ? a : b;
  return map(Fn::add, {a, b});
}

Array weighted_sum(const Leaves& tangents, const Leaves& derivatives) {
  Array sum;
  for (std::size_t k = 0; k < derivatives.size(); ++k) {
    if (tangents[k].has_value()) sum = plus(sum, mul_zero_absorbing(tangents[k], derivatives[k]));
  }
  return sum;
}

Leaves seeded(Leaves directions) {
  for (Array& x : directions) {
    if (holds_floats(x)) x = map(Fn::seed, {x});
  }
  return directions;
}

Leaves settled(Leaves tangents) {
  for (Array& t : tangents) {
    if (holds_floats(t)) t = map(Fn::add, {t, constant(0, type_of(t))});
  }
  return tangents;
}

Leaves with_structural_zeros(const Leaves& tangents, absl::FunctionRef<Leaves()> rule) {
  Patterns patterns(tangents);
  Leaves results = rule();
  patterns.follow();
  for (Array& result : results) {
    if (!holds_floats(result)) continue;
    const Array zeros = patterns.of(Trace::active().node_for(result));
    result = map(Fn::zeros_from, {result, zeros});
  }
  return results;
}

Array with_structural_zeros(const Leaves& tangents, absl::FunctionRef<Array()> rule) {
  return with_structural_zeros(tangents, [&] { return Leaves{rule()}; }).front();
}

}  // namespace weir::ops

// A loop's adjoint as one node, for when its own gradient will be taken.
//
// The adjoint is two loops with a tape between them. Transposing those would give four loops that
// read each other's tapes in both directions, which checkpoints cannot replace. But the adjoint is
// J(x)' c, where J is the loop's linear part, so its cotangents for a cotangent v are
//
//   for c:  J(x) v                     the loop itself, with v as its linear operands
//   for x:  the gradient of <c, J(x) v>
//
// and that is one gradient of one loop.
#include <algorithm>

#include "core/graph/nesting.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"

namespace weir::ops {
namespace {

using core::CustomRules;
using core::Scan;

/// Which arrays of a list have a value. A node has no operands or results for the others.
class Gaps {
 public:
  explicit Gaps(const Leaves& list) {
    for (const Array& array : list) is_given_.push_back(array.has_value());
  }

  static Leaves closed(Leaves list) {
    std::erase_if(list, [](const Array& array) { return !array.has_value(); });
    return list;
  }

  Leaves opened(const Leaves& values) const {
    Leaves list;
    auto next = values.begin();
    for (const bool is_given : is_given_) list.push_back(is_given ? *next++ : Array());
    return list;
  }

  /// A list of the same length, without the values that are in gaps.
  Leaves kept(Leaves list) const {
    for (std::size_t k = 0; k < list.size(); ++k) {
      if (!is_given_[k]) list[k] = Array();
    }
    return list;
  }

 private:
  std::vector<bool> is_given_;
};

/// A rule that is given only in reverse may not be linear, and so cannot be run forwards.
bool runs_forwards(const Scan& op) {
  return std::ranges::all_of(op.body->graph.nodes, [](const core::Node& node) {
    if (const auto* inner = node.as<Scan>()) return runs_forwards(*inner);
    const auto* custom = node.as<core::Custom>();
    return !node.is<core::Host>() &&
           (custom == nullptr || !custom->rules->backward || custom->rules->keeps_zeros);
  });
}

/// The node's operands are those of the loop that are known, the cotangents of its results, and the
/// number of its steps if that is not fixed. Its results belong to the loop's other operands.
struct Adjoint {
  Scan op;
  std::size_t operand_count;
  Gaps gaps;
  std::vector<core::Type> results;

  Leaves compute(const Leaves& values) const {
    const Leaves all = gaps.opened(values);
    const Leaves operands = slice(all, 0, operand_count);
    Leaves tape{all.back()};
    if (op.is_fixed()) as_recomputation([&] { return scan_known(op, operands, tape); });
    const Leaves terms = transpose_scan(
        op, operands, tape, slice(all, operand_count, all.size() - 1), Leaves(operand_count));
    Leaves own;
    for (std::size_t k = 0; k < operand_count; ++k) {
      if (operands[k].has_value()) continue;
      const core::Type& type = results[own.size()];
      own.push_back(cast(or_zeros(terms[k], type), type.dtype));
    }
    return own;
  }

  /// `varies` has a value for each operand of the node whose cotangent is wanted.
  Leaves pull_back(const Leaves& values, const Leaves& varies, const Leaves& cotangents) const {
    const Leaves all = gaps.opened(values);
    const Leaves wanted = gaps.opened(varies);
    const std::size_t result_count = op.body->graph.outputs.size();
    Leaves inputs = slice(all, 0, operand_count);
    for (std::size_t k = 0, r = 0; k < operand_count; ++k) {
      if (inputs[k].has_value()) continue;
      inputs[k] = or_zeros(cotangents[r], results[r]);
      ++r;
    }
    const Leaves directions = slice(wanted, 0, operand_count);
    const auto with_tangents = [&](const Leaves& both) {
      Leaves flat = scan_forward(op, slice(both, 0, operand_count),
                                 Gaps(directions).opened(slice(both, operand_count)));
      for (std::size_t r = 0; r < result_count; ++r)
        flat[result_count + r] = or_zeros(flat[result_count + r], type_of(flat[r]));
      return flat;
    };
    const Leaves tangents = Gaps::closed(directions);
    const Function linear = as_recomputation([&] {
      return trace_for_caller(with_tangents, specs_of(types_of(joined(inputs, tangents))),
                              {.transposed = 1});
    });
    const Leaves given = linear.inputs(joined(inputs, Leaves(tangents.size())));
    const Known known = evaluate_known(*linear.program, given);
    const Leaves seeds = joined(Leaves(result_count), slice(all, operand_count, all.size() - 1));
    const Leaves totals = transpose(*linear.program, known, seeds, Leaves(given.size()));

    const Leaves for_operands = Gaps(directions).opened(slice(totals, operand_count));
    const Leaves terms = joined(for_operands, pick(known.values, linear.graph().outputs));
    Leaves own;
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (wanted[k].has_value()) own.push_back(terms[k]);
    }
    return own;
  }

  Leaves call(const Leaves& values) const {
    CustomRules rules{{}, results, [*this](const Leaves& at) { return compute(at); }};
    rules.keeps_zeros = true;
    rules.forward = [*this](const Leaves& at, Leaves tangents) {
      for (Array& tangent : tangents) {
        if (tangent.has_value() && !is_inexact(tangent.dtype())) tangent = Array();
      }
      return joined(call(at), call_custom(derivative(at.size(), Gaps(tangents)),
                                          joined(at, Gaps::closed(tangents))));
    };
    return call_custom(std::move(rules), values);
  }

  /// The linear map from the tangents of the node's operands, which follow those, to its own.
  CustomRules derivative(std::size_t count, const Gaps& varying) const {
    CustomRules rules{{}, results, {}};
    rules.keeps_zeros = true;
    rules.body = [*this, count, varying](const Leaves& both) {
      const Leaves at = slice(both, 0, count);
      const Function body = trace_for_caller([&](const Leaves& values) { return compute(values); },
                                             specs_of(types_of(at)), {.forward = 1});
      Leaves tangents =
          slice(push_forward(*body.program, body.inputs(at), varying.opened(slice(both, count))),
                results.size());
      for (std::size_t r = 0; r < results.size(); ++r)
        tangents[r] = or_zeros(tangents[r], results[r]);
      return tangents;
    };
    rules.backward = [*this, count, varying](const Leaves& known, const Leaves& cotangents) {
      const Leaves at = slice(known, 0, count);
      return joined(Leaves(count), pull_back(at, varying.kept(at), cotangents));
    };
    return rules;
  }
};

}  // namespace

Leaves scan_backward(const Scan& op, const Leaves& operands, const std::vector<core::Type>& types,
                     const Leaves& tape, const Leaves& cotangents, const Leaves& running_totals) {
  const Pending pending = Trace::active().pending();
  if (pending.forward == 0 || pending.transposed == 0 || op.length == 1 || !runs_forwards(op))
    return transpose_scan(op, operands, tape, cotangents, running_totals);
  const Leaves all = joined(joined(operands, cotangents), {op.is_fixed() ? Array() : tape[0]});
  Adjoint adjoint{op, operands.size(), Gaps(all), {}};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k].has_value()) adjoint.results.push_back(types[k]);
  }
  const Leaves own = adjoint.call(Gaps::closed(all));
  Leaves terms = running_totals;
  for (std::size_t k = 0, r = 0; k < operands.size(); ++k) {
    if (!operands[k].has_value()) terms[k] = plus(terms[k], own[r++]);
  }
  return terms;
}

}  // namespace weir::ops

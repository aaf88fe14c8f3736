// cond, switch_, select and check. Each arm of a branch is a loop of at most one step, whose
// carries are the branch's results:
//
//   y = x;  if (p) y = f(y);  if (!p) y = g(y)
//
// If an arm updates one of its inputs or returns it unchanged, the result starts as that input, so
// that the update happens in place.
#include <algorithm>

#include "core/base/caller.h"
#include "core/graph/nesting.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "ops/transforms/transforms.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/reduce.h"

namespace weir {
namespace {

using core::NodeId;
using ops::Leaves;
using ops::type_of;

/// The input that the arm updates to produce this result, if there is one.
Array base_of(const ops::Function& arm, const Leaves& operands, std::size_t result) {
  const core::Graph& graph = arm.graph();
  const auto* parameter =
      graph[update_chain(graph, graph.outputs[result]).back()].as<core::Parameter>();
  return parameter != nullptr ? arm.inputs(operands)[parameter->index] : Array();
}

/// How a branch chooses its arm, and how its errors refer to one.
struct Choice {
  const char* operation;
  Site site;
  absl::FunctionRef<Array(std::size_t)> is_taken;
  absl::FunctionRef<std::string(std::size_t)> occasion;  ///< Such as "if the index is 2".
};

/// The common type of result r in the arms. A weak result takes the type of the other arms'.
core::Type common_result(const std::vector<ops::Function>& arms, std::size_t r,
                         const std::string& path, const Choice& choice) {
  const auto type_in = [&](std::size_t k) {
    return arms[k].graph()[arms[k].graph().outputs[r]].type;
  };
  const auto adapts = [&](std::size_t k, std::size_t to) {
    return type_in(k).shape == type_in(to).shape && arms[k].weak[r] &&
           ops::adapts(type_in(k).dtype, type_in(to).dtype);
  };
  std::size_t leader = 0;
  for (std::size_t k = 1; k < arms.size(); ++k) {
    if (adapts(leader, k)) {
      leader = k;
    } else if (type_in(k) != type_in(leader) && !adapts(k, leader)) {
      core::fail<ShapeError>("result", path, " is ", type_in(leader), " ", choice.occasion(leader),
                             ", and ", type_in(k), " ", choice.occasion(k), ". ",
                             arms.size() == 2 ? "Both" : "All", " arms must give the same type.");
    }
  }
  return type_in(leader);
}

std::vector<ops::Function> traced_arms(const std::vector<detail::Arm>& arms, const Leaves& given,
                                       const Choice& choice) {
  std::vector<ops::Function> traced;
  for (const detail::Arm& arm : arms) {
    traced.push_back(ops::trace_function(arm.function, given));
    detail::check_same_structure(
        arms[0].layout.structure, arm.layout.structure,
        {choice.operation, "the first arm's result",
         traced.size() == 2 ? "the second arm's" : "a later arm's", choice.site});
    if (arms[0].layout.key != arm.layout.key) {
      core::fail<ShapeError>(
          "the arms' results differ in their structure, or in a field that is not an array.");
    }
  }
  return traced;
}

Leaves branched(const std::vector<detail::Arm>& untraced, const detail::Arguments& operands,
                const Choice& choice) {
  const ops::Call call{.name = choice.operation, .site = choice.site, .moved = operands.leaves};
  return ops::call_for_leaves(call, [&] {
    Leaves given;
    for (const detail::Argument& argument : operands.leaves) given.push_back(*argument.array);
    const std::vector<ops::Function> arms = traced_arms(untraced, given, choice);
    Leaves bases;
    Leaves results;
    for (std::size_t r = 0; r < arms[0].weak.size(); ++r) {
      const core::Type type = common_result(arms, r, untraced[0].layout.leaves[r].first, choice);
      Array base;
      for (const ops::Function& arm : arms) {
        if (!base.has_value()) base = base_of(arm, given, r);
      }
      bases.push_back(base.has_value() && type_of(base) == type ? base : Array());
      results.push_back(bases[r].has_value() ? base : ops::arbitrary(type));
    }
    for (std::size_t k = 0; k < arms.size(); ++k) {
      results = ops::when(choice.is_taken(k), results, [&](const Leaves& carries) {
        Leaves inputs = arms[k].inputs(given);
        for (Array& input : inputs) {
          const auto same = [&](const Array& base) { return core::is_same_array(base, input); };
          const auto found = std::find_if(bases.begin(), bases.end(), same);
          if (found != bases.end()) input = carries[found - bases.begin()];
        }
        Leaves next = ops::call_program(*arms[k].program, inputs);
        for (std::size_t r = 0; r < next.size(); ++r)
          next[r] = ops::checked_cast(next[r], carries[r].dtype());
        return next;
      });
    }
    return results;
  });
}

/// `updated` where the condition holds and `base` elsewhere. It has no value unless `updated` is
/// made from `base` by scatters alone.
Array updated_if(const Array& condition, bool negated, const Array& updated, Array base) {
  ops::Trace& trace = ops::Trace::active();
  if (!trace.owns(updated) || !trace.graph()[trace.node_for(updated)].is<core::Scatter>())
    return {};
  const NodeId first = trace.node_for(base);
  std::vector<NodeId> scatters;
  for (NodeId id = trace.node_for(updated); id != first; id = trace.graph()[id].operands[0]) {
    if (!trace.graph()[id].is<core::Scatter>()) return {};
    scatters.push_back(id);
  }
  const Array holds = negated ? logical_not(condition) : condition;
  for (auto id = scatters.rbegin(); id != scatters.rend(); ++id) {
    const core::Node node = trace.graph()[*id];
    Leaves operands;
    for (const NodeId operand : node.operands) operands.push_back(trace.tracer(operand));
    base = ops::scatter_if(holds, *node.as<core::Scatter>(), base, operands[1],
                           ops::slice(operands, 2));
  }
  return base;
}

}  // namespace

Array ops::select(const Array& condition, const Array& a, const Array& b) {
  Array result;
  if (condition.ndim() == 0 && type_of(a) == type_of(b)) {
    result = updated_if(condition, false, a, b);
    if (!result.has_value()) result = updated_if(condition, true, b, a);
  }
  return result.has_value() ? result : map(core::Fn::select, {condition, a, b});
}

Leaves detail::cond(const Operand& predicate, const std::vector<Arm>& arms,
                    const Arguments& operands) {
  const auto is_taken = [&](std::size_t k) {
    return k == 0 ? *predicate : logical_not(*predicate);
  };
  const auto occasion = [](std::size_t k) {
    return std::string(k == 0 ? "if the predicate holds" : "if not");
  };
  return branched(arms, operands, {"cond", predicate.site(), is_taken, occasion});
}

Leaves detail::switch_(const Operand& index, const std::vector<Arm>& arms,
                       const Arguments& operands) {
  const core::CallerScope scope("switch_", index.site());
  if (arms.empty()) core::fail<ValueError>("there are no branches.");
  if (index->ndim() != 0 || !is_integer(index->dtype()))
    core::fail<TypeError>("the index is ", type_of(*index), ", not an integer scalar.");
  const auto is_taken = [&](std::size_t k) {
    const DType wide = index->dtype() == u64 ? u64 : i64;
    const auto number = [&](std::size_t n) {
      return ops::constant(static_cast<double>(n), {wide, {}});
    };
    return clip(ops::cast(*index, wide), number(0), number(arms.size() - 1)) == number(k);
  };
  const auto occasion = [](std::size_t k) { return core::cat("if the index is ", k); };
  return branched(arms, operands, {"switch_", index.site(), is_taken, occasion});
}

void check(const Operand& predicate, const std::string& message) {
  (void)ops::call({"check", predicate.site()}, [&] {
    if (predicate->dtype() != boolean)
      core::fail<TypeError>("the predicate is ", type_of(*predicate), ", not boolean. Compare it.");
    const Array holds = predicate->ndim() == 0 ? *predicate : all(*predicate);
    Array checked = ops::emit(core::Map{core::Fn::check}, {holds}, type_of(holds));
    ops::Trace::active().name(checked, message);
    return checked;
  });
}

}  // namespace weir

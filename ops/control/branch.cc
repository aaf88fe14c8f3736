// cond, select and check. A cond is two loops of at most one step, whose carries are its results:
//
//   y = x;  if (p) y = f(y);  if (!p) y = g(y)
//
// If an arm updates one of its inputs or returns it unchanged, the result starts as that input, so
// that the update happens in place.
#include <algorithm>
#include <array>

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

/// The common type of result r in the two arms. A weak result takes the type of the other arm's.
core::Type common_result(const std::array<ops::Function, 2>& arms, std::size_t r,
                         const std::string& path) {
  std::array<core::Type, 2> types;
  for (std::size_t i = 0; i < 2; ++i) types[i] = arms[i].graph()[arms[i].graph().outputs[r]].type;
  for (std::size_t i = 0; i < 2; ++i) {
    const core::Type& other = types[1 - i];
    const bool adapts = arms[i].weak[r] && ops::adapts(types[i].dtype, other.dtype);
    if (types[i].shape == other.shape && (types[i] == other || adapts)) return other;
  }
  core::fail<ShapeError>("result", path, " is ", types[0], " if the predicate holds, and ",
                         types[1], " if not. Both arms must give the same type.");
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

Leaves detail::cond(const Operand& predicate, const Arm& if_true, const Arm& if_false,
                    const Arguments& operands) {
  const ops::Call call{.name = "cond", .site = predicate.site(), .moved = operands.leaves};
  return ops::call_for_leaves(call, [&] {
    Leaves given;
    for (const Argument& argument : operands.leaves) given.push_back(*argument.array);
    const std::array arms{ops::trace_function(if_true.function, given),
                          ops::trace_function(if_false.function, given)};
    check_same_structure(if_true.layout->structure, if_false.layout->structure,
                         {"cond", "the first arm's result", "the second arm's", predicate.site()});
    if (if_true.layout->key != if_false.layout->key) {
      core::fail<ShapeError>(
          "the arms' results differ in their structure, or in a field that is not an array.");
    }
    Leaves bases;
    Leaves results;
    for (std::size_t r = 0; r < arms[0].weak.size(); ++r) {
      const core::Type type = common_result(arms, r, if_true.layout->leaves[r].first);
      Array base = base_of(arms[0], given, r);
      if (!base.has_value()) base = base_of(arms[1], given, r);
      bases.push_back(base.has_value() && type_of(base) == type ? base : Array());
      results.push_back(bases[r].has_value() ? base : ops::arbitrary(type));
    }
    for (const ops::Function& arm : arms) {
      const Array taken = &arm == arms.data() ? *predicate : logical_not(*predicate);
      results = ops::when(taken, results, [&](const Leaves& carries) {
        Leaves inputs = arm.inputs(given);
        for (Array& input : inputs) {
          const auto same = [&](const Array& base) { return core::is_same_array(base, input); };
          const auto found = std::find_if(bases.begin(), bases.end(), same);
          if (found != bases.end()) input = carries[found - bases.begin()];
        }
        Leaves next = ops::call_program(*arm.program, inputs);
        for (std::size_t r = 0; r < next.size(); ++r)
          next[r] = ops::checked_cast(next[r], carries[r].dtype());
        return next;
      });
    }
    return results;
  });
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

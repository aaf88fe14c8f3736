// Choices inside a program. A cond is two loops of at most one step, whose carries are its results:
//
//   y = x;  if (p) y = f(y);  if (!p) y = g(y)
//
// A result starts as the array that an arm updates or hands on, so that this happens in place.
#include <algorithm>
#include <array>

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "ops/transforms.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/reduce.h"

namespace weir {
namespace {

using core::NodeId;
using ops::Leaves;
using ops::type_of;

/// The input of which a result is an update, if there is one.
Array base_of(const ops::Function& arm, const Leaves& operands, std::size_t result) {
  const core::Graph& graph = arm.graph();
  for (NodeId id = graph.outputs[result];;) {
    const core::Node& node = graph[id];
    if (const auto* parameter = node.as<core::Parameter>())
      return arm.inputs(operands)[parameter->index];
    const auto* of_loop = node.as<core::Result>();
    const auto* loop = of_loop != nullptr ? graph[node.operands[0]].as<core::Scan>() : nullptr;
    if (loop != nullptr && loop->is_carry(of_loop->index)) {
      id = graph[node.operands[0]].operands[of_loop->index];
    } else if (node.is<core::Scatter>()) {
      id = node.operands[0];
    } else {
      return {};
    }
  }
}

/// The type that both arms give a result. A C++ number takes that of the other arm.
core::Type common_result(const std::array<ops::Function, 2>& arms, std::size_t r,
                         const std::string& path) {
  std::array<core::Type, 2> types;
  for (std::size_t i = 0; i < 2; ++i) types[i] = arms[i].graph()[arms[i].graph().outputs[r]].type;
  for (std::size_t i = 0; i < 2; ++i) {
    const core::Type& other = types[1 - i];
    const bool adapts =
        arms[i].weak[r] && (is_floating(other.dtype) || !is_floating(types[i].dtype));
    if (types[i].shape == other.shape && (types[i] == other || adapts)) return other;
  }
  core::fail<ShapeError>("result", path, " is ", types[0], " if the predicate holds, and ",
                         types[1], " if not. Both arms must give the same type.");
}

/// The updates that lead from `base` to `updated`, the first one first. None if it is not made so.
std::vector<NodeId> updates_between(const core::Graph& graph, NodeId base, NodeId updated) {
  std::vector<NodeId> updates;
  for (; updated != base; updated = graph[updated].operands[0]) {
    if (!graph[updated].is<core::Scatter>()) return {};
    updates.push_back(updated);
  }
  return {updates.rbegin(), updates.rend()};
}

}  // namespace

Array ops::select(const Array& condition, const Array& a, const Array& b) {
  Trace& trace = Trace::active();
  for (const bool first_updates : {true, false}) {
    const Array& updated = first_updates ? a : b;
    Array result = first_updates ? b : a;
    if (condition.ndim() > 0 || !trace.owns(updated) || type_of(a) != type_of(b) ||
        !trace.graph()[trace.node_for(updated)].is<core::Scatter>()) {
      continue;
    }
    const NodeId base = trace.node_for(result);
    const std::vector<NodeId> updates =
        updates_between(trace.graph(), base, trace.node_for(updated));
    for (const NodeId id : updates) {
      const core::Node node = trace.graph()[id];
      const auto& op = *node.as<core::Scatter>();
      Leaves indices;
      for (std::size_t k = 2; k < node.operands.size(); ++k)
        indices.push_back(trace.tracer(node.operands[k]));
      const Array values = trace.tracer(node.operands[1]);
      const Array idle =
          op.monoid ? emit(core::Literal{op.adds() ? core::Scalar::of(-0.0).as(values.dtype())
                                                   : identity(*op.monoid, values.dtype())},
                           {}, type_of(values))
                    : gather(result, op.access, indices, values.shape());
      const Leaves sides =
          first_updates ? Leaves{condition, values, idle} : Leaves{condition, idle, values};
      result = scatter(op, result, map(core::Fn::select, sides), indices);
    }
    if (!updates.empty()) return result;
  }
  return map(core::Fn::select, {condition, a, b});
}

Leaves detail::cond(const Operand& predicate, const Arm& if_true, const Arm& if_false,
                    const Arguments& operands) {
  const ops::Call call{.name = "cond", .site = predicate.site(), .moved = operands.leaves};
  return ops::call_for_leaves(call, [&] {
    Leaves given;
    for (const Argument& argument : operands.leaves) given.push_back(*argument.array);
    const std::array arms{ops::trace_function(if_true.function, given),
                          ops::trace_function(if_false.function, given)};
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
      results.push_back(
          bases[r].has_value() ? base : ops::emit(core::Literal{{type.dtype}, true}, {}, type));
    }
    for (const ops::Function& arm : arms) {
      const Array taken = &arm == arms.data() ? *predicate : logical_not(*predicate);
      results = ops::when(taken, results, [&](const Leaves& carries) {
        Leaves inputs = arm.inputs(given);
        for (Array& input : inputs) {
          const auto same = [&](const Array& base) { return base.state() == input.state(); };
          const auto found = std::find_if(bases.begin(), bases.end(), same);
          if (found != bases.end()) input = carries[found - bases.begin()];
        }
        Leaves next = ops::call_program(*arm.program, inputs);
        for (std::size_t r = 0; r < next.size(); ++r)
          next[r] = ops::cast(next[r], carries[r].dtype());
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

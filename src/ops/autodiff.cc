// Forward mode, and reverse mode as its transpose: the function is first turned into one that is
// linear in some tangents, and then the linear part of that is run backwards.
#include "weir/autodiff.h"

#include <algorithm>

#include "ops/call.h"
#include "ops/cotangents.h"
#include "ops/replay.h"

namespace weir::detail {

using core::Node;
using core::NodeId;
using ops::Function;
using ops::type_of;

/// (inputs..., tangents...) -> (results..., their tangents...), where the tangents are those of the
/// first inputs.
struct Linearised {
  Function function;
  Leaves inputs;
  std::size_t tangent_count;
  JitOptions options{};  ///< Those of the compiled functions that were inlined in it.
};

namespace {

bool has_value(const Array& x) { return x.has_value(); }

Array or_zeros(const Array& x, const core::Type& type) {
  return x.has_value() ? x : ops::constant(0, type);
}

/// Checks a tangent or a cotangent against its type. A C++ number takes that type.
Leaves matching(Leaves given, const std::vector<core::Type>& types, const char* what) {
  if (given.size() != types.size()) {
    core::fail<ShapeError>("the ", what, " has ", given.size(), " arrays, and should have ",
                           types.size(), ".");
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (ops::is_weak(given[i]))
      given[i] = ops::with_weakness(ops::cast(given[i], types[i].dtype), false);
    if (type_of(given[i]) != types[i]) {
      core::fail<ShapeError>("array ", i + 1, " of the ", what, " is ", type_of(given[i]),
                             ", and should be ", types[i], ".");
    }
  }
  return given;
}

/// The results, followed by their tangents.
Leaves push_forward(const Function& function, const Leaves& inputs, const Leaves& input_tangents) {
  const core::Graph& graph = function.graph();
  Leaves tangents(graph.nodes.size());
  for (std::size_t i = 0; i < input_tangents.size(); ++i) {
    if (is_floating(inputs[i].dtype())) tangents[i] = input_tangents[i];
  }
  Leaves strong = inputs;
  for (Array& input : strong) input = ops::with_weakness(input, false);
  Leaves values;
  replay(function, strong, values, [&](NodeId id, const Node& node) {
    const Leaves primals = ops::pick(values, node.operands);
    const Leaves slopes = ops::pick(tangents, node.operands);
    Array result = ops::emit(node.op, primals, node.type);
    if (is_floating(node.type.dtype) && std::any_of(slopes.begin(), slopes.end(), has_value)) {
      tangents[id] = ops::apply_rule(ops::Forward{node, primals, slopes, result});
    }
    return result;
  });
  Leaves results = ops::pick(values, graph.outputs);
  for (const NodeId id : graph.outputs) results.push_back(or_zeros(tangents[id], graph[id].type));
  return results;
}

Linearised linearise(const FlatFunction& f, const Leaves& x) {
  const Function function = ops::trace_function(f, x);
  const Leaves inputs = function.inputs(x);
  ops::Trace trace(ops::Numbers::literals);
  Leaves primals;
  Leaves tangents;
  for (const Array& input : inputs) primals.push_back(trace.parameter(type_of(input), false));
  for (const Array& input : x) tangents.push_back(trace.parameter(type_of(input), false));
  return {trace.finish(push_forward(function, primals, tangents)), inputs, x.size()};
}

/// The values of the nodes that depend on no tangent.
Leaves known_values(const Linearised& linear) {
  Leaves inputs = linear.inputs;
  for (Array& input : inputs) input = ops::with_weakness(input, false);
  inputs.resize(inputs.size() + linear.tangent_count);
  Leaves values;
  replay(linear.function, inputs, values, [&](NodeId /*id*/, const Node& node) {
    const Leaves operands = ops::pick(values, node.operands);
    const bool known = std::all_of(operands.begin(), operands.end(), has_value);
    return known ? ops::emit(node.op, operands, node.type) : Array();
  });
  return values;
}

Leaves results_of(const Linearised& linear, const Leaves& values) {
  Leaves results = ops::pick(values, linear.function.graph().outputs);
  results.resize(results.size() / 2);
  return results;
}

Leaves transposed(const Linearised& linear, const Leaves& values, const Leaves& seeds) {
  const core::Graph& graph = linear.function.graph();
  ops::Cotangents cotangents(graph, values);
  for (std::size_t r = 0; r < seeds.size(); ++r)
    cotangents.seed(graph.outputs[seeds.size() + r], seeds[r]);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const ops::OnBehalfOf scope(linear.function.program->origins[id], true);
    cotangents.pass_back(id);
  }
  Leaves gradient;
  for (std::size_t i = 0; i < linear.tangent_count; ++i) {
    gradient.push_back(or_zeros(cotangents.total(static_cast<NodeId>(linear.inputs.size() + i)),
                                type_of(linear.inputs[i])));
  }
  return gradient;
}

}  // namespace

Leaves gradient(const FlatFunction& f, const Leaves& x, bool with_value, Site site) {
  return ops::call_for_leaves({"grad", site}, [&] {
    if (!x.empty() &&
        std::none_of(x.begin(), x.end(), [](const Array& a) { return is_floating(a.dtype()); })) {
      core::fail<TypeError>("the argument is ", type_of(x[0]),
                            ". Convert it to a float with astype.");
    }
    const Linearised linear = linearise(f, x);
    const Leaves values = known_values(linear);
    const Array value = results_of(linear, values).front();
    if (value.ndim() != 0 || !is_floating(value.dtype())) {
      core::fail<ShapeError>("the function returns ", type_of(value),
                             ", not a floating-point scalar. Sum it, or use vjp.");
    }
    Leaves leaves = transposed(linear, values, {ops::constant(1, type_of(value))});
    if (with_value) leaves.insert(leaves.begin(), value);
    return leaves;
  });
}

std::pair<Leaves, Leaves> jvp(const FlatFunction& f, const Leaves& x, const Leaves& dx, Site site) {
  const Leaves both = ops::call_for_leaves({"jvp", site}, [&] {
    std::vector<core::Type> types;
    for (const Array& leaf : x) types.push_back(type_of(leaf));
    const Function function = ops::trace_function(f, x);
    return push_forward(function, function.inputs(x), matching(dx, types, "tangent"));
  });
  const auto middle = both.begin() + std::ssize(both) / 2;
  return {{both.begin(), middle}, {middle, both.end()}};
}

std::pair<Leaves, std::shared_ptr<const Linearised>> vjp(const FlatFunction& f, const Leaves& x,
                                                         Site site) {
  std::shared_ptr<Linearised> linear;
  Leaves results = ops::call_for_leaves({"vjp", site}, [&] {
    linear = std::make_shared<Linearised>(linearise(f, x));
    linear->options = ops::Trace::active().outermost().options;
    return results_of(*linear, known_values(*linear));
  });
  return {std::move(results), std::move(linear)};
}

Leaves pull_back(const Linearised& linearised, const Leaves& cotangents, Site site) {
  return ops::call_for_leaves({"vjp", site}, [&] {
    ops::Trace::active().impose(linearised.options);
    const core::Graph& graph = linearised.function.graph();
    std::vector<core::Type> types;
    for (std::size_t r = 0; r < graph.outputs.size() / 2; ++r)
      types.push_back(graph[graph.outputs[r]].type);
    return transposed(linearised, known_values(linearised),
                      matching(cotangents, types, "cotangent"));
  });
}

}  // namespace weir::detail

#include "ops/transforms/transforms.h"

#include <algorithm>

#include "core/graph/nesting.h"
#include "ops/transforms/cotangents.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/replay.h"

namespace weir::ops {
namespace {

using core::Node;
using core::NodeId;

bool has_value(const Array& x) { return x.has_value(); }

Leaves as_strong(Leaves inputs) {
  for (Array& input : inputs) {
    if (input.has_value()) input = with_weakness(input, false);
  }
  return inputs;
}

/// Sets the values of the Result nodes that follow a Scan or a Custom node.
void set_results(Leaves& values, NodeId loop, Leaves::const_iterator first, std::size_t count) {
  std::copy_n(first, count, values.begin() + loop + 1);
}

}  // namespace

Leaves push_forward(const core::Program& program, const Leaves& inputs, const Leaves& tangents) {
  const core::Graph& graph = program.graph;
  Leaves derivatives(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* parameter = graph[id].as<core::Parameter>();
    if (parameter != nullptr && parameter->index < std::ssize(tangents) &&
        is_inexact(graph[id].type.dtype)) {
      derivatives[id] = tangents[parameter->index];
    }
  }
  Leaves values;
  replay(program, as_strong(inputs), values, [&](NodeId id, const Node& node) {
    const Leaves primals = pick(values, node.operands);
    const Leaves given = pick(derivatives, node.operands);
    if (node.is<core::Scan, core::Custom>()) {
      const Leaves both = node.is<core::Scan>()
                              ? scan_forward(*node.as<core::Scan>(), primals, given)
                              : custom_forward(*node.as<core::Custom>(), primals, given);
      set_results(values, id, both.begin(), both.size() / 2);
      set_results(derivatives, id, both.begin() + std::ssize(both) / 2, both.size() / 2);
      return Array();
    }
    Array result = emit(node.op, primals, node.type);
    if (is_inexact(node.type.dtype) && std::any_of(given.begin(), given.end(), has_value)) {
      derivatives[id] = tangent_past_inverse(graph, node, values, derivatives);
      if (!derivatives[id].has_value())
        derivatives[id] = apply_rule(Forward{node, primals, given, result});
    }
    return result;
  });
  return joined(pick(values, graph.outputs), pick(derivatives, graph.outputs));
}

Leaves batch_program(const core::Program& program, const Leaves& inputs,
                     const std::vector<bool>& mapped, std::int64_t size) {
  const std::vector<bool> marked = dependents(program.graph, mapped);
  Leaves values;
  replay(program, as_strong(inputs), values, [&](NodeId id, const Node& node) {
    const Leaves operands = pick(values, node.operands);
    const std::vector<bool> flags = pick(marked, node.operands);
    if (node.is<core::Scan, core::Custom>()) {
      const Leaves results = node.is<core::Scan>()
                                 ? batch_scan(*node.as<core::Scan>(), operands, flags, size)
                                 : batch_custom(*node.as<core::Custom>(), operands, flags, size);
      set_results(values, id, results.begin(), results.size());
      return Array();
    }
    return marked[id] ? apply_rule(Batch{node, operands, flags, size})
                      : emit(node.op, operands, node.type);
  });
  return pick(values, program.graph.outputs);
}

Leaves for_batch(const detail::FlatFunction& f, const Leaves& arguments,
                 const std::vector<bool>& mapped, std::int64_t size) {
  Leaves given;
  Leaves like;
  std::vector<bool> given_mapped;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!arguments[k].has_value()) continue;
    Shape shape = arguments[k].shape();
    if (mapped[k]) shape.erase(0);
    given.push_back(arguments[k]);
    like.emplace_back(Spec{shape, arguments[k].dtype()});
    given_mapped.push_back(mapped[k]);
  }
  const auto fill_in = [](Leaves pattern, const Leaves& values) {
    auto next = values.begin();
    for (Array& leaf : pattern) leaf = leaf.has_value() ? *next++ : Array();
    return pattern;
  };
  Leaves pattern;
  const auto without_gaps = [&](const Leaves& values) {
    Leaves results = pattern = f(fill_in(arguments, values));
    std::erase_if(results, [](const Array& result) { return !result.has_value(); });
    return results;
  };
  const Function function = trace_function(without_gaps, like);
  given_mapped.resize(given.size() + function.captures.size());
  Leaves results = batch_program(*function.program, function.inputs(given), given_mapped, size);
  for (std::size_t r = 0; r < results.size(); ++r) {
    Shape shape = function.graph()[function.graph().outputs[r]].type.shape;
    shape.insert(0, size);
    results[r] = broadcast(results[r], shape);
  }
  return fill_in(pattern, results);
}

Known evaluate_known(const core::Program& program, const Leaves& inputs) {
  Known known;
  replay(program, as_strong(inputs), known.values, [&](NodeId id, const Node& node) {
    const Leaves operands = pick(known.values, node.operands);
    if (const auto* op = node.as<core::Scan>()) {
      const Leaves results = scan_known(*op, operands, known.tapes[id]);
      set_results(known.values, id, results.begin(), results.size());
      return Array();
    }
    if (!std::all_of(operands.begin(), operands.end(), has_value)) return Array();
    if (!node.is<core::Custom>()) return emit(node.op, operands, node.type);
    const Leaves results = call_custom(*node.as<core::Custom>(), operands);
    set_results(known.values, id, results.begin(), results.size());
    return Array();
  });
  return known;
}

Leaves transpose(const core::Program& program, const Known& known, const Leaves& cotangents,
                 Leaves totals, Zeros zeros) {
  const core::Graph& graph = program.graph;
  Cotangents accumulated(graph, known.values, zeros);
  for (std::size_t r = 0; r < cotangents.size(); ++r)
    accumulated.add(graph.outputs[r], cotangents[r]);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto* parameter = graph[id].as<core::Parameter>())
      accumulated.add(id, totals[parameter->index]);
  }
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    const OnBehalfOf scope(program.origins[id], true);
    if (const auto* parameter = node.as<core::Parameter>()) {
      Array& total = totals[parameter->index];
      total = accumulated.total(id, total.has_value() ? total.dtype() : node.type.dtype);
    } else if (node.is<core::Scan, core::Custom>()) {
      const auto* loop = node.as<core::Scan>();
      const auto* custom = node.as<core::Custom>();
      Leaves seeds(loop != nullptr ? loop->body->graph.outputs.size()
                                   : custom->rules->results.size());
      for (NodeId r = 0; r < std::ssize(seeds); ++r)
        seeds[r] = accumulated.total(id + 1 + r, graph[id + 1 + r].type.dtype);
      if (std::none_of(seeds.begin(), seeds.end(), has_value)) continue;
      const Leaves operands = pick(known.values, node.operands);
      // The backward loop accumulates into the cotangent of a large loop constant in place. A step
      // that reads a few of its elements then costs only that much.
      Leaves running_totals(operands.size());
      for (std::size_t k = 0; loop != nullptr && k < running_totals.size(); ++k) {
        const bool is_large = graph[node.operands[k]].type.shape.elements() > 64;
        if (is_large && !operands[k].has_value() && !loop->is_carry(k) && !loop->is_x(k))
          running_totals[k] = accumulated.take(node.operands[k]);
      }
      std::vector<core::Type> types;
      for (const NodeId operand : node.operands) types.push_back(graph[operand].type);
      const Leaves terms =
          loop != nullptr
              ? scan_backward(*loop, operands, types, known.tapes.at(id), seeds, running_totals)
              : custom_backward(*custom, operands, seeds);
      for (std::size_t k = 0; k < terms.size(); ++k) accumulated.add(node.operands[k], terms[k]);
    } else if (!node.is<core::Result>()) {
      accumulated.pass_back(id);
    }
  }
  return totals;
}

Leaves call_program(const core::Program& program, const Leaves& inputs) {
  return slice(push_forward(program, inputs, {}), 0, program.graph.outputs.size());
}

Leaves matching(Leaves given, const Leaves& like, const char* what) {
  if (given.size() != like.size()) {
    core::fail<ShapeError>("the ", what, " has ", given.size(), " arrays, and should have ",
                           like.size(), ".");
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (is_weak(given[i])) given[i] = with_weakness(cast(given[i], like[i].dtype()), false);
    if (type_of(given[i]) != type_of(like[i])) {
      core::fail<ShapeError>("array ", i + 1, " of the ", what, " is ", type_of(given[i]),
                             ", and should be ", type_of(like[i]), ".");
    }
  }
  return given;
}

void not_linear() {
  core::fail<TypeError>(
      "this is part of a custom derivative, but is not linear in the tangent, so "
      "it cannot be run in the other direction.");
}

}  // namespace weir::ops

#include "scheduler/graph_builder.h"

#include <memory>

#include "core/base/hash_map.h"
#include "core/graph/nesting.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;
using core::Type;

Type item_type(Type stacked) {
  stacked.shape.erase(0);
  return stacked;
}

/// The access to the slice along the first axis that the first index selects.
core::Access item_access(int rank) {
  core::Access access = core::identity_access(rank);
  access.insert(access.begin(), {.index = 0});
  return access;
}

}  // namespace

Builder::Parts Builder::Parts::of(const core::Scan& scan, const Values& operands) {
  const std::size_t carries = scan.carries;
  const std::size_t xs = scan.xs;
  return {slice(operands, 0, carries), slice(operands, carries, carries + xs),
          slice(operands, carries + xs)};
}

Values Builder::Parts::all() const { return joined(joined(carries, xs), constants); }

Values pick(const Values& values, absl::Span<const NodeId> ids) {
  Values picked(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) picked[i] = values[ids[i]];
  return picked;
}

NodeId source_of(const Graph& graph, NodeId output) {
  return graph[output].applies(core::Fn::copy) ? graph[output].operands[0] : output;
}

Graph Builder::rewritten(const Graph& graph, const LoopRewrite& rewrite) {
  if (!has_loops(graph)) return graph;
  Builder builder;
  return builder.finish(builder.call(graph, {}, rewrite, builder.parameters_of(graph)));
}

Values Builder::parameters_of(const Graph& graph) {
  Values parameters(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is<core::Parameter>()) parameters[id] = clone(graph[id], {});
  }
  return parameters;
}

NodeId Builder::local(Value value) {
  if (value.owner == this) return value.id;
  const auto [known, is_new] = captured_.try_emplace({value.owner, value.id});
  if (!is_new) return known->second;
  Node node = value.node();
  if (!node.is<core::Literal, core::Iota>()) {
    captures_.push_back(value);
    node.op = core::Parameter{parameter_count_++};
    node.operands.clear();
  }
  return known->second = graph_.add(std::move(node));
}

Builder::Value Builder::parameter(const Type& type) {
  return add(core::Parameter{parameter_count_++}, {}, type);
}

Builder::Value Builder::add(core::Op op, const Values& operands, const Type& type) {
  return clone({std::move(op), {}, type, origin}, operands);
}

Builder::Value Builder::clone(const Node& node, const Values& operands) {
  Node copy{node.op, {}, node.type, node.origin};
  for (const Value operand : operands) copy.operands.push_back(local(operand));
  return {this, graph_.add(std::move(copy))};
}

Values Builder::call(const Graph& graph, const Values& inputs, const LoopRewrite& rewrite,
                     Values given) {
  given.resize(graph.nodes.size());
  core::HashMap<NodeId, Values> results;
  const NodeId saved = origin;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (given[id]) continue;
    if (const auto* parameter = node.as<core::Parameter>()) {
      given[id] = inputs[parameter->index];
      // Reports name a body's parameter after the node that was traced for it.
      Node& input = given[id].owner->graph_.nodes[given[id].id];
      if (given[id].owner == this && input.is<core::Parameter>()) input.origin = node.origin;
    } else if (node.is<core::Scan>() && rewrite) {
      origin = node.origin;
      copies_ = &given;
      results[id] = rewrite(*this, id, pick(given, node.operands));
      copies_ = nullptr;
    } else if (node.is<core::Result>() && rewrite) {
      given[id] = results[node.operands[0]][node.as<core::Result>()->index];
      Node& made = given[id].owner->graph_.nodes[given[id].id];
      if (made.is<core::Result>() && made.origin == graph[node.operands[0]].origin) {
        made.origin = node.origin;
      }
    } else {
      given[id] = clone(node, pick(given, node.operands));
    }
  }
  origin = saved;
  return pick(given, graph.outputs);
}

Values Builder::loop(const core::Steps& steps, const Parts& operands, Body body) {
  Builder inner;
  inner.origin = origin;
  Parts step{{}, {}, operands.constants};
  for (const Value carry : operands.carries) step.carries.push_back(inner.parameter(carry.type()));
  for (const Value x : operands.xs) step.xs.push_back(inner.parameter(item_type(x.type())));
  Graph graph = inner.finish(body(inner, step));
  const std::size_t count = graph.outputs.size();
  const core::Scan scan = with_body(
      {steps, nullptr, static_cast<int>(step.carries.size()), static_cast<int>(step.xs.size())},
      std::move(graph));
  const Value node = add(scan, joined(joined(operands.carries, operands.xs), inner.captures_), {});
  Values results;
  for (int r = 0; std::cmp_less(r, count); ++r) {
    results.push_back(add(core::Result{r}, {node}, scan.result_type(r)));
  }
  return results;
}

Values Builder::loop(const core::Scan& scan, const Values& operands) {
  return loop(scan, Parts::of(scan, operands), [&](Builder& body, const Parts& step) {
    return body.call(scan.body->graph, step.all());
  });
}

Builder::Value Builder::map(core::Fn fn, const Values& operands) {
  const Type type = operands.back().type();
  return add(core::Map{fn}, operands, {is_comparison(fn) ? boolean : type.dtype, type.shape});
}

Builder::Value Builder::integer(std::int64_t value) {
  return add(core::Literal{core::Scalar::of(value)}, {}, {i64, {}});
}

Builder::Value Builder::converted(Value value, DType dtype) {
  const Type type = value.type();
  return type.dtype == dtype ? value
                             : add(core::Map{core::Fn::convert}, {value}, {dtype, type.shape});
}

Builder::Value Builder::spread(Value scalar, const Shape& shape) {
  return add(core::View{}, {scalar}, {scalar.type().dtype, shape});
}

Builder::Value Builder::item(Value stacked, Value index) {
  const Type type = item_type(stacked.type());
  return add(core::Gather{item_access(type.shape.rank())}, {stacked, spread(index, type.shape)},
             type);
}

Builder::Value Builder::with_item(Value stacked, Value index, Value item) {
  const Shape shape = item.type().shape;
  return add(core::Scatter{item_access(shape.rank()), {}}, {stacked, item, spread(index, shape)},
             stacked.type());
}

Builder::Value Builder::repeated(Value value, std::int64_t count) {
  Type type = value.type();
  core::Access access = core::identity_access(type.shape.rank() + 1);
  access.erase(access.begin());
  type.shape.insert(0, count);
  return add(core::View{std::move(access)}, {value}, type);
}

Graph Builder::finish(const Values& outputs) {
  for (const Value output : outputs) graph_.outputs.push_back(local(output));
  return std::move(graph_);
}

}  // namespace weir::scheduler

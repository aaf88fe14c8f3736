// A check or a message must run even if nothing reads its result. To keep it from being removed as
// dead code, its result is summed to one number, the *token*. A loop adds its tokens up in a
// further carry, and the program returns the total as a further output. A loop without carries
// stacks its tokens instead, so that its steps stay independent.
#include <algorithm>
#include <memory>

#include "core/base/hash_map.h"
#include "core/base/text.h"
#include "core/graph/contract.h"
#include "core/graph/host_routine.h"
#include "core/graph/nesting.h"
#include "scheduler/graph_builder.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;
using Origins = core::HashSet<NodeId>;

void collect_effects(const Graph& graph, Origins& found, const Origins& ignored = {}) {
  for (const Node& node : graph.nodes) {
    if (effect_of(node) != core::Effect::pure && !ignored.contains(node.origin))
      found.insert(node.origin);
    if (const auto* scan = node.as<core::Scan>())
      collect_effects(scan->body->graph, found, ignored);
  }
}

/// The graph with a token for the unread effects as its last output.
Graph with_token(Graph graph, const Origins& unread) {
  const std::size_t count = graph.outputs.size();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (effect_of(graph[id]) != core::Effect::pure && unread.contains(graph[id].origin)) {
      graph.outputs.push_back(id);
    }
  }
  Builder builder;
  Values tokens;
  const auto thread = [&](Builder& outer, NodeId id, const Values& operands) {
    const auto& scan = *graph[id].as<core::Scan>();
    const Graph body = with_token(scan.body->graph, unread);
    if (body[body.outputs.back()].is<core::Literal>()) return outer.loop(scan, operands);
    Builder::Parts parts = Builder::Parts::of(scan, operands);
    if (scan.carries == 0) {
      Values results = outer.loop(scan, parts, [&](Builder& inner, const Builder::Parts& step) {
        Values ys = inner.call(body, step.all());
        ys.back() = inner.add(core::Map{core::Fn::convert}, {ys.back()}, {boolean, {}});
        return ys;
      });
      tokens.push_back(results.back());
      results.pop_back();
      return results;
    }
    parts.carries.push_back(outer.integer(0));
    Values results = outer.loop(scan, parts, [&](Builder& inner, Builder::Parts step) {
      const Builder::Value before = step.carries.back();
      step.carries.pop_back();
      Values next = inner.call(body, step.all());
      next.insert(next.begin() + scan.carries, inner.map(core::Fn::add, {before, next.back()}));
      next.pop_back();
      return next;
    });
    tokens.push_back(results[scan.carries]);
    results.erase(results.begin() + scan.carries);
    return results;
  };
  const Values outputs = builder.call(graph, {}, thread, builder.parameters_of(graph));
  Builder::Value token;
  for (const Builder::Value effect : joined(tokens, slice(outputs, count))) {
    builder.origin = effect.node().origin;
    const core::Reduce sum{core::Monoid::sum, (1U << effect.type().shape.rank()) - 1};
    const Builder::Value whole =
        builder.add(core::Map{core::Fn::convert}, {effect}, {i64, effect.type().shape});
    const Builder::Value term = builder.add(sum, {whole}, {i64, {}});
    token = token ? builder.map(core::Fn::add, {token, term}) : term;
  }
  return builder.finish(joined(slice(outputs, 0, count), {token ? token : builder.integer(0)}));
}

void collect_messages(const Graph& graph, Origins& found) {
  for (const Node& node : graph.nodes) {
    if (const auto* scan = node.as<core::Scan>()) {
      collect_messages(scan->body->graph, found);
    } else if (communicates(node)) {
      found.insert(node.origin);
    }
  }
}

Graph with_pinned(Graph graph, const Origins& live) {
  for (Node& node : graph.nodes) {
    auto* host = std::get_if<core::Host>(&node.op);
    if (host == nullptr || !live.contains(node.origin)) continue;
    core::HostRoutine routine = *host->routine;
    routine.key += core::cat(" at ", node.origin);
    routine.message.value().kept = true;
    host->routine = std::make_shared<const core::HostRoutine>(std::move(routine));
  }
  return with_bodies(std::move(graph), [&](const Graph& body) { return with_pinned(body, live); });
}

}  // namespace

Graph pin_messages(Graph graph) {
  if (std::ranges::none_of(graph.nodes, core::communicates)) return graph;
  Origins effects;
  Origins live;
  collect_effects(graph, effects);
  collect_messages(prune(with_token(graph, effects)), live);
  return with_pinned(std::move(graph), live);
}

Graph keep_effects(const Graph& graph, const Origins& origins) {
  return origins.empty() ? graph : with_token(graph, origins);
}

Graph simplify_keeping_effects(const Graph& source) {
  const Graph graph = fold(source);
  Graph pruned = prune(graph);
  Origins read;
  Origins unread;
  collect_effects(pruned, read);
  collect_effects(graph, unread, read);
  return unread.empty() ? std::move(pruned) : simplify(with_token(graph, unread));
}

}  // namespace weir::scheduler

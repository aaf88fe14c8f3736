// Moves the work on a large value into a loop that closes over it, or that sums it, so that each
// step can take it a tile at a time:
//
//   k = f(x);  for t:  u = k @ u            ->   for t:  u = f(x) @ u
//   for t:  s += outer(a, b);  sum(s * k)   ->   for t:  total += sum(outer(a, b) * k)
//
// The second is the gradient of the first.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "core/graph/rewriter.h"
#include "scheduler/graph_builder.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Fn;
using core::Graph;
using core::Node;
using core::NodeId;

/// Whether each step only adds to a carry, and reads it for nothing else.
bool only_accumulates(const core::Scan& scan, int carry) {
  const Graph& body = scan.body->graph;
  const std::vector<int> uses = use_counts(body);
  std::vector<bool> is_chain(body.nodes.size());
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& node = body[id];
    const auto follows = [&](NodeId operand) { return is_chain[operand] && uses[operand] == 1; };
    if (const auto* parameter = node.as<core::Parameter>())
      is_chain[id] = parameter->index == carry;
    if (node.applies(Fn::add) || node.applies(Fn::copy))
      is_chain[id] = std::ranges::any_of(node.operands, follows);
    if (node.applies(Fn::subtract) ||
        (node.is<core::Scatter>() && node.as<core::Scatter>()->adds()))
      is_chain[id] = follows(node.operands[0]);
    if (const auto* result = node.as<core::Result>()) {
      const Node& loop = body[node.operands[0]];
      const auto& inner = *loop.as<core::Scan>();
      is_chain[id] = inner.is_carry(result->index) && follows(loop.operands[result->index]) &&
                     only_accumulates(inner, result->index);
    }
  }
  return is_chain[body.outputs[carry]] && uses[body.outputs[carry]] == 1;
}

/// The same graph, with one loop after all the nodes that do not depend on it.
Graph with_loop_last(const Graph& graph, NodeId& loop) {
  core::Rewriter rewriter(graph);
  const auto is_copied = [&](NodeId id) { return rewriter[id] >= 0; };
  for (const bool dependent : {false, true}) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!is_copied(id) &&
          (dependent || (id != loop && std::ranges::all_of(graph[id].operands, is_copied))))
        rewriter.copy(id);
    }
  }
  loop = rewriter[loop];
  return std::move(rewriter).finish();
}

class Sinker {
 public:
  Sinker(const std::vector<bool>& unwanted, std::size_t large_bytes, double most_work)
      : unwanted_(unwanted), large_bytes_(large_bytes), most_work_(most_work) {}

  Graph run(Graph graph) const {
    // A later sum may start from an earlier one, so the last goes first.
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      if (!graph[id].is<core::Result>() || !is_unwanted(graph[id])) continue;
      std::optional<Graph> moved =
          with_readers_inside(graph, graph[id].operands[0], graph[id].as<core::Result>()->index);
      if (!moved) continue;
      graph = simplify(*moved);
      id = graph.size();
    }
    graph = Builder::rewritten(graph, [&](Builder& outer, NodeId loop, const Values& operands) {
      return with_producers_inside(outer, graph, loop, operands);
    });
    return with_bodies(std::move(graph), [&](const Graph& body) { return run(body); });
  }

 private:
  bool is_large(const Node& node) const { return node.type.bytes() > large_bytes_; }
  bool is_unwanted(const Node& node) const { return is_large(node) && unwanted_[node.origin]; }

  /// The large nodes that some values are computed from, in order, as far as they can be repeated.
  std::vector<NodeId> large_sources(const Graph& graph, std::vector<bool> needed) const {
    std::vector<NodeId> sources;
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      const Node& node = graph[id];
      if (!needed[id] || !is_large(node) || node.is<core::Parameter, core::Result, core::Host>() ||
          node.applies(Fn::upload) || std::ranges::count(graph.outputs, id) > 0) {
        continue;
      }
      sources.push_back(id);
      for (const NodeId operand : node.operands) needed[operand] = true;
    }
    std::ranges::reverse(sources);
    return sources;
  }

  Values with_producers_inside(Builder& outer, const Graph& graph, NodeId loop,
                               const Values& operands) const {
    const auto& scan = *graph[loop].as<core::Scan>();
    const auto constants = absl::MakeSpan(graph[loop].operands).subspan(scan.carries + scan.xs);
    std::vector<bool> needed(graph.nodes.size());
    for (const NodeId constant : constants) {
      NodeId root = constant;
      while (is_folded_view(graph, graph[root]) && !graph[root].operands.empty())
        root = graph[root].operands[0];
      needed[constant] = is_unwanted(graph[root]);
    }
    const std::vector<NodeId> sources = large_sources(graph, std::move(needed));
    double each_step = 0;
    for (const NodeId id : sources) each_step += work(graph, graph[id]);
    if (scan.expected() * each_step > most_work_) return outer.loop(scan, operands);
    return outer.loop(scan, Builder::Parts::of(scan, operands),
                      [&](Builder& inner, Builder::Parts step) {
                        Values values(loop);
                        for (NodeId id = 0; id < loop; ++id) values[id] = outer.copy_of(id);
                        for (const NodeId id : sources)
                          values[id] = inner.clone(graph[id], pick(values, graph[id].operands));
                        step.constants = pick(values, constants);
                        return inner.call(scan.body->graph, step.all());
                      });
  }

  /// The nodes that are linear in a sum, up to the first small ones. There are none if the sum is
  /// used in any other way, or beside a factor that is known only after the loop.
  std::vector<NodeId> linear_readers(const Graph& graph, NodeId loop, NodeId sum) const {
    std::vector<bool> is_linear(graph.nodes.size());
    is_linear[sum] = true;
    std::vector<NodeId> readers;
    for (NodeId id = sum + 1; id < graph.size(); ++id) {
      const Node& node = graph[id];
      const auto count =
          std::ranges::count_if(node.operands, [&](NodeId operand) { return is_linear[operand]; });
      for (std::size_t k = 0; k < node.operands.size() && count > 0; ++k) {
        const core::Linearity kind = linearity(graph, node, k);
        const NodeId operand = node.operands[k];
        const bool is_term = kind == core::Linearity::term;
        if (!is_term &&
            (is_linear[operand] ? kind == core::Linearity::none || count > 1 : operand > loop))
          return {};
      }
      if (count > 0) readers.push_back(id);
      is_linear[id] = count > 0 && (is_large(node) || is_folded_view(graph, node));
    }
    const bool is_returned =
        std::ranges::any_of(graph.outputs, [&](NodeId id) { return is_linear[id]; });
    return is_returned ? std::vector<NodeId>() : readers;
  }

  /// The readers stay outside too, where they take the sum's first value in place of its last.
  std::optional<Graph> with_readers_inside(const Graph& source, NodeId loop, int carry) const {
    const core::Scan scan = *source[loop].as<core::Scan>();
    if (!scan.is_carry(carry) || !only_accumulates(scan, carry)) return {};
    const Graph graph = with_loop_last(source, loop);
    const auto is_sum = [&](const Node& node) {
      return node.is<core::Result>() && node.operands[0] == loop &&
             node.as<core::Result>()->index == carry;
    };
    const auto sum =
        static_cast<NodeId>(std::ranges::find_if(graph.nodes, is_sum) - graph.nodes.begin());
    const std::vector<NodeId> readers = linear_readers(graph, loop, sum);
    std::vector<NodeId> ends;
    double each_step = 0;
    for (const NodeId id : readers) {
      if (!is_large(graph[id]) && !is_folded_view(graph, graph[id])) ends.push_back(id);
      each_step += work(graph, graph[id]);
    }
    // A total that is large in its wider type would save nothing, and would be moved in again.
    const auto has_large_total = [&](NodeId id) {
      return widened(graph[id].type).bytes() > large_bytes_;
    };
    if (ends.empty() || std::ranges::any_of(ends, has_large_total) ||
        scan.expected() * each_step > most_work_) {
      return {};
    }

    Builder outer;
    Values values = outer.parameters_of(graph);
    for (NodeId id = 0; id < loop; ++id) {
      if (!values[id]) values[id] = outer.clone(graph[id], pick(values, graph[id].operands));
    }
    outer.origin = graph[loop].origin;
    Builder::Parts parts = Builder::Parts::of(scan, pick(values, graph[loop].operands));
    for (const NodeId id : ends) parts.carries.push_back(zeros(outer, widened(graph[id].type)));
    const Values results = outer.loop(scan, parts, [&](Builder& inner, Builder::Parts step) {
      Values totals = slice(step.carries, scan.carries);
      step.carries.resize(scan.carries);
      const Builder::Value unused =
          std::exchange(step.carries[carry], zeros(inner, graph[sum].type));
      Values next = inner.call(scan.body->graph, step.all());
      std::map<NodeId, Builder::Value> terms{{sum, std::exchange(next[carry], unused)}};
      auto total = totals.begin();
      for (const NodeId id : readers) {
        Values operands;
        for (const NodeId operand : graph[id].operands) {
          const bool is_term =
              linearity(graph, graph[id], operands.size()) == core::Linearity::term;
          operands.push_back(terms.contains(operand) ? terms[operand]
                             : is_term               ? zeros(inner, graph[operand].type)
                                                     : values[operand]);
        }
        const Builder::Value term = inner.clone(graph[id], operands);
        if (std::ranges::binary_search(ends, id)) {
          *total = inner.map(Fn::add, {*total, inner.converted(term, total->type().dtype)});
          ++total;
        } else {
          terms[id] = term;
        }
      }
      return joined(joined(slice(next, 0, scan.carries), totals), slice(next, scan.carries));
    });
    auto total = results.begin() + scan.carries;
    for (NodeId id = loop + 1; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.is<core::Result>() && node.operands[0] == loop) {
        const int r = node.as<core::Result>()->index;
        values[id] =
            id == sum ? parts.carries[carry] : results[scan.is_carry(r) ? r : r + ends.size()];
        if (id != sum) outer.attribute(values[id], node.origin);
        continue;
      }
      values[id] = outer.clone(node, pick(values, node.operands));
      if (std::ranges::binary_search(ends, id))
        values[id] = outer.map(Fn::add, {values[id], outer.converted(*total++, node.type.dtype)});
    }
    return outer.finish(pick(values, graph.outputs));
  }

  static core::Type widened(const core::Type& type) {
    return {accumulator_type(core::Monoid::sum, type.dtype), type.shape};
  }

  static Builder::Value zeros(Builder& b, const core::Type& type) {
    return b.add(core::Literal{identity(core::Monoid::sum, type.dtype)}, {}, type);
  }

  const std::vector<bool>& unwanted_;
  std::size_t large_bytes_;
  double most_work_;
};

}  // namespace

Graph move_into_loops(const Graph& graph, const std::vector<bool>& unwanted,
                      const Strategy& strategy, double most_work) {
  return Sinker(unwanted, 2 * strategy.tile_bytes, most_work).run(graph);
}

}  // namespace weir::scheduler

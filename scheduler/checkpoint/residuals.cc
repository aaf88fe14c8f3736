// As traced, a gradient saves a loop's carries and repeats each step from them. Any value on the
// way from there to the cotangents could be saved instead:
//
//   carry  ->  carry[i]  ->  tanh  ->  times the cotangent
//
// Saving a value costs its bytes, and repeating one that the forward step has computed costs its
// work, so the best choice is a minimum cut. Here that is the row, or the tanh, and not the carry.
#include <algorithm>
#include <limits>
#include <map>

#include "core/base/hash_map.h"
#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "scheduler/checkpoint/min_cut.h"
#include "scheduler/checkpoint/tape.h"
#include "scheduler/checkpoint/value_numbers.h"
#include "scheduler/graph_builder.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

constexpr double uncuttable = std::numeric_limits<double>::infinity();
constexpr NodeId most_nodes = 4000;  // Beyond this, finding a cut takes too long.

/// The part of a backward body that its forward loop could compute.
class Repeated {
 public:
  Repeated(const Graph& graph, const Tape& tape)
      : graph_(graph),
        tape_(tape),
        forward_(graph[tape.forward].as<core::Scan>()->body->graph),
        body_(graph[tape.backward].as<core::Scan>()->body->graph),
        movable_(body_.nodes.size()),
        taped_(body_.nodes.size()),
        counterpart_(body_.nodes.size(), -1) {
    find_counterparts();
    for (NodeId id = 0; id < body_.size(); ++id) {
      const Node& node = body_[id];
      // Moving a loop that the forward step does not have would run it there too.
      movable_[id] = effect_of(node) == core::Effect::pure &&
                     (!node.is<core::Result>() || counterpart_[id] >= 0);
      for (const NodeId operand : node.operands) {
        movable_[id] = movable_[id] && movable_[operand];
        taped_[id] = taped_[id] || taped_[operand];
      }
      if (const auto* parameter = node.as<core::Parameter>()) {
        taped_[id] = tape.results[parameter->index] >= 0;
        movable_[id] = taped_[id] || is_at_hand(parameter->index);
      }
    }
  }

  const std::vector<NodeId>& counterparts() const { return counterpart_; }

  /// The nodes to save. Of two choices that are about as fast, the smaller wins.
  std::vector<NodeId> choose(bool prefer_speed) const {
    std::vector<NodeId> lean = cut(0).first;
    // With a small state, what is repeated is vectorised over the steps, and so is cheap.
    if (!prefer_speed || widest(body_) <= small_state) return lean;
    auto [fast, time] = cut(1);
    const double saved = time_of(lean) - time;
    return saved > 0.1 * (work(forward_) + work(body_)) ? fast : lean;
  }

 private:
  void find_counterparts() {
    ValueNumbers numbers;
    std::vector<int> parameters(graph_[tape_.forward].operands.size());
    for (int& number : parameters) number = numbers.fresh();
    const std::vector<int> forward = numbers.of(forward_, parameters);
    std::vector<int> given;
    for (const int result : tape_.results) {
      const int operand = forward_operand(static_cast<int>(given.size()));
      given.push_back(result >= 0    ? forward[forward_.outputs[result]]
                      : operand >= 0 ? parameters[operand]
                                     : numbers.fresh());
    }
    core::HashMap<int, NodeId> computed;
    for (NodeId id = 0; id < forward_.size(); ++id) computed.try_emplace(forward[id], id);
    const std::vector<int> backward = numbers.of(body_, given);
    for (NodeId id = 0; id < body_.size(); ++id) {
      if (const auto found = computed.find(backward[id]); found != computed.end())
        counterpart_[id] = found->second;
    }
  }

  /// The forward loop's operand that is the same, and has the same role, as the backward one's.
  int forward_operand(int k) const {
    const Node& forward = graph_[tape_.forward];
    const Node& backward = graph_[tape_.backward];
    if (backward.as<core::Scan>()->is_carry(k)) return -1;
    for (int j = forward.as<core::Scan>()->carries; j < std::ssize(forward.operands); ++j) {
      if (forward.operands[j] == backward.operands[k] &&
          forward.as<core::Scan>()->is_x(j) == backward.as<core::Scan>()->is_x(k)) {
        return j;
      }
    }
    return -1;
  }

  bool is_at_hand(int k) const {
    const Node& backward = graph_[tape_.backward];
    return !backward.as<core::Scan>()->is_carry(k) && backward.operands[k] < tape_.forward;
  }

  bool is_candidate(NodeId id) const { return movable_[id] && taped_[id]; }

  /// The cost of writing and reading the value, doubled for what that evicts from the cache. A
  /// value that is already on the tape wins a tie.
  double cost_of_saving(NodeId id) const {
    if (body_[id].is<core::Scan>()) return uncuttable;
    const auto bytes = static_cast<double>(body_[id].type.bytes());
    return 4 * moving_a_byte * bytes + (body_[id].is<core::Parameter>() ? 0 : 0.25);
  }

  double cost_of_repeating(NodeId id) const {
    return counterpart_[id] >= 0 ? work(body_, body_[id]) : 0;
  }

  /// The candidates that the rest of the body reads.
  std::vector<bool> read_by_rest() const {
    std::vector<bool> read(body_.nodes.size());
    for (const NodeId output : body_.outputs) read[output] = true;
    for (NodeId id = 0; id < body_.size(); ++id) {
      for (const NodeId operand : body_[id].operands)
        read[operand] = read[operand] || !is_candidate(id);
    }
    return read;
  }

  double time_of(const std::vector<NodeId>& saved) const {
    std::vector<bool> needed = read_by_rest();
    double time = 0;
    for (NodeId id = body_.size() - 1; id >= 0; --id) {
      if (!needed[id] || !is_candidate(id)) continue;
      const bool is_saved = std::binary_search(saved.begin(), saved.end(), id);
      time += is_saved ? cost_of_saving(id) : cost_of_repeating(id);
      for (const NodeId operand : body_[id].operands)
        needed[operand] = needed[operand] || !is_saved;
    }
    return time;
  }

  /// Each node has two vertices. The first is on the source's side of the cut if the backward step
  /// needs the node, and the second if that step recomputes it.
  std::pair<std::vector<NodeId>, double> cut(double weight_of_work) const {
    const auto needed = [](NodeId id) { return 2 + 2 * id; };
    const auto computed = [](NodeId id) { return 3 + 2 * id; };
    const std::vector<bool> read = read_by_rest();
    Network network(needed(body_.size()));
    for (NodeId id = 0; id < body_.size(); ++id) {
      if (!is_candidate(id)) continue;
      if (read[id]) network.connect(Network::source, needed(id), uncuttable);
      network.connect(needed(id), computed(id), cost_of_saving(id));
      network.connect(
          computed(id), Network::sink,
          body_[id].is<core::Parameter>() ? uncuttable : weight_of_work * cost_of_repeating(id));
      for (const NodeId operand : body_[id].operands) {
        if (is_candidate(operand)) network.connect(computed(id), needed(operand), uncuttable);
      }
    }
    const auto [cost, with_source] = std::move(network).min_cut();
    std::vector<NodeId> saved;
    for (NodeId id = 0; id < body_.size(); ++id) {
      if (with_source[needed(id)] && !with_source[computed(id)]) saved.push_back(id);
    }
    return {saved, cost};
  }

  const Graph& graph_;
  const Tape& tape_;
  const Graph& forward_;
  const Graph& body_;
  std::vector<bool> movable_;
  std::vector<bool> taped_;          // The node depends on the tape.
  std::vector<NodeId> counterpart_;  // The node of the forward body that has the same value, or -1.
};

/// A tape that is to hold other values.
struct Change {
  Tape tape;
  std::vector<NodeId> saved;
  std::vector<NodeId> counterparts;
  Values stacked{};
};

class Rewriter {
 public:
  Rewriter(const Graph& graph, bool prefer_speed) : graph_(graph) {
    for (const Tape& tape : tapes_of(graph)) {
      const Graph& body = scan(tape.backward).body->graph;
      // A loop that sends messages is left alone: the cut depends on a rank's own sizes, and all
      // ranks must repeat the same messages.
      const auto shares_forward = [&](const Change& other) {
        return other.tape.forward == tape.forward;
      };
      if (body.size() > most_nodes || std::ranges::any_of(changes_, shares_forward) ||
          communicates(graph[tape.forward]))
        continue;
      const Repeated repeated(graph, tape);
      std::vector<NodeId> saved = repeated.choose(prefer_speed);
      std::erase_if(saved, [&](NodeId id) { return body[id].is<core::Parameter>(); });
      if (!saved.empty()) changes_.push_back({tape, std::move(saved), repeated.counterparts()});
    }
  }

  Graph run() && {
    return Builder::rewritten(graph_, [&](Builder& outer, NodeId id, const Values& operands) {
      for (Change& change : changes_) {
        if (id == change.tape.forward) return forward(outer, change, operands);
        if (id == change.tape.backward) return backward(outer, change, operands);
      }
      return outer.loop(scan(id), operands);
    });
  }

 private:
  const core::Scan& scan(NodeId id) const { return *graph_[id].as<core::Scan>(); }

  Values forward(Builder& outer, Change& change, const Values& operands) const {
    const core::Scan& loop = scan(change.tape.forward);
    const Node& reader = graph_[change.tape.backward];
    // The saved values are computed from the forward step's own, where it has them. Those become
    // further outputs of that step, and further parameters of the part that follows it.
    Graph step_body = loop.body->graph;
    Graph part{scan(change.tape.backward).body->graph.nodes, change.saved};
    const std::size_t output_count = step_body.outputs.size();
    for (NodeId id = 0; id < part.size(); ++id) {
      if (change.counterparts[id] < 0 || part[id].is<core::Literal, core::Iota>()) continue;
      part.nodes[id].op = core::Parameter{
          static_cast<int>(reader.operands.size() + step_body.outputs.size() - output_count)};
      part.nodes[id].operands.clear();
      step_body.outputs.push_back(change.counterparts[id]);
    }
    part = prune(std::move(part));
    Builder::Parts parts = Builder::Parts::of(loop, operands);
    Values inputs(reader.operands.size());
    std::map<int, std::size_t> new_xs;
    for (const Node& node : part.nodes) {
      const int k = node.is<core::Parameter>() ? node.as<core::Parameter>()->index : -1;
      if (k < 0 || k >= std::ssize(inputs)) continue;
      inputs[k] = outer.copy_of(reader.operands[k]);
      if (!reader.as<core::Scan>()->is_x(k)) continue;
      new_xs[k] = parts.xs.size();
      parts.xs.push_back(inputs[k]);
    }
    Values results = outer.loop(loop, parts, [&](Builder& inner, Builder::Parts step) {
      for (const auto& [k, position] : new_xs) inputs[k] = step.xs[position];
      step.xs.resize(loop.xs);
      const Values next = inner.call(step_body, step.all());
      return joined(slice(next, 0, output_count),
                    inner.call(part, joined(inputs, slice(next, output_count))));
    });
    change.stacked = slice(results, results.size() - change.saved.size());
    for (std::size_t i = 0; i < change.saved.size(); ++i) {
      outer.attribute(change.stacked[i], part[part.outputs[i]].origin);
    }
    return results;
  }

  Values backward(Builder& outer, const Change& change, const Values& operands) const {
    const core::Scan& loop = scan(change.tape.backward);
    Builder::Parts parts = Builder::Parts::of(loop, operands);
    parts.xs = joined(parts.xs, change.stacked);
    return outer.loop(loop, parts, [&](Builder& inner, Builder::Parts step) {
      Values given(loop.body->graph.nodes.size());
      for (std::size_t i = 0; i < change.saved.size(); ++i)
        given[change.saved[i]] = step.xs[loop.xs + i];
      step.xs.resize(loop.xs);
      return inner.call(loop.body->graph, step.all(), {}, given);
    });
  }

  const Graph& graph_;
  std::vector<Change> changes_;
};

}  // namespace

Graph choose_residuals(const Graph& graph, bool prefer_speed) {
  Graph outer = Rewriter(graph, prefer_speed).run();
  return with_bodies(std::move(outer),
                     [&](const Graph& body) { return choose_residuals(body, prefer_speed); });
}

}  // namespace weir::scheduler

// Binomial checkpointing (Revolve). The schedule is written as ordinary loops, so it is tiled,
// fused and run like any other graph, and its size does not depend on the number of steps. The
// snapshots are a stack:
//
//   forward step j:    if j is due, push the state, and work out when the next is due
//
//   backward step i:   state = top of the stack
//                      for j from the top's step up to i:  push the state if j is due;  advance it
//                      take the tape's values from the state;  pop, if the top is state i
//
// If a loop's length is not fixed, its forward run only counts the steps and takes no snapshots.
#include "scheduler/checkpoint/checkpoint.h"

#include <algorithm>

#include "core/graph/nesting.h"
#include "scheduler/checkpoint/tape.h"
#include "scheduler/graph_builder.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Fn;
using core::Graph;
using core::NodeId;
using Parts = Builder::Parts;

struct Stack {
  Builder::Value top;
  Builder::Value steps;  ///< The step at which each snapshot was taken.
  Values states;         ///< The snapshots of each carry.

  static Stack of(const Values& all) { return {all[0], all[1], slice(all, 2)}; }
  Values all() const { return joined({top, steps}, states); }
};

/// A run of forward steps that takes snapshots.
struct Sweep {
  Builder::Value step;
  Builder::Value due;
  Stack stack;

  static Sweep of(const Values& all) { return {all[0], all[1], Stack::of(slice(all, 2))}; }
  Values all() const { return joined({step, due}, stack.all()); }
};

class Reversal {
 public:
  Reversal(const Graph& graph, Tape found, const Checkpoints& checkpoints)
      : tape(std::move(found)),
        forward_(*graph[tape.forward].as<core::Scan>()),
        backward_(*graph[tape.backward].as<core::Scan>()),
        checkpoints_(checkpoints) {}

  Values forward(Builder& b, const Values& operands) {
    given_ = Parts::of(forward_, operands);
    stack_ = first_stack(b);
    if (!forward_.is_fixed()) return b.loop(forward_, operands);
    const Builder::Value last = b.integer(forward_.length);
    const Sweep first{b.integer(0), due_after(b, b.integer(0), last, stack_.top), stack_};
    const std::size_t count = given_.carries.size();
    const Parts parts{joined(given_.carries, first.all()), given_.xs, given_.constants};
    const Values results = b.loop(forward_, parts, [&](Builder& in, Parts step) {
      Sweep sweep = Sweep::of(slice(step.carries, count));
      step.carries.resize(count);
      sweep = passed(in, sweep, step.carries, last);
      const Values next = in.call(forward_.body->graph, step.all());
      return joined(joined(slice(next, 0, count), sweep.all()), slice(next, count));
    });
    stack_ = Sweep::of(slice(results, count, parts.carries.size())).stack;
    attribute(b, stack_);
    return joined(slice(results, 0, count), slice(results, parts.carries.size()));
  }

  Values backward(Builder& b, const Values& operands) const {
    Parts parts = Parts::of(backward_, operands);
    const Builder::Value length = backward_.is_fixed() ? b.integer(backward_.length) : operands[0];
    const std::size_t count = parts.carries.size();
    parts.carries = joined(joined(parts.carries, {length}), stack_.all());
    Values results = b.loop(backward_, parts, [&](Builder& in, Parts step) {
      const Builder::Value i = in.map(Fn::subtract, {step.carries[count], in.integer(1)});
      Stack stack = Stack::of(slice(step.carries, count + 1));
      step.carries.resize(count);
      const Values taped = forward_step(in, taped_part(), restore(in, stack, i, length), i, length);
      Values inputs = step.all();
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (tape.results[k] >= 0) inputs[k] = taped[tape.results[k]];
      }
      const Builder::Value spent = in.map(Fn::equal, {in.item(stack.steps, stack.top), i});
      stack.top = in.map(Fn::subtract, {stack.top, in.converted(spent, i64)});
      const Values next = in.call(backward_.body->graph, inputs);
      return joined(joined(slice(next, 0, count), joined({i}, stack.all())), slice(next, count));
    });
    return joined(slice(results, 0, count), slice(results, parts.carries.size()));
  }

  const Tape tape;

 private:
  /// Makes reports name each snapshot after its carry.
  void attribute(Builder& b, const Stack& stack) const {
    for (const core::Node& node : forward_.body->graph.nodes) {
      const auto* parameter = node.as<core::Parameter>();
      if (parameter == nullptr || !forward_.is_carry(parameter->index)) continue;
      b.attribute(stack.states[parameter->index], node.origin);
    }
  }

  Stack first_stack(Builder& b) const {
    const Builder::Value zero = b.integer(0);
    const auto stack_of = [&](Builder::Value first) {
      core::Type type = first.type();
      type.shape.insert(0, checkpoints_.slots);
      return b.with_item(b.add(core::Literal{{type.dtype}, true}, {}, type), zero, first);
    };
    Stack stack{zero, stack_of(zero), {}};
    for (const Builder::Value carry : given_.carries) stack.states.push_back(stack_of(carry));
    attribute(b, stack);
    return stack;
  }

  /// The step at which the next snapshot is due, after one at `step`, on the way to state `last`.
  Builder::Value due_after(Builder& b, Builder::Value step, Builder::Value last,
                           Builder::Value top) const {
    const Builder::Value states = b.map(Fn::add, {b.map(Fn::subtract, {last, step}), b.integer(1)});
    const Builder::Value slots = b.map(Fn::subtract, {b.integer(checkpoints_.slots), top});
    return b.map(Fn::add, {step, b.map(Fn::revolve, {states, slots})});
  }

  /// Pushes the state if it is due, and counts the step.
  Sweep passed(Builder& b, Sweep sweep, const Values& state, Builder::Value last) const {
    core::Steps if_due = core::Steps::at_most_one();
    const auto length = static_cast<double>(forward_.length);
    if_due.mean = length / (length + checkpoints_.repeated);
    const Builder::Value is_due = b.converted(b.map(Fn::equal, {sweep.step, sweep.due}), i64);
    const Builder::Value step = sweep.step;
    sweep.step = is_due;  // The control.
    sweep = Sweep::of(b.loop(if_due, {sweep.all()}, [&](Builder& in, const Parts& parts) {
      Stack stack = Sweep::of(parts.carries).stack;
      stack.top = in.map(Fn::add, {stack.top, in.integer(1)});
      stack.steps = in.with_item(stack.steps, stack.top, step);
      for (std::size_t k = 0; k < state.size(); ++k) {
        stack.states[k] = in.with_item(stack.states[k], stack.top, state[k]);
      }
      return Sweep{in.integer(0), due_after(in, step, last, stack.top), stack}.all();
    }));
    sweep.step = b.map(Fn::add, {step, b.integer(1)});
    return sweep;
  }

  /// The forward body without the work, and the messages, that only its other outputs need.
  Graph taped_part() const {
    Graph body = forward_.body->graph;
    const NodeId any_taped = body.outputs[std::ranges::max(tape.results)];
    for (int r = 0; r < std::ssize(body.outputs); ++r) {
      if (std::ranges::count(tape.results, r) == 0) body.outputs[r] = any_taped;
    }
    return prune(std::move(body));
  }

  /// A forward body's outputs at step j.
  Values forward_step(Builder& b, const Graph& body, const Values& state, Builder::Value j,
                      Builder::Value length) const {
    const Builder::Value position =
        forward_.reverse ? b.map(Fn::subtract, {b.map(Fn::subtract, {length, j}), b.integer(1)})
                         : j;
    Parts step{state, {}, given_.constants};
    for (const Builder::Value x : given_.xs) step.xs.push_back(b.item(x, position));
    return b.call(body, step.all());
  }

  /// Recomputes state i from the top snapshot.
  Values restore(Builder& b, Stack& stack, Builder::Value i, Builder::Value length) const {
    const Builder::Value from = b.item(stack.steps, stack.top);
    Values carries{b.map(Fn::subtract, {i, from})};
    for (const Builder::Value states : stack.states) carries.push_back(b.item(states, stack.top));
    const std::size_t end = carries.size();
    carries = joined(carries, Sweep{from, due_after(b, from, i, stack.top), stack}.all());
    const double mean = checkpoints_.repeated / static_cast<double>(forward_.length);
    const core::Steps steps{forward_.length, false, core::Trips::unbounded,
                            forward_.is_fixed() ? mean : mean + 1};
    const Values results = b.loop(steps, {carries}, [&](Builder& in, const Parts& parts) {
      const Values state = slice(parts.carries, 1, end);
      const Sweep sweep = Sweep::of(slice(parts.carries, end));
      const Values later = passed(in, sweep, state, i).all();
      const Values next =
          slice(forward_step(in, forward_.body->graph, state, sweep.step, length), 0, state.size());
      return joined(joined({in.map(Fn::subtract, {parts.carries[0], in.integer(1)})}, next), later);
    });
    stack = Sweep::of(slice(results, end)).stack;
    Values state = slice(results, 1, end);
    attribute(b, {{}, {}, state});
    return state;
  }

  const core::Scan& forward_;
  const core::Scan& backward_;
  Checkpoints checkpoints_;
  Parts given_;  // The forward loop's operands.
  Stack stack_;  // The stack as the forward loop leaves it.
};

}  // namespace

Graph checkpoint(const Graph& graph, const std::vector<Checkpoints>& choice) {
  const Graph outer =
      with_bodies(graph, [&](const Graph& body) { return checkpoint(body, choice); });
  std::vector<Reversal> reversals;
  for (const Tape& tape : tapes_of(outer)) {
    for (const Checkpoints& checkpoints : choice) {
      if (checkpoints.loop != outer[tape.backward].origin) continue;
      reversals.emplace_back(outer, tape, checkpoints);
      break;
    }
  }
  return Builder::rewritten(outer, [&](Builder& b, NodeId id, const Values& operands) {
    // Each backward loop uses up its snapshots, so the forward loop runs once for each.
    Values results;
    for (Reversal& reversal : reversals) {
      if (id == reversal.tape.forward) results = reversal.forward(b, operands);
      if (id == reversal.tape.backward) results = reversal.backward(b, operands);
    }
    return results.empty() ? b.loop(*outer[id].as<core::Scan>(), operands) : results;
  });
}

}  // namespace weir::scheduler

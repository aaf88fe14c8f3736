// The rules of the Scan primitive. Each builds a new loop whose body is the transformed old body.
//
// A gradient takes two loops. The forward loop stacks the carries on a *tape*. The reverse loop
// recomputes each step from its carries and transposes it. Nothing else is saved, so the tapes of
// nested loops grow with the sum of their lengths and not with the product. The scheduler may later
// replace a tape with checkpoints.
#include <algorithm>

#include "core/graph/nesting.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

using core::Scan;
using Mask = std::vector<bool>;

/// Builds a loop from named pieces, so that no rule counts positions in a list.
class LoopBuilder {
 public:
  /// These add a carry, a stacked input and a loop constant. Each returns a key, which is the
  /// position of that value in the list that the body receives.
  std::size_t carry(const Array& init) { return push(init_, init, Role::carry); }
  std::size_t x(const Array& stacked) { return push(xs_, stacked, Role::x); }
  std::size_t invariant(const Array& value) { return push(constants_, value, Role::constant); }

  /// Adds `value` in the role that operand k has in `op`.
  std::size_t like(const Scan& op, std::size_t k, const Array& value) {
    if (op.is_carry(k)) return carry(value);
    return op.is_x(k) ? x(value) : invariant(value);
  }

  /// Records the loop. `body` receives the values by key, and returns the next carries, in the
  /// order in which they were added, followed by the ys. If `count` has a value, the loop takes
  /// that many steps, counted by an extra carry that the body does not see.
  Leaves run(const core::Steps& steps, const detail::FlatFunction& body,
             const Array& count = {}) const {
    const Leaves control = count.has_value() ? Leaves{count} : Leaves();
    const auto flat = [&](const Leaves& all) {
      const Leaves step = slice(all, control.size());
      Leaves values;
      for (const auto& [role, position] : keys_) {
        const std::size_t in_step = position + (role == Role::x ? init_.size() : 0);
        values.push_back(role == Role::constant ? constants_[position] : step[in_step]);
      }
      if (control.empty()) return body(values);
      const Array one = constant(1, {i64, {}});
      return joined({steps.length == 1 ? constant(0, {i64, {}}) : all[0] - one}, body(values));
    };
    return slice(scan(flat, joined(control, init_), xs_, steps), control.size());
  }

 private:
  enum class Role : std::uint8_t { carry, x, constant };

  std::size_t push(Leaves& list, const Array& value, Role role) {
    keys_.emplace_back(role, list.size());
    list.push_back(value);
    return keys_.size() - 1;
  }

  Leaves init_, xs_, constants_;
  std::vector<std::pair<Role, std::size_t>> keys_;
};

/// For each operand or result, its key in a LoopBuilder or its position in a list, if it has one.
using Positions = std::vector<std::optional<std::size_t>>;

/// The value at each position, or an Array without a value where there is no position.
Leaves fetch(const Leaves& values, const Positions& positions) {
  Leaves fetched(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (positions[i]) fetched[i] = values[*positions[i]];
  }
  return fetched;
}

Mask without_value(const Leaves& arrays) {
  Mask mask(arrays.size());
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = !arrays[i].has_value();
  return mask;
}

const core::Type& input_type(const Scan& op, std::size_t k) {
  for (const core::Node& node : op.body->graph.nodes) {
    if (node.is<core::Parameter>() && std::cmp_equal(node.as<core::Parameter>()->index, k))
      return node.type;
  }
  core::broken("a traced body has all of its parameters");
}

const core::Type& output_type(const Scan& op, std::size_t r) {
  return op.body->graph[op.body->graph.outputs[r]].type;
}

/// Batches a loop whose number of steps differs between batch elements, by running it once for each
/// element. No mask is needed, and the outer loop over the elements has no carry, so threads can
/// share it.
Leaves batch_by_looping(const Scan& op, const Leaves& operands, const Mask& mapped,
                        std::int64_t size) {
  LoopBuilder batch;
  for (std::size_t k = 0; k < operands.size(); ++k)
    mapped[k] ? batch.x(operands[k]) : batch.invariant(operands[k]);
  return batch.run({size}, [&](const Leaves& values) {
    return slice(scan_forward(op, values, Leaves(values.size())), 0, op.body->graph.outputs.size());
  });
}

/// Partially evaluates a loop, and returns its known results. If `tape` is not null, it receives
/// the known carries at the start of each step. `count` is the number of steps, if an earlier run
/// has counted them.
Leaves run_known(const Scan& op, const Leaves& operands, Leaves* tape, const Array& count = {}) {
  const core::ScanDependence unknown(op, without_value(operands));
  if (!op.is_fixed() && unknown.inputs[0]) not_linear();
  LoopBuilder loop;
  Positions in(operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!unknown.inputs[k]) in[k] = loop.like(op, k, operands[k]);
  }
  // If the number of steps is not fixed, the loop returns that number as one more result.
  const std::size_t results = unknown.results.size();
  const auto counter =
      op.is_fixed() ? std::nullopt : std::optional(loop.carry(constant(0, {i64, {}})));
  Positions out(results + 1);
  Positions saved(op.carries);
  const auto body = [&](const Leaves& values) {
    const Leaves inputs = fetch(values, in);
    const Leaves outputs = pick(evaluate_known(*op.body, inputs).values, op.body->graph.outputs);
    Leaves next;
    const auto give = [&](std::optional<std::size_t>& position, const Array& value) {
      position = next.size();
      next.push_back(value);
    };
    for (std::size_t r = 0; r < results; ++r) {
      if (op.is_carry(r) && !unknown.results[r]) give(out[r], outputs[r]);
    }
    if (counter) give(out[results], values[*counter] + constant(1, {i64, {}}));
    for (std::size_t r = 0; r < results; ++r) {
      if (!op.is_carry(r) && !unknown.results[r]) give(out[r], outputs[r]);
      if (op.is_carry(r) && !unknown.inputs[r] && tape != nullptr) give(saved[r], inputs[r]);
    }
    return next;
  };
  const Leaves flat = loop.run(op, body, count);
  if (tape != nullptr) *tape = fetch(flat, saved);
  return fetch(flat, out);
}

/// Whether every step returns the carry unchanged, as with a model parameter kept in the state.
bool is_unchanged(const Scan& op, std::size_t carry) {
  const core::Graph& body = op.body->graph;
  core::NodeId id = body.outputs[carry];
  while (const auto* result = body[id].as<core::Result>()) {
    const core::Node& inner = body[body[id].operands[0]];
    const auto* loop = inner.as<Scan>();
    if (loop == nullptr || !loop->is_carry(result->index) || !is_unchanged(*loop, result->index))
      return false;
    id = inner.operands[result->index];
  }
  const auto* parameter = body[id].as<core::Parameter>();
  return parameter != nullptr && std::cmp_equal(parameter->index, carry);
}

/// An upper bound on the steps of a loop times those of the loops inside it, capped at 2^20.
std::int64_t max_total_steps(const Scan& op) {
  constexpr std::int64_t cap = 1 << 20;
  std::int64_t inner = 1;
  for (const core::Node& node : op.body->graph.nodes) {
    if (const auto* loop = node.as<Scan>()) inner = std::max(inner, max_total_steps(*loop));
  }
  if (op.trips == core::Trips::unbounded) return cap;
  return std::min(std::min(op.length, cap) * inner, cap);
}

/// The reverse loop. The carries' cotangents are its carries, and the cotangents of the xs are its
/// ys. The cotangents of loop constants, and of carries that never change, are summed over the
/// steps in extra carries, whose types are wide enough for that many terms.
Leaves run_backward(const Scan& op, const Leaves& operands, const Leaves& tape,
                    const Leaves& cotangents, const Leaves& running_totals, const Array& count) {
  const Mask linear = core::ScanDependence(op, without_value(operands)).inputs;
  LoopBuilder loop;
  Positions known(operands.size());
  Positions seeds(cotangents.size());
  Positions sums(operands.size());
  Leaves first_terms(operands.size());
  const std::int64_t steps = max_total_steps(op);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!linear[k]) {
      known[k] = !op.is_carry(k)  ? loop.like(op, k, operands[k])
                 : op.length == 1 ? loop.invariant(operands[k])
                                  : loop.x(tape[k]);
    } else if (op.is_carry(k) && !is_unchanged(op, k)) {
      seeds[k] = loop.carry(or_zeros(cotangents[k], output_type(op, k)));
    } else if (!op.is_x(k)) {
      const core::Type& type = input_type(op, k);
      const Array first = first_terms[k] =
          or_zeros(op.is_carry(k) ? cotangents[k] : running_totals[k], type);
      sums[k] =
          loop.carry(cast(first, result_type(first.dtype(), core::type_of_sum(type.dtype, steps))));
    }
  }
  for (std::size_t r = op.carries; r < cotangents.size(); ++r) {
    if (cotangents[r].has_value()) seeds[r] = loop.x(cotangents[r]);
  }
  Positions out(operands.size());
  const auto body = [&](const Leaves& values) {
    const Known forward =
        as_recomputation([&] { return evaluate_known(*op.body, fetch(values, known)); });
    const Leaves totals = transpose(*op.body, forward, fetch(values, seeds), fetch(values, sums));
    Leaves next;
    for (const bool stacked : {false, true}) {
      for (std::size_t k = 0; k < totals.size(); ++k) {
        if (!linear[k] || op.is_x(k) != stacked) continue;
        out[k] = next.size();
        next.push_back(or_zeros(totals[k], input_type(op, k)));
      }
    }
    return next;
  };
  Leaves terms = fetch(loop.run({op.length, !op.reverse, op.trips}, body, count), out);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (sums[k]) terms[k] = cast(terms[k], first_terms[k].dtype());
  }
  return terms;
}

}  // namespace

Leaves scan_forward(const Scan& op, const Leaves& primals, const Leaves& tangents) {
  Mask given = without_value(tangents);
  given.flip();
  const core::ScanDependence active(op, given);
  const std::size_t results = active.results.size();
  LoopBuilder loop;
  Positions primal(primals.size());
  Positions tangent(primals.size());
  for (std::size_t k = 0; k < primals.size(); ++k) {
    primal[k] = loop.like(op, k, primals[k]);
    if (active.inputs[k] && is_inexact(primals[k].dtype())) {
      tangent[k] = loop.like(op, k, or_zeros(tangents[k], type_of(primals[k])));
    }
  }
  Positions out(2 * results);
  const Leaves flat = loop.run(op, [&](const Leaves& values) {
    const Leaves both = push_forward(*op.body, fetch(values, primal), fetch(values, tangent));
    Leaves next;
    for (std::size_t r = 0; r < results; ++r) {
      out[r] = next.size();
      next.push_back(both[r]);
      if (!active.results[r] || !is_inexact(both[r].dtype())) continue;
      out[results + r] = next.size();
      next.push_back(or_zeros(both[results + r], type_of(both[r])));
    }
    return next;
  });
  return fetch(flat, out);
}

Leaves batch_scan(const Scan& op, const Leaves& operands, const Mask& mapped, std::int64_t size) {
  const core::ScanDependence batched(op, mapped);
  if (!op.is_fixed() && batched.inputs[0]) {
    return (can_mask(op) ? batch_masked : batch_by_looping)(op, operands, mapped, size);
  }
  const auto with_batch_axis = [size](const Array& x, Shape shape) {
    shape.insert(0, size);
    return broadcast(x, shape);
  };
  LoopBuilder loop;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    Array operand = operands[k];
    if (batched.inputs[k] && op.is_carry(k))
      operand = with_batch_axis(operand, output_type(op, k).shape);
    loop.like(op, k, mapped[k] && op.is_x(k) ? moved_axis(operand, 0, 1) : operand);
  }
  Leaves results = loop.run(op, [&](const Leaves& values) {
    Leaves next = batch_program(*op.body, values, batched.inputs, size);
    for (std::size_t k = 0; op.is_carry(k); ++k) {
      if (batched.inputs[k]) next[k] = with_batch_axis(next[k], output_type(op, k).shape);
    }
    return next;
  });
  for (std::size_t r = op.carries; r < results.size(); ++r) {
    if (batched.results[r]) results[r] = moved_axis(results[r], 1, 0);
  }
  return results;
}

Leaves scan_known(const Scan& op, const Leaves& operands, Leaves& tape) {
  Leaves results = run_known(op, operands, op.is_fixed() && op.length > 1 ? &tape : nullptr);
  if (!op.is_fixed()) tape = {op.length == 1 ? operands[0] : results.back()};
  results.pop_back();
  return results;
}

/// If the number of steps is not fixed, the forward pass only counted them, and the tape is
/// recorded here by running the loop again. That loop and the reverse loop are put in one branch,
/// so that vmap batches them together.
Leaves transpose_scan(const Scan& op, const Leaves& operands, const Leaves& tape,
                      const Leaves& cotangents, const Leaves& running_totals) {
  if (op.is_fixed()) return run_backward(op, operands, tape, cotangents, running_totals, {});
  const Array& count = tape[0];
  if (op.length == 1) return run_backward(op, operands, {}, cotangents, running_totals, count);
  const Mask linear = core::ScanDependence(op, without_value(operands)).inputs;
  Positions positions(operands.size());
  Leaves totals;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!linear[k]) continue;
    core::Type type = input_type(op, k);
    if (op.is_x(k)) type.shape.insert(0, op.length);
    positions[k] = totals.size();
    totals.push_back(or_zeros(op.is_carry(k) ? cotangents[k] : running_totals[k], type));
  }
  const auto reverse = [&](const Leaves& values) {
    Leaves states;
    as_recomputation([&] { return run_known(op, operands, &states, count); });
    const Leaves seeds =
        joined(slice(fetch(values, positions), 0, op.carries), slice(cotangents, op.carries));
    Leaves terms = run_backward(op, operands, states, seeds, fetch(values, positions), count);
    std::erase_if(terms, [](const Array& term) { return !term.has_value(); });
    return terms;
  };
  return fetch(when(count > constant(0, {i64, {}}), totals, reverse), positions);
}

}  // namespace weir::ops

namespace weir::core {

bool Scan::is_well_typed(const Instance& node) const {
  verify(body->graph);
  for (const Node& inner : body->graph.nodes) {
    const auto* parameter = inner.as<Parameter>();
    if (parameter == nullptr) continue;
    Type type = inner.type;
    if (is_x(parameter->index)) type.shape.insert(0, length);
    if (node.operand(parameter->index) != type) return false;
  }
  for (int k = 0; k < carries; ++k) {
    if (node.operand(k) != result_type(k)) return false;
  }
  return length > 0 && (is_fixed() || (carries > 0 && node.operand(0) == Type{i64, {}}));
}

/// The axes that can be split depend on the whole body. scheduler/tiling/loop_axes.h finds them.
AxisMap Scan::axis_map(const Instance& /*node*/) const { return {}; }

double Scan::points(const Instance& node) const {
  const double each = widest(body->graph);
  return carries > 0 ? each : std::max(each, work(node));
}

double Scan::work(const Instance& /*node*/) const { return expected() * core::work(body->graph); }

Linearity Scan::linearity(const Instance& /*node*/, std::size_t /*operand*/) const {
  return Linearity::none;
}

}  // namespace weir::core

// A loop's rules. Each is a new loop whose body applies the same transformation to the old body.
//
// The gradient is a forward loop that stacks the carries, and a reverse one that repeats each step
// from its carry and runs it backwards. Nothing else is saved, so nested loops keep the sum of
// their lengths in carries, and not the product.
#include "core/nesting.h"
#include "ops/replay.h"
#include "ops/transforms.h"

namespace weir::ops {
namespace {

using core::Scan;
using Mask = std::vector<bool>;

/// Builds a loop from named pieces, so that no rule counts positions in a list.
class LoopBuilder {
 public:
  /// Each gives the key under which the body finds its value.
  std::size_t carry(const Array& init) { return push(init_, init, false); }
  std::size_t x(const Array& stacked) { return push(xs_, stacked, true); }
  std::size_t constant(const Array& value) { return push(constants_, value, std::nullopt); }

  /// The operand of a loop, in the role that it has there.
  std::size_t like(const Scan& op, std::size_t k, const Array& value) {
    if (op.is_carry(k)) return carry(value);
    return op.is_x(k) ? x(value) : constant(value);
  }

  /// body(values by key) gives the next carries, in the order in which they were added, and ys.
  Leaves run(const Scan& op, bool reverse, const detail::FlatFunction& body) const {
    const core::Caller caller = core::current_caller();
    const bool backward = Trace::active().backward;
    const auto flat = [&](const Leaves& step) {
      const core::CallerScope scope(caller);
      Trace::active().backward = backward;
      Leaves values;
      for (const auto& [is_x, position] : keys_) {
        values.push_back(is_x ? step[position + (*is_x ? init_.size() : 0)] : constants_[position]);
      }
      return body(values);
    };
    return scan(flat, init_, xs_, op.length, reverse);
  }

 private:
  std::size_t push(Leaves& list, const Array& value, std::optional<bool> is_x) {
    keys_.emplace_back(is_x, list.size());
    list.push_back(value);
    return keys_.size() - 1;
  }

  Leaves init_, xs_, constants_;
  std::vector<std::pair<std::optional<bool>, std::size_t>> keys_;
};

/// For each operand or result, its key in a LoopBuilder or its position in a list, if it has one.
using Places = std::vector<std::optional<std::size_t>>;

Leaves fetch(const Leaves& values, const Places& places) {
  Leaves fetched(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i]) fetched[i] = values[*places[i]];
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

}  // namespace

Leaves scan_forward(const Scan& op, const Leaves& primals, const Leaves& tangents) {
  Mask given = without_value(tangents);
  given.flip();
  const core::Spread active(op, given);
  const std::size_t results = active.results.size();
  LoopBuilder loop;
  Places primal(primals.size());
  Places tangent(primals.size());
  for (std::size_t k = 0; k < primals.size(); ++k) {
    primal[k] = loop.like(op, k, primals[k]);
    if (active.inputs[k] && is_floating(primals[k].dtype())) {
      tangent[k] = loop.like(op, k, or_zeros(tangents[k], type_of(primals[k])));
    }
  }
  Places out(2 * results);
  const Leaves flat = loop.run(op, op.reverse, [&](const Leaves& values) {
    const Leaves both = push_forward(*op.body, fetch(values, primal), fetch(values, tangent));
    Leaves next;
    for (std::size_t r = 0; r < results; ++r) {
      out[r] = next.size();
      next.push_back(both[r]);
      if (!active.results[r] || !is_floating(both[r].dtype())) continue;
      out[results + r] = next.size();
      next.push_back(or_zeros(both[results + r], type_of(both[r])));
    }
    return next;
  });
  return fetch(flat, out);
}

Leaves scan_items(const Scan& op, const Leaves& operands, const Mask& mapped, std::int64_t size) {
  const core::Spread spread(op, mapped);
  const auto with_items = [size](const Array& x, Shape shape) {
    shape.insert(0, size);
    return broadcast(x, shape);
  };
  LoopBuilder loop;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    Array operand = operands[k];
    if (spread.inputs[k] && op.is_carry(k)) operand = with_items(operand, output_type(op, k).shape);
    loop.like(op, k, mapped[k] && op.is_x(k) ? moved_axis(operand, 0, 1) : operand);
  }
  Leaves results = loop.run(op, op.reverse, [&](const Leaves& values) {
    Leaves next = map_items(*op.body, values, spread.inputs, size);
    for (std::size_t k = 0; op.is_carry(k); ++k) {
      if (spread.inputs[k]) next[k] = with_items(next[k], output_type(op, k).shape);
    }
    return next;
  });
  for (std::size_t r = op.carries; r < results.size(); ++r) {
    if (spread.results[r]) results[r] = moved_axis(results[r], 1, 0);
  }
  return results;
}

Leaves scan_known(const Scan& op, const Leaves& operands, Leaves& tape) {
  const core::Spread unknown(op, without_value(operands));
  LoopBuilder loop;
  Places in(operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!unknown.inputs[k]) in[k] = loop.like(op, k, operands[k]);
  }
  Places out(unknown.results.size());
  Places saved(op.carries);
  const Leaves flat = loop.run(op, op.reverse, [&](const Leaves& values) {
    const Leaves inputs = fetch(values, in);
    const Leaves results = pick(evaluate_known(*op.body, inputs).values, op.body->graph.outputs);
    Leaves next;
    for (std::size_t r = 0; r < results.size(); ++r) {
      if (unknown.results[r]) continue;
      out[r] = next.size();
      next.push_back(results[r]);
    }
    for (std::size_t k = 0; op.is_carry(k); ++k) {
      if (unknown.inputs[k]) continue;
      saved[k] = next.size();
      next.push_back(inputs[k]);
    }
    return next;
  });
  tape = fetch(flat, saved);
  return fetch(flat, out);
}

/// The cotangents of the carries are carried back, those of the constants are summed in further
/// carries, and those of the xs are stacked.
Leaves scan_backward(const Scan& op, const Leaves& operands, const Leaves& tape,
                     const Leaves& cotangents) {
  const Mask linear = core::Spread(op, without_value(operands)).inputs;
  LoopBuilder loop;
  Places known(operands.size());
  Places seeds(cotangents.size());
  Places sums(operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!linear[k]) {
      known[k] = op.is_carry(k) ? loop.x(tape[k]) : loop.like(op, k, operands[k]);
    } else if (op.is_carry(k)) {
      seeds[k] = loop.carry(or_zeros(cotangents[k], output_type(op, k)));
    } else if (!op.is_x(k)) {
      sums[k] = loop.carry(constant(0, input_type(op, k)));
    }
  }
  for (std::size_t r = op.carries; r < cotangents.size(); ++r) {
    if (cotangents[r].has_value()) seeds[r] = loop.x(cotangents[r]);
  }
  Places out(operands.size());
  const Leaves flat = loop.run(op, !op.reverse, [&](const Leaves& values) {
    const Known forward = evaluate_known(*op.body, fetch(values, known));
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
  });
  return fetch(flat, out);
}

}  // namespace weir::ops

// The rules of the Custom primitive. A transformation uses the function's own rule if it has one,
// and otherwise transforms the function's body.
#include <algorithm>

#include "ops/transforms/custom.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"

namespace weir::ops {
namespace {

using core::CustomRules;
using Mask = std::vector<bool>;

Function traced_body(const CustomRules& rules, Pending more) {
  return trace_function(rules.body, specs_of(rules.operands), more);
}

/// Applies a rule to each batch element. `mapped` and `second_mapped` say which arrays of its first
/// and second list have the batch axis.
Leaves batched_rule(const CustomRules::Rule& rule, const Leaves& first, const Leaves& second,
                    Mask mapped, const Mask& second_mapped, std::int64_t size) {
  mapped.insert(mapped.end(), second_mapped.begin(), second_mapped.end());
  const auto flat = [&](const Leaves& both) {
    return rule(slice(both, 0, first.size()), slice(both, first.size()));
  };
  return for_batch(flat, joined(first, second), mapped, size);
}

}  // namespace

std::vector<core::Type> types_of(const Leaves& arrays) {
  std::vector<core::Type> types(arrays.size());
  std::transform(arrays.begin(), arrays.end(), types.begin(), type_of);
  return types;
}

std::vector<core::Type> result_types(const Function& function) {
  std::vector<core::Type> types;
  for (const core::NodeId output : function.graph().outputs)
    types.push_back(function.graph()[output].type);
  return types;
}

Leaves call_custom(const core::Custom& op, const Leaves& operands) {
  const CustomRules& rules = *op.rules;
  const Pending pending = Trace::active().pending();
  if (!(rules.forward && pending.forward > 0) && !(rules.backward && pending.transposed > 0)) {
    return rules.body(operands);
  }
  const Array node = emit(op, operands, {});
  Leaves results;
  for (const core::Type& type : rules.results) {
    results.push_back(emit(core::Result{static_cast<int>(results.size())}, {node}, type));
  }
  return results;
}

Leaves call_custom(CustomRules rules, const Leaves& operands) {
  rules.operands = types_of(operands);
  return call_custom(core::Custom{std::make_shared<const CustomRules>(std::move(rules))}, operands);
}

Array with_tangent(const Leaves& operands, const core::Type& type,
                   const std::function<Array(const Leaves&)>& value, const TangentRule& tangent,
                   const TangentRule& tangent_of_square) {
  if (!is_differentiated()) return value(operands);
  CustomRules rules{{}, {type}, [=](const Leaves& at) { return Leaves{value(at)}; }};
  rules.is_formula = rules.keeps_zeros = true;
  rules.forward = [=](const Leaves& at, const Leaves& tangents) {
    const Array y = with_tangent(at, type, value, tangent, tangent_of_square);
    return Leaves{y, tangent(at, tangents, y)};
  };
  if (tangent_of_square) {
    rules.tangent_of_square = [=](const Leaves& at, const Leaves& tangents) {
      return Leaves{tangent_of_square(at, tangents, {})};
    };
  }
  return call_custom(std::move(rules), operands).front();
}

Array with_derivative(const Array& x, Array (*value)(const Array&),
                      Array (*derivative)(const Array&, const Array&)) {
  return with_tangent(
      {x}, type_of(x), [=](const Leaves& at) { return value(at[0]); },
      [=](const Leaves& at, const Leaves& tangents, const Array& y) {
        return mul_zero_absorbing(tangents[0], derivative(at[0], y));
      });
}

Leaves custom_forward(const core::Custom& op, const Leaves& primals, const Leaves& tangents) {
  const CustomRules& rules = *op.rules;
  if (std::none_of(tangents.begin(), tangents.end(), std::mem_fn(&Array::has_value))) {
    return joined(call_custom(op, primals), Leaves(rules.results.size()));
  }
  if (rules.keeps_zeros && rules.forward) return rules.forward(primals, tangents);
  if (rules.forward) {
    Leaves results;
    const Leaves result_tangents = with_structural_zeros(tangents, [&] {
      const Leaves both = rules.forward(primals, tangents);
      results = slice(both, 0, rules.results.size());
      return slice(both, rules.results.size());
    });
    return joined(results, result_tangents);
  }
  const Function body = traced_body(rules, {.forward = 1});
  return push_forward(*body.program, body.inputs(primals), tangents);
}

Leaves custom_backward(const core::Custom& op, const Leaves& operands, const Leaves& cotangents) {
  if (op.rules->backward && op.rules->keeps_zeros) return op.rules->backward(operands, cotangents);
  if (op.rules->backward)
    return with_structural_zeros(cotangents,
                                 [&] { return op.rules->backward(operands, cotangents); });
  const Function body = traced_body(*op.rules, {.transposed = 1});
  const Leaves inputs = body.inputs(operands);
  const Known known = evaluate_known(*body.program, inputs);
  return slice(transpose(*body.program, known, cotangents, Leaves(inputs.size())), 0,
               operands.size());
}

Leaves batch_custom(const core::Custom& op, const Leaves& operands, const Mask& mapped,
                    std::int64_t size) {
  if (std::count(mapped.begin(), mapped.end(), true) == 0) return call_custom(op, operands);
  CustomRules rules;
  rules.results = op.rules->results;
  for (core::Type& type : rules.results) type.shape.insert(0, size);
  rules.body = [=](const Leaves& values) {
    return for_batch(op.rules->body, values, mapped, size);
  };
  rules.is_formula = op.rules->is_formula;
  rules.keeps_zeros = op.rules->keeps_zeros;
  for (const auto rule : {&CustomRules::forward, &CustomRules::tangent_of_square}) {
    if (!(*op.rules.*rule)) continue;
    rules.*rule = [=](const Leaves& primals, const Leaves& tangents) {
      return batched_rule(*op.rules.*rule, primals, tangents, mapped, mapped, size);
    };
  }
  if (op.rules->backward) {
    rules.backward = [=](const Leaves& known, const Leaves& cotangents) {
      Leaves terms = batched_rule(op.rules->backward, known, cotangents, mapped,
                                  Mask(cotangents.size(), true), size);
      for (std::size_t k = 0; k < terms.size(); ++k) {
        if (terms[k].has_value() && !mapped[k])
          terms[k] = cast(reduce(core::Monoid::sum, terms[k], 1), terms[k].dtype());
      }
      return terms;
    };
  }
  return call_custom(std::move(rules), operands);
}

Subroutine::Subroutine(const Function& function, Leaves& operands)
    : program_(function.program),
      first_(operands.size()),
      last_(first_ + function.captures.size()) {
  operands = function.inputs(std::move(operands));
}

Leaves Subroutine::operator()(const Leaves& arguments, const Leaves& operands) const {
  return call_program(*program_, inputs(arguments, operands));
}

Leaves Subroutine::tangents(const Leaves& inputs, const Leaves& input_tangents) const {
  const std::size_t count = program_->graph.outputs.size();
  if (std::none_of(input_tangents.begin(), input_tangents.end(), std::mem_fn(&Array::has_value))) {
    return Leaves(count);
  }
  return slice(push_forward(*program_, inputs, input_tangents), count);
}

}  // namespace weir::ops

namespace weir::core {

/// A graph that is verified is about to be scheduled, and by then its body has replaced the node.
bool Custom::is_well_typed(const Instance& /*node*/) const { return false; }

AxisMap Custom::axis_map(const Instance& /*node*/) const { return {}; }

double Custom::points(const Instance& node) const { return node.elements(); }

double Custom::work(const Instance& /*node*/) const { return 0; }

Linearity Custom::linearity(const Instance& /*node*/, std::size_t /*operand*/) const {
  return Linearity::none;
}

}  // namespace weir::core

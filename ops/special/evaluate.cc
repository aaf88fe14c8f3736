#include "ops/special/evaluate.h"

#include <algorithm>

#include "ops/math/formula.h"
#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"

namespace weir::ops::special {
namespace {

/// Records a formula with its numbers as literals. An eager call would otherwise make each
/// coefficient an argument of its program.
Array with_literals(const Formula& formula, const Leaves& operands) {
  const Function traced =
      trace_for_caller([&](const Leaves& at) { return Leaves{formula(at)}; }, operands);
  return call_program(*traced.program, traced.inputs(operands))[0];
}

Array loop_over_elements(Leaves operands, const Formula& formula) {
  const Shape shape = operands[0].shape();
  if (shape.empty()) return formula(operands);
  for (Array& x : operands) x = reshaped(x, {shape.elements()});
  const auto element = [&](const Leaves& at) { return Leaves{formula(at)}; };
  return reshaped(scan(element, {}, operands, {shape.elements()})[0], shape);
}

}  // namespace

Array evaluate(const char* name, std::initializer_list<const Operand*> operands,
               const Formula& formula) {
  return call_by_types(name, operands, [&] {
    Leaves at;
    Shape shape;
    for (const Operand* x : operands) {
      at.push_back(**x);
      shape = broadcast_shapes(shape, at.back().shape());
    }
    const DType dtype = float_type(at);
    const bool weak = shape.empty() && std::ranges::all_of(at, is_weak);
    for (Array& x : at) x = broadcast(strong(cast(x, dtype), f64), shape);
    return with_weakness(cast(with_literals(formula, at), dtype), weak);
  });
}

Array evaluate(const char* name, const Operand& x, Array (*formula)(const Array&)) {
  return evaluate(name, {&x}, [=](const Leaves& at) { return formula(at[0]); });
}

Array for_each_element(const Leaves& operands, const Formula& formula) {
  return with_slopes(
      operands, [=](const Leaves& at) { return loop_over_elements(at, formula); },
      [=](std::size_t k, const Leaves& at, const Array&) {
        return for_each_element(at, partial(formula, k));
      });
}

Formula partial(const Formula& formula, std::size_t k) {
  return [=](const Leaves& at) {
    const Function traced =
        trace_for_caller([&](const Leaves& x) { return Leaves{formula(x)}; }, at, {.forward = 1});
    const Leaves inputs = traced.inputs(at);
    Leaves tangents(inputs.size());
    tangents[k] = constant(1, type_of(at[k]));
    const Leaves both = push_forward(*traced.program, inputs, tangents);
    // A product, so that the next derivative is NaN there too.
    return or_zeros(both[1], type_of(both[0])) * where(isfinite(both[0]), 1, not_a_number);
  };
}

Array with_slopes(const Leaves& operands, const Formula& value, const Slope& slope) {
  const auto tangent = [=](const Leaves& at, const Leaves& tangents, const Array& y) {
    Leaves slopes(at.size());
    for (std::size_t k = 0; k < at.size(); ++k) {
      if (!tangents[k].has_value()) continue;
      const auto formula = [&](const Leaves& all) {
        return slope(k, slice(all, 0, at.size()), all.back());
      };
      slopes[k] = with_literals(formula, joined(at, {y}));
    }
    return weighted_sum(tangents, slopes);
  };
  return with_tangent(
      operands, type_of(operands[0]), [=](const Leaves& at) { return with_literals(value, at); },
      tangent);
}

Array unknown_slope(const Array& x) {
  return with_derivative(
      x, [](const Array& v) { return constant(0, type_of(v)); },
      [](const Array& v, const Array&) { return v * not_a_number; });
}

Leaves repeat(int count, const Leaves& state, const Step& step) {
  const auto body = [&](const Leaves& s) { return joined({s[0] + 1}, step(s[0], slice(s, 1))); };
  return slice(scan(body, joined({number(0)}, state), {}, {count}), 1);
}

Leaves repeat_while(const Condition& goes_on, const Leaves& state, const Step& step) {
  const auto carries = [&](const Array& k, const Leaves& s) {
    return joined({as_control(goes_on(k, s), "the condition"), k}, s);
  };
  const auto body = [&](const Leaves& s) { return carries(s[1] + 1, step(s[1], slice(s, 2))); };
  // The length sizes only a tape, and these loops have none.
  return slice(scan(body, carries(number(0), state), {}, {2, false, core::Trips::unbounded}), 2);
}

Leaves repeat(const Array& count, const Leaves& state, const Step& step) {
  return repeat_while([&](const Array& k, const Leaves&) { return k < count; }, state, step);
}

Leaves replace_if(const Array& condition, const Leaves& values,
                  const std::function<Leaves()>& compute) {
  return when(condition, values, [&](const Leaves&) { return compute(); });
}

}  // namespace weir::ops::special

// How a special function is recorded. A function that needs loops or branches is written for one
// element, and for_each_element() makes it a function of arrays with derivatives of every order.
#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <numbers>

#include "ops/transforms/custom.h"
#include "weir/special.h"

namespace weir::ops::special {

using std::numbers::pi;
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A function of f64 arrays of one shape. It may be called long after it was made, so it must not
/// capture an array.
using Formula = std::function<Array(const Leaves&)>;

/// The public operation `name`. The operands are broadcast and converted to f64, and the formula's
/// result is rounded once, to their float type.
Array evaluate(const char* name, std::initializer_list<const Operand*> operands,
               const Formula& formula);
Array evaluate(const char* name, const Operand& x, Array (*formula)(const Array&));

/// Applies a formula of scalars to each element. The elements are the steps of a loop without a
/// carry, which the backends run side by side, skipping a branch that no neighbour takes.
///
/// A tangent is a weighted sum of partial derivatives, and each of those is for_each_element() of
/// the formula's forward-mode derivative. Reverse mode therefore never records the formula's loops.
/// Those loops must run until the derivatives have converged too, so they may not stop because a
/// term happens to be zero.
Array for_each_element(const Leaves& operands, const Formula& formula);

/// The elementwise derivative in operand k. It is NaN where the formula's value is not finite.
Formula partial(const Formula& formula, std::size_t k);

/// The formula `value`, whose derivative in operand k is slope(k, operands, result).
using Slope = std::function<Array(std::size_t, const Leaves&, const Array&)>;
Array with_slopes(const Leaves& operands, const Formula& value, const Slope& slope);

/// Zero, with a derivative of NaN. It is added to a special case that is constant in `x`, where the
/// function itself is not.
Array unknown_slope(const Array& x);

/// An f64 scalar that can be the state of a loop.
inline Array number(double value) { return constant(value, {f64, {}}); }

// Loops and branches for formulas of scalars. A step gets its own number, counted from 0 in f64.
using Step = std::function<Leaves(const Array&, const Leaves&)>;
using Condition = std::function<Array(const Array&, const Leaves&)>;
Leaves repeat(int count, const Leaves& state, const Step& step);
Leaves repeat_while(const Condition& goes_on, const Leaves& state, const Step& step);

/// Takes `count` steps, rounded up, or none if `count` is NaN.
Leaves repeat(const Array& count, const Leaves& state, const Step& step);

/// compute() where the condition holds, and otherwise `values`, without running compute(). If a
/// formula's only loops are in such branches, the CPU runs its elements one by one. So a loop that
/// only some elements need is better given no steps for the others.
Leaves replace_if(const Array& condition, const Leaves& values,
                  const std::function<Leaves()>& compute);

}  // namespace weir::ops::special

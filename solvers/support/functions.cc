#include "solvers/support/functions.h"

#include "ops/transforms/replay.h"

namespace weir::solvers {

FlatFunction traced_on_leaves(const FlatFunction& f, const Leaves& like, ops::Pending more) {
  ops::Function function = ops::trace_for_caller(f, like, more);
  // Each call would make a weak capture strong anew, and a program of several calls would then
  // capture it several times.
  for (Array& capture : function.captures) capture = ops::with_weakness(capture, false);
  return [function](const Leaves& x) {
    return ops::call_program(*function.program, function.inputs(x));
  };
}

ArrayFunction traced(const ArrayFunction& f, const Array& like, ops::Pending more) {
  return [flat = traced_on_leaves(on_one_leaf(f), {like}, more)](const Array& x) {
    return flat({x})[0];
  };
}

FlatFunction keeping_types(const FlatFunction& f, std::size_t count, const char* what) {
  return [=](const Leaves& arguments) {
    return ops::matching(f(arguments), slice(arguments, 0, count), what);
  };
}

FlatFunction on_one_leaf(const ArrayFunction& f) {
  return [f](const Leaves& x) { return Leaves{f(x[0])}; };
}

Leaves with_tangents(const FlatFunction& f, const Leaves& x, const Leaves& dx) {
  const ops::Function function = ops::trace_for_caller(f, x, {.forward = 1});
  Leaves both = ops::push_forward(*function.program, function.inputs(x), dx);
  for (std::size_t k = 0, half = both.size() / 2; k < half; ++k)
    both[half + k] = ops::or_zeros(both[half + k], type_of(both[k]));
  return both;
}

ArrayFunction jacobian_at(const ArrayFunction& f, const Array& x) {
  return [=](const Array& v) {
    return ops::as_recomputation(
        [&] { return ops::settled({with_tangents(on_one_leaf(f), {x}, ops::seeded({v}))[1]})[0]; });
  };
}

Linearisation::Linearisation(const FlatFunction& f, const Leaves& x, Checks checks)
    : types_(ops::types_of(x)) {
  const auto both = [&](const Leaves& dx) { return with_tangents(f, x, dx); };
  linear_ = ops::trace_for_caller(both, ops::specs_of(types_), {.transposed = 1});
  const auto evaluate = [&] {
    return ops::evaluate_known(*linear_.program, linear_.inputs(Leaves(x.size())));
  };
  known_ = checks == Checks::kept ? evaluate() : ops::as_recomputation(evaluate);
  values_ = ops::pick(known_.values, linear_.graph().outputs);
  values_.resize(values_.size() / 2);
}

Leaves Linearisation::pull_back(const Leaves& cotangents) const {
  Leaves totals =
      ops::transpose(*linear_.program, known_, joined(Leaves(values_.size()), cotangents),
                     Leaves(types_.size() + linear_.captures.size()));
  totals.resize(types_.size());
  for (std::size_t k = 0; k < totals.size(); ++k) totals[k] = ops::or_zeros(totals[k], types_[k]);
  return totals;
}

ArrayFunction transposed(const ArrayFunction& linear, const core::Type& argument) {
  return [=](const Array& y) {
    const Linearisation at_zero(on_one_leaf(linear), {ops::constant(0, argument)});
    return ops::settled(at_zero.pull_back(ops::seeded({y})))[0];
  };
}

ArrayFunction gradient_of(const ArrayFunction& f) {
  return [f](const Array& x) {
    const auto flat = on_one_leaf(f);
    return detail::gradient(for_caller(flat), {x}, false, core::current_caller().site)[0];
  };
}

}  // namespace weir::solvers

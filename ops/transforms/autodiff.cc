// grad, jvp and vjp. Reverse mode is the transpose of forward mode: forward mode turns the function
// into a program that is linear in the tangents, and the linear part is then run backwards.
#include "weir/autodiff.h"

#include <algorithm>

#include "ops/trace/call.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"
#include "runtime/transfer.h"

namespace weir::detail {

using ops::Function;
using ops::type_of;

/// A function after forward-mode differentiation: (inputs..., tangents...) -> (results..., their
/// tangents...). The tangents belong to the first `tangent_count` inputs.
struct Linearised {
  Function function;
  Leaves inputs;
  std::size_t tangent_count;
  std::shared_ptr<const core::Program>
      exact{};           ///< The function itself, if a rule nudges its results.
  JitOptions options{};  ///< The options of the compiled functions that were inlined in it.
};

namespace {

using ops::matching;

/// The results, followed by their tangents with zeros made explicit.
Leaves with_tangents(const Function& function, const Leaves& inputs, const Leaves& tangents) {
  Leaves both = ops::push_forward(*function.program, inputs, tangents);
  for (std::size_t r = 0, half = both.size() / 2; r < half; ++r) {
    both[half + r] = ops::or_zeros(both[half + r], type_of(both[r]));
  }
  return both;
}

int nudges() { return ops::Trace::active().outermost().nudges; }

Leaves exact_results(const core::Program& program, const Leaves& inputs) {
  return ops::as_recomputation([&] { return ops::call_program(program, inputs); });
}

Linearised linearise(const FlatFunction& f, const Leaves& x) {
  const Function function = ops::trace_function(f, x, {.forward = 1, .transposed = 1});
  const Leaves inputs = function.inputs(x);
  ops::Trace trace(ops::Numbers::literals, {.transposed = 1});
  Leaves primals;
  Leaves tangents;
  for (const Array& input : inputs) primals.push_back(trace.parameter(type_of(input), false));
  for (const Array& input : x) tangents.push_back(trace.parameter(type_of(input), false));
  const int before = nudges();
  const Leaves both = with_tangents(function, primals, tangents);
  Function linear = trace.finish(both);
  core::ensure(linear.captures.empty(), "derivative rules read no array except their operands");
  return {std::move(linear), inputs, x.size(), nudges() > before ? function.program : nullptr};
}

ops::Known forward_pass(const Linearised& linear) {
  return ops::evaluate_known(*linear.function.program,
                             ops::joined(linear.inputs, Leaves(linear.tangent_count)));
}

Leaves results_of(const Linearised& linear, const ops::Known& known) {
  if (linear.exact != nullptr) return exact_results(*linear.exact, linear.inputs);
  Leaves results = ops::pick(known.values, linear.function.graph().outputs);
  results.resize(results.size() / 2);
  return results;
}

Leaves backward_pass(const Linearised& linear, const ops::Known& known, const Leaves& seeds) {
  const std::size_t first = linear.inputs.size();
  const Leaves totals =
      ops::transpose(*linear.function.program, known, ops::joined(Leaves(seeds.size()), seeds),
                     Leaves(first + linear.tangent_count), ops::Zeros::any);
  Leaves gradient(linear.tangent_count);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    gradient[i] = ops::or_zeros(totals[first + i], type_of(linear.inputs[i]));
  }
  return ops::settled(gradient);
}

}  // namespace

Leaves gradient(const FlatFunction& f, const Leaves& x, bool with_value, Site site) {
  return ops::call_for_leaves({"grad", site}, [&] {
    const auto inexact = [](const Array& leaf) { return is_inexact(leaf.dtype()); };
    if (!x.empty() && std::none_of(x.begin(), x.end(), inexact)) {
      core::fail<TypeError>("the argument is ", type_of(x[0]),
                            ". Convert it to a float with astype.");
    }
    const Linearised linear = linearise(f, x);
    const ops::Known known = forward_pass(linear);
    const Array value = results_of(linear, known).front();
    if (value.ndim() != 0 || !is_floating(value.dtype())) {
      core::fail<ShapeError>(
          "the function returns ", type_of(value), ", not a floating-point scalar. ",
          is_complex(value.dtype()) ? "Take its real part" : "Sum it", ", or use vjp.");
    }
    Leaves leaves = backward_pass(linear, known, {ops::constant(1, type_of(value))});
    if (with_value) leaves.insert(leaves.begin(), value);
    return leaves;
  });
}

std::pair<Leaves, Leaves> jvp(const FlatFunction& f, const Leaves& x, const Leaves& dx, Site site) {
  const Leaves both = ops::call_for_leaves({"jvp", site}, [&] {
    const Function function = ops::trace_function(f, x, {.forward = 1});
    const int before = nudges();
    const Leaves all =
        with_tangents(function, function.inputs(x), ops::seeded(matching(dx, x, "tangent")));
    const std::size_t half = all.size() / 2;
    const Leaves results = nudges() > before ? exact_results(*function.program, function.inputs(x))
                                             : ops::slice(all, 0, half);
    return ops::joined(results, ops::settled(ops::slice(all, half)));
  });
  const auto middle = both.begin() + std::ssize(both) / 2;
  return {{both.begin(), middle}, {middle, both.end()}};
}

std::pair<Leaves, std::shared_ptr<const Linearised>> vjp(const FlatFunction& f, const Leaves& x,
                                                         Site site) {
  // An eager pullback runs later, so it needs a copy of any input that the host may change. Inside
  // a trace, the value and the pullback run in one program and read the same memory.
  const bool is_eager = ops::Trace::current() == nullptr;
  std::shared_ptr<Linearised> linear;
  Leaves results = ops::call_for_leaves({"vjp", site}, [&] {
    linear = std::make_shared<Linearised>(linearise(f, x));
    for (Array& input : linear->inputs) {
      if (is_eager && core::may_change(input)) input = runtime::snapshot(input);
    }
    linear->options = ops::Trace::active().outermost().options;
    return results_of(*linear, forward_pass(*linear));
  });
  return {std::move(results), std::move(linear)};
}

Leaves pull_back(const Linearised& linearised, const Leaves& cotangents, Site site) {
  return ops::call_for_leaves({"vjp", site}, [&] {
    ops::Trace::active().impose(linearised.options);
    const bool was_silent = std::exchange(ops::Trace::active().silent, true);
    const ops::Known known = forward_pass(linearised);
    ops::Trace::active().silent = was_silent;
    return backward_pass(
        linearised, known,
        ops::seeded(matching(cotangents, results_of(linearised, known), "cotangent")));
  });
}

}  // namespace weir::detail

// Loops, branches and failures for solvers. A solver traces each of the user's functions once,
// beforehand, so all that these record belongs to the solver's call.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "core/base/caller.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/transforms.h"
#include "weir/control.h"
#include "weir/indexing.h"
#include "weir/loops.h"
#include "weir/reduce.h"

namespace weir::solvers {

using ops::cast;
using ops::joined;
using ops::Leaves;
using ops::slice;
using ops::type_of;

inline Array literal(double value, DType dtype = f64) { return ops::constant(value, {dtype, {}}); }
inline Array zeros_of(const Array& like) { return ops::constant(0, type_of(like)); }

/// The same arrays, with no derivatives.
template <class T>
T held_fixed(T x) {
  detail::for_each_leaf(x, [](Array& leaf, const detail::Path&) { leaf = stop_gradient(leaf); });
  return x;
}

/// f, with its operations attributed to the current caller wherever it is called.
template <class F>
auto for_caller(const F& f) {
  return [&f, caller = core::current_caller()](const auto&... arguments) {
    const core::CallerScope scope(caller);
    return f(arguments...);
  };
}

template <class KeepGoing, class Body, class State>
State repeat_while(const KeepGoing& keep_going, const Body& body, const State& first,
                   const WhileOptions& options = {}) {
  return weir::while_loop(for_caller(keep_going), for_caller(body), first, options);
}

/// Runs state = body(i, state) for i from 0 up to `count`.
template <class Body, class State>
State repeat_for(const Array& count, const Body& body, const State& first) {
  return weir::fori_loop(literal(0, i64), count, for_caller(body), first);
}

/// body(state) if the condition holds, and otherwise the state.
template <class State, class Body>
State only_if(const Array& condition, const State& state, const Body& body) {
  const auto flat = [&](const Leaves& leaves) {
    return ops::matching(detail::flatten<State>(body(detail::rebuild(state, leaves))), leaves,
                         "state");
  };
  return detail::rebuild(state, ops::when(condition, detail::flatten(state), flat));
}

/// The arrays of `a` if the condition holds, and otherwise those of `b`.
template <class T>
T either(const Array& condition, const T& a, const T& b) {
  Leaves leaves = detail::flatten(a);
  const Leaves others = detail::flatten(b);
  for (std::size_t k = 0; k < leaves.size(); ++k)
    leaves[k] = where(condition, leaves[k], others[k]);
  return detail::rebuild(a, std::move(leaves));
}

/// work(), recorded so that no derivative passes through it. Its operations need no derivative
/// rules.
template <class Work>
auto without_derivatives(const Work& work) {
  std::optional<decltype(work())> made;
  const ops::Pending pending = ops::Trace::active().pending();
  const ops::Function function = ops::trace_for_caller(
      [&](const Leaves& /*none*/) { return detail::flatten_result(work(), made); }, {},
      {-pending.forward, -pending.transposed});
  return detail::rebuild(*made,
                         ops::call_program(*function.program, held_fixed(function.captures)));
}

/// What a solver does if it cannot meet its tolerance.
enum class OnFailure : std::uint8_t { error, nan, best_effort };

inline OnFailure nan_if(bool is_set) { return is_set ? OnFailure::nan : OnFailure::error; }

/// Collects the conditions under which a solve has failed.
class Verdict {
 public:
  explicit Verdict(OnFailure action) : action_(action) {}

  void fail_if(const Array& condition, const std::string& message) {
    if (action_ == OnFailure::error) check(~condition, message);
    if (action_ == OnFailure::nan) failed_ = failed_.has_value() ? failed_ | condition : condition;
  }

  /// x, or NaN after a failure.
  Array applied_to(const Array& x) const {
    return failed_.has_value() ? where(failed_, std::nan(""), x) : x;
  }

 private:
  OnFailure action_;
  Array failed_;
};

}  // namespace weir::solvers

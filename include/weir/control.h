// Control flow: branches, run-time checks, NaN debugging and cancellation.
#pragma once

#include <atomic>
#include <concepts>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/detail/tree_layout.h"
#include "weir/jit.h"

namespace weir {

namespace detail {

struct Arm {
  FlatFunction function;
  TreeLayout layout{};  ///< The layout of the function's result, set when it is called.
};

Leaves cond(const Operand& predicate, const std::vector<Arm>& arms, const Arguments& operands);
Leaves switch_(const Operand& index, const std::vector<Arm>& arms, const Arguments& operands);

/// A branch that returns a C++ number is treated as returning an array.
template <class T>
using ArmResult = std::conditional_t<Number<std::decay_t<T>>, Array, std::decay_t<T>>;

/// The arms of a branch, as functions of the leaves of its operands.
template <class First, class... Values>
class Branch {
  using Result = ArmResult<std::invoke_result_t<const First&, Values...>>;

 public:
  template <class... Operands>
  explicit Branch(Operands&&... given)
      : skeleton_(rebuild(std::tuple<Values...>(std::as_const(given)...), {})) {
    (operands_.add(std::forward<Operands>(given)), ...);
  }

  template <class F>
  void add_arm(const F& f) {
    const auto flat = [this, &f, k = arms_.size()](Leaves leaves) {
      Result made = std::apply(f, rebuild(skeleton_, std::move(leaves)));
      arms_[k].layout = TreeLayout(made);
      return flatten_result(std::move(made), result_);
    };
    arms_.push_back({flat});
  }

  /// `record` is cond or switch_.
  Result run(decltype(&cond) record, const Operand& selector) {
    Leaves leaves = record(selector, arms_, operands_);
    return rebuild(std::move(*result_), std::move(leaves));
  }

 private:
  std::tuple<Values...> skeleton_;
  Arguments operands_;
  std::vector<Arm> arms_;
  std::optional<Result> result_;
};

}  // namespace detail

/// Returns if_true(operands...) if the boolean scalar `predicate` is true, and otherwise
/// if_false(operands...). Both branches are traced and must return the same types, but only one
/// runs.
template <class IfTrue, class IfFalse, class... Operands>
[[nodiscard]] auto cond(const Operand& predicate, const IfTrue& if_true, const IfFalse& if_false,
                        Operands&&... operands) {
  static_assert(std::invocable<const IfTrue&, std::decay_t<Operands>...> &&
                    std::invocable<const IfFalse&, std::decay_t<Operands>...>,
                "Both arms of cond take all of its operands, by value or const&.");
  detail::Branch<IfTrue, std::decay_t<Operands>...> branch(std::forward<Operands>(operands)...);
  branch.add_arm(if_true);
  branch.add_arm(if_false);
  return branch.run(detail::cond, predicate);
}

/// Returns branches[index](operands...), where `index` is an integer scalar and `branches` is a
/// std::tuple or a std::vector of functions. As in JAX, an index out of range is clamped. All the
/// branches are traced and must return the same types, but only one runs.
template <class First, class... Others, class... Operands>
[[nodiscard]] auto switch_(const Operand& index, const std::tuple<First, Others...>& branches,
                           Operands&&... operands) {
  static_assert((std::invocable<const First&, std::decay_t<Operands>...> && ... &&
                 std::invocable<const Others&, std::decay_t<Operands>...>),
                "Each branch of switch_ takes all of its operands, by value or const&.");
  detail::Branch<First, std::decay_t<Operands>...> branch(std::forward<Operands>(operands)...);
  std::apply([&](const auto&... f) { (branch.add_arm(f), ...); }, branches);
  return branch.run(detail::switch_, index);
}

template <class F, class... Operands>
[[nodiscard]] auto switch_(const Operand& index, const std::vector<F>& branches,
                           Operands&&... operands) {
  detail::Branch<F, std::decay_t<Operands>...> branch(std::forward<Operands>(operands)...);
  for (const F& f : branches) branch.add_arm(f);
  return branch.run(detail::switch_, index);
}

/// Throws a CheckError with this message and the caller's line, unless every element of the boolean
/// `predicate` is true. In a traced function the check is made when the program runs, and loops
/// stop at the first failure.
void check(const Operand& predicate, const std::string& message);

/// While this object exists, a call on this thread whose results would contain a new NaN throws a
/// CheckError that names the line that produced the NaN. Each call runs twice, so use this only for
/// debugging.
class DebugNans {
 public:
  DebugNans();
  DebugNans(const DebugNans&) = delete;
  DebugNans& operator=(const DebugNans&) = delete;
  ~DebugNans();

 private:
  bool outer_;
};

/// While this object exists, a call on this thread throws Cancelled soon after `flag` becomes true.
/// Another thread or a signal handler may set the flag.
class CancelWhen {
 public:
  explicit CancelWhen(const std::atomic<bool>& flag);
  explicit CancelWhen(const std::atomic<bool>&&) = delete;
  CancelWhen(const CancelWhen&) = delete;
  CancelWhen& operator=(const CancelWhen&) = delete;
  ~CancelWhen();

 private:
  const std::atomic<bool>* outer_;
};

}  // namespace weir

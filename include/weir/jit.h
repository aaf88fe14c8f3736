// Just-in-time compilation: a function is traced once for each signature, then planned and run.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/detail/parameters.h"
#include "weir/detail/structure.h"
#include "weir/detail/walk.h"
#include "weir/plan.h"

namespace weir {

struct JitOptions {
  /// Limits this function's plan.peak_bytes(), in addition to the device's budget.
  std::size_t memory_limit = std::numeric_limits<std::size_t>::max();

  /// A plan whose Plan::recomputation() exceeds this factor is refused, even if it fits in memory.
  double max_recomputation = 10;
};

namespace detail {

/// An array argument. `owner` is the caller's handle if the call may consume it, and otherwise
/// null.
struct Argument {
  const Array* array;
  Array* owner;
};

/// The flattened arguments of one call.
struct Arguments {
  // The containers are reused from call to call, so that a warm call does not allocate.
  Arguments();
  Arguments(const Arguments&) = default;
  Arguments& operator=(const Arguments&) = default;
  ~Arguments();

  std::vector<Argument> leaves;
  std::string key;              ///< The arguments' C++ types, structure and static values.
  std::vector<Array*> targets;  ///< Where into() writes.

  template <class T>
  void add(T&& argument) {
    const auto visit = [&](auto& leaf, const Path&) {
      if constexpr (std::is_const_v<std::remove_reference_t<decltype(leaf)>>) {
        leaves.push_back({&leaf, nullptr});
      } else {
        leaves.push_back({&leaf, &leaf});
      }
    };
    using Seen = std::conditional_t<std::is_reference_v<T>, const std::remove_reference_t<T>, T>;
    for_each_leaf(static_cast<Seen&>(argument), visit, &key);
  }
};

/// What tracing a function gives: its results, their structure, and a name for each parameter.
struct Traced {
  Leaves results;
  std::shared_ptr<const void> skeleton;
  std::vector<std::string> parameters;
  std::string result_structure;  ///< The paths of the results.
  std::string result_statics;    ///< The key of the skeleton.
};

/// The untyped part of a compiled function. It may be called from several threads at once.
class Compiled {
 public:
  struct Entry;
  using Tracer = std::function<Traced(Leaves)>;

  Compiled(const JitOptions& options, Site site);

  /// Whether this thread is already tracing. If so, the caller inlines the function into that
  /// trace, which takes on this function's limits.
  bool join_trace() const;

  std::shared_ptr<Entry> find_or_trace(Arguments& arguments, const Tracer& tracer) const;
  static const void* skeleton(const Entry& entry);

  /// Checks that into() pairs each result with the right output array. If the output struct's type
  /// differs from the result's, arrays are paired in order, except for those in a map.
  void check_targets(const Entry& entry, const std::function<void(std::string&)>& append_structure,
                     bool has_result_type) const;

  Leaves run(Entry& entry, const Arguments& arguments) const;
  void run_into(Entry& entry, const Arguments& arguments, bool out_is_temporary) const;
  Plan plan(Entry& entry, const Arguments& arguments) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

template <class T>
concept Fraction = std::floating_point<std::remove_cvref_t<T>>;

/// The type in which an argument is passed. A Spec becomes an Array, and so does a floating-point
/// number if Trace is set.
template <class T, bool Trace>
using Passed = std::conditional_t<(Trace && Fraction<T>) || std::same_as<std::decay_t<T>, Spec>,
                                  Array, std::decay_t<T>>;

/// Whether argument I is traced if it is a floating-point number: F must accept an Array there.
template <class F, std::size_t I, class... Args, std::size_t... J>
constexpr bool is_traced(std::index_sequence<J...> /*unused*/) {
  if constexpr (std::invocable<const F&, Passed<Args, true>...>) {
    return true;
  } else {
    return std::invocable<const F&, Passed<Args, I == J>...>;
  }
}

/// An integer is traced only where the function declares an Array, since a generic one may need it
/// as a size.
template <bool Trace, bool IsDeclaredAsArray, class T>
decltype(auto) pass(T&& argument) {
  if constexpr (IsDeclaredAsArray && std::integral<std::remove_cvref_t<T>>) {
    return Array(argument);
  } else if constexpr (std::same_as<Passed<T, Trace>, std::decay_t<T>> &&
                       !std::is_array_v<std::remove_reference_t<T>>) {
    return std::forward<T>(argument);
  } else {
    return Passed<T, Trace>(argument);
  }
}

template <class F, class... Args>
concept Accepts = std::invocable<const F&, Passed<Args, true>...> ||
                  std::invocable<const F&, Passed<Args, false>...>;

}  // namespace detail

/// A compiled function. Copies share its traces.
///
/// Arrays in the arguments are traced. So is a floating-point argument where the function accepts
/// an Array, and an integer where it declares one. Every other argument is static: a new value
/// makes weir trace the function again. Arrays that are moved in are consumed, and results may
/// reuse their storage. Captured variables are read only during tracing, so pass anything that
/// changes between calls as an argument.
template <class F>
class Jit {
 public:
  using Transformed = F;

  Jit(F f, const JitOptions& options, Site site) : f_(std::move(f)), compiled_(options, site) {}

  /// Runs the function. Throws OutOfMemory, before anything runs, if no plan fits.
  template <class... Args>
    requires detail::Accepts<F, Args...>
  [[nodiscard]] auto operator()(Args&&... args) const {
    const auto call = [&]<class... Passed>(Passed&&... passed) {
      using Result = ResultOf<Passed...>;
      static_assert(!std::is_void_v<Result>,
                    "A compiled function returns its results, since it cannot change an array.");
      if (compiled_.join_trace()) return Result(f_(std::decay_t<Passed>(passed)...));
      detail::Arguments flat;
      const auto entry = find_or_trace(flat, std::forward<Passed>(passed)...);
      Result skeleton = *static_cast<const Result*>(detail::Compiled::skeleton(*entry));
      return detail::rebuild(std::move(skeleton), compiled_.run(*entry, flat));
    };
    return with_passed(call, std::forward<Args>(args)...);
  }

  /// Writes the results to `out`, whose arrays must have the results' shapes and types and may also
  /// be arguments. Borrowed memory is written in place. An output that shares its storage with
  /// another array is given new storage, so that the other array keeps its value.
  template <class Out, class... Args>
    requires detail::Accepts<F, Args...>
  void into(Out&& out, Args&&... args) const {
    const auto call = [&]<class... Passed>(Passed&&... passed) {
      detail::Arguments flat;
      detail::for_each_leaf(out, [&](Array& leaf, const auto&) { flat.targets.push_back(&leaf); });
      const auto entry = find_or_trace(flat, std::forward<Passed>(passed)...);
      if constexpr (!std::is_same_v<std::decay_t<Out>, Array>) {
        const auto describe = [&](std::string& text) { detail::append_structure(text, out); };
        compiled_.check_targets(*entry, std::cref(describe),
                                std::is_same_v<std::decay_t<Out>, ResultOf<Passed...>>);
      }
      compiled_.run_into(*entry, flat, !detail::holds_references<Out>);
    };
    with_passed(call, std::forward<Args>(args)...);
  }

  /// Returns the plan that the call would use now, or throws the OutOfMemory that the call would
  /// throw. Nothing is allocated on the device, run or consumed. A Spec can replace any array.
  template <class... Args>
    requires detail::Accepts<F, Args...>
  [[nodiscard]] Plan plan(Args&&... args) const {
    const auto call = [&]<class... Passed>(Passed&&... passed) {
      detail::Arguments flat;
      return compiled_.plan(*find_or_trace(flat, std::forward<Passed>(passed)...), flat);
    };
    return with_passed(call, std::forward<Args>(args)...);
  }

 private:
  template <class... Passed>
  using ResultOf = std::decay_t<std::invoke_result_t<const F&, std::decay_t<Passed>...>>;

  template <class Call, class... Args>
  static auto with_passed(const Call& call, Args&&... args) {
    return [&]<std::size_t... I>(std::index_sequence<I...> /*unused*/) {
      return call(detail::pass<detail::is_traced<F, I, Args...>(std::index_sequence<I...>{}),
                               detail::declares_array<F, I>()>(std::forward<Args>(args))...);
    }(std::index_sequence_for<Args...>{});
  }

  template <class... Passed>
  auto find_or_trace(detail::Arguments& flat, Passed&&... passed) const {
    using Values = std::tuple<std::decay_t<Passed>...>;
    detail::append_bytes(flat.key, &tag<Values>);
    const auto trace = [&](detail::Leaves tracers) {
      Values values = detail::rebuild(Values(std::as_const(passed)...), std::move(tracers));
      detail::Traced traced;
      detail::for_each_leaf(values, [&](const Array&, const detail::Path& path) {
        traced.parameters.push_back(path.text());
      });
      std::optional<ResultOf<Passed...>> skeleton;
      traced.results = detail::flatten_result(std::apply(f_, std::move(values)), skeleton);
      traced.result_structure = detail::structure_of(*skeleton);
      detail::note_statics(*skeleton, &traced.result_statics);
      traced.skeleton = std::make_shared<ResultOf<Passed...>>(std::move(*skeleton));
      return traced;
    };
    (flat.add(std::forward<Passed>(passed)), ...);
    return compiled_.find_or_trace(flat, std::cref(trace));
  }

  /// The address of this variable identifies a list of argument types, since a generic function may
  /// be called with several.
  template <class Values>
  static inline char tag = 0;

  F f_;
  detail::Compiled compiled_;
};

/// Compiles f as one program, which is traced and planned on the first call with each signature.
template <class F>
[[nodiscard]] Jit<F> jit(F f, const JitOptions& options = {}, Site site = Site::here()) {
  return {std::move(f), options, site};
}

}  // namespace weir

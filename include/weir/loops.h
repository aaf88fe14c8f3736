// Loops whose body is traced once and runs in place, whatever the number of steps. The carry, which
// is the state passed from step to step, is an array or a struct of arrays. It is updated in the
// storage of `init` if `init` is moved in.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/creation.h"
#include "weir/detail/tree_layout.h"
#include "weir/elementwise.h"
#include "weir/jit.h"

namespace weir {

struct ScanOptions {
  /// The number of steps. It defaults to the size of the first axis of the arrays in `xs`.
  std::optional<std::int64_t> length{};

  /// Starts from the last x. Each y is still stacked at the position of its x.
  bool reverse = false;
};

struct WhileOptions {
  /// The loop throws CheckError if its condition is still true after this many steps.
  std::optional<std::int64_t> max_steps{};
};

struct AssociativeScanOptions {
  bool reverse = false;  ///< Starts from the end, so that `combine` gets the later elements first.
  int axis = 0;
};

namespace detail {

/// Throws a ShapeError that names the leaf, unless the body returns a carry with the structure,
/// shapes and types that it received. C++ numbers in `next` are converted to the carry's types.
void check_carry(const TreeLayout& before, const TreeLayout& after, Leaves& next,
                 const char* operation, Site site);

/// `body` takes the leaves of the carry and then of x. It returns those of the carry and then of y.
Leaves scan(const FlatFunction& body, const Arguments& init, const Leaves& xs,
            const ScanOptions& options, const char* operation, Site site);

Leaves while_loop(const FlatFunction& keep_going, const FlatFunction& body, const Arguments& init,
                  const WhileOptions& options, const char* operation, Site site);

/// `combine` takes the leaves of its first argument and then of its second.
Leaves associative_scan(const FlatFunction& combine, const Leaves& xs,
                        const AssociativeScanOptions& options, Site site);

template <class F, class Result, class... Args>
concept Returns = std::convertible_to<std::invoke_result_t<const F&, Args...>, Result>;

template <class F, class... Args>
concept ReturnsPair = is_a<std::invoke_result_t<const F&, Args...>, std::pair>;

/// Converts a loop's carry between its struct and a flat list of leaves.
template <class Carry>
class Carried {
  static_assert(!Number<Carry>, "A carry is an array, not a C++ number. Write weir::Array(x).");

 public:
  template <class Init>
  Carried(Init&& init, const char* operation, Site site)
      : skeleton_(rebuild(Carry(std::as_const(init)), {})), operation_(operation), site_(site) {
    given.add(std::forward<Init>(init));
    count_ = given.leaves.size();
  }

  /// Takes a carry off the front of a list.
  Carry take(Leaves& leaves) const { return rebuild(skeleton_, take_front(leaves, count_)); }

  /// Takes a carry off the front of `leaves`, and returns the leaves of step(carry).
  template <class Step>
  Leaves advance(Leaves& leaves, const Step& step) const {
    Carry carry = take(leaves);
    const TreeLayout before(carry);
    const Carry next = step(std::move(carry));
    Leaves results = flatten(next);
    check_carry(before, TreeLayout(next), results, operation_, site_);
    return results;
  }

  /// Wraps the body of fori_loop as a step whose last leaf is the loop counter.
  template <class Body>
  FlatFunction counting(const Body& body) const {
    static_assert(Returns<Body, Carry, const Array&, Carry>,
                  "fori_loop's body takes (i, carry), by value or const&, and returns the next "
                  "carry. i is an Array, not an int.");
    return [&body, this](Leaves leaves) {
      const Array i = leaves.back();
      // NOLINTNEXTLINE(performance-unnecessary-value-param): the callee may take it by value.
      Leaves results = advance(leaves, [&](Carry carry) { return body(i, std::move(carry)); });
      results.push_back(add({i, site_}, 1));
      return results;
    };
  }

  Arguments given;

 private:
  Carry skeleton_;
  std::size_t count_;
  const char* operation_;
  Site site_;
};

/// A bound of fori_loop as an i64 scalar.
Array loop_bound(const Operand& bound, Site site);

/// The number of steps from `start` up to `stop`, saturating at the largest i64.
std::int64_t steps_between(std::int64_t start, std::int64_t stop);

}  // namespace detail

/// Runs `std::tie(carry, y) = body(carry, x)` for each x along the first axis of `xs`, and returns
/// the pair of the final carry and the stacked ys. Pass `none` if there are no xs, and return
/// `none` if there is no y.
template <class Body, class Init, class Xs>
[[nodiscard]] auto scan(const Body& body, Init&& init, const Xs& xs,
                        const ScanOptions& options = {}, Site site = Site::here()) {
  using Carry = std::decay_t<Init>;
  const detail::Carried<Carry> carried(std::forward<Init>(init), "scan", site);
  static_assert(detail::ReturnsPair<Body, Carry, Xs>,
                "scan's body takes (carry, x) and returns std::pair(carry, y). Without xs, x is a "
                "weir::None. Without a y, return weir::none for it.");
  using Y = typename std::invoke_result_t<const Body&, Carry, Xs>::second_type;
  std::optional<Y> y;
  const auto flat = [&](detail::Leaves leaves) {
    detail::Leaves ys;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the callee may take it by value.
    detail::Leaves results = carried.advance(leaves, [&](Carry carry) {
      std::pair<Carry, Y> step = body(std::move(carry), detail::rebuild(xs, std::move(leaves)));
      ys = detail::flatten_result(std::move(step.second), y);
      return std::move(step.first);
    });
    results.insert(results.end(), ys.begin(), ys.end());
    return results;
  };
  detail::Leaves results =
      detail::scan(flat, carried.given, detail::flatten(xs), options, "scan", site);
  Carry last = carried.take(results);
  return std::pair<Carry, Y>(std::move(last), detail::rebuild(*y, std::move(results)));
}

/// Runs `carry = body(carry)` while `keep_going(carry)`, a boolean scalar, holds.
template <class KeepGoing, class Body, class Init>
[[nodiscard]] auto while_loop(const KeepGoing& keep_going, const Body& body, Init&& init,
                              const WhileOptions& options = {}, Site site = Site::here()) {
  const detail::Carried<std::decay_t<Init>> carried(std::forward<Init>(init), "while_loop", site);
  static_assert(detail::Returns<KeepGoing, Array, std::decay_t<Init>>,
                "while_loop's condition takes the carry, and returns a boolean Array.");
  static_assert(detail::Returns<Body, std::decay_t<Init>, std::decay_t<Init>>,
                "while_loop's body takes the carry, by value or const&, and returns the next.");
  const auto test = [&](detail::Leaves leaves) {
    return detail::Leaves{Array(keep_going(carried.take(leaves)))};
  };
  const auto step = [&](detail::Leaves leaves) { return carried.advance(leaves, body); };
  detail::Leaves results =
      detail::while_loop(test, step, carried.given, options, "while_loop", site);
  return carried.take(results);
}

/// Runs `carry = body(i, carry)` for i from `start` up to but excluding `stop`. i is an i64 Array.
template <class Body, class Init>
[[nodiscard]] auto fori_loop(std::integral auto start, std::integral auto stop, const Body& body,
                             Init&& init, Site site = Site::here()) {
  detail::Carried<std::decay_t<Init>> carried(std::forward<Init>(init), "fori_loop", site);
  const auto from = detail::checked_cast<std::int64_t>(start);
  const auto to = detail::checked_cast<std::int64_t>(stop);
  const Array first = from;
  carried.given.add(first);
  detail::Leaves results =
      detail::scan(carried.counting(body), carried.given, {},
                   {.length = detail::steps_between(from, to)}, "fori_loop", site);
  return carried.take(results);
}

/// The same loop, with bounds that are integer scalar arrays and need not be known while tracing.
template <class Body, class Init>
[[nodiscard]] auto fori_loop(const Operand& start, const Operand& stop, const Body& body,
                             Init&& init, Site site = Site::here()) {
  detail::Carried<std::decay_t<Init>> carried(std::forward<Init>(init), "fori_loop", site);
  const Array first = detail::loop_bound(start, site);
  const Array end = detail::loop_bound(stop, site);
  carried.given.add(first);
  const auto test = [&](const detail::Leaves& leaves) {
    return detail::Leaves{less({leaves.back(), site}, end)};
  };
  detail::Leaves results =
      detail::while_loop(test, carried.counting(body), carried.given, {}, "fori_loop", site);
  return carried.take(results);
}

/// Returns x[0], combine(x[0], x[1]), combine(combine(x[0], x[1]), x[2]), ... along an axis of an
/// array or of a struct of arrays. `combine` must be associative, since the elements are combined
/// as a tree. It gets whole runs of elements along that axis, and combines them pair by pair.
template <class Combine, class Xs>
[[nodiscard]] Xs associative_scan(const Combine& combine, const Xs& xs,
                                  const AssociativeScanOptions& options = {},
                                  Site site = Site::here()) {
  static_assert(detail::Returns<Combine, Xs, Xs, Xs>,
                "associative_scan's function takes two values of the type of xs, and returns one.");
  const auto flat = [&](detail::Leaves leaves) {
    Xs first = detail::rebuild(xs, detail::take_front(leaves, leaves.size() / 2));
    const Xs result = combine(std::move(first), detail::rebuild(xs, std::move(leaves)));
    return detail::flatten_like(result, xs,
                                {"associative_scan", "the function's result", "xs", site});
  };
  return detail::rebuild(xs, detail::associative_scan(flat, detail::flatten(xs), options, site));
}

}  // namespace weir

// Loops that are traced once and run in place, however many steps they take.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/detail/walk.h"
#include "weir/elementwise.h"
#include "weir/jit.h"

namespace weir {

struct ScanOptions {
  /// The number of steps. By default, the first axis of the arrays in `xs`.
  std::optional<std::int64_t> length{};

  /// Starts from the last x. Each y is still stacked at the position of its x.
  bool reverse = false;
};

namespace detail {

/// The structure of a carry: its static values, and the path and type of each array.
struct CarryLayout {
  std::string key;
  std::vector<std::pair<std::string, Spec>> leaves;

  template <class Carry>
  explicit CarryLayout(const Carry& carry) {
    const auto note = [&](const Array& leaf, const Path& path) {
      leaves.emplace_back(path.text(), Spec{leaf.shape(), leaf.dtype()});
    };
    for_each_leaf(carry, note, &key);
  }
};

/// A ShapeError that names the leaf, unless a body returns the carry as it got it. C++ numbers in
/// `next` are converted.
void check_carry(const CarryLayout& before, const CarryLayout& after, Leaves& next, Site site);

/// `body` takes the carry's leaves and then x's, and gives the carry's and then y's.
Leaves scan(const FlatFunction& body, const Arguments& init, const Leaves& xs,
            const ScanOptions& options, Site site);

/// Takes the first `count` leaves off a list.
Leaves take_front(Leaves& leaves, std::size_t count);

}  // namespace detail

/// Runs `std::tie(carry, y) = body(carry, x)` for each x along the first axis of `xs`, and returns
/// a pair of the last carry and the stacked ys. `none` stands for no xs, and for no y.
///
/// The carry is updated in place, in the storage of `init` if that is moved in.
template <class Body, class Init, class Xs>
[[nodiscard]] auto scan(const Body& body, Init&& init, const Xs& xs,
                        const ScanOptions& options = {}, Site site = Site::here()) {
  using Carry = std::decay_t<Init>;
  static_assert(!Number<Carry>, "A carry is an array, not a C++ number. Write weir::Array(x).");
  using Y = typename std::invoke_result_t<const Body&, Carry, Xs>::second_type;

  const Carry skeleton = detail::rebuild(Carry(std::as_const(init)), {});
  detail::Arguments given;
  given.add(std::forward<Init>(init));
  const std::size_t count = given.leaves.size();
  std::optional<Y> y;
  const auto flat = [&](detail::Leaves leaves) {
    Carry carry = detail::rebuild(skeleton, detail::take_front(leaves, count));
    const detail::CarryLayout before(carry);
    std::pair<Carry, Y> step = body(std::move(carry), detail::rebuild(xs, std::move(leaves)));
    detail::Leaves results = detail::flatten(step.first);
    detail::check_carry(before, detail::CarryLayout(step.first), results, site);
    for (Array& leaf : detail::flatten_result(std::move(step.second), y)) {
      results.push_back(std::move(leaf));
    }
    return results;
  };
  detail::Leaves results = detail::scan(flat, given, detail::flatten(xs), options, site);
  Carry last = detail::rebuild(skeleton, detail::take_front(results, count));
  return std::pair<Carry, Y>(std::move(last), detail::rebuild(*y, std::move(results)));
}

/// Runs `carry = body(i, carry)` for i from `start` up to but without `stop`. i is an i64 Array.
template <class Body, class Init>
[[nodiscard]] auto fori_loop(std::int64_t start, std::int64_t stop, const Body& body, Init&& init,
                             Site site = Site::here()) {
  using Carry = std::decay_t<Init>;
  static_assert(!Number<Carry>, "A carry is an array, not a C++ number. Write weir::Array(x).");
  Carry skeleton = detail::rebuild(Carry(std::as_const(init)), {});
  detail::Arguments given;
  given.add(std::forward<Init>(init));
  const Array first = start;
  given.add(first);
  const auto flat = [&](detail::Leaves leaves) {
    const Array i = leaves.back();
    Carry carry = detail::rebuild(skeleton, std::move(leaves));
    const detail::CarryLayout before(carry);
    const Carry next = body(i, std::move(carry));
    detail::Leaves results = detail::flatten(next);
    detail::check_carry(before, detail::CarryLayout(next), results, site);
    results.push_back(add({i, site}, 1));
    return results;
  };
  detail::Leaves results =
      detail::scan(flat, given, {}, {.length = stop > start ? stop - start : 0}, site);
  return detail::rebuild(std::move(skeleton), std::move(results));
}

}  // namespace weir

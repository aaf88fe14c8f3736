// Automatic differentiation. Derivatives are taken with respect to the function's first argument,
// which is an array or a struct of arrays. Integer and boolean arrays in that argument are
// constants, whose derivatives are zero. A plain double or float field is also a constant, and its
// derivative is reported as NaN.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "weir/array.h"
#include "weir/detail/plain_floats.h"
#include "weir/detail/structure.h"
#include "weir/detail/walk.h"

namespace weir {

namespace detail {

using FlatFunction = std::function<Leaves(Leaves)>;
struct Linearised;

/// Returns the value followed by the gradient's leaves, or without `with_value` only those leaves.
Leaves gradient(const FlatFunction& f, const Leaves& x, bool with_value, Site site);
std::pair<Leaves, Leaves> jvp(const FlatFunction& f, const Leaves& x, const Leaves& dx, Site site);
std::pair<Leaves, std::shared_ptr<const Linearised>> vjp(const FlatFunction& f, const Leaves& x,
                                                         Site site);
Leaves pull_back(const Linearised& linearised, const Leaves& cotangents, Site site);

template <class X>
constexpr void check_differentiable() {
  static_assert(!Number<X>,
                "A derivative is taken in an array, not in a C++ number. Write weir::Array(x).");
}

/// Wraps f as a function from leaves to leaves, which stores its result's structure in `skeleton`.
template <class F, class X, class Y>
FlatFunction flat_function(const F& f, const X& x, std::optional<Y>& skeleton) {
  check_differentiable<X>();
  return
      [&](Leaves leaves) { return flatten_result(Y(f(rebuild(x, std::move(leaves)))), skeleton); };
}

template <class F, bool WithValue>
struct Gradient {
  using Transformed = F;

  F f;
  Site site;

  template <class X, class... Rest>
    requires std::invocable<const F&, X, const Rest&...>
  [[nodiscard]] auto operator()(const X& x, const Rest&... rest) const {
    static_assert(std::convertible_to<std::invoke_result_t<const F&, X, const Rest&...>, Array>,
                  "grad needs a function that returns one scalar Array. For others, use vjp.");
    std::optional<Array> skeleton;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the callee may take it by value.
    const auto of_first = [&](X first) { return f(std::move(first), rest...); };
    Leaves leaves = gradient(flat_function(of_first, x, skeleton), flatten(x), WithValue, site);
    if constexpr (WithValue) {
      Array value = std::move(leaves.front());
      leaves.erase(leaves.begin());
      return std::pair<Array, X>(std::move(value), rebuild_derivative(x, std::move(leaves)));
    } else {
      return rebuild_derivative(x, std::move(leaves));
    }
  }
};

}  // namespace detail

/// Returns a function that computes the gradient of the scalar-valued function f.
template <class F>
[[nodiscard]] auto grad(F f, Site site = Site::here()) {
  return detail::Gradient<F, false>{std::move(f), site};
}

/// Returns a function that computes the pair of f's value and its gradient.
template <class F>
[[nodiscard]] auto value_and_grad(F f, Site site = Site::here()) {
  return detail::Gradient<F, true>{std::move(f), site};
}

/// Forward mode: returns the pair of f(x) and its directional derivative along dx.
template <class F, class X>
[[nodiscard]] auto jvp(const F& f, const X& x, const std::type_identity_t<X>& dx,
                       Site site = Site::here()) {
  static_assert(std::invocable<const F&, X>,
                "The function takes one argument. Put several in a struct, or capture the rest.");
  std::optional<std::decay_t<std::invoke_result_t<const F&, X>>> y;
  const detail::Leaves tangents =
      detail::flatten_like(dx, x, {"jvp", "the tangent", "the argument", site});
  detail::check_plain_tangents(dx, x, site);
  auto [values, derivatives] =
      detail::jvp(detail::flat_function(f, x, y), detail::flatten(x), tangents, site);
  return std::pair(detail::rebuild(*y, std::move(values)),
                   detail::rebuild_derivative(*y, std::move(derivatives)));
}

/// Maps a cotangent of a function's result to the cotangent of its argument. A Pullback stores only
/// the function's inputs, copying those that are borrowed. Each call plans the forward and the
/// backward pass together.
template <class X, class Y>
class Pullback {
 public:
  Pullback(const X& argument, const Y& result, std::shared_ptr<const detail::Linearised> linearised)
      : skeleton_(detail::rebuild_derivative(argument, {})),
        result_structure_(detail::structure_of(result)),
        linearised_(std::move(linearised)) {}

  [[nodiscard]] X operator()(const Y& cotangent, Site site = Site::here()) const {
    detail::check_same_structure(detail::structure_of(cotangent), result_structure_,
                                 {"vjp", "the cotangent", "the function's result", site});
    return detail::rebuild(skeleton_,
                           detail::pull_back(*linearised_, detail::flatten(cotangent), site));
  }

 private:
  X skeleton_;
  std::string result_structure_;
  std::shared_ptr<const detail::Linearised> linearised_;
};

/// Reverse mode: returns the pair of f(x) and the Pullback of f at x.
template <class F, class X>
[[nodiscard]] auto vjp(const F& f, const X& x, Site site = Site::here()) {
  static_assert(std::invocable<const F&, X>,
                "The function takes one argument. Put several in a struct, or capture the rest.");
  using Y = std::decay_t<std::invoke_result_t<const F&, X>>;
  std::optional<Y> y;
  auto [values, linearised] = detail::vjp(detail::flat_function(f, x, y), detail::flatten(x), site);
  return std::pair(detail::rebuild(*y, std::move(values)),
                   Pullback<X, Y>(x, *y, std::move(linearised)));
}

}  // namespace weir

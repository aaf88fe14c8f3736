// Derivatives built on autodiff.h: gradients with respect to several arguments or with auxiliary
// outputs, Jacobians, Hessians, and checks against finite differences.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/detail/walk.h"

namespace weir {

/// Declares that the function returns a std::pair of its value and an auxiliary struct of arrays.
struct HasAux {};
inline constexpr HasAux has_aux;

/// The arguments to differentiate with respect to, counted from 0. With one argument the result is
/// its gradient, and with several it is a tuple of gradients.
template <std::size_t... I>
struct Argnums {};
template <std::size_t... I>
inline constexpr Argnums<I...> argnums;

struct GradientCheckOptions {
  int order = 1;        ///< How many orders of derivatives to check.
  bool forward = true;  ///< Whether to check forward mode, as well as reverse mode.

  /// The step of the central differences, which is scaled by 1 + |x|. The default is the cube root
  /// of the machine epsilon.
  std::optional<double> step{};

  /// The relative error allowed on top of the rounding error of the differences. The default is
  /// twice the cube root of the machine epsilon.
  std::optional<double> tolerance{};
  std::uint64_t seed = 0;  ///< Seeds the random directions.
};

/// The result of check_grads(). It converts to true if the check passed.
struct [[nodiscard]] GradientCheck {
  bool passed = true;
  std::string message{};  ///< Names the first derivative that failed, and the two values compared.

  explicit operator bool() const { return passed; }
};

namespace detail {

/// f's first leaf is the value to differentiate. Returns f's leaves and then the gradient's.
Leaves gradient_with_aux(const FlatFunction& f, const Leaves& x, Site site);

enum class JacobianMode : std::uint8_t { forward, reverse };

/// Returns one block for each pair of a result leaf and a leaf of x, grouped by result leaf.
Leaves jacobian(const FlatFunction& f, const Leaves& x, JacobianMode mode, Site site);

GradientCheck check_grads(const FlatFunction& f, const Leaves& x,
                          const GradientCheckOptions& options, Site site);

template <class F, bool WithValue>
struct GradientWithAux {
  using Transformed = F;

  F f;
  Site site;

  template <class X, class... Rest>
    requires std::invocable<const F&, X, const Rest&...>
  [[nodiscard]] auto operator()(const X& x, const Rest&... rest) const {
    using Y = std::decay_t<std::invoke_result_t<const F&, X, const Rest&...>>;
    static_assert(is_a<Y, std::pair> && std::is_same_v<std::tuple_element_t<0, Y>, Array>,
                  "With has_aux, the function returns a std::pair of an Array and the rest.");
    std::optional<Y> skeleton;
    const auto of_first = [&](X first) { return f(std::move(first), rest...); };
    const Leaves inputs = flatten(x);
    const Leaves leaves = gradient_with_aux(flat_function(of_first, x, skeleton), inputs, site);
    Y y = rebuild(*skeleton, leaves);
    X derivatives = rebuild_derivative(x, Leaves(leaves.end() - std::ssize(inputs), leaves.end()));
    if constexpr (WithValue) {
      return std::pair(std::move(y), std::move(derivatives));
    } else {
      return std::pair(std::move(derivatives), std::move(y.second));
    }
  }
};

/// Implements argnums: packs the chosen arguments into the first argument of a Derivative, and
/// unpacks them into their original positions to call f.
template <template <class, bool> class Derivative, bool WithValue, class F, std::size_t... I>
struct InArguments {
  using Transformed = F;

  F f;
  Site site;

  template <class... Args>
    requires std::invocable<const F&, std::decay_t<const Args>...>
  [[nodiscard]] auto operator()(const Args&... args) const {
    static_assert(sizeof...(I) > 0 && ((I < sizeof...(Args)) && ...),
                  "argnums lists one or more of the function's arguments, counted from 0.");
    static_assert(((times_listed(I) == 1) && ...), "argnums lists an argument twice.");
    using Values = std::tuple<std::decay_t<const Args>...>;
    (check_differentiable<std::tuple_element_t<I, Values>>(), ...);
    const Values values(args...);
    const auto of_chosen = [&](const auto& chosen) {
      Values all = values;
      if constexpr (sizeof...(I) == 1) {
        std::get<I...>(all) = chosen;
      } else {
        std::tie(std::get<I>(all)...) = chosen;
      }
      return std::apply(f, std::move(all));
    };
    const Derivative<decltype(of_chosen), WithValue> derivative{of_chosen, site};
    if constexpr (sizeof...(I) == 1) {
      return derivative(std::get<I>(values)...);
    } else {
      return derivative(std::tuple(std::get<I>(values)...));
    }
  }

  static constexpr int times_listed(std::size_t argument) {
    return ((I == argument ? 1 : 0) + ...);
  }
};

template <class F>
struct Jacobian {
  using Transformed = F;

  F f;
  JacobianMode mode;
  Site site;

  template <class X, class... Rest>
    requires std::invocable<const F&, X, const Rest&...>
  [[nodiscard]] auto operator()(const X& x, const Rest&... rest) const {
    using Y = std::decay_t<std::invoke_result_t<const F&, X, const Rest&...>>;
    std::optional<Y> y;
    const auto of_first = [&](X first) { return f(std::move(first), rest...); };
    const Leaves inputs = flatten(x);
    Leaves blocks = detail::jacobian(flat_function(of_first, x, y), inputs, mode, site);
    if constexpr (std::is_same_v<Y, Array>) {
      return rebuild_derivative(x, std::move(blocks));
    } else if constexpr (std::is_same_v<X, Array>) {
      return rebuild_derivative(*y, std::move(blocks));
    } else {
      std::vector<X> rows;
      for (auto row = blocks.begin(); row != blocks.end(); row += std::ssize(inputs)) {
        rows.push_back(rebuild_derivative(x, Leaves(row, row + std::ssize(inputs))));
      }
      return rows;
    }
  }
};

}  // namespace detail

/// Returns a function that computes the pair of the gradient and the auxiliary output.
template <class F>
[[nodiscard]] auto grad(F f, HasAux /*unused*/, Site site = Site::here()) {
  return detail::GradientWithAux<F, false>{std::move(f), site};
}

/// Returns a function that computes the nested pair ((value, auxiliary output), gradient).
template <class F>
[[nodiscard]] auto value_and_grad(F f, HasAux /*unused*/, Site site = Site::here()) {
  return detail::GradientWithAux<F, true>{std::move(f), site};
}

// These four differentiate with respect to chosen arguments, as in grad(f, argnums<0, 2>).
template <class F, std::size_t... I>
[[nodiscard]] auto grad(F f, Argnums<I...> /*unused*/, Site site = Site::here()) {
  return detail::InArguments<detail::Gradient, false, F, I...>{std::move(f), site};
}

template <class F, std::size_t... I>
[[nodiscard]] auto value_and_grad(F f, Argnums<I...> /*unused*/, Site site = Site::here()) {
  return detail::InArguments<detail::Gradient, true, F, I...>{std::move(f), site};
}

template <class F, std::size_t... I>
[[nodiscard]] auto grad(F f, Argnums<I...> /*unused*/, HasAux /*unused*/,
                        Site site = Site::here()) {
  return detail::InArguments<detail::GradientWithAux, false, F, I...>{std::move(f), site};
}

template <class F, std::size_t... I>
[[nodiscard]] auto value_and_grad(F f, Argnums<I...> /*unused*/, HasAux /*unused*/,
                                  Site site = Site::here()) {
  return detail::InArguments<detail::GradientWithAux, true, F, I...>{std::move(f), site};
}

// These return a function that computes f's Jacobian with respect to its first argument. Each block
// of the Jacobian has the axes of a result array followed by the axes of an argument array. If
// either the result or the argument is a struct, the blocks are returned in that struct. If both
// are, the blocks are returned in a std::vector of the argument's struct, with one entry for each
// of the result's tree_leaves().

/// Uses forward mode, whose cost grows with the size of the argument.
template <class F>
[[nodiscard]] auto jacfwd(F f, Site site = Site::here()) {
  return detail::Jacobian<F>{std::move(f), detail::JacobianMode::forward, site};
}

/// Uses reverse mode, whose cost grows with the size of the result.
template <class F>
[[nodiscard]] auto jacrev(F f, Site site = Site::here()) {
  return detail::Jacobian<F>{std::move(f), detail::JacobianMode::reverse, site};
}

/// The same as jacrev.
template <class F>
[[nodiscard]] auto jacobian(F f, Site site = Site::here()) {
  return jacrev(std::move(f), site);
}

/// jacfwd(jacrev(f)). For a scalar-valued function of a struct, hessian(f)(x)[i].b is the block of
/// second derivatives with respect to the struct's i-th array and its field b.
template <class F>
[[nodiscard]] auto hessian(F f, Site site = Site::here()) {
  return jacfwd(jacrev(std::move(f), site), site);
}

/// Compares f's derivatives at x with central differences, along a random direction in each of x's
/// floating-point arrays. The check calls f eagerly, and is most sensitive in f64.
template <class F, class X>
GradientCheck check_grads(const F& f, const X& x, const GradientCheckOptions& options = {},
                          Site site = Site::here()) {
  std::optional<std::decay_t<std::invoke_result_t<const F&, X>>> y;
  return detail::check_grads(detail::flat_function(f, x, y), detail::flatten(x), options, site);
}

}  // namespace weir

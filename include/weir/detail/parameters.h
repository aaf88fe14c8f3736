// Finding out which of a function's parameters are declared as arrays.
#pragma once

#include <cstddef>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weir/array.h"

namespace weir::detail {

template <class Result, class... Parameters>
std::tuple<std::decay_t<Parameters>...> parameters_of(const std::function<Result(Parameters...)>&);

/// Whether F declares parameter I as an Array. A generic or overloaded function declares none. A
/// transformation, such as grad(f), names f as its member type Transformed.
template <class F, std::size_t I>
constexpr bool declares_array() {
  if constexpr (requires { typename F::Transformed; }) {
    return declares_array<typename F::Transformed, I>();
  } else if constexpr (requires(const F& f) { std::function(f); }) {
    using Parameters = decltype(parameters_of(std::function(std::declval<const F&>())));
    if constexpr (I < std::tuple_size_v<Parameters>)
      return std::is_same_v<std::tuple_element_t<I, Parameters>, Array>;
  }
  return false;
}

}  // namespace weir::detail

// Exports a compiled function under a name, so that C and Fortran can call it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weir/jit.h"

namespace weir {
namespace detail {

struct Exported {
  std::size_t parameter_count = 0;
  std::function<Leaves(const Leaves& arguments)> call;
  std::function<void(Leaves& targets, const Leaves& arguments)> call_into;
};

void add_export(const std::string& name, Exported function, Site site);

double real_argument(const Leaves& arguments, std::size_t i);
std::int64_t integer_argument(const Leaves& arguments, std::size_t i, std::int64_t least,
                              std::uint64_t most);

template <class T>
T argument_as(const Leaves& arguments, std::size_t i) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(real_argument(arguments, i));
  } else if constexpr (ComplexNumber<T>) {
    return arguments[i].template item<T>();
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(integer_argument(arguments, i, Limits::min(), Limits::max()));
  } else {
    static_assert(std::is_same_v<T, Array>,
                  "An exported function takes arrays and numbers. Build a struct inside it.");
    return arguments[i];
  }
}

template <class F, class Result, class... Parameters>
Exported exported(const Jit<F>& f,
                  std::type_identity<std::function<Result(Parameters...)>> /*signature*/) {
  const auto unpack = [](const Leaves& arguments) {
    return [&]<std::size_t... I>(std::index_sequence<I...> /*unused*/) {
      return std::tuple<std::decay_t<Parameters>...>{
          argument_as<std::decay_t<Parameters>>(arguments, I)...};
    }(std::index_sequence_for<Parameters...>{});
  };
  return {sizeof...(Parameters),
          [=](const Leaves& arguments) { return flatten(std::apply(f, unpack(arguments))); },
          [=](Leaves& targets, const Leaves& arguments) {
            std::apply([&](const auto&... each) { f.into(targets, each...); }, unpack(arguments));
          }};
}

}  // namespace detail

/// Lets weir_call() and weir_call_into() of <weir/c_api.h> call `f`. It replaces any function that
/// had this name. The parameters of `f` must be arrays and numbers. The results are the arrays
/// that it returns, in order. A generic function needs its parameters listed:
///
///     export_function("step", jit(step));
///     export_function<Array, Array>("derivative", jit(grad(loss)));
template <class... Parameters, class F>
void export_function(const std::string& name, const Jit<F>& f, Site site = Site::here()) {
  if constexpr (sizeof...(Parameters) > 0) {
    using Signature = std::function<void(Parameters...)>;
    detail::add_export(name, detail::exported(f, std::type_identity<Signature>{}), site);
  } else {
    static_assert(
        requires(F plain) { std::function(plain); },
        "This function is generic. List its parameters: export_function<Array, Array>(name, f).");
    using Signature = decltype(std::function(std::declval<F>()));
    detail::add_export(name, detail::exported(f, std::type_identity<Signature>{}), site);
  }
}

}  // namespace weir

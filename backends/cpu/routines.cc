#include "backends/cpu/routines.h"

#include "backends/codegen/ir/semantics.h"
#include "core/base/caller.h"
#include "core/graph/revolve.h"

namespace weir::cpu_backend {
namespace {

using codegen::Computed;
using core::Fn;
using core::Monoid;

template <class T>
T element_at(const std::byte* elements, std::size_t i) {
  return core::read<T>(elements + i * sizeof(T));
}

template <class T, T (*Function)(T, T)>
void apply_each(std::byte* out, const std::byte* a, const std::byte* b, const std::byte* /*unused*/,
                std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    core::write(out + i * sizeof(T), Function(element_at<T>(a, i), element_at<T>(b, i)));
}

/// The divisors 0 and -1 could trap.
template <class T>
T floored_quotient(T a, T b) {
  if (b == 0) return 0;
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a));
    if (a % b != 0 && (a < 0) != (b < 0)) return a / b - 1;
  }
  return a / b;
}

template <class From, class To>
void convert_each(std::byte* out, const std::byte* in, const std::byte* /*unused*/,
                  const std::byte* /*unused*/, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    core::write(out + i * sizeof(Computed<To>),
                core::convert<Computed<To>>(core::convert<To>(element_at<From>(in, i))));
  }
}

PrecompiledKernel kernel_of(const codegen::Evaluate& routine) {
  if (routine.fn == Fn::revolve) return apply_each<std::int64_t, core::revolve_stride>;
  const PrecompiledKernel kernel =
      codegen::with_type(routine.operand, [&]<class T>(T) -> PrecompiledKernel {
        if constexpr (std::is_integral_v<T>) {
          if (routine.fn == Fn::quotient) return apply_each<T, floored_quotient<T>>;
        }
        if (routine.fn != Fn::convert) return function_kernel(routine.fn, routine.operand);
        return core::with_element(
            routine.result, []<class To>(To) -> PrecompiledKernel { return convert_each<T, To>; });
      });
  core::ensure(kernel != nullptr, "each function has an expansion or a kernel");
  return kernel;
}

/// A maximum or minimum is NaN if either operand is, and -0 counts as less than +0.
template <Monoid M, class T>
T combined(T old, T value) {
  if constexpr (M == Monoid::sum && std::is_floating_point_v<T>) {
    return old + value;
  } else if constexpr (M == Monoid::sum) {
    return static_cast<T>(static_cast<std::uint64_t>(old) + static_cast<std::uint64_t>(value));
  } else {
    const auto number = static_cast<double>(old);
    if (old == value) return std::signbit(number) == (M == Monoid::min) ? old : value;
    return std::isnan(number) || (M == Monoid::max ? old > value : old < value) ? old : value;
  }
}

template <class T, Monoid... M>
void scatter_each(std::byte* address, const std::byte* offsets, const std::byte* values,
                  const std::byte* /*unused*/, std::size_t count) {
  auto* const first = core::read<std::byte*>(address);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    std::byte* const at = first + element_at<std::int64_t>(offsets, i) * std::int64_t{sizeof(T)};
    auto value = element_at<Computed<T>>(values, i);
    ((value = combined<M>(core::convert<Computed<T>>(core::read<T>(at)), value)), ...);
    core::write(at, core::convert<T>(value));
  }
}

PrecompiledKernel kernel_of(const codegen::Scatter& routine) {
  core::ensure(routine.monoid != Monoid::logsumexp, "a scatter adds, or takes an extreme");
  return core::with_element(routine.stored, [&]<class T>(T) -> PrecompiledKernel {
    if (!routine.monoid) return scatter_each<T>;
    if (routine.monoid == Monoid::sum) return scatter_each<T, Monoid::sum>;
    return routine.monoid == Monoid::max ? scatter_each<T, Monoid::max>
                                         : scatter_each<T, Monoid::min>;
  });
}

Failure failure_of(const codegen::Fail& routine, const codegen::Exchange& exchange) {
  const auto size = element_at<std::int64_t>(exchange.operands[1].data(), 0);
  for (std::size_t i = 0;; ++i) {
    const auto index = element_at<std::int64_t>(exchange.operands[0].data(), i);
    if (index < -size || index >= size || i + 1 == routine.points)
      return {routine.kind, routine.origin, index, size};
  }
}

}  // namespace

Routines::Routines(const std::vector<codegen::Routine>& routines) {
  for (const codegen::Routine& routine : routines) {
    bound_.push_back(std::visit(
        [&](const auto& kind) -> Bound {
          if constexpr (requires { kernel_of(kind); }) {
            return {kernel_of(kind), kind.points, routine};
          } else {
            return {nullptr, 0, routine};
          }
        },
        routine));
  }
}

void Routines::call(void* context, int number) {
  auto& [exchange, routines, progress] = *static_cast<Run*>(context);
  const auto& [kernel, points, routine] = routines.bound_[number];
  if (kernel != nullptr) {
    return kernel(exchange.results.data(), exchange.operands[0].data(), exchange.operands[1].data(),
                  nullptr, points);
  }
  if (const auto* fail = std::get_if<codegen::Fail>(&routine)) {
    if (!progress.failure) progress.failure = failure_of(*fail, exchange);
  } else {
    core::write(exchange.results.data(), progress.must_stop());
  }
}

}  // namespace weir::cpu_backend

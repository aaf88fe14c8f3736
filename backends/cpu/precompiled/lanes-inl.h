// Turns a function of vectors into a precompiled kernel. Included once for each target.
#if defined(WEIR_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_CPU_LANES_INL_H
#undef WEIR_CPU_LANES_INL_H
#else
#define WEIR_CPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include "backends/cpu/precompiled/precompiled.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, precompiled_lanes>;

template <class T>
HWY_INLINE hn::Vec<Tag<T>> vector_at(const std::byte* elements, std::size_t first) {
  return hn::LoadU(Tag<T>{}, reinterpret_cast<const T*>(elements) + first);
}

/// The precompiled kernel for Op::apply(d, vectors...).
template <class Op, class T>
void lanewise(std::byte* out, const std::byte* a, const std::byte* b, const std::byte* c,
              std::size_t count) {
  const Tag<T> d;
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    T* const to = reinterpret_cast<T*>(out) + i;
    const auto x = vector_at<T>(a, i);
    if constexpr (requires { Op::apply(d, x); }) {
      hn::StoreU(Op::apply(d, x), d, to);
    } else if constexpr (requires { Op::apply(d, x, x); }) {
      hn::StoreU(Op::apply(d, x, vector_at<T>(b, i)), d, to);
    } else {
      hn::StoreU(Op::apply(d, x, vector_at<T>(b, i), vector_at<T>(c, i)), d, to);
    }
  }
}

// Defines a function of vectors. Lambdas would not get the target's attributes on every compiler.
#undef WEIR_LANE_OP
#define WEIR_LANE_OP(Name, parameters, ...)                                      \
  struct Name {                                                                  \
    template <class D, class V>                                                  \
    static HWY_INLINE auto apply([[maybe_unused]] D d, WEIR_UNWRAP parameters) { \
      return __VA_ARGS__;                                                        \
    }                                                                            \
  }
#undef WEIR_UNWRAP
#define WEIR_UNWRAP(...) __VA_ARGS__

}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The sort is compiled in from Highway's headers, so that no program has to load libhwy_contrib.
#include "backends/cpu/linalg/vqsort.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/vqsort.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

template <class T>
void sort_keys(T* keys, std::size_t count) {
  std::sort(keys, keys + count);
}

#elif HWY_MINOR > 0 || HWY_PATCH >= 5

template <class T>
void sort_keys(T* keys, std::size_t count) {
  hwy::HWY_NAMESPACE::VQSortStatic(keys, count, hwy::SortAscending());
}

#else

namespace hn = hwy::HWY_NAMESPACE;

/// The order of Highway 1.0.3 leaves out the infinities, and takes x - epsilon for the double
/// before x.
struct AscendingDoubles : hn::detail::OrderAscending<double> {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  // NOLINTBEGIN(readability-identifier-naming): the names are Highway's
  template <class D>
  HWY_INLINE hn::Vec<D> FirstValue(D d) const {
    return hn::Set(d, -infinity);
  }
  template <class D>
  HWY_INLINE hn::Vec<D> LastValue(D d) const {
    return hn::Set(d, infinity);
  }
  template <class D>
  HWY_INLINE hn::Vec<D> PrevValue(D d, hn::Vec<D> pivot) const {
    return hn::Set(d, std::nextafter(hn::GetLane(pivot), -infinity));
  }
  // NOLINTEND(readability-identifier-naming)
};

/// In that version the public function also gets the seed for its pivots from the library.
template <class T>
void sort_keys(T* keys, std::size_t count) {
  using Order = std::conditional_t<std::is_same_v<T, double>, AscendingDoubles,
                                   hn::detail::OrderAscending<T> >;
  HWY_ALIGN T buffer[hwy::SortConstants::BufNum<T>(HWY_LANES(T))];
  const hn::detail::SharedTraits<hn::detail::TraitsLane<Order> > traits;
  hn::detail::Generator pivots(count * 0x9e3779b97f4a7c15U);
  hn::detail::Recurse(hn::SortTag<T>(), traits, keys, keys + count, count, buffer, pivots,
                      2 * hwy::CeilLog2(count) + 4);
}

#endif

void sort_doubles(double* keys, std::size_t count) { sort_keys(keys, count); }
void sort_integers(std::int32_t* keys, std::size_t count) { sort_keys(keys, count); }

}  // namespace
}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {
namespace {

HWY_EXPORT(sort_doubles);
HWY_EXPORT(sort_integers);

}  // namespace

void vqsort(std::span<double> keys) {
  if (keys.size() > 1) HWY_DYNAMIC_DISPATCH(sort_doubles)(keys.data(), keys.size());
}

void vqsort(std::span<std::int32_t> keys) {
  if (keys.size() > 1) HWY_DYNAMIC_DISPATCH(sort_integers)(keys.data(), keys.size());
}

}  // namespace weir::cpu_backend
#endif

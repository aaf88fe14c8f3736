#include "backends/cpu/linalg/substitute.h"

#include <algorithm>

#include "backends/cpu/targets.h"
#include "scheduler/plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/substitute.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/linalg/gemm-pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

using namespace product;

/// The rows of x are contiguous, and have `Vectors` vectors.
template <Index Vectors, class D, class T>
HWY_INLINE void substitute_panel(D d, Index n, View<const T> a, View<T> x, bool unit) {
  constexpr Index lanes = lanes_of<D>;
  for (Index i = 0; i < n; ++i) {
    hn::Vec<D> row[std::size_t{Vectors}];
#pragma GCC unroll 6
    for (Index v = 0; v < Vectors; ++v) row[v] = hn::LoadU(d, x.at(i, 0) + v * lanes);
    for (Index k = 0; k < i; ++k) {
      const auto factor = hn::Set(d, a.at(i, 0)[k]);
#pragma GCC unroll 6
      for (Index v = 0; v < Vectors; ++v)
        row[v] = hn::NegMulAdd(factor, hn::LoadU(d, x.at(k, 0) + v * lanes), row[v]);
    }
    const auto diagonal = hn::Set(d, a.at(i, 0)[i]);
#pragma GCC unroll 6
    for (Index v = 0; v < Vectors; ++v)
      hn::StoreU(unit ? row[v] : hn::Div(row[v], diagonal), d, x.at(i, 0) + v * lanes);
  }
}

template <class T>
void substitute_as(Index n, Index columns, const Matrix& triangle, const Matrix& sides, bool unit) {
  const hn::ScalableTag<T> d;
  constexpr Index vectors = 6;
  constexpr Index lanes = lanes_of<decltype(d)>;
  constexpr Index width = vectors * lanes;
  const View<const T> a = view<const T>(triangle);
  for (Index first = 0; first < columns; first += width) {
    const View<T> x = view<T>(sides).from(0, first);
    const Index count = std::min(width, columns - first);
    if (count == 1) return substitute_panel<1>(hn::CappedTag<T, 1>(), n, a, x, unit);
    if (count == width && x.column_stride == 1) {
      substitute_panel<vectors>(d, n, a, x, unit);
      continue;
    }
    T staged[std::size_t{scheduler::LibraryCall::unblocked * width}];
    const Panels<T> panels{staged, {n, count}, width};
    pack(sides, 0, first, panels);
    const View<T> panel = panels.panel(0);
    if (panel.row_stride == width) substitute_panel<vectors>(d, n, a, panel, unit);
    for (Index j = 0; j < count && panel.row_stride < width; j += lanes)
      substitute_panel<1>(d, n, a, panel.from(0, j), unit);
    for (Index i = 0; i < n; ++i)
      write_row(panel.at(i, 0), count, x.at(i, 0), x.column_stride, Into::overwrite);
  }
}

void substitute_any(Index n, Index columns, const Matrix& a, const Matrix& x, bool unit) {
  (x.dtype == DType::f32 ? substitute_as<float> : substitute_as<double>)(n, columns, a, x, unit);
}

}  // namespace
}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {
namespace {

HWY_EXPORT(substitute_any);

}  // namespace

void substitute(std::int64_t n, std::int64_t columns, Matrix a, Matrix x, bool unit_diagonal) {
  HWY_DYNAMIC_DISPATCH(substitute_any)(n, columns, a, x, unit_diagonal);
}

}  // namespace weir::cpu_backend
#endif

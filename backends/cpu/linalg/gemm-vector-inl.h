// The product of a matrix and a vector. Each element of the matrix is used once, so the matrix is
// never packed: it is read in place, along whichever axis is contiguous. Highway includes this file
// once for each target.

// Highway includes this file once for each target.
#if defined(WEIR_CPU_GEMM_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_CPU_GEMM_VECTOR_INL_H
#undef WEIR_CPU_GEMM_VECTOR_INL_H
#else
#define WEIR_CPU_GEMM_VECTOR_INL_H
#endif

#include "backends/cpu/linalg/gemm-pack-inl.h"

#include <cstdlib>

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE::product {

// A contiguous, converted slice of the vector, and the destination of its product.
template <class T>
struct VectorSlice {
  const T* x;
  Index length;
  T* y;
  Index y_stride;
  Into into;
};

// Reads up to a vector of a row from `first` on, with zero in the other lanes. With `overlap`, it
// avoids staging by reading the row's last whole vector and clearing the lanes already used.
template <class D, class S>
HWY_INLINE hn::Vec<D> load_rest(D d, const S* row, Index stride, Index first, Index length,
                                bool overlap) {
  if (!overlap) return load_some(d, row + first * stride, stride, length - first);
  const auto used = hn::FirstN(d, static_cast<std::size_t>(first + lanes_of<D> - length));
  return hn::IfThenZeroElse(used, load(d, row + length - lanes_of<D>));
}

// The dot products of x with `Rows` rows, starting at `row`. Four independent sums hide the latency
// of the multiply-add.
template <Index Rows, class S, class T>
HWY_INLINE void dot_rows(View<const S> a, Index row, const VectorSlice<T>& slice) {
  const hn::ScalableTag<T> d;
  constexpr Index lanes = lanes_of<decltype(d)>;
  constexpr Index step = 4 / Rows * lanes;
  hn::Vec<decltype(d)> sums[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  Index p = 0;
  for (; a.column_stride == 1 && p + step <= slice.length; p += step) {
#pragma GCC unroll 4
    for (Index s = 0; s < 4; ++s) {
      const Index q = p + s / Rows * lanes;
      sums[s] =
          hn::MulAdd(load(d, a.at(row + s % Rows, 0) + q), hn::LoadU(d, slice.x + q), sums[s]);
    }
  }
  if (Rows == 1) sums[0] = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  for (; p < slice.length; p += lanes) {
    const bool overlap = a.column_stride == 1 && p > 0 && p + lanes > slice.length;
    const auto x = load_rest(d, slice.x, 1, p, slice.length, overlap);
#pragma GCC unroll 4
    for (Index i = 0; i < Rows; ++i) {
      const auto v = load_rest(d, a.at(row + i, 0), a.column_stride, p, slice.length, overlap);
      sums[i] = hn::MulAdd(v, x, sums[i]);
    }
  }
#pragma GCC unroll 4
  for (Index i = 0; i < Rows; ++i) {
    const T sum = hn::GetLane(hn::SumOfLanes(d, sums[i]));
    put(sum, slice.y[(row + i) * slice.y_stride], slice.into);
  }
}

template <class S, class T>
HWY_NOINLINE void multiply_by_rows(View<const S> a, Index m, VectorSlice<T> slice) {
  Index row = 0;
  for (; row + 4 <= m; row += 4) dot_rows<4>(a, row, slice);
  for (; row < m; ++row) dot_rows<1>(a, row, slice);
}

// Adds up the columns, weighted by x, over `Vectors` vectors of rows. If `Vectors` is 1, the vector
// may be partial or strided. Otherwise all must be whole and contiguous.
template <Index Vectors, class S, class T>
HWY_INLINE void sum_columns(View<const S> a, Index row, Index m, const VectorSlice<T>& slice) {
  const hn::ScalableTag<T> d;
  constexpr Index lanes = lanes_of<decltype(d)>;
  hn::Vec<decltype(d)> sums[std::size_t{Vectors}];
#pragma GCC unroll 4
  for (Index i = 0; i < Vectors; ++i) sums[i] = hn::Zero(d);
  for (Index p = 0; p < slice.length; ++p) {
    const auto x = hn::Set(d, slice.x[p]);
    const S* const column = a.at(row, p);
#pragma GCC unroll 4
    for (Index i = 0; i < Vectors; ++i) {
      const auto v =
          Vectors > 1 ? load(d, column + i * lanes) : load_some(d, column, a.row_stride, m - row);
      sums[i] = hn::MulAdd(v, x, sums[i]);
    }
  }
  if (Vectors > 1 && slice.y_stride == 1) {
#pragma GCC unroll 4
    for (Index i = 0; i < Vectors; ++i) {
      T* const y = slice.y + row + i * lanes;
      hn::StoreU(combined(d, sums[i], y, slice.into), d, y);
    }
    return;
  }
  T staged[std::size_t{Vectors * lanes}];
#pragma GCC unroll 4
  for (Index i = 0; i < Vectors; ++i) hn::StoreU(sums[i], d, staged + i * lanes);
  write_row(staged, std::min(Vectors * lanes, m - row), slice.y + row * slice.y_stride,
            slice.y_stride, slice.into);
}

template <class S, class T>
HWY_NOINLINE void multiply_by_columns(View<const S> a, Index m, VectorSlice<T> slice) {
  constexpr Index lanes = lanes_of<hn::ScalableTag<T>>;
  Index row = 0;
  if (a.row_stride == 1) {
    for (; row + 4 * lanes <= m; row += 4 * lanes) sum_columns<4>(a, row, m, slice);
  }
  for (; row < m; row += lanes) sum_columns<1>(a, row, m, slice);
}

// y[m,1] = a[m,k] x[k,1], for k > 0.
template <class T>
HWY_NOINLINE void multiply_vector(Index m, Index k, const Matrix& a, const Matrix& x,
                                  const Matrix& y, Into into) {
  constexpr Index capacity = 4096 / sizeof(T);
  alignas(64) T converted[std::size_t{capacity}];
  const bool in_place = x.dtype == dtype_of<T> && x.row_stride == 1;
  // If the rows are too short to fill a vector, vectorise down the columns, whatever the strides.
  const bool across = std::abs(a.row_stride) < std::abs(a.column_stride) ? m >= 4 : k < 4;
  const bool by_columns = m > 1 && across;
  // The hardware prefetcher sees each column as a stream, and follows only a few long ones at a
  // time.
  const Index depth = by_columns ? (m > 256 ? 8 : 128) : in_place ? 4 * capacity : capacity;
  for (Index p = 0; p < k; p += depth) {
    const Index length = std::min(depth, k - p);
    if (!in_place) pack(transposed(x), 0, p, Panels<T>{converted, {1, length}, capacity});
    const VectorSlice<T> slice{in_place ? view<const T>(x).at(p, 0) : converted, length,
                               view<T>(y).data, y.row_stride, for_slice(into, p)};
    with_view<T>(a, [&](auto whole) {
      by_columns ? multiply_by_columns(whole.from(0, p), m, slice)
                 : multiply_by_rows(whole.from(0, p), m, slice);
    });
  }
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE::product
HWY_AFTER_NAMESPACE();

#endif

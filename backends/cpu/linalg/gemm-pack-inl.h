// Reading the operands of a matrix product: typed views, widening loads, and packing.

// Highway includes this file once for each target.
#if defined(WEIR_CPU_GEMM_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_CPU_GEMM_PACK_INL_H
#undef WEIR_CPU_GEMM_PACK_INL_H
#else
#define WEIR_CPU_GEMM_PACK_INL_H
#endif

#include "backends/cpu/targets.h"

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/linalg/gemm.h"
#include "backends/cpu/math/narrow-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE::product {

namespace hn = hwy::HWY_NAMESPACE;
using Index = std::int64_t;

template <class D>
constexpr Index lanes_of = static_cast<Index>(hn::MaxLanes(D()));

// Throughout, T is the type of the computation, and S is the type in which an operand is stored.
template <class S>
struct View {
  S* data;
  Index row_stride, column_stride;

  S* at(Index row, Index column) const { return data + row * row_stride + column * column_stride; }
  View from(Index row, Index column) const { return {at(row, column), row_stride, column_stride}; }
};

template <class S>
View<S> view(const Matrix& x) {
  return {reinterpret_cast<S*>(x.data), x.row_stride, x.column_stride};
}

// Calls f with a view of x in its stored type.
template <class T, class F>
HWY_INLINE void with_view(const Matrix& x, F f) {
  if (x.dtype == dtype_of<T>) return f(view<const T>(x));
  if (x.dtype == DType::f16) return f(view<const Float16>(x));
  if (x.dtype == DType::bf16) return f(view<const BFloat16>(x));
  f(view<const float>(x));
}

template <class D, class S>
HWY_INLINE hn::Vec<D> load(D d, const S* from) {
  if constexpr (std::is_same_v<S, hn::TFromD<D>>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<hn::TFromD<D>, double>) {
    return hn::PromoteTo(d, load(hn::Rebind<float, D>(), from));
  } else if constexpr (std::is_same_v<S, Float16>) {
    return math::LoadF16(d, reinterpret_cast<const std::uint16_t*>(from));
  } else {
    return math::LoadBf16(d, reinterpret_cast<const std::uint16_t*>(from));
  }
}

// Reads `count` elements, or a vector's worth if that is fewer, and fills other lanes with zero.
template <class D, class S>
HWY_INLINE hn::Vec<D> load_some(D d, const S* from, Index stride, Index count) {
  if (stride == 1 && count >= lanes_of<D>) return load(d, from);
  count = std::min(count, lanes_of<D>);
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT && std::is_same_v<S, hn::TFromD<D>>) {
    if (stride == 1) return hn::MaskedLoad(hn::FirstN(d, static_cast<std::size_t>(count)), d, from);
  }
  using Bits = std::conditional_t<std::is_enum_v<S>, std::uint16_t, S>;
  Bits staged[hn::MaxLanes(D())] = {};
  for (Index i = 0; i < count; ++i) staged[i] = reinterpret_cast<const Bits*>(from)[i * stride];
  return load(d, reinterpret_cast<const S*>(staged));
}

// How the slice of a product that starts at depth `p` goes into the result.
inline Into for_slice(Into into, Index p) {
  return p > 0 && into == Into::overwrite ? Into::add : into;
}

// What `to` becomes when a vector of sums goes into it.
template <class D>
HWY_INLINE hn::Vec<D> combined(D d, hn::Vec<D> sums, const hn::TFromD<D>* to, Into into) {
  if (into == Into::overwrite) return sums;
  return into == Into::add ? hn::Add(hn::LoadU(d, to), sums) : hn::Sub(hn::LoadU(d, to), sums);
}

template <class T>
HWY_INLINE void put(T sum, T& to, Into into) {
  to = into == Into::overwrite ? sum : into == Into::add ? to + sum : to - sum;
}

// Puts `count` sums into a strided row. `sums` is padded to whole vectors.
template <class T>
HWY_NOINLINE void write_row(const T* sums, Index count, T* to, Index stride, Into into) {
  const hn::ScalableTag<T> d;
  constexpr Index lanes = lanes_of<decltype(d)>;
  Index j = 0;
  for (; stride == 1 && j + lanes <= count; j += lanes)
    hn::StoreU(combined(d, hn::LoadU(d, sums + j), to + j, into), d, to + j);
  if (!HWY_MEM_OPS_MIGHT_FAULT && stride == 1 && j < count && into == Into::overwrite) {
    return hn::BlendedStore(hn::LoadU(d, sums + j),
                            hn::FirstN(d, static_cast<std::size_t>(count - j)), d, to + j);
  }
  for (; j < count; ++j) put(sums[j], to[j * stride], into);
}

// Transposes a square of as many rows as `d` has lanes. Moving the even elements in front of the
// odd ones rotates the bits of each element's index by one, so log2(lanes) such rounds exchange the
// bits of the row with those of the column.
template <class D, class S, class T>
HWY_INLINE void transpose_square(D d, const S* from, Index from_stride, T* to, Index to_stride) {
  constexpr Index lanes = lanes_of<D>;
  hn::Vec<D> rows[hn::MaxLanes(D())];
#pragma GCC unroll 16
  for (Index i = 0; i < lanes; ++i) rows[i] = load(d, from + i * from_stride);
#if HWY_TARGET != HWY_SCALAR
  constexpr int rounds = static_cast<int>(hwy::CeilLog2(hn::MaxLanes(D())));
#pragma GCC unroll 4
  for (int round = 0; round < rounds; ++round) {
    hn::Vec<D> next[hn::MaxLanes(D())];
#pragma GCC unroll 16
    for (Index i = 0; i < lanes / 2; ++i) {
      next[i] = hn::ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
      next[lanes / 2 + i] = hn::ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (Index i = 0; i < lanes; ++i) rows[i] = next[i];
  }
#endif
#pragma GCC unroll 16
  for (Index i = 0; i < lanes; ++i) hn::StoreU(rows[i], d, to + i * to_stride);
}

// The size of a block.
struct Extent {
  Index rows, columns;
};

// Packing splits a block into panels of `width` columns, and stores the panels one after another,
// each in row-major order. The last panel is narrowed to the fewest whole vectors that hold it, and
// its spare lanes hold zero.
template <class T>
struct Panels {
  static constexpr Index lanes = lanes_of<hn::ScalableTag<T>>;

  T* data;
  Extent extent;
  Index width;  // A multiple of `lanes`.

  // The panel that starts at `column`.
  View<T> panel(Index column) const {
    const Index rest = (extent.columns - column + lanes - 1) / lanes * lanes;
    return {data + column * extent.rows, std::min(width, rest), 1};
  }
};

// Packs the rows from `first_row` on. The hardware does not prefetch from one row to the next.
template <class S, class T>
HWY_NOINLINE void pack_rows(View<const S> from, Panels<T> to, Index first_row) {
  const hn::ScalableTag<T> d;
  const auto [rows, columns] = to.extent;
  for (Index i = first_row; i < rows; ++i) {
    for (Index left = 0; left < columns; left += to.width) {
      T* const row = to.panel(left).at(i, 0);
      const Index count = std::min(to.width, columns - left);
      Index j = 0;
      if (from.column_stride == 1) {
        const S* const source = from.at(i, left);
        const S* const later = from.at(std::min(i + 8, rows - 1), left);
        for (; j + to.lanes <= count; j += to.lanes) {
          hwy::Prefetch(later + j);
          hn::StoreU(load(d, source + j), d, row + j);
        }
      }
      for (; j < count; j += to.lanes) {
        hn::StoreU(load_some(d, from.at(i, left + j), from.column_stride, count - j), d, row + j);
      }
    }
  }
}

// Packs a block whose columns are contiguous, up to the last whole square. Returns the rows done.
template <class S, class T>
HWY_NOINLINE Index pack_columns(View<const S> from, Panels<T> to) {
  const hn::CappedTag<T, 8> d;
  constexpr Index side = lanes_of<decltype(d)>;
  const Index rows = to.extent.rows / side * side;
  for (Index left = 0; left < to.extent.columns; left += to.width) {
    const View<T> panel = to.panel(left);
    for (Index j = 0; j < panel.row_stride; j += side) {
      const Index count = to.extent.columns - left - j;
      for (Index i = 0; i < rows && count >= side; i += side) {
        transpose_square(d, from.at(i, left + j), from.column_stride, panel.at(i, j),
                         panel.row_stride);
      }
      for (Index i = 0; i < rows && count < side; ++i) {
        const auto v =
            count > 0 ? load_some(d, from.at(i, left + j), from.column_stride, count) : hn::Zero(d);
        hn::StoreU(v, d, panel.at(i, j));
      }
    }
  }
  return rows;
}

// Packs the block of x that starts at (row, column).
template <class T>
HWY_NOINLINE void pack(const Matrix& x, Index row, Index column, const Panels<T>& to) {
  with_view<T>(x, [&](auto whole) {
    const auto from = whole.from(row, column);
    const bool by_columns = from.row_stride == 1 && from.column_stride != 1;
    pack_rows(from, to, by_columns ? pack_columns(from, to) : 0);
  });
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE::product
HWY_AFTER_NAMESPACE();

#endif

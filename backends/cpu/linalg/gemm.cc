// The matrix product, in blocks:
//
//   for each block of columns of b, and each slice of k:   pack the block of b; it stays in L2
//     for each block of rows of a:                         pack it, unless it can be read as is
//       for each tile of c in those rows and columns:      sum over the slice, in registers
//
// The kernel reads b in vectors, and reads a one element at a time. So a may have any strides, and
// is packed only to convert its type or to bring distant elements together.
#include "backends/cpu/linalg/gemm.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/gemm.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backends/cpu/linalg/gemm-pack-inl.h"
#include "backends/cpu/linalg/gemm-vector-inl.h"

// Block sizes are the same for every target.
#ifndef WEIR_CPU_GEMM_BLOCKS
#define WEIR_CPU_GEMM_BLOCKS
namespace weir::cpu_backend {
namespace {

using Index = std::int64_t;

constexpr Index tile_rows = 6;
constexpr Index widest_vector_bytes = 64;
constexpr Index widest_tile_bytes = 4 * widest_vector_bytes;
constexpr Index most_depth = 256;
constexpr std::size_t most_scratch = 512 * 1024;
// With no more scratch than this, the blocks go on the stack.
constexpr std::size_t stack_scratch = 2048;

constexpr Index divide_up(Index x, Index by) { return (x + by - 1) / by; }
constexpr Index round_up(Index x, Index to) { return divide_up(x, to) * to; }

// The piece size, a multiple of `unit`, that splits `total` evenly into pieces of at most `most`.
constexpr Index even_piece(Index total, Index most, Index unit) {
  if (total <= most) return round_up(total, unit);
  return round_up(divide_up(total, divide_up(total, most / unit * unit)), unit);
}

// The scratch holds a block of b, [depth, columns], and then one of a, [rows, depth] or its
// transpose. All packed rows are padded to whole vectors.
struct Blocks {
  Index rows, columns, depth;

  Index b_elements(Index lanes) const { return depth * round_up(columns, lanes); }
  Index elements(Index lanes) const {
    return b_elements(lanes) +
           std::max(rows * round_up(depth, lanes), depth * round_up(rows, lanes));
  }
};

// Chooses block sizes for elements of `Size` bytes. `bytes` is at least `stack_scratch`.
template <Index Size>
Blocks choose_blocks(Index m, Index n, Index k, std::size_t bytes) {
  constexpr Index lanes = widest_vector_bytes / Size;
  constexpr Index tile_columns = widest_tile_bytes / Size;
  const Index room = static_cast<Index>(std::min(bytes, most_scratch)) / Size;
  // Three cache lines of a column of a hold a whole number of tiles. If k is large, a is likely to
  // come from main memory, where longer contiguous runs are read faster.
  const Index rows = (k > most_depth ? 6 : 3) * lanes;
  Blocks blocks{std::min(m, rows), std::min(n, tile_columns), even_piece(k, most_depth, 1)};
  // The depth is reduced last, because each further slice of k reads and writes c once more.
  if (blocks.elements(lanes) > room) blocks.rows = std::min(m, 2 * tile_rows);
  while (blocks.elements(lanes) > room) {
    blocks.depth = even_piece(k, blocks.depth * 3 / 4, 1);
  }
  const Index columns =
      round_up(blocks.columns, lanes) + (room - blocks.elements(lanes)) / blocks.depth;
  blocks.columns = round_up(n, lanes) <= columns ? n : even_piece(n, columns, tile_columns);
  return blocks;
}

}  // namespace
}  // namespace weir::cpu_backend
#endif

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

using namespace product;

// A tile's sums, a row of b and an element of a must all fit in the 32 or 16 vector registers.
constexpr Index tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
static_assert(lanes_of<hn::ScalableTag<std::uint8_t>> <= widest_vector_bytes);

template <class T>
struct Tile {
  View<const T> a;
  View<const T> b;  // Contiguous rows of whole vectors.
  View<T> c;
  Index columns, depth;
  Into into;
};

template <class T, Index Rows, Index Vectors>
void multiply_tile(const Tile<T>& tile) {
  const hn::ScalableTag<T> d;
  constexpr Index lanes = lanes_of<decltype(d)>;
  constexpr Index width = Vectors * lanes;
  hn::Vec<decltype(d)> sums[std::size_t{Rows * Vectors}];
#pragma GCC unroll 24
  for (Index s = 0; s < Rows * Vectors; ++s) sums[s] = hn::Zero(d);

  const View<const T> a = tile.a, b = tile.b;
  const View<T> c = tile.c;
  if (c.column_stride == 1 && tile.columns == width && tile.depth >= 32) {
#pragma GCC unroll 24
    for (Index s = 0; s < Rows * Vectors; ++s) {
      hwy::Prefetch(c.at(s / Vectors, 0) + s % Vectors * lanes);
    }
  }
  for (Index p = 0; p < tile.depth; ++p) {
    hn::Vec<decltype(d)> row[std::size_t{Vectors}];
#pragma GCC unroll 4
    for (Index j = 0; j < Vectors; ++j) row[j] = hn::LoadU(d, b.at(p, 0) + j * lanes);
#pragma GCC unroll 6
    for (Index i = 0; i < Rows; ++i) {
      const auto x = hn::Set(d, *a.at(i, p));
#pragma GCC unroll 4
      for (Index j = 0; j < Vectors; ++j) {
        sums[i * Vectors + j] = hn::MulAdd(x, row[j], sums[i * Vectors + j]);
      }
    }
  }

  const bool direct = c.column_stride == 1 && tile.columns == width;
  T staged[std::size_t{Rows * width}];
  const View<T> to = direct ? c : View<T>{staged, width, 1};
  const auto place = [&](Index s) { return to.at(s / Vectors, 0) + s % Vectors * lanes; };
  if (direct && tile.into != Into::overwrite) {
#pragma GCC unroll 24
    for (Index s = 0; s < Rows * Vectors; ++s) sums[s] = combined(d, sums[s], place(s), tile.into);
  }
#pragma GCC unroll 24
  for (Index s = 0; s < Rows * Vectors; ++s) hn::StoreU(sums[s], d, place(s));
  for (Index i = 0; i < Rows && !direct; ++i) {
    write_row(to.at(i, 0), tile.columns, c.at(i, 0), c.column_stride, tile.into);
  }
}

template <class T, Index... Shape>
constexpr auto list_kernels(std::integer_sequence<Index, Shape...>) {
  return std::array{&multiply_tile<T, Shape / tile_vectors + 1, Shape % tile_vectors + 1>...};
}

// A block of b, which is either packed or read in place.
template <class T>
struct RightBlock {
  Panels<T> packed;
  View<const T> in_place{};

  View<const T> panel(Index column) const {
    if (in_place.data) return in_place.from(0, column);
    const View<T> own = packed.panel(column);
    return {own.data, own.row_stride, 1};
  }
};

template <class T>
void multiply_block(View<const T> a, const RightBlock<T>& b, View<T> c, Index rows, Into into) {
  static constexpr auto kernels =
      list_kernels<T>(std::make_integer_sequence<Index, tile_rows * tile_vectors>());
  constexpr Index lanes = Panels<T>::lanes;
  const auto [depth, columns] = b.packed.extent;
  for (Index i = 0; i < rows; i += tile_rows) {
    const Index height = std::min(tile_rows, rows - i);
    for (Index j = 0; j < columns; j += tile_vectors * lanes) {
      const Index width = std::min(tile_vectors * lanes, columns - j);
      const Index shape = (height - 1) * tile_vectors + (width - 1) / lanes;
      kernels[static_cast<std::size_t>(shape)](
          {a.from(i, 0), b.panel(j), c.from(i, j), width, depth, into});
    }
  }
}

// A longer stride leaves most of each page unread, and maps to only a few cache sets.
template <class T>
bool is_near(Index stride) {
  return std::abs(stride) <= Index{2048 / sizeof(T)};
}

template <class T>
RightBlock<T> prepare_right(const Matrix& b, Index row, Index column, Extent extent, Index m,
                            T* scratch) {
  const Panels<T> panels{scratch, extent, tile_vectors * Panels<T>::lanes};
  const bool readable =
      b.dtype == dtype_of<T> && b.column_stride == 1 && extent.columns % panels.lanes == 0;
  // Packing costs more than it saves when there are only a few rows of tiles.
  if (readable && m <= 4 * tile_rows && is_near<T>(b.row_stride)) {
    return {panels, view<const T>(b).from(row, column)};
  }
  pack(b, row, column, panels);
  return {panels};
}

// A packed block of a keeps the orientation of its source, so that packing never transposes.
template <class T>
View<const T> prepare_left(const Matrix& a, Index row, Index column, Extent extent, T* scratch) {
  if (a.dtype == dtype_of<T> && is_near<T>(a.column_stride)) {
    return view<const T>(a).from(row, column);
  }
  if (std::abs(a.row_stride) < std::abs(a.column_stride)) {
    const Index width = round_up(extent.rows, Panels<T>::lanes);
    pack(transposed(a), column, row, Panels<T>{scratch, {extent.columns, extent.rows}, width});
    return {scratch, 1, width};
  }
  const Index width = round_up(extent.columns, Panels<T>::lanes);
  pack(a, row, column, Panels<T>{scratch, extent, width});
  return {scratch, width, 1};
}

template <class T>
HWY_NOINLINE void multiply_blocks(Index m, Index n, Index k, const Matrix& a, const Matrix& b,
                                  View<T> c, std::span<std::byte> scratch, Into into) {
  alignas(64) std::byte stack[stack_scratch];
  if (scratch.size() < stack_scratch) scratch = stack;
  const Blocks blocks = choose_blocks<sizeof(T)>(m, n, k, scratch.size());
  T* const b_scratch = reinterpret_cast<T*>(scratch.data());
  T* const a_scratch = b_scratch + blocks.b_elements(widest_vector_bytes / sizeof(T));
  for (Index j = 0; j < n; j += blocks.columns) {
    const Index columns = std::min(blocks.columns, n - j);
    for (Index p = 0; p < k; p += blocks.depth) {
      const Index depth = std::min(blocks.depth, k - p);
      const RightBlock<T> right = prepare_right(b, p, j, {depth, columns}, m, b_scratch);
      for (Index i = 0; i < m; i += blocks.rows) {
        const Index rows = std::min(blocks.rows, m - i);
        const View<const T> left = prepare_left(a, i, p, {rows, depth}, a_scratch);
        multiply_block(left, right, c.from(i, j), rows, for_slice(into, p));
      }
    }
  }
}

// With only a few rows, the time is that of fetching b. It is then read in place, a few of its long
// rows at a time, which the hardware can fetch ahead. Returns the columns that are done.
template <class T>
Index stream_right(Index m, Index n, Index k, const Matrix& a, const Matrix& b, View<T> c,
                   Into into) {
  constexpr Index depth = 12;
  constexpr Index most_columns = 16384 / sizeof(T);
  const Index whole = n / Panels<T>::lanes * Panels<T>::lanes;
  if (m > 2 * tile_rows || a.dtype != dtype_of<T> || b.dtype != dtype_of<T> ||
      b.column_stride != 1 || c.column_stride != 1 || is_near<T>(whole) || is_near<T>(k)) {
    return 0;
  }
  for (Index j = 0; j < whole; j += most_columns) {
    for (Index p = 0; p < k; p += depth) {
      const Extent extent{std::min(depth, k - p), std::min(most_columns, whole - j)};
      multiply_block(view<const T>(a).from(0, p),
                     {{nullptr, extent, 0}, view<const T>(b).from(p, j)}, c.from(0, j), m,
                     for_slice(into, p));
    }
  }
  return whole;
}

template <class T>
void multiply_plainly(Index m, Index n, Index k, View<const T> a, View<const T> b, View<T> c,
                      Into into) {
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) {
      T sum = 0;
      for (Index p = 0; p < k; ++p) sum += *a.at(i, p) * *b.at(p, j);
      put(sum, *c.at(i, j), into);
    }
  }
}

template <class T>
void multiply_as(Index m, Index n, Index k, const Matrix& a, const Matrix& b, const Matrix& c,
                 std::span<std::byte> scratch, Into into) {
  const bool tiny = m * n <= 64 && m * n * k <= 64 && a.dtype == c.dtype && b.dtype == c.dtype;
  if (k == 0 || tiny) {
    multiply_plainly(m, n, k, view<const T>(a), view<const T>(b), view<T>(c), into);
  } else if (n == 1) {
    multiply_vector<T>(m, k, a, b, c, into);
  } else {
    const Index done = stream_right<T>(m, n, k, a, b, view<T>(c), into);
    if (done < n)
      multiply_blocks(m, n - done, k, a, from(b, 0, done), view<T>(c).from(0, done), scratch, into);
  }
}

void multiply(Index m, Index n, Index k, const Matrix& a, const Matrix& b, const Matrix& c,
              std::span<std::byte> scratch, Into into) {
  const auto run = c.dtype == DType::f32 ? multiply_as<float> : multiply_as<double>;
  // (ab)' = b'a' puts a vector on the right, and makes the rows of a column-major c contiguous.
  if (n > 1 && (m == 1 || (c.row_stride == 1 && c.column_stride != 1))) {
    run(n, m, k, transposed(b), transposed(a), transposed(c), scratch, into);
  } else {
    run(m, n, k, a, b, c, scratch, into);
  }
}

}  // namespace
}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {
namespace {

HWY_EXPORT(multiply);

}  // namespace

void gemm(Index m, Index n, Index k, Matrix a, Matrix b, Matrix c, std::span<std::byte> scratch,
          Into into) {
  if (m > 0 && n > 0) HWY_DYNAMIC_DISPATCH(multiply)(m, n, k, a, b, c, scratch, into);
}

}  // namespace weir::cpu_backend
#endif

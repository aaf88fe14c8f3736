// Moves lines between an array and a panel, by whole vectors wherever the array's strides allow.
#if defined(WEIR_CPU_FFT_PANELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_CPU_FFT_PANELS_INL_H
#undef WEIR_CPU_FFT_PANELS_INL_H
#else
#define WEIR_CPU_FFT_PANELS_INL_H
#endif

#include <hwy/cache_control.h>

#include <algorithm>

#include "backends/cpu/fft/butterflies-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {

/// Complex numbers at even distances in memory.
template <class T>
struct Run {
  T* re;
  T* im;
  std::int64_t re_step, im_step;

  HWY_INLINE Run from(std::int64_t k) const {
    return {re + k * re_step, im + k * im_step, re_step, im_step};
  }
  HWY_INLINE Run every(std::int64_t k) const { return {re, im, k * re_step, k * im_step}; }

  /// Exchanging the parts before and after a forward transform makes it a backward one.
  HWY_INLINE Run exchanged() const { return {im, re, im_step, re_step}; }

  HWY_INLINE bool is_split() const { return re_step == 1 && im_step == 1; }
  HWY_INLINE bool is_interleaved() const {
    return re_step == 2 && im_step == 2 && (im == re + 1 || re == im + 1);
  }
  HWY_INLINE bool has_vectors() const { return is_split() || is_interleaved(); }

  // A vector of more than one lane needs has_vectors().
  template <class D>
  HWY_INLINE Pair<D> load(D d) const {
    Pair<D> z;
    if (hn::MaxLanes(d) == 1 || re_step == 1) return {hn::LoadU(d, re), hn::LoadU(d, im)};
    re < im ? hn::LoadInterleaved2(d, re, z.re, z.im) : hn::LoadInterleaved2(d, im, z.im, z.re);
    return z;
  }

  template <class D>
  HWY_INLINE void store(Pair<D> z) const {
    if (hn::MaxLanes(D()) == 1 || re_step == 1) {
      hn::StoreU(z.re, D(), re);
      hn::StoreU(z.im, D(), im);
    } else {
      re < im ? hn::StoreInterleaved2(z.re, z.im, D(), re)
              : hn::StoreInterleaved2(z.im, z.re, D(), im);
    }
  }
};

/// Up to a panel's width of lines in an array.
template <class T>
struct Lines {
  Run<T> along;                 ///< The first line.
  std::int64_t re_gap, im_gap;  ///< From one line to the next.
  std::int64_t count;

  /// Element j of each line.
  HWY_INLINE Run<T> across(std::int64_t j) const {
    return {along.from(j).re, along.from(j).im, re_gap, im_gap};
  }
  HWY_INLINE Run<T> line(std::int64_t l) const {
    return {along.re + l * re_gap, along.im + l * im_gap, along.re_step, along.im_step};
  }
};

/// Transposes one part of a square of vectors.
#if HWY_TARGET == HWY_SCALAR
template <class D>
HWY_INLINE void transpose(Pair<D> (& /*rows*/)[1], hn::Vec<D> Pair<D>::* /*part*/) {}
#else
template <class D, std::size_t N>
HWY_INLINE void transpose(Pair<D> (&rows)[N], hn::Vec<D> Pair<D>::*part) {
  // AVX2 shuffles quickly only within each half of a vector, and exchanges the halves last.
  constexpr bool has_halves = HWY_TARGET == HWY_AVX2;
  constexpr std::size_t side = has_halves ? N / 2 : N;
  hn::Vec<D> next[N];
#pragma GCC unroll 4
  for (std::size_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < N / 2; ++i) {
      if constexpr (has_halves) {
        const std::size_t first = i + i / (side / 2) * (side / 2);
        next[2 * i] = hn::InterleaveLower(D(), rows[first].*part, rows[first + side / 2].*part);
        next[2 * i + 1] = hn::InterleaveUpper(D(), rows[first].*part, rows[first + side / 2].*part);
      } else {
        next[i] = hn::ConcatEven(D(), rows[2 * i + 1].*part, rows[2 * i].*part);
        next[i + N / 2] = hn::ConcatOdd(D(), rows[2 * i + 1].*part, rows[2 * i].*part);
      }
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < N; ++i) rows[i].*part = next[i];
  }
  if constexpr (has_halves) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < side; ++i) {
      rows[i].*part = hn::ConcatLowerLower(D(), next[i + side], next[i]);
      rows[i + side].*part = hn::ConcatUpperUpper(D(), next[i + side], next[i]);
    }
  }
}
#endif

/// Copies the lines into a panel, in their natural order.
template <class T>
struct Loading {
  T* panel;

  template <class D>
  HWY_INLINE Pair<D> read(D d, const Run<T>& run, std::int64_t /*j*/, std::int64_t /*lane*/) const {
    return run.load(d);
  }
  template <class D>
  HWY_INLINE void write(Pair<D> z, const Run<T>& /*run*/, std::int64_t j, std::int64_t lane) const {
    z.store(panel_element(panel, j) + lane);
  }
};

/// Copies the frequencies of a panel to the lines, and scales them.
template <class T>
struct Storing {
  const T* panel;
  const std::int32_t* places;
  T scale;

  template <class D>
  HWY_INLINE Pair<D> read(D d, const Run<T>& /*run*/, std::int64_t j, std::int64_t lane) const {
    return Pair<D>::load(panel_element(panel, places[j]) + lane).scaled(hn::Set(d, scale));
  }
  template <class D>
  HWY_INLINE void write(Pair<D> z, const Run<T>& run, std::int64_t /*j*/,
                        std::int64_t /*lane*/) const {
    run.store(z);
  }
};

/// Moves whole vectors of lines that lie side by side. `step` is the distance between them.
template <std::int64_t step, class T, class Direction>
HWY_INLINE void move_rows(const Lines<T> lines, std::int64_t length, const Direction direction) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  Run<T> row{lines.along.re, lines.along.im, step, step};
  for (std::int64_t j = 0; j < length; ++j) {
    // The processor does not foresee such long strides. This asks for the lines of the next panel.
    const Run<T> next = row.from(panel_width<T>);
    hwy::Prefetch(next.re);
    hwy::Prefetch(step == 1 ? next.im : next.re + panel_width<T>);
#pragma GCC unroll 4
    for (std::int64_t l = 0; l < panel_width<T>; l += lanes) {
      if (l + lanes <= lines.count)
        direction.write(direction.read(d, row.from(l), j, l), row.from(l), j, l);
    }
    row.re += lines.along.re_step;
    row.im += lines.along.im_step;
  }
}

/// Moves whole squares of contiguous lines, transposed. `step` is the distance along a line.
template <std::int64_t step, class T, class Direction>
HWY_INLINE void move_squares(Lines<T> lines, std::int64_t length, const Direction direction) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  lines.along.re_step = lines.along.im_step = step;
  for (std::int64_t l = 0; l + lanes <= lines.count; l += lanes) {
    for (std::int64_t j = 0; j < length; j += lanes) {
      Pair<hn::ScalableTag<T>> square[lanes];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < lanes; ++i)
        square[i] = direction.read(d, lines.line(l + i).from(j), j + i, l);
      transpose(square, &Pair<hn::ScalableTag<T>>::re);
      transpose(square, &Pair<hn::ScalableTag<T>>::im);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < lanes; ++i)
        direction.write(square[i], lines.line(l + i).from(j), j + i, l);
    }
  }
}

/// Moves vectors where the lines' layout allows, and what is left one number at a time.
template <class T, class Direction>
HWY_NOINLINE void move_lines(const Lines<T> lines, std::int64_t length, const Direction direction) {
  constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());
  const std::int64_t whole_lanes = lines.count / lanes * lanes;
  std::int64_t done = 0;
  if (lines.across(0).has_vectors() && lines.across(length - 1).has_vectors()) {
    done = length;
    lines.re_gap == 1 ? move_rows<1>(lines, done, direction) : move_rows<2>(lines, done, direction);
  } else if (lines.along.is_split()) {
    move_squares<1>(lines, done = length / lanes * lanes, direction);
  } else if (lines.along.is_interleaved() && lines.re_gap == lines.im_gap) {
    move_squares<2>(lines, done = length / lanes * lanes, direction);
  }
  for (std::int64_t j = whole_lanes == lines.count ? done : 0; j < length; ++j) {
    for (std::int64_t l = j < done ? whole_lanes : 0; l < lines.count; ++l) {
      const Run<T> run = lines.across(j).from(l);
      direction.write(direction.read(hn::CappedTag<T, 1>(), run, j, l), run, j, l);
    }
  }
}

/// Lanes without a line are cleared, since what they held could be slow to compute with.
template <class T>
void load_panel(const Lines<T>& lines, std::int64_t length, T* panel) {
  if (lines.count < panel_width<T>) std::fill(panel, panel_element(panel, length), T{0});
  move_lines(lines, length, Loading<T>{panel});
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

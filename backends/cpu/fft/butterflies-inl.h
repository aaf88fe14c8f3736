// Transforms several lines side by side. They lie in a *panel*: for each element in turn, the real
// parts of all lines and then their imaginary parts. Each line has one lane of the vectors, so the
// code is that of a scalar transform, and needs no shuffles.
#if defined(WEIR_CPU_FFT_BUTTERFLIES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_CPU_FFT_BUTTERFLIES_INL_H
#undef WEIR_CPU_FFT_BUTTERFLIES_INL_H
#else
#define WEIR_CPU_FFT_BUTTERFLIES_INL_H
#endif

#include <hwy/highway.h>

#include "backends/cpu/fft/tables.h"
#include "scheduler/plan.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The number of lines in a panel. They fill one cache line, which may be several vectors.
template <class T>
constexpr std::int64_t panel_width = scheduler::FftCall::lane_bytes / std::int64_t{sizeof(T)};

template <class T>
HWY_INLINE T* panel_element(T* panel, std::int64_t j) {
  return panel + 2 * j * panel_width<T>;
}

/// A vector of complex numbers.
template <class D>
struct Pair {
  using T = hn::TFromD<D>;

  static HWY_INLINE Pair of(T real, T imag) { return {hn::Set(D(), real), hn::Set(D(), imag)}; }
  static HWY_INLINE Pair of(Root<double> root) {
    return of(static_cast<T>(root.re), static_cast<T>(root.im));
  }

  // From and to a panel.
  static HWY_INLINE Pair load(const T* at) {
    return {hn::Load(D(), at), hn::Load(D(), at + panel_width<T>)};
  }
  HWY_INLINE void store(T* at) const {
    hn::Store(re, D(), at);
    hn::Store(im, D(), at + panel_width<T>);
  }

  HWY_INLINE Pair operator+(Pair b) const { return {hn::Add(re, b.re), hn::Add(im, b.im)}; }
  HWY_INLINE Pair operator-(Pair b) const { return {hn::Sub(re, b.re), hn::Sub(im, b.im)}; }
  HWY_INLINE Pair operator*(Pair b) const {
    return {hn::NegMulAdd(im, b.im, hn::Mul(re, b.re)), hn::MulAdd(im, b.re, hn::Mul(re, b.im))};
  }
  HWY_INLINE Pair scaled(hn::Vec<D> by) const { return {hn::Mul(re, by), hn::Mul(im, by)}; }
  HWY_INLINE Pair plus_scaled(Pair b, hn::Vec<D> by) const {
    return {hn::MulAdd(b.re, by, re), hn::MulAdd(b.im, by, im)};
  }
  HWY_INLINE Pair plus_i_times(Pair b) const { return {hn::Sub(re, b.im), hn::Add(im, b.re)}; }
  HWY_INLINE Pair minus_i_times(Pair b) const { return {hn::Add(re, b.im), hn::Sub(im, b.re)}; }
  HWY_INLINE Pair reversed() const { return {hn::Reverse(D(), re), hn::Reverse(D(), im)}; }

  hn::Vec<D> re, im;
};

template <class P>
HWY_INLINE void butterfly_4(P& a, P& b, P& c, P& d) {
  const P even_sum = a + c, even_gap = a - c, odd_sum = b + d, odd_gap = b - d;
  a = even_sum + odd_sum;
  b = even_gap.minus_i_times(odd_gap);
  c = even_sum - odd_sum;
  d = even_gap.plus_i_times(odd_gap);
}

template <class D>
HWY_INLINE void butterfly_8(Pair<D>* x) {
  const auto half_root = hn::Set(D(), static_cast<hn::TFromD<D>>(0.70710678118654752440));
  const auto negative = hn::Neg(half_root);
  Pair<D> e0 = x[0], e1 = x[2], e2 = x[4], e3 = x[6], o0 = x[1], o1 = x[3], o2 = x[5], o3 = x[7];
  butterfly_4(e0, e1, e2, e3);
  butterfly_4(o0, o1, o2, o3);
  o1 = o1.minus_i_times(o1);
  o3 = o3.plus_i_times(o3);
  x[0] = e0 + o0;
  x[4] = e0 - o0;
  x[1] = e1.plus_scaled(o1, half_root);
  x[5] = e1.plus_scaled(o1, negative);
  x[2] = e2.minus_i_times(o2);
  x[6] = e2.plus_i_times(o2);
  x[3] = e3.plus_scaled(o3, negative);
  x[7] = e3.plus_scaled(o3, half_root);
}

/// The direct transform of an odd length, in which elements q and radix - q share their products.
template <int Most, class D>
HWY_INLINE void butterfly_odd(Pair<D>* x, int radix, const Root<hn::TFromD<D>>* roots) {
  Pair<D> sums[Most / 2], gaps[Most / 2];
  const Pair<D> first = x[0];
#pragma GCC unroll 3
  for (int q = 1; q <= radix / 2; ++q) {
    sums[q - 1] = x[q] + x[radix - q];
    gaps[q - 1] = x[q] - x[radix - q];
    x[0] = x[0] + sums[q - 1];
  }
#pragma GCC unroll 3
  for (int k = 1; k <= radix / 2; ++k) {
    Pair<D> even = first.plus_scaled(sums[0], hn::Set(D(), roots[k].re));
    Pair<D> odd = gaps[0].scaled(hn::Set(D(), roots[k].im));
#pragma GCC unroll 2
    for (int q = 2, power = k; q <= radix / 2; ++q) {
      power += power + k < radix ? k : k - radix;
      even = even.plus_scaled(sums[q - 1], hn::Set(D(), roots[power].re));
      odd = odd.plus_scaled(gaps[q - 1], hn::Set(D(), roots[power].im));
    }
    x[k] = even.plus_i_times(odd);
    x[radix - k] = even.minus_i_times(odd);
  }
}

/// Runs one stage on `count` elements of a panel. A radix of 0 stands for any odd one.
template <int Radix, class T>
HWY_NOINLINE void run_stage(const typename Stages<T>::Stage& stage, T* HWY_RESTRICT panel,
                            std::int64_t count) {
  using D = hn::ScalableTag<T>;
  constexpr int most = Radix > 0 ? Radix : core::Fft::largest_radix;
  const int radix = Radix > 0 ? Radix : stage.radix;
  const std::int64_t length = stage.length, apart = length / radix;
  const Root<T>* const roots = stage.roots.data();
  const Root<T>* twiddles = stage.twiddles.data();
  for (std::int64_t j = 0; j < apart; ++j, twiddles += radix - 1) {
    for (std::int64_t first = j; first < count; first += length) {
      for (std::int64_t lane = 0; lane < panel_width<T>; lane += hn::MaxLanes(D())) {
        T* const at = panel_element(panel, first) + lane;
        Pair<D> x[most];
#pragma GCC unroll 8
        for (int q = 0; q < radix; ++q) x[q] = Pair<D>::load(panel_element(at, q * apart));
        if constexpr (Radix == 2) {
          x[1] = std::exchange(x[0], x[0] + x[1]) - x[1];
        } else if constexpr (Radix == 4) {
          butterfly_4(x[0], x[1], x[2], x[3]);
        } else if constexpr (Radix == 8) {
          butterfly_8(x);
        } else {
          butterfly_odd<most>(x, radix, roots);
        }
        x[0].store(at);
#pragma GCC unroll 7
        for (int q = 1; q < radix; ++q) {
          if (j > 0) x[q] = x[q] * Pair<D>::of(twiddles[q - 1].re, twiddles[q - 1].im);
          x[q].store(panel_element(at, q * apart));
        }
      }
    }
  }
}

/// The forward transform of a panel, from stage `first` on. It leaves frequency k at places[k]. A
/// block that outgrows the first cache is finished one part at a time.
template <class T>
void transform_panel(const Stages<T>& table, T* panel, std::size_t first = 0) {
  constexpr std::int64_t in_cache = 128;
  for (std::size_t s = first; s < table.stages.size(); ++s) {
    const auto& stage = table.stages[s];
    const std::int64_t count = table.stages[first].length;
    switch (stage.radix) {
      case 2: run_stage<2>(stage, panel, count); break;
      case 3: run_stage<3>(stage, panel, count); break;
      case 4: run_stage<4>(stage, panel, count); break;
      case 5: run_stage<5>(stage, panel, count); break;
      case 7: run_stage<7>(stage, panel, count); break;
      case 8: run_stage<8>(stage, panel, count); break;
      default: run_stage<0>(stage, panel, count);
    }
    if (count <= in_cache) continue;
    for (std::int64_t start = 0; start < count; start += count / stage.radix)
      transform_panel(table, panel_element(panel, start), s + 1);
    return;
  }
}

/// A real line of 2m elements is transformed as m complex ones. This turns frequencies k and m - k
/// of that transform into twice those of the real line, where `root` is exp(-i pi k / m). With the
/// two parts of every number exchanged, it also does the reverse, for the backward transform.
template <class D>
HWY_INLINE void untangle(Pair<D>& low, Pair<D>& high, Pair<D> root, bool is_forward) {
  const Pair<D> sum{hn::Add(low.re, high.re), hn::Sub(low.im, high.im)};
  const Pair<D> gap{hn::Sub(low.re, high.re), hn::Add(low.im, high.im)};
  const Pair<D> even = is_forward ? sum : gap;
  const Pair<D> odd = (is_forward ? gap : sum) * root;
  low = even.minus_i_times(odd);
  const Pair<D> other = even.plus_i_times(odd);
  high = is_forward ? Pair<D>{other.re, hn::Neg(other.im)} : Pair<D>{hn::Neg(other.re), other.im};
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

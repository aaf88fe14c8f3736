// Short lines are transformed a panel at a time. A long line of n = rows x columns elements is
// transformed as a matrix, so that it fills panels by itself:
//
//   1. Transform the columns, and multiply element (k, j) by exp(-2 pi i k j / n).
//   2. Write the matrix to the result, transposed.
//   3. Transform the columns of that, in place. The frequencies are then in their natural order.
#include "backends/cpu/fft/fft.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cpu/fft/tables.h"
#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/fft/fft.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/fft/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

using Kind = core::Fft::Kind;

template <class T>
class Transform final : public FftRunner {
 public:
  Transform(const scheduler::FftCall& call, const scheduler::Block& block)
      : call_(call),
        block_(block),
        n_(call.complex_length()),
        is_forward_(call.op.kind == Kind::forward || call.op.kind == Kind::from_real),
        scale_(static_cast<T>(call.op.scale.get<double>() *
                              (call.op.kind == Kind::from_real ? 0.5 : 1))),
        down_(call.rows()),
        along_(n_ / down_.n),
        roots_(2 * n_),
        batch_(call.shape) {
    batch_[call.op.axis] = 1;
    // Panels are filled along the last axis that is long enough, or else along the longest.
    for (int axis = 0; axis < batch_.rank(); ++axis) {
      if (batch_[axis] >= std::min(batch_[lane_axis_], width)) lane_axis_ = axis;
    }
    line_count_ = std::exchange(batch_[lane_axis_], 1);
    for (std::int64_t k = 0; k < down_.n; ++k) add_ramp(k, n_);
    add_ramp(1, 2 * n_);
  }

  void run(const Frame& frame) const override {
    T* const panel = reinterpret_cast<T*>(frame.address(place_of(block_, {call_.scratch, {}})));
    for_each_index(batch_, [&](const std::int64_t* index) {
      run_lines(lines_of(call_.in, frame, index), lines_of(call_.out, frame, index), panel);
    });
  }

 private:
  using D = hn::ScalableTag<T>;
  static constexpr std::int64_t width = panel_width<T>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());

  /// Appends the first powers of a root of unity, as an element of a panel.
  void add_ramp(std::int64_t k, std::int64_t order) {
    Ramp& ramp = ramps_.emplace_back();
    for (std::int64_t lane = 0; lane < width; ++lane) {
      const Root<double> root = root_of_unity(k * lane % order, order);
      ramp.parts[lane] = static_cast<T>(root.re);
      ramp.parts[width + lane] = static_cast<T>(root.im);
    }
  }

  /// The even and the odd elements of a real line are the parts of a complex one.
  Lines<T> lines_of(const std::vector<scheduler::Ref>& parts, const Frame& frame,
                    const std::int64_t* index) const {
    const auto first_of = [&](const scheduler::Ref& ref) {
      return reinterpret_cast<T*>(frame.address(place_of(block_, ref))) +
             dot(index, ref.layout.strides.begin(), batch_.rank());
    };
    const core::Strides &re = parts.front().layout.strides, &im = parts.back().layout.strides;
    const int axis = call_.op.axis;
    Lines<T> lines{{first_of(parts.front()), first_of(parts.back()), re[axis], im[axis]},
                   re[lane_axis_],
                   im[lane_axis_],
                   line_count_};
    if (parts.size() == 1)
      lines.along = {lines.along.re, lines.along.re + re[axis], 2 * re[axis], 2 * re[axis]};
    return is_forward_ ? lines
                       : Lines<T>{lines.along.exchanged(), lines.im_gap, lines.re_gap, lines.count};
  }

  /// The lines that fill one panel, from line `first` on.
  static Lines<T> panel_of(const Lines<T>& lines, std::int64_t first) {
    return {lines.line(first), lines.re_gap, lines.im_gap, std::min(lines.count - first, width)};
  }

  void run_lines(const Lines<T>& in, const Lines<T>& out, T* panel) const {
    for (std::int64_t l = 0; l<line_count_; l += down_.n> 1 ? 1 : width) {
      down_.n > 1 ? run_long(in.line(l), out.line(l), panel)
                  : run_short(panel_of(in, l), panel_of(out, l), panel);
    }
  }

  void run_short(const Lines<T>& in, const Lines<T>& out, T* panel) const {
    const Kind kind = call_.op.kind;
    load_panel(in, kind == Kind::to_real ? n_ + 1 : n_, panel);
    if (kind == Kind::to_real) {
      // The parts are exchanged, so these are the imaginary ones.
      for (const std::int64_t k : {std::int64_t{0}, n_})
        std::fill_n(panel_element(panel, k), width, T{0});
      untangle_panel(panel, nullptr);
    }
    transform_panel(along_, panel);
    if (kind == Kind::from_real) {
      std::copy_n(panel, 2 * width, panel_element(panel, n_));
      untangle_panel(panel, along_.places.data());
    }
    move_lines(out, kind == Kind::from_real ? n_ + 1 : n_,
               Storing<T>{panel, along_.places.data(), scale_});
  }

  /// A forward transform leaves its frequencies at `places`. A backward one has none, since it
  /// takes them in their natural order.
  HWY_INLINE void untangle_panel(T* panel, const std::int32_t* places) const {
    for (std::int64_t k = 0; 2 * k <= n_; ++k) {
      const auto root = Pair<D>::of(roots_[k]);
      T* const first = panel_element(panel, places != nullptr ? places[k] : k);
      T* const second = panel_element(panel, places != nullptr ? places[n_ - k] : n_ - k);
#pragma GCC unroll 4
      for (std::int64_t lane = 0; lane < width; lane += lanes) {
        auto low = Pair<D>::load(first + lane), high = Pair<D>::load(second + lane);
        untangle(low, high, root, places != nullptr);
        high.store(second + lane);
        low.store(first + lane);
      }
    }
  }

  void run_long(const Run<T>& in, const Run<T>& out, T* panel) const {
    T* const spare = panel_element(panel, along_.n + 1);
    const Run<T> held{spare, spare + n_, 1, 1};
    if (!call_.is_real()) return transform_long(in, out, scale_, panel);
    if (is_forward_) {
      transform_long(in, held, scale_, panel);
      untangle_line(held, out);
    } else {
      untangle_line(in, held);
      transform_long(held, out, scale_, panel);
    }
  }

  void transform_long(const Run<T>& in, const Run<T>& out, T scale, T* panel) const {
    const std::int64_t rows = down_.n, columns = along_.n;
    const Lines<T> given{in.every(columns), in.re_step, in.im_step, columns};
    const Lines<T> transposed{out, rows * out.re_step, rows * out.im_step, columns};
    for (std::int64_t j = 0; j < columns; j += width) {
      load_panel(panel_of(given, j), rows, panel);
      transform_panel(down_, panel);
      for (std::int64_t k = 1; k < rows; ++k) {
        const auto first = Pair<D>::of(roots_[2 * k * j]);
        for (std::int64_t lane = 0; lane < width; lane += lanes) {
          T* const at = panel_element(panel, down_.places[k]) + lane;
          (Pair<D>::load(at) * (first * Pair<D>::load(ramps_[k].parts.data() + lane))).store(at);
        }
      }
      move_lines(panel_of(transposed, j), rows, Storing<T>{panel, down_.places.data(), 1});
    }
    const Lines<T> result{out.every(rows), out.re_step, out.im_step, rows};
    for (std::int64_t k = 0; k < rows; k += width) {
      load_panel(panel_of(result, k), columns, panel);
      transform_panel(along_, panel);
      move_lines(panel_of(result, k), columns, Storing<T>{panel, along_.places.data(), scale});
    }
  }

  /// Untangles the frequencies from k upwards with those from n - k downwards.
  template <class Tag>
  HWY_INLINE void untangle_run(Tag d, const Run<T>& in, const Run<T>& out, std::int64_t k) const {
    const std::int64_t mirror = n_ - k - static_cast<std::int64_t>(hn::MaxLanes(d)) + 1;
    auto low = in.from(k).load(d), high = in.from(mirror).load(d).reversed();
    untangle(low, high, Pair<Tag>::of(roots_[k]) * Pair<Tag>::load(ramps_.back().parts.data()),
             is_forward_);
    out.from(mirror).store(high.reversed());
    out.from(k).store(low);
  }

  /// Only the spectrum of the real line has a frequency n, which pairs with frequency 0.
  void untangle_line(const Run<T> in, const Run<T> out) const {
    if (is_forward_) {
      *out.re = 2 * (*in.re + *in.im);
      *out.from(n_).re = 2 * (*in.re - *in.im);
      *out.im = *out.from(n_).im = 0;
    } else {
      *out.re = *in.im - *in.from(n_).im;
      *out.im = *in.im + *in.from(n_).im;
    }
    std::int64_t k = 1;
    for (; 2 * (k + lanes - 1) <= n_ && in.has_vectors() && out.has_vectors(); k += lanes)
      untangle_run(D(), in, out, k);
    for (; 2 * k <= n_; ++k) untangle_run(hn::CappedTag<T, 1>(), in, out, k);
  }

  struct Ramp {
    alignas(scheduler::FftCall::lane_bytes) std::array<T, 2 * width> parts;
  };

  const scheduler::FftCall& call_;
  const scheduler::Block& block_;
  std::int64_t n_;
  bool is_forward_;
  T scale_;
  Stages<T> down_, along_;   // The transforms of a column and of a row. A short line is one row.
  Roots roots_;              // Of order 2 n.
  std::vector<Ramp> ramps_;  // One for each row, and a last one for untangling.
  Shape batch_;              // The axes of neither the transform nor the lanes.
  int lane_axis_ = 0;
  std::int64_t line_count_ = 0;
};

FftRunner* new_runner(const scheduler::FftCall& call, const scheduler::Block& block) {
  if (call.out[0].layout.stored == f32) return new Transform<float>(call, block);
  return new Transform<double>(call, block);
}

}  // namespace
}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {
namespace {

HWY_EXPORT(new_runner);

}  // namespace

std::unique_ptr<const FftRunner> make_fft_runner(const scheduler::FftCall& call,
                                                 const scheduler::Block& block) {
  return std::unique_ptr<const FftRunner>(HWY_DYNAMIC_DISPATCH(new_runner)(call, block));
}

}  // namespace weir::cpu_backend
#endif

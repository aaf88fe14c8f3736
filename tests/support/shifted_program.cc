#include <algorithm>
#include <array>
#include <utility>

#include "tests/support/dice.h"
#include "tests/support/helpers.h"
#include "tests/support/random_program.h"

namespace weir::test {
namespace {

/// Each statement draws at most one random number, as in the other generator.
class Shifter {
 public:
  Shifter(std::uint64_t seed, Array other) : roll_(seed), other_(std::move(other)) {}

  Array stencil(const Array& x) {
    const int axis = roll_(x.ndim());
    const std::int64_t n = x.shape()[axis];
    const int reach = 1 + roll_(2);
    const auto part = [&](const Array& y, std::int64_t start, std::int64_t stop) {
      return y[on_axis(axis, Slice{start, stop})];
    };
    const Array i = positions(x, axis);
    const Array y = costly(x);
    switch (roll_(9)) {
      case 0: return 0.5 * (roll(y, reach, axis) - y) + 0.2 * roll(y, -1, axis);
      case 1: {
        const Array wide = pad(y, widths(x, axis, reach), {.mode = static_cast<PadMode>(roll_(5))});
        return 0.5 * (part(wide, 0, n) + part(wide, 2 * reach, n + 2 * reach));
      }
      case 2:
        return update(x, on_axis(axis, Slice{1, -1}), 0.5 * (part(y, 2, n) + part(y, 0, n - 2)));
      case 3: return update_add(y, on_axis(axis, Slice{reach}), -0.5 * part(y, 0, n - reach));
      case 4: return update(y, on_axis(axis, 0), y[on_axis(axis, roll_(2) == 0 ? reach : -2)]);
      case 5: return update(y, on_axis(axis, -reach), 0.25);
      case 6: return concatenate({part(y, reach, n), cos(part(x, 0, reach))}, axis);
      case 7: return where((i >= reach) & (i < n - 1), roll(y, 1, axis), 0.5 * y);
      default: return y + 0.1 * sin(0.01 * i) * roll(y, -reach, axis);
    }
  }

  Array step(const Array& x, int depth) {
    const int axis = roll_(x.ndim());
    const std::int64_t n = x.shape()[axis];
    switch (roll_(depth > 1 ? 6 : 14)) {
      case 6: return tanh(cumsum(costly(x), axis) / 20);
      case 7: return x - mean(costly(x), axis, keepdims);
      case 8: return scanned(x, depth);
      case 9: return looped(x, depth);
      case 10: return depth > 0 ? x : diff(costly(x), axis);
      case 11: {
        const Array sums = cumsum(2 + costly(x), axis);
        return sums / sums[on_axis(axis, Slice{n - 1})];
      }
      case 12: return x - 0.5 * costly(x)[on_axis(axis, Slice{0, 1})];
      case 13: return update_add(x, on_axis(axis, Slice{roll_(2), none, 2}), 0.5);
      default: return stencil(x);
    }
  }

  Array total(const Array& x) {
    const int axis = roll_(x.ndim());
    switch (roll_(7)) {
      case 0: return x;
      case 1: return mean(x[on_axis(axis, Slice{x.shape()[axis] / 3})]);
      case 2: return logsumexp(x, axis);
      case 3: return mean(x[on_axis(axis, -1)]);
      case 4: return mean(square(x[on_axis(axis, Slice{1, none, 4})]));
      default: return mean(square(x));
    }
  }

 private:
  static Array positions(const Array& x, int axis) {
    Shape shape(std::vector<std::int64_t>(x.ndim(), 1));
    shape[axis] = x.shape()[axis];
    return reshape(arange(shape[axis]), shape);
  }

  static PadWidths widths(const Array& x, int axis, std::int64_t width) {
    std::vector<PadWidths::Pair> pairs(x.ndim());
    pairs[axis] = {width, width};
    return pairs;
  }

  /// Often too costly to compute again at each shift.
  Array costly(const Array& x) {
    const Array& y = other_.shape() == x.shape() ? other_ : x;
    switch (roll_(4)) {
      case 0: return tanh(sin(x) + 0.3 * y);
      case 1: return erf(x) * cos(y);
      case 2: return 0.8 * x + 0.1 * y;
      default: return x;
    }
  }

  /// A recurrence down the first axis.
  Array scanned(const Array& x, int depth) {
    const bool reverse = roll_(2) == 0;
    const std::uint64_t seed = roll_(1000);
    const auto body = [&](const Array& carry, const Array& item) {
      const Array next = 0.5 * sin(carry) + item;
      const bool mixes = item.ndim() > 0 && seed % 2 == 0;
      return std::pair(mixes ? Shifter(seed, item).step(next, depth + 2) : next, next);
    };
    const auto [last, ys] = scan(body, x[0], costly(x), {.reverse = reverse});
    return roll_(3) == 0 ? ys + mean(last) : ys;
  }

  /// A loop that closes over a computed field.
  Array looped(const Array& x, int depth) {
    const std::uint64_t seed = roll_(1000);
    const Array field = costly(x);
    const auto body = [&](const Array&, const Array& u) {
      return Shifter(seed, field).step(u * field + 0.1, depth + 1);
    };
    return fori_loop(0, 2 + roll_(2), body, x);
  }

  Dice roll_;
  Array other_;
};

}  // namespace

Arrays shifted_arguments(std::uint64_t seed) {
  const Shape shape =
      std::array<Shape, 5>{{{3000}, {2051}, {400, 9}, {130, 64}, {6, 700}}}.at(seed / 2 % 5);
  return {noise(seed, shape), noise(seed + 1, shape), noise(seed + 2, {})};
}

Function shifted_program(std::uint64_t seed) {
  const auto forward = [seed](const Array& x, const Array& other, const Array& scale) {
    Shifter shifter(seed, other);
    Array y = x * (1 + scale);
    for (std::uint64_t k = 0; k < 2 + seed % 7; ++k) y = shifter.step(y, 0);
    return Arrays{shifter.total(y)};
  };
  const Function in_all = [forward](const Arrays& in) { return forward(in[0], in[1], in[2]); };
  if (seed % 2 == 0) return in_all;
  if (seed % 4 == 1) return with_gradient(in_all);
  return [forward](const Arrays& in) {
    return with_gradient([&](const Arrays& scale) { return forward(in[0], in[1], scale[0]); })(
        {in[2]});
  };
}

Array random_stencil(std::uint64_t seed, const Array& x, const Array& other) {
  Shifter shifter(seed, other);
  Array y = x;
  for (std::uint64_t k = 0; k <= seed % 3; ++k) y = shifter.stencil(y);
  return y;
}

}  // namespace weir::test

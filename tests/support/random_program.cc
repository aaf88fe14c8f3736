#include "tests/support/random_program.h"

#include <array>

#include "tests/support/dice.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

constexpr std::int64_t most_elements = 12'000;

/// Each statement draws at most one random number, because the order of evaluation within a
/// statement depends on the compiler.
class Generator {
 public:
  Generator(std::uint64_t seed, Arrays pool) : roll_(seed), pool_(std::move(pool)) {}

  Arrays run(int steps) {
    for (int step = 0; step < steps; ++step) {
      const Array x = recent();
      const Array y = x.ndim() == 0 || roll_(3) == 0 ? pointwise(x) : structural(x);
      if (y.size() > 0 && y.size() <= most_elements && y.ndim() <= 4) pool_.push_back(y);
    }
    Arrays results{pool_.back()};
    for (int extra = roll_(3); extra > 0; --extra) results.push_back(recent());
    return results;
  }

 private:
  Array recent() {
    const int most_age = roll_(3);
    return pool_[pool_.size() - 1 - std::min(roll_(std::ssize(pool_)), most_age)];
  }

  /// Another array that broadcasts with x.
  Array partner(const Array& x) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      Array y = pool_[roll_(std::ssize(pool_))];
      if (roll_(3) == 0) y = transpose(y);
      bool fits = y.ndim() <= x.ndim();
      for (int axis = -y.ndim(); axis < 0 && fits; ++axis) {
        fits = y.shape()[axis] == 1 || y.shape()[axis] == x.shape()[axis];
      }
      if (fits) return y;
    }
    return random::uniform(random::key(roll_(100)), x.shape());
  }

  Array indices(const Shape& shape, std::int64_t size) {
    return astype(floor((2 * random::uniform(random::key(roll_(100)), shape) - 1) * size), i32);
  }

  Array pointwise(const Array& x) {
    const Array y = partner(x);
    switch (roll_(9)) {
      case 0: return tanh(x) * y;
      case 1: return sin(x + y);
      case 2: return where(x > y + 0.1, sigmoid(y), cos(x));
      case 3: return x / (2 + square(y));
      case 4: return log1p(square(x)) - y;
      case 5: return maximum(x, 0.5 * y + 0.01);
      case 6: return logaddexp(x, y);
      case 7: return x + 1e-3 * reshape(arange(x.size()), x.shape());
      default: return x - y / 3;
    }
  }

  Array reduction(const Array& x, int axis) {
    const Axes axes = roll_(3) == 0 ? Axes() : Axes(axis);
    const int kind = roll_(4);
    const auto reduce = std::array<decltype(&mean), 4>{mean, logsumexp, max, min}.at(kind);
    // A ramp breaks ties, which rounding could otherwise make or unmake.
    const Array input = kind < 2 ? x : x + 1e-3 * sin(reshape(arange(x.size()), x.shape()));
    if (roll_(2) == 0) return reduce(input, axes, KeepDims::no);
    return tanh(x - reduce(input, axes, keepdims));
  }

  Array product(const Array& x) {
    const Array y = pool_[roll_(std::ssize(pool_))];
    const std::int64_t depth = x.shape()[-1];
    if (y.ndim() == 2 && y.shape()[1] == depth &&
        x.size() / depth * y.shape()[0] <= most_elements) {
      return matmul(x, transpose(y)) / depth;
    }
    if (x.ndim() >= 2 && x.size() * x.shape()[-2] / depth <= most_elements) {
      return matmul(x, moveaxis(sin(x), -1, -2)) / depth;
    }
    return matmul(x, random::uniform(random::key(1), {depth, 1 + roll_(9)})) / depth;
  }

  Array written(const Array& x, int axis) {
    const std::int64_t size = x.shape()[axis];
    const Index where = roll_(2) == 0 ? Index(indices({1 + roll_(size)}, size))
                                      : Index(Slice{roll_(size), none, 2});
    const Array value = cos(x[on_axis(axis, where)]);
    const Array changed = value * partner(value);
    return (roll_(2) == 0 ? update : update_add)(x, on_axis(axis, where), changed, {});
  }

  /// One element of each row, or the diagonal, read or written.
  Array paired(const Array& x) {
    if (x.ndim() < 2) return x[arange(x.size() - 1, -1, -2)];
    const Array rows = arange(std::min(x.shape()[0], x.shape()[1]));
    const Array columns = roll_(2) == 0 ? rows : indices(rows.shape(), x.shape()[1]);
    return roll_(2) == 0 ? x[{rows, columns}] : update(x, {rows, columns}, 0.25);
  }

  /// A loop whose two carries change places, one of them through a small random program.
  Array looped(const Array& x) {
    const std::uint64_t seed = roll_(1000);
    const int length = 1 + roll_(3);
    const bool reverse = roll_(2) == 0;
    const Array outside = partner(x);
    const auto body = [&](const std::pair<Array, Array>& carry, const Array& item) {
      const Array made = Generator(seed, {outside, item, carry.first}).run(2)[0];
      const Array next = made.shape() == x.shape() ? made : carry.first + mean(made);
      return std::pair(std::pair(seed % 2 == 0 ? carry.second : flip(carry.second), tanh(next)),
                       made);
    };
    const Array xs =
        cos(stack(Arrays(length, x)) *
            reshape(arange(length * x.size()), stack(Arrays(length, x)).shape()) / x.size());
    const auto [last, ys] = scan(body, std::pair(x, sin(x)), xs, {.reverse = reverse});
    return std::array{last.first, last.second, ys}.at(roll_(3));
  }

  /// An array of x's shape, from a small random program.
  static Array like(std::uint64_t seed, const Arrays& pool) {
    const Array& x = pool.back();
    const Array made = Generator(seed, pool).run(2)[0];
    return tanh(made.shape() == x.shape() ? made : x + mean(made));
  }

  /// A loop whose steps work along the last axis only, so that it can be tiled along the others. It
  /// also keeps a sum. There are enough steps for checkpoints, and for blocks if the state is
  /// small.
  Array stepped(const Array& x) {
    const int length = x.size() > 1000 ? 7 : 5 + roll_(36);
    const bool reverse = roll_(2) == 0;
    const int shift = roll_(3);
    const Array outside = partner(x);
    const auto body = [&](const std::pair<Array, Array>& carry, const Array& item) {
      const Array next =
          0.7 * roll(carry.first, shift, -1) + 0.3 * sin(outside * exp(item) + carry.first);
      return std::pair(std::pair(next, 0.5 * carry.second + mean(next) + item),
                       log1p(mean(square(next))));
    };
    const auto [last, ys] = scan(body, std::pair(x, mean(outside)), sin(arange(length) + mean(x)),
                                 {.reverse = reverse});
    return std::array{last.first, x + last.second, ys}.at(roll_(3));
  }

  /// Both predicates are far from any tie, since they see only positions and fresh draws.
  Array branched(const Array& x) {
    const std::uint64_t seed = roll_(1000);
    const Array outside = partner(x);
    const auto choose = [&](const Array& draw, const Array& value) {
      return cond(
          draw < 0.5,
          [&](const Array& v) {
            return like(seed, {outside, v});
          },
          [&](const Array& v) { return seed % 2 == 0 ? v : update(v, 0, cos(v[-1])); }, value);
    };
    const auto repeat = [&](const Array& draw, const Array& value) {
      using State = std::pair<Array, Array>;
      return while_loop([](const State& s) { return s.first < 1; },
                        [&](const State& s) {
                          return State(s.first + 0.4, like(seed, {outside, s.second}));
                        },
                        State(draw * 1.3, value), {.max_steps = 3 + seed % 2 * 5})
          .second;
    };
    const auto either = [&](const Array& draw, const Array& value) {
      return (seed % 5 < 3 ? choose(draw, value) : repeat(draw, value));
    };
    const Array key = random::key(roll_(100));
    if (x.size() > 600 || x.ndim() > 3 || roll_(2) == 0) return either(random::uniform(key), x);
    return vmap(either)(random::uniform(key, {3}), stack({x, sin(x), x * x}));
  }

  Array structural(const Array& x) {
    const int axis = roll_(x.ndim());
    const std::int64_t size = x.shape()[axis];
    switch (roll_(27)) {
      case 0: return moveaxis(x, axis, roll_(x.ndim()));
      case 1: return reshape(x, {-1, size});
      case 2: return roll_(2) == 0 ? reshape(x, {-1}) : flip(x, axis);
      case 3: return x[on_axis(axis, Slice{roll_(2), none, 1 + axis})];
      case 4: return concatenate({sin(x), x}, axis);
      case 5:
        return x.size() > 300 ? x : take(x, indices({most_elements / x.size(), size}, size), axis);
      case 6: return x[on_axis(axis, indices({size}, size))];
      case 7: return cumsum(x, axis) / size;
      case 8:
      case 9: return product(x);
      case 10: return written(x, axis);
      case 11: return x.size() > 100 ? x : x[{ellipsis, newaxis}] * tanh(reshape(x, {-1}));
      case 12: {
        const std::uint64_t seed = roll_(1000);
        const auto inner = [seed](const Array& item) { return Generator(seed, {item}).run(2)[0]; };
        return x.size() > 3000 || size > 40 ? x : vmap(inner, {.in_axes = {axis}})(x);
      }
      case 13: return size < 2 ? x : diff(tanh(x), axis);
      case 14: return paired(x);
      case 15:
      case 16: return x.size() > 3000 ? x : looped(x);
      case 17: return roll(sin(x), roll_(7) - 3, axis);
      case 18:
      case 19: return x.size() > 3000 ? x : stepped(x);
      case 20:
      case 21:
      case 22: return x.size() > 3000 ? x : branched(x);
      default: return reduction(x, axis);
    }
  }

  Dice roll_;
  Arrays pool_;
};

}  // namespace

Arrays random_arguments(std::uint64_t seed) {
  Dice roll(~seed);
  const std::int64_t m = std::array{3, 17, 64, 101, 600}.at(roll(5));
  const std::int64_t n = m > 101 ? 1 + roll(12) : std::array{1, 5, 17, 64, 101}.at(roll(5));
  Arrays arguments{noise(seed, {n}), noise(seed + 1, {m, 1}), noise(seed + 2, {m, n})};
  switch (roll(5)) {
    case 0: arguments.push_back(transpose(noise(seed + 3, {n, m}))); break;
    case 1: arguments.push_back(astype(noise(seed + 3, {m, n}, f32), f64)); break;
    case 2: arguments.push_back(flip(noise(seed + 3, {m, n}))); break;
    default: arguments.push_back(noise(seed + 3, {m, n}));
  }
  return arguments;
}

Function random_program(std::uint64_t seed) {
  const Function forward = [seed](const Arrays& arguments) {
    return Generator(seed, arguments).run(3 + static_cast<int>(seed % 11));
  };
  return seed % 2 == 0 ? forward : with_gradient(forward);
}

Function with_gradient(const Function& forward) {
  return [forward](const Arrays& arguments) {
    const auto loss = [&](const Arrays& inputs) {
      Array total = 0.0;
      for (const Array& result : forward(inputs)) total = total + sum(sin(result));
      return total;
    };
    auto [value, gradient] = value_and_grad(loss)(arguments);
    gradient.push_back(value);
    return gradient;
  };
}

}  // namespace weir::test

// Times loops with small states, and their gradients, beside the same loops written by hand.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "weir/weir.h"

namespace {

namespace w = weir;
using w::Array;
using Numbers = std::vector<double>;
using Matrix = std::array<double, 9>;

constexpr int steps = 10'000;
constexpr std::size_t links = 60;

/// The sum of m after the steps m = m a + a.
Array matrices(const Array& a) {
  const auto step = [&](const Array& /*i*/, const Array& m) { return w::matmul(m, a) + a; };
  return w::sum(w::fori_loop(0, steps, step, a));
}

/// The value, and then the gradient if it is asked for.
Numbers matrices_by_hand(const Numbers& given, bool gradient) {
  static std::vector<Matrix> tape(steps);
  Matrix a{};
  std::copy_n(given.begin(), a.size(), a.begin());
  Matrix m = a;
  for (int t = 0; t < steps; ++t) {
    if (gradient) tape[t] = m;
    Matrix next = a;
#pragma GCC unroll 27
    for (int n = 0; n < 27; ++n) next[n / 3] += m[n / 9 * 3 + n % 3] * a[n % 3 * 3 + n / 3 % 3];
    m = next;
  }
  Numbers results{std::accumulate(m.begin(), m.end(), 0.0)};
  if (!gradient) return results;
  Matrix da{};
  Matrix dm{1, 1, 1, 1, 1, 1, 1, 1, 1};
  for (int t = steps - 1; t >= 0; --t) {
    Matrix before{};
#pragma GCC unroll 27
    for (int n = 0; n < 27; ++n) {
      before[n / 9 * 3 + n % 3] += dm[n / 3] * a[n % 3 * 3 + n / 3 % 3];
      da[n % 3 * 3 + n / 3 % 3] += tape[t][n / 9 * 3 + n % 3] * dm[n / 3];
    }
    for (int k = 0; k < 9; ++k) da[k] += dm[k];
    dm = before;
  }
  for (int k = 0; k < 9; ++k) results.push_back(da[k] + dm[k]);
  return results;
}

/// A ring of scalars, each a carry of its own.
Array scalars(const Array& p) {
  const auto step = [&](const Array& /*i*/, const std::vector<Array>& x) {
    std::vector<Array> next(links);
    for (std::size_t k = 0; k < links; ++k) next[k] = p[0] * x[k] + p[1] * x[(k + 1) % links];
    return next;
  };
  std::vector<Array> first(links);
  for (std::size_t k = 0; k < links; ++k) first[k] = static_cast<double>(k);
  return w::fori_loop(0, steps, step, first)[0];
}

Numbers scalars_by_hand(const Numbers& p, bool gradient) {
  using Ring = std::array<double, links + 1>;  // With room for a neighbour past either end.
  static std::vector<Ring> tape(steps);
  const double own = p[0];
  const double other = p[1];
  Ring x{};
  std::iota(x.begin(), x.end(), 0.0);
  for (int t = 0; t < steps; ++t) {
    x[links] = x[0];
    if (gradient) tape[t] = x;
    for (std::size_t k = 0; k < links; ++k) x[k] = own * x[k] + other * x[k + 1];
  }
  if (!gradient) return {x[0]};
  Ring dx{0, 1};
  std::array<double, 2> dp{};
  for (int t = steps - 1; t >= 0; --t) {
    dx[0] = dx[links];
    for (std::size_t k = links; k > 0; --k) {
      dp[0] += dx[k] * tape[t][k - 1];
      dp[1] += dx[k] * tape[t][k];
      dx[k] = own * dx[k] + other * dx[k - 1];
    }
  }
  return {x[0], dp[0], dp[1]};
}

template <class Run>
double nanoseconds_a_step(const Run& run) {
  Numbers times(51);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    if (!std::isfinite(run()[0])) throw std::runtime_error("a result is not finite.");
    time =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2] / steps;
}

void compare(const char* name, Array (*f)(const Array&), Numbers (*by_hand)(const Numbers&, bool),
             const Array& x) {
  const auto compiled = w::jit([f](const Array& at, bool gradient) {
    return gradient ? w::ravel(w::value_and_grad(f)(at)) : w::ravel(f(at));
  });
  for (const bool gradient : {false, true}) {
    const auto ours = [&] { return compiled(x, gradient).to_vector<double>(); };
    const auto theirs = [&] { return by_hand(x.to_vector<double>(), gradient); };
    if (!w::allclose(w::array(ours()), w::array(theirs()), {.rtol = 1e-9}))
      throw std::runtime_error("the results differ.");
    const double time = nanoseconds_a_step(ours);
    const double hand = nanoseconds_a_step(theirs);
    std::cout << std::fixed << std::setprecision(1) << name
              << (gradient ? ", gradient: " : ", value: ") << time << " ns a step, by hand " << hand
              << ", ratio " << time / hand << '\n';
  }
}

}  // namespace

int main() try {
  // Nothing decays in either, so no time goes on subnormal numbers.
  compare("3 x 3 carry", matrices, matrices_by_hand, w::full({3, 3}, 1.0 / 3));
  compare("60 scalar carries", scalars, scalars_by_hand, w::array({0.75, 0.25}));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-bench-small-states: " << error.what() << '\n';
  return 1;
}

// Counter-based random numbers, using Threefry-2x32. Keys, splits and uniform draws match JAX's bit
// for bit.
//
// A key is a u64 scalar. A draw is a pure function of the key and the element's position, so it
// does not depend on tiles or threads. Use each key once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weir/array.h"

namespace weir::random {

/// Makes a key from a seed.
[[nodiscard]] Array key(std::uint64_t seed);

/// A new key for each value of `data`, which is an integer or an array of them.
[[nodiscard]] Array fold_in(const Operand& key, const Operand& data);

/// `count` new keys, as a u64 vector.
[[nodiscard]] Array split(const Operand& key, std::int64_t count);

/// N new keys, for structured bindings.
template <std::size_t N = 2>
[[nodiscard]] std::array<Array, N> split(const Operand& key) {
  std::array<Array, N> keys;
  for (std::size_t i = 0; i < N; ++i) keys[i] = fold_in(Operand(*key, key.site()), i);
  return keys;
}

/// Draws from the uniform distribution on [0, 1).
[[nodiscard]] Array uniform(const Operand& key, const Shape& shape = {}, DType dtype = f64);

/// Draws from the uniform distribution on [low, high). The bounds are broadcast to `shape`.
[[nodiscard]] Array uniform(const Operand& key, const Shape& shape, DType dtype, const Operand& low,
                            const Operand& high);

/// Draws from the standard normal distribution.
[[nodiscard]] Array normal(const Operand& key, const Shape& shape = {}, DType dtype = f64);

/// Draws from the exponential distribution with mean 1.
[[nodiscard]] Array exponential(const Operand& key, const Shape& shape = {}, DType dtype = f64);

// Draw from the standard Laplace, logistic, Gumbel and Cauchy distributions.
[[nodiscard]] Array laplace(const Operand& key, const Shape& shape = {}, DType dtype = f64);
[[nodiscard]] Array logistic(const Operand& key, const Shape& shape = {}, DType dtype = f64);
[[nodiscard]] Array gumbel(const Operand& key, const Shape& shape = {}, DType dtype = f64);
[[nodiscard]] Array cauchy(const Operand& key, const Shape& shape = {}, DType dtype = f64);

/// Draws -1 and 1 with equal probability.
[[nodiscard]] Array rademacher(const Operand& key, const Shape& shape = {}, DType dtype = i64);

/// Draws all the bits of an unsigned type. They match JAX's.
[[nodiscard]] Array bits(const Operand& key, const Shape& shape = {}, DType dtype = u64);

/// Draws integers from `low` up to but excluding `high`. The bounds are broadcast to `shape`.
[[nodiscard]] Array randint(const Operand& key, const Shape& shape, const Operand& low,
                            const Operand& high, DType dtype = i64);

/// arange(count) in a random order.
[[nodiscard]] Array permutation(const Operand& key, std::int64_t count);

/// Returns x shuffled along an axis.
[[nodiscard]] Array permutation(const Operand& key, const Array& x, AxisIndex axis = 0);

struct ChoiceOptions {
  bool replace = true;  ///< Whether an item may be drawn more than once.
  Array p{};            ///< A vector of the items' weights, which need not add up to 1.
  int axis = 0;
};

// Draws from arange(count), or from the slices of x along an axis. `shape` takes the place of that
// axis. Throws CheckError if a weight is negative or not finite, or if too few are positive.
[[nodiscard]] Array choice(const Operand& key, std::int64_t count, const Shape& shape = {},
                           const ChoiceOptions& options = {});
[[nodiscard]] Array choice(const Operand& key, const Array& x, const Shape& shape = {},
                           const ChoiceOptions& options = {});

// In the functions below, the parameters are broadcast to `shape`, which defaults to their own
// shape. Floating-point draws are differentiable with respect to the parameters, and are NaN where
// a parameter is out of range.

/// Draws from the standard normal distribution truncated to two bounds. The bounds may lie
/// arbitrarily far in a tail, and either may be infinite.
[[nodiscard]] Array truncated_normal(const Operand& key, const Operand& low, const Operand& high,
                                     const Shape& shape = {}, DType dtype = f64);

/// Draws from the gamma distribution with shape `a` and scale 1. loggamma() returns the logarithm
/// of a draw, and does not underflow when `a` is tiny.
[[nodiscard]] Array gamma(const Operand& key, const Operand& a, const Shape& shape = {},
                          DType dtype = f64);
[[nodiscard]] Array loggamma(const Operand& key, const Operand& a, const Shape& shape = {},
                             DType dtype = f64);

/// Draws from the beta distribution, whose mean is a / (a + b).
[[nodiscard]] Array beta(const Operand& key, const Operand& a, const Operand& b,
                         const Shape& shape = {}, DType dtype = f64);

/// Draws from the Poisson distribution. A mean outside [0, 1e12] throws CheckError.
[[nodiscard]] Array poisson(const Operand& key, const Operand& mean, const Shape& shape = {},
                            DType dtype = i64);

/// Draws the i64 index of a category along an axis of `logits`, with probabilities softmax(logits).
[[nodiscard]] Array categorical(const Operand& key, const Operand& logits, AxisIndex axis = -1,
                                const Shape& shape = {});

/// True with probability p.
[[nodiscard]] Array bernoulli(const Operand& key, const Operand& p, const Shape& shape = {});

/// Draws exp(sigma z), where z is standard normal.
[[nodiscard]] Array lognormal(const Operand& key, const Operand& sigma = 1.0,
                              const Shape& shape = {}, DType dtype = f64);

// Draw from the chi-squared distribution and from Student's t, with `df` degrees of freedom.
[[nodiscard]] Array chisquare(const Operand& key, const Operand& df, const Shape& shape = {},
                              DType dtype = f64);
[[nodiscard]] Array t(const Operand& key, const Operand& df, const Shape& shape = {},
                      DType dtype = f64);

/// Draws from the Weibull distribution, which exceeds x with probability
/// exp(-(x / scale)^concentration).
[[nodiscard]] Array weibull_min(const Operand& key, const Operand& scale,
                                const Operand& concentration, const Shape& shape = {},
                                DType dtype = f64);

/// Draws from the Pareto distribution, which exceeds an x of 1 or more with probability x^-b.
[[nodiscard]] Array pareto(const Operand& key, const Operand& b, const Shape& shape = {},
                           DType dtype = f64);

/// Draws from the Rayleigh distribution, whose mode is `scale`.
[[nodiscard]] Array rayleigh(const Operand& key, const Operand& scale, const Shape& shape = {},
                             DType dtype = f64);

/// Draws the number of trials up to and including the first success. A p outside (0, 1] throws
/// CheckError.
[[nodiscard]] Array geometric(const Operand& key, const Operand& p, const Shape& shape = {},
                              DType dtype = i64);

/// Draws the number of successes in n trials. Throws CheckError unless n is a whole number from 0
/// to 2^53, and p is from 0 to 1.
[[nodiscard]] Array binomial(const Operand& key, const Operand& n, const Operand& p,
                             const Shape& shape = {}, DType dtype = i64);

// The functions below draw vectors, along a last axis that `shape` does not include.

/// Draws how many of n trials fall into each category. The weights p need not add up to 1. Throws
/// CheckError for an n that binomial() refuses, or for weights that choice() refuses.
[[nodiscard]] Array multinomial(const Operand& key, const Operand& n, const Operand& p,
                                const Shape& shape = {}, DType dtype = i64);

/// Draws vectors that add up to 1, whose mean is proportional to `alpha`.
[[nodiscard]] Array dirichlet(const Operand& key, const Operand& alpha, const Shape& shape = {},
                              DType dtype = f64);

/// Draws normal vectors. They are NaN unless `cov` is positive definite.
[[nodiscard]] Array multivariate_normal(const Operand& key, const Operand& mean, const Operand& cov,
                                        const Shape& shape = {}, DType dtype = f64);

}  // namespace weir::random

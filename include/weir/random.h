// Counter-based random numbers: Threefry-2x32, with JAX's bits for keys, splits and uniforms.
//
// A key is a u64 scalar. A draw is a pure function of the key and the element's position, so it
// does not depend on chunks or threads. Use each key once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weir/array.h"

namespace weir::random {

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

/// Uniform on [0, 1).
[[nodiscard]] Array uniform(const Operand& key, const Shape& shape = {}, DType dtype = f64);

/// Standard normal.
[[nodiscard]] Array normal(const Operand& key, const Shape& shape = {}, DType dtype = f64);

/// True with probability p.
[[nodiscard]] Array bernoulli(const Operand& key, const Operand& p, const Shape& shape = {});

}  // namespace weir::random

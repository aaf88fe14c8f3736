// Scalar roots between two points at which a function has opposite signs.
#pragma once

#include <cstdint>

#include "solvers/support/functions.h"

namespace weir::solvers {

struct Sample {
  Array x, value;
};

struct Bracket {
  Sample a, b;

  Array width() const { return abs(b.x - a.x); }

  /// The end whose value is nearer to zero.
  Sample best() const { return either(abs(a.value) < abs(b.value), a, b); }
};

/// Narrows a bracket until it is no wider than tolerance(x), or an end's value is zero or NaN, or
/// the steps run out.
Bracket narrowed(const ArrayFunction& f, const Bracket& first, const ArrayFunction& tolerance,
                 std::int64_t max_steps);

/// The root of a scalar function, with its derivatives.
Array implicit_scalar_root(const ArrayFunction& f, const Array& root);

}  // namespace weir::solvers

// What the samplers share. Each element has its own key, so its draw does not depend on how many
// attempts the other elements need.
#pragma once

#include <limits>
#include <utility>

#include <absl/functional/function_ref.h>

#include "ops/random/random_bits.h"

namespace weir::random {

using ops::Leaves;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// A key for each element of a draw. It also serves as that element's first 64 random bits.
Array keys_for(const Array& key, const Shape& shape);

/// The bits with this number in the stream of each key.
Array random_bits(const Array& keys, const Array& counter);

/// Uniform on (0, 1), so that its logarithm and its quantiles are finite.
Array open_unit(const Array& bits);

/// `shape`, or the common shape of the parameters if it is empty.
Shape shape_or(const Shape& shape, const Leaves& parameters);

/// A parameter as f64, in the shape of the draw.
Array parameter(const Array& x, const Shape& shape);

/// Applies a function of scalars to each element of arrays of one shape. Its operations are
/// attributed to the current caller.
Array for_each_element(const Leaves& arrays, absl::FunctionRef<Array(const Leaves&)> f);

/// (keys, the attempt's number, parameters) -> a value, and whether it is accepted.
using Attempt =
    absl::FunctionRef<std::pair<Array, Array>(const Array&, const Array&, const Leaves&)>;

/// Rejection sampling: the first value that is accepted. The first attempt is vectorised over all
/// elements, and only the rejected ones then loop.
Array by_rejection(const Array& keys, const Leaves& parameters, Attempt attempt);

/// Draws a count with a mean under 10 by inversion: it counts the values of the distribution
/// function that lie below a uniform draw. next(chance, k) gives the probability of k + 1 from that
/// of k. The probability beyond 48 is below the resolution of the uniform draw.
Array by_inversion(const Array& keys, const Array& chance_of_zero,
                   absl::FunctionRef<Array(const Array&, const Array&)> next);

}  // namespace weir::random

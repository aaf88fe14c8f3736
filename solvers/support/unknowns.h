// The unknowns of an equation as one array, and arithmetic on such arrays.
#pragma once

#include <vector>

#include "ops/complex/parts.h"
#include "solvers/support/functions.h"

namespace weir::solvers {

/// Throws unless there is at least one array, and all are floating-point.
void check_unknowns(const Leaves& x);

/// Converts between a list of arrays and one array with all of their elements. A single array keeps
/// its shape, and several are ravelled. f16 and bf16 become f32.
class Packing {
 public:
  enum class Complex : bool { split, kept };

  /// Complex arrays are split into their parts, unless they may be kept and all arrays are complex.
  explicit Packing(const Leaves& like, Complex complex = Complex::split);

  Array pack(const Leaves& leaves) const;

  /// The arrays in the types that they are computed in.
  Leaves unpack(const Array& x) const;

  /// The arrays in their own types.
  Leaves result(const Array& x) const;

  /// The user's f, which must return arrays like its arguments, as a function of the packed array.
  ArrayFunction packed(const FlatFunction& f, const char* what = "function's result") const;

 private:
  std::vector<core::Type> given_;
  ops::RealLeaves real_;
  std::vector<core::Type> parts_;
};

/// The user's f, whose operations are attributed to their own source lines.
template <class F>
auto as_users_code(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    const core::CallerScope users_code(core::Caller{});
    return f(arguments...);
  };
}

/// A scalar times x, in the type of x.
Array scaled(const Array& scale, const Array& x);

/// x / scale, computed in double precision and rounded to the type of x.
Array divided(const Array& x, const Array& scale);

/// The inner product, which conjugates u. It is in double precision, so that the squares of f32
/// neither overflow nor underflow.
Array inner_product(const Array& u, const Array& v);
Array real_inner_product(const Array& u, const Array& v);
inline Array squared_norm(const Array& x) { return real_inner_product(x, x); }

/// In f64. It is 0 for an empty array.
Array largest_magnitude(const Array& x);

/// Fixed pseudo-random numbers in [1, 2), which have no structure that a matrix could share.
Array irregular_like(const Array& x);

/// The relative spacing of the numbers of a real or complex type.
double epsilon_of(DType dtype);

inline bool is_double_precision(DType dtype) { return core::part_type(dtype) == f64; }

}  // namespace weir::solvers

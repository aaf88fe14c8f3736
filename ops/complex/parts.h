// Complex arithmetic as real arithmetic on the two parts, for the builders and for derivative
// rules.
//
// A traced graph keeps complex arrays whole where it only moves them: through views, scatters,
// loops and transforms. Every computation takes them apart and joins the result:
//
//   a * b   ->   complex(real(a) real(b) - imag(a) imag(b), real(a) imag(b) + imag(a) real(b))
//
// Differentiation therefore sees a function of pairs of real numbers, and needs no complex rules.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "ops/trace/builders.h"

namespace weir::ops {

// A part of a complex array, as a strong array. The part of an array that was just joined is the
// array that it was joined from.
Array real_part(const Array& z);
Array imag_part(const Array& z);

/// Joins two arrays of f32, or two of f64, which are broadcast.
Array from_parts(const Array& real, const Array& imag);

template <class F>
Array on_each_part(const Array& z, const F& f) {
  const Array real = f(real_part(z));
  return from_parts(real, f(imag_part(z)));
}

/// The complex conjugate. A real array is its own.
Array conjugated(const Array& z);

/// The conjugate transpose of a stack of matrices.
inline Array adjoint(const Array& a) { return conjugated(swapped(a)); }

/// |z|^2 as a real array, for a real or a complex z.
Array squared_magnitude(const Array& z);

// What map(), cast() and product() do where an operand or the result is complex.
Array complex_map(core::Fn fn, const Leaves& operands, DType dtype);
Array complex_cast(const Array& x, DType dtype);
Array complex_product(const Array& a, const Array& b);

/// The elementary function of this name, such as "exp". Throws a TypeError if it has no complex
/// form.
Array complex_function(std::string_view name, const Array& z);

/// a^b for two arrays of one complex type and one shape.
Array complex_power(const Array& a, const Array& b);

/// A list of arrays in which each complex one is replaced by its two parts, for code that works on
/// real numbers alone. It can be used outside a trace too.
class RealLeaves {
 public:
  explicit RealLeaves(const Leaves& like);

  bool has_complex() const { return std::ranges::count(is_complex_, true) > 0; }

  // Arrays beyond those of `like` pass through as they are.
  Leaves split(const Leaves& leaves) const;
  Leaves joined(const Leaves& parts) const;

  /// f on parts, where f takes and returns arrays like those of `like`.
  detail::FlatFunction on_parts(const detail::FlatFunction& f) const;

 private:
  std::vector<bool> is_complex_;
};

/// Throws the TypeError of an operation that takes only real numbers.
[[noreturn]] void refuse_complex(DType dtype);

}  // namespace weir::ops

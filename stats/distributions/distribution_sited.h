// Arrays that carry the user's source line through a formula.
//
// An operation takes its source line from its first operand, so inside weir's formulas it would
// report a line of weir's. Each function here applies the operation of the same name at the line of
// a Sited argument, and returns a Sited result. `log(scale) + 1` is then written as usual, and
// errors and profiles attribute it to the user's line.
#pragma once

#include <concepts>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stats/message.h"
#include "weir/creation.h"
#include "weir/diagonals.h"
#include "weir/elementwise.h"
#include "weir/indexing.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/special.h"

namespace weir::stats::sited {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double log_two = std::numbers::ln2;

struct Sited {
  Array array;
  Site site;

  operator Operand() const { return {array, site}; }
  operator Array() const { return array; }

  const Shape& shape() const { return array.shape(); }
  Sited operator[](std::initializer_list<Index> indices) const {
    return {array[Indices(indices, site)], site};
  }
};

/// A parameter of a formula.
using In = const Sited&;

template <class... A>
concept AnySited = (std::same_as<A, Sited> || ...);

/// The first argument, with the site of the first argument that is Sited.
template <class First, class... Rest>
Sited leading(const First& first, const Rest&... rest) {
  if constexpr (std::same_as<First, Sited>) {
    return first;
  } else {
    return {Array(first), leading(rest...).site};
  }
}

#define WEIR_SITED_FUNCTION(name)                            \
  template <class First, class... Rest>                      \
    requires AnySited<First, Rest...>                        \
  Sited name(const First& first, const Rest&... rest) {      \
    const Sited x = leading(first, rest...);                 \
    return {weir::name({x.array, x.site}, rest...), x.site}; \
  }

// Both operands get the line, since a > b is recorded as b < a.
#define WEIR_SITED_OPERATOR(symbol)                                           \
  template <class A, class B>                                                 \
    requires AnySited<A, B>                                                   \
  Sited operator symbol(const A& a, const B& b) {                             \
    const Sited x = leading(a, b);                                            \
    return {weir::operator symbol({x.array, x.site}, leading(b, a)), x.site}; \
  }

WEIR_SITED_FUNCTION(abs)
WEIR_SITED_FUNCTION(any)
WEIR_SITED_FUNCTION(asin)
WEIR_SITED_FUNCTION(astype)
WEIR_SITED_FUNCTION(atan2)
WEIR_SITED_FUNCTION(betainc)
WEIR_SITED_FUNCTION(betaincc)
WEIR_SITED_FUNCTION(betainccinv)
WEIR_SITED_FUNCTION(betaincinv)
WEIR_SITED_FUNCTION(broadcast_to)
WEIR_SITED_FUNCTION(ceil)
WEIR_SITED_FUNCTION(clip)
WEIR_SITED_FUNCTION(cumsum)
WEIR_SITED_FUNCTION(diagonal)
WEIR_SITED_FUNCTION(diff)
WEIR_SITED_FUNCTION(erf)
WEIR_SITED_FUNCTION(erfinv)
WEIR_SITED_FUNCTION(exp)
WEIR_SITED_FUNCTION(expm1)
WEIR_SITED_FUNCTION(flip)
WEIR_SITED_FUNCTION(floor)
WEIR_SITED_FUNCTION(gammainc)
WEIR_SITED_FUNCTION(gammaincc)
WEIR_SITED_FUNCTION(gammainccinv)
WEIR_SITED_FUNCTION(gammaincinv)
WEIR_SITED_FUNCTION(i0)
WEIR_SITED_FUNCTION(i0e)
WEIR_SITED_FUNCTION(isfinite)
WEIR_SITED_FUNCTION(isnan)
WEIR_SITED_FUNCTION(lgamma)
WEIR_SITED_FUNCTION(log)
WEIR_SITED_FUNCTION(log1p)
WEIR_SITED_FUNCTION(log_ndtr)
WEIR_SITED_FUNCTION(log_sigmoid)
WEIR_SITED_FUNCTION(log_softmax)
WEIR_SITED_FUNCTION(logaddexp)
WEIR_SITED_FUNCTION(logsumexp)
WEIR_SITED_FUNCTION(matmul)
WEIR_SITED_FUNCTION(matrix_transpose)
WEIR_SITED_FUNCTION(max)
WEIR_SITED_FUNCTION(maximum)
WEIR_SITED_FUNCTION(minimum)
WEIR_SITED_FUNCTION(ndtri)
WEIR_SITED_FUNCTION(nextafter)
WEIR_SITED_FUNCTION(pow)
WEIR_SITED_FUNCTION(reshape)
WEIR_SITED_FUNCTION(sigmoid)
WEIR_SITED_FUNCTION(sin)
WEIR_SITED_FUNCTION(softmax)
WEIR_SITED_FUNCTION(solve_triangular)
WEIR_SITED_FUNCTION(sqrt)
WEIR_SITED_FUNCTION(square)
WEIR_SITED_FUNCTION(stop_gradient)
WEIR_SITED_FUNCTION(sum)
WEIR_SITED_FUNCTION(take)
WEIR_SITED_FUNCTION(take_along_axis)
WEIR_SITED_FUNCTION(tan)
WEIR_SITED_FUNCTION(tanh)
WEIR_SITED_FUNCTION(tril)
WEIR_SITED_FUNCTION(triu)
WEIR_SITED_FUNCTION(where)
WEIR_SITED_FUNCTION(xlog1py)
WEIR_SITED_FUNCTION(xlogy)
WEIR_SITED_OPERATOR(+)
WEIR_SITED_OPERATOR(-)
WEIR_SITED_OPERATOR(*)
WEIR_SITED_OPERATOR(/)
WEIR_SITED_OPERATOR(==)
WEIR_SITED_OPERATOR(<)
WEIR_SITED_OPERATOR(<=)
WEIR_SITED_OPERATOR(>)
WEIR_SITED_OPERATOR(>=)
WEIR_SITED_OPERATOR(&)
WEIR_SITED_OPERATOR(|)

#undef WEIR_SITED_FUNCTION
#undef WEIR_SITED_OPERATOR

inline Sited operator-(In x) { return {negative(x), x.site}; }
inline Sited operator~(In x) { return {logical_not(x), x.site}; }

/// Whether a mask holds along all of these axes.
inline Sited every(In mask, const Axes& axes = -1) { return {all(mask, axes), mask.site}; }

inline Sited concat_last_axis(In a, In b) { return {concat({a, b}, -1, a.site), a.site}; }

/// log(cumsum(exp(u))) along the last axis.
Sited log_cumulative_sum(Sited u);

inline Sited if_valid(In valid, In x) { return where(valid, x, not_a_number); }

/// Converts x to `dtype`. A C++ number that already has that type stays a weakly typed number.
inline Sited as(In x, DType dtype) { return x.array.dtype() == dtype ? x : astype(x, dtype); }

/// The result type of a formula in these arrays: the common type of the floating-point ones, or
/// else f64. C++ numbers, integers and arrays without a value are ignored.
DType float_type(const std::vector<Array>& arrays, Site site);

/// A scalar 0 that has the effect of all these arrays on float_type().
Sited promoting_like(std::vector<Array> arrays, Site site);

/// The value of a scalar, unless it is traced.
std::optional<double> known(const Array& x);

/// The array in an operand. Throws a ValueError if it has no value.
const Array& given(std::string_view who, const Operand& x);

/// What these shapes broadcast to, if they do.
std::optional<Shape> joint_shape(const std::vector<Shape>& shapes);

Shape joined(Shape front, const Shape& back);

/// `shape` without its last `count` axes.
Shape leading_axes(Shape shape, int count);

/// Throws an E that reads "model.cc:41: who: parts".
template <class E, class... Parts>
[[noreturn]] void fail(Site site, std::string_view who, const Parts&... parts) {
  throw E(message(who, ": ", parts...), site);
}

}  // namespace weir::stats::sited

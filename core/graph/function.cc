#include "core/graph/function.h"

#include <array>
#include <limits>

#include "core/array/type.h"

namespace weir::core {

const FunctionInfo& info(Fn fn) {
#define WEIR_ROW(name, arity, domain, cost) FunctionInfo{#name, arity, Domain::domain, cost},
#define WEIR_ELEMENTARY(name, cost, ...) WEIR_ROW(name, 1, floats, cost)
  static constexpr std::array table = {WEIR_FUNCTIONS(WEIR_ROW)
#include "core/graph/elementary_functions.inc"
  };
#undef WEIR_ROW
  return table[static_cast<std::size_t>(fn)];
}

bool in_domain(DType dtype, Domain domain) {
  if (is_complex(dtype)) return false;
  switch (domain) {
    case Domain::numbers: return dtype != boolean;
    case Domain::floats: return is_floating(dtype);
    case Domain::integers: return is_integer(dtype);
    case Domain::bits: return !is_floating(dtype);
    default: return true;
  }
}

std::string_view name_of(Monoid monoid) {
  switch (monoid) {
    case Monoid::sum: return "sum";
    case Monoid::max: return "max";
    case Monoid::min: return "min";
    default: return "logsumexp";
  }
}

Scalar identity(Monoid monoid, DType dtype) {
  if (is_complex(dtype)) {
    const Scalar part = identity(monoid, part_type(dtype));
    return Scalar::of_parts(part, part);
  }
  if (monoid == Monoid::sum) return Scalar::of(-0.0).as(dtype);
  // Conversion saturates, so that the infinities become an integer type's extremes.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return Scalar::of(monoid == Monoid::min ? infinity : -infinity).as(dtype);
}

DType accumulator_type(Monoid monoid, DType dtype) {
  if (is_exact(monoid)) {
    return dtype == boolean ? i32 : compute_type(dtype);
  }
  if (is_inexact(dtype)) return is_complex(dtype) ? c128 : f64;
  return is_unsigned(dtype) ? u64 : i64;
}

DType type_of_sum(DType dtype, std::int64_t terms) {
  // The roundings of this many additions in f32 come to a few units in the last place.
  constexpr std::int64_t most_in_f32 = 64;
  return terms <= 1 ? dtype : terms <= most_in_f32 ? compute_type(dtype) : result_type(dtype, f64);
}

}  // namespace weir::core

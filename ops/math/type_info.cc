// Properties of the element types: can_cast, finfo and iinfo.
#include "weir/type_info.h"

#include <cmath>

#include "core/array/type.h"
#include "core/base/caller.h"

namespace weir {

bool can_cast(DType from, DType to) {
  return to == c128 || (to == f64 && !is_complex(from)) || core::is_widening(from, to);
}

FloatInfo finfo(DType dtype, Site site) {
  const core::CallerScope scope("finfo", site);
  dtype = core::part_type(dtype);
  if (!is_floating(dtype)) core::fail<TypeError>(dtype, " is not a floating-point type.");
  const int bits = 8 * static_cast<int>(size_of(dtype));
  const int exponent_bits = dtype == f64 ? 11 : dtype == f16 ? 5 : 8;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const double eps = std::ldexp(1.0, exponent_bits + 1 - bits);
  const double largest = std::ldexp(2 - eps, bias);
  const double normal = std::ldexp(1.0, 1 - bias);
  return {bits, eps, largest, -largest, normal, normal * eps};
}

IntegerInfo iinfo(DType dtype, Site site) {
  const core::CallerScope scope("iinfo", site);
  if (!is_integer(dtype)) core::fail<TypeError>(dtype, " is not an integer type.");
  const int bits = 8 * static_cast<int>(size_of(dtype));
  const std::uint64_t all_set = ~std::uint64_t{0} >> (64 - bits);
  if (is_unsigned(dtype)) return {bits, all_set, 0};
  return {bits, all_set / 2, -static_cast<std::int64_t>(all_set / 2) - 1};
}

}  // namespace weir

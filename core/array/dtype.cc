// Implements weir/dtype.h: the names of element types, and the promotion rules.
#include "weir/dtype.h"

#include <ostream>

#include "core/array/type.h"
#include "core/base/caller.h"

namespace weir {

std::string_view name_of(DType dtype) { return detail::traits_of(dtype).name; }

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }

DType result_type(DType a, DType b) {
  if (is_complex(a) || is_complex(b))
    return core::complex_type(result_type(core::part_type(a), core::part_type(b)));
  const bool floating = is_floating(a) || is_floating(b);
  for (const DType to : {a, b, i32, i64, f32, f64}) {
    if (core::is_widening(a, to) && core::is_widening(b, to) && is_floating(to) == floating) {
      return to;
    }
  }
  if (floating) return f64;
  core::fail<TypeError>("no integer type holds both ", a, " and ", b, ". Convert one with astype.");
}

namespace core {

bool is_widening(DType from, DType to) {
  if (from == to || from == boolean) return true;
  if (is_complex(to)) return is_widening(part_type(from), part_type(to));
  if (is_complex(from)) return false;
  if (size_of(to) <= size_of(from)) return false;
  return is_floating(to) || (is_integer(from) && (is_unsigned(from) || !is_unsigned(to)));
}

void check_convertible(DType from, DType to) {
  if (!is_complex(from) || is_complex(to) || to == boolean) return;
  fail<TypeError>("a real value is needed here, and ", from, " would lose its imaginary part as ",
                  to, ". Take its real, imag or abs first.");
}

DType compute_type(DType dtype) {
  if (dtype == i8 || dtype == u8) return i32;
  return dtype == f16 || dtype == bf16 ? f32 : dtype;
}

Layout Layout::as_real() const {
  if (!is_complex(stored)) return *this;
  Layout pairs{part_type(stored), {}, 2 * offset};
  for (const std::int64_t stride : strides) pairs.strides.push_back(2 * stride);
  pairs.strides.push_back(1);
  return pairs;
}

std::ostream& operator<<(std::ostream& out, const Type& type) {
  return out << type.dtype << type.shape;
}

}  // namespace core
}  // namespace weir

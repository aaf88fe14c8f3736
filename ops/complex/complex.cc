// Joining complex numbers and taking them apart.
#include "weir/complex.h"

#include "ops/complex/parts.h"
#include "ops/math/formula.h"
#include "ops/trace/call.h"

namespace weir {

Array make_complex(const Operand& real, const Operand& imag) {
  return ops::call("make_complex", real, imag,
                   [&] { return ops::in_floats(*real, *imag, ops::from_parts); });
}

Array real(const Operand& z) {
  return ops::call_by_types("real", {&z}, [&] {
    return is_complex(z->dtype()) ? ops::with_weakness(ops::real_part(*z), ops::is_weak(*z)) : *z;
  });
}

Array imag(const Operand& z) {
  return ops::call("imag", z, [&] {
    const Array part =
        is_complex(z->dtype()) ? ops::imag_part(*z) : ops::constant(0, ops::type_of(*z));
    return ops::with_weakness(part, ops::is_weak(*z));
  });
}

Array conj(const Operand& z) {
  return ops::call_by_types(
      "conj", {&z}, [&] { return ops::with_weakness(ops::conjugated(*z), ops::is_weak(*z)); });
}

Array angle(const Operand& z) {
  return ops::call("angle", z, [&] { return atan2(imag(*z), real(*z)); });
}

}  // namespace weir

// Conversions between f32 and the 16-bit formats. D is a tag of float; pointers need no alignment.
//
// Widening is exact. Narrowing rounds once, to nearest even, and keeps a NaN a NaN.
#if defined(WEIR_MATH_NARROW_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_MATH_NARROW_INL_H_
#undef WEIR_MATH_NARROW_INL_H_
#else
#define WEIR_MATH_NARROW_INL_H_
#endif

#include <cstdint>

#include "backends/cpu/targets.h"

#include <hwy/highway.h>

#include "backends/cpu/math/common-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

namespace detail {

template <class D>
using HalfBits = hn::Vec<hn::Rebind<uint16_t, D>>;

// Adds what makes dropping the lowest `dropped` bits round to nearest even: just under a half, or
// a half if the lowest bit kept is odd. A carry runs into the exponent, as it should.
template <int dropped, class D, class U>
HWY_INLINE U AddRoundingBias(D, U bits) {
  const hn::RebindToUnsigned<D> du;
  const U odd = hn::And(hn::ShiftRight<dropped>(bits), hn::Set(du, 1));
  return bits + hn::Set(du, (1u << (dropped - 1)) - 1) + odd;
}

// For lanes below 2^16.
template <class D, class U>
HWY_INLINE HalfBits<D> Pack(D, U bits) {
  return hn::DemoteTo(hn::Rebind<uint16_t, D>(), hn::BitCast(hn::RebindToSigned<D>(), bits));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)

template <class D>
HWY_INLINE hn::Vec<D> WidenF16(D d, HalfBits<D> half) {
  return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), half));
}

template <class D, class V>
HWY_INLINE HalfBits<D> NarrowF16(D, V x) {
  return hn::BitCast(hn::Rebind<uint16_t, D>(), hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), x));
}

#else  // Highway's emulation of f16 truncates, and has neither infinity nor NaN.

// The difference between the exponent biases, in f32's exponent field.
inline constexpr uint32_t f16_rebias = (127 - 15) << 23;

template <class D>
HWY_INLINE hn::Vec<D> WidenF16(D d, HalfBits<D> half) {
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::PromoteTo(du, half);
  const auto moved = hn::ShiftLeft<13>(hn::And(bits, hn::Set(du, 0x7FFF)));
  const auto normal = hn::BitCast(d, moved + hn::Set(du, f16_rebias));
  // Read as a normal number, a subnormal 2^-14 f is 2^-15 (1 + f).
  const auto smallest = Constant(d, 0x1p-14);
  const auto finite = hn::IfThenElse(normal < smallest, normal + normal - smallest, normal);
  const auto special = hn::IfThenElseZero(normal >= Constant(d, 0x1p16), Constant(d, infinity));
  return hn::Or(hn::Or(finite, special), SignOf(d, hn::BitCast(d, hn::ShiftLeft<16>(bits))));
}

template <class D, class V>
HWY_INLINE HalfBits<D> NarrowF16(D d, V x) {
  const hn::RebindToUnsigned<D> du;
  const V a = MinOrSecond(Magnitude(d, x), Constant(d, 0x1p16));  // 2^16 encodes as infinity.
  const auto normal =
      hn::ShiftRight<13>(AddRoundingBias<13>(d, Bits(d, a) - hn::Set(du, f16_rebias)));
  // Above 1/2, f32 has the spacing of f16's subnormals, so the addition does the rounding.
  const V half = Constant(d, 0.5);
  const auto subnormal = Bits(d, a + half) - Bits(d, half);
  const auto bits = hn::IfThenElse(hn::RebindMask(du, a < Constant(d, 0x1p-14)), subnormal, normal);
  const auto quiet = hn::IfThenElseZero(hn::RebindMask(du, hn::IsNaN(x)), hn::Set(du, 0x200));
  return Pack(d, hn::Or(hn::Or(bits, quiet), hn::ShiftRight<16>(Bits(d, SignOf(d, x)))));
}

#endif

}  // namespace detail

template <class D>
HWY_INLINE hn::Vec<D> LoadBf16(D d, const uint16_t* from) {
  const auto half = hn::LoadU(hn::Rebind<uint16_t, D>(), from);
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), half)));
}

template <class D>
HWY_INLINE hn::Vec<D> LoadF16(D d, const uint16_t* from) {
  return detail::WidenF16(d, hn::LoadU(hn::Rebind<uint16_t, D>(), from));
}

// The f32 value of the nearest f16.
template <class D, class V>
HWY_INLINE V RoundF16(D d, V x) {
  return detail::WidenF16(d, detail::NarrowF16(d, x));
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif

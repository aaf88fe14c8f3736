// Precompiled kernels for the operations of the IR. A mask has all the bits of its lane set.
#include "backends/cpu/precompiled/precompiled.h"
#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/precompiled/operations.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/math/narrow-inl.h"
#include "backends/cpu/precompiled/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

using codegen::Op;

template <class D, class V>
HWY_INLINE V modulo_width(D d, V count) {
  return hn::And(count, hn::Set(d, 8 * sizeof(hn::TFromD<D>) - 1));
}

WEIR_LANE_OP(Add, (V a, V b), hn::Add(a, b));
WEIR_LANE_OP(Subtract, (V a, V b), hn::Sub(a, b));
WEIR_LANE_OP(Multiply, (V a, V b), hn::Mul(a, b));
WEIR_LANE_OP(Divide, (V a, V b), hn::Div(a, b));
WEIR_LANE_OP(Sqrt, (V x), hn::Sqrt(x));
WEIR_LANE_OP(Floor, (V x), hn::CopySign(hn::Floor(x), x));
WEIR_LANE_OP(RoundF16, (V x), math::RoundF16(d, x));
WEIR_LANE_OP(Lesser, (V a, V b), math::detail::MinOrSecond(a, b));
WEIR_LANE_OP(Greater, (V a, V b), math::detail::MaxOrSecond(a, b));
WEIR_LANE_OP(And, (V a, V b), hn::And(a, b));
WEIR_LANE_OP(Or, (V a, V b), hn::Or(a, b));
WEIR_LANE_OP(Xor, (V a, V b), hn::Xor(a, b));
WEIR_LANE_OP(ShiftLeft, (V x, V count), hn::Shl(x, modulo_width(d, count)));
WEIR_LANE_OP(ShiftRight, (V x, V count), hn::Shr(x, modulo_width(d, count)));
WEIR_LANE_OP(Equal, (V a, V b), hn::VecFromMask(d, hn::Eq(a, b)));
WEIR_LANE_OP(NotEqual, (V a, V b), hn::VecFromMask(d, hn::Not(hn::Eq(a, b))));
WEIR_LANE_OP(Less, (V a, V b), hn::VecFromMask(d, hn::Lt(a, b)));
WEIR_LANE_OP(NotLess, (V a, V b), hn::VecFromMask(d, hn::Not(hn::Lt(a, b))));
WEIR_LANE_OP(NotGreater, (V a, V b), hn::VecFromMask(d, hn::Not(hn::Lt(b, a))));
WEIR_LANE_OP(LessEqual, (V a, V b), hn::VecFromMask(d, hn::Le(a, b)));
WEIR_LANE_OP(EqualOrNan, (V a, V b),
             hn::VecFromMask(d, hn::Not(hn::Or(hn::Lt(a, b), hn::Lt(b, a)))));
WEIR_LANE_OP(Select, (V mask, V a, V b), hn::Or(hn::And(mask, a), hn::AndNot(mask, b)));

/// What does not depend on the sign is done unsigned, where overflow is defined.
template <class T, class Bits>
PrecompiledKernel for_type(Op op) {
  constexpr bool is_float = std::is_floating_point_v<T>;
  using Wrapping = std::conditional_t<is_float, T, Bits>;
  switch (op) {
    case Op::add: return lanewise<Add, Wrapping>;
    case Op::subtract: return lanewise<Subtract, Wrapping>;
    case Op::multiply: return lanewise<Multiply, Wrapping>;
    case Op::round_f16: return lanewise<RoundF16, float>;
    case Op::bit_and: return lanewise<And, Bits>;
    case Op::bit_or: return lanewise<Or, Bits>;
    case Op::bit_xor: return lanewise<Xor, Bits>;
    case Op::shift_left: return lanewise<ShiftLeft, Bits>;
    case Op::equal: return lanewise<Equal, Wrapping>;
    case Op::not_equal: return lanewise<NotEqual, Wrapping>;
    case Op::less: return lanewise<Less, T>;
    case Op::less_equal: return lanewise<std::conditional_t<is_float, LessEqual, NotGreater>, T>;
    case Op::outside: return lanewise<NotLess, Bits>;
    case Op::select: return lanewise<Select, Bits>;
    default: break;
  }
  if constexpr (is_float) {
    switch (op) {
      case Op::divide: return lanewise<Divide, T>;
      case Op::sqrt: return lanewise<Sqrt, T>;
      case Op::floor: return lanewise<Floor, T>;
      case Op::lesser: return lanewise<Lesser, T>;
      case Op::greater: return lanewise<Greater, T>;
      default: return lanewise<EqualOrNan, T>;
    }
  } else {
    return lanewise<ShiftRight, T>;
  }
}

}  // namespace

int vector_bytes() {
  return static_cast<int>(std::max<std::size_t>(hn::Lanes(Tag<float>{}) * 4, 8));
}

PrecompiledKernel find_operation(Op op, DType type) {
  switch (type) {
    case f32: return for_type<float, std::uint32_t>(op);
    case f64: return for_type<double, std::uint64_t>(op);
    case i32: return for_type<std::int32_t, std::uint32_t>(op);
    case u32: return for_type<std::uint32_t, std::uint32_t>(op);
    case i64: return for_type<std::int64_t, std::uint64_t>(op);
    default: return for_type<std::uint64_t, std::uint64_t>(op);
  }
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {

HWY_EXPORT(find_operation);
HWY_EXPORT(vector_bytes);

int precompiled_vector_bytes() { return HWY_DYNAMIC_DISPATCH(vector_bytes)(); }

PrecompiledKernel operation_kernel(codegen::Op op, DType type) {
  return HWY_DYNAMIC_DISPATCH(find_operation)(op, type);
}

}  // namespace weir::cpu_backend
#endif

// The operations that work on each lane by itself.
#include <utility>

#include "backends/cpu/x86/vector_encoder.h"
#include "core/base/caller.h"

namespace weir::cpu_backend {

using codegen::Op;

// The form of an instruction for lanes of 64 bits or of 32, which `is_long` chooses between.
#define WEIR_FLOATS(name, ...) (is_long ? name##d(__VA_ARGS__) : name##s(__VA_ARGS__))
#define WEIR_INTEGERS(name, ...) (is_long ? name##q(__VA_ARGS__) : name##d(__VA_ARGS__))

std::uint8_t VectorEncoder::float_predicate(Op op, bool wanted) {
  enum Predicate : std::uint8_t { eq_oq = 0, lt_os = 1, le_os = 2, negated = 4, eq_uq = 8 };
  const int predicate = op == Op::less           ? lt_os
                        : op == Op::less_equal   ? le_os
                        : op == Op::equal_or_nan ? eq_uq
                                                 : eq_oq;
  return static_cast<std::uint8_t>(wanted == (op == Op::not_equal) ? predicate ^ negated
                                                                   : predicate);
}

void VectorEncoder::encode_vector(Value at) {
  const codegen::Instruction& instruction = function()[at];
  const Op op = instruction.op;
  if (op == Op::store) return store_lanes(instruction);
  if (op == Op::constant) return move({home(at), {}, at});  // One with no home stays in memory.
  auto [a, b, unused] = instruction.in;
  // Only the second operand may be in memory.
  if (commutes(op) && !has_register(a) && has_register(b)) std::swap(a, b);
  const Xmm to = float_target(at);
  switch (op) {
    case Op::load: load_lanes(instruction, to); break;
    case Op::broadcast: broadcast_scalar(a, to); break;
    case Op::shuffle: shuffle_lanes(instruction, to); break;
    case Op::select: select_lanes(instruction, to); break;
    case Op::convert: convert_lanes(instruction, to); break;
    case Op::shift_left:
    case Op::shift_right: shift_lanes(instruction, to); break;
    case Op::bit_and: vandps(to, in_register(a, xmm15), source(b)); break;
    case Op::bit_or: vorps(to, in_register(a, xmm15), source(b)); break;
    case Op::bit_xor: vxorps(to, in_register(a, xmm15), source(b)); break;
    default:
      is_comparison(op)               ? compare_lanes(instruction, to)
      : is_floating(instruction.type) ? float_operation(instruction, to, a, b)
                                      : integer_operation(instruction, to, a, b);
  }
  give(at, to);
}

void VectorEncoder::float_operation(const codegen::Instruction& instruction, const Xmm& to, Value a,
                                    Value b) {
  const bool is_long = instruction.type == f64;
  const Xmm first = in_register(a, xmm15);
  switch (instruction.op) {
    case Op::add: return WEIR_FLOATS(vaddp, to, first, source(b));
    case Op::subtract: return WEIR_FLOATS(vsubp, to, first, source(b));
    case Op::multiply: return WEIR_FLOATS(vmulp, to, first, source(b));
    case Op::divide: return WEIR_FLOATS(vdivp, to, first, source(b));
    case Op::lesser: return WEIR_FLOATS(vminp, to, first, source(b));
    case Op::greater: return WEIR_FLOATS(vmaxp, to, first, source(b));
    case Op::sqrt: return WEIR_FLOATS(vsqrtp, to, first);
    case Op::floor:
      return has_avx512() ? WEIR_FLOATS(vrndscalep, to, first, round_down_quietly)
                          : WEIR_FLOATS(vroundp, to, first, round_down_quietly);
    case Op::round_f16:
      vcvtps2ph(part_of(xmm15, register_bytes() / 2), first, 0);
      return vcvtph2ps(to, part_of(xmm15, register_bytes() / 2));
    default: core::broken("each operation on vectors of floats has an encoding");
  }
}

void VectorEncoder::integer_operation(const codegen::Instruction& instruction, const Xmm& to,
                                      Value a, Value b) {
  const bool is_long = size_of(instruction.type) == 8;
  if (instruction.op == Op::multiply && is_long && !has_avx512()) return multiply_long(to, a, b);
  const Xmm first = in_register(a, xmm15);
  switch (instruction.op) {
    case Op::add: return WEIR_INTEGERS(vpadd, to, first, source(b));
    case Op::subtract: return WEIR_INTEGERS(vpsub, to, first, source(b));
    case Op::multiply: return WEIR_INTEGERS(vpmull, to, first, source(b));
    default: core::broken("each operation on vectors of integers has an encoding");
  }
}

/// AVX2 multiplies only the low halves of long lanes, so this adds up three such products.
void VectorEncoder::multiply_long(const Xmm& to, Value a, Value b) {
  constexpr int swap_halves = 0xb1;
  vpshufd(ymm14, source(a), swap_halves);
  vpmuludq(ymm14, ymm14, source(b));
  if (!is_constant(b) || function()[b].pattern != codegen::no_pattern ||
      function()[b].immediate >> 32 != 0) {
    vpshufd(ymm15, source(b), swap_halves);
    vpmuludq(ymm15, ymm15, source(a));
    vpaddq(ymm14, ymm14, ymm15);
  }
  vpsllq(ymm14, ymm14, 32);
  vpmuludq(ymm15, in_register(a, xmm15), source(b));
  vpaddq(to, ymm14, ymm15);
}

void VectorEncoder::shift_lanes(const codegen::Instruction& instruction, const Xmm& to) {
  const auto [x, count, unused] = instruction.in;
  const auto size = static_cast<int>(size_of(instruction.type));
  const bool is_long = size == 8;
  const bool is_left = instruction.op == Op::shift_left;
  const bool keeps_sign = !is_left && (instruction.type == i32 || instruction.type == i64);
  const Xmm counts = whole(xmm14);
  if (keeps_sign && is_long && !has_avx512()) {
    // AVX2 lacks this shift. A negative lane is inverted before and after one that fills with
    // zeros.
    vandps(counts, in_register(count, xmm14), repeated(8, 63));
    vmovaps(ptr[spare_slots()], counts);
    vxorps(ymm14, ymm14, ymm14);
    vpcmpgtq(ymm14, ymm14, source(x));
    vxorps(ymm15, ymm14, source(x));
    vpsrlvq(ymm15, ymm15, ptr[spare_slots()]);
    return vxorps(to, ymm15, ymm14);
  }
  const Xmm first = in_register(x, xmm15);
  if (is_constant(count) && function()[count].pattern == codegen::no_pattern) {
    const auto bits = static_cast<std::uint8_t>(function()[count].immediate & (8 * size - 1));
    return is_left      ? WEIR_INTEGERS(vpsll, to, first, bits)
           : keeps_sign ? WEIR_INTEGERS(vpsra, to, first, bits)
                        : WEIR_INTEGERS(vpsrl, to, first, bits);
  }
  vandps(counts, in_register(count, xmm14), repeated(size, 8 * size - 1));
  is_left      ? WEIR_INTEGERS(vpsllv, to, first, counts)
  : keeps_sign ? WEIR_INTEGERS(vpsrav, to, first, counts)
               : WEIR_INTEGERS(vpsrlv, to, first, counts);
}

void VectorEncoder::compare_into_k1(const codegen::Instruction& comparison) {
  enum Predicate : std::uint8_t {
    equal = 0,
    less = 1,
    less_equal = 2,
    not_equal = 4,
    not_less = 5
  };
  const auto [a, b, unused] = comparison.in;
  const Op op = comparison.op;
  const bool is_long = size_of(comparison.stored) == 8;
  const Xmm first = in_register(a, xmm15);
  if (is_floating(comparison.stored))
    return WEIR_FLOATS(vcmpp, k1, first, source(b), float_predicate(op));
  const Predicate predicate = op == Op::equal        ? equal
                              : op == Op::not_equal  ? not_equal
                              : op == Op::less       ? less
                              : op == Op::less_equal ? less_equal
                                                     : not_less;
  is_unsigned(comparison.stored) || op == Op::outside
      ? WEIR_INTEGERS(vpcmpu, k1, first, source(b), predicate)
      : WEIR_INTEGERS(vpcmp, k1, first, source(b), predicate);
}

/// For integers AVX2 has only "equal" and a signed "greater".
void VectorEncoder::compare_lanes(const codegen::Instruction& comparison, const Xmm& to) {
  auto [a, b, unused] = comparison.in;
  const Op op = comparison.op;
  const auto size = static_cast<int>(size_of(comparison.stored));
  const bool is_long = size == 8;
  if (has_avx512()) {
    compare_into_k1(comparison);
    return WEIR_INTEGERS(vpmovm2, to, k1);
  }
  if (is_floating(comparison.stored))
    return WEIR_FLOATS(vcmpp, to, in_register(a, xmm15), source(b), float_predicate(op));
  if (op == Op::less || op == Op::outside) std::swap(a, b);
  if (op == Op::equal || op == Op::not_equal) {
    WEIR_INTEGERS(vpcmpeq, to, in_register(a, xmm15), source(b));
  } else if (is_unsigned(comparison.stored) || op == Op::outside) {
    const Xbyak::Address sign = repeated(size, codegen::Word{1} << (8 * size - 1));
    vxorps(ymm14, in_register(a, xmm14), sign);
    vxorps(ymm15, in_register(b, xmm15), sign);
    WEIR_INTEGERS(vpcmpgt, to, ymm14, ymm15);
  } else {
    WEIR_INTEGERS(vpcmpgt, to, in_register(a, xmm15), source(b));
  }
  if (op != Op::equal && op != Op::less) vxorps(to, to, repeated(8, ~codegen::Word{0}));
}

void VectorEncoder::load_k1(Value mask, bool is_long) {
  if (is_folded(mask)) return compare_into_k1(function()[mask]);
  const Xmm lanes = in_register(mask, xmm15);
  is_long ? vpmovq2m(k1, lanes) : vpmovd2m(k1, lanes);
}

void VectorEncoder::test_any(Value any) {
  const codegen::Instruction& instruction = function()[any];
  const bool is_long = size_of(instruction.stored) == 8;
  if (has_avx512()) {
    load_k1(instruction.in[0], is_long);
    kmovw(eax, k1);
  } else {
    WEIR_FLOATS(vmovmskp, eax, in_register(instruction.in[0], xmm15));
  }
  test(eax, (1U << instruction.immediate) - 1);
}

void VectorEncoder::select_lanes(const codegen::Instruction& select, const Xmm& to) {
  const auto [mask, then, otherwise] = select.in;
  const bool is_long = size_of(select.type) == 8;
  if (has_avx512()) {
    load_k1(mask, is_long);
    return WEIR_FLOATS(vblendmp, to | k1, in_register(otherwise, xmm15), source(then));
  }
  const auto is_zero = [&](Value x) {
    return is_constant(x) && function()[x].pattern == codegen::no_pattern &&
           function()[x].immediate == 0;
  };
  const Xmm lanes = in_register(mask, xmm14);
  if (is_zero(otherwise)) return vandps(to, lanes, source(then));
  if (is_zero(then)) return vandnps(to, lanes, source(otherwise));
  vblendvps(to, in_register(otherwise, xmm15), source(then), lanes);
}

/// A conversion that widens reads the low half of a register, and one that narrows writes it.
void VectorEncoder::convert_lanes(const codegen::Instruction& conversion, const Xmm& to) {
  const DType from = conversion.stored;
  const DType type = conversion.type;
  const Xmm x = in_register(conversion.in[0], xmm15);
  const auto half = [&](const Xmm& reg) { return part_of(reg, register_bytes() / 2); };
  if (size_of(from) == size_of(type)) return from == f32 ? vcvttps2dq(to, x) : vcvtdq2ps(to, x);
  if (from == f32) return vcvtps2pd(to, half(x));
  if (type == f64) return vcvtdq2pd(to, half(x));
  if (from == f64) return type == f32 ? vcvtpd2ps(half(to), x) : vcvttpd2dq(half(to), x);
  if (size_of(from) == 4) return from == i32 ? vpmovsxdq(to, half(x)) : vpmovzxdq(to, half(x));
  if (has_avx512()) return vpmovqd(half(to), x);
  constexpr int even_words = 0x88;
  vextractf128(xmm14, Xbyak::Ymm(x.getIdx()), 1);
  vshufps(half(to), half(x), xmm14, even_words);
}

#undef WEIR_FLOATS
#undef WEIR_INTEGERS

}  // namespace weir::cpu_backend

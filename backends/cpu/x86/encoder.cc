// Encodes a function of the code generator's IR as x86-64 machine code, for processors with AVX2 or
// AVX-512. This file has the regions, the scalars and the calls, and vector_encoder.h the rest.
// A branch that is rarely taken has its body after the function's end, so that the usual path runs
// straight on.
#include <deque>
#include <utility>

#include "backends/codegen/ir/passes.h"
#include "backends/cpu/precompiled/precompiled.h"
#include "backends/cpu/x86/vector_encoder.h"
#include "core/base/caller.h"

namespace weir::cpu_backend {
namespace {

using codegen::Op;

// The conditions on the flags, by their suffixes. Each is followed by its opposite.
#define WEIR_CONDITIONS(X) X(e) X(ne) X(l) X(ge) X(le) X(g) X(b) X(ae) X(be) X(a)

enum class Condition : std::uint8_t {
#define WEIR_ENUMERATOR(suffix) suffix,
  WEIR_CONDITIONS(WEIR_ENUMERATOR)
#undef WEIR_ENUMERATOR
};

Condition opposite(Condition condition) { return Condition(static_cast<int>(condition) ^ 1); }

// The form of a float instruction for the width of a value, as in vaddsd or vaddss.
#define WEIR_BY_WIDTH(value, name, ...) \
  (is_wide(value) ? name##d(__VA_ARGS__) : name##s(__VA_ARGS__))

class Encoder : public VectorEncoder {
 public:
  Encoder(codegen::Function split, int register_bytes)
      : VectorEncoder(std::move(split), register_bytes),
        ends_(region_ends(function())),
        has_vectors_(
            std::ranges::any_of(function().instructions, &codegen::Instruction::is_vector)) {}

  /// Returns the offset of the entry.
  std::size_t run() {
    const std::size_t entry = enter();
    push(rsi);
    push(rdx);
    mov(rbx, rdi);
    encode_range(0, function().size());
    L(exit_);
    add(rsp, 16);
    if (has_vectors_) vzeroupper();
    leave_function();
    is_rare_ = true;
    // NOLINTNEXTLINE(modernize-loop-convert): a rare branch may add others.
    for (std::size_t i = 0; i < rare_branches_.size(); ++i) {
      RareBranch& branch = rare_branches_[i];
      L(branch.start);
      encode_range(branch.first, branch.closing);
      move_updates(branch.closing);
      jmp(branch.back);
    }
    write_trampoline(trampolines_[0], 0);
    write_trampoline(trampolines_[1], has_vectors_ ? vector_registers() : float_registers);
    write_constants();
    return entry;
  }

 private:
  struct RareBranch {
    Value first;
    Value closing;
    Xbyak::Label start{};
    Xbyak::Label back{};
  };

  void encode_range(Value first, Value end) {
    for (Value at = first; at < end; ++at) {
      if (opens_region(function()[at].op)) {
        encode_region(std::exchange(at, ends_[at]));
      } else if (!is_folded(at)) {
        encode_instruction(at);
      }
    }
  }

  /// Moves leave the flags alone, so they may come between a test and its jump.
  void encode_region(Value opening) {
    const codegen::Instruction& instruction = function()[opening];
    const Value closing = ends_[opening];
    const bool is_loop = instruction.op == Op::loop;
    const Condition is_taken = is_loop ? Condition{} : test_condition(instruction.in[0]);
    Value first = opening + 1;
    for (; function()[first].op == Op::carry; ++first) {
      const Value before = function()[first].in[0];
      move({home(first), home(before), before});
    }
    Xbyak::Label label;
    if (is_loop) {
      align(16);
      L(label);
      encode_range(first, closing);
      const Condition repeats = test_condition(function()[closing].in[0]);
      move_updates(closing);
      jump_if(repeats, label);
    } else if (instruction.immediate != 0) {
      RareBranch& branch = rare_branches_.emplace_back(first, closing);
      jump_if(is_taken, branch.start);
      L(branch.back);
    } else {
      jump_if(opposite(is_taken), label);
      encode_range(first, closing);
      move_updates(closing);
      L(label);
    }
  }

  void encode_instruction(Value at) {
    const codegen::Instruction& instruction = function()[at];
    const auto [a, b, c] = instruction.in;
    if (instruction.op == Op::copy) return move({home(at), home(a), a});
    if (instruction.is_vector()) return encode_vector(at);
    if (is_comparison(instruction.op) || instruction.op == Op::any)
      return give(at, to_boolean(compare(at), integer_target(at)));
    switch (instruction.op) {
      case Op::argument:
        return move({home(at), {Home::Kind::slot, static_cast<int>(instruction.immediate)}, at});
      case Op::select:
        return is_floating(type(at)) ? select_float(at, a, b, c) : select_integer(at, a, b, c);
      case Op::convert: return convert(at, a);
      case Op::bitcast: return bitcast(at, a);
      case Op::load: return load(at);
      case Op::store: return store(at);
      case Op::call: mov(eax, instruction.immediate); return call_routine();
      case Op::leave: return jmp(exit_);
      case Op::fence:
      case Op::update: return;  // The end of the region does them all.
      default:
        return is_floating(type(at)) ? float_arithmetic(at, a, b) : integer_arithmetic(at, a, b);
    }
  }

  // ---- Conditions ----

  void jump_if(Condition condition, const Xbyak::Label& label) {
    switch (condition) {
#define WEIR_CASE(suffix) \
  case Condition::suffix: return j##suffix(label);
      WEIR_CONDITIONS(WEIR_CASE)
#undef WEIR_CASE
    }
  }

  void move_if(Condition condition, const Xbyak::Reg& to, const Xbyak::Operand& from) {
    switch (condition) {
#define WEIR_CASE(suffix) \
  case Condition::suffix: return cmov##suffix(to, from);
      WEIR_CONDITIONS(WEIR_CASE)
#undef WEIR_CASE
    }
  }

  Xbyak::Reg to_boolean(Condition condition, const Xbyak::Reg& to) {
    switch (condition) {
#define WEIR_CASE(suffix) \
  case Condition::suffix: set##suffix(al); break;
      WEIR_CONDITIONS(WEIR_CASE)
#undef WEIR_CASE
    }
    movzx(to, al);
    return to;
  }

  /// Sets the flags, and returns the condition on them under which the boolean is true.
  Condition test_condition(Value condition) {
    if (is_folded(condition) && !is_constant(condition)) return compare(condition);
    const Xbyak::Reg32e reg = in_register(condition, rax);
    test(reg, reg);
    return Condition::ne;
  }

  Condition compare(Value comparison) {
    const Op op = function()[comparison].op;
    const auto [a, b, unused] = function()[comparison].in;
    if (op == Op::any) {
      test_any(comparison);
      return Condition::ne;
    }
    if (is_floating(type(a))) return compare_floats(comparison, op, a, b);
    const Xbyak::Reg32e first = in_register(a, rax);
    with_operand(b, [&](const auto& second) { cmp(first, second); });
    const bool is_signed = type(a) == i32 || type(a) == i64;
    switch (op) {
      case Op::equal: return Condition::e;
      case Op::not_equal: return Condition::ne;
      case Op::less: return is_signed ? Condition::l : Condition::b;
      case Op::less_equal: return is_signed ? Condition::le : Condition::be;
      default: return Condition::ae;
    }
  }

  /// To ucomisd, unordered operands are both equal and below, so an order is tested as "above".
  Condition compare_floats(Value comparison, Op op, Value a, Value b) {
    if (op == Op::equal || op == Op::not_equal) {
      vmovd(eax, comparison_mask(comparison, true));
      test(eax, eax);
      return Condition::ne;
    }
    if (op != Op::equal_or_nan) std::swap(a, b);
    const Xbyak::Xmm first = in_register(a, xmm15);
    WEIR_BY_WIDTH(a, vucomis, first, source(b));
    return op == Op::less ? Condition::a : op == Op::less_equal ? Condition::ae : Condition::e;
  }

  /// Sets all the bits of the first element of xmm15 if a comparison of floats gives `wanted`.
  Xbyak::Xmm comparison_mask(Value comparison, bool wanted) {
    const auto [a, b, unused] = function()[comparison].in;
    const std::uint8_t predicate = float_predicate(function()[comparison].op, wanted);
    const Xbyak::Xmm first = in_register(a, xmm15);
    WEIR_BY_WIDTH(a, vcmps, xmm15, first, source(b), predicate);
    return xmm15;
  }

  void select_integer(Value result, Value condition, Value then, Value otherwise) {
    Condition takes_then = test_condition(condition);
    if (home(then) == home(result)) {
      std::swap(then, otherwise);
      takes_then = opposite(takes_then);
    }
    const Xbyak::Reg32e to = integer_target(result);
    load_into(to, otherwise);
    move_if(takes_then, to, source(then));
    give(result, to);
  }

  void select_float(Value result, Value condition, Value then, Value otherwise) {
    const Xbyak::Xmm to = float_target(result);
    if (!has_register(then) && !has_register(otherwise)) {
      const Condition takes_then = test_condition(condition);
      mov(rax, source(otherwise));
      move_if(takes_then, rax, source(then));
      vmovq(to, rax);
      return give(result, to);
    }
    // A blend takes its second operand where the mask is set, and only that one may be in memory.
    const bool takes_second = has_register(otherwise);
    if (!takes_second) std::swap(then, otherwise);
    if (is_folded(condition) && is_comparison(function()[condition].op) &&
        type(function()[condition].in[0]) == type(result)) {
      comparison_mask(condition, takes_second);
    } else {
      const Condition holds = test_condition(condition);
      to_boolean(takes_second ? holds : opposite(holds), eax);
      neg(rax);
      vmovq(xmm15, rax);
    }
    const Xbyak::Xmm first = in_register(otherwise, to);
    const bool is_free = to != first && to != xmm15;
    WEIR_BY_WIDTH(result, vblendvp, to, first, vector_source(then, is_free, to), xmm15);
    give(result, to);
  }

  /// A value for an instruction that reads 16 bytes. Reading those from a slot would wait until a
  /// recent store to it had finished, so the value goes through `scratch` if that is free.
  Source vector_source(Value value, bool is_free, const Xbyak::Xmm& scratch) {
    return is_free && !is_constant(value) ? Source(in_register(value, scratch)) : source(value);
  }

  // ---- Arithmetic ----

  /// Calls `emit` with an integer as an immediate if it can be one.
  template <class Emit>
  void with_operand(Value value, const Emit& emit) {
    if (const auto number = immediate(value)) return emit(static_cast<std::uint32_t>(*number));
    emit(static_cast<const Xbyak::Operand&>(source(value)));
  }

  void integer_arithmetic(Value result, Value a, Value b) {
    const Op op = function()[result].op;
    if (op == Op::divide) return divide_integers(result, a, b);
    if (op == Op::shift_left || op == Op::shift_right) return shift(result, op, a, b);
    if (commutes(op) && home(b) == home(result)) std::swap(a, b);
    const Xbyak::Reg32e to = home(b) == home(result) ? sized(rax, result) : integer_target(result);
    if (const auto factor = immediate(b); factor && op == Op::multiply) {
      imul(to, source(a), *factor);
      return give(result, to);
    }
    load_into(to, a);
    switch (op) {
      case Op::add: with_operand(b, [&](const auto& x) { add(to, x); }); break;
      case Op::subtract: with_operand(b, [&](const auto& x) { sub(to, x); }); break;
      case Op::bit_and: with_operand(b, [&](const auto& x) { and_(to, x); }); break;
      case Op::bit_or: with_operand(b, [&](const auto& x) { or_(to, x); }); break;
      case Op::bit_xor: with_operand(b, [&](const auto& x) { xor_(to, x); }); break;
      default: imul(to, source(b));
    }
    give(result, to);
  }

  void divide_integers(Value result, Value a, Value b) {
    load_into(rax, a);
    if (type(a) == i32 || type(a) == i64) {
      is_wide(a) ? cqo() : cdq();
      idiv(source(b));
    } else {
      xor_(edx, edx);
      div(source(b));
    }
    give(result, rax);
  }

  void shift(Value result, Op op, Value x, Value count) {
    const Xbyak::Reg32e to = integer_target(result);
    const bool is_signed = type(x) == i32 || type(x) == i64;
    if (const auto fixed = immediate(count)) {
      const int bits = *fixed & (to.getBit() - 1);
      load_into(to, x);
      op == Op::shift_left ? shl(to, bits) : is_signed ? sar(to, bits) : shr(to, bits);
    } else {
      const Xbyak::Reg32e bits = in_register(count, rdx);
      const Source from = source(x);
      op == Op::shift_left ? shlx(to, from, bits)
      : is_signed          ? sarx(to, from, bits)
                           : shrx(to, from, bits);
    }
    give(result, to);
  }

  void float_arithmetic(Value result, Value a, Value b) {
    // Only the second operand may be in memory.
    if (commutes(function()[result].op) && !has_register(a) && has_register(b)) std::swap(a, b);
    const Xbyak::Xmm to = float_target(result);
    const Xbyak::Xmm first = in_register(a, xmm15);
    const auto vector = [&] { return vector_source(b, first != xmm15, xmm15); };
    switch (function()[result].op) {
      case Op::add: WEIR_BY_WIDTH(a, vadds, to, first, source(b)); break;
      case Op::subtract: WEIR_BY_WIDTH(a, vsubs, to, first, source(b)); break;
      case Op::multiply: WEIR_BY_WIDTH(a, vmuls, to, first, source(b)); break;
      case Op::divide: WEIR_BY_WIDTH(a, vdivs, to, first, source(b)); break;
      case Op::lesser: WEIR_BY_WIDTH(a, vmins, to, first, source(b)); break;
      case Op::greater: WEIR_BY_WIDTH(a, vmaxs, to, first, source(b)); break;
      case Op::sqrt: WEIR_BY_WIDTH(a, vsqrts, to, first, first); break;
      case Op::floor: WEIR_BY_WIDTH(a, vrounds, to, first, first, round_down_quietly); break;
      case Op::round_f16:
        vcvtps2ph(to, first, 0);
        vcvtph2ps(to, to);
        break;
      case Op::bit_and: vandps(to, first, vector()); break;
      case Op::bit_or: vorps(to, first, vector()); break;
      case Op::bit_xor: vxorps(to, first, vector()); break;
      default: core::broken("each operation on floats has an encoding");
    }
    give(result, to);
  }

  void convert(Value result, Value x) {
    if (is_floating(type(result))) return convert_to_float(result, x);
    const Xbyak::Reg32e to = integer_target(result);
    if (is_floating(type(x))) {
      const auto truncate = [&](const auto& reg) {
        is_wide(x) ? vcvttsd2si(reg, source(x)) : vcvttss2si(reg, source(x));
      };
      is_wide(result) ? truncate(to.cvt64()) : truncate(to.cvt32());
    } else if (type(x) == i32 && is_wide(result)) {
      movsxd(to.cvt64(), source(x));
    } else if (is_wide(x) && is_wide(result)) {
      load_into(to, x);
    } else {
      mov(to.cvt32(), in_register(x, rax).cvt32());  // This clears the upper half.
    }
    give(result, to);
  }

  void convert_to_float(Value result, Value x) {
    const Xbyak::Xmm to = float_target(result);
    if (is_floating(type(x))) {
      const Xbyak::Xmm from = in_register(x, xmm15);
      is_wide(result) ? vcvtss2sd(to, from, from) : vcvtsd2ss(to, from, from);
    } else {
      vxorps(to, to, to);  // The conversion would wait for the rest of the register.
      WEIR_BY_WIDTH(result, vcvtsi2s, to, to, source(x));
    }
    give(result, to);
  }

  void bitcast(Value result, Value x) {
    if (is_floating(type(result))) {
      const Xbyak::Reg32e from = in_register(x, rax);
      vmovq(float_target(result), from.cvt64());
      give(result, float_target(result));
    } else if (is_floating(type(x))) {
      const Xbyak::Reg32e to = integer_target(result);
      const Xbyak::Xmm from = in_register(x, xmm15);
      is_wide(x) ? vmovq(to.cvt64(), from) : vmovd(to.cvt32(), from);
      give(result, to);
    } else {
      move({home(result), home(x), x});
    }
  }

  // ---- Memory and calls ----

  void load(Value result) {
    const DType stored = function()[result].stored;
    const Xbyak::RegExp at = address_of(function()[result]);
    const Xbyak::Reg32e integer = integer_target(result);
    const Xbyak::Xmm floating = is_floating(stored) ? float_target(result) : xmm15;
    switch (stored) {
      case f64:
      case f32: WEIR_BY_WIDTH(result, vmovs, floating, ptr[at]); break;
      case f16:
      case bf16:
        movzx(eax, word[at]);
        if (stored == bf16) shl(eax, 16);
        vmovd(floating, eax);
        if (stored == f16) vcvtph2ps(floating, floating);
        break;
      case boolean:
        cmp(byte[at], 0);
        to_boolean(Condition::ne, integer);
        break;
      case i8: movsx(integer, byte[at]); break;
      case u8: movzx(integer, byte[at]); break;
      default: mov(integer, ptr[at]);
    }
    is_floating(stored) ? give(result, floating) : give(result, integer);
  }

  void store(Value at) {
    const DType stored = function()[at].stored;
    const Value value = function()[at].in[2];
    const Xbyak::Address to = ptr[address_of(function()[at])];
    if (!is_floating(stored)) {
      const Xbyak::Reg32e from = in_register(value, rdx);
      return size_of(stored) == 1 ? mov(to, from.cvt8()) : mov(to, from);
    }
    const Xbyak::Xmm from = in_register(value, xmm15);
    if (stored == f16) vcvtps2ph(xmm15, from, 0);
    if (stored == bf16) vpsrld(xmm15, from, 16);
    size_of(stored) == 2 ? vpextrw(to, xmm15, 0) : WEIR_BY_WIDTH(value, vmovs, to, from);
  }

  void call_routine() {
    Trampoline& trampoline = trampolines_[is_rare_ ? 1 : 0];
    trampoline.is_used = true;
    call(trampoline.label);
  }

  struct Trampoline {
    Xbyak::Label label;
    bool is_used = false;
  };

  /// Calls the routine whose number is in eax. It keeps the integer registers, and so many others.
  void write_trampoline(Trampoline& trampoline, int kept) {
    if (!trampoline.is_used) return;
    const std::array saved = {rcx, rsi, rdi, r8, r9, r10, r11};
    const int each = has_vectors_ ? register_bytes() : 16;
    const auto bytes = static_cast<std::uint32_t>(kept * each);
    const auto vector = [&](int k) {
      return part_of(register_at({Home::Kind::float_register, k}), each);
    };
    L(trampoline.label);
    for (const Xbyak::Reg64& reg : saved) push(reg);
    sub(rsp, bytes + 8);  // The stack is aligned for the call.
    for (int k = 0; k < kept; ++k) vmovups(ptr[rsp + std::size_t(k) * each], vector(k));
    if (has_vectors_) vzeroupper();
    mov(esi, eax);
    mov(rdi, qword[rsp + bytes + 8 * saved.size() +
                   16]);  // The function has pushed the context and the callee.
    call(qword[rsp + bytes + 8 * saved.size() + 24]);
    for (int k = 0; k < kept; ++k) vmovups(vector(k), ptr[rsp + std::size_t(k) * each]);
    add(rsp, bytes + 8);
    for (auto reg = saved.rbegin(); reg != saved.rend(); ++reg) pop(*reg);
    ret();
  }

  std::vector<Value> ends_;
  bool has_vectors_;
  bool is_rare_ = false;
  std::deque<RareBranch> rare_branches_;
  Xbyak::Label exit_;
  std::array<Trampoline, 2> trampolines_;  // For the usual calls, and for those in rare branches.
};

#undef WEIR_BY_WIDTH
#undef WEIR_CONDITIONS

}  // namespace

bool has_encoder() { return precompiled_vector_bytes() >= 32; }

std::optional<NativeFunction> encode(const codegen::Function& function) {
  Encoder encoder(split_vectors(function, precompiled_vector_bytes()), precompiled_vector_bytes());
  const std::size_t entry = encoder.run();
  std::shared_ptr<const NativeCode> code = encoder.finish();
  if (code == nullptr) return std::nullopt;
  return NativeFunction{code->entry<NativeFunction::Entry>(entry), encoder.slot_count(), code};
}

}  // namespace weir::cpu_backend

// Each instruction of a scalar program becomes a fixed pattern of SSE2 or integer instructions. The
// program's registers stay in memory, at rbx. A float is stored there as soon as it is computed,
// and also kept in a vector register, so there is never anything to spill. The first few carries
// have vector registers of their own, so that no step waits for the stores of the last.
#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/scalar_program.h"
#include "backends/cpu/x86/assembler.h"

namespace weir::cpu_backend {
namespace {

using Xbyak::Xmm;

/// The code for f64 of an instruction on floats, or nothing for any other.
std::optional<Code> float_code(Code code) {
  if (code <= Code::times_add_f32) return Code(static_cast<int>(code) / 2 * 2);
  const bool is_other = code <= Code::less_equal_f64 || code == Code::move || code == Code::widen ||
                        code == Code::narrow;
  return is_other ? std::optional(code) : std::nullopt;
}

/// Its arguments are the registers, the machine, the interpreter, the steps to take and what each
/// adds to the position.
class Translator : public Assembler {
 public:
  std::size_t run(std::span<const ScalarInstruction> step) {
    const std::size_t entry = enter();
    push(rax);  // Aligns the stack for calls.
    mov(rbx, rdi);
    mov(r12, rsi);
    mov(r13, rdx);
    mov(r14, rcx);
    mov(r15, r8);
    choose_carries(step);
    load_carries();
    align(32);
    const Xbyak::Label top = L();
    for (std::size_t i = 0, next = 1; i < step.size(); i = next++) {
      const ScalarInstruction& instruction = step[i];
      if (instruction.code == Code::check_index || instruction.code == Code::wrap) {
        index(instruction, i);
      } else if (!floating(instruction) && !whole_number(instruction) && !memory(instruction)) {
        while (next < step.size() && step[next].code == Code::call) ++next;
        interpret(i, next);
      }
    }
    add(at(ScalarProgram::position), r15);
    dec(r14);
    jnz(top);
    pop(rax);
    leave_function();
    return entry;
  }

 private:
  static constexpr int spare = 15;
  static constexpr std::size_t most_carries = 6;

  struct Held {
    int value = -1;  ///< The program's register that it has the value of.
    int used = 0;
  };

  Xbyak::Address at(Register r) const { return qword[rbx + sizeof(Word) * r]; }

  void choose_carries(std::span<const ScalarInstruction> step) {
    std::vector<Register> read;
    for (const ScalarInstruction& instruction : step) {
      read.insert(read.end(), instruction.in.begin(), instruction.in.end());
      if (carries_ < most_carries && float_code(instruction.code) && find(instruction.out) < 0 &&
          std::ranges::count(read, instruction.out) > 0) {
        held_[carries_++].value = instruction.out;
      }
    }
  }

  void load_carries() {
    for (int k = 0; std::cmp_less(k, carries_); ++k) movsd(Xmm(k), at(Register(held_[k].value)));
  }

  /// The vector register that has gone unused for longest.
  Xmm take() {
    auto* const oldest = std::min_element(held_.begin() + carries_, held_.end(),
                                          [](Held a, Held b) { return a.used < b.used; });
    *oldest = {-1, ++clock_};
    return Xmm(static_cast<int>(oldest - held_.begin()));
  }

  int find(Register r) {
    for (Held& held : held_) {
      if (held.value != r) continue;
      held.used = ++clock_;
      return static_cast<int>(&held - held_.data());
    }
    return -1;
  }

  void forget(Register r) {
    const int vector = find(r);
    if (std::cmp_greater_equal(vector, carries_)) {
      held_[vector] = {};
    } else if (vector >= 0) {
      movsd(Xmm(vector), at(r));
    }
  }

  /// Calls emit with the vector register that has r, or else with its place in memory.
  template <class Emit>
  void with(Register r, const Emit& emit) {
    const int from = find(r);
    from >= 0 ? emit(Xmm(from)) : emit(ptr[rbx + sizeof(Word) * r]);
  }

  void fetch(const Xmm& to, Register r) {
    const int from = find(r);
    from >= 0 ? movaps(to, Xmm(from)) : movsd(to, at(r));
  }

  void give(Register r, const Xmm& vector) {
    movsd(at(r), vector);
    if (const int own = find(r); own >= 0 && std::cmp_less(own, carries_))
      return movaps(Xmm(own), vector);
    forget(r);
    held_[vector.getIdx()] = {r, ++clock_};
  }

// The instruction of the current width on x and a register of the program.
#define WEIR_APPLY(name, x, r) \
  with(r, [&](const Xbyak::Operand& y) { is_f32_ ? name##ss(x, y) : name##sd(x, y); })

  void clear_unless_nonzero(const Xmm& x, Register r) {
    xorps(xmm15, xmm15);
    WEIR_APPLY(cmpneq, xmm15, r);
    andps(x, xmm15);
  }

  const Xmm& bits(std::uint64_t value) {
    mov(rax, value);
    movq(Xmm(spare), rax);
    return xmm15;
  }

  bool floating(const ScalarInstruction& instruction) {
    const auto [a, b, c] = instruction.in;
    const std::optional<Code> found = float_code(instruction.code);
    if (!found) return false;
    const Code code = *found;
    is_f32_ = code != instruction.code;
    const std::uint64_t sign = std::uint64_t{1} << (is_f32_ ? 31 : 63);
    const Xmm x = take();
    fetch(x, a);
    const Register second = b, third = c;
    switch (code) {
      case Code::add_f64: WEIR_APPLY(add, x, second); break;
      case Code::subtract_f64: WEIR_APPLY(sub, x, second); break;
      case Code::divide_f64:
      case Code::over_f64: WEIR_APPLY(div, x, second); break;
      case Code::negate_f64: xorps(x, bits(sign)); break;
      case Code::abs_f64: andps(x, bits(~sign)); break;
      case Code::sqrt_f64: is_f32_ ? sqrtss(x, x) : sqrtsd(x, x); break;
      case Code::widen: cvtss2sd(x, x); break;
      case Code::narrow: cvtsd2ss(x, x); break;
      case Code::less_f64: WEIR_APPLY(cmplt, x, second); break;
      case Code::less_equal_f64: WEIR_APPLY(cmple, x, second); break;
      case Code::move: break;
      default: WEIR_APPLY(mul, x, second);
    }
    if (code == Code::less_f64 || code == Code::less_equal_f64) psrlq(x, 63);
    const bool is_times = code == Code::times_f64 || code == Code::times_add_f64;
    if (is_times || code == Code::over_f64) clear_unless_nonzero(x, a);
    if (is_times) clear_unless_nonzero(x, b);
    if (code == Code::multiply_add_f64 || code == Code::times_add_f64) WEIR_APPLY(add, x, third);
    give(instruction.out, x);
    return true;
  }
#undef WEIR_APPLY

  bool whole_number(const ScalarInstruction& instruction) {
    if (instruction.code < Code::add_i64 || instruction.code > Code::select) return false;
    const auto [a, b, c] = instruction.in;
    mov(rax, at(a));
    switch (instruction.code) {
      case Code::add_i64: add(rax, at(b)); break;
      case Code::subtract_i64: sub(rax, at(b)); break;
      case Code::bit_and: and_(rax, at(b)); break;
      case Code::bit_xor: xor_(rax, at(b)); break;
      case Code::multiply_i64: imul(rax, at(b)); break;
      case Code::select:
        test(rax, rax);
        mov(rax, at(c));
        cmovne(rax, at(b));
        break;
      default:
        cmp(rax, at(b));
        instruction.code == Code::less_i64 ? setl(al) : sete(al);
        movzx(eax, al);
    }
    mov(at(instruction.out), rax);
    forget(instruction.out);
    return true;
  }

  bool memory(const ScalarInstruction& instruction) {
    if (instruction.code < Code::load_8 || size_of(instruction.stored) < 4 ||
        !std::in_range<std::int32_t>(instruction.immediate)) {
      return false;
    }
    mov(rax, at(instruction.in[0]));
    if (instruction.in[1] != ScalarProgram::zero) add(rax, at(instruction.in[1]));
    const Xbyak::Address place = ptr[rax + static_cast<std::size_t>(instruction.immediate)];
    const bool is_wide = size_of(instruction.stored) == 8;
    if (instruction.is_store()) {
      fetch(xmm15, instruction.in[2]);
      is_wide ? movsd(place, xmm15) : movss(place, xmm15);
    } else {
      const Xmm x = take();
      is_wide ? movsd(x, place) : movss(x, place);
      give(instruction.out, x);
    }
    return true;
  }

  /// An index that is in range is its own result.
  void index(const ScalarInstruction& instruction, std::size_t i) {
    Xbyak::Label within;
    mov(rax, at(instruction.in[0]));
    cmp(rax, at(instruction.in[1]));
    jb(within);
    interpret(i, i + 1);
    mov(rax, at(instruction.out));
    L(within);
    mov(at(instruction.out), rax);
    forget(instruction.out);
  }

  void interpret(std::size_t first, std::size_t last) {
    mov(rdi, r12);
    mov(esi, first);
    mov(edx, last);
    call(r13);
    std::fill(held_.begin() + carries_, held_.end(), Held{});
    load_carries();
  }

  std::array<Held, spare> held_{};
  std::size_t carries_ = 0;
  int clock_ = 0;
  bool is_f32_ = false;  // Of the current instruction.
};

}  // namespace

void translate(ScalarProgram& program) {
  Translator translator;
  const std::size_t entry = translator.run(program.each_step);
  program.code = translator.finish();
  if (program.code != nullptr) program.native = program.code->entry<ScalarProgram::Native>(entry);
}

}  // namespace weir::cpu_backend

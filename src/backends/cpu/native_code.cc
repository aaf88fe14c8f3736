// Each instruction becomes a fixed pattern of SSE2 or integer instructions. The program's registers
// stay in memory, at rbx. A float is stored there as soon as it is computed, and also kept in a
// vector register, so there is never anything to spill. The pages are never writable and executable
// at once.
#include "backends/cpu/native_code.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "backends/cpu/scalar_program.h"

namespace weir::cpu_backend {
namespace {

std::atomic<bool> forbidden = false;

/// The byte after 0F.
enum class Sse : std::uint8_t {
  load = 0x10,
  store = 0x11,
  copy = 0x28,
  sqrt = 0x51,
  bit_and = 0x54,
  bit_xor = 0x57,
  add = 0x58,
  multiply = 0x59,
  resize = 0x5a,
  subtract = 0x5c,
  divide = 0x5e,
  compare = 0xc2,
};

/// The prefix that says what an SSE instruction works on.
enum class Width : std::uint8_t { whole = 0, f64 = 0xf2, f32 = 0xf3 };

/// rax with a word of memory.
enum class Integer : std::uint8_t {
  add = 0x03,
  bit_and = 0x23,
  subtract = 0x2b,
  bit_xor = 0x33,
  compare = 0x3b,
  store = 0x89,
  load = 0x8b,
};

enum class Compare : std::uint8_t { less = 1, less_equal = 2, not_equal = 4 };

class Assembler {
 public:
  void put(std::initializer_list<int> values) {
    for (const int value : values) bytes.push_back(static_cast<std::uint8_t>(value));
  }

  void put_number(std::uint64_t value, int size) {
    for (int i = 0; i < size; ++i) bytes.push_back(static_cast<std::uint8_t>(value >> 8 * i));
  }

  void between_vectors(Width width, Sse op, int to, int from) {
    start(width, op, to, from);
    put({0xc0 | (to & 7) << 3 | (from & 7)});
  }

  void with_register(Width width, Sse op, int vector, Register r) {
    start(width, op, vector, 0);
    at_register(vector, r);
  }

  /// The memory operand is at rax + offset.
  void with_address(Width width, Sse op, int vector, std::int64_t offset) {
    start(width, op, vector, 0);
    put({0x80 | (vector & 7) << 3});
    put_number(offset, 4);
  }

  void integer(Integer op, Register r) {
    put({0x48, static_cast<int>(op)});
    at_register(0, r);
  }

  /// The bytes that name a processor register and [rbx + 8 r].
  void at_register(int own, Register r) {
    put({0x83 | (own & 7) << 3});
    put_number(sizeof(Word) * r, 4);
  }

  std::vector<std::uint8_t> bytes;

 private:
  void start(Width width, Sse op, int own, int other) {
    if (width != Width::whole) put({static_cast<int>(width)});
    if (own > 7 || other > 7) put({0x40 | own >> 3 << 2 | other >> 3});
    put({0x0f, static_cast<int>(op)});
  }
};

class Translator : Assembler {
 public:
  std::vector<std::uint8_t> run(std::span<const ScalarInstruction> step) && {
    put({0xf3, 0x0f, 0x1e, 0xfa});                                // endbr64
    put({0x53, 0x41, 0x54, 0x41, 0x55});                          // push rbx, r12, r13
    put({0x48, 0x89, 0xfb, 0x49, 0x89, 0xf4, 0x49, 0x89, 0xd5});  // The arguments go to those.
    for (std::size_t i = 0, next = 1; i < step.size(); i = next++) {
      const ScalarInstruction& instruction = step[i];
      if (instruction.code == Code::check_index || instruction.code == Code::wrap) {
        index(instruction, i);
      } else if (!floating(instruction) && !whole_number(instruction) && !memory(instruction)) {
        while (next < step.size() && step[next].code == Code::call) ++next;
        interpret(i, next);
      }
    }
    put({0x41, 0x5d, 0x41, 0x5c, 0x5b, 0xc3});  // pop r13, r12, rbx; ret
    return std::move(bytes);
  }

 private:
  static constexpr int spare = 15;

  struct Held {
    int value = -1;  ///< The program's register that it has the value of.
    int used = 0;
  };

  /// The vector register that has gone unused for longest.
  int take() {
    auto* const oldest = std::min_element(held_.begin(), held_.end(),
                                          [](Held a, Held b) { return a.used < b.used; });
    *oldest = {-1, ++clock_};
    return static_cast<int>(oldest - held_.begin());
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
    if (const int vector = find(r); vector >= 0) held_[vector] = {};
  }

  void apply(Width width, Sse op, int vector, Register r) {
    const int from = find(r);
    from >= 0 ? between_vectors(width, op, vector, from) : with_register(width, op, vector, r);
  }

  void fetch(int vector, Register r) {
    const int from = find(r);
    from >= 0 ? between_vectors(Width::whole, Sse::copy, vector, from)
              : with_register(Width::f64, Sse::load, vector, r);
  }

  void give(Register r, int vector) {
    with_register(Width::f64, Sse::store, vector, r);
    forget(r);
    held_[vector] = {r, ++clock_};
  }

  void compare(Width width, Compare how, int vector, Register r) {
    apply(width, Sse::compare, vector, r);
    put({static_cast<int>(how)});
  }

  void clear_unless_nonzero(Width width, int vector, Register r) {
    fetch(spare, r);
    compare(width, Compare::not_equal, spare, ScalarProgram::zero);
    between_vectors(Width::whole, Sse::bit_and, vector, spare);
  }

  void with_bits(Sse op, int vector, std::uint64_t bits) {
    put({0x48, 0xb8});  // mov rax
    put_number(bits, 8);
    put({0x66, 0x4c, 0x0f, 0x6e, 0xf8});  // movq xmm15, rax
    between_vectors(Width::whole, op, vector, spare);
  }

  bool floating(const ScalarInstruction& instruction) {
    const auto [a, b, c] = instruction.in;
    const bool has_widths = instruction.code <= Code::times_add_f32;
    const bool is_f32 = has_widths && static_cast<int>(instruction.code) % 2 == 1;
    const auto code = Code(static_cast<int>(instruction.code) - (is_f32 ? 1 : 0));
    if (code > Code::less_equal_f64 && code != Code::move && code != Code::widen &&
        code != Code::narrow)
      return false;
    const Width width = is_f32 ? Width::f32 : Width::f64;
    const std::uint64_t sign = std::uint64_t{1} << (is_f32 ? 31 : 63);
    const int x = take();
    fetch(x, a);
    switch (code) {
      case Code::add_f64: apply(width, Sse::add, x, b); break;
      case Code::subtract_f64: apply(width, Sse::subtract, x, b); break;
      case Code::divide_f64:
      case Code::over_f64: apply(width, Sse::divide, x, b); break;
      case Code::negate_f64: with_bits(Sse::bit_xor, x, sign); break;
      case Code::abs_f64: with_bits(Sse::bit_and, x, ~sign); break;
      case Code::sqrt_f64: between_vectors(width, Sse::sqrt, x, x); break;
      case Code::widen: between_vectors(Width::f32, Sse::resize, x, x); break;
      case Code::narrow: between_vectors(Width::f64, Sse::resize, x, x); break;
      case Code::less_f64:
      case Code::less_equal_f64:
        compare(width, code == Code::less_f64 ? Compare::less : Compare::less_equal, x, b);
        with_bits(Sse::bit_and, x, 1);
        break;
      case Code::move: break;
      default: apply(width, Sse::multiply, x, b);
    }
    const bool is_times = code == Code::times_f64 || code == Code::times_add_f64;
    if (is_times || code == Code::over_f64) clear_unless_nonzero(width, x, a);
    if (is_times) clear_unless_nonzero(width, x, b);
    if (code == Code::multiply_add_f64 || code == Code::times_add_f64) apply(width, Sse::add, x, c);
    give(instruction.out, x);
    return true;
  }

  bool whole_number(const ScalarInstruction& instruction) {
    if (instruction.code < Code::add_i64 || instruction.code > Code::select) return false;
    const auto [a, b, c] = instruction.in;
    integer(Integer::load, a);
    switch (instruction.code) {
      case Code::add_i64: integer(Integer::add, b); break;
      case Code::subtract_i64: integer(Integer::subtract, b); break;
      case Code::bit_and: integer(Integer::bit_and, b); break;
      case Code::bit_xor: integer(Integer::bit_xor, b); break;
      case Code::multiply_i64:
        put({0x48, 0x0f, 0xaf});  // imul
        at_register(0, b);
        break;
      case Code::select:
        put({0x48, 0x85, 0xc0});  // test rax, rax
        integer(Integer::load, c);
        put({0x48, 0x0f, 0x45});  // cmovne
        at_register(0, b);
        break;
      default:
        integer(Integer::compare, b);
        put({0x0f, instruction.code == Code::less_i64 ? 0x9c : 0x94, 0xc0});  // setl or sete al
        put({0x0f, 0xb6, 0xc0});                                              // movzx eax, al
    }
    integer(Integer::store, instruction.out);
    forget(instruction.out);
    return true;
  }

  bool memory(const ScalarInstruction& instruction) {
    const Code code = instruction.code;
    if (code < Code::load_8 || size_of(instruction.stored) < 4 ||
        !std::in_range<std::int32_t>(instruction.immediate)) {
      return false;
    }
    integer(Integer::load, instruction.in[0]);
    if (instruction.in[1] != ScalarProgram::zero) integer(Integer::add, instruction.in[1]);
    const Width width = size_of(instruction.stored) == 8 ? Width::f64 : Width::f32;
    const int x = instruction.is_store() ? spare : take();
    if (instruction.is_store()) fetch(x, instruction.in[2]);
    with_address(width, instruction.is_store() ? Sse::store : Sse::load, x, instruction.immediate);
    if (!instruction.is_store()) give(instruction.out, x);
    return true;
  }

  /// An index that is in range is its own result.
  void index(const ScalarInstruction& instruction, std::size_t i) {
    integer(Integer::load, instruction.in[0]);
    integer(Integer::compare, instruction.in[1]);
    put({0x72, 0});  // jb
    const std::size_t from = bytes.size();
    interpret(i, i + 1);
    integer(Integer::load, instruction.out);
    bytes[from - 1] = static_cast<std::uint8_t>(bytes.size() - from);
    integer(Integer::store, instruction.out);
  }

  void interpret(std::size_t first, std::size_t last) {
    put({0x4c, 0x89, 0xe7, 0xbe});  // mov rdi, r12; mov esi
    put_number(first, 4);
    put({0xba});  // mov edx
    put_number(last, 4);
    put({0x41, 0xff, 0xd5});  // call r13
    held_.fill({});
  }

  std::array<Held, spare> held_{};
  int clock_ = 0;
};

}  // namespace

std::shared_ptr<const NativeCode> NativeCode::translate(std::span<const ScalarInstruction> step) {
#ifndef __x86_64__
  return nullptr;
#endif
  if (forbidden) return nullptr;
  const std::vector<std::uint8_t> bytes = Translator().run(step);
  void* pages =
      mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  auto code = std::make_shared<const NativeCode>(pages, bytes.size());
  std::memcpy(pages, bytes.data(), bytes.size());
  return mprotect(pages, bytes.size(), PROT_READ | PROT_EXEC) == 0 ? code : nullptr;
}

NativeCode::~NativeCode() { munmap(pages_, bytes_); }

void forbid_native_code(bool on) { forbidden = on; }

}  // namespace weir::cpu_backend

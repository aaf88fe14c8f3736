// Integer and predicate arithmetic. Sums and products wrap, so they are formed in 64 unsigned bits.

#include <algorithm>
#include <bit>

#include "tools/cuda_simulator/ptx/instructions/lanewise.h"

namespace ptx {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class T>
using Unsigned = std::make_unsigned_t<T>;

uint64_t low_bits(uint32_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

template <class T>
T high_product(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  return static_cast<T>(Wide{a} * Wide{b} >> kBits<T>);
}

// Division by zero gives an unspecified value, and does not trap.
template <class T>
T quotient(T a, T b) {
  if (b == 0) return static_cast<T>(kPoison);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - to_bits(a));
  return static_cast<T>(a / b);
}

template <class T>
T remainder(T a, T b) {
  if (b == 0) return static_cast<T>(kPoison);
  return static_cast<T>(to_bits(a) - to_bits(quotient(a, b)) * to_bits(b));
}

template <class T>
T shift_right(T a, uint32_t count) {
  if (count < kBits<T>) return static_cast<T>(a >> count);
  return std::is_signed_v<T> ? static_cast<T>(a >> (kBits<T> - 1)) : T{0};
}

template <class T>
T extract_field(T a, uint32_t start, uint32_t length) {
  start &= 0xFF;
  length &= 0xFF;
  if (length == 0) return 0;
  const uint64_t field = to_bits(shift_right(a, start)) & low_bits(length);
  const bool negative = std::is_signed_v<T> && (shift_right(a, start + length - 1) & 1);
  return static_cast<T>(negative ? field | ~low_bits(length) : field);
}

template <class T>
T insert_field(T field, T into, uint32_t start, uint32_t length) {
  start &= 0xFF;
  if (start >= kBits<T>) return into;
  const uint64_t mask = low_bits(length & 0xFF) << start;
  return static_cast<T>((to_bits(into) & ~mask) | (to_bits(field) << start & mask));
}

template <class T>
T reverse_bits(T a) {
  uint64_t reversed = 0;
  for (uint32_t k = 0; k < kBits<T>; ++k) reversed = reversed << 1 | (to_bits(a) >> k & 1);
  return static_cast<T>(reversed);
}

// The highest bit that differs from the sign, or all ones.
template <class T>
uint32_t highest_bit(T a) {
  const uint64_t bits = std::cmp_less(a, 0) ? ~to_bits(a) : to_bits(a);
  return static_cast<uint32_t>(63 - std::countl_zero(bits));
}

uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selector) {
  const uint64_t bytes = uint64_t{b} << 32 | a;
  uint32_t result = 0;
  for (int k = 0; k < 4; ++k, selector >>= 4) {
    uint32_t byte = bytes >> 8 * (selector & 7) & 0xFF;
    if (selector & 8) byte = byte & 0x80 ? 0xFF : 0;
    result |= byte << 8 * k;
  }
  return result;
}

uint32_t truth_table(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

enum class Chain { add, subtract, low_product, high_product };
constexpr uint64_t kCarryIn = 1, kCarryOut = 2;

// Subtraction is a + ~b + 1, so its flag is set when nothing was borrowed. NVRTC's 128-bit division
// relies on that: it reads the flag of a subc with an addc.
template <class T, Chain chain>
void add_with_carry(const Instruction& i, Warp& warp, Mask mask) {
  using U = Unsigned<T>;
  for_lanes(mask, [&](uint32_t lane) {
    uint64_t a = warp[i.sources[0]][lane], b = warp[i.sources[1]][lane];
    if (chain == Chain::subtract) b = ~b;
    if (chain == Chain::low_product || chain == Chain::high_product) {
      a = chain == Chain::low_product ? a * b
                                      : to_bits(high_product(from_bits<T>(a), from_bits<T>(b)));
      b = warp[i.sources[2]][lane];
    }
    const bool carry = i.immediate & kCarryIn ? warp.carry >> lane & 1 : chain == Chain::subtract;
    const __uint128_t sum = __uint128_t{from_bits<U>(a)} + from_bits<U>(b) + carry;
    warp.result(i)[lane] = to_bits(static_cast<T>(sum));
    if (i.immediate & kCarryOut) {
      warp.carry = (warp.carry & ~(Mask{1} << lane)) | static_cast<Mask>(sum >> kBits<T>) << lane;
    }
  });
}

template <class T>
Handler carry_chain(Decoder& d) {
  const bool in = d.name() == "addc" || d.name() == "subc" || d.name() == "madc";
  const bool out = d.take("cc");
  if (!in && !out) return nullptr;
  d.instruction().immediate = (in ? kCarryIn : 0) | (out ? kCarryOut : 0);
  const std::string_view name = d.name().substr(0, 3);
  d.bind(name == "mad" ? 3 : 2);
  if (name == "add") return add_with_carry<T, Chain::add>;
  if (name == "sub") return add_with_carry<T, Chain::subtract>;
  if (name == "mad" && d.take("lo")) return add_with_carry<T, Chain::low_product>;
  if (name == "mad" && d.take("hi")) return add_with_carry<T, Chain::high_product>;
  d.reject();
}

template <class T>
Handler product(Decoder& d) {
  using U = uint64_t;
  const bool add = d.name() == "mad";
  if (d.take("lo")) {
    return add ? lanewise(d, [](U a, U b, U c) { return static_cast<T>(a * b + c); })
               : lanewise(d, [](U a, U b) { return static_cast<T>(a * b); });
  }
  if (d.take("hi")) {
    return add ? lanewise(d, [](T a, T b, U c) { return from_bits<T>(high_product(a, b) + c); })
               : lanewise(d, [](T a, T b) { return high_product(a, b); });
  }
  if (sizeof(T) == 8 || !d.take("wide")) return nullptr;
  return add ? lanewise(d, [](T a, T b, U c) { return to_bits(a) * to_bits(b) + c; })
             : lanewise(d, [](T a, T b) { return to_bits(a) * to_bits(b); });
}

template <class T>
Handler arithmetic(Decoder& d) {
  using U = uint64_t;
  const std::string_view op = d.name();
  if (op == "add") return lanewise(d, [](U a, U b) { return static_cast<T>(a + b); });
  if (op == "sub") return lanewise(d, [](U a, U b) { return static_cast<T>(a - b); });
  if (op == "mul" || op == "mad") return product<T>(d);
  if (op == "div") return lanewise(d, [](T a, T b) { return quotient(a, b); });
  if (op == "rem") return lanewise(d, [](T a, T b) { return remainder(a, b); });
  if (op == "min") return lanewise(d, [](T a, T b) { return std::min(a, b); });
  if (op == "max") return lanewise(d, [](T a, T b) { return std::max(a, b); });
  if (op == "setp") return comparison<T>(d);
  if (op == "shr") return lanewise(d, [](T a, uint32_t n) { return shift_right(a, n); });
  if (op == "sad") {
    return lanewise(d, [](T a, T b, U c) {
      return static_cast<T>(c + to_bits(std::max(a, b)) - to_bits(std::min(a, b)));
    });
  }
  if constexpr (std::is_signed_v<T>) {
    if (op == "neg") return lanewise(d, [](U a) { return static_cast<T>(0 - a); });
    if (op == "abs")
      return lanewise(d, [](T a) { return a < 0 ? from_bits<T>(0 - to_bits(a)) : a; });
  }
  return nullptr;
}

template <class T>
Handler logic(Decoder& d) {
  using U = uint64_t;
  const std::string_view op = d.name();
  if (op == "and") return lanewise(d, [](U a, U b) { return from_bits<T>(a & b); });
  if (op == "or") return lanewise(d, [](U a, U b) { return from_bits<T>(a | b); });
  if (op == "xor") return lanewise(d, [](U a, U b) { return from_bits<T>(a ^ b); });
  if (op == "not") return lanewise(d, [](U a) { return from_bits<T>(~a); });
  if constexpr (!std::is_same_v<T, bool>) {
    if (op == "cnot") return lanewise(d, [](T a) { return a == 0; });
    if (op == "shl") {
      return lanewise(d, [](U a, uint32_t n) { return from_bits<T>(n < 64 ? a << n : 0); });
    }
  }
  return nullptr;
}

// Only for 32 and 64 bits.
template <class T>
Handler bit_field(Decoder& d) {
  using N = uint32_t;
  const std::string_view op = d.name();
  if (op == "bfe") return lanewise(d, [](T a, N at, N n) { return extract_field(a, at, n); });
  if (op == "bfind" && d.take("shiftamt")) {
    return lanewise(d, [](T a) {
      const N bit = highest_bit(a);
      return bit == ~N{0} ? bit : kBits<T> - 1 - bit;
    });
  }
  if (op == "bfind") return lanewise(d, [](T a) { return highest_bit(a); });
  if constexpr (std::is_unsigned_v<T>) {
    if (op == "bfi")
      return lanewise(d, [](T a, T b, N at, N n) { return insert_field(a, b, at, n); });
    if (op == "clz") return lanewise(d, [](T a) { return std::countl_zero(a); });
    if (op == "popc") return lanewise(d, [](T a) { return std::popcount(a); });
    if (op == "brev") return lanewise(d, [](T a) { return reverse_bits(a); });
  }
  return nullptr;
}

Handler funnel_shift(Decoder& d) {
  using N = uint32_t;
  const bool clamp = d.take("clamp");
  if (!clamp && !d.take("wrap")) return nullptr;
  d.instruction().immediate = clamp ? ~N{0} : 31;
  static constexpr auto distance = [](const Instruction& i, N n) {
    return std::min<uint64_t>(n & i.immediate, 32);
  };
  if (d.take("l")) {
    return lanewise(d, [](const Instruction& i, N low, N high, N n) {
      return static_cast<N>((uint64_t{high} << 32 | low) << distance(i, n) >> 32);
    });
  }
  if (!d.take("r")) return nullptr;
  return lanewise(d, [](const Instruction& i, N low, N high, N n) {
    return static_cast<N>((uint64_t{high} << 32 | low) >> distance(i, n));
  });
}

// Four bytes times four bytes, plus c. Each operand's type says whether its bytes are signed.
template <class A, class B>
Handler dot_product_of_bytes(Decoder& d) {
  return lanewise(d, [](A a, B b, uint32_t c) {
    for (uint32_t at = 0; at < 32; at += 8)
      c += static_cast<uint32_t>(extract_field(a, at, 8)) *
           static_cast<uint32_t>(extract_field(b, at, 8));
    return c;
  });
}

// Two halves times the low or the high two bytes, plus c.
template <class A, class B>
Handler dot_product_of_halves(Decoder& d, uint32_t first_bit) {
  d.instruction().immediate = first_bit;
  return lanewise(d, [](const Instruction& i, A a, B b, uint32_t c) {
    for (uint32_t k = 0; k < 2; ++k)
      c += static_cast<uint32_t>(extract_field(a, 16 * k, 16)) *
           static_cast<uint32_t>(extract_field(b, static_cast<uint32_t>(i.immediate) + 8 * k, 8));
    return c;
  });
}

// Only for 32 bits.
template <class T>
Handler word_operation(Decoder& d) {
  const std::string_view op = d.name();
  if (op == "mul24" && d.take("lo")) {
    return lanewise(d, [](T a, T b) {
      return static_cast<T>(to_bits(extract_field(a, 0, 24)) * to_bits(extract_field(b, 0, 24)));
    });
  }
  if (op == "dp4a" && d.take("s32")) return dot_product_of_bytes<T, int32_t>(d);
  if (op == "dp4a" && d.take("u32")) return dot_product_of_bytes<T, uint32_t>(d);
  if (op == "dp2a") {
    const bool is_high = d.take("hi");
    if (!is_high && !d.take("lo")) return nullptr;
    if (d.take("s32")) return dot_product_of_halves<T, int32_t>(d, is_high ? 16 : 0);
    if (d.take("u32")) return dot_product_of_halves<T, uint32_t>(d, is_high ? 16 : 0);
  }
  if constexpr (std::is_unsigned_v<T>) {
    if (op == "shf") return funnel_shift(d);
    if (op == "prmt") return lanewise(d, [](T a, T b, T c) { return permute_bytes(a, b, c); });
    if (op == "lop3")
      return lanewise(d, [](T a, T b, T c, T t) { return truth_table(a, b, c, t); });
  }
  return nullptr;
}

template <class T>
Handler integer_operation(Decoder& d) {
  Handler handler = nullptr;
  if constexpr (sizeof(T) >= 4) handler = carry_chain<T>(d);
  if constexpr (sizeof(T) >= 2) handler = handler ? handler : arithmetic<T>(d);
  if constexpr (sizeof(T) >= 2 && std::is_unsigned_v<T>) handler = handler ? handler : logic<T>(d);
  if constexpr (sizeof(T) >= 4) handler = handler ? handler : bit_field<T>(d);
  if constexpr (sizeof(T) == 4) handler = handler ? handler : word_operation<T>(d);
  return handler;
}

}  // namespace

Handler decode_integer(Decoder& d) {
  const Type type = d.take_type();
  if (type == Type::pred) return logic<bool>(d);
  return for_integer(type, [&]<class T>(T) { return integer_operation<T>(d); });
}

}  // namespace ptx

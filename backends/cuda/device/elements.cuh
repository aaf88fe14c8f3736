// Device code: element types, their conversions, and the status of a run. NVRTC has no standard
// headers.

using i8 = signed char;
using u8 = unsigned char;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_signed = is_same<T, i8> || is_same<T, i32> || is_same<T, i64>;

/// Neighbouring elements that are loaded or stored at once.
template <class T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };

/// Loads from global memory that nothing writes to while the kernel runs. Such a load goes through
/// the read-only cache, and the assembler may move it past any store. Without `volatile`, the
/// compiler would also hoist it out of the condition that keeps it in bounds.
template <class T> T read_only(const T* at) {
  u32 words[4];
  if constexpr (sizeof(T) == 16) {
    asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "l"(at));
  } else if constexpr (sizeof(T) == 8) {
    u64 word;
    asm volatile("ld.global.nc.u64 %0, [%1];" : "=l"(word) : "l"(at));
    return __builtin_bit_cast(T, word);
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(words[0]) : "l"(at));
  } else if constexpr (sizeof(T) == 2) {
    asm volatile("ld.global.nc.u16 %0, [%1];" : "=r"(words[0]) : "l"(at));
  } else {
    asm volatile("ld.global.nc.u8 %0, [%1];" : "=r"(words[0]) : "l"(at));
  }
  T x;
  memcpy(&x, words, sizeof x);
  return x;
}

/// Turns an address into a pointer that the compiler knows to be in global memory.
/// The cast __cvta_global_to_generic would do too, but NVRTC 13.0 can loop for ever on that.
inline char* global(u64 address) {
  __builtin_assume(__isGlobal((char*)address));
  return (char*)address;
}

/// The argument may be a temporary, which lasts to the end of the full expression.
inline char* address_of(const i64& x) { return (char*)&x; }

template <class T> T from_bits(u64 bits) {
  if constexpr (is_same<T, f64>) return __longlong_as_double(bits);
  else if constexpr (is_same<T, f32>) return __uint_as_float(u32(bits));
  else if constexpr (is_half<T>) return T{(unsigned short)bits};
  else return T(bits);
}

template <class T> u64 bits_of(T x) {
  if constexpr (is_same<T, f64>) return __double_as_longlong(x);
  else if constexpr (is_same<T, f32>) return __float_as_uint(x);
  else if constexpr (is_half<T>) return x.bits;
  else return u64(x) & ~0ull >> (64 - 8 * sizeof(T));
}

inline f64 infinity() { return from_bits<f64>(0x7ff0000000000000); }
inline f64 not_a_number() { return from_bits<f64>(0x7ff8000000000000); }

/// Converts x to the type in which arithmetic on it is done.
template <class T> auto widen(T x) {
  if constexpr (is_same<T, f16>) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
  } else if constexpr (is_same<T, bf16>) {
    return __uint_as_float(u32(x.bits) << 16);
  } else if constexpr (sizeof(T) == 1) {
    return i32(x);
  } else {
    return x;
  }
}

/// Rounds towards zero, and sets the lowest bit if the result is inexact. Rounding that result to a
/// narrower type gives the same value as one direct rounding.
template <class T> f32 round_to_odd(T x) {
  f32 near;
  if constexpr (is_same<T, f64>) near = __double2float_rz(x);
  else if constexpr (is_signed<T>) near = __ll2float_rz(x);
  else near = __ull2float_rz(x);
  return __uint_as_float(__float_as_uint(near) | (T(near) != x));
}

/// Converts one element by the rules of astype().
template <class To, class From> To to(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_half<From>) {
    return to<To>(widen(x));
  } else if constexpr (is_half<To> && !is_same<From, f32>) {
    return to<To>(round_to_odd(x));
  } else if constexpr (is_same<To, f16>) {
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
  } else if constexpr (is_same<To, bf16>) {
    const u32 bits = __float_as_uint(x);
    return from_bits<bf16>(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  } else if constexpr (is_same<To, bool>) {
    return x != 0;
  } else if constexpr (is_float<From> && !is_float<To>) {
    constexpr To most = To(~0ull >> (64 - 8 * sizeof(To) + is_signed<To>)), least = To(~most);
    return x != x ? To(0) : x <= From(least) ? least : x >= From(most) ? most : To(x);
  } else {
    return To(x);
  }
}

/// The first failure of a run. It stays set until the host has read it.
struct Status {
  i32 stop;  // 0, or the kind of failure plus 1.
  i32 origin;
  i64 index, size, serial;
};

// Failures are recorded because a trap would destroy the context, which the host program shares.
static __noinline__ void record(Status* status, i64 serial, i32 kind, i32 origin, i64 index, i64 size) {
  if (atomicCAS(&status->stop, 0, kind + 1) != 0) return;
  status->origin = origin;
  status->index = index;
  status->size = size;
  status->serial = serial;
}

struct RunState {
  Status* status;
  i64 serial;

  void fail(i32 kind, i32 origin, i64 index, i64 size) const {
    record(status, serial, kind, origin, index, size);
  }
  bool must_stop() const { return *(volatile i32*)&status->stop != 0; }
};

template <int N> struct Words { u64 at[N]; };

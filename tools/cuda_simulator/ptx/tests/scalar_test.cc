// Integer arithmetic, rounding and conversions, bit for bit.

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <random>

#include "tools/cuda_simulator/ptx/tests/device.h"

namespace ptx {
namespace {

using u64 = uint64_t;
using i64 = int64_t;
using u32 = uint32_t;

struct IntegerCase {
  std::string code;  // Of a, b and c.
  u64 (*reference)(u64 a, u64 b, u64 c);
};

#define HOST(...)                                                                     \
  []([[maybe_unused]] u64 a, [[maybe_unused]] u64 b, [[maybe_unused]] u64 c) -> u64 { \
    return __VA_ARGS__;                                                               \
  }
#define BOTH(...) \
  { #__VA_ARGS__, HOST(__VA_ARGS__) }

u64 reversed(u64 a) {
  u64 r = 0;
  for (int k = 0; k < 64; ++k) r |= (a >> k & 1) << (63 - k);
  return r;
}

constexpr const char* kIntegerHelpers = R"cuda(
typedef unsigned u32;
#define ASM(text, ...) [&] { u32 r; asm(text : "=r"(r) : __VA_ARGS__); return r; }()
#define R(x) "r"(u32(x))
)cuda";

std::vector<IntegerCase> integer_cases() {
  using wide = __uint128_t;
  return {
      BOTH(a * b + c - (a ^ ~b) + (b & c) - (a | c)),
      BOTH(u32(a) * u32(b) - u32(c)),
      BOTH(i64(int(a)) * int(b) + c),
      BOTH(u64(u32(a)) * u32(b)),
      BOTH(b ? a / b + a % b * 3 : 0),
      BOTH(u32(b) ? u32(a) / u32(b) + u32(a) % u32(b) * 3 : 0),
      BOTH(b + 1 > 1 ? u64(i64(a) / i64(b)) ^ u64(i64(c) % i64(b)) : 0),
      BOTH(u32(b) + 1 > 1 ? int(a) / int(b) ^ int(c) % int(b) : 0),
      BOTH(a / 7 + u64(i64(b) % 10) + u32(c) / 1000 + u64(int(c) / -3)),
      BOTH((a << (b & 63)) ^ (a >> (c & 63)) ^ u64(i64(c) >> (b & 63))),
      BOTH((u32(a) << (b & 31)) ^ u32(int(c) >> (b & 31))),
      BOTH(u32(a) << 13 | u32(a) >> 19),
      BOTH(a << 23 | a >> 41),
      BOTH((a >> 9 & 0x3FF) + u64(int(u32(b) << 7) >> 20)),
      BOTH((a < b) + 2 * (i64(a) <= i64(c)) + 4 * (int(a) > int(b)) + 8 * (u32(b) >= u32(c))),
      BOTH(((a < b) != (b < c)) || !(a & 1) ? a : b),
      BOTH(short(short(a) * short(b) + short(c))),
      BOTH((signed char)((signed char)a / ((signed char)b | 1)) + (unsigned char)(c + a)),
      BOTH((unsigned short)a % ((unsigned short)b | 1) + (short(c) >> (b & 15))),
      {"min(i64(a), i64(b)) ^ max(u32(a), u32(c))",
       HOST(std::min(i64(a), i64(b)) ^ std::max(u32(a), u32(c)))},
      {"u32(abs(int(a | 1))) + u64(llabs(b | 1))",
       HOST(u32(std::abs(int(a | 1))) + u64(std::abs(i64(b | 1))))},
      {"__umul64hi(a, b)", HOST(u64(wide{a} * b >> 64))},
      {"__mul64hi(a, b)", HOST(u64(__int128_t{i64(a)} * i64(b) >> 64))},
      {"__mulhi(a, b)", HOST(i64{int(a)} * int(b) >> 32)},
      {"__umul24(a, b)", HOST(u32((a & 0xFFFFFF) * (b & 0xFFFFFF)))},
      {"__usad(a, b, c)", HOST(u32(std::max(u32(a), u32(b)) - std::min(u32(a), u32(b)) + c))},
      {"__clzll(a) + 100 * __clz(b)", HOST(std::countl_zero(a) + 100 * std::countl_zero(u32(b)))},
      {"__popcll(a) + 100 * __popc(b)", HOST(std::popcount(a) + 100 * std::popcount(u32(b)))},
      {"__ffsll(a)", HOST(a ? std::countr_zero(a) + 1 : 0)},
      {"__brevll(a) + __brev(b)", HOST(reversed(a) + (reversed(b) >> 32))},
      {"__funnelshift_l(a, a >> 32, b)", HOST(a << (b & 31) >> 32)},
      {"__funnelshift_rc(a, a >> 32, b)", HOST(u32(a >> std::min(u32(b), 32u)))},
      {"__byte_perm(a, b, 0x0527)",
       HOST((b >> 24 & 0xFF) | (a >> 8 & 0xFF00) | (b << 8 & 0xFF0000) | (a & 0xFF) << 24)},
      {R"(ASM("lop3.b32 %0, %1, %2, %3, 0xCA;", R(a), R(b), R(c)))", HOST(u32((a & b) | (~a & c)))},
      {R"(ASM("dp2a.lo.u32.u32 %0, %1, 0x04030201, %2;", R(a), R(c)))",
       HOST(u32((a & 0xFFFF) + 2 * (u32(a) >> 16) + c))},
      {R"(ASM("dp2a.hi.u32.s32 %0, %1, 0xFF030201, %2;", R(a), R(c)))",
       HOST(u32(3 * (a & 0xFFFF) - (u32(a) >> 16) + c))},
      {R"(ASM("dp4a.u32.s32 %0, %1, 0x02000AFF, %2;", R(a), R(c)))",
       HOST(u32(10 * (a >> 8 & 0xFF) + 2 * (a >> 24 & 0xFF) - (a & 0xFF) + c))},
      {R"(ASM("dp4a.s32.u32 %0, %1, 0xFF000000, %2;", R(a), R(c)))",
       HOST(u32(u32(255 * (int(a) >> 24)) + c))},
      {R"(ASM("bfe.s32 %0, %1, 28, 8;", R(a)))", HOST(u32(int(a) >> 28))},
      {R"(ASM("bfi.b32 %0, %1, %2, 28, 8;", R(a), R(b)))", HOST(u32(a << 28 | (b & 0xFFFFFFF)))},
      {R"(ASM("shl.b32 %0, %1, %2;", R(a), R(b)))", HOST(u32(b) < 32 ? u32(a) << u32(b) : 0)},
      {R"(ASM("shr.s32 %0, %1, %2;", R(a), R(b)))", HOST(u32(int(a) >> std::min(u32(b), 31u)))},
      {R"(ASM("cvt.sat.s8.s32 %0, %1;", R(a)))", HOST(u32(std::clamp(int(a), -128, 127)))},
      {"u64(((unsigned __int128)a * b + c) >> 61)", HOST(u64((wide{a} * b + c) >> 61))},
      {"u64(((unsigned __int128)a << 64 | b) / (c | 1))", HOST(u64((wide{a} << 64 | b) / (c | 1)))},
  };
}

TEST(PtxScalar, IntegersAgreeWithTheHost) {
  const std::vector<IntegerCase> cases = integer_cases();
  std::string source = kIntegerHelpers;
  for (size_t k = 0; k < cases.size(); ++k) {
    source += "KERNEL f" + std::to_string(k) + "(const u64* in, u64* out) {" +
              "u64 a = in[3 * tid], b = in[3 * tid + 1], c = in[3 * tid + 2];" +
              "out[tid] = " + cases[k].code + "; }\n";
  }
  const Module module(compile(source, {"--device-int128"}));

  std::vector<u64> edges, in;
  for (const int bit : {0, 5, 6, 7, 15, 31, 32, 63}) {
    edges.insert(edges.end(), {(u64{1} << bit) - 1, u64{1} << bit, 0 - (u64{1} << bit)});
  }
  std::mt19937_64 random(1);
  for (const u64 a : edges) {
    for (const u64 b : edges) in.insert(in.end(), {a, b, edges[random() % edges.size()]});
  }
  while (in.size() < 3000) in.push_back(random());
  for (size_t k = 0; k < cases.size(); ++k) {
    std::vector<u64> out(1000);
    Device().run(module, "f" + std::to_string(k), {10, 100}, in, out);
    for (size_t n = 0; n < out.size(); ++n) {
      const u64 a = in[3 * n], b = in[3 * n + 1], c = in[3 * n + 2];
      ASSERT_EQ(out[n], cases[k].reference(a, b, c))
          << cases[k].code << " of " << a << ", " << b << ", " << c;
    }
  }
}

// One instruction, whose operands and result are given as bits.
struct Example {
  std::string opcode;
  std::vector<u64> operands;
  u64 result;
};

u64 f(float x) { return std::bit_cast<u32>(x); }
u64 d(double x) { return std::bit_cast<u64>(x); }
u64 s(i64 x) { return x; }

std::vector<Example> examples() {
  constexpr u64 canonical_nan = 0x7FFF'FFFF, top_bit = u64{1} << 63;
  return {
      {"add.rp.f32", {f(1), f(0x1p-40f)}, f(0x1.000002p0f)},
      {"add.rm.f32", {f(1), f(-0x1p-40f)}, f(0x1.fffffep-1f)},
      {"add.rm.f64", {d(1), d(-1)}, d(-0.0)},
      {"mul.rz.f32", {f(0x1p100f), f(0x1p100f)}, f(0x1.fffffep127f)},
      {"div.rp.f64", {d(1), d(3)}, d(0x1.5555555555556p-2)},
      {"sqrt.rm.f64", {d(2)}, d(0x1.6a09e667f3bccp0)},
      {"fma.rn.f32", {f(0x1.000002p0f), f(0x1.fffffcp-1f), f(-1)}, f(-0x1p-46f)},
      {"fma.rz.f64", {d(0x1p-60), d(-0x1p-60), d(1)}, d(0x1.fffffffffffffp-1)},
      {"mul.f32", {f(0x1p-126f), f(-0.5f)}, f(-0x1p-127f)},
      {"mul.ftz.f32", {f(0x1p-126f), f(-0.5f)}, f(-0.0f)},
      {"mul.ftz.f32", {f(0x1p-127f), f(4)}, f(0)},
      {"add.sat.f32", {f(1), f(1)}, f(1)},
      {"sub.f32", {f(INFINITY), f(INFINITY)}, canonical_nan},
      {"min.f32", {f(NAN), f(2)}, f(2)},
      {"min.f32", {f(0), f(-0.0f)}, f(-0.0f)},
      {"max.f64", {d(-0.0), d(0)}, d(0)},
      {"max.f64", {d(1), d(NAN)}, d(1)},
      {"max.NaN.f32", {f(1), f(NAN)}, canonical_nan},
      {"div.approx.f32", {f(0x1p127f), f(0x1p127f)}, f(0)},
      {"rcp.approx.ftz.f64", {d(3)}, d(0x1.55555p-2)},
      {"div.s32", {s(INT32_MIN), s(-1)}, s(INT32_MIN)},
      {"rem.s64", {top_bit, s(-1)}, 0},
      {"cvt.rni.s32.f32", {f(2.5f)}, 2},
      {"cvt.rmi.s32.f32", {f(-0.5f)}, s(-1)},
      {"cvt.rpi.u64.f64", {d(0x1p63)}, top_bit},
      {"cvt.rzi.s32.f32", {f(0x1p31f)}, INT32_MAX},
      {"cvt.rzi.s64.f64", {d(-INFINITY)}, top_bit},
      {"cvt.rzi.u64.f32", {f(0x1p64f)}, UINT64_MAX},
      {"cvt.rzi.u32.f64", {d(-7)}, 0},
      {"cvt.rzi.u16.f32", {f(1e6f)}, 65535},
      {"cvt.rzi.s32.f32", {f(NAN)}, 0},
      {"cvt.rzi.s32.f64", {d(NAN)}, s(INT32_MIN)},
      {"cvt.rzi.u64.f32", {f(NAN)}, top_bit},
      {"cvt.sat.f32.f32", {f(NAN)}, f(0)},
      {"cvt.rn.f32.s32", {16777217}, f(16777216)},
      {"cvt.rp.f32.s32", {16777217}, f(16777218)},
      {"cvt.rn.f32.u64", {top_bit + (u64{1} << 39) + 1}, f(0x1.000002p63f)},
      {"cvt.rz.f64.u64", {UINT64_MAX}, d(0x1.fffffffffffffp63)},
      {"cvt.rm.f64.u64", {0}, d(0)},
      {"cvt.rz.f32.f64", {d(1e300)}, f(0x1.fffffep127f)},
      {"cvt.rn.f16.f32", {f(65519)}, 0x7BFF},
      {"cvt.rn.f16.f32", {f(65520)}, 0x7C00},
      {"cvt.rz.f16.f32", {f(1e30f)}, 0x7BFF},
      {"cvt.rp.f16.f32", {f(-1e30f)}, 0xFBFF},
      {"cvt.rm.f16.f32", {f(-1e-30f)}, 0x8001},
      {"cvt.rn.f16.f32", {f(0x1p-25f)}, 0},
      {"cvt.rn.f16.f32", {f(0x3p-25f)}, 2},
      {"cvt.rn.f16.f32", {f(NAN)}, 0x7FFF},
      {"cvt.rn.f16.f64", {d(1 + 0x1p-11)}, 0x3C00},
      {"cvt.rn.f16.f64", {d(1 + 0x1p-11 + 0x1p-50)}, 0x3C01},
      {"cvt.rn.f16.s32", {s(-2049)}, 0xE800},
      {"cvt.rn.bf16.f32", {0x3F81'8000}, 0x3F82},
      {"cvt.rn.bf16.f32", {0x0000'8001}, 0x0001},
      {"cvt.rn.bf16.f32", {0x7F7F'FFFF}, 0x7F80},
      {"cvt.rn.bf16.f32", {0x7F80'0001}, 0x7FFF},
      {"cvt.f32.f16", {0x8001}, f(-0x1p-24f)},
      {"cvt.f32.f16", {0x7C01}, canonical_nan},
      {"cvt.f64.f16", {0xFC00}, d(-INFINITY)},
  };
}

u64 evaluate(const Example& e) {
  std::string text =
      ".version 9.0\n.entry k(.param .u64 out) { .reg .b64 %r<2>;" + e.opcode + " %r0";
  for (const u64 operand : e.operands) text += ", " + std::to_string(operand);
  text += "; ld.param.u64 %r1, [out]; st.u64 [%r1], %r0; }";
  std::vector<u64> out(1);
  Device().run(Module(text), "k", {}, out);
  return out[0];
}

TEST(PtxScalar, RoundsAndSaturatesAsAGpuDoes) {
  for (const Example& e : examples()) {
    EXPECT_EQ(evaluate(e), e.result) << e.opcode << " of " << std::hex << e.operands[0];
  }
}

TEST(PtxScalar, LeavesTheHostsRoundingModeOutOfIt) {
  const Example sum{"add.f32", {f(1), f(0x1p-40f)}, f(1)};
  std::fesetround(FE_UPWARD);
  const u64 result = evaluate(sum);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(result, sum.result);
  EXPECT_EQ(mode, FE_UPWARD);
}

TEST(PtxScalar, EveryHalfSurvivesARoundTripAndHasNeighbours) {
  const Module module(compile(R"cuda(
    KERNEL k(unsigned short* back, float* wide, float* above) {
      asm("cvt.f32.f16 %0, %1;" : "=f"(wide[tid]) : "h"((unsigned short)tid));
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(back[tid]) : "f"(wide[tid]));
      above[tid] = nextafterf(wide[tid], 1e9f);
    })cuda"));
  std::vector<uint16_t> back(65536);
  std::vector<float> wide(65536), above(65536);
  Device().run(module, "k", {256, 256}, back, wide, above);
  for (u32 bits = 0; bits < 65536; ++bits) {
    const bool nan = (bits & 0x7FFF) > 0x7C00;
    ASSERT_EQ(back[bits], nan ? 0x7FFF : bits);
    if (nan) continue;
    ASSERT_EQ(above[bits], std::nextafter(wide[bits], 1e9f));
  }
  EXPECT_EQ(wide[0x3555], 0x1.554p-2f);
}

}  // namespace
}  // namespace ptx

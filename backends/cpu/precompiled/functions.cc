// Precompiled kernels for the elementary and special functions, and for random bits.
#include "backends/cpu/precompiled/precompiled.h"
#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/precompiled/functions.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/math/math-inl.h"
#include "backends/cpu/precompiled/lanes-inl.h"
#include "core/graph/threefry.h"

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

using core::Fn;

#define WEIR_ELEMENTARY(name, cost, tangent, cpu, cuda) WEIR_LANE_OP(Elementary_##name, (V x), cpu);
#include "core/graph/elementary_functions.inc"

WEIR_LANE_OP(Sigmoid, (V x), math::Sigmoid(d, x));
WEIR_LANE_OP(SigmoidTail, (V x), math::SigmoidTail(d, x));
WEIR_LANE_OP(Pow, (V a, V b), math::Pow(d, a, b));
WEIR_LANE_OP(LogAddExp, (V a, V b), math::LogAddExp(d, a, b));
WEIR_LANE_OP(Atan2, (V a, V b), math::Atan2(d, a, b));
WEIR_LANE_OP(Zeta, (V a, V b), math::Zeta(d, a, b));
WEIR_LANE_OP(Fmod, (V a, V b), math::Fmod(d, a, b));

#if HWY_TARGET == HWY_SCALAR
WEIR_LANE_OP(Threefry, (V key, V counter),
             hn::Set(d, core::threefry(hn::GetLane(key), hn::GetLane(counter))));
constexpr PrecompiledKernel threefry = lanewise<Threefry, std::uint64_t>;
#else
struct Words {
  using D = hn::Repartition<std::uint32_t, Tag<std::uint64_t> >;
  using V = hn::Vec<D>;
  static V constant(std::uint32_t x) { return hn::Set(D{}, x); }
  static V add(V a, V b) { return hn::Add(a, b); }
  static V rotate_and_xor(V a, int bits, V b) {
    return hn::Xor(hn::Or(hn::ShiftLeftSame(a, bits), hn::ShiftRightSame(a, 32 - bits)), b);
  }
};

/// Takes two vectors of u64 at a time, as one vector of high words and one of low words.
HWY_FLATTEN void threefry(std::byte* out, const std::byte* keys, const std::byte* counters,
                          const std::byte* /*unused*/, std::size_t count) {
  using T = std::uint64_t;
  using V = Words::V;
  const Tag<T> d;
  for (std::size_t i = 0; i < count; i += 2 * hn::Lanes(d)) {
    const std::size_t next = i + hn::Lanes(d);
    const V in[4] = {hn::BitCast(Words::D{}, vector_at<T>(keys, i)),
                     hn::BitCast(Words::D{}, vector_at<T>(keys, next)),
                     hn::BitCast(Words::D{}, vector_at<T>(counters, i)),
                     hn::BitCast(Words::D{}, vector_at<T>(counters, next))};
    const V k0 = hn::OddEven(in[1], hn::DupOdd(in[0]));
    const V k1 = hn::OddEven(hn::DupEven(in[1]), in[0]);
    V x0 = hn::OddEven(in[3], hn::DupOdd(in[2]));
    V x1 = hn::OddEven(hn::DupEven(in[3]), in[2]);
    const V k[3] = {k0, k1, hn::Xor(hn::Xor(k0, k1), Words::constant(core::threefry_parity))};
    core::threefry_rounds(Words{}, x0, x1, k);
    hn::StoreU(hn::BitCast(d, hn::OddEven(hn::DupEven(x0), x1)), d, reinterpret_cast<T*>(out) + i);
    hn::StoreU(hn::BitCast(d, hn::OddEven(x0, hn::DupOdd(x1))), d,
               reinterpret_cast<T*>(out) + next);
  }
}
#endif

template <class T>
PrecompiledKernel for_floats(Fn fn) {
  switch (fn) {
#define WEIR_ELEMENTARY(name, ...) \
  case Fn::name: return lanewise<Elementary_##name, T>;
#include "core/graph/elementary_functions.inc"
    case Fn::sigmoid: return lanewise<Sigmoid, T>;
    case Fn::sigmoid_tail: return lanewise<SigmoidTail, T>;
    case Fn::pow: return lanewise<Pow, T>;
    case Fn::logaddexp: return lanewise<LogAddExp, T>;
    case Fn::atan2: return lanewise<Atan2, T>;
    case Fn::zeta: return lanewise<Zeta, T>;
    case Fn::fmod: return lanewise<Fmod, T>;
    default: return nullptr;
  }
}

}  // namespace

PrecompiledKernel find_function(core::Fn fn, DType type) {
  if (fn == Fn::threefry) return threefry;
  return type == f32 ? for_floats<float>(fn) : for_floats<double>(fn);
}

}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {

HWY_EXPORT(find_function);

PrecompiledKernel function_kernel(core::Fn fn, DType type) {
  return HWY_DYNAMIC_DISPATCH(find_function)(fn, type);
}

}  // namespace weir::cpu_backend
#endif

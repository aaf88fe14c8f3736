// Rules for scalar functions. A tangent meets a slope only in `times` and `over`, so that a zero
// tangent stays zero beside an infinite or NaN slope.
#include <algorithm>
#include <array>
#include <numbers>

#include "ops/rules.h"
#include "ops/transforms.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

using core::Fn;

Array times(const Array& a, const Array& b) { return map(Fn::times, {a, b}); }
Array heaviside(const Array& a, const Array& b) { return map(Fn::step, {a, b}); }
Array over(const Array& a, const Array& b) { return map(Fn::over, {a, b}); }

/// The operands a and b, the result y, and the tangent t of one operand.
struct At {
  const Array& a;
  const Array& b;
  const Array& y;
  const Array& t;
};
using Term = Array (*)(At);

/// exp(a - y), and 0 where both are -inf.
Array weight(const Array& a, const Array& y) { return exp(a - where(y == -infinity, 0, y)); }

/// x / (a^2 + b^2), which does not overflow on the way, and is 0 at infinity.
Array over_squares(const Array& x, const Array& a, const Array& b) {
  const Array radius = hypot(a, b);
  return where(isinf(radius), 0, over(over(x, radius), radius));
}

constexpr double erf_scale = 2 * std::numbers::inv_sqrtpi;
constexpr double normal_peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// What each operand's tangent adds to the result's. Functions without a row have slope zero.
struct Row {
  Fn fn;
  Term first;
  Term second = nullptr;
};

// clang-format off
constexpr std::array slopes = {
    Row{Fn::copy,     [](At p) { return p.t; }},
    Row{Fn::convert,  [](At p) { return cast(p.t, p.y.dtype()); }},
    Row{Fn::negate,   [](At p) { return -p.t; }},
    Row{Fn::abs,      [](At p) { return where(p.a >= 0, p.t, -p.t); }},
    Row{Fn::sqrt,     [](At p) { return over(p.t, 2 * p.y); }},
    Row{Fn::exp,      [](At p) { return times(p.t, p.y); }},
    Row{Fn::expm1,    [](At p) { return times(p.t, exp(p.a)); }},
    Row{Fn::log,      [](At p) { return over(p.t, p.a); }},
    Row{Fn::log1p,    [](At p) { return over(p.t, 1 + p.a); }},
    Row{Fn::log2,     [](At p) { return over(times(p.t, std::numbers::log2e), p.a); }},
    Row{Fn::log10,    [](At p) { return over(times(p.t, std::numbers::log10e), p.a); }},
    Row{Fn::sin,      [](At p) { return times(p.t, cos(p.a)); }},
    Row{Fn::cos,      [](At p) { return -times(p.t, sin(p.a)); }},
    Row{Fn::tanh,     [](At p) { return times(p.t, 1 - p.y * p.y); }},
    Row{Fn::sigmoid,  [](At p) { return times(p.t, p.y * (1 - p.y)); }},
    Row{Fn::erf,      [](At p) { return times(p.t, erf_scale * exp(-p.a * p.a)); }},
    Row{Fn::erfc,     [](At p) { return times(p.t, -erf_scale * exp(-p.a * p.a)); }},
    Row{Fn::erfinv,   [](At p) { return times(p.t, exp(p.y * p.y) / erf_scale); }},
    Row{Fn::ndtr,     [](At p) { return times(p.t, normal_peak * exp(-0.5 * p.a * p.a)); }},
    Row{Fn::ndtri,    [](At p) { return times(p.t, exp(0.5 * p.y * p.y) / normal_peak); }},
    Row{Fn::lgamma,   [](At p) { return times(p.t, map(Fn::digamma, {p.a})); }},
    Row{Fn::digamma,  [](At p) { return times(p.t, map(Fn::zeta, {2, p.a})); }},
    Row{Fn::add,      [](At p) { return p.t; },            [](At p) { return p.t; }},
    Row{Fn::subtract, [](At p) { return p.t; },            [](At p) { return -p.t; }},
    Row{Fn::multiply, [](At p) { return times(p.t, p.b); }, [](At p) { return times(p.t, p.a); }},
    Row{Fn::times,    [](At p) { return times(p.t, p.b); }, [](At p) { return times(p.t, p.a); }},
    Row{Fn::maximum,  [](At p) { return times(p.t, heaviside(p.a, p.b)); },
                      [](At p) { return times(p.t, heaviside(p.b, p.a)); }},
    Row{Fn::minimum,  [](At p) { return times(p.t, heaviside(p.b, p.a)); },
                      [](At p) { return times(p.t, heaviside(p.a, p.b)); }},
    Row{Fn::logaddexp, [](At p) { return times(p.t, weight(p.a, p.y)); },
                       [](At p) { return times(p.t, weight(p.b, p.y)); }},
    Row{Fn::pow,      [](At p) { return times(p.t, times(p.b, pow(p.a, p.b - 1))); },
                      [](At p) { return times(p.t, times(p.y, log(p.a))); }},
    Row{Fn::atan2,    [](At p) { return times(p.t, over_squares(p.b, p.a, p.b)); },
                      [](At p) { return -times(p.t, over_squares(p.a, p.a, p.b)); }},
    Row{Fn::fmod,     [](At p) { return p.t; },
                      [](At p) { return times(p.t, round((p.y - p.a) / p.b)); }},
    Row{Fn::zeta,     [](At) { return Array(); },
                      [](At p) { return times(p.t, -p.a * map(Fn::zeta, {p.a + 1, p.b})); }},
};
// clang-format on

}  // namespace

Array rule(const core::Map& op, const Forward& in) {
  const Array& a = in.primals.front();
  const Array& b = in.primals.back();
  const Array& da = in.tangents.front();
  const Array& db = in.tangents.back();
  if (op.fn == Fn::select) return map(Fn::select, {a, in.tangent(1), in.tangent(2)});
  if (op.fn == Fn::divide || op.fn == Fn::over) {  // (da - y db) / b, with one division.
    return over(db.has_value() ? Backward::plus(da, -times(db, in.result)) : da, b);
  }
  const auto* row =
      std::find_if(slopes.begin(), slopes.end(), [&](const Row& r) { return r.fn == op.fn; });
  if (row == slopes.end()) return {};
  Array first = da.has_value() ? row->first({a, b, in.result, da}) : Array();
  if (row->second == nullptr || !db.has_value()) return first;
  return Backward::plus(first, row->second({a, b, in.result, db}));
}

void rule(const core::Map& op, const Backward& in) {
  const Array& t = in.cotangent;
  for (std::size_t k = 0; k < in.known.size(); ++k) {
    if (!in.is_linear(k)) continue;
    switch (op.fn) {
      case Fn::copy:
      case Fn::add: in.add(k, t); break;
      case Fn::subtract: in.add(k, k == 0 ? t : -t); break;
      case Fn::negate: in.add(k, -t); break;
      case Fn::convert: in.add(k, cast(t, in.type(k).dtype)); break;
      case Fn::multiply:
      case Fn::times:
        if (in.is_linear(1 - k)) not_linear();
        in.add(k, times(t, in.known[1 - k]));
        break;
      case Fn::divide:
      case Fn::over:
        if (in.is_linear(1)) not_linear();
        in.add(k, over(t, in.known[1]));
        break;
      case Fn::select: {
        if (in.is_linear(0)) not_linear();
        const Array zero = constant(0, type_of(t));
        in.add(k, map(Fn::select, {in.known[0], k == 1 ? t : zero, k == 1 ? zero : t}));
        break;
      }
      default: not_linear();
    }
  }
}

Array rule(const core::Map& op, const Batch& in) { return in.lifted(op); }

}  // namespace weir::ops

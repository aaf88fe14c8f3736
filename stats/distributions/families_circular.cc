// The von Mises distribution. Its distribution function has no closed form, and its Fourier series
// cancels in the tails, so the density is integrated numerically.
#include <cmath>
#include <numbers>
#include <utility>

#include "stats/distributions/families.h"

namespace weir::stats {
namespace {

using namespace sited;

constexpr double half_turn = std::numbers::pi;

/// The Gauss-Legendre rule on [0, 1].
struct GaussRule {
  std::vector<double> nodes, weights;
};

/// Finds the roots of the Legendre polynomial by Newton's method.
GaussRule gauss_rule(int count) {
  GaussRule rule;
  for (int i = 0; i < count; ++i) {
    double x = std::cos(half_turn * (i + 0.75) / (count + 0.5));
    double slope = 1;
    for (int iteration = 0; iteration < 6; ++iteration) {
      double before = 1;
      double value = x;
      for (int n = 2; n <= count; ++n) {
        before = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * before) / n);
      }
      slope = count * (before - x * value) / (1 - x * x);
      x -= value / slope;
    }
    rule.nodes.push_back(0.5 * (1 - x));
    rule.weights.push_back(1 / ((1 - x * x) * slope * slope));
  }
  return rule;
}

/// The log density at an angle from the mode, relative to that at the mode.
Sited log_relative_density(In angle, In concentration) {
  return -2 * concentration * square(sin(0.5 * angle));
}

/// The integral of the density from `peak` to `peak + length`, over the density at `peak`. Both
/// angles lie from 0 to pi, where the density falls. It stops at a fall of exp(-40).
Sited falling_integral(In peak, In length, In concentration) {
  static const GaussRule rule = gauss_rule(28);
  const auto constant = [&](const std::vector<double>& values) {
    return Sited{array(values, {}, {}, peak.site), peak.site};
  };
  const Sited level = square(sin(0.5 * peak)) + 20 / concentration;
  const Sited reach = stop_gradient(maximum(2 * asin(sqrt(level)) - peak, 40 / concentration));
  const Sited span = where((level < 1) & (reach < length), reach, length);
  const Sited half_offset = 0.5 * span[{ellipsis, newaxis}] * constant(rule.nodes);
  const Sited fall = 2 * concentration[{ellipsis, newaxis}] * sin(half_offset) *
                     sin(peak[{ellipsis, newaxis}] + half_offset);
  return span * sum(exp(-fall) * constant(rule.weights), -1);
}

/// The logarithm of the integral of the relative density over an arc of at most a turn. The mode
/// and the antimode cut the arc into at most three pieces, on each of which the density is
/// monotonic. The pieces lie along a new last axis.
Sited log_arc_integral(In start, In length, In concentration) {
  const Sited piece{arange({3, start.site}, f64), start.site};
  const Sited half_turns = floor(start / half_turn)[{ellipsis, newaxis}];
  const Sited phase = start[{ellipsis, newaxis}] - half_turn * half_turns;
  const Sited own_phase = where(piece == 0, phase, 0);
  const Sited left = length[{ellipsis, newaxis}] - where(piece == 0, 0, half_turn * piece - phase);
  const Sited room = half_turn - own_phase;
  const Sited is_used = left >= 0;
  const Sited extent = where(is_used, where(left < room, left, room), 0);

  const Sited half_index = 0.5 * (half_turns + piece);
  const Sited peak = where(floor(half_index) == half_index, own_phase, room - extent);
  const Sited kappa = concentration[{ellipsis, newaxis}];
  const Sited log_peak = where(is_used, log_relative_density(peak, kappa), -infinity);
  const Sited shift = stop_gradient(max(log_peak, -1));
  const Sited parts =
      exp(log_peak - shift[{ellipsis, newaxis}]) * falling_integral(peak, extent, kappa);
  return shift + log(sum(where(is_used, parts, 0), -1));
}

struct VonMises : Formulas {
  static constexpr const char* name = "von_mises";
  static constexpr DType least = f64;
  static Support support(In /*loc*/, In /*concentration*/) {
    return Support::interval(-half_turn, half_turn);
  }

  /// The logarithm of the integral of the relative density over a turn. i0e() has a kink at 0.
  static Sited log_total(In concentration) {
    const Sited is_small = concentration < 1;
    return 2 * log_root_two_pi + where(is_small,
                                       log(i0(where(is_small, concentration, 0))) - concentration,
                                       log(i0e(concentration)));
  }

  /// The bound is pi as f32 rounds it, which is slightly too large, so that f32 draws are inside.
  static Sited log_prob(In x, In loc, In concentration) {
    const Sited inside = log_relative_density(x - loc, concentration) - log_total(concentration);
    return if_valid(
        (concentration >= 0) & isfinite(concentration) & isfinite(loc),
        impossible_where(abs(x) > static_cast<double>(std::numbers::pi_v<float>), inside));
  }

  /// Inversion, unlike rejection, gives draws that are differentiable in the concentration.
  static Sited draw(const Draw& draw, In loc, In concentration) {
    const Sited angle = loc + draw(von_mises(draw(0.0), concentration).quantile(draw.uniform()));
    const Sited turns = floor(angle / (2 * half_turn) + 0.5);
    return clip(angle - 2 * half_turn * turns, -half_turn, half_turn);
  }

  /// The upper tail is the lower tail of the mirror image.
  static Tails log_tails(In x, In loc, In concentration) {
    const Sited total = log_total(concentration);
    return from_smaller({log_arc_integral(-half_turn - loc, half_turn + x, concentration) - total,
                         log_arc_integral(loc - half_turn, half_turn - x, concentration) - total});
  }
};

}  // namespace

Distribution von_mises(const Operand& loc, const Operand& concentration) {
  return distribution_of<VonMises>(loc, concentration);
}

}  // namespace weir::stats

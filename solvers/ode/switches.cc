#include "solvers/ode/switches.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::solvers::ode {
namespace {

using core::Fn;
using core::NodeId;

/// A value of the rate's graph that tells which side of a possible jump a point is on.
struct Switch {
  enum class By : std::uint8_t { value, sign, quotient };

  By by;
  NodeId node;
  NodeId divisor;  ///< The divisor of a quotient. For other switches it equals `node`.

  Array side(const Array& x, const Array& y) const {
    return by == By::value ? x : by == By::sign ? x < 0 : trunc(x / y);
  }
};

/// Whether a node may jump, or rise as steeply as a jump, where an operand changes its sign.
bool turns_at_zero(const core::Node& node, const std::vector<bool>& moves) {
  const auto* op = node.as<core::Map>();
  if (op == nullptr) return node.is<core::Custom>();
  constexpr std::array turning = {Fn::abs,     Fn::bitcast, Fn::atan2, Fn::tanh,
                                  Fn::sigmoid, Fn::erf,     Fn::erfc,  Fn::ndtr};
  return op->fn == Fn::divide ? moves[node.operands[1]] : std::ranges::count(turning, op->fn) > 0;
}

/// The switches that are differentiable functions of the marked inputs, and so move with them.
std::vector<Switch> switches_in(const core::Graph& graph, const std::vector<bool>& inputs) {
  std::vector<bool> moves(graph.nodes.size());
  std::vector<Switch> switches;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const core::Node& node = graph[id];
    if (const auto* parameter = node.as<core::Parameter>()) moves[id] = inputs[parameter->index];
    const auto is_moving = [&](NodeId operand) { return moves[operand]; };
    if (node.applies(Fn::stop_gradient) || std::ranges::none_of(node.operands, is_moving)) continue;
    const bool is_discrete = !is_inexact(node.type.dtype) || node.applies(Fn::floor);
    moves[id] = !is_discrete || node.is<core::Scan, core::Custom>();
    if (is_discrete && node.is<core::Map>() && !node.applies(Fn::bitcast))
      switches.push_back({Switch::By::value, id, id});
    if (node.applies(Fn::fmod))
      switches.push_back({Switch::By::quotient, node.operands[0], node.operands[1]});
    for (const NodeId operand : node.operands) {
      if (moves[operand] && turns_at_zero(node, moves))
        switches.push_back({Switch::By::sign, operand, operand});
    }
  }
  return switches;
}

struct Point {
  Leaves y;
  Array t;
};

/// The point at a fraction of the straight line through a segment. The state always moves a little,
/// so that one that merely starts on a threshold, as at 0, does not count as crossing it.
Point point_at(const Segment& segment, const Array& fraction) {
  const auto between = [&](const Array& a, const Array& b) {
    return a + maximum(fraction, 1e-6) * (b - a);
  };
  return {tree_map(between, segment.y0, segment.y1),
          segment.t0 + fraction * (segment.t1 - segment.t0)};
}

/// Whether the rate changes much more between two close points than it does just outside them.
Array jumps_between(const Equation& equation, const Segment& segment, const Array& low,
                    const Array& high) {
  const double eps = finfo(equation.precision).eps;
  const Point before = point_at(segment, low), after = point_at(segment, high);
  // The outer points are far enough away that rounding cannot hide the rate's usual change.
  const Point stride =
      tree_map([&](const Array& a, const Array& b, const Array& start,
                   const Array& end) { return b - a + 64 * eps * abs(a) * sign(end - start); },
               before, after, Point{segment.y0, segment.t0}, Point{segment.y1, segment.t1});
  const auto rate = [&](const Point& at) { return equation.rate(at.y, at.t, segment.parameters); };
  const Leaves first = rate(tree_map(std::minus<>(), before, stride));
  const Leaves second = rate(before);
  const Leaves third = rate(after);
  const Leaves fourth = rate(tree_map(std::plus<>(), after, stride));
  Array jumps = literal(0, boolean);
  for (std::size_t k = 0; k < first.size(); ++k) {
    if (first[k].size() == 0) continue;
    const Array outside = abs(second[k] - first[k]) + abs(fourth[k] - third[k]);
    const Array noise = std::sqrt(eps) * max(abs(second[k]));
    jumps = jumps | any(abs(third[k] - second[k]) > 8 * outside + noise);
  }
  return jumps;
}

}  // namespace

void refuse_moving_jump(const Equation& equation, const Segment& segment,
                        const std::vector<std::size_t>& varied) {
  const std::size_t count = segment.y0.size();
  const ops::Function rate = ops::trace_for_caller(
      [&](const Leaves& x) {
        return equation.rate(slice(x, 0, count), x[count], slice(x, count + 1));
      },
      joined(joined(segment.y0, {segment.t0}), segment.parameters));
  std::vector<bool> has_tangent(count + 1 + segment.parameters.size() + rate.captures.size());
  std::fill_n(has_tangent.begin(), count, true);
  for (const std::size_t k : varied) has_tangent[count + 1 + k] = true;
  const std::vector<Switch> switches = switches_in(rate.graph(), has_tangent);
  if (switches.empty()) return;
  core::Program watched = *rate.program;
  watched.graph.outputs.clear();
  for (const Switch& each : switches)
    watched.graph.outputs.insert(watched.graph.outputs.end(), {each.node, each.divisor});

  const Segment fixed = held_fixed(segment);
  const auto switches_at = [&](const Array& fraction) {
    const Point at = point_at(fixed, fraction);
    const Leaves values =
        ops::call_program(watched, rate.inputs(joined(joined(at.y, {at.t}), fixed.parameters)));
    Leaves sides;
    for (std::size_t k = 0; k < switches.size(); ++k)
      sides.push_back(switches[k].side(values[2 * k], values[2 * k + 1]));
    return sides;
  };
  const Array zero = literal(0), one = literal(1);
  const Leaves at_start = switches_at(zero);
  const auto has_switched = [&](const Array& fraction) {
    const Leaves now = switches_at(fraction);
    Array differs = literal(0, boolean);
    for (std::size_t k = 0; k < now.size(); ++k) differs = differs | any(now[k] != at_start[k]);
    return differs;
  };
  using Bracket = std::pair<Array, Array>;
  const auto bisect = [&](const Array& /*step*/, const Bracket& bracket) {
    const Array middle = (bracket.first + bracket.second) / 2;
    const Array is_past = has_switched(middle);
    return Bracket(where(is_past, bracket.first, middle), where(is_past, middle, bracket.second));
  };
  const auto inspect = [&](const Leaves& /*unused*/) {
    const auto [low, high] = fori_loop(0, 10, for_caller(bisect), Bracket(zero, one));
    // A smooth transition that is narrower than an eighth of the step may fall between the points
    // at which the step samples the rate, so it counts as a jump too.
    const Array is_steep =
        jumps_between(equation, fixed, maximum(low - 1.0 / 16, 0), minimum(high + 1.0 / 16, 1));
    return Leaves{jumps_between(equation, fixed, low, high) | is_steep};
  };
  check(~ops::when(has_switched(one), {literal(0, boolean)}, inspect)[0],
        "the rate, or a derivative of it, jumps at a moment that depends on the state or on what "
        "is being differentiated, so the derivative would be wrong. Smooth the jump, or tell "
        "solve_ivp of it, as one of the system's events or breaks.");
}

}  // namespace weir::solvers::ode

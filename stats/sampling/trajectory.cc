// The trajectory doubles, forwards or backwards in time, until one of its subtrees makes a U-turn
// (Hoffman and Gelman, 2014). The draw is one of its points, chosen with weights exp(-energy)
// (Betancourt, 2017).
//
// Momenta are whitened: with the inverse mass L L', the momentum is standard normal, a force is L'
// times the gradient, and a position moves by L times the momentum.
//
// The recursion over the tree is a binary counter. Points are numbered in the order in which they
// are made, from 0 for the start, and the stack holds a finished subtree of 2^k points for each bit
// k that is set in the next number. Adding a point merges subtrees as adding 1 carries bits:
//
//   point 5 = 101:  [0 1 2 3] [4] + [5]      ->  [0 1 2 3] [4 5]
//   point 7 = 111:  [0 1 2 3] [4 5] [6] + [7]  ->  [0 1 2 3 4 5 6 7]
#include "stats/sampling/trajectory.h"

#include <utility>

#include "weir/weir.h"

namespace weir::stats {
namespace {

constexpr double max_energy_error = 1000;

/// Keeps a sum of weights finite. Only a chain that is far from the posterior gains this much.
constexpr double max_log_weight = 600;

/// An end of the trajectory.
struct End {
  Point point;
  Array momentum, force;
};

/// A point that may become the draw, and the total weight of the points that it was chosen from.
/// The start has the weight 1.
struct Candidate {
  Point point;
  Array energy, weight;
};

/// The momenta at the first and last point made in a subtree, and the sum of all its momenta.
struct Subtree {
  Array first, last, sum;
};

struct Tree {
  End head;       ///< The end that grows.
  Subtree stack;  ///< With a row for each level.
  Candidate candidate;
  Array steps, acceptance_sum;
  Array divergent, turned;
  Array level;  ///< The level of the last subtree that was made.
};

template <class T>
T choose(const Array& condition, const T& a, const T& b) {
  return tree_map([&](const Array& x, const Array& y) { return where(condition, x, y); }, a, b);
}

Array makes_u_turn(const Array& first, const Array& last, const Array& momenta) {
  return (sum(first * momenta) <= 0) | (sum(last * momenta) <= 0);
}

/// Whether two adjacent subtrees together make a U-turn. Each is also tested with the nearest point
/// of the other, which catches orbits whose period is close to a power of two.
Array makes_u_turn(const Subtree& a, const Subtree& b) {
  return makes_u_turn(a.first, b.last, a.sum + b.sum) |
         makes_u_turn(a.first, b.first, a.sum + b.first) |
         makes_u_turn(a.last, b.last, b.sum + a.last);
}

/// A uniform number from the top bits of a key, which saves hashing it again.
Array fraction_of(const Array& key) { return astype(astype(key >> 11, i64), f64) * 0x1p-53; }

const IndexOptions& unchecked() {
  static const IndexOptions options{.out_of_range = OutOfRange::clamp, .wrap_negative = false};
  return options;
}

class Trajectory {
 public:
  Trajectory(const LogDensity& log_density, const Point& start, Tuning tuning, const Array& key)
      : log_density_(log_density),
        tuning_(std::move(tuning)),
        keys_(random::split<3>(key)),
        start_{start, random::normal(keys_[0], start.position.shape()),
               tuning_.metric.force(start.gradient)},
        start_energy_(energy(start_)) {}

  Transition run(const Depth& limit) const {
    struct State {
      Tree tree;
      End tail;
      Array step, depth;
    };
    const auto unfinished = [&](const State& s) {
      return (s.depth < limit.now) & ~(s.tree.divergent | s.tree.turned);
    };
    const auto doubled = [&](State s) {
      const Array dice = random::fold_in(keys_[1], s.depth);
      const Array reverses = (dice & 1) == 1;
      const End head = s.tree.head;
      s.tree.head = choose(reverses, s.tail, head);
      s.tail = choose(reverses, head, s.tail);
      s.step = where(reverses, -s.step, s.step);
      Subtree& stack = s.tree.stack;
      stack.first = update(stack.first, s.depth, s.tail.momentum, unchecked());
      stack.last = update(stack.last, s.depth, s.tree.head.momentum, unchecked());

      const Candidate old = s.tree.candidate;
      s.tree.candidate.weight = 0.0;
      s.tree = grown(s.tree, s.step, s.depth);

      // A U-turn across the whole trajectory ends it. A U-turn within the new half also discards
      // that half.
      const Array completed = ~s.tree.divergent & (s.tree.level > s.depth);
      const Array weight = s.tree.candidate.weight;
      const Array moves = completed & (fraction_of(dice) * old.weight < weight);
      s.tree.candidate = choose(moves, s.tree.candidate, old);
      s.tree.candidate.weight = old.weight + weight;
      s.depth = s.depth + astype(completed, i64);
      return s;
    };
    const Array rows = broadcast_to(start_.momentum, {limit.ever + 1, start_.momentum.size()});
    const Tree seed{.head = start_,
                    .stack = {rows, rows, rows},
                    .candidate = {start_.point, start_energy_, 1.0},
                    .steps = 0,
                    .acceptance_sum = 0.0,
                    .divergent = false,
                    .turned = false,
                    .level = 0};
    const State last = while_loop(unfinished, doubled, State{seed, start_, tuning_.step_size, 0});
    const Tree& tree = last.tree;
    return {tree.candidate.point,
            {.log_density = tree.candidate.point.log_density,
             .acceptance = tree.acceptance_sum / tree.steps,
             .step_size = tuning_.step_size,
             .depth = last.depth,
             .steps = tree.steps,
             .divergent = tree.divergent,
             .energy = tree.candidate.energy}};
  }

 private:
  static Array energy(const End& end) {
    return 0.5 * sum(square(end.momentum)) - end.point.log_density;
  }

  End leapfrog(const End& from, const Array& step) const {
    const Array halfway = from.momentum + 0.5 * step * from.force;
    const Point to =
        evaluate(log_density_, from.point.position + step * tuning_.metric.velocity(halfway));
    const Array force = tuning_.metric.force(to.gradient);
    return {to, halfway + 0.5 * step * force, force};
  }

  /// Adds 2^depth points, or fewer if they turn or diverge.
  Tree grown(const Tree& first, const Array& step, const Array& depth) const {
    const auto unfinished = [&](const Tree& tree) {
      return (tree.steps + 1 < (2 << depth)) & ~(tree.divergent | tree.turned);
    };
    const auto extended = [&](Tree tree) {
      tree.head = leapfrog(tree.head, step);
      tree.steps = tree.steps + 1;
      const Array now = energy(tree.head);
      tree.divergent = ~(isfinite(now) & (now - start_energy_ <= max_energy_error));
      const Array weight =
          where(tree.divergent, 0, exp(minimum(start_energy_ - now, max_log_weight)));
      tree.acceptance_sum = tree.acceptance_sum + minimum(weight, 1.0);

      const Array total = tree.candidate.weight + weight;
      const Array die = fraction_of(random::fold_in(keys_[2], tree.steps));
      tree.candidate = choose(die * total < weight, {tree.head.point, now, total}, tree.candidate);
      tree.candidate.weight = total;
      return merged(std::move(tree));
    };
    return while_loop(unfinished, extended, first);
  }

  /// Pushes the head's momentum onto the stack.
  static Tree merged(Tree tree) {
    struct State {
      Array first, sum, level, turned;
    };
    const Array& last = tree.head.momentum;
    const auto carries = [&](const State& s) {
      return (((tree.steps >> s.level) & 1) == 1) & ~s.turned;
    };
    const auto merge = [&](const State& s) {
      const Subtree earlier =
          tree_map([&](const Array& rows) { return at(rows, s.level, unchecked()); }, tree.stack);
      return State{earlier.first, earlier.sum + s.sum, s.level + 1,
                   makes_u_turn(earlier, {s.first, last, s.sum})};
    };
    const State top = while_loop(carries, merge, State{last, last, 0, false});
    const auto put = [&](const Array& rows, const Array& row) {
      return update(rows, top.level, row, unchecked());
    };
    tree.stack = tree_map(put, tree.stack, Subtree{top.first, last, top.sum});
    tree.turned = top.turned;
    tree.level = top.level;
    return tree;
  }

  const LogDensity& log_density_;
  Tuning tuning_;
  std::array<Array, 3> keys_;  // For the momentum, the doublings and the points.
  End start_;
  Array start_energy_;
};

}  // namespace

Point evaluate(const LogDensity& log_density, const Array& position) {
  auto [value, gradient] = value_and_grad(std::cref(log_density))(position);
  return {position, std::move(value), std::move(gradient)};
}

Transition transition(const LogDensity& log_density, const Point& start, const Tuning& tuning,
                      const Depth& limit, const Array& key) {
  return Trajectory(log_density, start, tuning, key).run(limit);
}

}  // namespace weir::stats

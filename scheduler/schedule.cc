// The search for a plan that fits. It tries the strategies from fast to small, and runs the passes
// of pipeline.cc for each candidate.
#include "scheduler/schedule.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/graph/contract.h"
#include "core/graph/key.h"
#include "core/graph/nesting.h"
#include "scheduler/checkpoint/checkpoint.h"
#include "scheduler/cost/arithmetic.h"
#include "scheduler/cost/estimate.h"
#include "scheduler/passes.h"
#include "scheduler/pipeline.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

/// A call of fewer seconds than this would have to run very often to pay for another candidate.
constexpr double worth_planning_again = 2e-3;

/// Marks the origins of the temporaries that are larger than two tiles, and says if there are any.
bool mark_large(const Block& block, std::size_t tile_bytes, std::vector<bool>& origins) {
  bool found = false;
  for (const Buffer& buffer : block.buffers) {
    if (buffer.role == Role::temporary && buffer.type.bytes() > 2 * tile_bytes)
      found = origins[buffer.origin] = true;
  }
  for (const Step& step : block.steps) {
    if (const auto* loop = std::get_if<LoopStep>(&step.action))
      found |= mark_large(loop->bodies.front(), tile_bytes, origins);
  }
  return found;
}

/// Whether a graph has a running sum, a scan or a shift that is larger than a tile.
bool can_couple_tiles(const core::Graph& graph, const Strategy& strategy) {
  return std::ranges::any_of(graph.nodes, [&](const core::Node& node) {
    if (const auto* scan = node.as<core::Scan>()) {
      const auto xs = absl::MakeSpan(node.operands).subspan(scan->carries, scan->xs);
      const auto is_large = [&](core::NodeId x) {
        return graph[x].type.bytes() > strategy.tile_bytes;
      };
      return std::ranges::any_of(xs, is_large) || can_couple_tiles(scan->body->graph, strategy);
    }
    if (node.type.bytes() <= strategy.tile_bytes) return false;
    const auto* result = node.as<core::Result>();
    if (result != nullptr)
      return !graph[node.operands[0]].as<core::Scan>()->is_carry(result->index);
    return node.is<core::Cumsum, core::Concat>() || is_slice(graph, node) ||
           (node.is<core::Gather>() && fixed_access(graph, node)) || is_window_write(graph, node);
  });
}

/// What the work of a candidate is measured against.
struct Baseline {
  explicit Baseline(const core::Graph& graph)
      : work(std::max(core::work(graph), 1.0)), own_arithmetic(arithmetic(graph)) {}

  double recomputation(const core::Graph& candidate) const {
    return std::max(1 + (arithmetic(candidate) - own_arithmetic) / work, 1.0);
  }

  double work;
  double own_arithmetic;
};

/// The candidate plans of one program under one strategy. They differ in their checkpoints, in
/// which values they recompute, and in whether their tiles are coupled.
class Candidates {
 public:
  Candidates(const Compilation& program, core::NodeId origin_count, const Baseline& baseline)
      : program_(program),
        limits_(*program.limits),
        strategy_(program.strategy),
        tapes_(program.graph, limits_.slots),
        origin_count_(origin_count),
        baseline_(baseline) {}

  bool has_tapes() const { return !tapes_.empty(); }
  bool allows(const Plan& plan) const { return plan.recomputation <= limits_.max_recomputation; }

  Plan fastest() const { return best_with(tapes_.share(infinite, limits_.max_recomputation)); }

  /// The plan with the fewest snapshots that the limit on recomputation allows. The repeats of
  /// nested loops multiply, so if the total is over the limit, each loop is allowed fewer.
  Plan smallest() {
    for (repeats_ = limits_.max_recomputation;; repeats_ = std::sqrt(repeats_)) {
      Plan plan = best_with(tapes_.share(0, repeats_));
      if (allows(plan) || repeats_ < 2) return plan;
    }
  }

  /// The plan with as many snapshots as fit. It lies between the smallest plan, which fits, and the
  /// fastest, which does not. The peak is almost linear in the snapshots' bytes, so a few rounds of
  /// interpolation find it.
  Plan between(Plan low, const Plan& fastest) const {
    const std::size_t least_arena = low.main.arena_bytes;
    const auto peak = [](const Plan& plan) { return static_cast<double>(plan.peak_bytes()); };
    double high_bytes = tapes_.bytes_of(fastest.checkpoints);
    double high_peak = peak(fastest);
    const auto take = [&](const std::vector<Checkpoints>& choice) {
      Plan plan = best_with(choice);
      // Packing is heuristic, so more snapshots can yield a smaller arena. Clamp its size so that
      // no budget below the reported minimum succeeds.
      plan.main.arena_bytes = std::max(plan.main.arena_bytes, least_arena);
      // More snapshots may fit only beside more recomputation, which can cost more than they save.
      if (fits(plan) && (plan.nominal_seconds < 1.02 * low.nominal_seconds ||
                         tapes_.bytes_of(choice) < tapes_.bytes_of(low.checkpoints))) {
        low = std::move(plan);
      } else {
        high_bytes = tapes_.bytes_of(choice);
        high_peak = std::max(peak(plan), static_cast<double>(limits_.bytes) + 1);
      }
    };
    for (int round = 0; round < 6; ++round) {
      const double low_bytes = tapes_.bytes_of(low.checkpoints);
      const double part =
          (static_cast<double>(limits_.bytes) - peak(low)) / (high_peak - peak(low));
      const std::vector<Checkpoints> choice =
          tapes_.share(low_bytes + part * (high_bytes - low_bytes), repeats_);
      if (choice == low.checkpoints) break;
      take(choice);
    }
    if (const auto fewer = tapes_.trimmed(low.checkpoints);
        fewer != low.checkpoints &&
        tapes_.bytes_of(fewer) >= tapes_.bytes_of(tapes_.share(0, repeats_))) {
      take(fewer);
    }
    // More memory would allow more snapshots, but under 1/64 more is not worth planning again.
    low.best_below = limits_.bytes + limits_.bytes / 64 + 1;
    return low;
  }

 private:
  Plan plan_for(Compilation candidate, const std::vector<Checkpoints>& choice) const {
    candidate.plan.checkpoints = choice;
    build_plan(candidate);
    Plan plan = std::move(candidate.plan);
    if (plan.communication) plan.communication->slots = tapes_.slots_to_agree(choice);
    plan.recomputation = baseline_.recomputation(candidate.graph);
    plan.strategy = candidate.strategy;
    const Target& target = target_of(limits_.gpu);
    plan.nominal_seconds = estimated_seconds(plan.main, target, target.cores);
    return plan;
  }

  bool fits(const Plan& plan) const { return plan.peak_bytes() <= limits_.bytes && allows(plan); }

  /// Where speed is preferred, the faster of two plans wins unless they are within a tenth.
  bool is_better(const Plan& plan, const Plan& than) const {
    if (!allows(plan)) return false;
    const double slower = plan.nominal_seconds / than.nominal_seconds;
    if (strategy_.prefer_speed && (slower > 1.1 || slower < 1 / 1.1)) return slower < 1;
    return plan.peak_bytes() < than.peak_bytes() || !allows(than);
  }

  /// The best plan with these checkpoints. If independent tiles leave large temporaries, it tries
  /// coupled tiles, and recomputing the values. Removing some may expose others, so there are a few
  /// rounds. Unless speed is preferred those only save memory, so it stops at the first that fits.
  Plan best_with(const std::vector<Checkpoints>& choice) const {
    Plan best = plan_for(program_, choice);
    if (strategy_.tile_bytes == 0) return best;
    std::vector<bool> unwanted(origin_count_);
    const bool stores = mark_large(best.main, strategy_.tile_bytes, unwanted);
    const auto is_done = [&] { return !strategy_.prefer_speed && (!stores || fits(best)); };
    const auto consider = [&](const Compilation& candidate) {
      Plan plan = plan_for(candidate, choice);
      mark_large(plan.main, strategy_.tile_bytes, unwanted);
      if (!is_better(plan, best)) return;
      if (!strategy_.prefer_speed) plan.best_below = best.peak_bytes();
      best = std::move(plan);
    };
    const auto consider_coupled = [&](Compilation candidate) {
      candidate.strategy.coupled_tiles = true;
      const bool is_brief = strategy_.prefer_speed && best.nominal_seconds < worth_planning_again;
      if (!is_done() && !is_brief && can_couple_tiles(candidate.graph, strategy_))
        consider(candidate);
    };
    consider_coupled(program_);
    std::string last_key = stores ? key_of(program_.graph) : "";
    for (int round = 0; round < 3 && stores && !is_done(); ++round) {
      Compilation candidate = program_;
      candidate.unwanted = unwanted;
      recompute_unwanted(candidate);
      std::string key = key_of(candidate.graph);
      if (key == last_key) break;
      last_key = std::move(key);
      consider(candidate);
      if (best.strategy.coupled_tiles || !strategy_.prefer_speed)
        consider_coupled(std::move(candidate));
    }
    return best;
  }

  const Compilation& program_;
  const Limits& limits_;
  const Strategy& strategy_;
  TapeBudget tapes_;
  core::NodeId origin_count_;
  const Baseline& baseline_;
  double repeats_ = 1;
};

/// The first candidate that fits with one worker, or else the smallest. If a strategy's tapes do
/// not fit, it is tried with the fewest snapshots before the next strategy is.
Plan search(const Compilation& normal, core::NodeId origin_count) {
  const Limits& limits = *normal.limits;
  const Baseline baseline(normal.graph);
  std::vector<Attempt> attempts;
  std::optional<Plan> smallest;
  const auto record_and_accept = [&](const Plan& plan, bool allowed) {
    attempts.push_back(
        {plan.strategy, !plan.checkpoints.empty(), plan.peak_bytes(), plan.recomputation, allowed});
    if (!allowed || plan.peak_bytes() <= limits.bytes) return allowed;
    if (!smallest || plan.peak_bytes() < smallest->peak_bytes()) smallest = plan;
    return false;
  };

  std::optional<Compilation> program;
  for (const Strategy& strategy : strategies_for(limits.gpu)) {
    const bool is_prepared = program && program->strategy.prefer_speed == strategy.prefer_speed;
    if (!is_prepared) program = normal;
    program->strategy = strategy;
    if (!is_prepared) prepare_loops(*program);

    Candidates candidates(*program, origin_count, baseline);
    Plan plan = candidates.fastest();
    if (!record_and_accept(plan, candidates.allows(plan) || strategy.tile_bytes == 0)) {
      if (!candidates.has_tapes() || strategy.prefer_speed) continue;
      Plan small = candidates.smallest();
      if (!record_and_accept(small, candidates.allows(small))) continue;
      plan = candidates.between(std::move(small), plan);
    }
    if (smallest) plan.best_below = std::min(plan.best_below, smallest->peak_bytes());
    plan.attempts = std::move(attempts);
    return plan;
  }
  // The last strategy is always allowed, so there is a smallest plan.
  Plan refused = std::move(smallest).value();
  refused.fits = false;
  refused.attempts = std::move(attempts);
  return refused;
}

/// Uses as many workers as fit, on the outer loops if two or more fit there. The arena is never
/// made smaller than it is for one worker, even if the packing happens to be better. Otherwise
/// whether a call is accepted would depend on the number of threads.
void add_workers(Plan& plan, const Limits& limits) {
  const std::size_t with_one = plan.main.arena_bytes;
  const auto try_workers = [&](int workers, WorkerPolicy policy) {
    assign_buffers(plan, workers, policy);
    plan.main.arena_bytes = std::max(plan.main.arena_bytes, with_one);
    if (plan.peak_bytes() > limits.bytes)
      plan.best_below = std::min(plan.best_below, plan.peak_bytes());
    return plan.peak_bytes() <= limits.bytes;
  };
  if (try_workers(limits.threads, WorkerPolicy::queued)) return;
  for (const WorkerPolicy policy : {WorkerPolicy::outward, WorkerPolicy::inward}) {
    // A GPU has hundreds of workers, so a large count falls by a quarter at a time.
    for (int workers = limits.threads; workers > 1; workers -= 1 + workers / 32 * 8) {
      if (try_workers(workers, policy)) return;
    }
  }
  try_workers(1, WorkerPolicy::outward);
}

}  // namespace

Plan schedule(const core::Graph& traced, const Signature& signature, const Limits& limits,
              PassLog* log) {
  core::verify(traced);
  core::NodeId origin_count = 0;
  Compilation normal{&signature, &limits, log, core::numbered(traced, origin_count)};
  if (log != nullptr) log->end_pass("trace", normal.graph, normal.plan);
  normalise(normal);
  core::verify(normal.graph);

  Plan plan = search(normal, origin_count);
  if (log != nullptr) log->start_pass();
  if (plan.fits) add_workers(plan, limits);
  const Target& target = target_of(limits.gpu);
  plan.seconds = estimated_seconds(plan.main, target, limits.gpu ? target.cores : limits.threads);
  if (log != nullptr) log->end_pass("result", {}, plan);
  return plan;
}

}  // namespace weir::scheduler

#include "scheduler/schedule.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "core/ledger.h"
#include "core/nesting.h"
#include "core/properties.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

constexpr std::size_t cache_bytes = 512 * KiB;
constexpr int always = std::numeric_limits<int>::max();

// From fast to small. The list does not depend on the limit, so the least peak among them is a
// limit that works. The last can win where cutting a producer would part it from its consumer.
constexpr std::array<Strategy, 12> strategies = {{
    {cache_bytes, 3, true},
    {cache_bytes, 6},
    {128 * KiB, 6},
    {32 * KiB, 6},
    {8 * KiB, 6},
    {cache_bytes, always},
    {32 * KiB, always},
    {2 * KiB, 6},
    {512, 6},
    {2 * KiB, always},
    {512, always},
    {0, 0},
}};

std::size_t new_result_bytes(const Block& block, const Signature& signature) {
  std::size_t bytes = 0;
  for (int r = 0; r < block.result_count; ++r) {
    const core::Type& type = block.buffers[block.result(r)].type;
    const bool supplied = signature.outputs[r].strides || block.donors[r] >= 0;
    if (!supplied && !type.shape.empty()) bytes += core::aligned(type.bytes());
  }
  return bytes;
}

/// Marks the origins of the temporaries that are larger than a chunk, and returns their bytes.
double mark_large(const Block& block, std::size_t chunk_bytes, std::vector<bool>& origins) {
  double bytes = 0;
  for (const Buffer& buffer : block.buffers) {
    if (buffer.role != Role::temporary || buffer.type.bytes() <= 2 * chunk_bytes) continue;
    origins[buffer.origin] = true;
    bytes += static_cast<double>(buffer.type.bytes());
  }
  for (const Step& step : block.steps) {
    if (const auto* loop = std::get_if<ChunkLoop>(&step.action)) {
      bytes += mark_large(loop->bodies.front(), chunk_bytes, origins);
    }
  }
  return bytes;
}

struct Planner {
  const core::Graph& simple;
  const Signature& signature;
  core::NodeId origin_count;
  double max_recomputation;
  double work_once = std::max(core::work(simple), 1.0);

  Plan plan_for(const core::Graph& graph, const Strategy& strategy) const {
    Plan plan;
    const core::Graph streamed = stream(graph, strategy, plan.notes);
    core::verify(streamed);
    Signature padded = signature;
    padded.outputs.resize(graph.outputs.size());
    plan.main = lower(streamed, padded, strategy.chunk_bytes);
    place(plan.main, 1);
    plan.result_bytes = new_result_bytes(plan.main, padded);
    plan.recomputation = std::max(core::work(streamed) / work_once, 1.0);
    return plan;
  }

  /// Where streaming leaves large temporaries, tries to do without them. Removing some may show
  /// others, so there are a few rounds.
  Plan follow(const Strategy& strategy) const {
    Plan best = plan_for(simple, strategy);
    if (strategy.chunk_bytes == 0) return best;
    std::vector<bool> unwanted(origin_count);
    const double bytes = mark_large(best.main, strategy.chunk_bytes, unwanted);
    // With room to spare, the repeated work must cost little more than the traffic that it saves.
    const double affordable = std::min(
        max_recomputation,
        strategy.roomy ? 1.1 * best.recomputation + 2 * bytes / work_once : max_recomputation);
    for (int round = 0; round < 3 && bytes > 0; ++round) {
      Plan plan = plan_for(simplify(rematerialise(simple, unwanted, strategy)), strategy);
      const std::vector<bool> before = unwanted;
      mark_large(plan.main, strategy.chunk_bytes, unwanted);
      if (plan.peak_bytes() < best.peak_bytes() && plan.recomputation <= affordable)
        best = std::move(plan);
      if (unwanted == before) break;
    }
    return best;
  }
};

/// Uses as many workers as fit. A lucky packing never makes more of them take less than one does,
/// or whether a call is accepted would depend on the threads.
void add_workers(Plan& plan, const Limits& limits) {
  const std::size_t with_one = plan.main.arena_bytes;
  for (int workers = limits.threads; workers >= 1; --workers) {
    place(plan.main, workers);
    plan.main.arena_bytes = std::max(plan.main.arena_bytes, with_one);
    if (plan.peak_bytes() <= limits.bytes) return;
    plan.best_below = std::min(plan.best_below, plan.peak_bytes());
  }
}

}  // namespace

Plan schedule(const core::Graph& traced, const Signature& signature, const Limits& limits) {
  core::verify(traced);
  core::NodeId origin_count = 0;
  const core::Graph graph = simplify(core::numbered(traced, origin_count));
  core::verify(graph);
  const Planner planner{graph, signature, origin_count, limits.max_recomputation};

  std::vector<Attempt> attempts;
  std::optional<Plan> smallest;
  for (const Strategy& strategy : strategies) {
    Plan plan = planner.follow(strategy);
    const bool allowed =
        plan.recomputation <= limits.max_recomputation || strategy.chunk_bytes == 0;
    attempts.push_back({strategy, plan.peak_bytes(), plan.recomputation, allowed});
    if (!allowed) continue;
    if (plan.peak_bytes() <= limits.bytes) {
      if (smallest) plan.best_below = smallest->peak_bytes();
      add_workers(plan, limits);
      plan.attempts = std::move(attempts);
      return plan;
    }
    if (!smallest || plan.peak_bytes() < smallest->peak_bytes()) smallest = std::move(plan);
  }
  // The last strategy is always allowed, so there is a smallest.
  Plan refused = std::move(smallest).value();  // NOLINT(bugprone-unchecked-optional-access)
  refused.fits = false;
  refused.attempts = std::move(attempts);
  return refused;
}

std::size_t kernel_count(const Block& block) {
  std::size_t count = 0;
  for (const Step& step : block.steps) {
    const auto* loop = std::get_if<ChunkLoop>(&step.action);
    const auto* kernel = std::get_if<Kernel>(&step.action);
    if (kernel != nullptr && kernel->is_idle()) continue;
    count += loop != nullptr ? kernel_count(loop->bodies.front()) : 1;
  }
  return count;
}

}  // namespace weir::scheduler

#include "scheduler/schedule.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "core/ledger.h"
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

Plan follow(const Strategy& strategy, const core::Graph& graph, const Signature& signature) {
  Plan plan;
  const core::Graph streamed = stream(graph, strategy, plan.notes);
  core::verify(streamed);
  plan.main = lower(streamed, signature, strategy.chunk_bytes);
  place(plan.main, 1);
  plan.result_bytes = new_result_bytes(plan.main, signature);
  if (const double once = core::work(graph); once > 0) {
    plan.recomputation = core::work(streamed) / once;
  }
  return plan;
}

/// Uses as many workers as fit.
void add_workers(Plan& plan, const Limits& limits) {
  for (int workers = limits.threads; workers >= 1; --workers) {
    place(plan.main, workers);
    if (plan.peak_bytes() <= limits.bytes) return;
    plan.best_below = std::min(plan.best_below, plan.peak_bytes());
  }
}

}  // namespace

Plan schedule(const core::Graph& traced, Signature signature, const Limits& limits) {
  core::verify(traced);
  const core::Graph graph = simplify(traced);
  core::verify(graph);
  signature.outputs.resize(graph.outputs.size());

  std::vector<Attempt> attempts;
  std::optional<Plan> smallest;
  for (const Strategy& strategy : strategies) {
    Plan plan = follow(strategy, graph, signature);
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

// Lowers a graph to a block of steps, and the body of each of its loops to a nested block.
#include <algorithm>

#include "core/graph/contract.h"
#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/division.h"
#include "scheduler/gpu/libraries.h"
#include "scheduler/graph_builder.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

/// A carry that cannot be updated in place is copied back up to this size, and alternates between
/// two buffers beyond it.
constexpr std::size_t most_copied_bytes = 512;

/// A carry that only passes on to another, as the last state of a leapfrog does, is copied up to
/// this size. Beyond it the carries exchange their buffers.
constexpr std::size_t most_passed_bytes = 16 * KiB;

/// Lets each such carry stay where it is, as the value of the carry that it passes on to. The new
/// value at the head of that chain takes the memory of the oldest.
void rotate_carries(LoopStep& loop) {
  const core::Tiling& tiling = *loop.tiling;
  const auto is_plain = [&](int r) {
    return loop.results[r].ref.layout.strides == core::dense_strides(tiling.result_types[r].shape);
  };
  std::vector<int> passes_to(tiling.carries, -1);
  std::vector<bool> receives(tiling.carries);
  for (int r = 0; r < tiling.carries; ++r) {
    const auto* given =
        tiling.body[source_of(tiling.body, tiling.body.outputs[r])].as<core::Parameter>();
    if (given == nullptr || given->index >= tiling.carries || passes_to[given->index] >= 0 ||
        tiling.result_types[r].bytes() <= most_passed_bytes || !is_plain(r) ||
        !is_plain(given->index)) {
      continue;
    }
    passes_to[given->index] = r;
    receives[r] = true;
    loop.results[r].overwrites = given->index;
  }
  for (int r = 0; r < tiling.carries; ++r) {
    int& oldest = loop.results[r].overwrites;
    while (!receives[r] && passes_to[oldest] >= 0) oldest = passes_to[oldest];
  }
}

Signature body_signature(const LoopStep& loop, bool gpu) {
  const auto strides = [&](const LoopStep::Binding& binding) {
    core::Strides window = binding.ref.layout.strides;
    if (loop.tiling->steps && binding.port.axis == 0) window.erase(0);
    return window;
  };
  Signature signature;
  for (const LoopStep::Binding& input : loop.inputs) {
    signature.inputs.push_back({{input.ref.layout.stored, strides(input)}});
  }
  signature.inputs.push_back({core::Layout::dense({i64, {}})});
  for (int r = 0; r < std::ssize(loop.results); ++r) {
    const LoopStep::Binding& result = loop.results[r];
    const core::Type& type = loop.tiling->result_types[r];
    const bool may_alternate = (loop.tiling->steps || !gpu) && r < loop.tiling->carries &&
                               type.bytes() > most_copied_bytes &&
                               strides(result) == core::dense_strides(type.shape);
    signature.outputs.push_back(
        {strides(result), result.overwrites, result.port.monoid, may_alternate});
  }
  return signature;
}

/// Vector code is faster from about 12 points, or from more if the points come in short rows.
std::size_t scalar_size(const Kernel& kernel) {
  const std::int64_t points = kernel.space.elements();
  const bool short_rows = std::all_of(kernel.space.begin(), kernel.space.end(),
                                      [](std::int64_t size) { return size <= 4; });
  if (kernel.is_idle()) return 1;
  if (points > (short_rows ? static_cast<std::int64_t>(small_state) : 12)) return 0;
  return static_cast<std::size_t>(points) * (kernel.values.size() + 2 * kernel.stores.size());
}

std::size_t scalar_size(const MatmulCall& call) {
  const double points =
      static_cast<double>(call.shape.elements()) * static_cast<double>(call.depth);
  return points <= 2 * small_state ? 5 * static_cast<std::size_t>(points) : 0;
}

std::size_t scalar_size(const auto& /*action*/) { return 0; }

void lower_bodies(Block& block, int s, const Strategy& strategy) {
  auto& loop = std::get<LoopStep>(block.steps[s].action);
  if (!strategy.gpu && loop.tiling->steps && loop.tiles() > 1) rotate_carries(loop);
  Signature inner = body_signature(loop, strategy.gpu);
  loop.bodies.push_back(lower_block(loop.tiling->body, inner, strategy));
  if (const auto& remainder = loop.tiling->remainder) {
    for (Output& output : inner.outputs) output.may_alternate = false;
    for (const int r : loop.bodies.front().alternating)
      inner.outputs[r].overlaps = Output::no_input;
    loop.bodies.push_back(lower_block(*remainder, inner, strategy));
  }
  for (const int r : loop.bodies.front().alternating) {
    const auto id = loop.results[r].double_buffer = static_cast<BufferId>(block.buffers.size());
    const core::NodeId origin = block.buffers[loop.results[r].ref.buffer].origin;
    block.buffers.push_back({Role::temporary, loop.tiling->result_types[r], origin, s, s, id});
    if (strategy.gpu) block.steps[s].writes.push_back(id);
  }
  for (Step& step : loop.bodies.front().steps) {
    const std::size_t size =
        std::visit([](const auto& action) { return scalar_size(action); }, step.action);
    if (!strategy.gpu && loop.tiling->steps && size <= max_scalar_size) step.scalar_size = size;
  }
}

}  // namespace

Block lower_block(const core::Graph& graph, Signature signature, const Strategy& strategy) {
  std::vector<bool> staged(signature.outputs.size());
  for (std::size_t r = 0; r < staged.size(); ++r) {
    staged[r] = signature.outputs[r].monoid || signature.outputs[r].overlaps == Output::some_inputs;
  }
  Block block;
  std::vector<int> alternating;
  for (bool safe = false; !safe;) {
    block = fuse(graph, signature, staged, strategy.tile_bytes);
    order(block, signature);
    const std::vector<int> unsafe = reuse(block, signature, strategy.prefer_speed);
    for (const int r : unsafe) {
      staged[r] = !signature.outputs[r].may_alternate;
      if (staged[r]) continue;
      signature.outputs[r].overlaps = Output::no_input;
      alternating.push_back(r);
    }
    safe = unsafe.empty();
  }
  block.alternating = std::move(alternating);
  if (strategy.gpu) gpu::divide(block, signature, strategy.tile_bytes);
  for (int s = 0; s < std::ssize(block.steps); ++s) {
    if (std::holds_alternative<LoopStep>(block.steps[s].action)) lower_bodies(block, s, strategy);
  }
  return block;
}

void lower_plan(const core::Graph& graph, const Signature& signature, const Strategy& strategy,
                Plan& plan) {
  core::verify(graph);
  Signature padded = signature;  // The passes may have added outputs that keep effects alive.
  padded.outputs.resize(graph.outputs.size());
  plan.gpu = strategy.gpu;
  plan.main = lower_block(graph, padded, strategy);
  if (plan.gpu) gpu::reserve_library_scratch(plan.main, strategy.tile_bytes);
  for (int r = 0; r < plan.main.result_count; ++r) {
    if (!takes_new_memory(plan.main, padded, r, plan.gpu)) continue;
    plan.result_bytes += core::aligned(plan.main.buffers[plan.main.result(r)].type.bytes());
  }
}

}  // namespace weir::scheduler

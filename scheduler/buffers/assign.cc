// Buffer assignment: gives each temporary an offset in its block's arena. The largest goes first,
// and each takes the lowest offset at which it overlaps no buffer that is live at the same time.
#include <algorithm>

#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/division.h"
#include "scheduler/gpu/gpu.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

/// The most tiles that can run at once in a block.
std::int64_t most_tiles(const Block& block) {
  std::int64_t most = 1;
  for (const Step& step : block.steps) {
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) {
      most = std::max(
          most, loop->tiling->is_ordered() ? most_tiles(loop->bodies.front()) : loop->tiles());
    }
  }
  return most;
}

/// A queue that lets each worker get four tiles ahead, but takes at most a quarter as much memory
/// as the workers' arenas.
LoopStep::Queue queue_for(const LoopStep& loop, std::size_t arenas) {
  std::size_t share = 0;
  for (const Block& body : loop.bodies) {
    std::size_t bytes = 0;
    for (const Span& span : staged_spans(body)) bytes += span.bytes;
    share = std::max(share, bytes);
  }
  if (share == 0 || loop.workers == 1 || loop.tiles() <= loop.workers) return {};
  const auto slots = std::min<std::size_t>(std::min(4 * loop.workers, LoopStep::Queue::max_slots),
                                           arenas / 4 / share);
  return {slots > 1 ? static_cast<int>(slots) : 0, share};
}

/// Gives the workers to this loop, or to the loops inside it if its tiles are too few or must run
/// in order. Returns the bytes of scratch that the loop then needs.
std::size_t assign_workers(LoopStep& loop, int workers, WorkerPolicy policy) {
  const std::int64_t inner = most_tiles(loop.bodies.front());
  const bool inside = loop.tiling->is_ordered() || (policy == WorkerPolicy::inward && inner > 1) ||
                      (loop.tiles() < workers && inner > loop.tiles());
  loop.workers = inside ? 1 : static_cast<int>(std::min<std::int64_t>(workers, loop.tiles()));
  std::size_t arena = 0;
  for (Block& body : loop.bodies) {
    assign_buffers(body, inside ? workers : 1, policy);
    arena = std::max(arena, body.arena_bytes);
  }
  const std::size_t arenas = arena * loop.workers;
  loop.queue = policy == WorkerPolicy::queued ? queue_for(loop, arenas) : LoopStep::Queue{};
  return arenas + loop.queue.bytes();
}

void pack(Block& block, std::vector<Span> spans) {
  std::stable_sort(spans.begin(), spans.end(),
                   [](const Span& a, const Span& b) { return a.bytes > b.bytes; });
  std::vector<Span> placed;  // Sorted by offset.
  block.arena_bytes = 0;
  for (Span span : spans) {
    span.offset = 0;
    for (const Span& other : placed) {
      if (other.offset >= span.offset + span.bytes) break;
      if (other.first <= span.last && span.first <= other.last) {
        span.offset = std::max(span.offset, other.offset + other.bytes);
      }
    }
    const auto by_offset = [](const Span& a, const Span& b) { return a.offset < b.offset; };
    placed.insert(std::upper_bound(placed.begin(), placed.end(), span, by_offset), span);
    block.buffers[span.buffer].offset = span.offset;
    block.arena_bytes = std::max(block.arena_bytes, span.offset + span.bytes);
  }
}

/// What a block on a GPU may spend memory on.
struct GpuAllowance {
  int blocks;
  bool side_by_side;  ///< It is false inside a loop whose tiles already run side by side.
  bool keeps_apart;   ///< Small temporaries need not share memory.
};

/// Steps that are otherwise independent must wait for each other if their temporaries share memory.
/// That matters where the steps are too small to fill the card, so the smallest temporaries live
/// throughout the block, as far as they fit the card's cache.
void keep_apart(const Block& block, std::vector<Span>& spans) {
  constexpr std::size_t largest = 4 * MiB, most = 32 * MiB;
  const auto is_wide = [](const Step& step) { return gpu::width(step) > gpu::block_width; };
  if (std::ranges::count_if(block.steps, is_wide) < 2) return;
  std::ranges::stable_sort(spans, {}, &Span::bytes);
  std::size_t total = 0;
  for (Span& span : spans) {
    total += span.bytes;
    if (span.bytes > largest || total > most) return;
    span.first = 0;
    span.last = static_cast<int>(block.steps.size());
  }
}

void assign_buffers_on_gpu(Block& block, const GpuAllowance& allowance);

/// Returns the bytes of scratch that the loop needs.
std::size_t assign_gpu_workers(LoopStep& loop, const GpuAllowance& allowance) {
  const std::int64_t width = gpu::width(loop), blocks = allowance.blocks;
  const bool spreads = gpu::spreads(loop);
  loop.workers = 1;
  if (spreads || width <= gpu::block_width) {
    for (Block& body : loop.bodies) {
      gpu::undivide(body);
      assign_buffers(body, 1);
    }
    if (!spreads) return gpu::arena_bytes(loop);
    const std::int64_t workers = blocks > 1 && width <= gpu::thread_width ? 64 * blocks : blocks;
    loop.workers = static_cast<int>(std::min(workers, loop.tiles()));
    return gpu::WorkerMemory(loop).bytes * loop.workers;
  }
  const auto assign_bodies = [&](bool side_by_side) {
    for (Block& body : loop.bodies) {
      assign_buffers_on_gpu(body, {allowance.blocks, side_by_side, allowance.keeps_apart});
    }
  };
  if (allowance.side_by_side && gpu::may_run_side_by_side(loop)) {
    assign_bodies(false);
    const std::int64_t most = std::min(gpu::tiles_side_by_side(loop), blocks);
    loop.workers = static_cast<int>(gpu::ceiling(loop.tiles(), gpu::ceiling(loop.tiles(), most)));
  } else {
    assign_bodies(allowance.side_by_side);
  }
  return gpu::arena_bytes(loop) * loop.workers;
}

void assign_buffers_on_gpu(Block& block, const GpuAllowance& allowance) {
  for (Step& step : block.steps) {
    if (auto* loop = std::get_if<LoopStep>(&step.action)) {
      block.buffers[loop->scratch].type.shape = {assign_gpu_workers(*loop, allowance)};
    }
  }
  std::vector<Span> spans = arena_spans(block);
  if (allowance.keeps_apart) keep_apart(block, spans);
  pack(block, std::move(spans));
}

}  // namespace

void assign_buffers(Block& block, int workers, WorkerPolicy policy) {
  for (Step& step : block.steps) {
    if (auto* loop = std::get_if<LoopStep>(&step.action)) {
      block.buffers[loop->scratch].type.shape = {assign_workers(*loop, workers, policy)};
    }
  }
  pack(block, arena_spans(block));
}

void assign_buffers(Plan& plan, int workers, WorkerPolicy policy) {
  if (!plan.gpu) return assign_buffers(plan.main, workers, policy);
  assign_buffers_on_gpu(plan.main, {workers, true, workers > 1 && policy == WorkerPolicy::queued});
}

}  // namespace weir::scheduler

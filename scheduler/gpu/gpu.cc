#include "scheduler/gpu/gpu.h"

#include <algorithm>
#include <cstdlib>

#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/libraries.h"

namespace weir::scheduler::gpu {
namespace {

/// This many tiles keep a GPU busy even if each is far wider than a block.
constexpr std::int64_t many_tiles = 32;

/// Within one thread or block, up to this many independent tiles run one after the other.
constexpr std::int64_t few_tiles = 4;

constexpr std::size_t local_bytes = 1 * KiB;
constexpr std::size_t shared_bytes = 32 * KiB;

bool is_independent(const LoopStep& loop) {
  return loop.tiling->carries == 0 && (!loop.tiling->steps || loop.tiling->steps->is_fixed());
}

}  // namespace

std::int64_t product(std::int64_t a, std::int64_t b) {
  return a > max_elements / std::max<std::int64_t>(b, 1) ? max_elements : a * b;
}

bool is_upload(const Kernel& kernel) {
  const auto* last = std::get_if<Apply>(&kernel.values.back().definition);
  return last != nullptr && last->fn == core::Fn::upload;
}

std::int64_t width(const Step& step) {
  return std::visit(
      core::Overloaded{
          [](const Kernel& kernel) {
            return kernel.is_idle()    ? 1
                   : is_upload(kernel) ? max_elements
                                       : kernel.space.elements();
          },
          [](const MatmulCall& call) { return product(call.shape.elements(), call.depth); },
          [](const HostStep&) { return max_elements; },
          [](const CumsumCall& call) { return call.shape.elements(); },
          [](const LibraryCall& call) { return library_width(call); },
          [](const FftCall& call) { return library_width(call); },
          [](const LoopStep& loop) {
            if (!is_independent(loop) || loop.tiles() <= few_tiles) return width(loop);
            return std::max(product(width(loop), loop.tiles()), block_width + 1);
          }},
      step.action);
}

std::int64_t width(const LoopStep& loop) {
  std::int64_t most = 1;
  for (const Block& body : loop.bodies) {
    for (const Step& step : body.steps) most = std::max(most, width(step));
  }
  return most;
}

bool needs_the_grid(const core::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const core::Node& node) {
    if (const auto* scan = node.as<core::Scan>()) return needs_the_grid(scan->body->graph);
    return node.applies(core::Fn::upload) || node.is<core::Host>() || calls_a_library(graph, node);
  });
}

bool spreads(const LoopStep& loop) {
  return is_independent(loop) && loop.tiles() > 1 &&
         width(loop) <= (loop.tiles() >= many_tiles ? widest_tile : block_width);
}

std::size_t arena_bytes(const LoopStep& loop) {
  return std::max(loop.bodies.front().arena_bytes, loop.bodies.back().arena_bytes);
}

bool fits_on_chip(const LoopStep& loop) {
  return arena_bytes(loop) <= (width(loop) <= thread_width ? local_bytes : shared_bytes);
}

WorkerMemory::WorkerMemory(const LoopStep& loop)
    : bytes(fits_on_chip(loop) ? 0 : arena_bytes(loop)) {
  for (const LoopStep::Binding& result : loop.results) {
    std::optional<std::size_t>& first = accumulators.emplace_back();
    if (!result.port.monoid) continue;
    // The body was lowered for the result's own strides.
    const core::Layout& layout = result.ref.layout;
    std::size_t before = 0, after = 1;
    for (int axis = 0; axis < result.shape.rank(); ++axis) {
      (layout.strides[axis] < 0 ? before : after) +=
          (result.shape[axis] - 1) * std::abs(layout.strides[axis]);
    }
    first = bytes + before * size_of(layout.stored);
    bytes += core::aligned((before + after) * size_of(layout.stored));
  }
}

Reduction::Reduction(const Shape& space, const Store& store) {
  for (int axis = 0; axis < space.rank(); ++axis) {
    const bool reduces = store.to.layout.strides[axis] == 0 && space[axis] > 1;
    (reduces ? reduced : kept) *= space[axis];
    axes |= std::uint32_t{reduces} << axis;
  }
}

std::int64_t Reduction::parts() const {
  if (kept * reduced <= block_width) return 1;
  return std::clamp<std::int64_t>(std::min(reduced / 2048, 16384 / kept), 1, 1024);
}

std::size_t Reduction::scratch_bytes() const {
  return parts() == 1 ? 0 : core::aligned(static_cast<std::size_t>(kept * parts()) * 8);
}

void reserve_scratch(Block& block) {
  for (int s = 0; s < std::ssize(block.steps); ++s) {
    Step& step = block.steps[s];
    const auto on_kernel = [&](Kernel& kernel) {
      std::size_t bytes = 0;
      for (const Store& store : kernel.stores) {
        if (store.monoid && store.offset == no_value) {
          bytes += Reduction(kernel.space, store).scratch_bytes();
        }
      }
      if (bytes == 0) return;
      kernel.scratch = static_cast<BufferId>(block.buffers.size());
      block.buffers.push_back({Role::scratch, {u8, {bytes}}, step.origin, s, s, kernel.scratch});
    };
    if (auto* kernel = std::get_if<Kernel>(&step.action)) on_kernel(*kernel);
  }
}

}  // namespace weir::scheduler::gpu

#include "scheduler/gpu/gpu.h"

#include <algorithm>
#include <cstdlib>

#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/libraries.h"

namespace weir::scheduler::gpu {
namespace {

/// Tiles run side by side up to this count, and while their points and their arenas stay under
/// these totals. More would not keep the card busier.
constexpr std::int64_t most_side_by_side = 256, most_points_side_by_side = 1 << 24;
constexpr std::size_t most_bytes_side_by_side = 1 * GiB;

/// Within one thread or block, up to this many independent tiles run one after the other.
constexpr std::int64_t few_tiles = 4;

constexpr std::size_t local_bytes = 1 * KiB;

bool is_independent(const LoopStep& loop) {
  return loop.tiling->carries == 0 && (!loop.tiling->steps || loop.tiling->steps->is_fixed());
}

/// Whether the wide steps of a block are all weir's own kernels, or loops of those.
bool calls_no_library(const Block& block) {
  return std::ranges::all_of(block.steps, [](const Step& step) {
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) {
      return std::ranges::all_of(loop->bodies, calls_no_library);
    }
    return width(step) <= block_width || (!std::holds_alternative<LibraryCall>(step.action) &&
                                          !std::holds_alternative<FftCall>(step.action));
  });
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
         width(loop) <= (loop.tiles() >= gpu_target.cores ? widest_tile : block_width);
}

bool may_run_side_by_side(const LoopStep& loop) {
  const Block& body = loop.bodies.front();
  const auto is_loop = [](const Step& step) {
    return std::holds_alternative<LoopStep>(step.action);
  };
  const auto is_partial = [](const LoopStep::Binding& result) {
    return result.port.monoid.has_value();
  };
  return is_independent(loop) && loop.tiles() > 1 && loop.bodies.size() == 1 &&
         std::ranges::any_of(body.steps, is_loop) &&
         std::ranges::none_of(loop.results, is_partial) && !needs_the_grid(loop.tiling->body) &&
         calls_no_library(body);
}

std::int64_t tiles_side_by_side(const LoopStep& loop) {
  const auto by_memory =
      static_cast<std::int64_t>(most_bytes_side_by_side / (arena_bytes(loop) + 1));
  return std::max<std::int64_t>(std::min({loop.tiles(), most_side_by_side,
                                          most_points_side_by_side / width(loop), by_memory}),
                                1);
}

std::size_t arena_bytes(const LoopStep& loop) {
  return std::max(loop.bodies.front().arena_bytes, loop.bodies.back().arena_bytes);
}

bool fits_on_chip(const LoopStep& loop) {
  return arena_bytes(loop) <= (width(loop) <= thread_width ? local_bytes : gpu_target.shared_bytes);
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

}  // namespace weir::scheduler::gpu

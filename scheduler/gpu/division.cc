#include "scheduler/gpu/division.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/memory/memory_tracker.h"
#include "scheduler/gpu/gpu.h"

namespace weir::scheduler::gpu {
namespace {

constexpr std::int64_t multiprocessors = gpu_target.cores;

/// A partial result takes this many bytes, which is enough for any accumulator.
constexpr std::size_t partial_bytes = 8;

/// Each point of a chunk has a record, and two slots of the hash table. The table for the longest
/// chunk stays in the card's cache.
constexpr std::size_t hashed_point_bytes = 16 + 2 * 32;
constexpr std::size_t longest_chunk = 1 << 18;

std::int64_t parts_of(const Kernel& kernel, const Reduction& reduction) {
  // If the densest axis is kept, a block takes up to 32 results along it, so that loads coalesce.
  const bool is_along = (reduction.axes >> densest_axis(kernel) & 1U) != 0;
  const auto side_by_side = std::bit_ceil(static_cast<std::uint64_t>(reduction.kept));
  const std::int64_t results = is_along ? 1 : std::min<std::int64_t>(side_by_side, 32);
  const std::int64_t blocks = ceiling(reduction.kept, results), wanted = wanted_blocks(kernel);
  if (blocks >= std::max(wanted / 2, std::min(wanted, multiprocessors))) return 1;
  return std::min(ceiling(wanted, blocks), ceiling(reduction.reduced, block_threads / results));
}

/// The elements of a store's destination if they are contiguous, and otherwise 0.
std::int64_t contiguous_elements(const Block& block, const Signature& signature, BufferId id) {
  const BufferId storage = block.buffers[id].storage;
  const Shape& shape = block.buffers[storage].type.shape;
  if (block.buffers[storage].role == Role::result) {
    const auto& strides = signature.outputs[storage - block.input_count].strides;
    if (strides &&
        core::normalised(*strides, shape) != core::normalised(core::dense_strides(shape), shape))
      return 0;
  }
  return block.buffers[id].type.shape.elements();
}

/// Returns `bytes` plus the scratch for the kernel's scatters.
std::size_t divide_scatters(const Block& block, const Signature& signature, Kernel& kernel,
                            std::size_t limit, std::size_t bytes) {
  const auto points = static_cast<std::size_t>(kernel.space.elements());
  const std::size_t chunk =
      std::min({std::bit_ceil(points), longest_chunk, std::bit_floor(limit / hashed_point_bytes)});
  std::size_t shared = 0;
  std::vector<Store*> hashed;
  for (Store& store : kernel.stores) {
    const bool reduces = store.monoid && store.offset == no_value;
    if (reduces || Reduction(kernel.space, store).axes == 0) continue;
    const std::int64_t elements = contiguous_elements(block, signature, store.to.buffer);
    const std::size_t table = elements * partial_bytes;
    if (store.monoid && table > 0 && shared + table <= gpu_target.shared_bytes &&
        limit >= 8 * table) {
      const auto parts = std::min<std::int64_t>(wanted_blocks(kernel), limit / 4 / table);
      store.division = {.parts = parts, .table = elements, .offset = bytes};
      shared += table;
      bytes += core::aligned(parts * table);
    } else if (chunk >= block_width && store.monoid != core::Monoid::logsumexp) {
      hashed.push_back(&store);
    }
  }
  for (Store* store : hashed) {
    store->division = {.chunk = static_cast<std::int64_t>(chunk), .offset = bytes};
  }
  return bytes + (hashed.empty() ? 0 : chunk * hashed_point_bytes);
}

std::size_t divide_lines(CumsumCall& call) {
  const std::int64_t length = call.shape[call.op.axis], lines = call.shape.elements() / length;
  const bool per_thread = sums_a_line_per_thread(call);
  const std::int64_t blocks = per_thread ? ceiling(lines, block_threads) : lines;
  // A segment is long enough to be worth adding up the totals before it.
  const std::int64_t shortest = per_thread ? 16 : 8 * block_threads;
  const std::int64_t wanted = (per_thread ? 2 : 8) * multiprocessors;
  if (blocks >= multiprocessors || length < 2 * shortest) return 0;
  call.segments = ceiling(length, std::max(shortest, ceiling(length, ceiling(wanted, blocks))));
  return lines * call.segments * partial_bytes;
}

}  // namespace

Reduction::Reduction(const Shape& space, const Store& store) {
  for (int axis = 0; axis < space.rank(); ++axis) {
    const bool reduces = store.to.layout.strides[axis] == 0 && space[axis] > 1;
    (reduces ? reduced : kept) *= space[axis];
    axes |= std::uint32_t{reduces} << axis;
  }
}

std::int64_t wanted_blocks(const Kernel& kernel) {
  const std::int64_t full = ceiling(kernel.space.elements(), block_threads);
  return std::max(std::min(ceiling(full, is_light(kernel) ? 4 : 1), 2 * multiprocessors),
                  std::min(full / 8, 8 * multiprocessors));
}

int densest_axis(const Kernel& kernel) {
  const auto all = strides_of(kernel);
  int best = -1;
  std::int64_t most = 0;
  for (int axis = 0; axis < kernel.space.rank(); ++axis) {
    const auto is_dense = [&](const core::Strides& strides) {
      return std::abs(strides[axis]) == 1;
    };
    // A store counts for more, since a transposed load can go through shared memory.
    const auto count =
        std::ranges::count_if(all, [&](const auto* strides) { return is_dense(*strides); }) +
        std::ranges::count_if(kernel.stores, [&](const Store& store) {
          return !store.monoid && is_dense(store.to.layout.strides);
        });
    if (kernel.space[axis] == 1 || count < most) continue;
    best = axis;
    most = count;
  }
  return best;
}

std::size_t divide_reductions(Kernel& kernel) {
  if (kernel.space.elements() <= block_width) return 0;
  std::size_t bytes = 0;
  for (Store& store : kernel.stores) {
    if (!store.monoid || store.offset != no_value) continue;
    const Reduction reduction(kernel.space, store);
    store.division = {.parts = parts_of(kernel, reduction), .offset = bytes};
    if (store.division.parts == 1) continue;
    bytes += core::aligned(reduction.kept * store.division.parts * partial_bytes);
  }
  return bytes;
}

bool sums_a_line_per_thread(const CumsumCall& call) {
  // Down the columns of a wide array, a thread for each sum gives coalesced loads.
  return call.shape[call.op.axis] <= thread_width ||
         call.out.layout.strides[call.op.axis] >= block_threads;
}

void divide(Block& block, const Signature& signature, std::size_t limit) {
  for (int s = 0; s < std::ssize(block.steps); ++s) {
    Step& step = block.steps[s];
    const auto reserve = [&](std::size_t bytes) {
      if (bytes == 0) return -1;
      const auto id = static_cast<BufferId>(block.buffers.size());
      block.buffers.push_back({Role::scratch, {u8, {bytes}}, step.origin, s, s, id});
      step.writes.push_back(id);
      return id;
    };
    auto* kernel = std::get_if<Kernel>(&step.action);
    auto* call = std::get_if<CumsumCall>(&step.action);
    if ((kernel == nullptr && call == nullptr) || width(step) <= block_width) continue;
    if (call != nullptr) {
      call->scratch = reserve(divide_lines(*call));
    } else {
      const std::size_t bytes = divide_reductions(*kernel);
      kernel->scratch = reserve(divide_scatters(block, signature, *kernel, limit, bytes));
    }
  }
}

void undivide(Block& block) {
  const auto release = [&](BufferId& scratch) {
    if (scratch >= 0) block.buffers[std::exchange(scratch, -1)].type.shape = {0};
  };
  for (Step& step : block.steps) {
    if (auto* kernel = std::get_if<Kernel>(&step.action)) {
      for (Store& store : kernel->stores) store.division = {};
      release(kernel->scratch);
    } else if (auto* call = std::get_if<CumsumCall>(&step.action)) {
      call->segments = 1;
      release(call->scratch);
    } else if (auto* loop = std::get_if<LoopStep>(&step.action)) {
      std::ranges::for_each(loop->bodies, undivide);
    }
  }
}

}  // namespace weir::scheduler::gpu

// The run-time state of a block: the addresses of its buffers, and the progress of the run.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/backend.h"
#include "backends/timeline.h"
#include "scheduler/plan.h"

namespace weir::cpu_backend {

/// A buffer's address, as an offset from one of the block's inputs or results. If `external` is -1,
/// the offset is from the block's arena.
struct Place {
  int external = -1;
  std::int64_t offset = 0;

  friend bool operator==(const Place&, const Place&) = default;
};

inline Place place_of(const scheduler::Block& block, const scheduler::Ref& ref) {
  const scheduler::BufferId id = block.buffers[ref.buffer].storage;
  const std::int64_t offset =
      ref.layout.offset * static_cast<std::int64_t>(size_of(ref.layout.stored));
  if (block.buffers[id].is_external()) return {id, offset};
  return {-1, static_cast<std::int64_t>(block.buffers[id].offset) + offset};
}

/// An input or result of a loop's body, as a place in the enclosing block that moves with the tile.
struct Window {
  Place place;
  std::int64_t bytes_per_unit = 0;
  /// The input is the tile's starting position, and not a buffer.
  bool is_first_unit = false;
};

using backend::Failure;
using backend::WorkDone;

/// One worker's state during a run: cancellation, profiling, the first failure and the work done.
struct Progress {
  const std::atomic<bool>* cancel = nullptr;
  backend::Timeline* timeline = nullptr;   ///< Set while profiling.
  std::atomic<bool>* heartbeat = nullptr;  ///< See core::RunningCall.
  std::optional<Failure> failure{};
  WorkDone work{};

  void beat() const {
    if (heartbeat != nullptr && !heartbeat->load(std::memory_order_relaxed)) *heartbeat = true;
  }

  /// Loops call this before each step.
  bool must_stop() {
    beat();
    if (cancel != nullptr && !failure && cancel->load(std::memory_order_relaxed)) {
      failure = Failure{Failure::Kind::cancelled, -1};
    }
    return failure.has_value();
  }
};

/// Resolves places to addresses for one run of a block. A loop's body has a frame of its own.
struct Frame {
  std::byte* arena;
  Progress* progress;

  /// The outermost frame has the addresses of its inputs and results. Inner frames have windows.
  std::byte* const* externals = nullptr;
  const Frame* parent = nullptr;
  const Window* windows = nullptr;
  mutable std::int64_t first_unit = 0;

  std::byte* address(Place place) const {
    const Frame* frame = this;
    while (place.external >= 0 && frame->parent != nullptr) {
      const Window& window = frame->windows[place.external];
      if (window.is_first_unit) return reinterpret_cast<std::byte*>(&frame->first_unit);
      place = {window.place.external,
               place.offset + window.place.offset + frame->first_unit * window.bytes_per_unit};
      frame = frame->parent;
    }
    return (place.external >= 0 ? frame->externals[place.external] : frame->arena) + place.offset;
  }
};

/// Sets every element of a strided array to one value.
struct Fill {
  Place place;
  Shape shape;
  core::Strides strides;
  core::Scalar value;

  void run(const Frame& frame) const;
};

/// Calls visit(index) for each position in a non-empty shape, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  std::array<std::int64_t, max_rank> index;  // NOLINT(*-member-init): only the rank's are used
  std::fill_n(index.begin(), shape.rank(), 0);
  for (int axis = 0; axis >= 0;) {
    visit(index.data());
    for (axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape.begin()[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

inline std::int64_t dot(const std::int64_t* index, const std::int64_t* strides, int rank) {
  std::int64_t total = 0;
  for (int axis = 0; axis < rank; ++axis) total += index[axis] * strides[axis];
  return total;
}

}  // namespace weir::cpu_backend

// Runs the tiles of a loop, either in order or in parallel on several workers.
#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>

#include "backends/cpu/pool.h"
#include "backends/cpu/reorder_buffer.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/shares.h"

namespace weir::cpu_backend {

using scheduler::Block;

/// The state that the workers share during one run of a loop. Tiles that commit partial results
/// are handed out in order, so a worker never waits for a tile that no worker has started. Others
/// go by Shares, unless the workers are too many for its pieces to even out.
class SharedTiles {
 public:
  SharedTiles(const LoopRunner& loop, const Frame& frame)
      : loop_(loop), frame_(frame), order_(loop.plan_->queue.slots) {
    const scheduler::LoopStep& plan = *loop.plan_;
    if (loop.fills_.empty() && 4 * plan.workers <= Shares::most_pieces)
      shares_.emplace(plan.tiles(), plan.workers, plan.tiles() + plan.workers - 1);
  }

  void work(int worker) const {
    std::optional<backend::Timeline> timeline;
    if (const auto* outer = frame_.progress->timeline) timeline.emplace(outer->thread() + worker);
    Progress progress{frame_.progress->cancel, timeline ? &*timeline : nullptr,
                      frame_.progress->heartbeat};
    Frame frame{frame_.address(loop_.scratch_) + worker * loop_.arena_bytes_, &progress, nullptr,
                &frame_, loop_.windows_.data()};
    // The tiles before a failing one still run, so that the first failure is found.
    const auto goes_on = [&](std::int64_t tile) {
      return tile < failed_tile_ && !progress.must_stop();
    };
    const auto run = [&](std::int64_t tile) {
      const Sequence& body = enter(tile, frame);
      if (loop_.fills_.empty()) {
        body.run(frame);
      } else {
        body.run_up_to_commits(frame);
        commit_in_order(tile, body, frame);
      }
      if (progress.failure) report_failure(progress, tile);
    };
    if (shares_) {
      shares_->take(worker, [&](std::int64_t tile, std::int64_t end) {
        for (; tile < end && goes_on(tile); ++tile) run(tile);
      });
    } else {
      while (goes_on(next_)) {
        const std::int64_t tile = next_++;
        if (tile >= loop_.plan_->tiles()) break;
        run(tile);
      }
    }
    if (progress.failure) report_failure(progress, loop_.plan_->tiles());
    const std::lock_guard lock(mutex_);
    frame_.progress->work.add(progress.work);
    if (progress.timeline != nullptr) frame_.progress->timeline->merge(*progress.timeline);
  }

 private:
  const Sequence& enter(std::int64_t tile, const Frame& frame) const {
    frame.first_unit = tile * loop_.plan_->tiling->tile;
    return loop_.body_at(frame.first_unit);
  }

  std::byte* slot_of(std::int64_t tile) const {
    const scheduler::LoopStep& plan = *loop_.plan_;
    return frame_.address(loop_.scratch_) + plan.workers * loop_.arena_bytes_ +
           tile % plan.queue.slots * plan.queue.slot_bytes;
  }

  /// If the tile is next in order, commits it and then the finished tiles that were waiting for it.
  /// Otherwise leaves the tile's partial results in the reorder buffer, for the worker that commits
  /// the preceding tile.
  void commit_in_order(std::int64_t tile, const Sequence& body, const Frame& frame) const {
    if (!order_.await_room(tile)) {
      body.save_partials(frame, slot_of(tile));
      if (order_.leave(tile)) return;
    }
    body.run_commits(frame);
    while (order_.pass_to(++tile)) {
      const Sequence& waiting = enter(tile, frame);
      waiting.restore_partials(frame, slot_of(tile));
      waiting.run_commits(frame);
    }
  }

  void report_failure(Progress& progress, std::int64_t tile) const {
    const std::lock_guard lock(mutex_);
    if (tile < failed_tile_) {
      frame_.progress->failure = progress.failure;
      failed_tile_ = tile;
    }
    progress.failure.reset();
  }

  const LoopRunner& loop_;
  const Frame& frame_;
  alignas(64) mutable std::atomic<std::int64_t> next_ = 0;
  alignas(64) mutable ReorderBuffer order_;
  std::optional<Shares> shares_;
  alignas(64) mutable std::atomic<std::int64_t> failed_tile_ =
      std::numeric_limits<std::int64_t>::max();
  mutable std::mutex mutex_;
};

LoopRunner::LoopRunner(const scheduler::LoopStep& plan, const Block& block, int origin,
                       Sequence::Runner outer)
    : plan_(&plan),
      origin_(origin),
      scratch_(place_of(block, {plan.scratch, {}})),
      arena_bytes_((block.buffers[plan.scratch].type.bytes() - plan.queue.bytes()) / plan.workers) {
  using Runner = Sequence::Runner;
  const bool is_alone = outer == Runner::caller && plan.workers == 1;
  const Runner runner = is_alone                    ? Runner::caller
                        : plan.tiling->is_ordered() ? Runner::inner
                                                    : Runner::tile;
  for (const Block& body : plan.bodies) bodies_.emplace_back(body, runner);
  for (const auto& input : plan.inputs) {
    windows_.push_back({place_of(block, input.ref), input.bytes_per_unit});
  }
  windows_.push_back({{}, 0, true});
  const std::size_t first_result = windows_.size();
  for (const auto& result : plan.results) {
    const Place place = place_of(block, result.ref);
    windows_.push_back({place, result.bytes_per_unit});
    if (const auto monoid = result.port.monoid) {
      const core::Layout& layout = result.ref.layout;
      fills_.push_back({place, result.shape, layout.strides, identity(*monoid, layout.stored)});
    }
  }
  for (int r = 0; r < plan.tiling->carries; ++r) {
    const scheduler::LoopStep::Binding& carry = plan.results[r];
    const scheduler::Buffer& buffer = block.buffers[carry.ref.buffer];
    is_read_later_.push_back(buffer.role != scheduler::Role::temporary ||
                             buffer.last > block.buffers[plan.scratch].last);
    windows_[first_result + r].place = windows_[carry.overwrites].place;
    if (carry.double_buffer >= 0)
      windows_[first_result + r].place = place_of(block, {carry.double_buffer, {}});
  }
}

/// After a step, each carry is read where it was written. One with a double buffer goes next to the
/// place that it would have overwritten without one.
void LoopRunner::move_carries(std::span<Window> windows) const {
  const std::span results = windows.subspan(plan_->inputs.size() + 1);
  const int count = plan_->tiling->carries;
  auto* const before = static_cast<Place*>(__builtin_alloca(count * sizeof(Place)));
  for (int r = 0; r < count; ++r) before[r] = std::exchange(windows[r].place, results[r].place);
  for (int r = 0; r < count; ++r) {
    const scheduler::LoopStep::Binding& carry = plan_->results[r];
    results[r].place =
        carry.double_buffer >= 0 ? before[carry.overwrites] : windows[carry.overwrites].place;
  }
}

void LoopRunner::bring_carries_home(std::span<Window> windows, const Frame& outer) const {
  const std::span carries = windows.first(plan_->tiling->carries);
  for (std::size_t r = 0; r < carries.size(); ++r) {
    const Place home = windows_[r].place;
    if (carries[r].place == home || !is_read_later_[r]) continue;
    const std::size_t bytes = plan_->tiling->result_types[r].bytes();
    std::byte* const now = outer.address(carries[r].place);
    const auto guest = std::ranges::find(carries, home, &Window::place);
    if (guest == carries.end() || !is_read_later_[guest - carries.begin()]) {
      std::memcpy(outer.address(home), now, bytes);
      if (guest != carries.end()) guest->place = carries[r].place;
    } else {
      std::swap_ranges(now, now + bytes, outer.address(home));
      guest->place = carries[r].place;
      outer.progress->work.bytes_copied += bytes;
    }
    carries[r].place = home;
    outer.progress->work.bytes_copied += bytes;
  }
}

const Sequence& LoopRunner::body_at(std::int64_t first_unit) const {
  return first_unit + plan_->tiling->tile <= plan_->tiling->units ? bodies_.front()
                                                                  : bodies_.back();
}

void LoopRunner::run(const Frame& frame) const {
  if (plan_->tiling->is_ordered()) return run_in_order(frame);
  if (frame.progress->must_stop()) return;
  for (const Fill& fill : fills_) fill.run(frame);
  const SharedTiles shared(*this, frame);
  const auto task = [](const void* tiles, int worker) {
    static_cast<const SharedTiles*>(tiles)->work(worker);
  };
  run_on_workers(plan_->workers, task, &shared);
}

void LoopRunner::run_in_order(const Frame& outer) const {
  Frame frame{outer.address(scratch_), outer.progress, nullptr, &outer, windows_.data()};
  std::span<Window> moving;
  if (plan_->moves_carries()) {
    moving = {static_cast<Window*>(__builtin_alloca(windows_.size() * sizeof(Window))),
              windows_.size()};
    std::ranges::uninitialized_copy(windows_, moving);
    frame.windows = moving.data();
  }
  const core::Tiling& tiling = *plan_->tiling;
  const std::int64_t tiles = plan_->tiles();
  const std::byte* control = tiling.is_controlled() ? outer.address(windows_[0].place) : nullptr;
  const bool is_unlimited = tiling.is_unlimited();
  for (std::int64_t taken = 0;; ++taken) {
    const std::int64_t left =
        control != nullptr ? core::read<std::int64_t>(control) : tiles - taken;
    if (left <= 0 || outer.progress->must_stop()) break;
    const std::int64_t tile = tiling.reverse ? left - 1 : taken;
    if (tile >= tiles && !is_unlimited) {
      outer.progress->failure = Failure{Failure::Kind::too_many_steps, origin_, tile, tiles};
      break;
    }
    frame.first_unit = tile * tiling.tile;
    body_at(frame.first_unit).run(frame);
    if (!moving.empty()) move_carries(moving);
  }
  if (!moving.empty()) bring_carries_home(moving, outer);
}

}  // namespace weir::cpu_backend

// Runs the tiles of a loop, either in order or in parallel on several workers.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "backends/cpu/pool.h"
#include "backends/cpu/reorder_buffer.h"
#include "backends/cpu/sequence.h"

namespace weir::cpu_backend {

using scheduler::Block;

/// The state that the workers share during one run of a loop. Tiles are handed out in order, so a
/// worker never waits for a tile that no worker has started.
class SharedTiles {
 public:
  SharedTiles(const LoopRunner& loop, const Frame& frame)
      : loop_(loop), frame_(frame), order_(loop.plan_->queue.slots) {}

  void work(int worker) const {
    std::optional<backend::Timeline> timeline;
    if (const auto* outer = frame_.progress->timeline) timeline.emplace(outer->thread() + worker);
    Progress progress{frame_.progress->cancel, timeline ? &*timeline : nullptr,
                      frame_.progress->heartbeat};
    Frame frame{frame_.address(loop_.scratch_) + worker * loop_.arena_bytes_, &progress, nullptr,
                &frame_, loop_.windows_.data()};
    std::int64_t tile = -1;
    // Every tile before a failing tile has already been taken, so the first failure is still found.
    while (!progress.must_stop() && !stopped_ && (tile = next_++) < loop_.plan_->tiles()) {
      const Sequence& body = enter(tile, frame);
      if (loop_.fills_.empty()) {
        body.run(frame);
        continue;
      }
      body.run_up_to_commits(frame);
      commit_in_order(tile, body, frame);
    }
    report(progress, tile);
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

  void report(const Progress& progress, std::int64_t tile) const {
    const std::lock_guard lock(mutex_);
    Progress& total = *frame_.progress;
    total.work.add(progress.work);
    if (progress.timeline != nullptr) total.timeline->merge(*progress.timeline);
    if (!progress.failure || (total.failure && tile > failed_tile_)) return;
    stopped_ = true;
    total.failure = progress.failure;
    failed_tile_ = tile;
  }

  const LoopRunner& loop_;
  const Frame& frame_;
  alignas(64) mutable std::atomic<std::int64_t> next_ = 0;
  alignas(64) mutable ReorderBuffer order_;
  alignas(64) mutable std::atomic<bool> stopped_ = false;
  mutable std::mutex mutex_;
  mutable std::int64_t failed_tile_ = -1;
};

LoopRunner::LoopRunner(const scheduler::LoopStep& plan, const Block& block, int origin, Sequence::Runner outer)
    : plan_(&plan),
      origin_(origin),
      scratch_(place_of(block, {plan.scratch, {}})),
      arena_bytes_((block.buffers[plan.scratch].type.bytes() - plan.queue.bytes()) / plan.workers) {
  using Runner = Sequence::Runner;
  const Runner runner = !plan.tiling->is_ordered() ? Runner::tile
                        : outer == Runner::caller  ? Runner::caller
                                                   : Runner::inner;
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
  odd_windows_ = windows_;
  for (const int r : plan.bodies.front().alternating) {
    const Place other = place_of(block, {plan.results[r].double_buffer, {}});
    double_buffers_.push_back({windows_[r].place, other, plan.tiling->result_types[r].bytes()});
    windows_[first_result + r].place = odd_windows_[r].place = other;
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
  const core::Tiling& tiling = *plan_->tiling;
  const std::int64_t tiles = plan_->tiles();
  const std::byte* control = tiling.is_controlled() ? outer.address(windows_[0].place) : nullptr;
  const bool is_unlimited = tiling.is_unlimited();
  std::int64_t taken = 0;
  for (;; ++taken) {
    const std::int64_t left =
        control != nullptr ? core::read<std::int64_t>(control) : tiles - taken;
    if (left <= 0 || outer.progress->must_stop()) break;
    const std::int64_t tile = tiling.reverse ? left - 1 : taken;
    if (tile >= tiles && !is_unlimited) {
      outer.progress->failure = Failure{Failure::Kind::too_many_steps, origin_, tile, tiles};
      break;
    }
    frame.first_unit = tile * tiling.tile;
    frame.windows = (taken % 2 == 0 ? windows_ : odd_windows_).data();
    body_at(frame.first_unit).run(frame);
  }
  if (taken % 2 == 0) return;
  for (const DoubleBuffer& double_buffer : double_buffers_) {
    std::memcpy(outer.address(double_buffer.own), outer.address(double_buffer.other),
                double_buffer.bytes);
    outer.progress->work.bytes_copied += double_buffer.bytes;
  }
}

}  // namespace weir::cpu_backend

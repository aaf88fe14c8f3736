// The compiled forms of a block of steps (Sequence) and of a loop (LoopRunner).
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "backends/cpu/compiled_steps.h"
#include "backends/cpu/fft/fft.h"

namespace weir::cpu_backend {

class LoopRunner;

class Sequence {
 public:
  /// Who runs the block.
  enum class Runner : std::uint8_t {
    caller,  ///< The calling thread alone, so the other threads are free to share its kernels.
    tile,    ///< A worker of a parallel loop, whose body this is. It ends with its commits.
    inner,   ///< Such a worker, in a loop inside that body.
  };

  explicit Sequence(const scheduler::Block& block, Runner runner = Runner::caller);
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence&&) = delete;
  ~Sequence();

  void run(const Frame& frame) const { run(frame, 0, parts_.size()); }

  // The two halves of a tile.
  void run_up_to_commits(const Frame& frame) const { run(frame, 0, first_commit_); }
  void run_commits(const Frame& frame) const { run(frame, first_commit_, parts_.size()); }

  /// These copy the partial results that the commits read: from the arena to a slot of the reorder
  /// buffer, and back into an arena.
  void save_partials(const Frame& frame, std::byte* slot) const;
  void restore_partials(const Frame& frame, const std::byte* slot) const;

 private:
  /// One step, or several consecutive small ones.
  struct Part {
    int first;
    int last;
    WorkDone work;
    std::variant<std::monostate, CompiledSteps, std::unique_ptr<const LoopRunner>,
                 std::unique_ptr<const FftRunner>>
        code{};
  };

  void run(const Frame& frame, std::size_t first, std::size_t last) const;
  void poison(const Frame& frame, int step, bool before) const;

  const scheduler::Block* block_;
  std::vector<Part> parts_;
  std::size_t first_commit_ = 0;  // The number of the parts that come before the commits.
  std::vector<scheduler::Span> spans_;
  std::vector<scheduler::Span> partials_;
};

class LoopRunner {
 public:
  LoopRunner(const scheduler::LoopStep& plan, const scheduler::Block& block, int origin,
             Sequence::Runner outer);

  void run(const Frame& frame) const;

 private:
  friend class SharedTiles;

  void run_in_order(const Frame& outer) const;
  void move_carries(std::span<Window> windows) const;
  void bring_carries_home(std::span<Window> windows, const Frame& outer) const;
  const Sequence& body_at(std::int64_t first_unit) const;

  const scheduler::LoopStep* plan_;
  int origin_;
  std::vector<Sequence> bodies_;
  std::vector<Window> windows_;
  std::vector<Fill> fills_;
  std::vector<bool> is_read_later_;  // For each carry.
  Place scratch_;
  std::size_t arena_bytes_;  // The size of each worker's arena.
};

}  // namespace weir::cpu_backend

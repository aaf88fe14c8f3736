#include "backends/cpu/executable.h"

#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>
#include <variant>
#include <vector>

#include "backends/cpu/library.h"
#include "backends/cpu/pool.h"
#include "backends/cpu/tile_program.h"

namespace weir::cpu_backend {
namespace {

using scheduler::Block;
using Sequence = Executable::Sequence;

std::atomic<bool> poisoning = false;

struct Loop {
  const scheduler::ChunkLoop* plan;
  std::vector<Sequence> bodies;
  std::vector<Window> windows{};
  std::vector<Fill> fills{};
  Place scratch{};
  std::size_t arena_bytes = 0;  ///< Of each worker.

  void run(const Frame& frame) const;
};

}  // namespace

struct Executable::Sequence {
  explicit Sequence(const Block& source);
  void run(const Frame& frame, std::size_t first, std::size_t last) const;
  void poison(const Frame& frame, int step, bool before) const;

  const Block* block;
  std::vector<std::variant<std::monostate, TileProgram, Loop>> steps;  // Nothing for the others.
  std::vector<scheduler::Span> spans;
  std::size_t bytes_copied = 0;
};

namespace {

Loop compile(const scheduler::ChunkLoop& plan, const Block& block) {
  Loop loop{&plan, {}};
  for (const Block& body : plan.bodies) loop.bodies.emplace_back(body);
  for (const auto& input : plan.inputs) {
    loop.windows.push_back({place_of(block, input.ref), input.bytes_per_unit});
  }
  loop.windows.push_back({{}, 0, true});
  for (const auto& result : plan.results) {
    const Place place = place_of(block, result.ref);
    loop.windows.push_back({place, result.bytes_per_unit});
    if (const auto monoid = result.port.monoid) {
      const core::Layout& layout = result.ref.layout;
      loop.fills.push_back({place, result.shape, layout.strides, identity(*monoid, layout.stored)});
    }
  }
  loop.scratch = place_of(block, {plan.scratch, {}});
  loop.arena_bytes = block.buffers[plan.scratch].type.bytes() / plan.workers;
  return loop;
}

/// What the workers of one run of a loop share. Chunks are handed out in order, so the worker
/// whose turn it is never waits for one that has not started.
class LoopRun {
 public:
  LoopRun(const Loop& loop, const Frame& frame) : loop_(loop), frame_(frame) {}

  void work(int worker) const {
    const core::Loop& shape = *loop_.plan->loop;
    std::optional<Failure> failure;
    Frame frame{frame_.address(loop_.scratch) + worker * loop_.arena_bytes, &failure, nullptr,
                &frame_, loop_.windows.data()};
    for (std::int64_t chunk = next_++; chunk < loop_.plan->chunks(); chunk = next_++) {
      frame.first_unit = shape.reverse ? shape.units - 1 - chunk : chunk * shape.chunk;
      const bool is_full = frame.first_unit + shape.chunk <= shape.units;
      const Sequence& body = is_full ? loop_.bodies.front() : loop_.bodies.back();
      const std::size_t end = body.steps.size();
      const std::size_t in_order = loop_.fills.empty() ? end : end - body.block->commit_count;
      body.run(frame, 0, in_order);
      if (in_order < end) {
        for (std::uint32_t rounds = 0; turn_.load(std::memory_order_acquire) != chunk;)
          relax(rounds);
        body.run(frame, in_order, end);
        turn_.store(chunk + 1, std::memory_order_release);
      }
      if (failure) report(*std::exchange(failure, std::nullopt), chunk);
    }
  }

 private:
  void report(const Failure& failure, std::int64_t chunk) const {
    const std::lock_guard lock(mutex_);
    if (*frame_.failure && chunk > failed_chunk_) return;
    *frame_.failure = failure;
    failed_chunk_ = chunk;
  }

  const Loop& loop_;
  const Frame& frame_;
  alignas(64) mutable std::atomic<std::int64_t> next_ = 0;
  alignas(64) mutable std::atomic<std::int64_t> turn_ = 0;
  mutable std::mutex mutex_;
  mutable std::int64_t failed_chunk_ = -1;  // So that a failure of an earlier step stands.
};

void Loop::run(const Frame& frame) const {
  for (const Fill& fill : fills) fill.run(frame);
  const LoopRun shared(*this, frame);
  const auto task = [](const void* run, int worker) {
    static_cast<const LoopRun*>(run)->work(worker);
  };
  run_on_workers(plan->workers, task, &shared);
}

}  // namespace

Executable::Sequence::Sequence(const Block& source) : block(&source), spans(arena_spans(source)) {
  steps.reserve(source.steps.size());
  for (const scheduler::Step& step : source.steps) {
    auto& compiled = steps.emplace_back();
    if (const auto* kernel = std::get_if<scheduler::Kernel>(&step.action)) {
      if (kernel->is_idle()) continue;
      compiled = cpu_backend::compile(*kernel, source);
      if (kernel->only_copies()) {
        bytes_copied += core::Type{kernel->values[0].dtype, kernel->space}.bytes();
      }
    } else if (const auto* plan = std::get_if<scheduler::ChunkLoop>(&step.action)) {
      const std::vector<Sequence>& bodies = compiled.emplace<Loop>(compile(*plan, source)).bodies;
      bytes_copied +=
          bodies.front().bytes_copied * (plan->chunks() - 1) + bodies.back().bytes_copied;
    }
  }
}

void Executable::Sequence::run(const Frame& frame, std::size_t first, std::size_t last) const {
  const bool poisons = poisoning.load(std::memory_order_relaxed);
  for (std::size_t s = first; s < last; ++s) {
    if (poisons) poison(frame, static_cast<int>(s), true);
    const auto& action = block->steps[s].action;
    if (const auto* program = std::get_if<TileProgram>(&steps[s])) {
      program->run(frame);
    } else if (const auto* loop = std::get_if<Loop>(&steps[s])) {
      loop->run(frame);
    } else if (const auto* matmul = std::get_if<scheduler::MatmulCall>(&action)) {
      cpu_backend::run(*matmul, *block, frame);
    } else if (const auto* cumsum = std::get_if<scheduler::CumsumCall>(&action)) {
      cpu_backend::run(*cumsum, *block, frame);
    }
    if (poisons) poison(frame, static_cast<int>(s), false);
  }
}

void Executable::Sequence::poison(const Frame& frame, int step, bool before) const {
  for (const scheduler::Span& span : spans) {
    if (step == (before ? span.first : span.last)) {
      std::memset(frame.arena + span.offset, 0xff, span.bytes);
    }
  }
}

Executable::Executable(std::shared_ptr<const scheduler::Plan> plan)
    : plan_(std::move(plan)), main_(std::make_unique<Sequence>(plan_->main)) {}

Executable::~Executable() = default;

std::optional<Failure> Executable::run(std::byte* const* externals, std::byte* arena) const {
  const DefaultFloatingPoint environment;
  std::optional<Failure> failure;
  main_->run({arena, &failure, externals}, 0, main_->steps.size());
  return failure;
}

std::size_t Executable::bytes_copied() const { return main_->bytes_copied; }

void poison_dead_memory(bool on) { poisoning = on; }

}  // namespace weir::cpu_backend

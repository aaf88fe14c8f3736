#include "backends/cpu/sequence.h"

#include <atomic>
#include <cstring>

#include "backends/cpu/executable.h"
#include "backends/cpu/linalg/library.h"
#include "backends/linalg/lapack.h"

namespace weir::cpu_backend {
namespace {

using scheduler::Block;

std::atomic<bool> poisoning = false;

/// The last of the consecutive small steps, from `first` and before `end`, that fit in one
/// function. A loop is a function of its own.
int last_in_function(const Block& block, int first, int end) {
  std::size_t size = 0;
  for (int s = first; s < end; ++s) {
    const scheduler::Step& step = block.steps[s];
    if (std::holds_alternative<scheduler::LoopStep>(step.action)) return std::max(first, s - 1);
    size += codegen::size_if_small(step).value_or(scheduler::max_scalar_size + 1);
    if (size > scheduler::max_scalar_size) return std::max(first, s - 1);
  }
  return end - 1;
}

/// A loop does not start after a failure, which may have left its inputs unwritten.
void run_whole_loop(const scheduler::LoopStep& loop, const CompiledSteps& compiled,
                    const Frame& frame) {
  if (frame.progress->must_stop()) return;
  const Block& body = loop.bodies.front();
  const backend::Timed timed(frame.progress->timeline, body, 0,
                             static_cast<int>(body.steps.size()) - 1);
  compiled.run(frame);
}

}  // namespace

Sequence::Sequence(const Block& block, Runner runner)
    : block_(&block), spans_(arena_spans(block)), partials_(staged_spans(block)) {
  const auto count = static_cast<int>(block.steps.size());
  const int commits = runner == Runner::tile ? count - block.commit_count : count;
  for (int s = 0; s < count; s = parts_.back().last + 1) {
    const scheduler::Step& step = block.steps[s];
    const int last = last_in_function(block, s, s < commits ? commits : count);
    if (s < commits) ++first_commit_;
    Part& part = parts_.emplace_back(Part{s, last, backend::work_of(block, s, last)});
    const auto* kernel = std::get_if<scheduler::Kernel>(&step.action);
    if (kernel != nullptr && kernel->is_idle() && last == s) continue;
    const auto* loop = std::get_if<scheduler::LoopStep>(&step.action);
    if (kernel != nullptr || codegen::size_if_small(step)) {
      part.code.emplace<CompiledSteps>(block, s, last, runner == Runner::caller);
    } else if (loop != nullptr) {
      part.code = std::make_unique<const LoopRunner>(*loop, block, step.origin, runner);
    } else if (const auto* transform = std::get_if<scheduler::FftCall>(&step.action)) {
      part.code = make_fft_runner(*transform, block);
    } else if (const auto* call = std::get_if<scheduler::LibraryCall>(&step.action)) {
      if (call->uses(core::Decomposition::Method::lapack)) backend::load_lapack();
    }
  }
}

Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence::~Sequence() = default;

void Sequence::run(const Frame& frame, std::size_t first, std::size_t last) const {
  const bool poisons = poisoning.load(std::memory_order_relaxed);
  for (std::size_t p = first; p < last; ++p) {
    const Part& part = parts_[p];
    if (poisons) poison(frame, part.first, true);
    const auto& action = block_->steps[part.first].action;
    const backend::Timed timed(frame.progress->timeline, *block_, part.first, part.last);
    if (const auto* compiled = std::get_if<CompiledSteps>(&part.code)) {
      const auto* loop = std::get_if<scheduler::LoopStep>(&action);
      loop != nullptr ? run_whole_loop(*loop, *compiled, frame) : compiled->run(frame);
    } else if (const auto* loop = std::get_if<std::unique_ptr<const LoopRunner>>(&part.code)) {
      (*loop)->run(frame);
    } else if (const auto* transform = std::get_if<std::unique_ptr<const FftRunner>>(&part.code)) {
      (*transform)->run(frame);
    } else {
      std::visit(core::Overloaded{
                     [](const scheduler::Kernel& /*idle*/) {},
                     [](const scheduler::LoopStep& /*compiled above*/) {},
                     [](const scheduler::FftCall& /*prepared above*/) {},
                     [&](const auto& call) { cpu_backend::run(call, *block_, frame); },
                 },
                 action);
      if (std::holds_alternative<scheduler::HostStep>(action)) frame.progress->beat();
    }
    frame.progress->work.add(part.work);
    if (poisons) poison(frame, part.last, false);
  }
}

void Sequence::save_partials(const Frame& frame, std::byte* slot) const {
  for (const scheduler::Span& span : partials_) {
    std::memcpy(slot, frame.arena + span.offset, span.bytes);
    slot += span.bytes;
  }
}

void Sequence::restore_partials(const Frame& frame, const std::byte* slot) const {
  for (const scheduler::Span& span : partials_) {
    std::memcpy(frame.arena + span.offset, slot, span.bytes);
    slot += span.bytes;
  }
}

void Sequence::poison(const Frame& frame, int step, bool before) const {
  for (const scheduler::Span& span : spans_) {
    if (step == (before ? span.first : span.last)) {
      std::memset(frame.arena + span.offset, 0xff, span.bytes);
    }
  }
}

void poison_dead_memory(bool on) { poisoning = on; }

}  // namespace weir::cpu_backend

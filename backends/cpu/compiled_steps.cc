#include "backends/cpu/compiled_steps.h"

#include <mutex>
#include <utility>

#include "backends/cpu/pool.h"
#include "backends/cpu/shares.h"
#include "scheduler/pass_log.h"
#include "weir/device.h"

namespace weir::cpu_backend {
namespace {

/// Machine code takes a page, which a few instructions on a few elements are not worth.
bool is_worth_a_page(const scheduler::Block& block, int first, int last) {
  std::size_t work = 0;
  for (int s = first; s <= last; ++s) {
    const auto* kernel = std::get_if<scheduler::Kernel>(&block.steps[s].action);
    if (kernel == nullptr) return true;
    if (kernel->is_idle()) continue;
    const auto blocks = static_cast<std::size_t>(1 + kernel->space.elements() / 32);
    work += std::max(block.steps[s].scalar_size,
                     blocks * (kernel->values.size() + kernel->stores.size()));
  }
  return work >= 12;
}

}  // namespace

/// The state of one run of a kernel that threads share.
class CompiledSteps::SharedRun {
 public:
  SharedRun(const CompiledSteps& steps, const Frame& frame, int workers)
      : steps_(steps),
        frame_(frame),
        shares_(steps.shared_steps_, workers, steps.most_workers_ / 2) {}

  static void work(const void* context, int worker) {
    const SharedRun& shared = *static_cast<const SharedRun*>(context);
    shared.shares_.take(worker,
                        [&](std::int64_t first, std::int64_t end) { shared.run(first, end); });
  }

 private:
  void run(std::int64_t first, std::int64_t end) const {
    Progress progress{frame_.progress->cancel, nullptr, frame_.progress->heartbeat};
    if (!progress.must_stop()) steps_.run(frame_, progress, first, end);
    if (!progress.failure) return;
    const std::lock_guard lock(mutex_);
    if (frame_.progress->failure && first > failed_step_) return;
    frame_.progress->failure = progress.failure;
    failed_step_ = first;
  }

  const CompiledSteps& steps_;
  const Frame& frame_;
  Shares shares_;
  mutable std::mutex mutex_;
  mutable std::int64_t failed_step_ = -1;
};

CompiledSteps::CompiledSteps(const scheduler::Block& block, int first, int last, bool may_share) {
  const auto lower = [&](bool is_interpreted) {
    codegen::LoweredSteps lowered =
        codegen::lower(block, first, last, {precompiled_vector_bytes(), is_interpreted}, may_share);
    scheduler::print_code([&] { return to_text(lowered.function); });
    addresses_ = std::move(lowered.addresses);
    constexpr double cycles_for_a_worker = 40'000;
    shared_steps_ = lowered.shared_steps;
    most_workers_ = static_cast<int>(std::min(
        {lowered.cycles / cycles_for_a_worker, static_cast<double>(shared_steps_), 0x1p20}));
    routines_.emplace(lowered.routines);
    return std::move(lowered.function);
  };
  if (has_encoder() && !is_native_code_forbidden() && is_worth_a_page(block, first, last))
    native_ = encode(lower(false));
  if (!native_) interpreter_.emplace(lower(true));
}

void CompiledSteps::run(const Frame& frame) const {
  const int workers =
      most_workers_ < 2 ? 1 : std::min({most_workers_, num_threads(), Shares::most_pieces});
  // A long kernel goes in pieces even on one thread, so that it can be cancelled.
  if (workers == 1 && most_workers_ < Shares::most_pieces)
    return run(frame, *frame.progress, 0, shared_steps_);
  const SharedRun shared(*this, frame, workers);
  run_on_workers(workers, SharedRun::work, &shared);
}

void CompiledSteps::run(const Frame& frame, Progress& progress, std::int64_t first,
                        std::int64_t end) const {
  // The size of the steps bounds the slots, which take a few KiB in practice.
  const int slot_count = native_ ? native_->slot_count : interpreter_->slot_count();
  auto* const slots = static_cast<codegen::Word*>(
      __builtin_alloca_with_align(slot_count * sizeof(codegen::Word), 8 * slot_alignment));
  Routines::Run run(*routines_, progress);
  run.exchange.share = {first, end};
  slots[0] = reinterpret_cast<codegen::Word>(&run.exchange);
  for (std::size_t k = 0; k < addresses_.size(); ++k)
    slots[1 + k] = reinterpret_cast<codegen::Word>(frame.address({addresses_[k]}));
  if (native_) {
    native_->entry(slots, Routines::call, &run);
  } else {
    interpreter_->run(slots, Routines::call, &run);
  }
  progress.work.add(run.exchange.work);
}

}  // namespace weir::cpu_backend

#include "ops/planning.h"

#include <algorithm>

#include "backends/floating_point.h"
#include "core/caller.h"
#include "core/device_state.h"
#include "ops/agreement.h"
#include "ops/signature.h"
#include "scheduler/schedule.h"

namespace weir::ops {
namespace {

using scheduler::Limits;

class Planner {
 public:
  Planner(const Invocation& call, Device device)
      : call_(call), device_(device), signature_(signature_of(call, device)) {}

  std::shared_ptr<const Prepared> plan(const Limits& limits) && {
    find_or_make(limits);
    if (prepared_->plan->dialogue) {
      agree_with_ranks(limits);
    } else if (!prepared_->plan->fits) {
      const core::Caller caller = core::current_caller();
      throw OutOfMemory(core::cat(caller.operation, ": ", refusal()),
                        device_.memory().in_use + prepared_->plan->peak_bytes(), caller.site);
    }
    return std::move(prepared_);
  }

 private:
  /// A plan that does not fit gets no executable, and is not kept.
  void find_or_make(const Limits& limits) {
    core::Spare<std::string> key = call_.graph_key;
    append_key(key, signature_);
    detail::append_bytes(key, limits.max_recomputation);
    detail::append_bytes(key, limits.threads);
    for (const std::int64_t slots : limits.slots) detail::append_bytes(key, slots);
    if (limits.gpu) key += device_.name();
    prepared_ = find_plan(key, limits.bytes);
    if (prepared_ != nullptr) return;

    const backend::DefaultFloatingPoint environment;
    const auto made = std::make_shared<const scheduler::Plan>(schedule(limits));
    // Apart from its count, so that a LastPlan keeps none of it.
    const std::shared_ptr<Prepared> fresh(new Prepared{made, signature_, limits.threads});
    prepared_ = fresh;
    if (!made->fits) return;
    if (limits.gpu) {
      fresh->on_gpu = backend::gpu_of(device_)->prepare(made, signature_);
    } else {
      fresh->executable = std::make_shared<const cpu_backend::Executable>(made);
    }
    keep_plan(key, fresh);
    core::state_of(device_).kernels += kernel_count(made->main);
  }

  scheduler::Plan schedule(const Limits& limits) const {
    const backend::DefaultFloatingPoint environment;
    return scheduler::schedule(call_.function.graph(), signature_, limits);
  }

  std::string refusal() const { return refusal_text(report_of(call_, device_, *prepared_)); }

  void agree_with_ranks(const Limits& own) {
    const auto plan_with = [&](std::span<const std::int64_t> slots) -> const scheduler::Plan& {
      // Another rank's snapshots may repeat a larger part of this one's work.
      find_or_make({own.bytes, 2 * own.max_recomputation, own.threads, own.gpu, slots});
      return *prepared_->plan;
    };
    const auto least_budget = [&] {
      return device_.memory().in_use +
             schedule({0, own.max_recomputation, own.threads, own.gpu}).peak_bytes();
    };
    const std::shared_ptr<const scheduler::Plan> first = prepared_->plan;
    agree(*first, {plan_with, [&] { return refusal(); }, least_budget});
  }

  const Invocation& call_;
  Device device_;
  scheduler::Signature signature_;
  std::shared_ptr<const Prepared> prepared_;
};

}  // namespace

std::shared_ptr<const Prepared> prepare(const Invocation& call, Device device) {
  const backend::Gpu* gpu = backend::gpu_of(device);
  const Limits limits{
      std::min(core::state_of(device).ledger.free_bytes(), call.options.memory_limit),
      call.options.max_recomputation, gpu != nullptr ? gpu->workers() : num_threads(),
      gpu != nullptr};
  const bool remembers = call.last != nullptr && call.targets.empty() && !limits.gpu;
  std::shared_ptr<const Prepared> prepared = remembers ? call.last->get() : nullptr;
  if (prepared != nullptr && prepared->threads == limits.threads && prepared->suits(limits.bytes) &&
      has_signature(call, prepared->signature)) {
    if (!prepared->is_in_demand.load(std::memory_order_relaxed)) prepared->is_in_demand = true;
    return prepared;
  }
  prepared = Planner(call, device).plan(limits);
  if (remembers && !prepared->plan->dialogue) call.last->set(prepared);
  return prepared;
}

scheduler::Report report_of(const Invocation& call, Device device, const Prepared& prepared) {
  return {call.function.program,
          prepared.plan,
          signature_of(call, device),
          device.name(),
          device.memory(),
          call.options.memory_limit,
          core::state_of(device).ledger.describe_holders()};
}

}  // namespace weir::ops

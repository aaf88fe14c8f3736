#include "ops/run.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/pool.h"
#include "core/caller.h"
#include "core/device_state.h"
#include "core/nesting.h"
#include "core/transfer_guard.h"
#include "ops/debug_nans.h"
#include "ops/plan_cache.h"
#include "ops/profiler.h"
#include "ops/selection.h"
#include "ops/signature.h"
#include "scheduler/report.h"
#include "scheduler/schedule.h"
#include "weir/control.h"

namespace weir::ops {
namespace {

thread_local const std::atomic<bool>* cancel_flag = nullptr;

Device device_of(const Invocation& call) {
  std::optional<Device> found = call.device;
  const auto include = [&](const Array& array) {
    if (const auto device = array.device(); device && !call.transfers) meet(found, *device);
  };
  for (const detail::Argument& argument : call.arguments) include(*argument.array);
  for (const Array* target : call.targets) include(*target);
  return found ? *found : default_device();
}

/// A call with its plan, or the OutOfMemory that says why it has none.
class Planned {
 public:
  explicit Planned(const Invocation& call)
      : call_(call),
        device_(device_of(call)),
        memory_(device_.memory()),
        signature_(signature_of(call)) {
    const std::size_t free = memory_.budget - std::min(memory_.budget, memory_.in_use);
    const scheduler::Limits limits{std::min(free, call.options.memory_limit),
                                   call.options.max_recomputation, num_threads()};
    std::string key = call.graph_key;
    append_key(key, signature_);
    detail::append_bytes(key, limits.max_recomputation);
    detail::append_bytes(key, limits.threads);
    prepared_ = find_plan(key, limits.bytes);
    if (prepared_.plan != nullptr) return;

    const cpu_backend::DefaultFloatingPoint environment;
    prepared_.plan = std::make_shared<const scheduler::Plan>(
        scheduler::schedule(call.function.graph(), signature_, limits));
    if (!prepared_.plan->fits) refuse();
    prepared_.executable = std::make_shared<const cpu_backend::Executable>(prepared_.plan);
    keep_plan(key, prepared_);
    device_.state().kernels += kernel_count(prepared_.plan->main);
  }

  scheduler::Report report() const {
    return {call_.function.program,
            prepared_.plan,
            signature_,
            device_.name(),
            memory_,
            call_.options.memory_limit,
            device_.state().ledger.describe_holders()};
  }

  Leaves run() const {
    check_transfers();
    const scheduler::Block& block = prepared_.plan->main;
    std::vector<std::byte*> addresses;
    addresses.reserve(block.input_count + block.result_count);
    for (const detail::Argument& argument : call_.arguments) {
      addresses.push_back(core::data(*argument.array));
    }
    Leaves results(block.result_count);
    std::vector<core::Holder> holders(block.result_count);
    for (int r = 0; r < block.result_count; ++r) {
      results[r] = result_array(r, holders[r]);
      addresses.push_back(core::data(results[r]));
    }
    std::optional<core::Allocation> arena;
    if (block.arena_bytes > 0) {
      arena.emplace(device_, block.arena_bytes,
                    core::Holder{{u8, {block.arena_bytes}}, core::current_caller().site, "arena"});
    }

    // Nothing can be refused from here on.
    std::optional<backend::Timeline> timeline;
    if (is_profiling()) timeline.emplace();
    const cpu_backend::Progress progress =
        prepared_.executable->run(addresses.data(), arena ? arena->data() : nullptr,
                                  {cancel_flag, timeline ? &*timeline : nullptr});
    if (timeline) add_to_profile(*call_.function.program, *timeline);
    ++device_.state().launches;
    device_.state().bytes_copied += progress.tally.bytes_copied;
    device_.state().elements += progress.tally.elements;
    const bool from_device = uses_device();
    consume_arguments();
    if (progress.failure) report_failure(*progress.failure);
    results.resize(signature_.outputs.size());
    for (std::size_t r = 0; r < results.size(); ++r) {
      const auto* owned = core::storage_if<core::Owned>(results[r]);
      if (owned != nullptr && !is_supplied(r)) owned->allocation->relabel(std::move(holders[r]));
      if (results[r].ndim() == 0 && !is_supplied(r)) results[r].state()->computed = from_device;
      if (r < call_.targets.size()) *call_.targets[r] = results[r];
    }
    return results;
  }

 private:
  /// Whether the call is more than arithmetic on the host's scalars.
  bool uses_device() const {
    const auto is_more = [](const detail::Argument& argument) {
      return core::is_on_device(*argument.array) || argument.array->ndim() > 0;
    };
    return prepared_.plan->main.arena_bytes > 0 || std::ranges::any_of(call_.arguments, is_more);
  }

  void check_transfers() const {
    for (const detail::Argument& argument : call_.arguments) {
      if (const auto source = argument.array->device(); source && *source != device_) {
        core::check_transfer("copies", argument.array->state()->type, "between devices");
      }
    }
  }

  bool is_supplied(std::size_t r) const {
    return r < signature_.outputs.size() && signature_.outputs[r].strides;
  }

  Array result_array(int r, core::Holder& holder) const {
    if (is_supplied(r)) return *call_.targets[r];
    const scheduler::Block& block = prepared_.plan->main;
    const core::Type& type = block.buffers[block.result(r)].type;
    const core::Program& program = *call_.function.program;
    if (type.shape.empty()) {
      return core::scalar_array({type.dtype},
                                r < std::ssize(call_.function.weak) && call_.function.weak[r]);
    }
    const core::Origin& origin = program.origins[program.graph.outputs[r]];
    holder = {type, origin.site, origin.name};
    if (block.donors[r] < 0) return core::allocate(type.shape, type.dtype, device_, origin.site);
    const Array& donor = *call_.arguments[block.donors[r]].array;
    return core::make_array({type, core::Layout::dense(type), donor.state()->storage});
  }

  void consume_arguments() const {
    for (const detail::Argument& argument : call_.arguments) {
      if (argument.owner == nullptr) continue;
      const auto& targets = call_.targets;
      if (std::count(targets.begin(), targets.end(), argument.owner) == 0)
        *argument.owner = Array();
    }
  }

  [[noreturn]] void report_failure(const cpu_backend::Failure& failure) const {
    using Kind = cpu_backend::Failure::Kind;
    if (failure.kind == Kind::cancelled) core::fail<Cancelled>("the call was cancelled.");
    const core::Origins origins(*call_.function.program);
    const core::Origin& origin = origins[failure.origin];
    const core::CallerScope scope(core::Caller{origin.site, origin.operation});
    if (failure.kind == Kind::index) {
      const std::int64_t offset = failure.index < refused_index_offset ? refused_index_offset : 0;
      core::fail<IndexError>("index ", failure.index - offset,
                             " is out of range for an axis of size ", failure.size, ".");
    }
    if (failure.kind == Kind::check) core::fail<CheckError>(origin.name);
    if (origins.node(failure.origin).as<core::Scan>()->trips == core::Trips::bounded) {
      core::fail<CheckError>("its condition still holds after max_steps = ", failure.size, ".");
    }
    core::fail<CheckError>(
        "this derivative keeps each step of the loop, and without max_steps has room for ",
        failure.size, ". Give the loop its max_steps, as a while_loop.");
  }

  [[noreturn]] void refuse() const {
    const core::Caller caller = core::current_caller();
    throw OutOfMemory(core::cat(caller.operation, ": ", scheduler::refusal_text(report())),
                      memory_.in_use + prepared_.plan->peak_bytes(), caller.site);
  }

  const Invocation& call_;
  Device device_;
  MemoryStats memory_;
  scheduler::Signature signature_;
  Prepared prepared_;
};

}  // namespace

void meet(std::optional<Device>& used, Device device) {
  if (used && *used != device) {
    core::fail<DeviceError>("one array is on ", used->name(), " and another on ", device.name(),
                            ". Move one beforehand, with weir::copy(x, device).");
  }
  used = device;
}

Leaves run(const Invocation& call) {
  check_for_nans(call);
  return Planned(call).run();
}

Plan plan(const Invocation& call) {
  return Plan(std::make_shared<const scheduler::Report>(Planned(call).report()));
}

}  // namespace weir::ops

namespace weir {

CancelWhen::CancelWhen(const std::atomic<bool>& flag)
    : outer_(std::exchange(ops::cancel_flag, &flag)) {}
CancelWhen::~CancelWhen() { ops::cancel_flag = outer_; }

}  // namespace weir

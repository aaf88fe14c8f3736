#include "runtime/run.h"

#include <algorithm>
#include <list>
#include <utility>

#include "core/array/device_state.h"
#include "core/base/caller.h"
#include "core/graph/nesting.h"
#include "runtime/agreement.h"
#include "runtime/devices.h"
#include "runtime/placement.h"
#include "runtime/planning.h"
#include "runtime/profiler.h"
#include "runtime/transfer.h"
#include "weir/control.h"

namespace weir::runtime {
namespace {

[[noreturn]] void report_failure(const core::Program& program, const backend::Failure& failure) {
  using Kind = backend::Failure::Kind;
  if (failure.kind == Kind::thrown) std::rethrow_exception(failure.exception);
  if (failure.kind == Kind::cancelled) core::fail<Cancelled>("the call was cancelled.");
  const core::Origins origins(program);
  const core::Origin& origin = origins[failure.origin];
  const core::CallerScope scope(core::Caller{origin.site, origin.operation});
  if (failure.kind == Kind::index) {
    const std::int64_t offset =
        failure.index < core::refused_index_offset ? core::refused_index_offset : 0;
    core::fail<IndexError>("index ", failure.index - offset,
                           " is out of range for an axis of size ", failure.size, ".");
  }
  if (failure.kind == Kind::check && origin.checks_argument) core::fail<ValueError>(origin.name);
  if (failure.kind == Kind::check) core::fail<CheckError>(origin.name);
  if (origins.node(failure.origin).as<core::Scan>()->trips == core::Trips::bounded) {
    core::fail<CheckError>("its condition still holds after max_steps = ", failure.size, ".");
  }
  core::fail<CheckError>(
      "this derivative stores every step of the loop, and without max_steps has room for only ",
      failure.size, " steps. Give the loop its max_steps, writing it as a while_loop.");
}

/// A call that has been planned, and the steps of running it.
class PlannedCall {
 public:
  PlannedCall(const Invocation& call, Device device)
      : call_(call), device_(device), backend_(backend_of(device)) {
    // Another thread may take the memory between planning and reserving it, so plan again if that
    // happens. Ranks that have agreed on a plan cannot plan again, so they wait for the memory when
    // they run.
    do {
      compiled_ = compiled_plan_for(call, device);
    } while (!compiled_->plan->communication && needs_workspace() && !new_workspace().try_open());
  }

  Leaves run() {
    const std::optional<scheduler::CommunicationSchedule>& communication =
        compiled_->plan->communication;
    if (!communication) return run_own_part();
    try {
      if (needs_workspace()) new_workspace().open();
      Leaves results = run_own_part();
      if (backend::Gpu* gpu = backend::gpu_of(device_)) gpu->wait();
      communication->ranks->finish();
      return results;
    } catch (...) {
      stop_others(*communication->ranks);
      throw;
    }
  }

 private:
  /// A call that allocates only a single result needs no reservation, which saves most eager
  /// operations the cost of making one.
  bool needs_workspace() const {
    const scheduler::Plan& plan = *compiled_->plan;
    return plan.main.arena_bytes > 0 || (plan.result_bytes > 0 && plan.main.result_count > 1);
  }

  core::Workspace& new_workspace() {
    const bool may_block = compiled_->runs_host_code || backend_.may_block();
    return workspace_.emplace(core::state_of(device_).tracker, compiled_->plan->main.arena_bytes,
                              compiled_->plan->result_bytes, may_block);
  }

  core::RunningCall* running_call() { return workspace_ ? workspace_->call() : nullptr; }

  Leaves run_own_part() {
    const scheduler::Block& block = compiled_->plan->main;
    backend::Call launch;
    launch.addresses.reserve(block.input_count + block.result_count);
    for (const detail::Argument& argument : call_.arguments) {
      launch.addresses.push_back(core::data(*argument.array));
    }
    Leaves results = core::ContainerPool<Leaves>::take();
    results.reserve(block.result_count);
    // The results that reuse an argument's memory.
    std::vector<std::pair<int, core::Holder>> donated_results;
    for (int r = 0; r < block.result_count; ++r) {
      results.push_back(result_array(r));
      if (block.donors[r] >= 0) donated_results.emplace_back(r, holder_of(r));
      launch.addresses.push_back(core::data(results[r]));
    }

    const auto is_number = [](const Array& result) {
      return core::state_of(result).type.shape.empty();
    };
    const bool from_device = std::ranges::any_of(results, is_number) && uses_device();
    const auto timeline = is_profiling() ? std::make_unique<backend::Timeline>() : nullptr;
    launch.timeline = timeline.get();
    if (workspace_) {
      launch.arena = workspace_->arena();
      launch.heartbeat = &workspace_->call()->heartbeat;
    }
    if (backend_.is_asynchronous()) prepare_completion(launch.completion, results);
    const backend::Outcome outcome = execute(launch);
    if (timeline) add_to_profile(*call_.function.program, *timeline);
    count(outcome.work);
    // Release the workspace first: freeing an argument may run its owner's destructor, which could
    // block.
    workspace_.reset();
    consume_arguments();
    if (outcome.failure) report_failure(*call_.function.program, *outcome.failure);
    for (auto& [r, holder] : donated_results)
      core::storage_if<core::Owned>(results[r])->allocation->relabel(std::move(holder));
    results.resize(compiled_->signature.outputs.size());
    for (std::size_t r = 0; r < results.size(); ++r) {
      if (is_number(results[r]) && !is_written_to_target(r))
        core::Handles::state(results[r])->computed = from_device;
      if (r >= call_.targets.size()) continue;
      if (compiled_->plan->gpu && core::is_host_memory(*call_.targets[r])) {
        write_to_host(results[r], *call_.targets[r]);
      } else {
        *call_.targets[r] = results[r];
      }
    }
    return results;
  }

  void count(const backend::WorkDone& work) const {
    core::DeviceState& counters = core::state_of(device_);
    ++counters.launches;
    counters.elements += work.elements;
    if (work.bytes_copied > 0) counters.bytes_copied += work.bytes_copied;
  }

  /// Gives an asynchronous backend what it needs to keep alive, and to report a failure later.
  void prepare_completion(backend::Completion& completion, const Leaves& results) const {
    for (std::size_t r = 0; r < results.size(); ++r) {
      const auto* owned = core::storage_if<core::Owned>(results[r]);
      if (owned != nullptr && !is_written_to_target(r))
        completion.results.emplace_back(owned->allocation);
    }
    completion.has_loop =
        std::ranges::any_of(compiled_->plan->main.steps, [](const scheduler::Step& step) {
          return std::holds_alternative<scheduler::LoopStep>(step.action);
        });
    completion.report = [program = call_.function.program](const backend::Failure& failure) {
      report_failure(*program, failure);
    };
    const auto keep = [&](const Array& array) {
      const auto* borrowed = core::storage_if<core::Borrowed>(array);
      if (borrowed != nullptr && borrowed->gpu && borrowed->owner)
        completion.owners.push_back(borrowed->owner);
    };
    for (const detail::Argument& argument : call_.arguments) keep(*argument.array);
    for (const Array* target : call_.targets) keep(*target);
  }

  backend::Outcome execute(backend::Call& launch) const {
    try {
      try {
        return compiled_->executable->run(launch);
      } catch (const OutOfMemory&) {
        // The GPU driver needs memory of its own, which weir's cache of freed blocks may be
        // holding.
        if (launch.started || device_.memory().cached == 0) throw;
        device_.release_cached_memory();
        return compiled_->executable->run(launch);
      }
    } catch (...) {
      if (launch.started) consume_arguments();
      throw;
    }
  }

  /// Whether the call does more than arithmetic on host scalars.
  bool uses_device() const {
    const auto is_not_host_scalar = [](const detail::Argument& argument) {
      return core::is_on_device(*argument.array) || argument.array->ndim() > 0;
    };
    return compiled_->plan->main.arena_bytes > 0 ||
           std::ranges::any_of(call_.arguments, is_not_host_scalar);
  }

  /// Whether result r is written directly into the caller's target array.
  bool is_written_to_target(std::size_t r) const {
    return r < compiled_->signature.outputs.size() && compiled_->signature.outputs[r].strides;
  }

  /// A plan holds a complex result as real pairs, and may have more results than the function has.
  const core::Type& type_of_result(int r) const {
    const core::Graph& graph = call_.function.graph();
    const scheduler::Block& block = compiled_->plan->main;
    return r < std::ssize(graph.outputs) ? graph[graph.outputs[r]].type
                                         : block.buffers[block.result(r)].type;
  }

  core::Holder holder_of(int r) const {
    const core::Type& type = type_of_result(r);
    const core::Program& program = *call_.function.program;
    if (r >= std::ssize(program.graph.outputs)) return {type, core::current_caller().site, {}};
    const core::Origin& origin = program.origins[program.graph.outputs[r]];
    return {type, origin.site, origin.name};
  }

  Array result_array(int r) {
    if (is_written_to_target(r)) return *call_.targets[r];
    const scheduler::Block& block = compiled_->plan->main;
    const core::Type& type = type_of_result(r);
    const bool weak =
        type.shape.empty() && r < std::ssize(call_.function.weak) && call_.function.weak[r];
    if (type.shape.empty() && !is_complex(type.dtype) && !compiled_->plan->gpu)
      return core::scalar_array({type.dtype}, weak);
    if (block.donors[r] >= 0)
      return core::dense_array(
          type, core::state_of(*call_.arguments[block.donors[r]].array).storage, weak);
    return core::dense_array(type, core::new_storage(device_, holder_of(r), running_call()), weak);
  }

  void consume_arguments() const {
    for (const detail::Argument& argument : call_.arguments) {
      if (argument.owner == nullptr) continue;
      const auto& targets = call_.targets;
      if (std::count(targets.begin(), targets.end(), argument.owner) == 0)
        *argument.owner = Array();
    }
  }

  const Invocation& call_;
  Device device_;
  backend::Backend& backend_;
  std::shared_ptr<const CompiledPlan> compiled_;
  std::optional<core::Workspace> workspace_;
};

}  // namespace

Leaves run(const Invocation& call) {
  const Device device = device_of(call);
  check_transfers(call, device);
  const auto needs_fetch = [&](const detail::Argument& argument) {
    return is_on_other_gpu(*argument.array, device);
  };
  if (std::ranges::none_of(call.arguments, needs_fetch)) return PlannedCall(call, device).run();
  std::vector arguments(call.arguments.begin(), call.arguments.end());
  Invocation fetched = call;
  fetched.arguments = arguments;
  std::list<Array> copies;
  for (detail::Argument& argument : arguments) {
    if (needs_fetch(argument)) argument.array = &copies.emplace_back(on_host(*argument.array));
  }
  return PlannedCall(fetched, device).run();
}

Plan plan(const Invocation& call) {
  const Device device = device_of(call);
  const std::shared_ptr<const CompiledPlan> compiled = compiled_plan_for(call, device);
  return core::Handles::make<Plan>(std::make_shared<const scheduler::Report>(
      report_of(call, device, *compiled, core::state_of(device).tracker.statement())));
}

}  // namespace weir::runtime

namespace weir {

CancelWhen::CancelWhen(const std::atomic<bool>& flag)
    : outer_(std::exchange(backend::cancel_flag(), &flag)) {}
CancelWhen::~CancelWhen() { backend::cancel_flag() = outer_; }

}  // namespace weir

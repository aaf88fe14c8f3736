#include "ops/trace/trace.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/base/caller.h"
#include "core/graph/host_routine.h"

namespace weir::ops {
namespace {

thread_local Trace* innermost = nullptr;
std::atomic<std::uint64_t> traces_begun = 0;

}  // namespace

Trace::Trace(Numbers numbers, Pending more)
    : id_(++traces_begun), parent_(innermost), numbers_(numbers), pending_(more) {
  if (parent_ != nullptr) {
    pending_.forward += parent_->pending_.forward;
    pending_.transposed += parent_->pending_.transposed;
    repeats = parent_->repeats;
    silent = parent_->silent;
  }
  program_.graph.nodes.reserve(4);
  program_.origins.reserve(4);
  innermost = this;
}

Trace::~Trace() { innermost = parent_; }

Trace* Trace::current() { return innermost; }

Trace& Trace::active() {
  if (innermost == nullptr) core::broken("primitives are bound inside an operation");
  return *innermost;
}

core::NodeId Trace::record(core::Op op, core::Operands operands, const core::Type& type) {
  (void)type.shape.elements();
  const core::Caller caller = core::current_caller();
  program_.origins.push_back({caller.site, caller.operation, backward});
  return program_.graph.add({std::move(op), std::move(operands), type, program_.graph.size()});
}

Array Trace::tracer(core::NodeId id, bool weak) const {
  return core::make_array(
      {program_.graph[id].type, {}, core::Tracer{id_, id, program_.origins[id].site}, weak});
}

Array Trace::parameter(const core::Type& type, bool weak) {
  return tracer(record(core::Parameter{parameter_count_++}, {}, type), weak);
}

Array Trace::add(core::Op op, const Leaves& operands, const core::Type& type) {
  if (auto* map = std::get_if<core::Map>(&op); map != nullptr && repeats)
    map->fn = unchecked(map->fn);
  if (auto* host = std::get_if<core::Host>(&op); host != nullptr && (repeats || silent)) {
    if (host->routine->once) return add(core::Literal{{type.dtype}}, {}, type);
    if (host->routine->message) host->routine = host->routine->droppable();
  }
  core::Operands ids;
  ids.reserve(operands.size());
  for (const Array& operand : operands) ids.push_back(node_for(operand));
  return tracer(record(std::move(op), std::move(ids), type), false);
}

void Trace::impose(const JitOptions& inner) {
  if (outermost().numbers_ == Numbers::literals) return;
  JitOptions& outer = outermost().options;
  outer.memory_limit = std::min(outer.memory_limit, inner.memory_limit);
  if (inner.max_recomputation != JitOptions{}.max_recomputation) {
    outer.max_recomputation = inner.max_recomputation;
  }
}

bool Trace::owns(const Array& array) const {
  const auto* tracer = core::storage_if<core::Tracer>(array);
  return tracer != nullptr && tracer->trace == id_;
}

Trace& Trace::owner_of(const Array& array) {
  for (Trace* trace = parent_; trace != nullptr; trace = trace->parent_) {
    if (trace->owns(array)) return *trace;
  }
  return *this;
}

void Trace::name(const Array& tracer, const std::string& name, bool checks_argument) {
  const core::NodeId id = node_for(tracer);
  program_.origins[id].name = name;
  program_.origins[id].checks_argument = checks_argument;
}

void Trace::name_argument(const Array& parameter, std::string name) {
  program_.origins[node_for(parameter)].argument = std::move(name);
}

/// An array from outside the trace is captured as a further parameter. If it belongs to an
/// enclosing trace, each trace in between captures it in turn when this trace is replayed, so that
/// derivatives reach it.
core::NodeId Trace::node_for(const Array& array) {
  const core::ArrayState& state = core::state_of(array);
  if (const auto* tracer = std::get_if<core::Tracer>(&state.storage)) {
    if (tracer->trace == id_) return tracer->node;
    const Trace* owner = parent_;
    while (owner != nullptr && owner->id_ != tracer->trace) owner = owner->parent_;
    if (owner == nullptr) {
      core::fail<TraceError>("the ", state.type, " made at ", tracer->site,
                             " has escaped from the function that was being traced. Return it "
                             "from that function instead of storing it.");
    }
  } else if (const auto* scalar = std::get_if<core::Scalar>(&state.storage)) {
    if (state.weak && numbers_ == Numbers::literals) {
      return record(core::Literal{scalar->as(state.type.dtype)}, {}, state.type);
    }
  }
  if (const auto known = captured_.find(&state); known != captured_.end()) return known->second;
  captures_.push_back(array);
  const core::NodeId id = record(core::Parameter{parameter_count_++}, {}, state.type);
  captured_.try_emplace(&state, id);
  return id;
}

Function Trace::finish(const Leaves& results) {
  Function function;
  for (const Array& result : results) {
    const core::NodeId id = node_for(result);
    program_.graph.outputs.push_back(id);
    function.weak.push_back(core::state_of(result).weak);
  }
  function.program = std::make_shared<const core::Program>(std::move(program_));
  function.captures = std::move(captures_);
  return function;
}

PauseTracing::PauseTracing() : paused_(std::exchange(innermost, nullptr)) {}
PauseTracing::~PauseTracing() { innermost = paused_; }

ResumeTrace::ResumeTrace(Trace& enclosing) : suspended_(std::exchange(innermost, &enclosing)) {}
ResumeTrace::~ResumeTrace() { innermost = suspended_; }

Function trace_function(const detail::FlatFunction& f, const Leaves& like, Pending more) {
  Trace trace(Trace::active().numbers(), more);
  Leaves parameters;
  for (const Array& array : like) {
    const core::ArrayState& state = core::state_of(array);
    parameters.push_back(trace.parameter(state.type, state.weak));
  }
  const Leaves results = [&] {
    const core::CallerScope users_code(core::Caller{});
    return f(std::move(parameters));
  }();
  return trace.finish(results);
}

Function trace_for_caller(const detail::FlatFunction& f, const Leaves& like, Pending more) {
  const core::Caller caller = core::current_caller();
  const bool backward = Trace::active().backward;
  const auto on_behalf = [&](Leaves values) {
    const core::CallerScope scope(caller);
    Trace::active().backward = backward;
    return f(std::move(values));
  };
  return trace_function(on_behalf, like, more);
}

}  // namespace weir::ops

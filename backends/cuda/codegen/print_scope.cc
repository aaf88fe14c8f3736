// When a block runs the steps, each step ends at a barrier. Consecutive narrow steps run on the
// first thread alone, with no barriers between them.
#include "backends/cuda/codegen/print_scope.h"

#include <algorithm>
#include <utility>

#include "backends/backend.h"
#include "backends/cuda/codegen/libraries/print_library_call.h"
#include "backends/cuda/codegen/print_cumsum.h"
#include "core/base/caller.h"
#include "scheduler/gpu/gpu.h"
#include "scheduler/gpu/libraries.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::Block;
using scheduler::Kernel;
using scheduler::LoopStep;
using scheduler::Step;
namespace gpu = scheduler::gpu;

/// Checking the status reads global memory, so a loop checks it only at this interval.
constexpr int steps_between_checks = 64;

}  // namespace

std::vector<Address> windows_of(const LoopStep& loop, const Buffers& outer,
                                const LoopState& state) {
  const auto window = [&](const LoopStep::Binding& binding) {
    if (state.known_unit)
      return outer.of(binding.ref).plus(*state.known_unit * binding.bytes_per_unit);
    Address at = outer.of(binding.ref).plus(state.unit, loop.tiling->tile, binding.bytes_per_unit);
    if (state.id >= 0) at.host.moves.push_back({state.id, binding.bytes_per_unit});
    return at;
  };
  std::vector<Address> windows;
  windows.reserve(loop.inputs.size() + 1 + loop.results.size());
  for (const LoopStep::Binding& input : loop.inputs) windows.push_back(window(input));
  windows.push_back({cat("address_of(", state.unit, ")"), 8});
  for (const LoopStep::Binding& result : loop.results) windows.push_back(window(result));
  for (const int r : loop.bodies.front().alternating) {
    const Address own = windows[r];
    const Address& double_buffer = outer[loop.results[r].double_buffer];
    const auto either = [&](const Address& even, const Address& odd) {
      // The extents are those of an even step. Within any one step, the two buffers are distinct.
      return Address{.text = cat("(", state.taken, " % 2 == 0 ? ", even.text, " : ", odd.text, ")"),
                     .alignment = std::min(own.alignment, double_buffer.alignment),
                     .host = {.alternates = true},
                     .extent = even.extent};
    };
    windows[r] = either(own, double_buffer);
    windows[loop.inputs.size() + 1 + r] = either(double_buffer, own);
  }
  return windows;
}

std::vector<Kernel> initial_kernels(const LoopStep& loop) {
  std::vector<Kernel> kernels;
  for (const LoopStep::Binding& result : loop.results) {
    if (const auto monoid = result.port.monoid) {
      kernels.push_back(
          fill_kernel(result.shape, identity(*monoid, result.ref.layout.stored), result.ref));
    }
  }
  return kernels;
}

std::vector<Kernel> copy_back_kernels(const LoopStep& loop) {
  std::vector<Kernel> kernels;
  for (const int r : loop.bodies.front().alternating) {
    const LoopStep::Binding& carry = loop.results[r];
    const core::Layout dense = core::Layout::dense(loop.tiling->result_types[r]);
    kernels.push_back(copy_kernel(carry.shape, {carry.double_buffer, dense}, carry.ref));
  }
  return kernels;
}

void print_decision(Code& code, const Step& step, const Buffers& outer, const LoopState& state,
                    std::int64_t tiles) {
  const auto& loop = std::get<LoopStep>(step.action);
  const core::Tiling& plan = *loop.tiling;
  if (plan.is_controlled()) {
    code.line("const i64 left = *(i64*)(", outer.of(loop.inputs[0].ref).text, ");");
  } else {
    code.line("const i64 left = ", tiles, " - ", state.taken, ";");
  }
  code.line("const i64 tile = ", plan.reverse ? "left - 1" : state.taken, ";");
  code.line("bool goes_on = left > 0;");
  if (plan.is_controlled() && !plan.is_unlimited()) {
    code.open("if (goes_on && tile >= ", tiles, ")");
    code.line("run.fail(", static_cast<int>(backend::Failure::Kind::too_many_steps), ", ",
              step.origin, ", tile, ", tiles, ");");
    code.line("goes_on = false;");
    code.close();
  }
  code.line(state.unit, " = tile * ", plan.tile, ";");
}

void ScopePrinter::print_barrier() {
  if (scope_ == ExecutionScope::block) code_.line("__syncthreads();");
}

void ScopePrinter::print(const Block& block, int first, int last, const Buffers& buffers) {
  for (int s = first; s <= last; ++s) {
    if (scope_ == ExecutionScope::thread || !is_narrow(block.steps[s])) {
      print_step(block.steps[s], buffers);
      continue;
    }
    const int start = s;
    while (s < last && is_narrow(block.steps[s + 1])) ++s;
    code_.open("if (threadIdx.x == 0)");
    // Otherwise the compiler may let every thread load shared memory that the first then
    // overwrites.
    code_.line(R"(asm volatile("" ::: "memory");)");
    ScopePrinter(code_, ExecutionScope::thread).print(block, start, s, buffers);
    code_.close();
    print_barrier();
  }
}

void ScopePrinter::print_step(const Step& step, const Buffers& buffers) {
  const auto library_call = [&](const auto& call) {
    print_library_call(code_, call, buffers, scope_);
    print_barrier();
  };
  std::visit(core::Overloaded{
                 [&](const Kernel& kernel) { print_kernel(kernel, buffers); },
                 [&](const scheduler::MatmulCall& call) {
                   print_kernel(gpu::product_kernel(call), buffers);
                 },
                 [&](const scheduler::CumsumCall& call) {
                   print_cumsum(code_, call, buffers, scope_);
                   print_barrier();
                 },
                 [&](const scheduler::LibraryCall& call) {
                   if (const auto first = initial_kernel(call)) print_kernel(*first, buffers);
                   library_call(call);
                 },
                 [&](const scheduler::FftCall& call) { library_call(call); },
                 [](const scheduler::HostStep&) { core::broken("host code is in no kernel"); },
                 [&](const LoopStep& loop) { print_loop(step, loop, buffers); },
             },
             step.action);
}

void ScopePrinter::print_kernel(const Kernel& kernel, const Buffers& buffers) {
  for (const Stage& stage : stages_of(kernel)) {
    print_stage(code_, stage, buffers, scope_);
    print_barrier();
  }
}

Address ScopePrinter::arena_of(const LoopStep& loop, const Address& in_memory) {
  const std::size_t bytes = gpu::arena_bytes(loop);
  if (on_chip_ || bytes == 0 || !gpu::fits_on_chip(loop)) return in_memory;
  on_chip_ = true;
  if (scope_ == ExecutionScope::block) {
    shared_bytes_ = std::max(shared_bytes_, bytes);
    return {"on_chip", 16};
  }
  const std::string name = cat("local", code_.fresh());
  code_.line("alignas(16) char ", name, "[", bytes, "];");
  return {name, 16};
}

void ScopePrinter::print_bodies(const LoopStep& loop, const std::vector<Address>& windows,
                                const Address& arena, const LoopState& state) {
  for (const Block& body : loop.bodies) {
    if (&body != &loop.bodies.front()) {
      code_.open("else");
    } else if (loop.bodies.size() > 1) {
      code_.open("if (", state.unit, " + ", loop.tiling->tile, " <= ", loop.tiling->units, ")");
    }
    print(body, 0, static_cast<int>(body.steps.size()) - 1, Buffers(body, windows, arena));
    if (loop.bodies.size() > 1) code_.close();
  }
}

void ScopePrinter::print_loop(const Step& step, const LoopStep& loop, const Buffers& outer) {
  const int number = code_.fresh();
  const LoopState state{cat("unit", number), cat("taken", number)};
  for (const Kernel& fill : initial_kernels(loop)) print_kernel(fill, outer);
  code_.open();
  const bool was_on_chip = on_chip_;
  const Address arena = arena_of(loop, outer[loop.scratch]);
  code_.line("i64 ", state.unit, ", ", state.taken, " = 0;");
  code_.line("#pragma unroll 1");
  code_.open("for (;; ++", state.taken, ")");
  print_decision(code_, step, outer, state, loop.tiles());
  const std::string checks_status =
      cat(state.taken, " % ", steps_between_checks, " == ", steps_between_checks - 1);
  if (scope_ == ExecutionScope::thread) {
    code_.line("if (!goes_on || (", checks_status, " && run.must_stop())) break;");
  } else {
    // This is also the barrier between reading the control and overwriting it.
    code_.line("if (__syncthreads_or(!goes_on || (threadIdx.x == 0 && ", checks_status,
               " && run.must_stop()))) break;");
  }
  print_bodies(loop, windows_of(loop, outer, state), arena, state);
  code_.close();
  on_chip_ = was_on_chip;
  if (!loop.bodies.front().alternating.empty()) {
    code_.open("if (", state.taken, " % 2 == 1)");
    for (const Kernel& copy : copy_back_kernels(loop)) print_kernel(copy, outer);
    code_.close();
  }
  code_.close();
}

void ScopePrinter::print_spread(const LoopStep& loop, const Buffers& outer,
                                const std::string& worker, std::int64_t workers) {
  const gpu::WorkerMemory memory(loop);
  code_.line("const i64 worker = ", worker, ";");
  code_.line("if (worker >= ", workers, ") return;");
  const Address own =
      outer[loop.scratch].plus("worker", 1, static_cast<std::int64_t>(memory.bytes));
  const Address arena = arena_of(loop, own);
  const LoopState state{"unit", "0"};
  std::vector<Address> windows = windows_of(loop, outer, state);
  for (std::size_t r = 0; r < loop.results.size(); ++r) {
    const LoopStep::Binding& result = loop.results[r];
    const std::optional<std::size_t>& first = memory.accumulators[r];
    if (!first || !result.port.monoid) continue;
    Address& window = windows[loop.inputs.size() + 1 + r] =
        own.plus(static_cast<std::int64_t>(*first));
    Buffers buffers = outer;
    const core::Layout& layout = result.ref.layout;
    print_kernel(fill_kernel(result.shape, identity(*result.port.monoid, layout.stored),
                             {buffers.add(window), {layout.stored, layout.strides}}),
                 buffers);
  }
  code_.line("#pragma unroll 1");
  code_.open("for (i64 own_tile = worker; own_tile < ", loop.tiles(), "; own_tile += ", workers,
             ")");
  code_.line("i64 unit = own_tile * ", loop.tiling->tile, ";");
  print_bodies(loop, windows, arena, state);
  code_.close();
}

}  // namespace weir::cuda_backend

// Translates the loops that are too wide for one block of threads.
//
// A kernel in such a loop reads the loop's state from a global of the module. A deciding kernel
// advances that state. Its arguments are the graph's conditional handle, a Decision, and, if there
// is no graph, the address at which to tell the host whether the loop goes on.
#include <algorithm>
#include <bit>

#include "backends/cuda/codegen/grid_printer.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::Kernel;
using scheduler::LoopStep;
namespace gpu = scheduler::gpu;

constexpr std::int64_t most_workers = 1 << 22;

/// A counted loop of up to this many kernels in all needs no conditional node. A longer one takes
/// as many steps in each turn as make up to the second number of kernels.
constexpr std::int64_t most_flat_kernels = 64, kernels_per_turn = 16;

LoopState state_of(int id) { return {cat("loop", id, ".unit"), cat("loop", id, ".taken"), id}; }

std::string is_starting() { return cat("args.at[1] == ", static_cast<int>(Decision::start)); }

/// Advances the state of a counted loop, in which `taken` counts turns.
std::string counting_text(int id, std::int64_t turns) {
  Code code;
  code.line("const i64 turn = ", is_starting(), " ? 0 : state", id, "[0].taken + 1;");
  code.line("state", id, "[0].taken = turn;");
  code.line("tell(args, turn < ", turns, " && !run.must_stop());");
  return code.text();
}

/// For the end of a body's last kernel, which decides only where a graph runs the loop.
std::string if_deciding(const std::string& decision) {
  return cat("  if (args.at[1] == ", static_cast<int>(Decision::go_on), ") {\n", decision, "  }\n");
}

Launch deciding_kernel(ModuleText& module, const std::string& text, std::int64_t threads) {
  Code code;
  code.nest(text);
  const auto count = static_cast<int>(threads);
  return {module.add(code, count, 0, "threadIdx.x"), 1, count};
}

/// Several steps of a loop. Each kernel is told its step within the turn, and the steps in a turn.
std::vector<Node> repeated(const std::vector<Node>& body, std::int64_t steps,
                           std::int64_t per_turn) {
  std::vector<Node> nodes;
  for (std::int64_t k = 0; k < steps; ++k) {
    for (Node node : body) {
      auto& launch = std::get<Launch>(node.action);
      launch.words = {static_cast<std::uint64_t>(k), static_cast<std::uint64_t>(per_turn), 0};
      nodes.push_back(std::move(node));
    }
  }
  return nodes;
}

}  // namespace

std::vector<Task> GridPrinter::tasks_of(const LoopStep& loop, const scheduler::Block& body,
                                        const LoopState& state, const Instances& instances) const {
  Address arena = buffers_[loop.scratch];
  if (loop.workers > 1) {
    arena = arena.plus("instance", 1, static_cast<std::int64_t>(gpu::arena_bytes(loop)));
  }
  const Buffers buffers(body, windows_of(loop, buffers_, state), arena);
  return GridPrinter(module_, body, buffers, instances).print();
}

void GridPrinter::add(const LoopStep& loop) {
  if (gpu::spreads(loop)) return add_spread(loop);
  if (loop.workers > 1) return add_side_by_side(loop);
  for (const Kernel& fill : initial_kernels(loop)) add(fill);
  const core::Tiling& plan = *loop.tiling;
  if (plan.is_controlled()) return add_controlled(loop);

  const auto add_tiles = [&](const scheduler::Block& body, std::int64_t first, std::int64_t count) {
    add_counted({count, (first + (plan.reverse ? count - 1 : 0)) * plan.tile,
                 plan.reverse ? -plan.tile : plan.tile,
                 [&](const LoopState& state) { return tasks_of(loop, body, state, instances_); }});
  };
  const std::int64_t whole = plan.units / plan.tile;
  const bool has_rest = loop.bodies.size() > 1;
  if (has_rest && plan.reverse) add_tiles(loop.bodies.back(), whole, 1);
  add_tiles(loop.bodies.front(), 0, whole);
  if (has_rest && !plan.reverse) add_tiles(loop.bodies.back(), whole, 1);
  if (whole % 2 == 0) return;
  for (const Kernel& copy : copy_back_kernels(loop)) add(copy);
}

void GridPrinter::add_counted(const Counted& loop) {
  if (loop.count == 0) return;
  if (loop.count == 1) {
    // The tasks of a single step join those around the loop.
    for (Task& task :
         loop.body({.unit = cat(loop.first_unit), .taken = "0", .known_unit = loop.first_unit})) {
      tasks_.push_back(std::move(task));
    }
    return;
  }
  const int id = module_.add_loop(1);
  add_repetitions(id, loop, instances_,
                  cat("loop", id, ".unit = ", loop.first_unit, " + loop", id, ".taken * ",
                      loop.units_per_step, ";"));
}

void GridPrinter::add_repetitions(int id, const Counted& loop, const Instances& instances,
                                  const std::string& prologue) {
  const LoopState state = state_of(id);
  const std::vector<Task> tasks = loop.body(state);
  if (loop.count == 1) {
    module_.set_prologue(id, cat(state.taken, " = 0; ", prologue));
    return add_nodes(pack_in_waves(module_, tasks, instances).nodes);
  }
  const bool has_only_kernels =
      std::ranges::none_of(tasks, [](const Task& task) { return task.kind == Task::Kind::nodes; });
  const bool may_close = !has_only_kernels && instances.count == 1;
  auto [body, has_closing] = pack_in_waves(
      module_, tasks, instances, may_close ? if_deciding(counting_text(id, loop.count)) : "");
  const auto node_of = [&](std::vector<Node> nodes, std::int64_t turns, bool decides) {
    return Node{LoopNode{id, deciding_kernel(module_, counting_text(id, turns), 1),
                         std::move(nodes), turns, loop.first_unit, loop.units_per_step, decides},
                {work()}};
  };
  if (!has_only_kernels) {
    module_.set_prologue(id, prologue);
    return add_nodes({node_of(std::move(body), loop.count, has_closing)});
  }

  module_.set_prologue(
      id, cat(state.taken, " = ", state.taken, " * args.at[1] + args.at[0]; ", prologue));
  const std::int64_t kernels = std::max<std::int64_t>(std::ssize(body), 1);
  if (loop.count <= most_flat_kernels / kernels) return add_nodes(repeated(body, loop.count, 0));
  const std::int64_t per_turn = std::max<std::int64_t>(kernels_per_turn / kernels, 1);
  // The steps that are left over find the state as the last decision has left it.
  std::vector<Node> nodes = repeated(body, loop.count % per_turn, per_turn);
  nodes.insert(nodes.begin(),
               node_of(repeated(body, per_turn, per_turn), loop.count / per_turn, false));
  add_nodes(std::move(nodes));
}

/// Each instance has a state of its own, and the loop goes on while any instance does.
void GridPrinter::add_controlled(const LoopStep& loop) {
  const int id = module_.add_loop(instances_.count);
  const LoopState state = state_of(id);
  const std::string is_active = cat("loop", id, ".is_active");
  Code advance;
  advance.line(is_active, " = (", instances_.is_active, ") && (", is_starting(), " || ", is_active,
               ");");
  advance.open("if (", is_active, ")");
  advance.line(state.taken, " = ", is_starting(), " ? 0 : ", state.taken, " + 1;");
  print_decision(advance, step(), buffers_, state, loop.tiles());
  advance.line(is_active, " = goes_on;");
  advance.close();
  advance.line("state", id, "[instance] = loop", id, ";");

  const bool is_alone = instances_.count == 1;
  const std::string decision =
      advance.text() +
      (is_alone ? cat("  tell(args, ", is_active, " && !run.must_stop());\n")
                : cat("  const bool any = __syncthreads_or(", is_active,
                      ");\n  if (threadIdx.x == 0) tell(args, any && !run.must_stop());\n"));
  const Instances inner{instances_.count, is_alone ? "true" : is_active};
  auto [body, has_closing] =
      pack_in_waves(module_, tasks_of(loop, loop.bodies.front(), state, inner), inner,
                    is_alone ? if_deciding(decision) : "");
  const core::Tiling& plan = *loop.tiling;
  add_nodes(
      {Node{LoopNode{id, deciding_kernel(module_, decision, instances_.count), std::move(body),
                     std::nullopt, (plan.reverse ? loop.tiles() - 1 : 0) * plan.tile,
                     plan.reverse ? -plan.tile : plan.tile, has_closing},
            {work()}}});
  for (const Kernel& copy : copy_back_kernels(loop)) add_kernel(copy, state.taken + " % 2 == 1");
}

/// Each of the loop's workers is an instance, with an arena of its own.
void GridPrinter::add_side_by_side(const LoopStep& loop) {
  const int id = module_.add_loop(1);
  const LoopState state = state_of(id);
  const Instances instances{loop.workers, cat(state.unit, " < ", loop.tiling->units)};
  const auto body = [&](const LoopState&) {
    return tasks_of(loop, loop.bodies.front(), state, instances);
  };
  add_repetitions(id, {ceiling(loop.tiles(), loop.workers), 0, 0, body}, instances,
                  cat(state.unit, " = (", state.taken, " * ", loop.workers, " + instance) * ",
                      loop.tiling->tile, ";"));
}

void GridPrinter::add_spread(const LoopStep& loop) {
  const gpu::WorkerMemory memory(loop);
  const std::int64_t workers =
      memory.bytes > 0 ? loop.workers : std::min(loop.tiles(), most_workers);
  const bool narrow = gpu::width(loop) <= gpu::thread_width;
  // Divergent threads of a warp run one after another, so workers share a block only once every
  // multiprocessor has one.
  const auto per_core = static_cast<unsigned>(workers / scheduler::gpu_target.cores);
  const int lanes = narrow ? static_cast<int>(std::clamp(std::bit_floor(per_core), 1U, 64U)) : 1;

  const Footprint whole = footprint();
  Buffers buffers = buffers_;
  for (const LoopStep::Binding& input : loop.inputs) {
    const Extent& extent = buffers[input.ref.buffer].extent;
    if (extent.is_global() && !Footprint{.reads = {extent}}.conflicts_with(whole)) {
      buffers.mark_read_only(input.ref.buffer);
    }
  }
  Code code;
  ScopePrinter printer(code, narrow ? ExecutionScope::thread : ExecutionScope::block);
  printer.print_spread(loop, buffers, cat("i64(block) * ", lanes, narrow ? " + threadIdx.x" : ""),
                       workers);
  tasks_.push_back(
      {Task::Kind::kernel,
       whole,
       work(),
       code.text(),
       {ceiling(workers, lanes), printer.shared_bytes(), narrow ? lanes : block_threads}});

  for (std::size_t r = 0; r < loop.results.size(); ++r) {
    const std::optional<std::size_t>& first = memory.accumulators[r];
    if (!first) continue;
    const LoopStep::Binding& result = loop.results[r];
    const DType dtype = result.ref.layout.stored;
    scheduler::Ref all{buffers_.add(buffers_[loop.scratch].plus(static_cast<std::int64_t>(*first))),
                       {dtype, result.ref.layout.strides}};
    Kernel join{result.shape, {}, {{0, result.ref, scheduler::no_value, result.port.monoid, true}}};
    join.space.insert(0, workers);
    join.stores[0].to.layout.strides.insert(0, 0);
    all.layout.strides.insert(0, static_cast<std::int64_t>(memory.bytes / size_of(dtype)));
    join.values.push_back({scheduler::Load{all}, dtype});
    add(join);
  }
}

}  // namespace weir::cuda_backend

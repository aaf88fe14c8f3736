// Lists a plan's steps, each with the memory that is live while it runs.
#include <algorithm>

#include "core/graph/host_routine.h"
#include "scheduler/gpu/gpu.h"
#include "scheduler/report/parts.h"

namespace weir::scheduler {
namespace {

using core::cat;

std::string describe_step(const Kernel& kernel) {
  if (kernel.is_idle()) return cat("in place ", kernel.space);
  if (gpu::is_upload(kernel)) return cat("upload ", kernel.space);
  const auto loads = std::count_if(kernel.values.begin(), kernel.values.end(), [](const Value& v) {
    return std::holds_alternative<Load>(v.definition);
  });
  const auto sums = std::count_if(kernel.stores.begin(), kernel.stores.end(),
                                  [](const Store& store) { return store.monoid.has_value(); });
  return cat("kernel ", kernel.space, ": ", count_of(loads, "load"), ", ",
             count_of(kernel.values.size() - loads, "operation"), ", ",
             count_of(kernel.stores.size() - sums, "store"), ", ", count_of(sums, "reduction"));
}
std::string describe_step(const MatmulCall& call) {
  return cat("matmul ", call.shape, " over ", call.depth);
}
std::string describe_step(const LibraryCall& call) {
  return cat(core::Library::name_of(call.op.routine), ' ',
             call.op.decomposes() ? call.operand : call.shape);
}
std::string describe_step(const FftCall& call) { return cat("fft ", call.shape); }
std::string describe_step(const HostStep& call) {
  return "host " + core::in_quotes(call.routine->name);
}
std::string describe_step(const CumsumCall& call) { return cat("cumsum ", call.shape); }
std::string describe_step(const LoopStep& loop) {
  if (const auto& steps = loop.tiling->steps) {
    if (steps->is_fixed()) {
      return cat("loop of ", count_of(steps->length, "step"),
                 loop.workers > 1 ? cat(", ", loop.workers, " side by side") : "");
    }
    if (steps->trips == core::Trips::unbounded) return "loop of any number of steps";
    return steps->length == 1 ? "branch" : cat("loop of up to ", steps->length, " steps");
  }
  if (loop.tiling->is_ordered()) {
    return cat("loop of ", loop.tiling->units, " steps, ", loop.tiling->tile, " at a time");
  }
  const std::int64_t halo =
      loop.inputs.empty()
          ? 0
          : std::ranges::max(loop.tiling->inputs, {}, &core::Tiling::Port::halo).halo;
  return cat("loop over ", loop.tiling->units, " in ", count_of(loop.tiles(), "tile"), " of ",
             loop.tiling->tile, halo > 0 ? cat(" with halos of ", halo) : "", ", on ",
             count_of(loop.workers, "worker"));
}

/// `outside` is the memory that is live around the block, of which `copies` run at once.
void list_steps(std::vector<Summary::Line>& lines, const core::Origins& origins, const Block& block,
                int depth, std::size_t outside, std::size_t copies) {
  const std::vector<std::size_t> use = arena_use(block);
  for (std::size_t s = 0; s < block.steps.size(); ++s) {
    const Step& step = block.steps[s];
    const std::size_t live = outside + copies * use[s];
    const bool is_scalar = step.scalar_size > 1;  // A copy that has nothing to do has the size 1.
    lines.push_back(
        {depth,
         (is_scalar ? "scalar " : "") +
             std::visit([](const auto& action) { return describe_step(action); }, step.action),
         cat(origins[step.origin].site), live});
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) {
      const bool counts = has_arenas_in_memory(block, *loop);
      const std::size_t arenas =
          copies * (block.buffers[loop->scratch].type.bytes() - loop->queue.bytes());
      list_steps(lines, origins, loop->bodies.front(), depth + 1, counts ? live - arenas : live,
                 counts ? copies * loop->workers : 0);
    }
  }
}

}  // namespace

std::vector<Summary::Line> list_of_steps(const Plan& plan, const core::Origins& origins) {
  std::vector<Summary::Line> lines;
  list_steps(lines, origins, plan.main, 0, plan.result_bytes, 1);
  return lines;
}

}  // namespace weir::scheduler

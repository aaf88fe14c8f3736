// Translates a plan into kernels. Each wide step becomes its own kernel, library call or loop.
// Consecutive small steps are merged into as few kernels as possible.
#include "backends/cuda/codegen/program.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/codegen/library_printer.h"
#include "backends/cuda/codegen/module_text.h"
#include "backends/cuda/codegen/print_library_call.h"
#include "backends/cuda/codegen/print_scope.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::Block;
using scheduler::Kernel;
using scheduler::LoopStep;
using scheduler::Ref;
using scheduler::Step;
namespace gpu = scheduler::gpu;

constexpr std::int64_t most_workers = 1 << 22;

bool fits_a_block(const Step& step) {
  const auto* loop = std::get_if<LoopStep>(&step.action);
  return gpu::width(step) <= gpu::block_width && (loop == nullptr || !gpu::spreads(*loop));
}

bool is_idle(const Step& step) {
  const auto* kernel = std::get_if<Kernel>(&step.action);
  return kernel != nullptr && kernel->is_idle();
}

class GridPrinter {
 public:
  GridPrinter(ModuleText& module, const Block& block, Buffers buffers)
      : module_(module), block_(block), buffers_(std::move(buffers)) {}

  std::vector<Node> print() && {
    for (int s = 0; s < std::ssize(block_.steps); s = steps_.last + 1) {
      steps_ = {&block_, s, s};
      if (is_idle(block_.steps[s])) continue;
      if (!fits_a_block(block_.steps[s])) {
        std::visit([&](const auto& action) { add(action); }, block_.steps[s].action);
        continue;
      }
      while (steps_.last + 1 < std::ssize(block_.steps) &&
             fits_a_block(block_.steps[steps_.last + 1])) {
        ++steps_.last;
      }
      add_small_steps();
    }
    return std::move(nodes_);
  }

 private:
  void push(auto action) { nodes_.push_back({std::move(action), steps_}); }

  /// `print` writes the body of a grid-wide kernel, and returns its number of blocks.
  template <class Print>
  Launch launch_of(const Print& print) {
    Code code;
    const std::int64_t blocks = print(code);
    return {module_.add(code, block_threads), blocks, block_threads};
  }

  void add_small_steps() {
    const auto first = block_.steps.begin() + steps_.first;
    const bool narrow = std::all_of(first, first + (steps_.last - steps_.first + 1), is_narrow);
    Code code;
    ScopePrinter printer(code, narrow ? ExecutionScope::thread : ExecutionScope::block);
    printer.print(block_, steps_.first, steps_.last, buffers_);
    const int threads = narrow ? 1 : block_threads;
    push(Launch{module_.add(code, threads, printer.shared_bytes()), 1, threads});
  }

  void add_stage(const Stage& stage, const std::string& skip_if = {}) {
    push(launch_of([&](Code& code) {
      if (!skip_if.empty()) code.line("if (", skip_if, ") return;");
      return print_stage(code, stage, buffers_, ExecutionScope::grid);
    }));
  }

  void add(const Kernel& kernel) {
    if (gpu::is_upload(kernel)) return add_upload(kernel);
    Address scratch = kernel.scratch >= 0 ? buffers_[kernel.scratch] : Address{};
    for (Stage& stage : stages_of(kernel)) {
      const bool may_split = kernel.scratch >= 0 && stage.has(Writing::reduced);
      const std::int64_t parts =
          may_split ? gpu::Reduction(stage.kernel.space, stage.kernel.stores[0]).parts() : 1;
      std::optional<Stage> join;
      if (parts > 1) join = split_into_parts(stage, parts, buffers_, scratch);
      add_stage(stage);
      if (join) add_stage(*join);
    }
  }

  void add_upload(const Kernel& kernel) {
    const Ref& from = std::get<scheduler::Load>(kernel.values[0].definition).from;
    const Ref& to = kernel.stores[0].to;
    const Address target = buffers_.of(to);
    Upload upload{kernel.space, buffers_.of(from).host, target.host,
                  from.layout,  to.layout.stored,       {}};
    if (to.layout.strides != core::dense_strides(kernel.space)) {
      upload.unpack = launch_of([&](Code& code) {
        const std::string type = stored_name(to.layout.stored);
        code.open("for (i64 k = blockIdx.x * ", block_threads,
                  " + threadIdx.x; k < args.at[2]; k += gridDim.x * ", block_threads, ")");
        print_point(code, "args.at[1] + k", kernel.space);
        code.line("((", type, "*)(", target.text, "))[", position_text(to.layout.strides), "] = ((",
                  type, "*)args.at[0])[k];");
        code.close();
        return std::min<std::int64_t>(kernel.space.elements() / block_threads + 1, 1024);
      });
    }
    push(std::move(upload));
  }

  void add(const scheduler::CumsumCall& call) {
    push(launch_of([&](Code& code) {
      return print_library_call(code, call, buffers_, ExecutionScope::grid);
    }));
  }

  /// Products, sorts, factorisations, transforms and host code.
  void add(const auto& call) {
    LibraryPrinter(
        module_, block_, buffers_, [&](const Kernel& kernel) { add(kernel); },
        [&](Node::Action action) { push(std::move(action)); })
        .add(call);
  }

  void add(const LoopStep& loop) {
    if (gpu::spreads(loop)) return add_spread(loop);
    for (const Kernel& fill : initial_kernels(loop)) add(fill);
    const core::Tiling& plan = *loop.tiling;
    const std::int64_t whole = plan.units / plan.tile;
    const bool has_rest = loop.bodies.size() > 1;
    if (has_rest && plan.reverse) add_steps(loop, loop.bodies.back(), whole, 1);
    const LoopState state = add_steps(loop, loop.bodies.front(), 0, whole);
    if (has_rest && !plan.reverse) add_steps(loop, loop.bodies.back(), whole, 1);
    for (const Kernel& copy : copy_back_kernels(loop)) {
      for (const Stage& stage : stages_of(copy)) add_stage(stage, state.taken + " % 2 == 0");
    }
  }

  /// Adds a loop over `count` tiles, starting at tile `first`, which all use this body.
  LoopState add_steps(const LoopStep& loop, const Block& body, std::int64_t first,
                      std::int64_t count) {
    const core::Tiling& plan = *loop.tiling;
    const int id = module_.add_loop();
    LoopState state{cat("loop", id, ".unit"), cat("loop", id, ".taken"), id};
    Code code;
    code.line(state.taken, " = args.at[1] ? 0 : ", state.taken, " + 1;");
    print_decision(code, block_.steps[steps_.first], buffers_, state, count);
    code.line(state.unit, " += ", first * plan.tile, ";");
    code.line("loops[", id, "] = loop", id, ";");
    code.line("tell(args, goes_on && !run.must_stop());");
    LoopNode node{
        id,
        {module_.add(code, 1)},
        GridPrinter(module_, body,
                    Buffers(body, windows_of(loop, buffers_, state), buffers_[loop.scratch]))
            .print(),
        plan.is_controlled() ? std::nullopt : std::optional(count),
        (first + (plan.reverse ? count - 1 : 0)) * plan.tile,
        plan.reverse ? -plan.tile : plan.tile};
    push(std::move(node));
    return state;
  }

  void add_spread(const LoopStep& loop) {
    const gpu::WorkerMemory memory(loop);
    const std::int64_t workers =
        memory.bytes > 0 ? loop.workers : std::min(loop.tiles(), most_workers);
    const bool narrow = gpu::width(loop) <= gpu::thread_width;
    // Divergent threads of a warp run one after another, so a small number of workers get a block
    // each.
    const int lanes = narrow && workers > 1024 ? 64 : 1;
    Code code;
    ScopePrinter printer(code, narrow ? ExecutionScope::thread : ExecutionScope::block);
    printer.print_spread(
        loop, buffers_,
        lanes > 1 ? cat("i64(blockIdx.x) * ", lanes, " + threadIdx.x") : "blockIdx.x", workers);
    const int threads = narrow ? lanes : block_threads;
    push(Launch{module_.add(code, threads, printer.shared_bytes()), (workers + lanes - 1) / lanes,
                threads});

    for (std::size_t r = 0; r < loop.results.size(); ++r) {
      const std::optional<std::size_t>& first = memory.accumulators[r];
      if (!first) continue;
      const LoopStep::Binding& result = loop.results[r];
      const DType dtype = result.ref.layout.stored;
      Ref all{buffers_.add(buffers_[loop.scratch].plus(static_cast<std::int64_t>(*first))),
              {dtype, result.ref.layout.strides}};
      Kernel join{
          result.shape, {}, {{0, result.ref, scheduler::no_value, result.port.monoid, true}}};
      join.space.insert(0, workers);
      join.stores[0].to.layout.strides.insert(0, 0);
      all.layout.strides.insert(0, static_cast<std::int64_t>(memory.bytes / size_of(dtype)));
      join.values.push_back({scheduler::Load{all}, dtype});
      add(join);
    }
  }

  ModuleText& module_;
  const Block& block_;
  Buffers buffers_;
  backend::Steps steps_{};
  std::vector<Node> nodes_;
};

}  // namespace

bool Node::needs_host() const {
  const auto* loop = std::get_if<LoopNode>(&action);
  return std::holds_alternative<Upload>(action) || std::holds_alternative<HostCodeNode>(action) ||
         (loop != nullptr && std::ranges::any_of(loop->body, &Node::needs_host));
}

Program print_program(const scheduler::Plan& plan, const scheduler::Signature& signature) {
  const Block& block = plan.main;
  ModuleText module(block, signature);
  std::vector<Node> nodes =
      GridPrinter(module, block, Buffers(block, module.externals(), ModuleText::arena())).print();
  return std::move(module).finish(std::move(nodes));
}

}  // namespace weir::cuda_backend

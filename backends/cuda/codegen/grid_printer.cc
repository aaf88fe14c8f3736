#include "backends/cuda/codegen/grid_printer.h"

#include <algorithm>
#include <map>

#include "backends/cuda/codegen/libraries/library_printer.h"
#include "backends/cuda/codegen/print_cumsum.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::Kernel;
using scheduler::LoopStep;
using scheduler::Ref;
using scheduler::Step;
using scheduler::Store;
namespace gpu = scheduler::gpu;

bool fits_a_block(const Step& step) {
  const auto* loop = std::get_if<LoopStep>(&step.action);
  return gpu::width(step) <= gpu::block_width && (loop == nullptr || !gpu::spreads(*loop));
}

// A check may guard an index or a loop that takes no operand from it. So a check counts as writing
// the run's status, and an index or a loop as reading it, which keeps them in order.

void add_failures(const Kernel& kernel, Footprint& footprint) {
  const auto applies = [&](core::Fn fn) {
    return std::ranges::any_of(kernel.values, [&](const scheduler::Value& value) {
      const auto* apply = std::get_if<scheduler::Apply>(&value.definition);
      return apply != nullptr && apply->fn == fn;
    });
  };
  if (applies(core::Fn::check)) footprint.writes.push_back({Extent::status});
  if (applies(core::Fn::check_index)) footprint.reads.push_back({Extent::status});
}

void add_failures(const Step& step, Footprint& footprint) {
  if (const auto* kernel = std::get_if<Kernel>(&step.action)) add_failures(*kernel, footprint);
  const auto* loop = std::get_if<LoopStep>(&step.action);
  if (loop == nullptr) return;
  Footprint inner;
  for (const Step& one : loop->bodies.front().steps) add_failures(one, inner);
  (inner.writes.empty() ? footprint.reads : footprint.writes).push_back({Extent::status});
}

/// Counts each buffer once for its loads and once for its stores, as if the caches served the rest.
std::int64_t estimated_bytes(const Kernel& kernel) {
  std::map<std::pair<scheduler::BufferId, bool>, std::int64_t> most;
  const auto add = [&](const Ref& ref, scheduler::ValueId offset, bool is_store) {
    auto bytes = static_cast<std::int64_t>(size_of(ref.layout.stored));
    for (int axis = 0; axis < kernel.space.rank(); ++axis) {
      if (offset != scheduler::no_value || ref.layout.strides[axis] != 0)
        bytes *= kernel.space[axis];
    }
    std::int64_t& known = most[{ref.buffer, is_store}];
    known = std::max(known, bytes);
  };
  for (const scheduler::Value& value : kernel.values) {
    const auto* load = std::get_if<scheduler::Load>(&value.definition);
    if (load != nullptr) add(load->from, load->offset, false);
  }
  for (const Store& store : kernel.stores) add(store.to, store.offset, true);
  std::int64_t total = 0;
  for (const auto& entry : most) total += entry.second;
  return total;
}

}  // namespace

std::vector<Task> GridPrinter::print() && {
  const auto add_library_call = [&](const auto& call) {
    LibraryPrinter(
        module_, block_, buffers_, [&](const Kernel& kernel) { add(kernel); },
        [&](Node::Action action) {
          add_nodes({Node{std::move(action), {work()}}});
        })
        .add(call);
  };
  for (current_ = 0; current_ < std::ssize(block_.steps); ++current_) {
    const auto* kernel = std::get_if<Kernel>(&step().action);
    if (kernel != nullptr && kernel->is_idle()) continue;
    if (fits_a_block(step())) {
      add_small_step();
      continue;
    }
    std::visit(core::Overloaded{[&](const Kernel& action) { add(action); },
                                [&](const scheduler::CumsumCall& action) { add(action); },
                                [&](const LoopStep& action) { add(action); }, add_library_call},
               step().action);
  }
  return std::move(tasks_);
}

Work GridPrinter::work(std::int64_t points, std::int64_t bytes) const {
  return {{&block_, current_, current_}, points, bytes};
}

Work GridPrinter::work() const {
  std::int64_t points = 0, bytes = 0;
  for (const auto* ids : {&step().reads, &step().writes}) {
    for (const scheduler::BufferId id : *ids) {
      const scheduler::Buffer& buffer = block_.buffers[id];
      if (buffer.role == scheduler::Role::scratch) continue;
      points = std::max(points, buffer.type.shape.elements());
      bytes += static_cast<std::int64_t>(buffer.type.bytes());
    }
  }
  const auto* kernel = std::get_if<Kernel>(&step().action);
  return work(std::min(points, gpu::width(step())),
              kernel != nullptr ? estimated_bytes(*kernel) : bytes);
}

Footprint GridPrinter::footprint() const {
  Footprint whole;
  for (const scheduler::BufferId id : step().reads) whole.reads.push_back(buffers_[id].extent);
  for (const scheduler::BufferId id : step().writes) whole.writes.push_back(buffers_[id].extent);
  add_failures(step(), whole);
  return whole;
}

void GridPrinter::add_small_step() {
  const bool narrow = is_narrow(step());
  Code code = module_.code();
  ScopePrinter printer(code, narrow ? ExecutionScope::thread : ExecutionScope::block);
  printer.print(block_, current_, current_, buffers_);
  tasks_.push_back({narrow ? Task::Kind::narrow : Task::Kind::small,
                    footprint(),
                    work(),
                    code.text(),
                    {.shared_bytes = printer.shared_bytes()}});
}

void GridPrinter::add_nodes(std::vector<Node> nodes) {
  Footprint whole = footprint();
  whole.is_barrier = std::ranges::any_of(nodes, &Node::needs_host);
  tasks_.push_back({.kind = Task::Kind::nodes, .footprint = whole, .nodes = std::move(nodes)});
}

Task GridPrinter::wide_task(Footprint footprint, const Work& work,
                            const std::function<Geometry(Code&)>& print) {
  Code code = module_.code();
  const Geometry geometry = print(code);
  return {Task::Kind::wide, std::move(footprint), work, code.text(), geometry};
}

Task GridPrinter::stage_task(const Stage& stage, const std::string& condition) {
  const Kernel& kernel = stage.kernel;
  Footprint footprint;
  for (const scheduler::Value& value : kernel.values) {
    const auto* load = std::get_if<scheduler::Load>(&value.definition);
    if (load != nullptr) footprint.reads.push_back(buffers_[load->from.buffer].extent);
  }
  for (const Store& store : kernel.stores) {
    const bool goes_to_scratch = store.division.table > 0 || stage.chunk;
    footprint.writes.push_back(
        (goes_to_scratch ? stage.scratch : buffers_[store.to.buffer]).extent);
  }
  add_failures(kernel, footprint);
  const bool small = kernel.space.elements() <= gpu::block_width;
  const Work share = work(kernel.space.elements(), estimated_bytes(kernel));
  Task task = wide_task(std::move(footprint), share, [&](Code& code) {
    code.open("if (", condition, ")");
    const Geometry geometry =
        print_stage(code, stage, buffers_, small ? ExecutionScope::block : ExecutionScope::grid);
    code.close();
    if (small) code.line("__syncthreads();");
    return geometry;
  });
  if (small) task.kind = Task::Kind::small;
  return task;
}

void GridPrinter::add_kernel(const Kernel& kernel, const std::string& condition) {
  if (gpu::is_upload(kernel)) return add_upload(kernel);
  for (Stage& stage : stages_of(kernel)) {
    if (kernel.scratch >= 0) stage.scratch = buffers_[kernel.scratch];
    if (stage.kernel.stores[0].division.chunk > 0) {
      add_hashed_scatter(std::move(stage));
      continue;
    }
    const std::optional<Stage> join = split_into_parts(stage, buffers_);
    tasks_.push_back(stage_task(stage, condition));
    const std::int64_t blocks = tasks_.back().geometry.blocks;
    if (join) tasks_.push_back(stage_task(*join));
    for (const Stage& one : joins_of_tables(stage, blocks, buffers_))
      tasks_.push_back(stage_task(one));
  }
}

/// Takes the points a chunk at a time, which bounds the hash table.
void GridPrinter::add_hashed_scatter(Stage stage) {
  const Store& store = stage.kernel.stores[0];
  const HashTable table(store, stage.scratch);
  const std::int64_t chunk = store.division.chunk, slots = 2 * chunk;
  const Extent& scratch = stage.scratch.extent;
  const auto for_each = [&](std::int64_t count, std::vector<Extent> writes,
                            const std::string& line) {
    return wide_task({.writes = std::move(writes)}, work(count, 32 * count), [&](Code& code) {
      code.line("const i32 k = block * ", block_threads, " + threadIdx.x;");
      code.line(line);
      return Geometry{count / block_threads};
    });
  };
  tasks_.push_back(for_each(slots, {scratch}, cat(table.slots, "[k] = {};")));
  const std::int64_t chunks = ceiling(stage.kernel.space.elements(), chunk);
  const auto body = [&](const LoopState& state) {
    stage.chunk = state.unit;
    std::vector<Task> tasks = {stage_task(stage)};
    tasks[0].work.points /= chunks;
    tasks[0].work.bytes /= chunks;
    if (store.monoid == core::Monoid::sum) {
      tasks.push_back(
          for_each(chunk, {scratch},
                   cat("add_terms<", table.rule, ">(", table.slots, ", ", table.records, ", k);")));
    }
    const DType dtype = store.to.layout.stored;
    tasks.push_back(for_each(
        slots, {scratch, buffers_[store.to.buffer].extent},
        cat("commit<", table.rule, ", ", type_name(dtype), ">(", table.slots, "[k], ",
            table.records, ", (", stored_name(dtype), "*)(", buffers_.of(store.to).text, "));")));
    return tasks;
  };
  add_counted({chunks, 0, chunk, body});
}

void GridPrinter::add_upload(const Kernel& kernel) {
  const Ref& from = std::get<scheduler::Load>(kernel.values[0].definition).from;
  const Ref& to = kernel.stores[0].to;
  const Address target = buffers_.of(to);
  Upload upload{kernel.space, buffers_.of(from).host, target.host,
                from.layout,  to.layout.stored,       {}};
  if (to.layout.strides != core::dense_strides(kernel.space)) {
    Code code;
    const std::string type = stored_name(to.layout.stored);
    code.open("for (i64 k = blockIdx.x * ", block_threads,
              " + threadIdx.x; k < args.at[2]; k += gridDim.x * ", block_threads, ")");
    print_point(code, "args.at[1] + k", kernel.space);
    code.line("((", type, "*)(", target.text, "))[", position_text(to.layout.strides), "] = ((",
              type, "*)args.at[0])[k];");
    code.close();
    upload.unpack = {module_.add(code, block_threads),
                     std::min<std::int64_t>(kernel.space.elements() / block_threads + 1, 1024),
                     block_threads};
  }
  add_nodes({Node{std::move(upload), {work()}}});
}

void GridPrinter::add(const scheduler::CumsumCall& call) {
  if (call.segments > 1) {
    Work reading = work();
    reading.bytes /= 2;
    tasks_.push_back(
        wide_task({{buffers_[call.in.buffer].extent}, {buffers_[call.scratch].extent}}, reading,
                  [&](Code& code) { return print_segment_totals(code, call, buffers_); }));
  }
  tasks_.push_back(wide_task(footprint(), work(), [&](Code& code) {
    return print_cumsum(code, call, buffers_, ExecutionScope::grid);
  }));
}

}  // namespace weir::cuda_backend

// Lists what is live at a plan's peak, and says for each array why it is there.
#include <algorithm>
#include <functional>
#include <utility>

#include "core/graph/contract.h"
#include "core/memory/memory_tracker.h"
#include "scheduler/report/axis_origins.h"
#include "scheduler/report/parts.h"

namespace weir::scheduler {
namespace {

using core::cat;
using core::NodeId;

/// Why a buffer is in memory.
struct Purpose {
  std::string reason;    ///< For the table.
  std::string sentence;  ///< For a refusal.
  std::string advice{};
};

constexpr const char* advice_on_results =
    "return a smaller result. If later code only reduces it, put that code under the same "
    "weir::jit, so that weir may compute it a part at a time";
constexpr const char* advice_on_eager_results =
    "put this operation and those that read its result under one weir::jit, so that weir may "
    "compute it a part at a time";
constexpr const char* advice_on_axes =
    "make the array smaller, or give it a narrower type such as f32. If it consists of independent "
    "parts, give those an axis of their own, and weir computes a few of them at a time";
constexpr const char* advice_on_extremes =
    "wrap a maximum that only guards against overflow in stop_gradient, or use logsumexp";
constexpr const char* advice_on_state =
    "make the loop's state smaller, or give it a narrower type such as f32";

/// The node in a step that reads a buffer.
NodeId reader_of(const Step& step, std::ptrdiff_t buffer) {
  if (const auto* kernel = std::get_if<Kernel>(&step.action)) {
    for (const Value& value : kernel->values) {
      const auto* load = std::get_if<Load>(&value.definition);
      if (load != nullptr && load->from.buffer == buffer) return value.origin;
    }
  }
  return step.origin;
}

class HoldingLister {
 public:
  HoldingLister(const Report& report, const core::Origins& origins)
      : report_(report), plan_(*report.plan), origins_(origins), axes_(*report.program) {}

  Peak run() && {
    list_results();
    list_temporaries(plan_.main, 1, false);
    std::size_t listed = 0;
    for (const Summary::Holding& holding : out_.holdings) listed += holding.bytes;
    std::stable_sort(out_.holdings.begin(), out_.holdings.end(),
                     [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
    if (listed < plan_.peak_bytes()) {
      out_.holdings.push_back(
          {.bytes = plan_.peak_bytes() - listed, .reason = "gaps in the arena"});
    }
    return std::move(out_);
  }

 private:
  const core::Origin& origin(NodeId id) const { return origins_[id]; }
  std::string operation(NodeId id) const { return operation_at(origin(id)); }

  /// Whether a buffer holds a value of a loop's body at several steps.
  bool is_stack(const Buffer& buffer) const {
    const Shape& each = origins_.node(buffer.origin).type.shape;
    const Shape& shape = buffer.type.shape;
    return buffer.role != Role::scratch && origins_.loop_around(buffer.origin) >= 0 &&
           shape.rank() == each.rank() + 1 &&
           std::equal(each.begin(), each.end(), shape.begin() + 1, std::greater_equal());
  }

  bool is_snapshots(const Buffer& buffer) const {
    const auto has_slots = [&](const Checkpoints& c) {
      return c.slots == buffer.type.shape[0] &&
             outermost_line(c.loop) == outermost_line(buffer.origin);
    };
    return is_stack(buffer) && origins_.node(buffer.origin).is<core::Parameter>() &&
           std::any_of(plan_.checkpoints.begin(), plan_.checkpoints.end(), has_slots);
  }

  void hold(const Buffer& buffer, std::size_t copies, Purpose purpose) {
    Summary::Holding holding{copies * core::aligned(buffer.type.bytes()),
                             cat(copies > 1 ? cat(copies, " x ") : "", buffer.type), "",
                             std::move(purpose.reason), cat(origin(buffer.origin).site)};
    if (buffer.role != Role::scratch) holding.name = axes_.name(buffer.origin);
    // A tile has the axes of the traced value, with some of them shorter.
    const Shape& whole = origins_.node(buffer.origin).type.shape;
    Shape shape = buffer.type.shape;
    if (is_stack(buffer)) {
      holding.axes.push_back(cat(shape[0], is_snapshots(buffer) ? ": snapshots" : ": steps",
                                 " of the loop at ",
                                 origin(origins_.loop_around(buffer.origin)).site));
      shape.erase(0);
    }
    for (int axis = 0; axis < shape.rank() && buffer.role != Role::scratch; ++axis) {
      const auto* same = std::find(whole.begin(), whole.end(), shape[axis]);
      if (whole.rank() != shape.rank() && same == whole.end()) continue;
      const int from = whole.rank() == shape.rank() ? axis : static_cast<int>(same - whole.begin());
      holding.axes.push_back(cat(shape[axis],
                                 shape[axis] < whole[from] ? cat(" of ", whole[from]) : "", ": ",
                                 axes_.describe(buffer.origin, from)));
    }
    holding.explanation = cat(introduction(buffer, holding), ' ', purpose.sentence);
    holding.advice = std::move(purpose.advice);
    out_.holdings.push_back(std::move(holding));
  }

  /// Such as: "weights", of type f64[1000], takes 7.81 KiB. It is made by the exp at model.cc:6.
  std::string introduction(const Buffer& buffer, const Summary::Holding& holding) const {
    const std::string size = format_bytes(holding.bytes);
    if (buffer.role == Role::scratch) return cat("Working space takes ", size, '.');
    const std::string subject =
        holding.name.empty() ? cat("An array of type ", holding.type)
                             : cat(core::in_quotes(holding.name), ", of type ", holding.type, ',');
    const core::Origin& from = origin(buffer.origin);
    if (!from.argument.empty())
      return cat(subject, " takes ", size, ". It is a copy of ", from.argument, '.');
    if (!is_internal(buffer.origin))
      return cat(subject, " takes ", size, ". It is made by ", operation(buffer.origin), '.');
    const NodeId source = source_of(buffer.origin);
    return cat(subject, " takes ", size, ". It is an intermediate value of ",
               operation(buffer.origin),
               source >= 0 ? cat(", made from the result of ", operation(source)) : "", '.');
  }

  /// Whether a value outside loops is one that the user never sees, such as the order that a sort
  /// finds.
  bool is_internal(NodeId id) const {
    const core::Graph& graph = report_.program->graph;
    if (id >= graph.size() || std::ranges::count(graph.outputs, id) > 0) return false;
    for (NodeId reader = id + 1; reader < graph.size(); ++reader) {
      if (std::ranges::count(graph[reader].operands, id) > 0 && operation(reader) != operation(id))
        return false;
    }
    return !graph[id].is<core::Scan, core::Result>();
  }

  /// The largest result of an earlier operation that an internal value is made from, or -1.
  NodeId source_of(NodeId internal) const {
    const core::Graph& graph = report_.program->graph;
    std::vector<bool> is_needed(internal + 1);
    is_needed[internal] = true;
    NodeId largest = -1;
    for (NodeId id = internal; id >= 0; --id) {
      if (!is_needed[id] || graph[id].is<core::Parameter>()) continue;
      if (operation(id) == operation(internal)) {
        for (const NodeId operand : graph[id].operands) is_needed[operand] = true;
      } else if (largest < 0 || graph[id].type.bytes() > graph[largest].type.bytes()) {
        largest = id;
      }
    }
    return largest;
  }

  void list_results() {
    const Block& block = plan_.main;
    for (int r = 0; r < std::ssize(report_.signature.outputs); ++r) {
      if (!takes_new_memory(block, report_.signature, r, plan_.gpu)) continue;
      const Buffer& result = block.buffers[block.result(r)];
      Purpose purpose{cat("result ", r + 1),
                      report_.is_eager
                          ? "Outside weir::jit, each operation stores its whole result."
                          : cat("It is result ", r + 1,
                                " of the call, and a result is always stored in full.")};
      // The advice would not help with a gradient, or with a result that is a small part.
      if (!origin(result.origin).backward && 2 * result.type.bytes() > plan_.peak_bytes())
        purpose.advice = report_.is_eager ? advice_on_eager_results : advice_on_results;
      hold(result, 1, std::move(purpose));
    }
  }

  /// The source line of the outermost loop around a node, or of the node if it is in no loop. A
  /// loop, its carries and its gradient all have the same one.
  std::string outermost_line(NodeId id) const {
    while (origins_.loop_around(id) >= 0) id = origins_.loop_around(id);
    return cat(origin(id).site);
  }

  /// Why the state of the loop at or around a node is not split into tiles, if that has been noted.
  std::string why_state_is_whole(NodeId id) const {
    const auto is_cause = [&](const Note& note) {
      return note.explains_a_loop() && !origin(note.subject).backward &&
             outermost_line(note.subject) == outermost_line(id);
    };
    const auto note = std::ranges::find_if(plan_.notes, is_cause);
    if (note == plan_.notes.end()) return "";
    return cat(" The loop cannot run on one part of its state at a time, because ",
               cause_of(*note, origins_), '.');
  }

  /// The purpose of a buffer if it is a carry or a tape of this step.
  std::optional<Purpose> purpose_in_loop(const Step& step, BufferId id) const {
    const auto* loop = std::get_if<LoopStep>(&step.action);
    for (int k = 0; loop != nullptr && k < std::ssize(loop->inputs); ++k) {
      const std::string who = operation(step.origin);
      const bool is_carry = k < loop->tiling->carries;
      if (is_carry && loop->results[k].double_buffer == id) {
        return Purpose{"the second buffer of a carry of " + who,
                       cat("It holds the next state of ", who,
                           ", whose steps read the old state while they write the new one."),
                       advice_on_state};
      }
      if (loop->inputs[k].ref.buffer != id) continue;
      if (is_carry) {
        return Purpose{"a carry of " + who,
                       cat("It is the state of ", who, '.', why_state_is_whole(step.origin)),
                       advice_on_state};
      }
      if (loop->tiling->is_ordered() && loop->inputs[k].port.axis == 0 &&
          origin(step.origin).backward) {
        return Purpose{"saved at each step for " + who,
                       cat("It is saved at each step of the loop, for ", who, '.',
                           why_state_is_whole(step.origin)),
                       advice_on_state};
      }
    }
    return std::nullopt;
  }

  /// The purpose of an intermediate value that could not be computed a tile at a time.
  Purpose purpose_of_whole(const Block& block, const Buffer& buffer, NodeId reader,
                           std::string reason) const {
    const auto is_about = [&](const Note& note) {
      return note.explains_a_stored_value() && note.subject == buffer.origin;
    };
    const Step& writer = block.steps[buffer.first];
    const auto* loop = std::get_if<LoopStep>(&writer.action);
    if (loop != nullptr && loop->tiling->is_ordered()) {
      return {std::move(reason),
              cat("It is stored in full, because ", operation(writer.origin), " must end before ",
                  operation(reader), " can read it.", why_state_is_whole(writer.origin)),
              advice_on_state};
    }
    if (operation(reader) == operation(buffer.origin))
      return {std::move(reason), "It cannot be computed in parts.", advice_on_axes};
    if (const auto note = std::ranges::find_if(plan_.notes, is_about); note != plan_.notes.end()) {
      return {std::move(reason),
              cat("It is stored in full, because ", cause_of(*note, origins_), '.'),
              note->kind == Note::Kind::compared ? advice_on_extremes : advice_on_axes};
    }
    const bool is_written_whole = !std::holds_alternative<Kernel>(writer.action) && loop == nullptr;
    if (is_written_whole || origins_.node(buffer.origin).is<core::Scatter, core::Concat>()) {
      return {std::move(reason),
              cat("That operation cannot produce it in parts, so it is stored in full until ",
                  operation(reader), " has read it."),
              advice_on_axes};
    }
    return {std::move(reason),
            cat("It is stored in full, because ", operation(reader), " needs all of it."),
            &block == &plan_.main ? advice_on_axes : advice_on_state};
  }

  Purpose purpose_of(const Block& block, BufferId id, bool in_tile) const {
    const Buffer& buffer = block.buffers[id];
    if (buffer.role == Role::scratch) {
      const std::string who = operation(buffer.origin);
      return {"working space for " + who, cat("It is needed by ", who, '.')};
    }
    if (buffer.last >= std::ssize(block.steps) - block.commit_count) {
      if (in_tile) {
        return {"a tile's part of a result, until it is combined",
                "It is one tile's part of a result, which waits to be combined with the others."};
      }
      return {"a result or a carry, until what it overwrites has been read",
              "It is a result or a loop's next state. It waits in a temporary, because the array "
              "that it will overwrite is still being read."};
    }
    if (is_snapshots(buffer)) {
      return {"saved at some steps for the gradient",
              cat("It holds ", count_of(buffer.type.shape[0], "snapshot"),
                  " of the loop's state, from which the gradient repeats the steps.",
                  why_state_is_whole(buffer.origin)),
              advice_on_state};
    }
    const Step& last = block.steps[buffer.last];
    for (int s = buffer.last; s >= buffer.first; --s) {
      if (std::optional<Purpose> purpose = purpose_in_loop(block.steps[s], id))
        return std::move(*purpose);
    }

    const NodeId reader = reader_of(last, id);
    const bool is_saved = origin(reader).backward && !origin(buffer.origin).backward;
    std::string reason =
        cat(in_tile ? "a tile, " : "", is_saved ? "saved for " : "read by ", operation(reader));
    if (!in_tile) return purpose_of_whole(block, buffer, reader, std::move(reason));
    return {std::move(reason),
            cat("It is the smallest tile of that value that weir could find for ",
                operation(reader), " to read.")};
  }

  /// Lists what is live at the fullest step, and within that step if it is a loop.
  void list_temporaries(const Block& block, std::size_t copies, bool in_tile) {
    if (block.steps.empty()) return;
    const std::vector<std::size_t> use = arena_use(block);
    const auto s = static_cast<int>(std::max_element(use.begin(), use.end()) - use.begin());
    if (!origins_.node(block.steps[s].origin).is<core::Parameter>())
      out_.step_origin = block.steps[s].origin;
    const auto* loop = std::get_if<LoopStep>(&block.steps[s].action);
    if (loop != nullptr && !has_arenas_in_memory(block, *loop)) loop = nullptr;
    std::vector<bool> listed(block.buffers.size());
    for (const Buffer& buffer : block.buffers) {
      if (block.buffers[buffer.storage].is_external() || s < buffer.first || s > buffer.last ||
          listed[buffer.storage] || buffer.type.bytes() == 0) {
        continue;
      }
      listed[buffer.storage] = true;
      if (loop == nullptr || buffer.storage != loop->scratch) {
        hold(buffer, copies,
             purpose_of(block, static_cast<BufferId>(&buffer - block.buffers.data()), in_tile));
      }
    }
    if (loop == nullptr) return;
    if (loop->queue.slots > 0) {
      hold({Role::scratch, {u8, {loop->queue.slot_bytes}}, block.steps[s].origin},
           copies * loop->queue.slots,
           {"room for the results of tiles that finish early",
            "It holds the results of tiles that finish early."});
    }
    list_temporaries(loop->bodies.front(), copies * loop->workers,
                     in_tile || !loop->tiling->is_ordered());
  }

  const Report& report_;
  const Plan& plan_;
  const core::Origins& origins_;
  AxisOrigins axes_;
  Peak out_;
};

}  // namespace

Peak holdings_at_peak(const Report& report, const core::Origins& origins) {
  return HoldingLister(report, origins).run();
}

}  // namespace weir::scheduler

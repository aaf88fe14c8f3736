// The scheduler's passes, in the order of their folders. pipeline.cc says when each one runs, and
// the top of each pass's source file shows what it does to a graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/hash_map.h"
#include "core/graph/graph.h"
#include "scheduler/plan.h"

namespace weir::scheduler {

// effects/

/// Makes each callback depend on the one before it, and gives the graph a further output that
/// depends on the last.
core::Graph sequence_callbacks(core::Graph graph);

/// Does the same for the messages between ranks.
core::Graph sequence_messages(core::Graph graph);

/// Decides on the traced graph which messages are sent, and keeps later passes from merging or
/// dropping them. What those passes would fold depends on a rank's own numbers and sizes.
core::Graph pin_messages(core::Graph graph);

/// The messages that a graph sends, if it sends any. The caller fills in the slots.
std::optional<CommunicationSchedule> communication_of(const core::Graph& graph);

/// Gives the graph a further scalar output that depends on the effects with these origins.
core::Graph keep_effects(const core::Graph& graph, const core::HashSet<core::NodeId>& origins);

/// Simplifies a graph, and keeps every effect whose result nothing reads alive in that way.
core::Graph simplify_keeping_effects(const core::Graph& source);

// simplify/

bool has_complex_values(const core::Graph& graph);

/// Writes each complex value as two real ones. A complex parameter or output becomes a real one
/// with a last axis for its two parts, as Layout::as_real() has it.
core::Graph split_complex(const core::Graph& graph);

/// Merges equal nodes, and applies the algebra that changes no rounding. It leaves dead nodes.
core::Graph fold(const core::Graph& graph);

/// Dead code elimination. It also drops the carries and stacked outputs of loops that nothing
/// needs.
core::Graph prune(core::Graph graph);

inline core::Graph simplify(const core::Graph& graph) { return prune(fold(graph)); }

/// Marks the operands of a loop that the marked results need.
std::vector<bool> needed_operands(const core::Node& loop, std::vector<bool> results);

/// Moves loop invariants out of each loop. Large ones move only with `prefer_speed`.
core::Graph hoist_invariants(const core::Graph& graph, bool prefer_speed);

/// Makes a Matmul of each sum of products that is one. It takes the graph as it was traced.
/// Products with a tangent count only `with_tangents`, since they need an absorbing Matmul.
core::Graph find_matrix_products(const core::Graph& source, bool with_tangents);

/// Writes shallow matrix products out as sums of elementwise ones. The result needs simplifying.
core::Graph unroll_short_products(const core::Graph& source);

/// Writes sums over a short last axis out as additions. It may add copies of up to `room` bytes.
core::Graph unroll_short_sums(const core::Graph& graph, std::size_t room);

// gpu/

/// Adds an upload after each input that is in the host's memory. A conversion goes to the side of
/// the upload that leaves fewer bytes to send.
core::Graph insert_uploads(const core::Graph& graph, const Signature& signature);

/// Writes each sort of values as a gather at the positions that sort them.
core::Graph sort_by_positions(const core::Graph& graph);

// checkpoint/, which also has the pass in checkpoint.h

/// Chooses which values a loop saves for its gradient, and which the gradient recomputes. It saves
/// the fewest bytes, or with `prefer_speed` more of them if that is notably faster.
core::Graph choose_residuals(const core::Graph& graph, bool prefer_speed);

/// Where a gradient's loop reads a function of the ys of its forward loop, and those are much
/// larger than its state, computes that function at each step from ys that are on the tape.
core::Graph put_outputs_on_tape(const core::Graph& source);

// placement/

/// Computes a producer at its readers wherever that takes less time than storing it, and turns
/// writes to windows into reads wherever that does. The result needs simplifying.
core::Graph place_producers(const core::Graph& graph);

/// Whether a node is a little integer arithmetic on positions and single numbers.
bool follows_from_positions(const core::Graph& graph, const core::Node& node);

/// Gives each reader of such a node a copy of its own.
core::Graph copy_positions(const core::Graph& source);

/// Recomputes large values where they are read, so that they need not be materialised. `unwanted`
/// marks those values by their origins. The result needs simplifying.
core::Graph rematerialise(const core::Graph& graph, const std::vector<bool>& unwanted,
                          const Strategy& strategy);

/// Where only a part of an unwanted running sum or of a scan's ys is read, reads all of it under a
/// mask.
core::Graph widen_reads(const core::Graph& source, const std::vector<bool>& unwanted);

/// Moves the producers of unwanted values into the loops that close over them, and the readers of
/// unwanted sums into the loops that add them up. No move adds more than `most_work`.
core::Graph move_into_loops(const core::Graph& graph, const std::vector<bool>& unwanted,
                            const Strategy& strategy, double most_work);

// tiling/, which uses halos/

/// Replaces the work on large arrays with TiledLoops, and each Scan with a TiledLoop of its steps.
core::Graph tile_graph(core::Graph graph, const Strategy& strategy, std::vector<Note>& notes);

/// The temporaries that a graph needs if it is not tiled.
std::size_t temporary_bytes(const core::Graph& graph, const Strategy& strategy);

/// A Scan as a loop over its steps. If its state is small it becomes a loop over blocks of steps,
/// so that the work which does not depend on the carry is vectorised. The bodies are not yet tiled.
core::Tiling steps_of(const core::Graph& graph, const core::Node& scan, const Strategy& strategy);

// fusion/

/// The pass "fuse". It turns a tiled graph into the plan's main block, and sets the bytes of the
/// plan's results.
void lower_plan(const core::Graph& graph, const Signature& signature, const Strategy& strategy,
                Plan& plan);

/// Runs `fuse`, `order` and `reuse` on a graph, and then on the body of each loop in it.
Block lower_block(const core::Graph& graph, Signature signature, const Strategy& strategy);

/// Groups nodes into kernels, and gives a buffer to each value that passes between kernels. The
/// results that are marked as `staged` are computed in temporaries, and committed at the end.
Block fuse(const core::Graph& graph, const Signature& signature, const std::vector<bool>& staged,
           std::size_t scratch_limit);

// buffers/

/// Orders the steps so that little memory is live at once, and sets the buffers' lifetimes.
void order(Block& block, const Signature& signature);

/// Lets buffers take over the memory of buffers that die. Returns the results that would overwrite
/// an input too early. If there are any, the block must be fused again with those results staged.
std::vector<int> reuse(Block& block, const Signature& signature, bool prefer_speed);

/// Which loops get the workers, from the fastest choice to the smallest.
enum class WorkerPolicy : std::uint8_t {
  queued,   ///< The outermost loops, with a queue that lets one worker get ahead of the others.
  outward,  ///< The outermost loops.
  inward,   ///< The innermost loops, where each worker needs less memory.
};

/// Shares the workers among the loops, and gives each temporary an offset in its block's arena. On
/// a GPU the workers are thread blocks, and the first policy also keeps small temporaries apart, so
/// that independent steps can run at once.
void assign_buffers(Plan& plan, int workers, WorkerPolicy policy = WorkerPolicy::outward);

/// The same for one block on the CPU.
void assign_buffers(Block& block, int workers, WorkerPolicy policy = WorkerPolicy::outward);

}  // namespace weir::scheduler

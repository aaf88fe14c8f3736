// The transformations of a traced program: forward mode, batching, partial evaluation and
// transposition. Each replays the program in the active trace. A loop's rules apply the same
// transformation to its body.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/base/hash_map.h"
#include "ops/trace/trace.h"

namespace weir::ops {

/// Forward mode. Returns the results, followed by their tangents. A tangent without a value,
/// whether given or returned, is zero.
Leaves push_forward(const core::Program& program, const Leaves& inputs, const Leaves& tangents);

/// Batching. The mapped inputs have a leading batch axis of this size, and so does each result that
/// depends on one of them.
Leaves batch_program(const core::Program& program, const Leaves& inputs,
                     const std::vector<bool>& mapped, std::int64_t size);

/// Applies f to each batch element. Arguments and results without a value stay so. Every other
/// result has the batch axis, even if it depends on no mapped argument.
Leaves for_batch(const detail::FlatFunction& f, const Leaves& arguments,
                 const std::vector<bool>& mapped, std::int64_t size);

/// The result of partial evaluation: the values of the nodes that depend only on known inputs. An
/// unknown input or node is an Array without a value.
struct Known {
  Leaves values;

  /// For each loop, its known carries at the start of each step, stacked. For a loop whose number
  /// of steps is not fixed, only that number is kept.
  core::HashMap<core::NodeId, Leaves> tapes;
};
Known evaluate_known(const core::Program& program, const Leaves& inputs);

/// Whether the cotangents of a program's inputs must keep their structural zeros.
enum class Zeros : std::uint8_t {
  structural,  ///< They must, because they will be propagated further back.
  /// They need not, because they are the final gradient. Sums then start from +0, which saves
  /// converting their zeros afterwards.
  any,
};

/// Transposition. Runs the unknown part of the program, which must be linear, backwards from the
/// cotangents of the results. Adds the inputs' cotangents to `totals` and returns those. The totals
/// may have wider types than the inputs.
Leaves transpose(const core::Program& program, const Known& known, const Leaves& cotangents,
                 Leaves totals, Zeros zeros = Zeros::structural);

/// Records `work` as a recomputation, without its checks and callbacks.
template <class Work>
auto as_recomputation(const Work& work) {
  const bool before = std::exchange(Trace::active().repeats, true);
  auto result = work();
  Trace::active().repeats = before;
  return result;
}

/// Inlines a program in the active trace, and returns its results.
Leaves call_program(const core::Program& program, const Leaves& inputs);

/// Checks that tangents or cotangents have the types of `like`, and converts weak ones to those.
Leaves matching(Leaves given, const Leaves& like, const char* what);

/// Throws the error for a custom derivative rule that is not linear, and so cannot be transposed.
[[noreturn]] void not_linear();

/// Records a loop whose body takes the carries and then the xs. The body and the loop both return
/// the carries and then the ys.
Leaves scan(const detail::FlatFunction& body, const Leaves& init, const Leaves& xs,
            const core::Steps& steps);

/// Converts a boolean scalar to a loop's control: the first carry of a loop whose number of steps
/// is not fixed, which runs while that carry is positive. For any other array, throws a TypeError
/// that calls it `what`.
Array as_control(const Array& condition, const char* what);

/// Records `if (condition) values = body(values)`.
Leaves when(const Array& condition, const Leaves& values, const detail::FlatFunction& body);

// The rules of Scan (see ops/primitives/scan.cc). Each list has an entry for each of the loop's
// operands, or for each of its results.
Leaves scan_forward(const core::Scan& op, const Leaves& primals, const Leaves& tangents);
Leaves batch_scan(const core::Scan& op, const Leaves& operands, const std::vector<bool>& mapped,
                  std::int64_t size);
Leaves scan_known(const core::Scan& op, const Leaves& operands, Leaves& tape);
Leaves transpose_scan(const core::Scan& op, const Leaves& operands, const Leaves& tape,
                      const Leaves& cotangents, const Leaves& running_totals);

/// transpose_scan(), as one node if its own gradient will be taken. `types` are the operands'.
Leaves scan_backward(const core::Scan& op, const Leaves& operands,
                     const std::vector<core::Type>& types, const Leaves& tape,
                     const Leaves& cotangents, const Leaves& running_totals);

/// Whether a loop is a branch whose body is cheap and harmless to run even where it is not taken.
bool can_mask(const core::Scan& op);

/// batch_scan() for such a branch. The body runs for all batch elements, and those that do not take
/// the branch keep their values.
Leaves batch_masked(const core::Scan& op, const Leaves& operands, const std::vector<bool>& mapped,
                    std::int64_t size);

}  // namespace weir::ops

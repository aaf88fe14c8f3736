// A GPU sorts only positions, so a sort of values reads them at those.
//
//   sort(x)   ->   x[..., argsort(x)]
#include <utility>

#include "core/graph/nesting.h"
#include "core/graph/rewriter.h"
#include "scheduler/passes.h"

namespace weir::scheduler {

core::Graph sort_by_positions(const core::Graph& graph) {
  using Routine = core::Library::Routine;
  core::Rewriter rewriter(graph);
  rewriter.rewrite_each([&](core::NodeId, core::Node node) {
    if (const auto* op = node.as<core::Library>(); op != nullptr && op->routine == Routine::sort) {
      node.operands.push_back(rewriter.add(
          {core::Library{Routine::argsort}, node.operands, {i64, node.type.shape}, node.origin}));
      core::Access access = core::identity_access(node.type.shape.rank());
      access.back() = {.index = 0};
      node.op = core::Gather{std::move(access)};
    }
    return rewriter.add(std::move(node));
  });
  return core::with_bodies(std::move(rewriter).finish(), sort_by_positions);
}

}  // namespace weir::scheduler

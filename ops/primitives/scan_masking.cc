// Batching a branch whose predicate differs between batch elements. The body runs for all elements,
// masked so that it has no effect where the branch is not taken: checks pass, and updates write
// back the values that are already there.
#include <algorithm>

#include "core/graph/nesting.h"
#include "ops/transforms/custom.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"

namespace weir::ops {
namespace {

using core::Fn;
using core::Node;
using core::NodeId;

Leaves masked_arm(const core::Scan& op, const Leaves& operands, const std::vector<bool>& mapped) {
  const core::Graph& graph = op.body->graph;
  std::vector<bool> updates_carry(graph.nodes.size());
  std::vector<bool> in_place(op.carries);
  for (int k = 0; k < op.carries; ++k) {
    const std::vector<NodeId> chain = update_chain(graph, graph.outputs[k]);
    const auto* parameter = graph[chain.back()].as<core::Parameter>();
    in_place[k] = parameter != nullptr && parameter->index == k;
    for (const NodeId id : chain) updates_carry[id] = updates_carry[id] || in_place[k];
  }
  const std::vector<bool> varies = dependents(graph, mapped);
  const Array taken = operands[0] > 0;
  Leaves values;
  replay(*op.body, operands, values, [&](NodeId id, const Node& node) {
    Leaves in = pick(values, node.operands);
    if (node.is<core::Scan>() || node.applies(Fn::check_index))
      in[0] = map(Fn::select, {taken, in[0], 0});
    if (node.applies(Fn::check)) in[0] = in[0] | ~taken;
    // In the gradient of a matrix product, zero times NaN is not zero.
    for (std::size_t k = 0; k < in.size() && node.is<core::Matmul>(); ++k) {
      if (varies[node.operands[k]]) in[k] = map(Fn::select, {taken, in[k], 0});
    }
    if (const auto* inner = node.as<core::Scan>()) {
      std::copy_n(scan_forward(*inner, in, Leaves(in.size())).begin(), inner->carries,
                  values.begin() + id + 1);
      return Array();
    }
    if (const auto* formula = node.as<core::Custom>()) {
      values[id + 1] = call_custom(*formula, in).front();
      return Array();
    }
    return updates_carry[id]
               ? scatter_if(taken, *node.as<core::Scatter>(), in[0], in[1], slice(in, 2))
               : emit(node.op, in, node.type);
  });
  Leaves results = pick(values, graph.outputs);
  for (int k = 0; k < op.carries; ++k) {
    if (!in_place[k]) results[k] = map(Fn::select, {taken, results[k], operands[k]});
  }
  return results;
}

}  // namespace

bool can_mask(const core::Scan& op) {
  const core::Graph& body = op.body->graph;
  const auto is_maskable = [](const Node& node) {
    if (const auto* custom = node.as<core::Custom>()) return custom->rules->is_formula;
    return node.is<core::Scan>() ? can_mask(*node.as<core::Scan>())
                                 : !node.is<core::Library, core::Fft, core::Host>();
  };
  return !op.is_fixed() && is_literal(body[body.outputs[0]], 0) && op.xs == 0 &&
         std::cmp_equal(op.carries, body.outputs.size()) &&
         std::all_of(body.nodes.begin(), body.nodes.end(), is_maskable);
}

Leaves batch_masked(const core::Scan& op, const Leaves& operands, const std::vector<bool>& mapped,
                    std::int64_t size) {
  return for_batch([&](const Leaves& element) { return masked_arm(op, element, mapped); }, operands,
                   mapped, size);
}

}  // namespace weir::ops

#include "scheduler/simplify/signed_zeros.h"

#include <algorithm>
#include <cmath>

namespace weir::scheduler {

using core::Fn;
using core::Node;
using core::NodeId;

bool SignedZeros::excludes_negative_zero(NodeId id) {
  while (std::ssize(known_) <= id) known_.push_back(decide(static_cast<NodeId>(known_.size())));
  return known_[id];
}

/// A carry is assumed to exclude -0 if its first value does, until the body shows otherwise.
SignedZeros::Marks SignedZeros::through_loop(const Node& loop) {
  const auto& scan = *loop.as<core::Scan>();
  const core::Graph& body = scan.body->graph;
  Marks marks;
  for (const NodeId operand : loop.operands)
    marks.inputs.push_back(excludes_negative_zero(operand));
  for (bool changed = true; changed;) {
    changed = false;
    SignedZeros inner(body, marks.inputs);
    marks.results.clear();
    for (std::size_t r = 0; r < body.outputs.size(); ++r) {
      const bool holds = inner.excludes_negative_zero(body.outputs[r]);
      // The ys of a loop that may stop early are arbitrary where it took no step.
      marks.results.push_back(holds && (scan.is_carry(r) ? marks.inputs[r] : scan.is_fixed()));
      if (!scan.is_carry(r) || holds || !marks.inputs[r]) continue;
      marks.inputs[r] = false;
      changed = true;
    }
  }
  return marks;
}

bool SignedZeros::decide(NodeId id) {
  const Node& node = graph_[id];
  if (node.is<core::Scan>()) {
    loop_results_[id] = through_loop(node).results;
    return false;
  }
  if (!is_floating(node.type.dtype)) return true;
  const auto of = [&](NodeId operand) -> bool { return known_[operand]; };
  const auto by_kind = core::Overloaded{
      [&](const core::Parameter& op) {
        return op.index < std::ssize(parameters_) && parameters_[op.index];
      },
      [&](const core::Literal& op) {
        const auto value = op.value.get<double>();
        return !op.arbitrary && (value != 0 || !std::signbit(value));
      },
      [&](const core::Map& op) { return decide(op.fn, node); },
      [&](const core::Scatter& op) {
        return of(node.operands[0]) && (op.adds() || of(node.operands[1]));
      },
      [&](const core::Concat&) { return std::ranges::all_of(node.operands, of); },
      [&](const core::Matmul& op) { return !op.absorbing || of(node.operands[0]); },
      [&](const core::Result& op) {
        const auto loop = loop_results_.find(node.operands[0]);
        return loop != loop_results_.end() && loop->second[op.index];
      },
      [&](const auto&) {
        return node.is<core::View, core::Reshape, core::Gather, core::Reduce, core::Cumsum>() &&
               of(node.operands[0]);
      }};
  return std::visit(by_kind, node.op);
}

bool SignedZeros::decide(Fn fn, const Node& node) const {
  const bool first = known_[node.operands.front()];
  const bool last = known_[node.operands.back()];
  const auto* constant = graph_[node.operands.back()].as<core::Literal>();
  switch (fn) {
    case Fn::abs:
    case Fn::exp:
    case Fn::sigmoid:
    case Fn::sigmoid_tail: return true;
    case Fn::copy:
    case Fn::convert:
    case Fn::upload:
    case Fn::subtract:
    case Fn::mul_zero_absorbing:
    case Fn::div_zero_absorbing: return first;
    case Fn::add: return first || last;
    case Fn::mul_tangents: return first && last;
    case Fn::zeros_from: return last;
    case Fn::select: return known_[node.operands[1]] && last;
    case Fn::multiply:
    case Fn::divide: return first && constant != nullptr && constant->value.get<double>() > 0;
    default: return false;
  }
}

}  // namespace weir::scheduler

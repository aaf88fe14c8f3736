#include "scheduler/halos/region.h"

#include <algorithm>
#include <cmath>

#include "core/graph/contract.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

using core::Fn;
using core::Node;
using core::NodeId;
using Kind = Reach::Kind;

/// The margin of a value that is right only at the true ends of the axis.
constexpr std::int64_t everywhere = max_elements;

core::Access* access_of(Node& node) {
  if (auto* view = std::get_if<core::View>(&node.op)) return &view->access;
  if (auto* gather = std::get_if<core::Gather>(&node.op)) return &gather->access;
  return &std::get<core::Scatter>(node.op).access;
}

/// A roll without the iotas that count its positions, which would have to be told from true ones.
Node without_counters(const core::Graph& graph, Node node) {
  if (const auto access = node.is<core::Gather>() ? fixed_access(graph, node) : std::nullopt) {
    node.op = core::Gather{*access};
    node.operands.resize(1);
  }
  return node;
}

bool compare(Fn fn, double a, double b) {
  return fn == Fn::less ? a < b : fn == Fn::less_equal ? a <= b : (a == b) == (fn == Fn::equal);
}

}  // namespace

void Margins::widen_to(const Margins& other) {
  before = std::max(before, other.before);
  after = std::max(after, other.after);
  depth = std::max(depth, other.depth);
}

/// Going in order keeps the recursion to the folded views between one node and the next.
void Region::add_nodes() {
  for (NodeId id = 0; id < source_.size() && is_valid_; ++id) {
    const Node& node = source_[id];
    if (is_folded_view(source_, node) || node.is<core::Parameter>()) continue;
    const Kind kind = reach_.kind(id);
    if (kind == Kind::along ? reach_.axis_of(id) >= 0 : kind == Kind::edge || is_closed_)
      (void)local({id, reach_.axis_of(id)});
  }
}

void Region::add_output(Window window) {
  const NodeId id = graph_.outputs.emplace_back(local(window));
  const Margins& own = locals_[id].margins;
  margins_.widen_to(window.second >= 0 ? own : Margins{0, 0, own.depth});
  is_valid_ = is_valid_ && 2 * std::max(margins_.before, margins_.after) < everywhere;
}

bool Region::is_edge_value(int output) const {
  return 2 * locals_[graph_.outputs[output]].margins.before >= everywhere;
}

NodeId Region::add(Node node, const Local& local) {
  if (local.axis >= 0) {
    shortest_ = std::min(shortest_, node.type.shape[local.axis]);
    longest_ = std::max(longest_, node.type.shape[local.axis]);
  }
  locals_.push_back(local);
  return graph_.add(std::move(node));
}

NodeId Region::input(Window window) {
  const Node& node = source_[window.first];
  const core::Parameter parameter{static_cast<int>(inputs_.size())};
  inputs_.push_back(window);
  const bool is_computed_inside =
      reach_.kind(window.first) != Kind::outside && !node.is<core::Parameter>();
  const bool has_other_axis =
      reach_.kind(window.first) == Kind::along && reach_.axis_of(window.first) != window.second;
  if (is_computed_inside || has_other_axis ||
      (is_closed_ && !node.is<core::Parameter, core::Iota>()))
    is_valid_ = false;
  return add({parameter, {}, node.type, node.origin}, {window.second});
}

NodeId Region::local(Window window) {
  if (const auto known = known_.find(window); known != known_.end()) return known->second;
  const auto [id, axis] = window;
  const Node& node = source_[id];
  const Kind kind = reach_.kind(id);
  std::optional<Footprint> print;
  if (kind == Kind::along && axis >= 0 && reach_.axis_of(id) == axis &&
      !node.is<core::Parameter>()) {
    print = reach_.footprint_of(id);
  } else if (kind != Kind::along && axis >= 0 && is_folded_view(source_, node)) {
    const auto* iota = node.as<core::Iota>();
    if (iota == nullptr || iota->steps[axis] == 0) print = footprint(source_, node, axis);
  }
  const bool is_copied =
      axis < 0 && !node.is<core::Parameter>() &&
      (kind == Kind::edge ||
       (kind == Kind::outside && (is_closed_ || node.is<core::Literal, core::Iota>())));
  const NodeId made = print ? along(id, *print) : is_copied ? without_axis(id) : input(window);
  return known_[window] = made;
}

NodeId Region::without_axis(NodeId id) {
  Node node = without_counters(source_, source_[id]);
  Local own;
  if (node.is<core::Literal>() && node.type.dtype == boolean) own.interior = !is_literal(node, 0);
  for (NodeId& operand : node.operands) {
    const int axis = reach_.kind(operand) == Kind::along ? reach_.axis_of(operand) : -1;
    const auto depth = axis >= 0 && &operand == node.operands.data()
                           ? depth_of_edge_read(source_, source_[id], axis)
                           : std::nullopt;
    operand = local({operand, depth ? axis : -1});
    own.margins.widen_to(locals_[operand].margins);
    if (!depth) continue;
    own.array_axis = axis;
    own.margins = {everywhere, everywhere, own.margins.depth + *depth};
    widest_step_ = std::max(widest_step_, *depth);
  }
  return add(std::move(node), own);
}

NodeId Region::along(NodeId id, const Footprint& print) {
  Node node = without_counters(source_, source_[id]);
  if (const auto test = test_of_position(node, print.result_axis)) return *test;
  const std::int64_t written = std::max(print.written_at_start, print.written_at_end);
  Local own{print.result_axis};
  own.margins = {print.written_at_start, print.written_at_end, written};
  if (node.is<core::Scatter>()) own.array_axis = own.axis;
  if (node.is<core::View, core::Gather>()) own.array_axis = print.operands[0].axis;
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    const auto [axis, shift] = print.operands[k];
    const NodeId source = node.operands[k];
    // A read of an edge may also be broadcast along the axis.
    const int own_axis =
        axis < 0 && k == 0 && reach_.kind(source) == Kind::along ? reach_.axis_of(source) : -1;
    const auto depth =
        own_axis >= 0 ? depth_of_edge_read(source_, source_[id], own_axis) : std::nullopt;
    node.operands[k] = local({source, depth ? own_axis : axis});
    Margins needed = locals_[node.operands[k]].margins;
    std::int64_t step = depth.value_or(written);
    if (depth) {
      own.array_axis = own_axis;
      needed.before = needed.after = everywhere;
    } else if (axis >= 0) {
      const std::int64_t longer = print.length - source_[source].type.shape[axis];
      needed.before -= shift;
      needed.after += shift + longer;
      step = std::max(std::abs(shift), std::abs(shift + longer));
    } else if (written > 0) {
      needed.before = needed.after = 0;
    }
    needed.depth += step;
    widest_step_ = std::max(widest_step_, step);
    own.margins.widen_to(needed);
  }
  use_tests(node, own);
  return add(std::move(node), own);
}

/// A comparison of the position with one near an end is a part of the program's structure, as the
/// window of an update is. A tile makes it at its own end.
std::optional<NodeId> Region::test_of_position(const Node& node, int axis) {
  const auto* map = node.as<core::Map>();
  if (map == nullptr || !is_comparison(map->fn)) return {};
  const bool iota_is_first = source_[node.operands[0]].is<core::Iota>();
  const Node& counter = source_[node.operands[iota_is_first ? 0 : 1]];
  const Node& bound = source_[node.operands[iota_is_first ? 1 : 0]];
  const auto* iota = counter.as<core::Iota>();
  if (iota == nullptr || !bound.is<core::Literal>() || iota->steps[axis] == 0 ||
      std::ranges::count(iota->steps, 0) + 1 < iota->steps.rank()) {
    return {};
  }
  const std::int64_t length = node.type.shape[axis];
  const auto step = static_cast<double>(iota->steps[axis]);
  const double from_start =
      bound.as<core::Literal>()->value.get<double>() - static_cast<double>(iota->start);
  const double turn = std::clamp(from_start / step, -1.0, static_cast<double>(length));
  const bool at_end = 2 * turn > static_cast<double>(length);
  const std::int64_t margin = at_end ? length - static_cast<std::int64_t>(std::ceil(turn))
                                     : static_cast<std::int64_t>(std::floor(turn)) + 1;
  if (!is_short(margin, length)) return {};

  const double middle = step * static_cast<double>(length) / 2;
  const Local own{.axis = axis,
                  .margins = {at_end ? 0 : margin, at_end ? margin : 0, margin},
                  .interior = iota_is_first ? compare(map->fn, middle, from_start)
                                            : compare(map->fn, from_start, middle)};
  widest_step_ = std::max(widest_step_, margin);
  Node test = node;
  test.operands[iota_is_first ? 0 : 1] = add(counter, {.axis = axis, .counts_from_end = at_end});
  test.operands[iota_is_first ? 1 : 0] = add(bound, {axis});
  return add(std::move(test), own);
}

/// Away from the ends, a choice by such a test needs only the arm that it takes there.
void Region::use_tests(const Node& node, Local& own) const {
  if (node.is<core::Literal>() && node.type.dtype == boolean) own.interior = !is_literal(node, 0);
  if (node.operands.empty()) return;
  const Local& first = locals_[node.operands.front()];
  const std::optional<bool> a = first.interior;
  const std::optional<bool> b = locals_[node.operands.back()].interior;
  if (!a) return;
  if (node.is<core::View>()) own.interior = a;
  if (b && node.applies(Fn::bit_and)) own.interior = *a && *b;
  if (b && node.applies(Fn::bit_or)) own.interior = *a || *b;
  if (b && node.applies(Fn::bit_xor)) own.interior = *a != *b;
  if (node.applies(Fn::select)) {
    own.margins = {first.margins.before, first.margins.after, own.margins.depth};
    own.margins.widen_to(locals_[node.operands[*a ? 1 : 2]].margins);
  }
}

core::Graph Region::shortened(std::int64_t by) const {
  core::Graph graph = graph_;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph.nodes[id];
    const Local& own = locals_[id];
    if (own.axis >= 0) node.type.shape[own.axis] -= by;
    if (own.counts_from_end) {
      auto& iota = std::get<core::Iota>(node.op);
      iota.start += by * iota.steps[own.axis];
    }
    if (own.array_axis < 0) continue;
    core::Coordinate& c = (*access_of(node))[own.array_axis];
    if (2 * c.start > graph_[node.operands[0]].type.shape[own.array_axis]) c.start -= by;
    if (c.period > 0) c.period -= by;
  }
  return graph;
}

}  // namespace weir::scheduler

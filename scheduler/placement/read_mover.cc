#include "scheduler/placement/read_mover.h"

#include <algorithm>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/key.h"

namespace weir::scheduler {
namespace {

using core::Access;
using core::Coordinate;
using core::Fn;
using core::Node;
using core::NodeId;

constexpr std::size_t most_parts = 8;
constexpr int deepest_read = 256;  // Bounds the recursion.

Coordinate indexed(Read& read, NodeId index) {
  read.indices.push_back(index);
  return {.index = static_cast<int>(read.indices.size()) - 1};
}

/// A coordinate that wraps at this period, unless it never has to.
Coordinate wrapped(Coordinate c, std::int64_t period, const Shape& space) {
  c.period = 0;
  if (period == 0 || stays_within(c, period, space)) return c;
  c.start = (c.start % period + period) % period;
  if (!stays_within(c, period, space)) c.period = period;
  return c;
}

/// The least and the greatest position of a coordinate that has no index term.
std::pair<std::int64_t, std::int64_t> ends_of(const Coordinate& c, const Shape& space) {
  if (c.period > 0) return {0, c.period - 1};
  return std::minmax({c.start, c.start + (c.axis < 0 ? 0 : c.step * (space[c.axis] - 1))});
}

/// The work for each element. Positions, and tests on them, mostly vanish from the interior's code.
double cost_of(const core::Graph& graph, const Node& node) {
  const auto* view = node.as<core::View>();
  const auto* gather = node.as<core::Gather>();
  if (view != nullptr || gather != nullptr) {
    if (graph[node.operands[0]].is<core::Literal, core::Iota>()) return 0;
    if (node.operands.size() > 1) return core::scalar_work;
    const Access& access = view != nullptr ? view->access : gather->access;
    const auto is_across = [&](const Coordinate& c) {
      return c.axis == node.type.shape.rank() - 1 && (&c != &access.back() || c.step != 1);
    };
    return access.empty() ? 0 : std::ranges::any_of(access, is_across) ? 3 : 1;
  }
  if (!node.is<core::Map>() || node.applies(Fn::copy)) return 0;
  const bool tests_position =
      graph[node.operands.front()].is<core::Iota>() || graph[node.operands.back()].is<core::Iota>();
  return tests_position ? 0.25 : info(node.as<core::Map>()->fn).cost;
}

}  // namespace

std::optional<Access> fixed_access(const core::Graph& graph, const Node& node) {
  if (const auto* view = node.as<core::View>()) return view->access;
  if (!node.is<core::Gather>()) return std::nullopt;
  Access access = node.as<core::Gather>()->access;
  for (Coordinate& c : access) {
    if (c.index < 0) continue;
    const auto* iota = graph[node.operands[1 + std::exchange(c.index, -1)]].as<core::Iota>();
    if (iota == nullptr || c.axis >= 0) return std::nullopt;
    c.start += iota->start;
    for (int axis = 0; axis < iota->steps.rank(); ++axis) {
      if (iota->steps[axis] == 0) continue;
      if (std::exchange(c.axis, axis) >= 0) return std::nullopt;
      c.step = iota->steps[axis];
    }
  }
  return access;
}

bool is_window_write(const core::Graph& graph, const Node& node) {
  const auto* scatter = node.as<core::Scatter>();
  if (scatter == nullptr) return node.is<core::Concat>() && node.operands.size() <= most_parts;
  Shape rest = graph[node.operands[1]].type.shape;  // The axes that no coordinate has walked yet.
  for (const Coordinate& c : scatter->access) {
    if (c.index >= 0) return false;
    // Of a diagonal's coordinates the first walks the axis, and the others must agree with it.
    if (c.axis >= 0 && std::abs(c.step) != 1) return false;
    if (c.axis >= 0) rest[c.axis] = 1;
  }
  return rest.elements() == 1;
}

NodeId ReadMover::add(Node node) {
  allowance -= cost_of(new_, node) * static_cast<double>(node.type.shape.elements());
  return new_.add(std::move(node));
}

NodeId ReadMover::add(core::Op op, const core::Operands& operands, DType dtype,
                      const Shape& shape) {
  return add({std::move(op), operands, {dtype, shape}, origin});
}

NodeId ReadMover::map(Fn fn, const core::Operands& operands) {
  const core::Type type = new_[operands.back()].type;
  return add(core::Map{fn}, operands, is_comparison(fn) ? boolean : type.dtype, type.shape);
}

NodeId ReadMover::integer(std::int64_t value, const Shape& space) {
  return add(core::Literal{core::Scalar::of(value)}, {}, i64, space);
}

void ReadMover::undo(NodeId size) {
  for (; !history_.empty() && history_.back().first > size; history_.pop_back())
    known_[history_.back().second] = -1;
  new_.nodes.erase(new_.nodes.begin() + size, new_.nodes.end());
}

/// start + step * the position that a read has along one axis of its array.
NodeId ReadMover::position(const Read& read, int axis, std::int64_t start, std::int64_t step) {
  const Coordinate& c = read.access[axis];
  const bool is_plain = c.period == 0 && c.index < 0;
  core::Iota iota{core::zero_strides(read.space.rank()),
                  is_plain ? start + step * c.start : c.start};
  if (c.axis >= 0) iota.steps[c.axis] = is_plain ? step * c.step : c.step;
  NodeId own = add(iota, {}, i64, read.space);
  if (is_plain) return own;
  if (c.index >= 0) own = map(Fn::add, {own, read.indices[c.index]});
  if (c.period > 0) own = map(Fn::wrap, {own, integer(c.period, read.space)});
  return map(Fn::add,
             {integer(start, read.space), map(Fn::multiply, {own, integer(step, read.space)})});
}

Node ReadMover::reading(NodeId id, const Read& read) const {
  Node node{core::View{read.access}, {rewriter_[id]}, {old_[id].type.dtype, read.space}, origin};
  if (is_indirect(read.access)) {
    node.op = core::Gather{read.access};
    for (Coordinate& c : std::get<core::Gather>(node.op).access) {
      if (c.index < 0) continue;
      node.operands.push_back(read.indices[c.index]);
      c.index = static_cast<int>(node.operands.size()) - 2;
    }
  }
  return node;
}

ReadMover::Made ReadMover::at(NodeId id, const Read& read) {
  const Node& node = old_[id];
  Node named = reading(id, read);
  named.operands[0] = id;
  std::string key;
  append_key(key, named);
  if (const auto known = known_.find(key); known != known_.end() && known->second >= 0)
    return known->second;

  Read within = read;
  for (int axis = 0; axis < node.type.shape.rank(); ++axis) {
    Coordinate& c = within.access[axis];
    if (c.period == 0 && c.index < 0) c = wrapped(c, node.type.shape[axis], read.space);
  }
  Made made;
  if (is_at_hand_(id)) {
    made = add(reading(id, within));
  } else if (effect_of(node) == core::Effect::pure || within.access == read.access) {
    made = computed(id, read);
    if (made && effect_of(node) != core::Effect::pure) moved_checks.insert(node.origin);
  }
  if (!made || allowance < 0) return {};
  known_[key] = *made;
  history_.emplace_back(new_.size(), std::move(key));
  return made;
}

ReadMover::Made ReadMover::computed(NodeId id, const Read& read) {
  const Node& node = old_[id];
  if (allowance < 0 || depth_ == deepest_read) return {};
  const auto lanewise = [&]() -> Made {
    // The host cannot follow indices that are on the device, and a view would hide its memory.
    if (!node.is<core::Map>() || node.applies(Fn::upload)) return {};
    core::Operands operands;
    for (const NodeId operand : node.operands) {
      const Made made = at(operand, read);
      if (!made) return {};
      operands.push_back(*made);
    }
    return add({node.op, operands, {node.type.dtype, read.space}, node.origin});
  };
  ++depth_;
  const Made made = node.is<core::View, core::Gather>() ? through(node, read)
                    : is_window_write(old_, node)       ? written(node, read)
                                                        : lanewise();
  --depth_;
  return allowance < 0 ? Made() : made;
}

/// Composes the read with that of a view or a gather.
ReadMover::Made ReadMover::through(const Node& node, const Read& read) {
  Read inner{fixed_access(old_, node).value_or(Access()), {}, read.space};
  if (inner.access.empty() && node.is<core::Gather>())
    inner.access = node.as<core::Gather>()->access;
  const Shape& array = old_[node.operands[0]].type.shape;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const Coordinate c = inner.access[axis];
    const Coordinate by = c.axis >= 0 ? read.access[c.axis] : Coordinate{};
    // Two wraps are one if the first leaves the same remainder as the second.
    const bool is_whole_axis = c.period > 0 ? c.period == by.period : c.start == 0 && c.step == 1;
    const bool is_fixed = by.index < 0 && (by.period == 0 || (is_whole_axis && c.index < 0));
    NodeId index = -1;
    if (c.index >= 0) {
      const Made made = at(node.operands[1 + c.index], read);
      if (!made) return {};
      index = *made;
    }
    Coordinate& composed = inner.access[axis];
    if (is_fixed) {
      composed = {by.axis, c.start + c.step * by.start, c.step * by.step, -1,
                  std::max(c.period, by.period)};
      if (index >= 0) composed.index = indexed(inner, index).index;
      if (index < 0 && composed.period > 0)
        composed = wrapped(composed, composed.period, read.space);
    } else {
      const NodeId moved = position(read, c.axis, c.start, c.step);
      composed = indexed(inner, index >= 0 ? map(Fn::add, {index, moved}) : moved);
      composed.period = c.period;
    }
    // Where the read is past its array's ends, an index and a position may add up to anything.
    if (composed.index >= 0 && c.axis >= 0 && by.index < 0 &&
        !stays_within(by, node.type.shape[c.axis], read.space) && c.period == 0)
      return {};
  }
  return at(node.operands[0], inner);
}

ReadMover::Made ReadMover::written(const Node& node, const Read& read) {
  if (const auto* scatter = node.as<core::Scatter>())
    return overlay([&] { return at(node.operands[0], read); }, node, node.operands[1], *scatter,
                   read);
  // Each part lies over those before it, so the first needs no test.
  const int axis = node.as<core::Concat>()->axis;
  const auto parts = [&](const auto& self, std::size_t count, std::int64_t end) -> Made {
    if (count == 0)
      return add(core::Literal{{node.type.dtype}, true}, {}, node.type.dtype, read.space);
    const NodeId part = node.operands[count - 1];
    core::Scatter window{core::identity_access(node.type.shape.rank())};
    const std::int64_t start = window.access[axis].start = end - old_[part].type.shape[axis];
    const auto earlier = [&] { return self(self, count - 1, start); };
    return start == end ? earlier() : overlay(earlier, node, part, window, read);
  };
  return parts(parts, node.operands.size(), node.type.shape[axis]);
}

/// `base`, with the values that a write puts in a window of `node`, at the positions of a read.
ReadMover::Made ReadMover::overlay(absl::FunctionRef<Made()> base, const Node& node, NodeId values,
                                   const core::Scatter& write, const Read& read) {
  const Shape& shape = old_[values].type.shape;
  const Shape& array = node.type.shape;
  const auto window_of = [&](int axis) { return ends_of(write.access[axis], shape); };
  // What lies past the array's ends is never used, so it may count as inside or as outside.
  const auto reach_of = [&](int axis) {
    const Coordinate& by = read.access[axis];
    const auto [least, most] =
        by.index >= 0 ? std::pair(std::int64_t{0}, array[axis] - 1) : ends_of(by, read.space);
    return std::pair(std::max<std::int64_t>(least, 0), std::min(most, array[axis] - 1));
  };
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (reach_of(axis).second < window_of(axis).first ||
        reach_of(axis).first > window_of(axis).second)
      return base();
  }

  Read inner{Access(shape.size()), read.indices, read.space};
  std::vector<int> walked_by(shape.size(), -1);
  Made inside;
  const auto require = [&](NodeId test) {
    inside = inside ? map(Fn::bit_and, {*inside, test}) : test;
  };
  const auto offset = [&](int axis) {
    const Coordinate& c = write.access[axis];
    return position(read, axis, -c.start * c.step, c.step);
  };
  for (int axis = 0; axis < array.rank(); ++axis) {
    const Coordinate& c = write.access[axis];
    const Coordinate& by = read.access[axis];
    if (c.axis >= 0 && walked_by[c.axis] >= 0) {
      require(map(Fn::equal, {offset(walked_by[c.axis]), offset(axis)}));
      continue;
    }
    const auto [first, last] = window_of(axis);
    if (reach_of(axis).first < first)
      require(map(Fn::less_equal, {integer(0, read.space), position(read, axis, -first, 1)}));
    // Of a concatenation's parts, the later ones have already been tested for.
    if (reach_of(axis).second > last && !node.is<core::Concat>())
      require(map(Fn::less_equal, {position(read, axis, -last, 1), integer(0, read.space)}));
    if (c.axis < 0) continue;
    walked_by[c.axis] = axis;
    if (covers(c, array[axis], shape)) {
      inner.access[c.axis] = by;
    } else if (by.index < 0 && by.period == 0) {
      inner.access[c.axis] = {by.axis, (by.start - c.start) * c.step, by.step * c.step};
    } else {
      const NodeId above = map(Fn::maximum, {offset(axis), integer(0, read.space)});
      inner.access[c.axis] =
          indexed(inner, map(Fn::minimum, {above, integer(shape[c.axis] - 1, read.space)}));
    }
  }
  Made value = at(values, inner);
  if (!value || (!inside && !write.monoid)) return value;
  const Made before = base();
  if (!before) return {};
  if (write.monoid) value = map(combiner(*write.monoid), {*before, *value});
  return inside ? map(Fn::select, {*inside, *value, *before}) : value;
}

}  // namespace weir::scheduler

// Adding values into an array one at a time rounds after each, so a million reads of one f32
// element would have a gradient that is 1% off. A copy of the array in f64 would cure that, at a
// cost in proportion to the array. This rewrite takes time in proportion to the values instead:
//
//   table[indices] = 0, 1, 2, ...      Each element that is hit keeps the number of one value.
//   slot = table[indices]              So the values that meet in an element have the same slot.
//   sums[slot] += values               In f64.
//   base[indices] = base[indices] + sums[slot]
#include <algorithm>
#include <utility>

#include "scheduler/simplify/rules.h"

namespace weir::scheduler {
namespace {

using core::Access;
using core::Coordinate;
using core::Node;
using core::NodeId;

class ScatteredSums {
 public:
  ScatteredSums(const Rewriting& out, const Node& scatter)
      : out_(out),
        scatter_(scatter),
        access_(scatter.as<core::Scatter>()->access),
        space_(out.graph[scatter.operands[1]].type.shape),
        indices_(scatter.operands.begin() + 2, scatter.operands.end()) {}

  /// The most values that can meet in one element.
  std::int64_t most_terms() const {
    Shape repeats = space_;
    for (const Coordinate& c : access_) {
      if (c.axis >= 0 && (c.index < 0 || !varies_along(out_.graph[indices_[c.index]], c.axis)))
        repeats[c.axis] = 1;
    }
    return repeats.elements();
  }

  NodeId rewritten() const {
    // The sums keep the axes of the values that stay apart, and have one more for the slots.
    Shape sums_shape;
    Access to_slot;
    Shape meeting = space_;
    for (int axis = 0; axis < space_.rank(); ++axis) {
      if (!stays_apart(axis)) continue;
      sums_shape.push_back(std::exchange(meeting[axis], 1));
      to_slot.push_back(Coordinate::along(axis));
    }
    sums_shape.push_back(meeting.elements());
    to_slot.push_back({.index = 0});

    const NodeId base = scatter_.operands[0];
    const DType dtype = scatter_.type.dtype;
    const core::Type wide{f64, space_};
    const core::Type sums_type{f64, sums_shape};
    const NodeId slot = is_few() ? slots_by_pairs() : slots(meeting);
    const NodeId blank = out_.literal(-0.0, sums_type);
    const NodeId sums =
        out_.add(core::Scatter{to_slot, core::Monoid::sum},
                 {blank, out_.converted(scatter_.operands[1], f64), slot}, sums_type);
    const NodeId added = out_.add(core::Gather{to_slot}, {sums, slot}, wide);
    const NodeId before = out_.add(core::Gather{access_}, with({base}, indices_), {dtype, space_});
    const NodeId after =
        out_.add(core::Map{core::Fn::add}, {out_.converted(before, f64), added}, wide);
    return out_.add(core::Scatter{access_}, with({base, out_.converted(after, dtype)}, indices_),
                    scatter_.type);
  }

 private:
  static core::Operands with(core::Operands first, const core::Operands& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
  }

  /// Whether values at different positions along an axis always go to different elements.
  bool stays_apart(int axis) const {
    return std::ranges::any_of(access_,
                               [&](const Coordinate& c) { return c.axis == axis && c.index < 0; });
  }

  /// Whether comparing each value's position with each other's is less than a table takes.
  bool is_few() const {
    return space_.rank() == 1 && std::ranges::count(access_, 0, &Coordinate::axis) == 0 &&
           space_[0] <= 512 && 8 * space_[0] * space_[0] <= scatter_.type.shape.elements();
  }

  /// For each value, the number of the last one that has the same position.
  NodeId slots_by_pairs() const {
    const core::Type pairs{i64, {space_[0], space_[0]}};
    NodeId last = out_.add(core::Iota{{0, 1}}, {}, pairs);
    for (const NodeId index : indices_) {
      const NodeId own = out_.add(core::View{{Coordinate::along(0)}}, {index}, pairs);
      const NodeId other = out_.add(core::View{{Coordinate::along(1)}}, {index}, pairs);
      const NodeId meets =
          out_.add(core::Map{core::Fn::equal}, {own, other}, {boolean, pairs.shape});
      last = out_.add(core::Map{core::Fn::select}, {meets, last, out_.literal(0, pairs)}, pairs);
    }
    return out_.add(core::Reduce{core::Monoid::max, 2}, {last}, {i64, space_});
  }

  /// For each value, the number of one of those that it meets, counted over the axes of `meeting`.
  /// The table leaves out the axes along which whole rows are added, as in x[rows] += values.
  NodeId slots(const Shape& meeting) const {
    Shape space = space_;
    Access same_position = core::identity_access(space_.rank());
    for (int axis = 0; axis < space_.rank(); ++axis) {
      const auto varies = [&](NodeId index) { return varies_along(out_.graph[index], axis); };
      if (!stays_apart(axis) || std::ranges::any_of(indices_, varies)) continue;
      space[axis] = 1;
      same_position[axis] = {};
    }
    core::Type table_type{std::in_range<std::int32_t>(meeting.elements()) ? i32 : i64,
                          scatter_.type.shape};
    Access access = access_;
    for (int axis = 0; axis < table_type.shape.rank(); ++axis) {
      const Coordinate& c = access_[axis];
      if (c.index >= 0 || (c.axis >= 0 && space[c.axis] > 1)) continue;
      table_type.shape[axis] = 1;
      access[axis] = {};
    }
    core::Operands indices = indices_;
    for (NodeId& index : indices)
      index = out_.add(core::View{same_position}, {index}, {i64, space});

    const core::Iota counting{core::normalised(core::dense_strides(meeting), meeting)};
    const NodeId numbers = out_.converted(out_.add(counting, {}, {i64, space}), table_type.dtype);
    const NodeId blank = out_.add(core::Literal{{table_type.dtype}, true}, {}, table_type);
    const NodeId table =
        out_.add(core::Scatter{access}, with({blank, numbers}, indices), table_type);
    const NodeId slot =
        out_.add(core::Gather{access}, with({table}, indices), {table_type.dtype, space});
    return out_.add(core::View{same_position}, {out_.converted(slot, i64)}, {i64, space_});
  }

  const Rewriting& out_;
  const Node& scatter_;
  Access access_;
  Shape space_;  // Of the values.
  core::Operands indices_;
};

}  // namespace

Rewrite widen_scattered_sums(const Rewriting& out, const Node& node) {
  if (!node.as<core::Scatter>()->adds() || !is_floating(node.type.dtype)) return {};
  const ScatteredSums sums(out, node);
  const DType dtype = node.type.dtype;
  return core::type_of_sum(dtype, sums.most_terms()) == dtype ? Rewrite() : sums.rewritten();
}

}  // namespace weir::scheduler

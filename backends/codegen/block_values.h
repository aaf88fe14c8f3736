// Computes a kernel's values at the points of one block, and reads and writes memory for it.
#pragma once

#include <optional>
#include <vector>

#include "backends/codegen/index.h"
#include "backends/codegen/loop_nest.h"
#include "backends/codegen/step_writer.h"

namespace weir::codegen {

class BlockValues {
 public:
  BlockValues(const scheduler::Kernel& kernel, const LoopNest& nest, const StepWriter& writer);

  /// Where the current block is. Along an axis whose loops are not all open, this covers the rest.
  struct Box {
    std::vector<Index> origin;
    Shape extents;
    Value innermost_counter = 0;
  };
  Box box;

  IndexWriter& indices() { return indices_; }
  AxisSet axes(scheduler::ValueId id) const { return id == scheduler::no_value ? 0 : axes_[id]; }

  /// A value is computed when it is first asked for. It is a scalar if it is the same in all lanes.
  Value value(scheduler::ValueId id);

  /// Computes the values that do not vary along these axes.
  void compute_invariants(AxisSet varying);

  /// Computes the values in order, and calls `visit` after each. A value with one reader waits
  /// for that reader, so that few are live at once.
  void compute_all(absl::FunctionRef<void(scheduler::ValueId)> visit);

  /// Computes the wrapped and checked indices as if no boundary lay within the block. Returns the
  /// condition under which that is wrong.
  Value assume_no_boundary();

  /// Calls `write`, and then forgets the values that it has computed.
  void in_scope(absl::FunctionRef<void()> write);

  /// The place of each lane in a buffer, which is an Index unless the offset is a vector.
  struct Places {
    Index index;
    Value vector = no_value;
  };
  Places places(const scheduler::Ref& ref, scheduler::ValueId offset);

  /// Each lane's distance from the first under these strides, in a block with these extents.
  Pattern distances(const core::Strides& strides, const Shape& extents) const;

  Value load(const scheduler::Ref& ref, Places from);

  /// The value is rounded to the stored type. A monoid needs places that are a vector.
  void store(const scheduler::Ref& ref, Places to, Value value,
             std::optional<core::Monoid> monoid = {});

 private:
  struct Known {
    Value value = no_value;
    std::optional<Index> index{};

    bool is_set() const { return value != no_value || index; }
  };

  const Known& compute(scheduler::ValueId id);
  Known define(const scheduler::Load& load, const scheduler::Value& value);
  Known define(const core::Scalar& scalar, const scheduler::Value& value);
  Known define(const scheduler::Position& position, const scheduler::Value& value);
  Known define(const scheduler::Apply& apply, const scheduler::Value& value);
  std::optional<Index> as_index(scheduler::ValueId id);
  std::optional<Index> as_index(const scheduler::Apply& apply);
  Index position(const core::Layout& layout) const;
  Address address(const scheduler::Ref& ref, Places& places);

  const scheduler::Kernel& kernel_;
  const LoopNest& nest_;
  const StepWriter& writer_;
  Builder& builder_;
  IndexWriter indices_;
  std::vector<AxisSet> axes_;
  std::vector<bool> waits_;
  std::vector<scheduler::ValueId> bounds_;  // The wraps and checks of sums of positions.
  std::vector<Known> computed_;
  std::vector<scheduler::ValueId> history_;
  Value* irregular_ = nullptr;
};

}  // namespace weir::codegen

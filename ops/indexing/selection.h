// What a list of indices selects, by NumPy's rules: the access that a gather or a scatter makes.
#pragma once

#include <cstdint>

#include "ops/trace/trace.h"
#include "weir/indexing.h"

namespace weir::ops {

struct Selection {
  Shape shape;
  core::Access access;

  /// The index arrays, which are in range, and broadcast together to the shape `picked`. Its axes
  /// start at `first_picked` in `shape`.
  Leaves indices;
  Shape picked;
  int first_picked = 0;

  /// Under OutOfRange::fill, a mask of the positions at which all the original indices were in
  /// range. It has no value if all are known to be in range.
  Array in_range;

  /// Broadcasts an array from the shape `picked` to the shape of the whole selection.
  Array spread(const Array& picks) const;
  Leaves spread_indices() const;

  /// Broadcasts the values of an update to the selection. They may have extra leading axes of
  /// size 1.
  Array spread_values(const Array& values) const;
};

/// With `run_time`, integer indices become arguments of the program, so that one plan serves all
/// their values.
Selection select(const core::Type& type, const Indices& given, const IndexOptions& options,
                 bool run_time);

/// Throws a TypeError unless the indices are integers.
void check_indices(const Array& indices);

}  // namespace weir::ops

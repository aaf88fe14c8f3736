// Integers that differ between a block's lanes only by amounts that are known when compiling. An
// access at such an index needs no gather. Loop counters have known ranges, so the test at a
// boundary can often be left out.
#pragma once

#include <map>
#include <optional>

#include "backends/codegen/expansions.h"

namespace weir::codegen {

/// The sum of some scalars times their coefficients, plus an offset for each lane.
struct Index {
  std::map<Value, std::int64_t> terms{};
  Pattern offsets{0};  ///< A single offset stands for all the lanes.

  bool is_uniform() const { return offsets.size() == 1; }
  std::optional<std::int64_t> constant() const;

  /// Adds a multiple of another index. Overflow wraps around.
  Index& add(const Index& other, std::int64_t times = 1);
};

class IndexWriter {
 public:
  IndexWriter(Builder& builder, Expander& expander) : builder_(builder), expander_(expander) {}

  Index of(Value scalar) const;
  Index of_counter(Value counter, std::int64_t first, std::int64_t last);

  /// A scalar if the index is uniform, and otherwise a vector.
  Value value_of(const Index& index);

  /// The result of `wrap` or of `check_index`, if that is an Index too. With `irregular`, this
  /// assumes that no boundary lies between the lanes, and makes `irregular` true where one does.
  std::optional<Index> bounded(core::Fn fn, Index index, std::int64_t size, Value* irregular);

  /// The outcome of a comparison, if it is known and is the same in every lane.
  std::optional<bool> outcome(core::Fn comparison, const Index& a, const Index& b) const;

  /// The address of the element at the index of the first lane. Terms that are older than the
  /// value `loop` go into the base, which is then computed before that loop.
  Address address(Address start, const Index& index, Value loop);

 private:
  struct Range {
    double least;
    double most;
  };

  std::optional<Range> range_of(const Index& index) const;
  Value sum(auto first, auto last, std::int64_t scale);

  Builder& builder_;
  Expander& expander_;
  std::map<Value, Range> counters_;
};

}  // namespace weir::codegen

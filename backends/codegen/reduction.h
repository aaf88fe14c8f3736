// Combines the lanes that go to the same place, within one block or over many.
#pragma once

#include <vector>

#include "backends/codegen/expansions.h"

namespace weir::codegen {

class Reduction {
 public:
  /// `places` has an entry for each lane of a block, which is equal for lanes that are combined.
  Reduction(Builder& builder, Expander& expander, core::Monoid monoid, DType type,
            const Pattern& places);

  /// Call this before a loop that takes terms, and carry the state through that loop. About `lanes`
  /// partial results are kept side by side, so that an addition need not wait for the last.
  void prepare_for_loop(int lanes, DType terms);
  std::vector<Value>& state() { return state_; }

  /// A block may have more or fewer terms than the first, but has the same places. The terms have
  /// the reduction's type, except that those of a logsumexp may be f32.
  void take(Value terms, const Pattern& places);

  /// The distinct places, and a vector with the result for each.
  const Pattern& places() const { return distinct_; }
  Value finish();

 private:
  /// What each lane of a vector holds: the term of some rank, for the place of some number.
  struct Arrangement {
    struct Term {
      int place;
      int rank;
    };

    std::vector<Term> lanes;
    int ranks = 0;

    Arrangement first_ranks(int count) const;
  };

  Arrangement arrangement_of(const Pattern& places) const;
  Value rearranged(core::Monoid monoid, Value x, const Arrangement& from, const Arrangement& to,
                   int first_rank);
  Value folded(core::Monoid monoid, Value x, Arrangement arrangement);
  Value spread(Value results, const Arrangement& over);
  void take_exponentials(Value terms, const Arrangement& arrangement);

  Builder& builder_;
  Expander& expander_;
  core::Monoid monoid_;
  DType type_;
  Pattern distinct_;
  Arrangement held_;

  /// The partial results. A logsumexp has instead, for each place, its greatest term, the number of
  /// terms that equal that, and the sum of the others' exponentials relative to it. Adding the ones
  /// to that sum would round away the small terms in log(1 + 1e-20).
  std::vector<Value> state_;
};

}  // namespace weir::codegen

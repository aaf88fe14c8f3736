#include "backends/codegen/reduction.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/base/hash_map.h"

namespace weir::codegen {
namespace {

using core::Fn;
using core::Monoid;

}  // namespace

Reduction::Reduction(Builder& builder, Expander& expander, Monoid monoid, DType type,
                     const Pattern& places)
    : builder_(builder), expander_(expander), monoid_(monoid), type_(type) {
  core::HashSet<std::int64_t> seen;
  for (const std::int64_t place : places) {
    if (!seen.contains(place)) distinct_.push_back(place);
    seen.insert(place);
  }
  held_ = arrangement_of(places);
}

Reduction::Arrangement Reduction::arrangement_of(const Pattern& places) const {
  core::HashMap<std::int64_t, Arrangement::Term> next;
  for (const std::int64_t place : distinct_)
    next.try_emplace(place, Arrangement::Term{static_cast<int>(next.size()), 0});
  Arrangement arrangement;
  for (const std::int64_t place : places) {
    Arrangement::Term& term = next[place];
    arrangement.lanes.push_back(term);
    arrangement.ranks = std::max(arrangement.ranks, ++term.rank);
  }
  return arrangement;
}

Reduction::Arrangement Reduction::Arrangement::first_ranks(int count) const {
  Arrangement first{lanes, std::min(count, ranks)};
  std::erase_if(first.lanes, [&](Term term) { return term.rank >= count; });
  return first;
}

/// The terms from `first_rank` on, in another arrangement. The identity stands for missing ones.
Value Reduction::rearranged(Monoid monoid, Value x, const Arrangement& from, const Arrangement& to,
                            int first_rank) {
  const std::size_t count = distinct_.size();
  Pattern lane_of(count * (first_rank + std::max(from.ranks, to.ranks)), builder_.lanes(x));
  for (int lane = 0; const auto [place, rank] : from.lanes) lane_of[rank * count + place] = lane++;
  Pattern pattern;
  for (const auto [place, rank] : to.lanes)
    pattern.push_back(lane_of[(first_rank + rank) * count + place]);
  const Value neutral = builder_.constant(identity(monoid, builder_.type(x)));
  return builder_.shuffle(x, builder_.broadcast(neutral, 1), pattern);
}

/// Combines halves, until one lane is left for each place.
Value Reduction::folded(Monoid monoid, Value x, Arrangement arrangement) {
  while (arrangement.ranks > 1) {
    const Arrangement half =
        arrangement.first_ranks(static_cast<int>(std::bit_ceil(unsigned(arrangement.ranks)) / 2));
    const Value low = rearranged(monoid, x, arrangement, half, 0);
    x = expander_.apply(combiner(monoid), low,
                        rearranged(monoid, x, arrangement, half, half.ranks));
    arrangement = half;
  }
  return x;
}

Value Reduction::spread(Value results, const Arrangement& over) {
  Pattern pattern;
  for (const auto [place, rank] : over.lanes) pattern.push_back(place);
  return builder_.shuffle(results, results, pattern);
}

void Reduction::prepare_for_loop(int lanes, DType terms) {
  const auto count = static_cast<int>(distinct_.size());
  const auto filled = [&](const core::Scalar& value, int size) {
    return builder_.broadcast(builder_.constant(value), size);
  };
  if (monoid_ == Monoid::logsumexp) {
    // Terms of -inf are below this start, and so add nothing.
    const core::Scalar lowest = terms == f32
                                    ? core::Scalar::of(std::numeric_limits<float>::lowest())
                                    : core::Scalar::of(std::numeric_limits<double>::lowest());
    state_ = {filled(lowest, count), filled({f64}, count), filled({f64}, count)};
    return;
  }
  // Terms that lie side by side stay so, since bringing places together takes shuffles.
  const bool are_adjacent = held_.ranks > 1 && held_.lanes[1].place == 0;
  held_ = held_.first_ranks(std::max(lanes / count, are_adjacent ? std::min(lanes, 8) : 1));
  state_ = {filled(identity(monoid_, type_), static_cast<int>(held_.lanes.size()))};
}

void Reduction::take(Value terms, const Pattern& places) {
  const Arrangement arrangement = arrangement_of(places);
  terms = builder_.broadcast(terms, static_cast<int>(places.size()));
  if (state_.empty() && (monoid_ != Monoid::logsumexp || arrangement.ranks == 1)) {
    state_ = {expander_.convert(terms, type_)};
  } else if (monoid_ == Monoid::logsumexp) {
    take_exponentials(terms, arrangement);
  } else {
    for (int rank = 0; rank < arrangement.ranks; rank += held_.ranks) {
      state_[0] = expander_.apply(combiner(monoid_), state_[0],
                                  rearranged(monoid_, terms, arrangement, held_, rank));
    }
  }
}

/// A term that is NaN reaches the sum, or the greatest term.
void Reduction::take_exponentials(Value terms, const Arrangement& arrangement) {
  const auto op = [&](Op operation, Value a, Value b, Value c = no_value) {
    return builder_.apply(operation, a, b, c);
  };
  const Value zero = builder_.constant(core::Scalar{f64});
  const Value one = builder_.constant(core::Scalar::of(1.0));
  const auto reaches = [&](Value top) {
    return op(Op::less_equal, spread(top, arrangement), terms);
  };
  const auto count = [&](Value top) {
    return folded(Monoid::sum, op(Op::select, reaches(top), one, zero), arrangement);
  };
  if (state_.empty()) {
    const Value top = folded(Monoid::max, terms, arrangement);
    state_ = {top, count(top), zero};
  } else {
    builder_.open_branch(builder_.any(reaches(state_[0])), true);
    for (Value& part : state_) part = builder_.carry(part);
    const Value top =
        expander_.apply(Fn::maximum, state_[0], folded(Monoid::max, terms, arrangement));
    const Value stays = op(Op::equal, top, state_[0]);
    const Value scale = expander_.apply(
        Fn::exp, op(Op::subtract, builder_.convert(state_[0], f64), builder_.convert(top, f64)));
    const Value scaled = op(Op::multiply, op(Op::add, state_[2], state_[1]), scale);
    builder_.update(state_[0], top);
    builder_.update(state_[1], op(Op::add, op(Op::select, stays, state_[1], zero), count(top)));
    builder_.update(state_[2], op(Op::select, stays, state_[2], scaled));
    builder_.close_branch();
  }
  const Value lowest = builder_.constant(identity(Monoid::max, builder_.type(terms)));
  const Value power = op(Op::subtract, terms, spread(state_[0], arrangement));
  const Value others = expander_.apply(Fn::exp, op(Op::select, reaches(state_[0]), lowest, power));
  state_[2] =
      op(Op::add, state_[2], folded(Monoid::sum, builder_.convert(others, f64), arrangement));
}

Value Reduction::finish() {
  if (state_.size() == 1) return folded(monoid_, state_[0], held_);
  const Value more_ones =
      builder_.apply(Op::subtract, state_[1], builder_.constant(core::Scalar::of(1.0)));
  const Value excess = expander_.apply(Fn::log1p, builder_.apply(Op::add, more_ones, state_[2]));
  return expander_.convert(builder_.apply(Op::add, builder_.convert(state_[0], f64), excess),
                           type_);
}

}  // namespace weir::codegen

#include "backends/codegen/index.h"

#include <algorithm>
#include <cmath>

namespace weir::codegen {
namespace {

std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  return static_cast<std::int64_t>(Word(a) * Word(b) + Word(c));
}

}  // namespace

std::optional<std::int64_t> Index::constant() const {
  return terms.empty() && is_uniform() ? std::optional(offsets[0]) : std::nullopt;
}

Index& Index::add(const Index& other, std::int64_t times) {
  if (times == 0) return *this;
  for (const auto& [value, coefficient] : other.terms) {
    std::int64_t& own = terms[value];
    own = multiply_add(coefficient, times, own);
    if (own == 0) terms.erase(value);
  }
  if (is_uniform()) offsets.resize(other.offsets.size(), offsets[0]);
  for (std::size_t lane = 0; lane < offsets.size(); ++lane)
    offsets[lane] =
        multiply_add(other.offsets[other.is_uniform() ? 0 : lane], times, offsets[lane]);
  return *this;
}

Index IndexWriter::of(Value scalar) const {
  const std::optional<Word> bits = builder_.known(scalar);
  return bits ? Index{{}, {static_cast<std::int64_t>(*bits)}} : Index{{{scalar, 1}}};
}

Index IndexWriter::of_counter(Value counter, std::int64_t first, std::int64_t last) {
  counters_[counter] = {static_cast<double>(first), static_cast<double>(last)};
  return of(counter);
}

/// Older values come first, so the builder can hoist the sums of those from outer loops.
Value IndexWriter::sum(auto first, auto last, std::int64_t scale) {
  Value total = builder_.integer(0);
  for (; first != last; ++first) {
    const Value coefficient = builder_.integer(multiply_add(first->second, scale, 0));
    total = builder_.apply(Op::add, total, builder_.apply(Op::multiply, first->first, coefficient));
  }
  return total;
}

Value IndexWriter::value_of(const Index& index) {
  return builder_.apply(
      Op::add, sum(index.terms.begin(), index.terms.end(), 1),
      index.is_uniform() ? builder_.integer(index.offsets[0]) : builder_.integers(index.offsets));
}

/// Doubles hold every index exactly, and cannot overflow.
std::optional<IndexWriter::Range> IndexWriter::range_of(const Index& index) const {
  const auto [least, most] = std::ranges::minmax(index.offsets);
  Range range{static_cast<double>(least), static_cast<double>(most)};
  double magnitude = std::max(-range.least, range.most);
  for (const auto& [value, coefficient] : index.terms) {
    const auto counter = counters_.find(value);
    if (counter == counters_.end()) return std::nullopt;
    const auto [low, high] = std::minmax({counter->second.least * static_cast<double>(coefficient),
                                          counter->second.most * static_cast<double>(coefficient)});
    range = {range.least + low, range.most + high};
    magnitude += std::max(-low, high);
  }
  return magnitude < 0x1p52 ? std::optional(range) : std::nullopt;
}

std::optional<Index> IndexWriter::bounded(core::Fn fn, Index index, std::int64_t size,
                                          Value* irregular) {
  const bool wraps = fn == core::Fn::wrap;
  if (const std::optional<Range> range = range_of(index)) {
    const double first = std::floor(range->least / static_cast<double>(size));
    const double last = std::floor(range->most / static_cast<double>(size));
    const bool is_safe = wraps || (first >= -1 && last <= 0);
    if (is_safe && first == last) return index.add({{}, {size}}, -static_cast<std::int64_t>(first));
    if (is_safe && index.terms.empty()) {
      for (std::int64_t& offset : index.offsets) offset = (offset % size + size) % size;
      return index;
    }
  }
  const auto [least, most] = std::ranges::minmax(index.offsets);
  const Word span = Word(most) - Word(least);
  if (irregular == nullptr || index.is_uniform() || span >= Word(size)) return std::nullopt;
  const Value first =
      expander_.moved_into_range(value_of({index.terms, {least}}), builder_.integer(size), wraps);
  const Value room = builder_.integer(size - static_cast<std::int64_t>(span));
  *irregular = builder_.apply(Op::bit_or, *irregular, builder_.apply(Op::outside, first, room));
  index.terms.clear();
  return index.add({{}, {least}}, -1).add(of(first));
}

std::optional<bool> IndexWriter::outcome(core::Fn comparison, const Index& a,
                                         const Index& b) const {
  const std::optional<Range> left = range_of(a), right = range_of(b);
  if (!left || !right) return std::nullopt;
  const bool is_below = left->most<right->least, is_above = left->least> right->most;
  if (is_below || is_above)
    return comparison == core::Fn::not_equal || (comparison != core::Fn::equal && is_below);
  if (comparison == core::Fn::less && left->least == right->most) return false;
  if (comparison == core::Fn::less_equal && left->most == right->least) return true;
  return std::nullopt;
}

Address IndexWriter::address(Address start, const Index& index, Value loop) {
  const auto size = static_cast<std::int64_t>(size_of(start.stored));
  const Index all = Index{index.terms, {index.offsets[0]}}.add(of(start.index));
  const auto inner = all.terms.lower_bound(loop);
  return {builder_.apply(Op::add, start.base, sum(all.terms.begin(), inner, size)),
          multiply_add(all.offsets[0], size, start.bytes), sum(inner, all.terms.end(), 1),
          start.stored};
}

}  // namespace weir::codegen

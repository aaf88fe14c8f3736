// The maps between unconstrained numbers and each kind of support, with their Jacobians.
#include "weir/stats/support.h"

#include <cmath>

#include "stats/distributions/distribution_sited.h"
#include "stats/distributions/support_matrix.h"
#include "weir/type_info.h"

namespace weir::stats {
namespace {

using namespace sited;

/// The side that a bound closes. Its value is the sign of the infinity that leaves it open.
enum class Side : std::int8_t { low = -1, high = 1 };

double open_end(Side side) { return static_cast<int>(side) * infinity; }

struct Limit {
  Sited bound;
  Side side;
  bool may_be_open;  ///< Whether the bound may turn out to be infinite when the program runs.
};

std::optional<Limit> limit(const Array& bound, Side side, DType dtype, Site site) {
  if (!bound.has_value()) return std::nullopt;
  return Limit{as({bound, site}, dtype), side, !known(bound) && is_floating(bound.dtype())};
}

/// Values, and the log of each one's derivative with respect to its unconstrained number.
struct Mapped {
  Sited value;
  Sited log_derivative;
};

/// `closed` where the limit is finite, and elsewhere open().
template <class Open>
Sited unless_open(const Limit& end, In closed, const Open& open) {
  return end.may_be_open ? where(end.bound == open_end(end.side), open(), closed) : closed;
}

template <class Open>
Mapped unless_open(const Limit& end, const Mapped& closed, const Open& open) {
  if (!end.may_be_open) return closed;
  const Sited is_open = end.bound == open_end(end.side);
  const Mapped other = open();
  return {where(is_open, other.value, closed.value),
          where(is_open, other.log_derivative, closed.log_derivative)};
}

/// A logistic curve, measured from the nearer end so that neither tail loses digits.
Mapped between(In u, In low, In high) {
  const Sited lower_half = u < 0;
  const Sited depth = where(lower_half, u, -u);
  const Sited odds = exp(depth);
  const Sited width = high - low;
  const Sited gap = width * (odds / (1 + odds));
  return {where(lower_half, low + gap, high - gap), log(width) + (depth - 2 * log1p(odds))};
}

Mapped to_numbers(In u, const std::optional<Limit>& low, const std::optional<Limit>& high) {
  if (!low && !high) return {u, as({0.0, u.site}, u.array.dtype())};
  if (!low) {
    return unless_open(*high, Mapped{high->bound - exp(-u), -u},
                       [&] { return to_numbers(u, {}, {}); });
  }
  const auto without_low = [&] { return to_numbers(u, {}, high); };
  if (!high) return unless_open(*low, Mapped{low->bound + exp(u), u}, without_low);
  const Mapped closed = unless_open(*low, between(u, low->bound, high->bound), without_low);
  return unless_open(*high, closed, [&] { return to_numbers(u, low, {}); });
}

Sited from_numbers(In x, const std::optional<Limit>& low, const std::optional<Limit>& high) {
  if (!low && !high) return x;
  if (!low) return unless_open(*high, -log(high->bound - x), [&] { return x; });
  const auto without_low = [&] { return from_numbers(x, {}, high); };
  const Sited above = log(x - low->bound);
  if (!high) return unless_open(*low, above, without_low);
  const Sited closed = unless_open(*low, above - log(high->bound - x), without_low);
  return unless_open(*high, closed, [&] { return from_numbers(x, low, {}); });
}

Sited head(In x) { return x[{ellipsis, Slice{0, 1}}]; }
Sited tail(In x) { return x[{ellipsis, Slice{1}}]; }

/// The limit on a vector's first element.
std::optional<Limit> with_axis(std::optional<Limit> low) {
  if (low) low->bound = low->bound[{ellipsis, newaxis}];
  return low;
}

Constrained to_ordered(In u, const std::optional<Limit>& low) {
  const Mapped first = to_numbers(head(u), with_axis(low), {});
  return {cumsum(concat_last_axis(first.value, exp(tail(u))), -1),
          sum(first.log_derivative) + sum(tail(u))};
}

Sited from_ordered(In x, const std::optional<Limit>& low) {
  return concat_last_axis(from_numbers(head(x), with_axis(low), {}), log(diff(x, -1)));
}

/// For each step of stick-breaking, the logarithm of the number of pieces that come after it.
Sited log_pieces_left(std::int64_t breaks, In like) {
  return log(Sited{arange({breaks, like.site}, 0, -1, like.array.dtype()), like.site});
}

/// Stick-breaking: returns the logarithms of the pieces. Each piece is a fraction z of the length r
/// that remains, so its derivative in its own unconstrained number is z (1 - z) r. The factors 1 -
/// z multiply to the last piece, which makes the triangular Jacobian's determinant the product of
/// all the pieces.
Sited log_pieces_of(In u) {
  const Sited odds = u - log_pieces_left(u.shape()[-1], u);
  const Sited zero{zeros(joined(leading_axes(u.shape(), 1), {1}), u.array.dtype(), {}, u.site),
                   u.site};
  const Sited log_left = concat_last_axis(zero, cumsum(log_sigmoid(-odds), -1));
  return log_left + concat_last_axis(log_sigmoid(odds), zero);
}

Constrained to_simplex(In u) {
  const Sited log_pieces = log_pieces_of(u);
  return {exp(log_pieces), sum(log_pieces)};
}

/// log(1 - piece). For a piece that may round to 1, that is the log of the sum of the others.
Sited log_complements(In log_pieces) {
  const Sited pieces = exp(log_pieces);
  const Sited dominant = pieces > 0.75;
  const Sited log_others = logsumexp(where(dominant, -infinity, log_pieces), -1, keepdims);
  return where(dominant, log_others, log1p(-pieces));
}

Sited from_simplex(In x) {
  const Sited after = flip(cumsum(flip(tail(x), -1), -1), -1);
  return log(x[{ellipsis, Slice{none, -1}}]) - log(after) + log_pieces_left(x.shape()[-1] - 1, x);
}

std::string bound_text(const Array& bound) {
  if (const auto value = known(bound)) return message(*value);
  return bound.ndim() == 0 ? "a traced bound" : message("bounds of shape ", bound.shape());
}

Array unless_infinite(const Array& bound, Side side) {
  return known(bound) == open_end(side) ? Array() : bound;
}

void require_broadcast(const char* who, const Operand& low, const Operand& high) {
  if (!joint_shape({given(who, low).shape(), given(who, high).shape()})) {
    fail<ShapeError>(low.site(), who, "bounds of shapes ", low->shape(), " and ", high->shape(),
                     " do not broadcast.");
  }
}

}  // namespace

Support::Support(Kind kind, const Array& low, const Array& high)
    : kind_(kind),
      low_(unless_infinite(low, Side::low)),
      high_(unless_infinite(high, Side::high)) {}

Support Support::real() { return {}; }
Support Support::positive() { return greater_than(0.0); }
Support Support::real_vector() { return Support(Kind::vectors); }
Support Support::ordered() { return Support(Kind::ordered); }
Support Support::simplex() { return Support(Kind::simplex); }
Support Support::counts() { return Support(Kind::counts); }
Support Support::real_matrix() { return Support(Kind::matrices); }
Support Support::covariance() { return Support(Kind::covariance); }
Support Support::covariance_cholesky() { return Support(Kind::covariance_cholesky); }
Support Support::correlation() { return Support(Kind::correlation); }
Support Support::correlation_cholesky() { return Support(Kind::correlation_cholesky); }

Support Support::counts(const Operand& total) {
  return Support(Kind::counts, {}, given("counts", total));
}

Support Support::greater_than(const Operand& low) {
  return Support(Kind::numbers, given("greater_than", low));
}

Support Support::less_than(const Operand& high) {
  return Support(Kind::numbers, {}, given("less_than", high));
}

Support Support::interval(const Operand& low, const Operand& high) {
  require_broadcast("interval", low, high);
  const auto from = known(*low);
  const auto to = known(*high);
  if (from && to && !(*from < *to)) {
    fail<ValueError>(low.site(), "interval", "low is ", *from,
                     ", and must be below high, which is ", *to, ".");
  }
  return Support(Kind::numbers, *low, *high);
}

Support Support::integers(const Operand& low, const Operand& high) {
  require_broadcast("integers", low, high);
  return Support(Kind::integers, *low, *high);
}

Support Support::ordered(const Operand& low) {
  return Support(Kind::ordered, given("ordered", low));
}

void Support::require_axis(const char* operation, const Shape& shape, Site site) const {
  if (event_rank() == 1 && (shape.empty() || shape[-1] == 0)) {
    fail<ShapeError>(site, operation, describe(),
                     " need a last axis that is not empty, but the "
                     "shape is ",
                     shape, ".");
  }
  if (event_rank() < 2) return;
  const bool must_be_square = kind_ != Kind::matrices;
  if (shape.rank() < 2 || (must_be_square && (shape[-1] != shape[-2] || shape[-1] == 0))) {
    fail<ShapeError>(site, operation, describe(), " need two last axes",
                     must_be_square ? " of the same positive size" : "", ", but the shape is ",
                     shape, ".");
  }
}

void Support::require_map(const char* operation, const Shape& shape, Site site) const {
  if (is_discrete()) {
    fail<ValueError>(site, operation, describe(),
                     " are discrete, so no smooth map leads to them. "
                     "Observe such a value, or sum over it.");
  }
  require_axis(operation, shape, site);
  const Shape batch = leading_axes(shape, event_rank());
  for (const Array& bound : {low_, high_}) {
    if (bound.has_value() && joint_shape({bound.shape(), batch}) != batch) {
      fail<ShapeError>(site, operation, "bounds of shape ", bound.shape(), " do not broadcast to ",
                       batch, ".");
    }
  }
}

Array Support::contains(const Operand& x) const {
  const Site site = x.site();
  require_axis("contains", given("contains", x).shape(), site);
  const DType dtype = float_type({*x, low_, high_}, site);
  const Sited value = as({*x, site}, is_floating(x->dtype()) ? dtype : f64);
  if (const auto set = MatrixSet::of(*this)) return set->contains(value);
  Sited inside = isfinite(value);
  if (kind_ == Kind::matrices) return every(inside, Axes(-2, -1));
  if (kind_ == Kind::counts) {
    inside = every(inside & (value >= 0) & (floor(value) == value));
    return high_.has_value() ? inside & (sum(as(value, f64), -1) == high_) : inside;
  }
  if (event_rank() == 1) inside = every(inside);
  if (kind_ == Kind::integers) inside = inside & (floor(value) == value);
  if (kind_ == Kind::ordered) inside = inside & every(diff(value, -1) >= 0);
  if (kind_ == Kind::simplex) {
    const double tolerance = std::sqrt(finfo(dtype).eps);
    inside = inside & every(value >= 0) & (abs(sum(value, -1) - 1) <= tolerance);
  }
  const Sited first = event_rank() == 1 ? value[{ellipsis, 0}] : value;
  if (low_.has_value()) inside = inside & (first >= low_);
  if (high_.has_value()) inside = inside & (first <= high_);
  return inside;
}

Shape Support::free_shape(const Shape& shape, Site site) const {
  require_map("free_shape", shape, site);
  if (const auto set = MatrixSet::of(*this)) {
    return joined(leading_axes(shape, 2), {set->free_count(shape[-1])});
  }
  Shape free = shape;
  if (is_simplex()) --free[-1];
  return free;
}

Constrained Support::constrain(const Operand& free) const {
  const Site site = free.site();
  Shape shape = given("constrain", free).shape();
  if (MatrixSet::of(*this)) {
    const Placement placement = place(free);
    return {placement.value, placement.log_jacobian};
  }
  if (is_simplex() && !shape.empty()) ++shape[-1];
  require_map("constrain", shape, site);
  const DType dtype = float_type({*free, low_, high_}, site);
  const Sited u = as({*free, site}, dtype);
  const auto low = limit(low_, Side::low, dtype, site);
  if (kind_ == Kind::ordered) return to_ordered(u, low);
  if (kind_ == Kind::simplex) return to_simplex(u);
  const Mapped mapped = to_numbers(u, low, limit(high_, Side::high, dtype, site));
  return {mapped.value, sum(mapped.log_derivative)};
}

Placement Support::place(const Operand& free) const {
  const Site site = free.site();
  if (const auto set = MatrixSet::of(*this)) {
    return set->place(as({given("constrain", free), site}, float_type({*free}, site)));
  }
  const auto [value, log_jacobian] = constrain(free);
  const Sited u = as({*free, site}, value.dtype());
  if (is_simplex()) {
    const Sited log_pieces = log_pieces_of(u);
    return {value, log_jacobian, 0.0, 1.0, log_pieces, log_complements(log_pieces)};
  }
  const auto low = limit(low_, Side::low, value.dtype(), site);
  const auto high = limit(high_, Side::high, value.dtype(), site);
  if (low && kind_ == Kind::ordered) {
    return {value, log_jacobian, with_axis(low)->bound, {}, log_cumulative_sum(u), {}};
  }
  // `away` grows with the distance from one bound, and `other` is the opposite bound.
  const auto log_distance = [&](In away, const std::optional<Limit>& other) {
    if (!low || !high || !other) return away;
    return unless_open(*other, log(high->bound - low->bound) + log_sigmoid(away),
                       [&] { return away; });
  };
  Placement placement{value, log_jacobian, low_, high_};
  if (low) placement.log_above_low = log_distance(u, high);
  if (high) placement.log_below_high = log_distance(-u, low);
  return placement;
}

// Where the value has overflowed, the choice of the bound makes no difference.
Array Placement::log_above(const Operand& bound) const {
  const Sited x{value, bound.site()};
  const Sited from{*bound, bound.site()};
  if (!low.has_value()) return log(x - from);
  return where((from == low) | (x == infinity), log_above_low, log(x - from));
}

Array Placement::log_below(const Operand& bound) const {
  const Sited x{value, bound.site()};
  const Sited to{*bound, bound.site()};
  if (!high.has_value()) return log(to - x);
  return where((to == high) | (x == -infinity), log_below_high, log(to - x));
}

Array Support::unconstrain(const Operand& x) const {
  const Site site = x.site();
  require_map("unconstrain", given("unconstrain", x).shape(), site);
  const DType dtype = float_type({*x, low_, high_}, site);
  const Sited value = as({*x, site}, dtype);
  if (const auto set = MatrixSet::of(*this)) return set->unconstrain(value);
  const auto low = limit(low_, Side::low, dtype, site);
  if (kind_ == Kind::ordered) return from_ordered(value, low);
  if (kind_ == Kind::simplex) {
    return where(Sited{contains(x), site}[{ellipsis, newaxis}], from_simplex(value), not_a_number);
  }
  return from_numbers(value, low, limit(high_, Side::high, dtype, site));
}

std::string Support::describe() const {
  if (kind_ == Kind::simplex) return "the vectors of fractions that sum to 1";
  if (kind_ == Kind::vectors) return "the real vectors";
  if (kind_ == Kind::matrices) return "the real matrices";
  if (const auto set = MatrixSet::of(*this)) return set->describe();
  if (kind_ == Kind::counts) {
    return "the vectors of counts" + (high_.has_value() ? " that sum to " + bound_text(high_) : "");
  }
  std::string range;
  if (low_.has_value()) range += " from " + bound_text(low_) + (high_.has_value() ? "" : " up");
  if (high_.has_value()) range += (low_.has_value() ? " to " : " up to ") + bound_text(high_);
  if (kind_ == Kind::ordered) return "the increasing vectors" + range;
  if (kind_ == Kind::integers) return "the integers" + range;
  return range.empty() ? "the real numbers" : "the numbers" + range;
}

}  // namespace weir::stats

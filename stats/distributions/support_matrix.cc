#include "stats/distributions/support_matrix.h"

#include <cmath>

#include "weir/type_info.h"

namespace weir::stats {
namespace {

using namespace sited;

/// The position of each free number in the flattened matrix.
std::vector<std::int64_t> triangle_positions(std::int64_t rows, bool has_diagonal) {
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < (has_diagonal ? i + 1 : i); ++j) positions.push_back(i * rows + j);
  }
  return positions;
}

Sited zero_column(In x) {
  return {zeros(joined(leading_axes(x.shape(), 1), {1}), x.array.dtype(), {}, x.site), x.site};
}

/// Matrices with the free numbers in their lower triangles, and zeros elsewhere.
Sited to_triangle(In free, std::int64_t rows, bool has_diagonal) {
  std::vector<std::int64_t> sources(rows * rows, 0);
  std::int64_t next = 0;
  for (const std::int64_t position : triangle_positions(rows, has_diagonal))
    sources[position] = ++next;
  const Sited flat =
      take(concat_last_axis(zero_column(free), free), array(sources, {}, {}, free.site), -1);
  return reshape(flat, joined(leading_axes(free.shape(), 1), {rows, rows}));
}

Sited from_triangle(In x, bool has_diagonal) {
  const std::int64_t rows = x.shape()[-1];
  return take(reshape(x, joined(leading_axes(x.shape(), 2), {rows * rows})),
              array(triangle_positions(rows, has_diagonal), {}, {}, x.site), -1);
}

/// A Cholesky factor, the logarithm of its diagonal, and the log Jacobian of the map onto it.
struct PlacedFactor {
  Sited factor, log_diagonal, log_jacobian;
};

PlacedFactor to_covariance_factor(In u) {
  const Sited log_diagonal = diagonal(u);
  const Sited factor = where(identity_like(u) > 0, exp(log_diagonal)[{ellipsis, newaxis}], u);
  return {factor, log_diagonal, sum(log_diagonal)};
}

/// Each row is a unit vector. An element takes the signed share z = tanh(u) of the length r that
/// the earlier elements have left, and leaves r / cosh(u). The diagonal takes the rest. The
/// Jacobian is triangular, with the elements r / cosh(u)^2.
PlacedFactor to_correlation_factor(In u) {
  const Sited z = tanh(u);
  const Sited log_cosh = where(abs(u) < 1, -0.5 * log1p(-square(z)), logaddexp(u, -u) - log_two);
  const Sited log_left =
      -cumsum(concat_last_axis(zero_column(u), log_cosh[{ellipsis, Slice{none, -1}}]), -1);
  return {(z + identity_like(u)) * exp(log_left), diagonal(log_left),
          sum(tril(log_left - 2 * log_cosh, -1))};
}

/// sinh(u) is an element over the length of the rest of its row, which does not cancel.
Sited from_correlation_factor(In factor) {
  const Sited later = concat_last_axis(square(factor[{ellipsis, Slice{1}}]), zero_column(factor));
  const Sited ratio = from_triangle(factor, false) /
                      sqrt(from_triangle(flip(cumsum(flip(later, -1), -1), -1), false));
  return {asinh(ratio), factor.site};
}

}  // namespace

std::optional<MatrixSet> MatrixSet::of(const Support& support) {
  using Kind = Support::Kind;
  const Kind kind = support.kind_;
  if (kind < Kind::covariance) return std::nullopt;
  return MatrixSet{
      .is_correlation = kind == Kind::correlation || kind == Kind::correlation_cholesky,
      .is_factor = kind == Kind::covariance_cholesky || kind == Kind::correlation_cholesky};
}

Sited MatrixSet::contains(In x) const {
  const double tolerance = std::sqrt(finfo(x.array.dtype()).eps);
  const Sited fixed = stop_gradient(x);
  Sited elements = isfinite(fixed);
  if (is_factor) {
    elements = elements & (triu(fixed, 1) == 0);
  } else {
    const Sited scale = sqrt(diagonal(fixed));
    const Sited allowed = tolerance * scale[{ellipsis, newaxis}] * scale[{ellipsis, newaxis, all}];
    elements = elements & (abs(fixed - matrix_transpose(fixed)) <= allowed);
  }
  Sited rows = diagonal(is_factor ? fixed : cholesky_of(fixed)) > 0;
  if (is_correlation) {
    const Sited variances = is_factor ? sum(square(fixed), -1) : diagonal(fixed);
    rows = rows & (abs(variances - 1) <= tolerance);
  }
  return every(elements, Axes(-2, -1)) & every(rows);
}

std::int64_t MatrixSet::free_count(std::int64_t rows) const {
  return rows * (is_correlation ? rows - 1 : rows + 1) / 2;
}

Placement MatrixSet::place(In free) const {
  const std::int64_t count = free.shape().empty() ? -1 : free.shape()[-1];
  std::int64_t rows = 1;
  while (free_count(rows) < count) ++rows;
  if (free_count(rows) != count) {
    fail<ShapeError>(free.site, "constrain", describe(), " with n rows need a last axis of n (n ",
                     is_correlation ? "-" : "+", " 1) / 2 free numbers, but the shape is ",
                     free.shape(), ".");
  }
  const Sited u = to_triangle(free, rows, !is_correlation);
  const auto [factor, log_diagonal, log_jacobian] =
      is_correlation ? to_correlation_factor(u) : to_covariance_factor(u);
  Placement placement{value_of(factor), log_jacobian};
  placement.log_diagonal = log_diagonal.array;
  if (!is_factor) {
    placement.factor = factor.array;
    placement.log_jacobian = (log_jacobian + sum(log_product_jacobian(log_diagonal))).array;
  }
  return placement;
}

Sited MatrixSet::unconstrain(In x) const {
  const Sited inside = contains(x);
  const Sited factor = factor_of(x, inside);
  const Sited free = is_correlation
                         ? from_correlation_factor(factor)
                         : from_triangle(where(identity_like(x) > 0, log(factor), factor), true);
  return if_valid(inside[{ellipsis, newaxis}], free);
}

std::string MatrixSet::describe() const {
  return message(is_factor ? "the Cholesky factors of " : "the ",
                 is_correlation ? "correlation" : "covariance", " matrices");
}

Sited MatrixSet::factor_of(In x, In inside) const {
  const Sited safe = where(inside[{ellipsis, newaxis, newaxis}], x, identity_like(x));
  return is_factor ? safe : cholesky_of(safe);
}

// The lower triangle is mirrored, so that the matrix is exactly symmetric.
Sited MatrixSet::value_of(In factor) const {
  if (is_factor) return factor;
  const Sited product = matmul(factor, matrix_transpose(factor));
  const Sited below = tril(product, -1);
  const Sited is_diagonal = identity_like(factor) > 0;
  const Sited off_diagonal = below + matrix_transpose(below);
  return is_correlation ? where(is_diagonal, 1, off_diagonal)
                        : where(is_diagonal, product, off_diagonal);
}

// Taken row by row, the Jacobian of L L' is triangular. An element below the diagonal in column j
// has the derivative L[j, j], and a diagonal element, if it is free, has 2 L[j, j].
Sited MatrixSet::log_product_jacobian(In log_diagonal) const {
  const auto rows = static_cast<double>(log_diagonal.shape()[-1]);
  const Sited powers = (is_correlation ? rows - 1 : rows) - positions_along(log_diagonal);
  return sum(powers * log_diagonal, -1) + (is_correlation ? 0 : rows * log_two);
}

}  // namespace weir::stats

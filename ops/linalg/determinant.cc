// The derivative of a determinant is its matrix of cofactors, det(A) inverse(A)'. That formula and
// its own derivatives divide by the small singular values, and then rely on cancellation. A
// derivative of order k is a sum of minors that leave out k rows and columns. So where the formula
// fails, complete pivoting moves the k smallest pivots to a corner of the matrix, and the corner's
// part is computed as a polynomial, with no division.
#include "ops/linalg/determinant.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/caller.h"
#include "ops/linalg/lu.h"
#include "ops/transforms/transforms.h"
#include "weir/creation.h"
#include "weir/custom.h"
#include "weir/elementwise.h"
#include "weir/indexing.h"
#include "weir/linalg.h"
#include "weir/loops.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"
#include "weir/searching.h"
#include "weir/sorting.h"

namespace weir::ops {
namespace {

/// The cofactors of a stack of small matrices, by Laplace's expansion.
Array cofactors_by_expansion(const Array& a) {
  const std::int64_t count = a.shape()[0], n = a.shape()[-1];
  if (n <= 1) return constant(1, type_of(a));
  // Row i of `others` lists all positions but i.
  const Array index = arange(n), column = expand_dims(index, 1);
  const Array others = arange(n - 1) + cast(arange(n - 1) >= column, i64);
  const Array rows = reshaped(others, {n, 1, n - 1, 1});
  const Array columns = reshaped(others, {1, n, 1, n - 1});
  const Array minors = reshaped(a[{all, rows, columns}], {count * n * n, n - 1, n - 1});
  const Array values = sum(minors[{all, 0}] * cofactors_by_expansion(minors)[{all, 0}], -1);
  return cast(1 - 2 * ((column + index) & 1), f64) * reshaped(values, a.shape());
}

/// Orders of a matrix's rows and columns that put the first pivots of complete pivoting first.
std::pair<Array, Array> pivot_order(const Array& a, std::int64_t pivots) {
  struct Elimination {
    Array rest;
    Array row_steps, column_steps;  ///< The step that eliminated each row or column, or else n.
  };
  const std::int64_t n = a.shape()[-1];
  const core::Caller caller = core::current_caller();
  const auto eliminate = [&](const Array& step, const Elimination& at) {
    const core::CallerScope scope(caller);
    const Array is_left = (expand_dims(at.row_steps, 1) == n) & (at.column_steps == n);
    const Array sizes = where(is_left, abs(at.rest), -1);
    const Array i = argmax(max(sizes, 1));
    const Array row = at.rest[i];
    const Array j = argmax(where(at.column_steps == n, abs(row), -1));
    const Array multipliers = at.rest[{all, j}] / where(row[j] == 0, 1, row[j]);
    return Elimination{at.rest - expand_dims(multipliers, 1) * row, update(at.row_steps, i, step),
                       update(at.column_steps, j, step)};
  };
  const Array never = constant(static_cast<double>(n), {i64, {n}});
  const Elimination last =
      fori_loop(0, pivots, eliminate, Elimination{stop_gradient(a), never, never}, caller.site);
  return {argsort(last.row_steps), argsort(last.column_steps)};
}

/// The cofactors of one matrix [P Q; R T], where T has `corner` rows. With X = inverse(P) Q,
/// Y = R inverse(P) and the Schur complement S = T - R X, the adjugate is
///
///   det(P) det(S) [inverse(P) 0; 0 0]  +  det(P) [-X; I] adjugate(S) [-Y I].
Array cofactors_by_blocks(const Array& a, std::int64_t corner) {
  const std::int64_t m = a.shape()[-1] - corner;
  const Slice head{0, m}, tail{m};
  // If even P is singular, every minor that the derivatives need is zero.
  const Array vanishes = ScaledLu(a[{head, head}]).sign() == 0;
  const ScaledLu block(where(vanishes, eye(m), a[{head, head}]));
  const Array inverse = block.solve(eye(m));
  const Array x = block.solve(a[{head, tail}]);
  const Array y = matmul(a[{tail, head}], inverse);
  const Array schur = a[{tail, tail}] - matmul(a[{tail, head}], x);
  const Array of_schur = cofactors_by_expansion(schur[newaxis])[0];

  // Multiply by sqrt|det(P)| twice, since det(P) may overflow or underflow where the cofactors do
  // not.
  const Array root = exp(0.5 * block.log_magnitude());
  const Array left = root * concatenate({-x, eye(corner)}, 0);
  const Array right = root * concatenate({-y, eye(corner)}, 1);
  const Array first_term = sum(root * schur[0] * of_schur[0]) * (root * inverse);
  const Array adjugate =
      update_add(matmul(matmul(left, swapped(of_schur)), right), {head, head}, first_term);
  return where(vanishes, 0, block.sign() * swapped(adjugate));
}

/// The cofactors of one matrix of any rank, for derivatives of the determinant up to `order`.
Array cofactors_by_pivoting(const Array& a, int order) {
  const auto [rows, columns] = pivot_order(a, a.shape()[-1] - order);
  const Array ordered = cofactors_by_blocks(a[{expand_dims(rows, 1), columns}], order);
  return permutation_sign(rows, f64) * permutation_sign(columns, f64) *
         ordered[{expand_dims(argsort(rows), 1), argsort(columns)}];
}

struct InverseFormula {
  Array cofactors;
  Array fails;  ///< For each matrix, whether the formula is inaccurate.
};

/// det(A) inverse(A)', for a stack of matrices.
InverseFormula cofactors_by_inverse(const Array& a, int order) {
  const ScaledLu factors(a);
  const Array inverse = factors.solve(eye(a.shape()[-1]));
  const Array magnitude = factors.log_magnitude();
  const Array size = max(abs(a), {1, 2});
  // Each order after the first may lose a factor of the condition number to cancellation.
  const double most = order == 1 ? 1e12 : std::pow(1e4, 1.0 / (order - 1));
  const Array holds = (size * max(abs(inverse), {1, 2}) < most) & (abs(magnitude) < 700);
  return {expand_dims(factors.sign() * exp(magnitude), {1, 2}) * swapped(inverse),
          isfinite(size) & ~holds};
}

/// The cofactors of a stack of matrices, for derivatives of the determinant up to `order`.
Array cofactors(const Array& a, int order) {
  const std::int64_t n = a.shape()[-1];
  if (n == 3) {
    const auto ahead = [&](int rows, int columns) { return roll(a, {-rows, -columns}, {1, 2}); };
    return ahead(1, 1) * ahead(2, 2) - ahead(1, 2) * ahead(2, 1);
  }
  if (n <= std::max(order, 2)) return cofactors_by_expansion(a);
  auto [usual, fails] = cofactors_by_inverse(a, order);
  if (order > 1) {
    // The formula will be differentiated, so it must not meet the matrices for which it fails.
    usual = cofactors_by_inverse(where(expand_dims(fails, {1, 2}), eye(n), a), order).cofactors;
  }
  const core::Caller caller = core::current_caller();
  const auto recompute_if_failed = [&](const Leaves& element) {
    const core::CallerScope scope(caller);
    const Array &matrix = element[0], &result = element[1], &has_failed = element[2];
    return when(has_failed, {result},
                [&](const Leaves&) { return Leaves{cofactors_by_pivoting(matrix, order)}; });
  };
  return for_batch(recompute_if_failed, {a, usual, fails}, {true, true, true}, a.shape()[0])[0];
}

/// Elimination with partial pivoting, written out for two or three rows, so that a batch of them
/// fills the lanes of vectors. Each row is scaled by a power of two, as for a large matrix.
Array small_determinant(const Array& a) {
  const auto n = static_cast<int>(a.shape()[-1]);
  const Array scales = row_scales(a);
  std::vector<Leaves> rows(n);
  Leaves powers;
  for (int i = 0; i < n; ++i) {
    powers.push_back(scales[{ellipsis, i, 0}]);
    for (int j = 0; j < n; ++j) rows[i].push_back(a[{ellipsis, i, j}] / powers[i]);
  }
  Array product = constant(1, {f64, {}});
  for (int k = 0; k < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      const Array swaps = abs(rows[i][k]) > abs(rows[k][k]);
      for (int j = k; j < n; ++j) {
        const Array upper = std::exchange(rows[k][j], where(swaps, rows[i][j], rows[k][j]));
        rows[i][j] = where(swaps, -upper, rows[i][j]);
      }
    }
    product = product * rows[k][k];
    for (int i = k + 1; i < n; ++i) {
      const Array factor = rows[i][k] / where(rows[k][k] == 0, 1, rows[k][k]);
      for (int j = k + 1; j < n; ++j) rows[i][j] = rows[i][j] - factor * rows[k][j];
    }
  }
  // The greatest and the least scale go first, so that their product overflows only if it must.
  const Array low = minimum(powers[0], powers[1]), high = maximum(powers[0], powers[1]);
  if (n == 2) return product * where(high < 1, high, low) * where(high < 1, low, high) + 0.0;
  return product * (maximum(high, powers[2]) * minimum(low, powers[2])) *
             clip(powers[2], low, high) +
         0.0;
}

}  // namespace

Array determinant(const Array& a) {
  const core::Caller caller = core::current_caller();
  const auto value = [&](const Array& at) {
    const core::CallerScope scope(caller);
    if (at.shape()[-1] == 2 || at.shape()[-1] == 3) return small_determinant(at);
    const ScaledLu factors(at);
    return factors.sign() * exp(factors.log_magnitude());
  };
  if (a.size() == 0) return value(stop_gradient(a));
  const int order = Trace::active().pending().forward;
  const auto rule = [&](const Array& at, const Array& da) {
    const core::CallerScope scope(caller);
    const std::int64_t n = at.shape()[-1];
    const Array derivatives = cofactors(reshaped(at, {at.size() / (n * n), n, n}), order);
    return std::pair(determinant(at), sum(reshaped(derivatives, at.shape()) * da, {-2, -1}));
  };
  return custom_jvp(value, rule)(a);
}

}  // namespace weir::ops

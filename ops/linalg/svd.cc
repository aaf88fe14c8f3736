// The singular value decomposition, and the rank, pseudo-inverse and least squares that it gives.
#include <algorithm>

#include "ops/linalg/spectrum.h"
#include "ops/trace/compose.h"
#include "ops/transforms/custom.h"
#include "weir/control.h"
#include "weir/decompositions.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/type_info.h"

namespace weir {
namespace ops {
namespace {

/// The singular values, and with vectors U and V' too. A wide matrix is decomposed as its
/// transpose.
Leaves singular_parts(const Array& a, core::Library::Vectors vectors) {
  const bool is_wide = a.shape()[-2] < a.shape()[-1];
  const Leaves parts =
      spectral_decomposition({core::Library::Routine::svd, vectors}, is_wide ? swapped(a) : a);
  return is_wide && parts.size() > 1 ? Leaves{parts[0], swapped(parts[2]), swapped(parts[1])}
                                     : parts;
}

/// Which singular values of `a` count as zero. NaN does not.
Array is_negligible(const Array& values, const Array& a, const RankOptions& options) {
  if (!(options.rtol.value_or(0) >= 0 && options.atol >= 0))
    core::fail<ValueError>("rtol and atol cannot be negative.");
  const double usual =
      finfo(a.dtype()).eps * static_cast<double>(std::max(a.shape()[-2], a.shape()[-1]));
  return values <= options.atol + options.rtol.value_or(options.atol > 0 ? 0 : usual) *
                                      along(values, -1, {0, 1});
}

/// The pseudo-inverse V S+ U', as two factors. Applying them in turn is more accurate than applying
/// their product.
struct PseudoInverse {
  PseudoInverse(const Array& a, const RankOptions& options) {
    const Leaves parts = singular_parts(a, core::Library::Vectors::reduced);
    const Array& values = parts[0];
    left = adjoint(parts[2]) *
           expand_dims(where(is_negligible(values, a, options), 0, 1 / values), -2);
    right = adjoint(parts[1]);
  }

  Array left, right;
};

/// a b c, in the order that has the smaller intermediate result.
Array triple_product(const Array& a, const Array& b, const Array& c) {
  const bool left_first = a.shape()[-2] * b.shape()[-1] <= b.shape()[-2] * c.shape()[-1];
  return left_first ? product(product(a, b), c) : product(a, product(b, c));
}

/// The tangent of x = A+ b with b held fixed, where r = b - A x (Golub and Pereyra, 1973):
///
///   -A+ dA x + A+ A+' dA' r + (I - A+ A) dA' A+' x
///
/// Without a `b`, x is A+ itself.
Array least_squares_tangent(const Array& a, const Array& inverse, const Array& x, const Array& b,
                            const Array& da) {
  const Array turned =
      (b.has_value() ? product(adjoint(da), b) : adjoint(da)) - triple_product(adjoint(da), a, x);
  const Array moved = triple_product(inverse, da, x);
  const Array free = triple_product(adjoint(da), adjoint(inverse), x);
  return triple_product(inverse, adjoint(inverse), turned) - moved + free -
         triple_product(inverse, a, free);
}

Array pseudo_inverse(const Array& a, const RankOptions& options) {
  const auto value = [=](const Leaves& at) {
    const PseudoInverse factors(at[0], options);
    return Leaves{product(factors.left, factors.right)};
  };
  const auto forward = [=](const Leaves& at, const Leaves& tangents) {
    const Array x = pseudo_inverse(at[0], options);
    return Leaves{x, least_squares_tangent(at[0], x, x, {}, tangents[0])};
  };
  return with_forward_rule({a}, value, forward)[0];
}

Array least_squares(const Array& a, const Array& b, const RankOptions& options) {
  const auto value = [=](const Leaves& at) {
    const PseudoInverse factors(at[0], options);
    return Leaves{product(factors.left, product(factors.right, at[1]))};
  };
  const auto forward = [=](const Leaves& at, const Leaves& tangents) {
    const Array x = least_squares(at[0], at[1], options);
    const Array inverse = pseudo_inverse(at[0], options);
    const Array &da = tangents[0], &db = tangents[1];
    return Leaves{
        x, plus(da.has_value() ? least_squares_tangent(at[0], inverse, x, at[1], da) : Array(),
                db.has_value() ? product(inverse, db) : Array())};
  };
  return with_forward_rule({a, b}, value, forward)[0];
}

}  // namespace
}  // namespace ops

Svd svd(const Operand& a, const SvdOptions& options) {
  const ops::Leaves results = ops::call_for_leaves({"svd", a.site(), {&a}}, [&] {
    using Vectors = core::Library::Vectors;
    ops::Leaves parts = ops::singular_parts(
        ops::checked_matrices(*a), options.full_matrices ? Vectors::full : Vectors::reduced);
    if (is_complex(a->dtype()) && a->size() > 0) {
      // A vector of the shorter side and its partner take the same phase.
      const bool is_wide = a->shape()[-2] < a->shape()[-1];
      Array u = parts[1], v = ops::adjoint(parts[2]);
      const Array phases = ops::phases_of_columns(is_wide ? u : v);
      const Slice paired{0, parts[0].shape()[-1]};
      for (Array* side : {&u, &v})
        *side = update(*side, {ellipsis, paired}, ops::along(*side, -1, paired) * phases);
      parts = {parts[0], u, ops::adjoint(v)};
    }
    for (Array& part : parts) part = ops::in_precision_of(part, a->dtype());
    return parts;
  });
  return {results[1], results[0], results[2]};
}

Array svdvals(const Operand& a) {
  return ops::call("svdvals", a, [&] {
    return ops::in_precision_of(
        ops::singular_parts(ops::checked_matrices(*a), core::Library::Vectors::none)[0],
        a->dtype());
  });
}

Array pinv(const Operand& a, const RankOptions& options) {
  return ops::call("pinv", a, [&] {
    return ops::in_precision_of(ops::pseudo_inverse(ops::checked_matrices(*a), options),
                                a->dtype());
  });
}

Array matrix_rank(const Operand& a, const RankOptions& options) {
  return ops::call("matrix_rank", a, [&] {
    const Array matrices =
        stop_gradient(ops::checked_matrices(a->ndim() == 1 ? expand_dims(*a, 0) : *a));
    const Array values = svdvals(matrices);
    check(~isnan(values), "a matrix that is not finite has no rank.");
    return sum(~ops::is_negligible(values, matrices, options), -1);
  });
}

LeastSquares lstsq(const Operand& a, const Operand& b, const RankOptions& options) {
  const ops::Leaves results = ops::call_for_leaves({"lstsq", a.site(), {&a, &b}}, [&] {
    ops::check_matrices(*a);
    if (b->ndim() == 0 || b->shape()[b->ndim() == 1 ? 0 : -2] != a->shape()[-2])
      core::fail<ShapeError>("the rows of ", ops::type_of(*b), " do not match those of ",
                             ops::type_of(*a), ".");
    const DType dtype = ops::floating(ops::common_type({*a, *b}));
    const Array matrices = ops::checked_matrices(
        ops::cast(*a, is_complex(a->dtype()) ? dtype : core::part_type(dtype)));
    const Array sides =
        ops::strong(b->ndim() == 1 ? expand_dims(*b, 1) : *b, core::compute_type(dtype));
    const Array x = ops::least_squares(matrices, sides, options);
    // Asking for the vectors too lets the two decompositions merge.
    const Array values = ops::singular_parts(matrices, ops::is_differentiated()
                                                           ? core::Library::Vectors::none
                                                           : core::Library::Vectors::reduced)[0];
    ops::Leaves parts{
        b->ndim() == 1 ? squeeze(x, -1) : x,
        sum(ops::squared_magnitude(sides - ops::product(matrices, x)), -2),
        where(any(isnan(values), -1), -1, sum(~ops::is_negligible(values, matrices, options), -1)),
        values};
    for (Array& part : parts) part = ops::in_precision_of(part, dtype);
    return parts;
  });
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace weir

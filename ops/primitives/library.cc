// Library: sorts, decompositions and triangular solves. The derivatives of a sort of values and of
// a decomposition belong to the operations that record them, in ops/indexing and ops/linalg.
#include <algorithm>
#include <array>

#include "core/base/caller.h"
#include "core/graph/decomposition.h"
#include "ops/linalg/matrices.h"
#include "ops/primitives/rules.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"

namespace weir::core {

const char* Library::name_of(Routine routine) {
  constexpr std::array names = {
      "sort", "argsort", "cholesky", "triangular_solve", "unit_triangular_solve", "lu", "qr",
      "eigh", "svd",     "eig"};
  return names.at(static_cast<std::size_t>(routine));
}

bool Library::is_well_typed(const Instance& node) const {
  const Type& a = node.operand(0);
  if (sorts()) return node.type() == Type{routine == Routine::sort ? a.dtype : i64, a.shape};
  if (a.dtype != f32 && a.dtype != f64) return false;
  if (decomposes()) {
    Type results = a;
    results.shape.erase(-1);
    results.shape[-1] = Decomposition(*this, a.shape, node.arity()).result_size();
    return node.type() == results && node.operand(node.arity() - 1) == a;
  }
  Type square = node.type();
  square.shape[-1] = square.shape[-2];
  return a == square && node.type() == node.operand(node.arity() - 1);
}

AxisMap Library::axis_map(const Instance& node) const {
  AxisMap map = AxisMap::elementwise(node);
  const int batch_rank = map.loops.rank() - result_rank();
  map.non_tileable = ((1U << result_rank()) - 1) << batch_rank;
  for (Shape& axes : map.operands) {
    while (axes.rank() > batch_rank) axes.erase(-1);
    for (int k = 0; k < operand_rank(); ++k) axes.push_back(AxisMap::no_loop);
  }
  // Each right-hand side of a system is solved by itself.
  if (solves()) {
    map.operands[1][-1] = map.loops.rank() - 1;
    map.non_tileable &= ~(1U << (map.loops.rank() - 1));
  }
  return map;
}

double Library::points(const Instance& node) const {
  return std::max(node.elements(),
                  decomposes() ? static_cast<double>(node.operand(0).shape.elements()) : 0);
}

double Library::work(const Instance& node) const {
  if (sorts()) return 100 * points(node);
  if (!decomposes()) return (50 + 0.3 * static_cast<double>(node.shape()[-2])) * points(node);
  const Decomposition decomposition(*this, node.operand(0).shape, node.arity());
  const double matrices = node.elements() / static_cast<double>(node.shape()[-1]);
  return 50 * points(node) + matrices * decomposition.multiplications();
}

/// A solve is linear in its right-hand side.
Linearity Library::linearity(const Instance& /*node*/, std::size_t operand) const {
  return only_if(solves() && operand == 1, Linearity::factor);
}

}  // namespace weir::core

namespace weir::ops {
namespace {

using Routine = core::Library::Routine;

/// With A = L L', inverse(L) dA inverse(L') is F + F', where F = inverse(L) dL is lower triangular.
Array cholesky_tangent(const Array& factor, const Array& da) {
  const Array offsets = diagonal_offsets(factor);
  const Array half = solve_triangle(factor, where(offsets <= 0, da, swapped(da)), {});
  const Array both = swapped(solve_triangle(factor, swapped(half), {}));
  return product(factor, where(offsets < 0, both, where(offsets == 0, 0.5 * both, 0)));
}

Array library_tangent(const core::Library& op, const Forward& in) {
  const Array& da = in.tangents[0];
  if (op.routine == Routine::cholesky) return cholesky_tangent(in.result, da);
  core::ensure(op.solves(), "a sort or a decomposition is recorded with a rule of its own");
  const bool unit = op.routine == Routine::solve_unit_lower;
  const Array moved = da.has_value()
                          ? -product(where(diagonal_offsets(da) < (unit ? 0 : 1), da, 0), in.result)
                          : Array();
  return solve_triangle(in.primals[0], plus(in.tangents[1], moved), {true, unit});
}

}  // namespace

Array jvp_rule(const core::Library& op, const Forward& in) {
  return with_structural_zeros(in.tangents, [&] { return library_tangent(op, in); });
}

void transpose_rule(const core::Library& op, const Backward& in) {
  if (in.is_linear(0)) not_linear();
  in.add(1, with_structural_zeros({in.cotangent}, [&] {
           return solve_triangle(swapped(in.known[0]), in.cotangent,
                                 {false, op.routine == Routine::solve_unit_lower});
         }));
}

Array batch_rule(const core::Library& op, const Batch& in) {
  if (!op.solves()) return in.lifted(op);
  return solve_triangle(in.operands[0], in.operands[1],
                        {true, op.routine == Routine::solve_unit_lower});
}

}  // namespace weir::ops

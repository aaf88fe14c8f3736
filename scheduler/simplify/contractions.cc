// The normal form of a contraction. einsum and tensordot are traced as matrix products, and this
// makes one of a sum of products too, if both factors have axes that the other lacks:
//
//   sum(a[:, :, newaxis] * b, 1)   ->   matmul(a, b)
//
// The product is taken in f64, which is the type that the sum would have had. A shallow product
// goes the other way, so that it fuses with its neighbours:
//
//   matmul(a, b)   ->   a[:, 0, newaxis] * b[0] + a[:, 1, newaxis] * b[1]
//
// A reduction of all of a transpose reduces the array itself.
#include <bit>

#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "core/graph/rewriter.h"
#include "scheduler/passes.h"
#include "scheduler/simplify/rules.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

/// Below this in any direction, packing the operands takes longer than the product saves.
constexpr std::int64_t least_side = 8;

/// A product with a vector up to this size is a kernel if it is in a loop. The loop can then be one
/// function, which saves more than the library's faster product would.
constexpr std::int64_t most_inlined_terms = 2048;

class Contraction {
 public:
  Contraction(const Graph& graph, const Node& sum) : sum_(sum), product_(graph[sum.operands[0]]) {
    for (int axis = 0; axis < space().rank(); ++axis) {
      if (space()[axis] == 1) continue;
      const bool in_first = varies_along(graph[product_.operands[0]], axis);
      const bool in_second = varies_along(graph[product_.operands[1]], axis);
      const bool is_summed = sum.as<core::Reduce>()->reduces(axis);
      if (is_summed && !(in_first && in_second)) is_plain_ = false;
      (is_summed               ? depth_
       : in_first == in_second ? batch_
       : in_first              ? rows_
                               : columns_)
          .push_back(axis);
    }
  }

  bool is_matrix_product() const {
    return is_plain_ && size(rows_) >= least_side && size(columns_) >= least_side &&
           size(depth_) >= least_side;
  }

  NodeId add_to(core::Rewriter& out) const {
    const NodeId a = matrices(out, out[product_.operands[0]], rows_, depth_);
    const NodeId b = matrices(out, out[product_.operands[1]], depth_, columns_);
    const NodeId c =
        add(out, core::Matmul{.absorbing = product_.applies(core::Fn::mul_zero_absorbing)}, {a, b},
            f64, merged(rows_, columns_));
    Shape shape;
    core::Access access;
    for (const Axes* axes : {&batch_, &rows_, &columns_}) {
      for (const int axis : *axes) {
        const std::uint32_t summed_before = sum_.as<core::Reduce>()->axes & ((1U << axis) - 1);
        access.push_back(core::Coordinate::along(axis - std::popcount(summed_before)));
        shape.push_back(space()[axis]);
      }
    }
    return add(out, core::View{access}, {add(out, core::Reshape{}, {c}, f64, shape)}, f64,
               sum_.type.shape);
  }

 private:
  using Axes = std::vector<int>;

  const Shape& space() const { return product_.type.shape; }

  std::int64_t size(const Axes& axes) const {
    std::int64_t product = 1;
    for (const int axis : axes) product *= space()[axis];
    return product;
  }

  Shape merged(const Axes& first, const Axes& second) const {
    Shape shape;
    for (const int axis : batch_) shape.push_back(space()[axis]);
    shape.push_back(size(first));
    shape.push_back(size(second));
    return shape;
  }

  NodeId add(core::Rewriter& out, core::Op op, core::Operands operands, DType dtype,
             const Shape& shape) const {
    return out.add({std::move(op), std::move(operands), {dtype, shape}, sum_.origin});
  }

  /// A factor without the axes that it is broadcast along, as a stack of matrices.
  NodeId matrices(core::Rewriter& out, NodeId factor, const Axes& first, const Axes& second) const {
    Shape shape;
    core::Access access(space().size());
    for (const Axes* axes : {&batch_, &first, &second}) {
      for (const int axis : *axes) {
        access[axis] = core::Coordinate::along(shape.rank());
        shape.push_back(space()[axis]);
      }
    }
    const DType dtype = product_.type.dtype;
    const NodeId view = add(out, core::View{access}, {factor}, dtype, shape);
    const NodeId stack = add(out, core::Reshape{}, {view}, dtype, merged(first, second));
    return add(out, core::Map{core::Fn::convert}, {stack}, f64, merged(first, second));
  }

  const Node& sum_;
  const Node& product_;
  Axes batch_, rows_, columns_, depth_;
  bool is_plain_ = true;  // Both factors have each axis that is summed.
};

NodeId written_out(core::Rewriter& out, const Node& product, std::int64_t depth) {
  const auto add = [&](core::Op op, const core::Operands& operands) {
    return out.add({std::move(op), operands, product.type, product.origin});
  };
  const int rank = product.type.shape.rank();
  NodeId total = add(core::Literal{{product.type.dtype}}, {});
  for (std::int64_t k = 0; k < depth; ++k) {
    core::Operands factors;
    for (const int side : {0, 1}) {
      core::Access access = core::identity_access(rank);
      access[rank - 1 - side] = {.start = k};
      factors.push_back(add(core::View{access}, {product.operands[side]}));
    }
    total = add(core::Map{core::Fn::add}, {total, add(core::Map{core::Fn::multiply}, factors)});
  }
  return total;
}

/// A product with only a few results, as one sum over its depth.
NodeId summed(core::Rewriter& out, const Node& product, std::int64_t depth) {
  core::Type terms = product.type;
  terms.shape.push_back(depth);
  const auto add = [&](core::Op op, const core::Operands& operands, const core::Type& type) {
    return out.add({std::move(op), operands, type, product.origin});
  };
  const int rank = product.type.shape.rank();
  core::Operands factors;
  for (const int side : {0, 1}) {
    core::Access access = core::identity_access(rank);
    access[rank - 1 - side].axis = rank;
    factors.push_back(add(core::View{access}, {product.operands[side]}, terms));
  }
  const NodeId sum =
      add(core::Reduce{core::Monoid::sum, 1U << rank},
          {add(core::Map{core::Fn::multiply}, factors, terms)}, {f64, product.type.shape});
  return add(core::Map{core::Fn::add},
             {add(core::Map{core::Fn::convert}, {sum}, product.type),
              add(core::Literal{{product.type.dtype}}, {}, product.type)},
             product.type);
}

/// Whether a node has each element of its operand once, in some order.
bool only_reorders(const Graph& graph, const Node& node) {
  const auto* view = node.as<core::View>();
  if (view == nullptr) return false;
  const Shape& source = graph[node.operands[0]].type.shape;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const core::Coordinate& at = view->access[axis];
    if (source[axis] != 1 &&
        (!covers(at, source[axis], node.type.shape) ||
         std::ranges::count(view->access, at.axis, &core::Coordinate::axis) > 1))
      return false;
  }
  return source.elements() == node.type.shape.elements();
}

Graph with_short_products_unrolled(const Graph& source, bool is_in_loop) {
  const Graph graph = with_bodies(
      source, [](const Graph& body) { return with_short_products_unrolled(body, true); });
  core::Rewriter rewriter(graph);
  rewriter.rewrite_each([&](NodeId id, Node node) {
    const Shape& shape = node.type.shape;
    const auto* op = node.as<core::Matmul>();
    if (op == nullptr || op->absorbing || points(graph, graph[id]) <= 2 * small_state)
      return rewriter.add(std::move(node));
    const std::int64_t depth = graph[graph[id].operands[0]].type.shape[-1];
    const std::int64_t results = shape[-2] * shape[-1];
    if (depth <= least_side / 2 || (depth < least_side && results < least_side * least_side))
      return written_out(rewriter, node, depth);
    const bool is_narrow = std::min(shape[-2], shape[-1]) > 1
                               ? results <= 9
                               : is_in_loop && shape.elements() * depth <= most_inlined_terms;
    return is_narrow && shape.rank() < max_rank ? summed(rewriter, node, depth)
                                                : rewriter.add(std::move(node));
  });
  return std::move(rewriter).finish();
}

}  // namespace

Graph unroll_short_products(const Graph& source) {
  return with_short_products_unrolled(source, false);
}

Graph find_matrix_products(const Graph& source, bool with_tangents) {
  const Graph graph = with_bodies(
      source, [&](const Graph& body) { return find_matrix_products(body, with_tangents); });
  const auto is_product = [&](const Node& node) {
    return node.applies(core::Fn::multiply) ||
           (with_tangents && node.applies(core::Fn::mul_zero_absorbing));
  };
  core::Rewriter rewriter(graph);
  rewriter.rewrite_each([&](NodeId id, Node node) {
    const auto* reduce = node.as<core::Reduce>();
    if (reduce != nullptr && node.type.shape.empty() &&
        only_reorders(graph, graph[graph[id].operands[0]])) {
      const NodeId array = graph[graph[id].operands[0]].operands[0];
      const core::Reduce of_all{reduce->monoid, (1U << graph[array].type.shape.rank()) - 1};
      if (of_all.axes != 0)
        return rewriter.add({of_all, {rewriter[array]}, node.type, node.origin});
    }
    if (reduce != nullptr && reduce->monoid == core::Monoid::sum && node.type.dtype == f64 &&
        is_product(graph[graph[id].operands[0]])) {
      const Contraction contraction(graph, graph[id]);
      if (contraction.is_matrix_product()) return contraction.add_to(rewriter);
    }
    return rewriter.add(std::move(node));
  });
  return std::move(rewriter).finish();
}

}  // namespace weir::scheduler

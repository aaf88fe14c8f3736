// Products of vectors and tensors: dot, inner, outer, kron, vecdot, cross and tensordot.
#include "weir/products.h"

#include <algorithm>
#include <numeric>

#include "ops/complex/parts.h"
#include "ops/linalg/contraction.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace {

using ops::type_of;

void check_same_size(const Array& a, std::int64_t of_a, const Array& b, std::int64_t of_b) {
  if (a.shape()[of_a] == b.shape()[of_b]) return;
  core::fail<ShapeError>("axis ", of_a, " of ", type_of(a), " does not match axis ", of_b, " of ",
                         type_of(b), ".");
}

/// Contracts pairs of axes. The result has the remaining axes of a, and then those of b.
Array paired(const Array& a, const Array& b, const Axes& of_a, const Axes& of_b) {
  const Shape left = of_a.resolve(a.ndim());
  const Shape right = of_b.resolve(b.ndim());
  if (left.rank() != right.rank()) {
    core::fail<ShapeError>("the axes ", left, " cannot be paired with the axes ", right, ".");
  }
  std::string output(a.ndim() + b.ndim(), ' ');
  std::iota(output.begin(), output.end(), 'A');
  const ops::Term first{a, output.substr(0, a.ndim())};
  ops::Term second{b, output.substr(a.ndim())};
  for (int k = 0; k < left.rank(); ++k) {
    check_same_size(a, left[k], b, right[k]);
    const char label = first.labels[left[k]];
    std::erase(output, label);
    std::erase(output, std::exchange(second.labels[right[k]], label));
  }
  return ops::contract({first, second}, output);
}

Array unpaired(const Array& a, const Array& b) { return paired(a, b, Shape(), Shape()); }

Array with_last(const Array& x, int axis) {
  return ops::moved_axis(x, core::resolve_axis(axis, x.ndim()), x.ndim() - 1);
}

}  // namespace

Array dot(const Operand& a, const Operand& b) {
  return ops::call("dot", a, b, [&] {
    if (a->ndim() == 0 || b->ndim() == 0) return unpaired(*a, *b);
    return paired(*a, *b, -1, std::max(b->ndim() - 2, 0));
  });
}

Array inner(const Operand& a, const Operand& b) {
  return ops::call("inner", a, b, [&] {
    return a->ndim() == 0 || b->ndim() == 0 ? unpaired(*a, *b) : paired(*a, *b, -1, -1);
  });
}

Array outer(const Operand& a, const Operand& b) {
  return ops::call("outer", a, b, [&] {
    const DType dtype = ops::common_type({*a, *b});
    return unpaired(reshape(ops::cast(*a, dtype), {-1}), reshape(ops::cast(*b, dtype), {-1}));
  });
}

Array kron(const Operand& a, const Operand& b) {
  return ops::call("kron", a, b, [&] {
    // Each axis of the result merges an axis of a with an axis of b. Axes of size 1 are left out of
    // the intermediate product, so that its rank stays within the limit.
    Shape of_a;
    Shape of_b;
    Shape merged;
    for (int axis = -std::max(a->ndim(), b->ndim()); axis < 0; ++axis) {
      const std::int64_t blocks = -axis <= a->ndim() ? a->shape()[axis] : 1;
      const std::int64_t block = -axis <= b->ndim() ? b->shape()[axis] : 1;
      if (blocks != 1) {
        of_a.push_back(blocks);
        of_b.push_back(1);
      }
      if (block != 1) {
        of_a.push_back(1);
        of_b.push_back(block);
      }
      merged.push_back(Shape{blocks, block}.elements());
    }
    const DType dtype = ops::common_type({*a, *b});
    const Array left = reshape(ops::cast(*a, dtype), of_a);
    const Array right = reshape(ops::cast(*b, dtype), of_b);
    return reshape(dtype == boolean ? left & right : left * right, merged);
  });
}

Array vecdot(const Operand& a, const Operand& b, AxisIndex axis) {
  return ops::call("vecdot", a, b, [&] {
    const Array left = with_last(*a, axis);
    const Array right = with_last(*b, axis);
    check_same_size(*a, axis, *b, axis);
    (void)ops::broadcast_shapes(left.shape(), right.shape());
    return einsum("...i,...i", {ops::conjugated(left), right});
  });
}

Array cross(const Operand& a, const Operand& b, AxisIndex axis) {
  return ops::call("cross", a, b, [&] {
    const DType dtype = ops::common_type({*a, *b});
    const auto components = [&](const Array& x) {
      if (ops::lanes_of(x, axis).size() != 3)
        core::fail<ShapeError>("axis ", axis, " of ", type_of(x), " does not have size 3.");
      return unstack(ops::cast(x, core::compute_type(dtype)), axis);
    };
    const std::vector<Array> u = components(*a);
    const std::vector<Array> v = components(*b);
    const auto minor = [&](int i, int j) { return ops::cast(u[i] * v[j] - u[j] * v[i], dtype); };
    return stack({minor(1, 2), minor(2, 0), minor(0, 1)}, axis);
  });
}

Array tensordot(const Operand& a, const Operand& b, CheckedInt<int> count) {
  return ops::call("tensordot", a, b, [&] {
    if (count < 0 || count > std::min(a->ndim(), b->ndim())) {
      core::fail<ShapeError>(type_of(*a), " and ", type_of(*b), " do not both have ", count,
                             " axes to sum over.");
    }
    Shape last;
    while (last.rank() < count) last.push_back(last.rank() - count);
    return paired(*a, *b, last, Axes().resolve(count));
  });
}

Array tensordot(const Operand& a, const Operand& b, const Axes& of_a, const Axes& of_b) {
  return ops::call("tensordot", a, b, [&] { return paired(*a, *b, of_a, of_b); });
}

}  // namespace weir

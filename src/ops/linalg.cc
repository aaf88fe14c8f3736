#include "weir/linalg.h"

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"

namespace weir {

Array matmul(const Operand& a, const Operand& b) {
  return ops::call({"matmul", a.site(), {&a, &b}}, [&] {
    if (a->ndim() == 0 || b->ndim() == 0 || a->shape()[-1] != b->shape()[b->ndim() == 1 ? 0 : -2]) {
      core::fail<ShapeError>("the columns of ", ops::type_of(*a), " do not match the rows of ",
                             ops::type_of(*b), ".");
    }
    const DType dtype = ops::common_type({*a, *b});
    const DType wide = dtype == boolean ? i64 : core::compute_type(dtype);
    const Array left = ops::cast(a->ndim() == 1 ? expand_dims(*a, 0) : *a, wide);
    const Array right = ops::cast(b->ndim() == 1 ? expand_dims(*b, 1) : *b, wide);
    const Array result = is_floating(dtype)
                             ? ops::product(left, right)
                             : sum(expand_dims(left, -1) * expand_dims(right, -3), -2);
    Shape shape = result.shape();
    if (a->ndim() == 1) shape.erase(-2);
    if (b->ndim() == 1) shape.erase(-1);
    return ops::cast(ops::reshaped(result, shape), dtype);
  });
}

}  // namespace weir

#include "ops/trace/builders.h"

#include <algorithm>

#include "core/base/caller.h"
#include "ops/complex/parts.h"

namespace weir::ops {

using core::Coordinate;
using core::Fn;

namespace {

/// Orders the categories of types for promotion: boolean, then integer, floating-point and complex.
int category_rank(DType dtype) {
  return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : static_cast<int>(dtype != boolean);
}

/// The type that a function computes in when its operands promote to `dtype`.
DType type_for(Fn fn, DType dtype) {
  const core::Domain domain = info(fn).domain;
  if (in_domain(dtype, domain)) return dtype;
  if (domain == core::Domain::floats) return f64;
  if (dtype == boolean && is_comparison(fn)) return u8;
  core::fail<TypeError>("the operation does not take ", dtype, ". ",
                        fn == Fn::bit_xor ? "For a power, use pow." : "Convert with astype first.");
}

void check_fits(const Array& x, DType dtype) {
  if (!is_integer(x.dtype()) || !is_integer(dtype) || x.dtype() == dtype) return;
  check_in_range(x, range_of(dtype), core::cat("a whole number does not fit in ", dtype, "."));
}

Shape batch_shape(Shape shape) {
  shape.erase(-1);
  shape.erase(-1);
  return shape;
}

Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

}  // namespace

std::optional<core::Scalar> number_in(const Array& x) {
  const auto* scalar = core::storage_if<core::Scalar>(x);
  return scalar != nullptr && is_weak(x) ? std::optional(*scalar) : std::nullopt;
}

Array constant(double value, const core::Type& type) {
  return emit(core::Literal{core::Scalar::of(value).as(type.dtype)}, {}, type);
}

Array positions(const Shape& shape) {
  (void)shape.elements();
  return emit(core::Iota{core::dense_strides(shape)}, {}, {i64, shape});
}

DType common_type(const Leaves& operands) {
  std::optional<DType> strong;
  std::optional<DType> weak;
  for (const Array& x : operands) {
    const DType dtype = x.dtype();
    if (!is_weak(x)) {
      strong = result_type(strong.value_or(dtype), dtype);
    } else if (!weak ||
               std::pair(category_rank(dtype), dtype) > std::pair(category_rank(*weak), *weak)) {
      weak = dtype;
    }
  }
  if (!strong) return weak.value_or(f64);
  if (!weak || category_rank(*weak) <= category_rank(*strong)) return *strong;
  if (is_complex(*weak)) return core::complex_type(*strong);
  return is_floating(*weak) ? f64 : i64;
}

Array cast(const Array& x, DType dtype) {
  if (type_of(x).dtype == dtype) return x;
  core::check_convertible(x.dtype(), dtype);
  const std::optional<core::Scalar> number = number_in(x);
  if (!number) {
    if (is_complex(x.dtype()) || is_complex(dtype))
      return with_weakness(complex_cast(x, dtype), is_weak(x));
    if (is_weak(x)) check_fits(x, dtype);
    return with_weakness(emit(core::Map{Fn::convert}, {x}, {dtype, x.shape()}), is_weak(x));
  }
  const core::Scalar converted = number->as(dtype);
  if (is_integer(dtype) && is_integer(x.dtype()) &&
      converted.get<double>() != number->get<double>()) {
    core::fail<ValueError>("the number ", x, " does not fit in ", dtype, ".");
  }
  return core::scalar_array(converted, true);
}

bool adapts(DType weak, DType to) { return std::max(category_rank(to), 1) >= category_rank(weak); }

Array checked_cast(const Array& x, DType dtype) {
  if (!is_weak(x)) check_fits(x, dtype);
  return cast(x, dtype);
}

IntegerRange range_of(DType dtype) {
  // A conversion from a float saturates.
  return {core::Scalar::of(-infinity).as(dtype).get<std::int64_t>(),
          core::Scalar::of(infinity).as(dtype).get<std::uint64_t>()};
}

// Eager code knows the value of a weak scalar and rejects it as soon as its use is traced, even in
// a branch that is not taken. To make compiled code agree, the check is recorded in the trace that
// owns the scalar, outside any branch.
void check_in_range(const Array& x, IntegerRange range, const std::string& message) {
  const ResumeTrace scope(is_weak(x) ? Trace::active().owner_of(x) : Trace::active());
  const auto check_order = [&](const Array& low, const Array& high) {
    const Array holds = emit(core::Map{Fn::less_equal}, {low, high}, {boolean, {}});
    Trace::active().name(emit(core::Map{Fn::check}, {holds}, type_of(holds)), message, true);
  };
  const auto limit = [&](auto value) {
    return emit(core::Literal{core::Scalar::of(value).as(x.dtype())}, {}, type_of(x));
  };
  const IntegerRange own = range_of(x.dtype());
  if (own.least < range.least) check_order(limit(range.least), x);
  if (own.greatest > range.greatest) check_order(x, limit(range.greatest));
}

Array with_weakness(const Array& x, bool weak) {
  if (is_weak(x) == weak) return x;
  // A strong scalar would be captured as a parameter. Recording a Reshape lets the scalar enter the
  // trace while it is still weak.
  if (number_in(x)) return emit(core::Reshape{}, {x}, type_of(x));
  core::ArrayState state = core::state_of(x);
  state.weak = weak;
  return core::make_array(std::move(state));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      core::fail<ShapeError>("the shapes ", a, " and ", b, " do not broadcast: ", a[axis],
                             " meets ", b[axis], ". Add an axis with newaxis, or reshape.");
    }
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return shape;
}

Array broadcast(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (broadcast_shapes(x.shape(), shape) != shape) {
    core::fail<ShapeError>("the shape ", x.shape(), " does not broadcast to ", shape, ".");
  }
  core::Access access(x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] != 1) access[axis] = Coordinate::along(axis + shape.rank() - x.ndim());
  }
  return view(x, std::move(access), shape);
}

Array view(const Array& x, core::Access access, const Shape& shape) {
  return emit(core::View{std::move(access)}, {x}, {x.dtype(), shape});
}

Array reshaped(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  // Adding or removing axes of size 1 is a view, which composes with others.
  core::Access access(x.ndim());
  int to = 0;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] == 1) continue;
    while (to < shape.rank() && shape[to] == 1) ++to;
    if (to == shape.rank() || shape[to] != x.shape()[axis]) {
      return emit(core::Reshape{}, {x}, {x.dtype(), shape});
    }
    access[axis] = Coordinate::along(to++);
  }
  return view(x, std::move(access), shape);
}

Array permuted(const Array& x, const Shape& order) {
  core::Access access(x.ndim());
  Shape shape;
  for (const std::int64_t axis : order) {
    access[axis] = Coordinate::along(shape.rank());
    shape.push_back(x.shape()[axis]);
  }
  return view(x, std::move(access), shape);
}

Array moved_axis(const Array& x, int source, int destination) {
  if (source == destination) return x;
  Shape order = Axes().resolve(x.ndim());
  order.erase(source);
  order.insert(destination, source);
  return permuted(x, order);
}

Array map(Fn fn, Leaves operands) {
  const auto first = operands.begin() + (fn == Fn::select ? 1 : 0);
  const DType common = common_type({first, operands.end()});
  const bool weak = std::all_of(first, operands.end(), is_weak);
  Shape shape;
  for (const Array& x : operands) shape = broadcast_shapes(shape, x.shape());
  if (is_complex(common))
    return with_weakness(complex_map(fn, operands, common), weak && shape.empty());
  const DType dtype = type_for(fn, common);
  for (auto x = operands.begin(); x != operands.end(); ++x) {
    *x = broadcast(cast(*x, x < first ? boolean : dtype), shape);
  }
  const Array result = emit(core::Map{fn}, operands, {is_comparison(fn) ? boolean : dtype, shape});
  return with_weakness(result, weak && shape.empty());
}

Array reduce(core::Monoid monoid, const Array& x, std::uint32_t axes) {
  if (is_complex(x.dtype())) {
    if (monoid != core::Monoid::sum) refuse_complex(x.dtype());
    return on_each_part(x, [&](const Array& part) { return reduce(monoid, part, axes); });
  }
  const core::Reduce op{monoid, axes};
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!op.reduces(axis)) shape.push_back(x.shape()[axis]);
  }
  return emit(op, {x}, {accumulator_type(monoid, x.dtype()), shape});
}

Array unreduce(const Array& x, std::uint32_t axes, const Shape& shape) {
  core::Access access;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((axes >> axis & 1U) == 0) access.push_back(Coordinate::along(axis));
  }
  return view(x, std::move(access), shape);
}

Array gather(const Array& x, const core::Access& access, const Leaves& indices,
             const Shape& shape) {
  if (!is_indirect(access)) return view(x, access, shape);
  Leaves operands{x};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return emit(core::Gather{access}, operands, {x.dtype(), shape});
}

Array scatter(const core::Scatter& op, const Array& base, const Array& values,
              const Leaves& indices) {
  // Many values may be added to the same element, so accumulate in f64. With this many values, an
  // f64 copy of the base costs little. With fewer, the scheduler keeps the sums precise itself.
  const DType dtype = base.dtype();
  if (is_complex(dtype) && op.monoid && !op.adds()) refuse_complex(dtype);
  if (op.adds() && !indices.empty() && is_inexact(dtype) && core::part_type(dtype) != f64 &&
      4 * values.size() > base.size()) {
    const DType wide = accumulator_type(core::Monoid::sum, dtype);
    return cast(scatter(op, cast(base, wide), cast(values, wide), indices), dtype);
  }
  Leaves operands{base, values};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return emit(op, operands, type_of(base));
}

Array scatter_if(const Array& condition, const core::Scatter& op, const Array& base,
                 const Array& values, const Leaves& indices) {
  const core::Type type = type_of(values);
  const Array idle = !op.monoid ? gather(base, op.access, indices, type.shape)
                                : emit(core::Literal{identity(*op.monoid, type.dtype)}, {}, type);
  return scatter(op, base, map(Fn::select, {condition, values, idle}), indices);
}

Array product(const Array& a, const Array& b) {
  if (is_complex(a.dtype()) || is_complex(b.dtype())) return complex_product(a, b);
  const Shape batch = broadcast_shapes(batch_shape(a.shape()), batch_shape(b.shape()));
  const std::int64_t rows = a.shape()[-2];
  const std::int64_t depth = a.shape()[-1];
  const std::int64_t columns = b.shape()[-1];
  const Shape shape = with_matrix(batch, rows, columns);
  // A Matmul iterates over the result's axes and the summed axis. Flatten the batch axes if that
  // would be more axes than a Shape holds.
  if (shape.rank() == max_rank) {
    const auto stacked = [&](const Array& x) {
      const Array whole = broadcast(x, with_matrix(batch, x.shape()[-2], x.shape()[-1]));
      return reshaped(whole, {batch.elements(), x.shape()[-2], x.shape()[-1]});
    };
    return reshaped(product(stacked(a), stacked(b)), shape);
  }
  // Multiply a stack by a single matrix as one tall product, so that the gradient does not need a
  // matrix for each batch element.
  if (a.ndim() > 2 && b.ndim() == 2) {
    return reshaped(product(reshaped(a, {batch.elements() * rows, depth}), b), shape);
  }
  if (a.ndim() == 2 && b.ndim() > 2 && columns == 1)
    return swapped(product(swapped(b), swapped(a)));
  return emit(core::Matmul{},
              {broadcast(a, with_matrix(batch, rows, depth)),
               broadcast(b, with_matrix(batch, depth, columns))},
              {a.dtype(), shape});
}

}  // namespace weir::ops

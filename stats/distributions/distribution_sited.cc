#include "stats/distributions/distribution_sited.h"

namespace weir::stats::sited {

DType float_type(const std::vector<Array>& arrays, Site site) {
  std::optional<DType> type;
  std::vector<Array> scalars;
  for (const Array& x : arrays) {
    if (!x.has_value() || !is_floating(x.dtype())) continue;
    if (x.ndim() == 0 && x.dtype() == f64) {
      scalars.push_back(x);
    } else {
      type = result_type(type.value_or(x.dtype()), x.dtype());
    }
  }
  if (type.value_or(f64) == f64) return f64;
  // A C++ number and an f64 scalar differ only in how they promote, so try a promotion.
  for (const Array& x : scalars) {
    if ((astype(Sited{0, site}, *type) + x).array.dtype() == f64) return f64;
  }
  return *type;
}

Sited promoting_like(std::vector<Array> arrays, Site site) {
  const Sited zero{0.0, site};
  const DType type = float_type(arrays, site);
  arrays.push_back(astype(zero, f32));
  const bool all_are_numbers = type == f64 && float_type(arrays, site) == f32;
  return all_are_numbers ? zero : astype(zero, type);
}

// Each round doubles the number of terms in each sum.
Sited log_cumulative_sum(Sited u) {
  for (std::int64_t terms = 1; terms < u.shape()[-1]; terms *= 2) {
    const Sited later = u[{ellipsis, Slice{terms}}];
    const Sited earlier = u[{ellipsis, Slice{none, -terms}}];
    u = concat_last_axis(u[{ellipsis, Slice{0, terms}}],
                         where(earlier == -infinity, later, logaddexp(later, earlier)));
  }
  return u;
}

std::optional<double> known(const Array& x) {
  if (!x.has_value() || x.ndim() != 0 || x.is_traced()) return std::nullopt;
  try {
    return x.item<double>();
  } catch (const TransferError&) {
    return std::nullopt;
  }
}

const Array& given(std::string_view who, const Operand& x) {
  if (!x->has_value()) {
    fail<ValueError>(x.site(), who, "an argument has no value. It may have been moved from.");
  }
  return *x;
}

std::optional<Shape> joint_shape(const std::vector<Shape>& shapes) {
  try {
    return broadcast_shapes(shapes);
  } catch (const ShapeError&) {
    return std::nullopt;
  }
}

Shape joined(Shape front, const Shape& back) {
  for (const std::int64_t size : back) front.push_back(size);
  return front;
}

Shape leading_axes(Shape shape, int count) {
  for (int i = 0; i < count; ++i) shape.erase(shape.rank() - 1);
  return shape;
}

}  // namespace weir::stats::sited

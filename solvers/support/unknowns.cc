#include "solvers/support/unknowns.h"

#include <algorithm>

#include "ops/trace/compose.h"
#include "weir/random.h"
#include "weir/tree.h"
#include "weir/type_info.h"

namespace weir::solvers {
namespace {

bool holds_complex(const Array& x) { return is_complex(x.dtype()); }

}  // namespace

void check_unknowns(const Leaves& x) {
  if (x.empty()) core::fail<ValueError>("there is no array to solve for.");
  for (const Array& leaf : x) {
    if (!is_inexact(leaf.dtype()))
      core::fail<TypeError>("the unknowns must be floating-point, not ", type_of(leaf), ".");
  }
}

Packing::Packing(const Leaves& like, Complex complex)
    : given_(ops::types_of(like)),
      real_(complex == Complex::kept && std::ranges::all_of(like, holds_complex) ? Leaves()
                                                                                 : like) {
  check_unknowns(like);
  parts_ = ops::types_of(real_.split(tree_map(ops::widened, like)));
}

Array Packing::pack(const Leaves& leaves) const {
  const Leaves parts = real_.split(tree_map(ops::widened, leaves));
  return parts.size() == 1 ? parts[0] : weir::ravel(parts);
}

Leaves Packing::unpack(const Array& x) const {
  return real_.joined(parts_.size() == 1 ? Leaves{cast(x, parts_[0].dtype)}
                                         : weir::unravel(x, ops::specs_of(parts_)));
}

Leaves Packing::result(const Array& x) const {
  Leaves leaves = unpack(x);
  for (std::size_t k = 0; k < leaves.size(); ++k) leaves[k] = cast(leaves[k], given_[k].dtype);
  return leaves;
}

ArrayFunction Packing::packed(const FlatFunction& f, const char* what) const {
  return [*this, checked = keeping_types(as_users_code(f), given_.size(), what)](const Array& x) {
    return pack(checked(unpack(x)));
  };
}

Array scaled(const Array& scale, const Array& x) {
  return cast(scale, holds_complex(scale) ? x.dtype() : core::part_type(x.dtype())) * x;
}

Array divided(const Array& x, const Array& scale) {
  if (!holds_complex(x)) return cast(cast(x, f64) / scale, x.dtype());
  return ops::on_each_part(x, [&](const Array& part) { return divided(part, scale); });
}

Array inner_product(const Array& u, const Array& v) {
  return sum(ops::conjugated(ops::in_double_precision(u)) * ops::in_double_precision(v));
}

Array real_inner_product(const Array& u, const Array& v) {
  const Array product = inner_product(u, v);
  return holds_complex(product) ? ops::real_part(product) : product;
}

Array largest_magnitude(const Array& x) {
  return x.size() > 0 ? cast(max(abs(x)), f64) : literal(0);
}

Array irregular_like(const Array& x) {
  return cast(1 + random::uniform(literal(0, u64), x.shape(), f32), x.dtype());
}

double epsilon_of(DType dtype) { return finfo(core::part_type(dtype)).eps; }

}  // namespace weir::solvers

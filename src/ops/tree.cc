#include "weir/tree.h"

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/indexing.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"

namespace weir::detail {

std::string Path::text() const {
  return parent == nullptr ? "" : parent->text() + '.' + std::to_string(position);
}

void check_same_structure(const Leaves& a, const Leaves& b, const char* operation, Site site) {
  const core::CallerScope scope(operation, site);
  if (a.size() != b.size()) {
    core::fail<ShapeError>("one struct holds ", a.size(), " arrays and the other ", b.size(), ".");
  }
}

Array ravel(const Leaves& leaves, Site site) {
  return ops::call({"ravel", site}, [&] {
    Leaves parts;
    for (const Array& leaf : leaves) parts.push_back(reshape(leaf, {leaf.size()}));
    return parts.empty() ? zeros({0}) : concatenate(parts);
  });
}

Leaves unravel(const Operand& flat, const Leaves& like) {
  return ops::call_for_leaves({"unravel", flat.site(), {&flat}}, [&] {
    std::int64_t total = 0;
    for (const Array& leaf : like) total += leaf.size();
    if (flat->shape() != Shape{total}) {
      core::fail<ShapeError>("the struct has ", total, " elements, but the vector is ",
                             ops::type_of(*flat), ".");
    }
    Leaves leaves;
    std::int64_t start = 0;
    for (const Array& leaf : like) {
      const Array part = (*flat)[Slice{start, start + leaf.size()}];
      leaves.push_back(ops::cast(ops::reshaped(part, leaf.shape()), leaf.dtype()));
      start += leaf.size();
    }
    return leaves;
  });
}

Array vdot(const Leaves& a, const Leaves& b, Site site) {
  return ops::call({"vdot", site}, [&] {
    check_same_structure(a, b, "vdot", site);
    Array total = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (a[i].size() != b[i].size()) {
        core::fail<ShapeError>("array ", i + 1, " is ", ops::type_of(a[i]), " on one side and ",
                               ops::type_of(b[i]), " on the other.");
      }
      total = total + sum(a[i] * ops::reshaped(b[i], a[i].shape()));
    }
    return total;
  });
}

}  // namespace weir::detail

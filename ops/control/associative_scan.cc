// The running totals at the odd positions are those of the pairs, and each even one combines the
// total before it with its own element. That is about 2n combinations in 2 log n steps.
#include "ops/control/associative_scan.h"

#include "ops/trace/compose.h"
#include "weir/loops.h"

namespace weir {

ops::Leaves ops::running_totals(absl::FunctionRef<Leaves(const Leaves&, const Leaves&)> combine,
                                const Leaves& xs, int axis, bool reverse) {
  const auto part = [&](Leaves arrays, Slice positions) {
    for (Array& x : arrays) x = along(x, axis, positions);
    return arrays;
  };
  if (reverse) {
    const Slice backwards{none, none, -1};
    return part(running_totals(combine, part(xs, backwards), axis), backwards);
  }
  const std::int64_t size = xs[0].shape()[axis];
  if (size < 2) return xs;
  Leaves totals = xs;
  const auto write = [&](Slice positions, const Leaves& values) {
    for (std::size_t k = 0; k < xs.size(); ++k)
      totals[k] = update(totals[k], on_axis(xs[k], axis, positions), values[k]);
  };
  const Slice odd{1, none, 2};
  const Slice even{2, none, 2};
  const Leaves of_pairs =
      running_totals(combine, combine(part(xs, {0, -1, 2}), part(xs, odd)), axis);
  write(odd, of_pairs);
  if (size > 2) write(even, combine(part(of_pairs, {0, (size - 1) / 2}), part(xs, even)));
  return totals;
}

detail::Leaves detail::associative_scan(const FlatFunction& combine, const Leaves& xs,
                                        const AssociativeScanOptions& options, Site site) {
  return ops::call_for_leaves({"associative_scan", site}, [&] {
    if (xs.empty()) core::fail<ValueError>("xs holds no arrays.");
    const auto size_along = [&](const Array& x) {
      return x.shape()[core::resolve_axis(options.axis, x.ndim())];
    };
    for (const Array& x : xs) {
      if (size_along(x) == size_along(xs[0])) continue;
      core::fail<ShapeError>("xs holds ", ops::type_of(xs[0]), " and ", ops::type_of(x),
                             ", which differ along axis ", options.axis, ".");
    }
    const auto checked = [&](const Leaves& earlier, const Leaves& later) {
      Leaves results;
      {
        const core::CallerScope users_code(core::Caller{});
        results = combine(ops::joined(earlier, later));
      }
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (ops::type_of(results[k]) == ops::type_of(later[k])) continue;
        core::fail<ShapeError>("the function gets runs of elements of ", ops::type_of(later[k]),
                               " and returns ", ops::type_of(results[k]),
                               ". It must combine them pair by pair, and keep their type.");
      }
      return results;
    };
    return ops::running_totals(checked, xs, options.axis, options.reverse);
  });
}

}  // namespace weir

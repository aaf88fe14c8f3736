// Jacobians and gradients with auxiliary results, built on grad, jvp, vjp and vmap.
#include "weir/derivatives.h"

#include <algorithm>

#include "ops/trace/compose.h"
#include "ops/transforms/transforms.h"
#include "weir/elementwise.h"
#include "weir/vmap.h"

namespace weir::detail {
namespace {

/// Wraps a traced function so that it can be called several times, while the user's code runs once.
FlatFunction replaying(const ops::Function& function) {
  return [&function](Leaves x) {
    const Leaves values =
        ops::evaluate_known(*function.program, function.inputs(std::move(x))).values;
    Leaves results;
    for (const core::NodeId id : function.graph().outputs) results.push_back(values[id]);
    return results;
  };
}

/// The standard basis of the space that some arrays span together. `vectors` has an entry for each
/// array, with the basis vectors along a new first axis. Each entry is computed by comparing
/// indices, and so takes no memory.
struct Basis {
  Leaves vectors;
  std::vector<Slice> own;  ///< The vectors that belong to each array.

  explicit Basis(const Leaves& like) {
    std::int64_t total = 0;
    for (const Array& x : like) total += x.size();
    std::int64_t start = 0;
    for (const Array& x : like) {
      core::Type type = ops::type_of(x);
      core::Iota distance{core::dense_strides(type.shape), start};
      distance.steps.insert(0, -1);
      type.shape.insert(0, total);
      const core::Type whole{i64, type.shape};
      const Array is_own = ops::emit(distance, {}, whole) == ops::constant(0, whole);
      vectors.push_back(where(is_own, ops::constant(1, type), ops::constant(0, type)));
      own.push_back({start, start + x.size()});
      start += x.size();
    }
  }
};

Shape block_shape(Shape y, const Shape& x) {
  for (const std::int64_t size : x) y.push_back(size);
  return y;
}

}  // namespace

Leaves gradient_with_aux(const FlatFunction& f, const Leaves& x, Site site) {
  return ops::call_for_leaves({"grad", site}, [&] {
    const ops::Function function = ops::trace_function(f, x, {.forward = 1, .transposed = 1});
    const FlatFunction results_of = replaying(function);
    const auto value_of = [&](Leaves inputs) { return Leaves{results_of(std::move(inputs))[0]}; };
    const Leaves both = gradient(value_of, x, true, site);
    const bool was_silent = std::exchange(ops::Trace::active().silent, true);
    Leaves leaves = results_of(x);
    ops::Trace::active().silent = was_silent;
    leaves[0] = both[0];
    leaves.insert(leaves.end(), both.begin() + 1, both.end());
    return leaves;
  });
}

Leaves jacobian(const FlatFunction& f, const Leaves& x, JacobianMode mode, Site site) {
  const bool forward = mode == JacobianMode::forward;
  const char* name = forward ? "jacfwd" : "jacrev";
  return ops::call_for_leaves({name, site}, [&] {
    if (x.empty()) return Leaves();
    if (std::none_of(x.begin(), x.end(), [](const Array& a) { return is_inexact(a.dtype()); })) {
      core::fail<TypeError>("the argument is ", ops::type_of(x[0]),
                            ". Convert it to a float with astype.");
    }
    Leaves y;
    std::shared_ptr<const Linearised> linearised;
    if (!forward) std::tie(y, linearised) = vjp(f, x, site);
    if (!forward && y.empty()) return y;
    const auto along_one = [&](const Leaves& direction) {
      const core::CallerScope scope(name, site);
      if (!forward) return pull_back(*linearised, direction, site);
      y = jvp(f, x, direction, site).second;
      return y;
    };
    const Basis basis(forward ? x : y);
    const Leaves derivatives =
        vmap(along_one, basis.vectors, std::vector<std::size_t>(basis.own.size()), 1,
             {.out_axis = forward ? -1 : 0}, site);
    Leaves blocks;
    for (std::size_t i = 0; i < y.size(); ++i) {
      for (std::size_t j = 0; j < x.size(); ++j) {
        const Array flat = forward ? ops::along(derivatives[i], -1, basis.own[j])
                                   : ops::along(derivatives[j], 0, basis.own[i]);
        blocks.push_back(ops::reshaped(flat, block_shape(y[i].shape(), x[j].shape())));
      }
    }
    return blocks;
  });
}

}  // namespace weir::detail

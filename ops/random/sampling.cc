#include "ops/random/sampling.h"

#include "ops/trace/compose.h"
#include "weir/loops.h"
#include "weir/tree.h"
#include "weir/vmap.h"

namespace weir::random {

Array keys_for(const Array& key, const Shape& shape) { return hashed(key, ops::positions(shape)); }

Array random_bits(const Array& keys, const Array& counter) {
  return ops::map(core::Fn::threefry, {keys, ops::cast(ops::with_weakness(counter, false), u64)});
}

Array open_unit(const Array& bits) { return fraction(bits) + 0x1p-53; }

Shape shape_or(const Shape& shape, const Leaves& parameters) {
  Shape own;
  for (const Array& parameter : parameters) own = ops::broadcast_shapes(own, parameter.shape());
  return shape.empty() ? own : shape;
}

Array parameter(const Array& x, const Shape& shape) {
  return ops::broadcast(ops::strong(x, f64), shape);
}

Array for_each_element(const Leaves& arrays, absl::FunctionRef<Array(const Leaves&)> f) {
  const core::Caller caller = core::current_caller();
  const auto flat = [](const Array& x) { return ops::reshaped(x, {x.size()}); };
  const auto element = [&](const Leaves& scalars) {
    const core::CallerScope scope(caller);
    return f(scalars);
  };
  return ops::reshaped(vmap(element)(tree_map(flat, arrays)), arrays[0].shape());
}

Array by_rejection(const Array& keys, const Leaves& parameters, Attempt attempt) {
  const auto [value, accepted] = attempt(keys, Array(0), parameters);
  const Leaves arrays = ops::joined({value, accepted, keys}, parameters);
  return for_each_element(arrays, [&](const Leaves& element) {
    const core::Caller caller = core::current_caller();
    using State = std::pair<std::pair<Array, Array>, Array>;
    const auto again = [&](const State& state) {
      const core::CallerScope scope(caller);
      return State(attempt(element[2], state.second, ops::slice(element, 3)), state.second + 1);
    };
    const auto rejected = [&](const State& state) {
      return logical_not({state.first.second, caller.site});
    };
    return while_loop(rejected, again, State({element[0], element[1]}, 1)).first.first;
  });
}

Array by_inversion(const Array& keys, const Array& chance_of_zero,
                   absl::FunctionRef<Array(const Array&, const Array&)> next) {
  struct State {
    Array left, chance, count;
  };
  const core::Caller caller = core::current_caller();
  const auto step = [&](const Array& k, const State& s) {
    const core::CallerScope scope(caller);
    const Array left = s.left - s.chance;
    return State{left, next(s.chance, k), where(left > 0, s.count + 1, s.count)};
  };
  const State first{open_unit(random_bits(keys, 0)), chance_of_zero, zeros_like(chance_of_zero)};
  return fori_loop(0, 48, step, first).count;
}

}  // namespace weir::random

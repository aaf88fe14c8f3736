// Recording loops. scan, fori_loop and while_loop all become the Scan primitive.
#include "weir/loops.h"

#include <iterator>
#include <limits>

#include "core/base/caller.h"
#include "ops/control/invariant_tables.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "ops/transforms/transforms.h"
#include "weir/control.h"

namespace weir {

ops::Leaves ops::scan(const detail::FlatFunction& body, const Leaves& init, const Leaves& xs,
                      const core::Steps& steps) {
  Leaves like;
  for (const Array& carry : init) like.emplace_back(Spec{carry.shape(), carry.dtype()});
  for (const Array& x : xs) {
    Shape shape = x.shape();
    shape.erase(0);
    like.emplace_back(Spec{shape, x.dtype()});
  }
  Function function = trace_for_caller(body, like);
  if (Trace::active().pending().transposed > 0 && steps.length > 1)
    hoist_tables(function, like.size());
  const core::Scan op{steps, function.program, static_cast<int>(init.size()),
                      static_cast<int>(xs.size())};
  const Array loop = steps.length > 0 ? emit(op, function.inputs(joined(init, xs)), {}) : Array();
  Leaves results;
  for (int r = 0; r < std::ssize(function.graph().outputs); ++r) {
    const core::Type type = op.result_type(r);
    if (steps.length > 0) {
      results.push_back(emit(core::Result{r}, {loop}, type));
    } else {
      results.push_back(op.is_carry(r) ? with_weakness(init[r], false) : constant(0, type));
    }
  }
  return results;
}

Array ops::as_control(const Array& condition, const char* what) {
  if (type_of(condition) != core::Type{boolean, {}}) {
    core::fail<TypeError>(what, " is ", type_of(condition), ", not a boolean scalar. ",
                          condition.ndim() > 0 ? "Reduce it with any or all." : "Compare it.");
  }
  return with_weakness(cast(condition, i64), false);
}

ops::Leaves ops::when(const Array& condition, const Leaves& values,
                      const detail::FlatFunction& body) {
  const auto once = [&](const Leaves& carries) {
    return joined({constant(0, {i64, {}})}, body(slice(carries, 1)));
  };
  return slice(scan(once, joined({as_control(condition, "the predicate")}, values), {},
                    core::Steps::at_most_one()),
               1);
}

namespace detail {
namespace {

using ops::joined;
using ops::slice;

/// The length of the tape of a loop without max_steps, if checkpoints cannot replace the tape.
constexpr std::int64_t unbounded_length = 4096;

std::int64_t length_of(const Leaves& xs, std::optional<std::int64_t> length) {
  for (const Array& x : xs) {
    if (x.ndim() == 0) core::fail<ShapeError>("an array in xs has no axis to step along.");
    if (length && *length != x.shape()[0]) {
      core::fail<ShapeError>("there are ", *length, " steps, but an array in xs is ",
                             ops::type_of(x), ".");
    }
    length = x.shape()[0];
  }
  if (!length) core::fail<ValueError>("without xs, the loop needs {.length = n}.");
  if (*length < 0 || *length > max_elements) {
    core::fail<ValueError>("the length is from 0 to 2^52, not ", *length, ".");
  }
  return *length;
}

core::Steps steps_of(const WhileOptions& options) {
  if (!options.max_steps) return {unbounded_length, false, core::Trips::unbounded};
  if (*options.max_steps < 1 || *options.max_steps > max_elements) {
    core::fail<ValueError>("max_steps is from 1 to 2^52, not ", *options.max_steps, ".");
  }
  return {*options.max_steps, false, core::Trips::bounded};
}

Leaves arrays_of(const Arguments& arguments) {
  Leaves arrays;
  for (const Argument& argument : arguments.leaves) arrays.push_back(*argument.array);
  return arrays;
}

/// Calls the user's function, whose operations are attributed to their own source lines.
Leaves call_users(const FlatFunction& f, Leaves values) {
  const core::CallerScope users_code(core::Caller{});
  return f(std::move(values));
}

}  // namespace

Leaves take_front(Leaves& leaves, std::size_t count) {
  const auto end = leaves.begin() + static_cast<std::ptrdiff_t>(count);
  Leaves front(std::make_move_iterator(leaves.begin()), std::make_move_iterator(end));
  leaves.erase(leaves.begin(), end);
  return front;
}

void check_carry(const TreeLayout& before, const TreeLayout& after, Leaves& next,
                 const char* operation, Site site) {
  const core::CallerScope scope(operation, site);
  check_same_structure(
      after.structure, before.structure,
      {operation, "the carry that the body returns", "the carry that it gets", site});
  if (before.key != after.key) {
    core::fail<ShapeError>(
        "the body changes the carry's structure, or a field that is not an "
        "array. Such fields are static: make it an Array.");
  }
  for (std::size_t i = 0; i < next.size(); ++i) {
    const auto& [path, spec] = before.leaves[i];
    const core::Type type{spec.dtype, spec.shape};
    next[i] = ops::adapted(next[i], type.dtype);
    if (ops::type_of(next[i]) == type) continue;
    core::fail<ShapeError>("carry", path, " enters as ", type, " and leaves as ",
                           ops::type_of(next[i]), ". ",
                           next[i].shape() == type.shape ? "Convert" : "Reshape",
                           " it before returning, or start from that type.");
  }
}

Array loop_bound(const Operand& bound, Site site) {
  const core::CallerScope scope("fori_loop", site);
  if (bound->ndim() != 0 || !is_integer(bound->dtype())) {
    core::fail<TypeError>("a bound is an integer scalar, not ", ops::type_of(*bound), ".");
  }
  if (bound->dtype() == i64) return *bound;
  return ops::call("fori_loop", bound, [&] { return ops::checked_cast(*bound, i64); });
}

std::int64_t steps_between(std::int64_t start, std::int64_t stop) {
  if (stop <= start) return 0;
  std::int64_t steps = 0;
  return __builtin_sub_overflow(stop, start, &steps) ? std::numeric_limits<std::int64_t>::max()
                                                     : steps;
}

Leaves scan(const FlatFunction& body, const Arguments& init, const Leaves& xs,
            const ScanOptions& options, const char* operation, Site site) {
  return ops::call_for_leaves({.name = operation, .site = site, .moved = init.leaves}, [&] {
    return ops::scan([&](Leaves values) { return call_users(body, std::move(values)); },
                     arrays_of(init), xs, {length_of(xs, options.length), options.reverse});
  });
}

/// The condition is the loop's control, which each step computes for the next.
Leaves while_loop(const FlatFunction& keep_going, const FlatFunction& body, const Arguments& init,
                  const WhileOptions& options, const char* operation, Site site) {
  return ops::call_for_leaves({.name = operation, .site = site, .moved = init.leaves}, [&] {
    const core::Steps steps = steps_of(options);
    Leaves carries = arrays_of(init);
    for (Array& carry : carries) carry = ops::with_weakness(carry, false);
    const ops::Function condition = ops::trace_function(keep_going, carries);
    const auto with_control = [&](const Leaves& state) {
      const Array holds = ops::call_program(*condition.program, condition.inputs(state))[0];
      return joined({ops::as_control(holds, "the condition")}, state);
    };
    const auto step = [&](const Leaves& state) {
      return with_control(call_users(body, slice(state, 1)));
    };
    const Leaves last = ops::scan(step, with_control(carries), {}, steps);
    // The loop itself reports that it has reached max_steps. This check only keeps the loop from
    // being removed as dead code.
    if (options.max_steps)
      check(last[0] <= ops::constant(0, {i64, {}}), "it has reached max_steps.");
    return slice(last, 1);
  });
}

}  // namespace detail
}  // namespace weir

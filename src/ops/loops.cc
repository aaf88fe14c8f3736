#include "weir/loops.h"

#include <iterator>

#include "core/caller.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "ops/transforms.h"

namespace weir {

ops::Leaves ops::scan(const detail::FlatFunction& body, const Leaves& init, const Leaves& xs,
                      std::int64_t length, bool reverse) {
  Leaves like;
  for (const Array& carry : init) like.emplace_back(Spec{carry.shape(), carry.dtype()});
  for (const Array& x : xs) {
    Shape shape = x.shape();
    shape.erase(0);
    like.emplace_back(Spec{shape, x.dtype()});
  }
  const Function function = trace_function(body, like);
  const core::Scan op{function.program, length, reverse, static_cast<int>(init.size()),
                      static_cast<int>(xs.size())};
  const Array loop = length > 0 ? emit(op, function.inputs(joined(init, xs)), {}) : Array();
  Leaves results;
  for (int r = 0; r < std::ssize(function.graph().outputs); ++r) {
    const core::Type type = op.result_type(r);
    if (length > 0) {
      results.push_back(emit(core::Result{r}, {loop}, type));
    } else {
      results.push_back(op.is_carry(r) ? with_weakness(init[r], false) : constant(0, type));
    }
  }
  return results;
}

namespace detail {
namespace {

std::int64_t length_of(const Leaves& xs, std::optional<std::int64_t> length) {
  for (const Array& x : xs) {
    if (x.ndim() == 0) core::fail<ShapeError>("an array in xs has no axis to step along.");
    if (length && *length != x.shape()[0]) {
      core::fail<ShapeError>("there are ", *length, " steps, but an array in xs is ",
                             ops::type_of(x), ".");
    }
    length = x.shape()[0];
  }
  if (!length) core::fail<ValueError>("without xs, it needs {.length = n}.");
  if (*length < 0 || *length > max_elements) {
    core::fail<ValueError>("the length is from 0 to 2^52, not ", *length, ".");
  }
  return *length;
}

}  // namespace

Leaves take_front(Leaves& leaves, std::size_t count) {
  const auto end = leaves.begin() + static_cast<std::ptrdiff_t>(count);
  Leaves front(std::make_move_iterator(leaves.begin()), std::make_move_iterator(end));
  leaves.erase(leaves.begin(), end);
  return front;
}

void check_carry(const CarryLayout& before, const CarryLayout& after, Leaves& next, Site site) {
  const core::CallerScope scope("scan", site);
  if (before.key != after.key || before.leaves.size() != after.leaves.size()) {
    core::fail<ShapeError>(
        "the body changes the carry's structure, or a field that is not an "
        "array. Such fields are static: make it an Array.");
  }
  for (std::size_t i = 0; i < next.size(); ++i) {
    const auto& [path, spec] = before.leaves[i];
    const core::Type type{spec.dtype, spec.shape};
    if (ops::is_weak(next[i]) && (is_floating(type.dtype) || !is_floating(next[i].dtype()))) {
      next[i] = ops::cast(next[i], type.dtype);
    }
    if (ops::type_of(next[i]) == type) continue;
    core::fail<ShapeError>("carry", path, " enters as ", type, " and leaves as ",
                           ops::type_of(next[i]), ". ",
                           next[i].shape() == type.shape ? "Convert" : "Reshape",
                           " it before returning, or start from that type.");
  }
}

Leaves scan(const FlatFunction& body, const Arguments& init, const Leaves& xs,
            const ScanOptions& options, Site site) {
  return ops::call_for_leaves({.name = "scan", .site = site, .moved = init.leaves}, [&] {
    Leaves carries;
    for (const Argument& argument : init.leaves) carries.push_back(*argument.array);
    return ops::scan(body, carries, xs, length_of(xs, options.length), options.reverse);
  });
}

}  // namespace detail
}  // namespace weir

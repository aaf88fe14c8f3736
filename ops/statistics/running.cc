// Running maxima, minima and logsumexps.
#include "ops/control/associative_scan.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/statistics.h"

namespace weir {
namespace {

Array running(decltype(&maximum) combine, const Array& x, int axis, const RunningOptions& options) {
  const auto pairwise = [&](const ops::Leaves& a, const ops::Leaves& b) {
    return ops::Leaves{combine(a[0], b[0])};
  };
  return ops::running_totals(pairwise, {x}, core::resolve_axis(axis, x.ndim()), options.reverse)[0];
}

Array running_extreme(const char* name, decltype(&maximum) extreme, const Operand& x, int axis,
                      const RunningOptions& options) {
  return ops::call(name, x, [&] {
    const Array numbers = x->dtype() == boolean ? ops::cast(*x, u8) : *x;
    return ops::cast(running(extreme, numbers, axis, options), x->dtype());
  });
}

}  // namespace

Array cummax(const Operand& x, AxisIndex axis, const RunningOptions& options) {
  return running_extreme("cummax", maximum, x, axis, options);
}

Array cummin(const Operand& x, AxisIndex axis, const RunningOptions& options) {
  return running_extreme("cummin", minimum, x, axis, options);
}

Array cumlogsumexp(const Operand& x, AxisIndex axis, const RunningOptions& options) {
  return ops::call("cumlogsumexp", x, [&] {
    return ops::cast(running(logaddexp, ops::strong(*x, f64), axis, options),
                     ops::floating(x->dtype()));
  });
}

}  // namespace weir

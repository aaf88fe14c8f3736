// stats::lbfgs(): L-BFGS as a call of its own, which reports where it stopped.
#include "weir/stats/lbfgs.h"

#include <cmath>

#include "ops/trace/call.h"
#include "solvers/minimise/descent.h"

namespace weir::stats {
namespace {

void check_options(const LbfgsOptions& options, Site site) {
  if (options.history < 1) throw ValueError("lbfgs: history must be at least 1.", site);
  if (options.max_iterations < 0) {
    throw ValueError("lbfgs: max_iterations must not be negative.", site);
  }
  if (std::isnan(options.gradient_tolerance) || options.gradient_tolerance < 0) {
    throw ValueError("lbfgs: gradient_tolerance must be a number, and not negative.", site);
  }
}

}  // namespace

std::string_view describe(LbfgsStatus status) {
  switch (status) {
    case LbfgsStatus::converged: return "converged";
    case LbfgsStatus::stalled: return "stalled before the gradient vanished";
    case LbfgsStatus::iteration_limit: return "reached the limit on iterations";
    case LbfgsStatus::start_not_finite: return "the value or gradient is not finite at the start";
  }
  return "unknown";
}

LbfgsResult<Array> detail::run_lbfgs(const std::function<Array(const Array&)>& objective,
                                     const std::vector<Array>& start,
                                     const std::vector<Array>& lower,
                                     const std::vector<Array>& upper, const LbfgsOptions& options,
                                     Site site) {
  using namespace solvers;
  check_options(options, site);
  const auto search = [&] {
    const core::CallerScope scope("lbfgs", site);
    const Array given = ravel(start);
    if (!is_floating(given.dtype()))
      core::fail<TypeError>("the start holds no floating-point array. Convert it with astype.");
    const Array first = cast(given, f64);
    const Box box = box_of(lower, upper, start, [](const Leaves& x) { return ravel(x); });
    const auto has_converged = [&](const Array& /*x*/, const Array& gradient,
                                   const Array& /*scale*/) {
      return largest_magnitude(gradient) <= options.gradient_tolerance;
    };
    const Descent last = descend(traced(as_users_code(objective), first, {1, 1}), first, box,
                                 {options.history, options.max_iterations, has_converged});
    return std::pair(last, largest_magnitude(free_gradient(last.at, box)));
  };
  const auto [last, gradient_norm] = jit(search, {}, site)();
  return {last.at.x,
          last.at.value.item<double>(site),
          gradient_norm.item<double>(),
          last.iterations.item<int>(),
          last.evaluations.item<int>(),
          static_cast<LbfgsStatus>(last.status.item<int>())};
}

}  // namespace weir::stats

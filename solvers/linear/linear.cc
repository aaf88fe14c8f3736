// The entry points of the linear solvers, which check their arguments and pack the unknowns.
#include "weir/solvers/linear.h"

#include <array>
#include <cmath>

#include "ops/trace/call.h"
#include "solvers/linear/krylov.h"
#include "weir/manipulation.h"

namespace weir {

using solvers::LinearSolver;
using solvers::Packing;

detail::Leaves detail::krylov(Krylov method, const FlatFunction& apply, const Leaves& b,
                              const Leaves& start, const FlatFunction& preconditioner,
                              const GmresOptions& options, Site site) {
  constexpr std::array names{"cg", "minres", "gmres", "bicgstab"};
  return ops::call_for_leaves({names.at(static_cast<std::size_t>(method)), site}, [&] {
    if (!(options.rtol.value_or(0) >= 0 && options.atol >= 0 && options.max_steps.value_or(0) >= 0))
      core::fail<ValueError>("rtol, atol and max_steps cannot be negative.");
    if (options.restart < 1) core::fail<ValueError>("restart must be at least 1.");
    const Packing packing(b, Packing::Complex::kept);
    const Array given = packing.pack(b);
    const solvers::KrylovSettings settings{method,
                                           options.rtol,
                                           {},
                                           options.max_steps,
                                           options.restart,
                                           solvers::nan_if(options.nan_on_failure)};
    const LinearSolver solve(
        {packing.packed(apply),
         preconditioner ? packing.packed(preconditioner, "preconditioner's result") : LinearMap()},
        given, solvers::krylov(settings, given.dtype()), solvers::literal(options.atol));
    return packing.result(
        solve(given, start.empty() ? Array() : packing.pack(ops::matching(start, b, "start"))));
  });
}

detail::Leaves detail::custom_linear_solve(const FlatFunction& apply, const Leaves& b,
                                           const FlatFunction& solve,
                                           const FlatFunction& solve_transposed,
                                           const LinearSolveOptions& options, Site site) {
  return ops::call_for_leaves({"custom_linear_solve", site}, [&] {
    if (!(options.rtol.value_or(0) >= 0)) core::fail<ValueError>("rtol cannot be negative.");
    const Packing packing(b, Packing::Complex::kept);
    const Array given = packing.pack(b);
    solvers::LinearAlgorithm algorithm = solvers::direct(
        options.rtol.value_or(solvers::is_double_precision(given.dtype()) ? 1e-4 : 1e-2),
        solvers::nan_if(options.nan_on_failure),
        "the solver's result does not satisfy its system. Tighten the solver's own tolerance, or "
        "raise rtol. In reverse mode, the second solver must solve the transposed system.");
    solvers::LinearMaps maps{packing.packed(apply), packing.packed(solve, "solver's result")};
    if (solve_transposed) {
      maps.inverse_of_transpose = packing.packed(solve_transposed, "solver's result");
    } else {
      algorithm.symmetric_within = std::sqrt(solvers::epsilon_of(given.dtype()));
    }
    return packing.result(LinearSolver(maps, given, algorithm)(given));
  });
}

LinearMap jacobi(const Operand& diagonal) {
  return [given = *diagonal, site = diagonal.site()](const Array& x) {
    return ops::call({"jacobi", site}, [&] {
      if (is_complex(given.dtype()) && !is_complex(x.dtype())) ops::refuse_complex(given.dtype());
      return x * ops::cast(where(given == 0, 1, 1 / given),
                           is_complex(given.dtype()) ? x.dtype() : core::part_type(x.dtype()));
    });
  };
}

LinearMap jacobi(const SparseMatrix& a, Site site) {
  return [of_rows = jacobi({diagonal(a, site), site})](const Array& x) {
    return x.ndim() == 2 ? transpose(of_rows(transpose(x))) : of_rows(x);
  };
}

}  // namespace weir

// Iterative solvers of linear systems, their preconditioners, and a way to make any other solver
// differentiable. Derivatives come from further solves, and not from the iterations.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/solvers/sparse.h"

namespace weir {

/// A matrix, given by its product with an array.
using LinearMap = std::function<Array(const Array&)>;

/// Makes a preconditioner for the matrix of a step from the point x. If the unknown is a struct,
/// these arrays are its ravel().
using MakePreconditioner = std::function<LinearMap(const LinearMap& matrix, const Array& x)>;

/// How a nonlinear solver solves its systems with the Jacobian. The iterative methods use only
/// products with the Jacobian, and never store it.
enum class LinearMethod : std::uint8_t {
  automatic,  ///< Dense for up to 512 unknowns without a preconditioner, and otherwise iterative.
  dense,
  gmres,
  bicgstab,
  cg,
};

/// The options of cg and of its relatives, minres and bicgstab.
struct CgOptions {
  /// The result satisfies |b - A x| <= max(rtol |b|, atol), or else the solver fails. The default
  /// rtol is 1e-10 in double precision, and otherwise 1e-5.
  std::optional<double> rtol{};
  double atol = 0;

  /// The limit on iterations. The default is ten times the number of unknowns, and at least 100.
  std::optional<std::int64_t> max_steps{};

  /// If set, a failure gives NaN instead of a CheckError, so that a sampler can reject the point.
  bool nan_on_failure = false;
};

/// The first four options are those of cg.
struct GmresOptions {
  std::optional<double> rtol{};
  double atol = 0;
  std::optional<std::int64_t> max_steps{};
  bool nan_on_failure = false;

  /// The iterations between restarts. Each one stores an array of the unknown's size.
  std::int64_t restart = 30;
};

struct LinearSolveOptions {
  /// The solver's result is accepted if |b - A x| <= rtol |b|. The default is 1e-4 in double
  /// precision, and otherwise 1e-2.
  std::optional<double> rtol{};
  bool nan_on_failure = false;
};

struct MultigridOptions {
  /// The grid, if the unknown is a flat vector of its points in row-major order.
  std::optional<Shape> shape{};

  /// An axis of that shape which lists the unknowns at each point, and is no direction in space.
  std::optional<int> component_axis{};
};

namespace detail {

enum class Krylov : std::uint8_t { cg, minres, gmres, bicgstab };

inline GmresOptions krylov_options(const GmresOptions& options) { return options; }
inline GmresOptions krylov_options(const CgOptions& options) {
  return {options.rtol, options.atol, options.max_steps, options.nan_on_failure};
}

/// An empty `start` means zeros, and an empty `preconditioner` none.
Leaves krylov(Krylov method, const FlatFunction& apply, const Leaves& b, const Leaves& start,
              const FlatFunction& preconditioner, const GmresOptions& options, Site site);

/// An empty `solve_transposed` means that the matrix is symmetric.
Leaves custom_linear_solve(const FlatFunction& apply, const Leaves& b, const FlatFunction& solve,
                           const FlatFunction& solve_transposed, const LinearSolveOptions& options,
                           Site site);

/// Wraps f, which maps a struct like x to another such struct, as a function on their leaves.
template <class X, class F>
FlatFunction on_leaves(const X& x, const F& f, const char* operation, Site site) {
  static_assert(!Number<X>, "The unknown is an array, not a C++ number. Write weir::Array(x).");
  const Pairing pairing{operation, "the function's result", "its argument", site};
  return [&, pairing](Leaves leaves) {
    return flatten_like(X(f(rebuild(x, std::move(leaves)))), x, pairing);
  };
}

template <class Apply, class X, class Inverse>
X krylov(Krylov method, const char* name, const Apply& apply, const X& b, const X* start,
         const Inverse& preconditioner, const GmresOptions& options, Site site) {
  FlatFunction inverse;
  if constexpr (!std::same_as<Inverse, None>) inverse = on_leaves(b, preconditioner, name, site);
  const Leaves guess =
      start != nullptr ? flatten_like(*start, b, {name, "the first guess", "b", site}) : Leaves();
  return rebuild(b, krylov(method, on_leaves(b, apply, name, site), flatten(b), guess, inverse,
                           options, site));
}

}  // namespace detail

/// Declares name(apply, b, [start], [preconditioner], [options]), which solves apply(x) = b.
/// `apply` is a linear function or a SparseMatrix, and `start` is a first guess. `preconditioner`
/// is a linear function that solves the system roughly, such as jacobi() or multigrid() returns.
#define WEIR_KRYLOV_SOLVER(name, Options)                                                   \
  template <class Apply, class X>                                                           \
  [[nodiscard]] X name(const Apply& apply, const X& b, const Options& options = {},         \
                       Site site = Site::here()) {                                          \
    return detail::krylov<Apply, X>(detail::Krylov::name, #name, apply, b, nullptr, none,   \
                                    detail::krylov_options(options), site);                 \
  }                                                                                         \
  template <class Apply, class X>                                                           \
  [[nodiscard]] X name(const Apply& apply, const X& b, const X& start,                      \
                       const Options& options = {}, Site site = Site::here()) {             \
    return detail::krylov(detail::Krylov::name, #name, apply, b, &start, none,              \
                          detail::krylov_options(options), site);                           \
  }                                                                                         \
  template <class Apply, class X, std::invocable<X> Inverse>                                \
  [[nodiscard]] X name(const Apply& apply, const X& b, const Inverse& preconditioner,       \
                       const Options& options = {}, Site site = Site::here()) {             \
    return detail::krylov<Apply, X>(detail::Krylov::name, #name, apply, b, nullptr,         \
                                    preconditioner, detail::krylov_options(options), site); \
  }                                                                                         \
  template <class Apply, class X, std::invocable<X> Inverse>                                \
  [[nodiscard]] X name(const Apply& apply, const X& b, const X& start,                      \
                       const Inverse& preconditioner, const Options& options = {},          \
                       Site site = Site::here()) {                                          \
    return detail::krylov(detail::Krylov::name, #name, apply, b, &start, preconditioner,    \
                          detail::krylov_options(options), site);                           \
  }

/// Conjugate gradients, for a matrix that is symmetric or Hermitian, and positive definite.
WEIR_KRYLOV_SOLVER(cg, CgOptions)

/// For a symmetric or Hermitian matrix that may be indefinite. The preconditioner must be positive
/// definite.
WEIR_KRYLOV_SOLVER(minres, CgOptions)

/// Restarted GMRES, for any matrix.
WEIR_KRYLOV_SOLVER(gmres, GmresOptions)

/// BiCGSTAB, for any matrix. It takes less memory than gmres, but is less sure to converge.
WEIR_KRYLOV_SOLVER(bicgstab, CgOptions)

#undef WEIR_KRYLOV_SOLVER

/// Returns solve(b), which must solve apply(x) = b, and differentiates it from that equation. The
/// solver needs no derivative, so it can be a HostOperation. The matrix must be symmetric.
template <class Apply, class X, std::invocable<X> Solve>
[[nodiscard]] X custom_linear_solve(const Apply& apply, const X& b, const Solve& solve,
                                    const LinearSolveOptions& options = {},
                                    Site site = Site::here()) {
  const auto flat = [&](const auto& f) {
    return detail::on_leaves(b, f, "custom_linear_solve", site);
  };
  return detail::rebuild(b, detail::custom_linear_solve(flat(apply), detail::flatten(b),
                                                        flat(solve), {}, options, site));
}

/// The same for any matrix. Reverse mode calls `solve_transposed`, which solves the system of the
/// transpose, or of the conjugate transpose if the matrix is complex.
template <class Apply, class X, std::invocable<X> Solve, std::invocable<X> SolveTransposed>
[[nodiscard]] X custom_linear_solve(const Apply& apply, const X& b, const Solve& solve,
                                    const SolveTransposed& solve_transposed,
                                    const LinearSolveOptions& options = {},
                                    Site site = Site::here()) {
  const auto flat = [&](const auto& f) {
    return detail::on_leaves(b, f, "custom_linear_solve", site);
  };
  return detail::rebuild(b,
                         detail::custom_linear_solve(flat(apply), detail::flatten(b), flat(solve),
                                                     flat(solve_transposed), options, site));
}

/// The preconditioner that divides by the diagonal of the matrix, wherever that is not zero.
[[nodiscard]] LinearMap jacobi(const Operand& diagonal);
[[nodiscard]] LinearMap jacobi(const SparseMatrix& a, Site site = Site::here());

/// The preconditioner that takes one V-cycle of geometric multigrid, for an elliptic operator on a
/// grid with one to three directions. `apply` takes arrays like `x`, and may couple each point only
/// to itself and to its nearest neighbours, diagonal and periodic ones included. The result holds a
/// copy of `apply`.
[[nodiscard]] LinearMap multigrid(const LinearMap& apply, const Operand& x,
                                  const MultigridOptions& options = {});

}  // namespace weir

// The iterative linear solvers and custom_linear_solve, against dense solves.
#include <algorithm>
#include <complex>

#include "tests/solvers/support.h"

namespace weir::test {
namespace {

enum class Method : std::uint8_t { cg, minres, gmres, bicgstab };

class Krylov : public testing::TestWithParam<Method> {
 protected:
  template <class... Arguments>
  static auto solved(const CgOptions& o, const Arguments&... arguments) {
    switch (GetParam()) {
      case Method::cg: return cg(arguments..., o);
      case Method::minres: return minres(arguments..., o);
      case Method::bicgstab: return bicgstab(arguments..., o);
      case Method::gmres: break;
    }
    return gmres(arguments..., {o.rtol, o.atol, o.max_steps, o.nan_on_failure, 7});
  }

  /// A well-conditioned matrix of the most general kind that the method takes.
  static Array matrix_from(const Array& m) {
    const std::int64_t n = m.shape()[0];
    const Array hermitian = m + conj(transpose(m));
    if (GetParam() == Method::minres) return hermitian + diag(where(arange(n) % 2 == 0, n, -n));
    return (GetParam() == Method::cg ? hermitian : m) + n * eye(n);
  }

  static LinearMap times(const Array& a) {
    return [a](const Array& x) { return matmul(a, x); };
  }
};

TEST_P(Krylov, SolvesWithAndWithoutAStartAndAPreconditioner) {
  const Array m = noise(1, {20, 20});
  for (const Array& a : {matrix_from(m), matrix_from(make_complex(m, noise(2, {20, 20})))}) {
    const Array b = astype(noise(3, {20}), a.dtype()), expected = solve(a, b),
                start = 0.9 * expected;
    const LinearMap inverse = jacobi(abs(diagonal(a)));
    for (const Array& x :
         {solved({}, times(a), b), solved({}, times(a), b, start), solved({}, times(a), b, inverse),
          solved({}, times(a), b, start, inverse)})
      EXPECT_LT(scaled_error(x, expected), 1e-9) << a.dtype();
  }
}

TEST_P(Krylov, HasTheDerivativesOfADenseSolve) {
  const auto loss = [](const auto& solver) {
    return [solver](const Array& m) { return sum(sin(10 * solver(matrix_from(m), m[0]))); };
  };
  const auto iterative = [](const Array& a, const Array& b) {
    return solved({}, times(a), b, jacobi(abs(diagonal(a))));
  };
  const auto dense = [](const Array& a, const Array& b) { return solve(a, b); };
  expect_same_derivatives(loss(iterative), loss(dense), noise(1, {10, 10}), 1e-8);

  const auto slopes = [](const auto& solver) {
    const auto of_one = [&](const Array& m) { return sum(abs(solver(matrix_from(m), m[0]))); };
    return vmap(grad(of_one))(make_complex(noise(1, {3, 6, 6}), noise(2, {3, 6, 6})));
  };
  EXPECT_LT(scaled_error(slopes(iterative), slopes(dense)), 1e-8);
}

TEST_P(Krylov, SolvesForAStructOfMixedTypes) {
  const auto apply = [](const Pair& x) {
    return Pair(4 * x.first + astype(real(x.second), f32), 3 * x.second + sum(x.first));
  };
  const Pair x = solved({.rtol = 1e-6}, apply,
                        Pair(full({2}, 5, f32), full({}, std::complex(5.0, 3.0), c128)));
  EXPECT_EQ(x.first.dtype(), f32);
  EXPECT_THAT(values(x.first), near({1, 1}, 1e-5));
  EXPECT_LT(abs(x.second - std::complex(1.0, 1.0)).item<double>(), 1e-5);
}

TEST_P(Krylov, NeedsOneStepWithAnExactPreconditioner) {
  const Array d = pow(10, arange(12.0)), b = ones({12});
  const auto apply = [&](const Array& x) { return d * x; };
  EXPECT_LT(scaled_error(d * solved({.max_steps = 1}, apply, b, jacobi(d)), b), 1e-12);
  EXPECT_THAT(message_of<CheckError>([&] { return solved({.max_steps = 1}, apply, b); }),
              AllOf(HasSubstr("krylov_test.cc"), HasSubstr("has not converged in 1 steps")));
}

TEST_P(Krylov, FailsOnASingularMatrixWithAnErrorOrNan) {
  const auto ring = [](const Array& u) { return 2 * u - roll(u, 1) - roll(u, -1); };
  const Array b = 1 + noise(1, {9});
  EXPECT_THROW((void)solved({}, ring, b), CheckError);
  EXPECT_TRUE(is_all_nan(solved({.nan_on_failure = true}, ring, b)));
  const auto total = [&](const Array& c) { return sum(solved({.nan_on_failure = true}, ring, c)); };
  EXPECT_TRUE(is_all_nan(grad(total)(b)));
  EXPECT_LT(scaled_error(ring(solved({}, ring, b - mean(b))), b - mean(b)), 1e-9);
  EXPECT_THAT(values(solved({}, ring, zeros({3}))), ElementsAre(0, 0, 0));
  EXPECT_EQ(solved({}, ring, zeros({0})).size(), 0);
  EXPECT_TRUE(is_all_nan(solved({}, ring, b / 0)));
}

INSTANTIATE_TEST_SUITE_P(Each, Krylov,
                         testing::Values(Method::cg, Method::minres, Method::gmres,
                                         Method::bicgstab));

TEST(Gmres, SolvesARotationOnlyWithALongEnoughRestart) {
  const auto shift = [](const Array& x) { return roll(x, 1); };
  const Array b = update(zeros({12}), 0, 1);
  EXPECT_LT(scaled_error(gmres(shift, b), roll(b, -1)), 1e-12);
  EXPECT_THAT(message_of<CheckError>([&] { return gmres(shift, b, {.restart = 4}); }),
              HasSubstr("a longer restart"));
}

TEST(Gmres, IsDifferentiableInASparseMatrix) {
  constexpr std::int64_t n = 40;
  const Array rows = arange(n)[{all, newaxis}];
  const SparsePattern pattern(rows, (rows + array({n - 1, std::int64_t{0}, std::int64_t{1}})) % n,
                              {n, n});
  const auto matrix = [&](const Array& v) { return pattern.assemble(v + array({-2.0, 6.0, 0.0})); };
  const auto iterative = [&](const Array& v) {
    const SparseMatrix a = matrix(v);
    return sum(square(gmres(a, ones({n}), jacobi(a))));
  };
  const auto dense = [&](const Array& v) {
    return sum(square(solve(to_dense(matrix(v)), ones({n}))));
  };
  expect_same_derivatives(iterative, dense, noise(1, {n, 3}), 1e-8);
}

/// The host's solver for a lower bidiagonal matrix with ones below its diagonal, or for its
/// transpose.
LinearMap host_solver(const Array& diagonal, bool is_transposed) {
  const HostOperation substitute("substitute", [=](const HostCall& call) {
    const auto d = call.input<double>(0), b = call.input<double>(1);
    double last = 0;
    for (std::size_t i = 0; i < b.size(); ++i) {
      const std::size_t k = is_transposed ? b.size() - 1 - i : i;
      last = call.output<double>()[k] = (b[k] - last) / d[k];
    }
  });
  return [=](const Array& b) { return substitute({diagonal, b}, {b.shape()}); };
}

LinearMap bidiagonal(const Array& diagonal) {
  return [=](const Array& x) { return diagonal * x + pad(x[Slice{0, -1}], {{1, 0}}); };
}

TEST(CustomLinearSolve, DifferentiatesTheHostsSolver) {
  const auto by_host = [](const Array& d) {
    return sum(sin(
        custom_linear_solve(bidiagonal(d), cos(d), host_solver(d, false), host_solver(d, true))));
  };
  const auto dense = [](const Array& d) {
    return sum(sin(solve(diag(d) + eye(5, 5, -1), cos(d))));
  };
  const Array d = 3 + noise(1, {5});
  expect_same_derivatives(by_host, dense, d, 1e-12);
  const auto preconditioned = [](const Array& c) {
    return sum(sin(gmres(bidiagonal(c), cos(c), host_solver(c, false))));
  };
  EXPECT_LT(scaled_error(grad(preconditioned)(d), grad(dense)(d)), 1e-9);
}

TEST(CustomLinearSolve, RefusesASolverOfAnotherSystem) {
  const Array d = 3 + noise(1, {5});
  const LinearMap right = host_solver(d, false), wrong = host_solver(d, true);
  EXPECT_THAT(message_of<CheckError>([&] { return custom_linear_solve(bidiagonal(d), d, wrong); }),
              AllOf(HasSubstr("krylov_test.cc"), HasSubstr("does not satisfy its system")));
  EXPECT_TRUE(is_all_nan(custom_linear_solve(bidiagonal(d), d, wrong, {.nan_on_failure = true})));
  const auto twice = [&](const Array& b) {
    return sum(custom_linear_solve(bidiagonal(d), b, right, right));
  };
  EXPECT_THROW((void)grad(twice)(d), CheckError);
  const auto once = [&](const Array& b) {
    return sum(custom_linear_solve(bidiagonal(d), b, right));
  };
  EXPECT_THAT(message_of<CheckError>([&] { return grad(once)(d); }), HasSubstr("not symmetric"));
}

}  // namespace
}  // namespace weir::test

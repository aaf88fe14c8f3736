// Decompositions by their residuals, on both sides of the size from which LAPACK takes over, and
// their derivatives where the usual formulas fail.
#include <cmath>
#include <complex>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

Array dagger(const Array& a) { return conj(matrix_transpose(a)); }
Array as_row(const Array& x) { return expand_dims(x, -2); }

Array random_matrices(std::uint64_t seed, const Shape& shape, DType dtype = f64) {
  const Array x = noise(seed, shape);
  return astype(is_complex(dtype) ? make_complex(x, noise(seed + 1000, shape)) : x, dtype);
}

/// What each decomposition leaves of the equations that define it.
Array residuals(const Array& a) {
  const std::int64_t m = a.shape()[-2], n = a.shape()[-1], k = std::min(m, n);
  const Array size = maximum(max(abs(a)), 1e-300);
  std::vector<Array> found;
  const auto differ = [&](const Array& x, const Array& y) {
    found.push_back(max(abs(x - y)) / size);
  };
  const auto orthonormal = [&](const Array& q) {
    found.push_back(max(abs(matmul(dagger(q), q) - eye(q.shape()[-1]))));
  };
  const auto [p, l, u] = lu(a);
  differ(matmul(p, matmul(l, u)), a);
  for (const bool is_full : {false, true}) {
    const auto [q, r] = qr(a, is_full ? QrMode::complete : QrMode::reduced);
    differ(matmul(q, triu(r)), a);
    orthonormal(q);
    const auto [left, s, right] = svd(a, {is_full});
    differ(matmul(left[{ellipsis, Slice{0, k}}] * as_row(s), right[{ellipsis, Slice{0, k}, all}]),
           a);
    differ(sort(abs(s), -1, {.descending = true}), svdvals(a));
    orthonormal(left);
    orthonormal(dagger(right));
  }
  if (m == n) {
    const auto [w, v] = eigh(a);
    differ(matmul(a / 2 + dagger(a) / 2, v), v * as_row(w));
    differ(sort(w), eigvalsh(a));
    orthonormal(v);
    const auto [values, vectors] = eig(a);
    differ(matmul(a, vectors), vectors * as_row(values));
    differ(mean(eigvals(a), -1), mean(diagonal(a), -1));
    found.push_back(max(abs(norm(vectors, -2) - 1)));
  }
  return stack(found);
}

void expect_decomposed(const Array& a) {
  static const auto compiled = jit(residuals);
  const auto side = static_cast<double>(std::max(a.shape()[-2], a.shape()[-1]));
  EXPECT_THAT(values(compiled(a)),
              testing::Each(testing::Le(8 * (side + 2) * finfo(a.dtype()).eps)))
      << a.dtype() << a.shape();
}

class Decompositions : public testing::TestWithParam<DType> {};

TEST_P(Decompositions, SatisfyTheirEquations) {
  for (const Shape& shape : {Shape{1, 1},
                             {11, 2, 2},
                             {9, 7, 7},
                             {24, 24},
                             {3, 40, 5},
                             {2, 45, 45},
                             {2, 70, 70},
                             {150, 40},
                             {66, 90}})
    expect_decomposed(random_matrices(0, shape, GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Of, Decompositions, testing::Values(f32, f64, c64, c128),
                         testing::PrintToStringParamName());

TEST(AwkwardMatrices, AreDecomposed) {
  for (const std::int64_t n : {6, 30, 66}) {
    const Array x = random_matrices(1, {n, n}), grades = pow(10.0, -linspace(0, 14, n));
    const Array thin = x[{all, Slice{0, 2}}];
    for (const Array& a : {zeros({n, n}), eye(n), ones({n, n}), eye(n, n, 1), roll(eye(n), 1, 0),
                           eye(n) + 1e-11 * x, x - transpose(x), matmul(thin, transpose(thin)),
                           tril(x), x * grades, x * outer(grades, grades), 1e300 * x, 1e-300 * x})
      expect_decomposed(a);
  }
  expect_decomposed(round(2 * random_matrices(2, {20'000, 4, 4})));
}

TEST(AwkwardMatrices, HaveEigenvectorsThatBalancingWouldSpoil) {
  for (const double slow : {1e-10, 1e-35, 1e-100}) {
    expect_decomposed(array({{-1.0, slow}, {1.0, -slow}}));
    expect_decomposed(array({{-1.0, slow, 0.0}, {1.0, -1e-18, slow}, {0.0, 1e-18, -slow}}));
  }
}

TEST(AwkwardMatrices, KeepTheirEigenvaluesRealOrConjugate) {
  for (const std::int64_t n : {7, 35}) {
    const auto w = eigvals(random_matrices(3, {n, n})).to_vector<std::complex<double>>();
    for (const std::complex<double> value : w) EXPECT_THAT(w, testing::Contains(std::conj(value)));
  }
  // Balancing keeps the eigenvalues of a badly scaled matrix.
  const Array x = random_matrices(4, {5, 5}), units = pow(1e6, arange(5));
  EXPECT_THAT(values(sort(abs(eigvals(x * outer(units, 1 / units))))),
              near(values(sort(abs(eigvals(x)))), 1e-13));
}

TEST(MatricesThatAreNotFinite, GiveOnlyNanAndSpareTheirNeighbours) {
  for (const std::int64_t n : {3, 66}) {
    const Array good = random_matrices(5, {3, n, n});
    const auto all_results = jit([](const Array& a) {
      const auto [p, l, u] = lu(a);
      const auto [q, r] = qr(a);
      const auto [left, s, right] = svd(a);
      return concatenate(
          {p, l, u, q, r, left, as_row(s), right, eigh(a).eigenvectors, as_row(eigvalsh(a)),
           abs(eig(a).eigenvectors), as_row(real(eigvals(a))), pinv(a), lstsq(a, a).x, expm(a)},
          1);
    });
    for (const double bad : {inf, std::nan("")}) {
      const Array a = update(good, {1, 2, 0}, bad), results = all_results(a);
      EXPECT_TRUE(all(isnan(results[1])));
      EXPECT_TRUE(array_equal(results[2], all_results(good)[2]));
      EXPECT_THROW((void)matrix_rank(a), CheckError);
    }
  }
}

TEST(RepeatedEigenvalues, LeaveTheDerivativeOfAMatrixFunctionRight) {
  const Array weights = random_matrices(6, {4, 4});
  const auto by_eigh = [&](const Array& a) {
    const auto [w, v] = eigh(a);
    return sum(weights * matmul(v * exp(w), transpose(v)));
  };
  const auto by_eig = [&](const Array& a) {
    const auto [w, v] = eig((a + transpose(a)) / 2);
    return sum(weights * real(matmul(v * exp(w), inv(v))));
  };
  const auto exact = [&](const Array& a) { return sum(weights * expm((a + transpose(a)) / 2)); };
  const Array q = qr(random_matrices(7, {4, 4})).q;
  const auto with_values = [&](const Array& w) { return matmul(q * w, transpose(q)); };
  for (const Array& a : {eye(4), zeros({4, 4}), with_values(array({1.0, 1.0, 1.0, -0.5})),
                         with_values(array({0.0, 0.0, 1.0, 1.0}))}) {
    const auto [value, slope] = value_and_grad(by_eigh)(a);
    EXPECT_NEAR(value.item<double>(), exact(a).item<double>(), 1e-13);
    EXPECT_THAT(values(slope), near(values(grad(exact)(a)), 2e-6));
    const auto [again, tangent] = jvp(by_eigh, a, weights);
    EXPECT_NEAR(again.item<double>(), value.item<double>(), 1e-13);
    EXPECT_NEAR(tangent.item<double>(), sum(slope * weights).item<double>(), 2e-6);
    EXPECT_THAT(values(grad(by_eig)(a)), near(values(slope), 1e-5));
    EXPECT_THAT(values(hessian(by_eigh)(a)), near(values(hessian(exact)(a)), 1e-2));
    const auto of_values = [](const Array& x) { return sum(exp(eigvalsh(x))); };
    const auto of_trace = [](const Array& x) { return trace(expm((x + transpose(x)) / 2)); };
    EXPECT_THAT(values(grad(of_values)(a)), near(values(grad(of_trace)(a)), 1e-13));
    EXPECT_THAT(values(hessian(of_values)(a)), near(values(hessian(of_trace)(a)), 2e-6));
  }
}

TEST(RepeatedEigenvalues, OfATinyMatrixSuitFunctionsOfEitherScale) {
  const Array weights = random_matrices(6, {3, 3}), symmetric = (weights + transpose(weights)) / 2;
  for (const auto& [size, tolerance] : {std::pair(1e-4, 1e-5), {1e-8, 1e-3}}) {
    const auto slope_of = [&, s = size](Array (*f)(const Operand&)) {
      return grad([&](const Array& a) {
        const auto [w, v] = eigh(a);
        return sum(weights * matmul(v * f(w), transpose(v)));
      })(s * eye(3));
    };
    EXPECT_THAT(values(slope_of(exp)), near(values(std::exp(size) * symmetric), tolerance));
    EXPECT_THAT(values(size * slope_of(log)), near(values(symmetric), tolerance));
  }
}

TEST(RepeatedEigenvalues, OfAGeneralMatrixHaveIndependentVectors) {
  const auto of_values = jit(grad([](const Array& a) { return real(sum(square(eigvals(a)))); }));
  for (std::int64_t n = 2; n <= 32; ++n) {
    const Array u = random_matrices(12, {n}), v = random_matrices(13, {n});
    for (const Array& a : {ones({n, n}) / n, eye(n) - ones({n, n}) / n, outer(u, v)})
      EXPECT_THAT(values(of_values(a)), near(values(2 * transpose(a)), 1e-9)) << n;
  }
}

TEST(RankDeficientMatrices, HaveSecondDerivativesThoughRoundingHidesTheZero) {
  const auto by_svd = [](const Array& a) {
    const auto [u, s, vh] = svd(a, {.full_matrices = false});
    return sum(square(s)) + sum(square(matmul(u * s, vh)));
  };
  const Array a = array({{0.1, 0.3}, {0.2, 0.6}, {0.7, 2.1}});
  const auto expected = values(4 * eye(6));
  EXPECT_THAT(values(hessian(by_svd)(a)), near(expected, 1e-3));
  EXPECT_THAT(values(hessian([](const Array& x) { return 2 * sum(square(svdvals(x))); })(a)),
              near(expected, 1e-6));
}

TEST(RankDeficientMatrices, HaveTheDerivativesThatExist) {
  const Array left = random_matrices(8, {6, 2}), right = random_matrices(9, {2, 4}),
              b = random_matrices(10, {6});
  const auto of_factors = [&](const std::pair<Array, Array>& factors) {
    const Array a = matmul(factors.first, factors.second);
    const auto [u, s, vh] = svd(a);
    const Slice top{0, 2};
    return std::vector{pinv(a), lstsq(a, b).x, matmul(u[{all, top}], vh[top]),
                       matmul(u[{all, Slice{0, 4}}] * s, vh)};
  };
  const GradientCheck result = check_grads(of_factors, std::pair(left, right));
  EXPECT_TRUE(result) << result.message;
  EXPECT_EQ(matrix_rank(matmul(left, right)).item<int>(), 2);
  // The rotation in a polar decomposition, where all singular values are equal.
  const auto rotation = [](const Array& a) { return matmul(svd(a).u, svd(a).vh); };
  const Array change = random_matrices(11, {3, 3});
  EXPECT_THAT(values(jvp(rotation, eye(3), change).second),
              near(values((change - transpose(change)) / 2), 1e-7));
}

TEST(Expm, IsAccurateFarFromNormalAndForLargeNorms) {
  const Array shear = expm(array({{1.0, 1e8}, {0.0, -1.0}}));
  EXPECT_THAT(values(shear / array({{1.0, 1e8}, {1.0, 1.0}})),
              near({std::exp(1.0), std::sinh(1.0), 0, std::exp(-1.0)}, 1e-13));
  const Array angles = array({1e-9, 0.5, 40.0, 1000.0});
  const Array turns = expm(reshape(angles, {4, 1, 1}) * array({{0.0, -1.0}, {1.0, 0.0}}));
  EXPECT_THAT(values(turns[{all, 1, 0}]), near(values(sin(angles)), 1e-12));
}

TEST(Expm, KeepsBothModesOfAStiffMatrix) {
  for (const double fast : {200.0, 1e10, 1e20}) {
    const Array decayed = expm(array({{-fast, 0.0}, {fast, -1.0}}));
    EXPECT_NEAR(decayed[1][1].item<double>(), std::exp(-1.0), 1e-14);
    EXPECT_NEAR(decayed[1][0].item<double>(), std::exp(-1.0) * fast / (fast - 1), 1e-14);
    EXPECT_NEAR(decayed[0][0].item<double>(), std::exp(-fast), 1e-12 * std::exp(-fast));
  }
}

TEST(TridiagonalSolve, PivotsAndTakesABatch) {
  const Array lower = noise(12, {3, 50}), upper = noise(13, {50}), b = noise(14, {3, 50});
  const Array x = tridiagonal_solve(lower, zeros({3, 50}), upper + 2, b);
  const Array padded = pad(x, {{0, 0}, {1, 1}});
  const Array product = lower * padded[{all, Slice{0, -2}}] + (upper + 2) * padded[{all, Slice{2}}];
  EXPECT_LT(max(abs(product - b) / max(abs(x), 1, keepdims)).item<double>(), 1e-14);
  EXPECT_EQ(tridiagonal_solve(ones({1}), full({1}, 4.0), ones({1}), ones({1})).item<double>(),
            0.25);
}

TEST(BatchesOfDecompositions, AreTiledAndDoNotDependOnTheThreads) {
  const auto energy = [](const Array& k, const Array& hopping) {
    return sum(sqrt(square(eigvalsh(hopping * cos(reshape(k, {-1, 1, 1})) + eye(4))) + 1));
  };
  const Array hopping = random_matrices(15, {4, 4});
  const auto slope = jit(grad(energy, argnums<1>));
  EXPECT_LT(slope.plan(Spec{{10'000'000}}, hopping).peak_bytes(), 8 * MiB);
  const auto on_threads = [&](int count) {
    const Threads threads(count);
    return values(slope(arange(20'001.0), hopping));
  };
  EXPECT_EQ(on_threads(1), on_threads(3));
}

}  // namespace
}  // namespace weir::test

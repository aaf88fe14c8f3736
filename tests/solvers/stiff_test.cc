// The stiff method and mass matrices. tools/make_stiff_fixture.py writes SciPy's results.
#include <cmath>
#include <complex>
#include <numbers>

#include "bench/solvers/problems.h"
#include "tests/solvers/support.h"
#include "tests/support/files.h"

namespace weir::test {
namespace {

const OdeOptions stiff{.method = OdeMethod::stiff};

struct Reference {
  explicit Reference(const std::string& name) : rate(problems::rates.at(name)) {
    const auto all = load_npz(test_file("fixtures/stiff_problems.npz"));
    for (const auto& [key, field] : {std::pair("/parameters", &parameters),
                                     {"/times", &times},
                                     {"/scales", &scales},
                                     {"/solution", &solution},
                                     {"/slopes", &slopes}})
      *field = all.at(name + key);
  }

  Array solved(const Array& p, const OdeOptions& options) const {
    return odeint([&](const Array& y, const Array& t) { return rate(y, t, p); }, solution[0], times,
                  options);
  }

  double error_of(const Array& ys) const { return scaled_error(ys / scales, solution / scales); }

  problems::Rate rate;
  Array parameters, times, scales, solution, slopes;
};

class StiffProblems : public testing::TestWithParam<const char*> {};

TEST_P(StiffProblems, AgreeWithRadauAndItsDifferences) {
  const Reference r(GetParam());
  for (const double rtol : {1e-4, 1e-7}) {
    const OdeOptions options{.method = OdeMethod::stiff, .rtol = rtol, .atol = 1e-5 * rtol};
    EXPECT_LT(r.error_of(r.solved(r.parameters, options)), 5 * rtol) << rtol;
  }
  // Van der Pol's tangent swells ten thousandfold in each sudden turn, and so do its errors.
  const double tight = GetParam() == std::string("van_der_pol") ? 1e-10 : 1e-7;
  const auto loss = [&](const Array& logarithms) {
    const OdeOptions options{.method = OdeMethod::stiff, .rtol = tight, .atol = 1e-5 * tight};
    return problems::loss(r.solved(exp(logarithms), options), r.scales);
  };
  const Array at = log(r.parameters), v = 2 + noise(1, at.shape());
  EXPECT_LT(scaled_error(grad(loss)(at), r.slopes), 2e-5);
  EXPECT_NEAR(jvp(loss, at, v).second.item<double>(), sum(r.slopes * v).item<double>(),
              2e-5 * sum(abs(r.slopes * v)).item<double>());
}

INSTANTIATE_TEST_SUITE_P(Standard, StiffProblems,
                         testing::Values("robertson", "hires", "van_der_pol", "brusselator"));

TEST(Stiff, IsNamedAsTheRemedyByTheExplicitMethod) {
  const Reference r("robertson");
  EXPECT_THAT(message_of<CheckError>([&] { return r.solved(r.parameters, {}); }),
              HasSubstr("OdeMethod::stiff"));
}

TEST(Stiff, GivesEachSystemOfABatchItsOwnSolution) {
  const Reference r("robertson");
  const Array ps = r.parameters * exp(noise(1, {21, 3}));
  const auto one = jit([&](const Array& p) { return r.solved(p, stiff); });
  const Array batch = vmap(one)(ps);
  for (const int k : {0, 7, 20})
    EXPECT_LT(scaled_error(batch[k] / r.scales, one(ps[k]) / r.scales), 1e-6);
}

TEST(Stiff, HasSecondDerivativesWithEachLinearSolver) {
  // y follows a forcing closely. p holds its rate of approach, the amplitude and the last time.
  const auto exact = [](const Array& p) {
    const Array k = 300 * p[0], t = p[2];
    return p[1] * k * (k * sin(t) - cos(t) + exp(-k * t)) / (k * k + 1);
  };
  for (const auto& [method, n] :
       {std::pair(LinearMethod::dense, 1), {LinearMethod::dense, 9}, {LinearMethod::bicgstab, 2}}) {
    const auto found = [chosen = method, size = n](const Array& p) {
      const auto rate = [&](const Array& y, const Array& t) {
        return 300 * p[0] * (p[1] * sin(t) - y);
      };
      return odeint(rate, zeros({size}), stack({0.0, p[2]}),
                    {.method = OdeMethod::stiff, .rtol = 1e-8, .jacobian = chosen})[{1, 0}];
    };
    expect_same_derivatives(found, exact, array({1.0, 2.0, 3.0}), 1e-4);
  }
}

TEST(Stiff, SeesTheForcingOfASystemAtRestInItsDerivatives) {
  const auto end = [](const Array& a) {
    const auto rate = [&](const Array& y, const Array& t) {
      return a[0] * sin(500 * t) + where(t > 0.37, a[1], 0) + 0 * y;
    };
    return odeint(rate, Array(0.0), array({0.0, 1.0}), stiff)[1];
  };
  for (const Array& slopes : {grad(end)(zeros({2})), jacfwd(end)(zeros({2}))})
    EXPECT_THAT(values(slopes), near({(1 - std::cos(500)) / 500, 0.63}, 2e-6));
}

TEST(Stiff, TakesStructsComplexStatesAndAnInfiniteJacobian) {
  const std::complex turn(-1.0, 2.0);
  const auto rate = [&](const Pair& y, const Array&) {
    return Pair(turn * y.first, 1 - sqrt(y.second));
  };
  const Pair ys =
      odeint(rate, Pair(ones({}, c128), zeros({2}, f32)), array({0.0, 1.0, 1.0, 60.0}), stiff);
  EXPECT_LT(abs(ys.first[2] - std::exp(turn)).item<double>(), 1e-6);
  EXPECT_EQ(ys.second.dtype(), f32);
  EXPECT_THAT(values(ys.second[3]), near({1, 1}, 1e-5));
}

TEST(Stiff, NeedsNoMatrixOnALargeGrid) {
  constexpr std::int64_t n = 64;
  const Array wave = sin(2 * std::numbers::pi * arange(n) / n), start = wave * wave[{all, newaxis}];
  const double eigenvalue = 4 * (std::cos(2 * std::numbers::pi / n) - 1);
  const auto size = [&](const Array& k) {
    const OdeSystem<Array> heat{
        .rate = [&](const Array& u, const Array&) { return k * problems::laplacian(u); },
        .preconditioner = [](const LinearMap& a, const Array& u) { return multigrid(a, u); }};
    return max(
        solve_ivp(heat, start, array({0.0, 1.0}), {.method = OdeMethod::stiff, .max_step_size = 1})
            .end);
  };
  const auto [value, slope] =
      jit(value_and_grad(size), {.memory_limit = 400 * start.nbytes()})(100.0);
  EXPECT_NEAR(value.item<double>(), std::exp(100 * eigenvalue), 1e-6);
  EXPECT_NEAR(slope.item<double>(), eigenvalue * std::exp(100 * eigenvalue), 1e-7);
}

TEST(MassMatrix, GivesTheSolutionAndTheDerivativesOfItsInverse) {
  const auto loss = [](bool inverts) {
    return [inverts](const Array& p) {
      const Array mass = 2 * eye(2) + reshape(p[Slice{0, 4}], {2, 2}) / 2;
      OdeSystem<Array> system{.rate = [&](const Array& y, const Array& t) {
        const Array force = stack({y[1], cos(t) - sin(y[0])});
        return inverts ? solve(mass, force) : force;
      }};
      if (!inverts) system.mass = [&](const Array& v) { return matmul(mass, v); };
      const OdeOptions options{.method = inverts ? OdeMethod::dormand_prince : OdeMethod::stiff,
                               .rtol = 1e-8};
      return sum(solve_ivp(system, ones({2}), stack({0.0, 3 + p[4]}), options).y);
    };
  };
  const Array p = noise(1, {5});
  EXPECT_LT(scaled_error(loss(false)(p), loss(true)(p)), 1e-7);
  EXPECT_LT(scaled_error(grad(loss(false))(p), grad(loss(true))(p)), 1e-6);
}

TEST(MassMatrix, WithARowOfZerosKeepsAConstraint) {
  const Reference r("robertson");
  for (const LinearMethod method : {LinearMethod::dense, LinearMethod::gmres}) {
    const auto solved = [&](const Array& logarithms) {
      const auto rate = [&](const Array& y, const Array& t) {
        return update(r.rate(y, t, exp(logarithms)), 2, sum(y) - 1);
      };
      // The start breaks the constraint, and is moved onto it.
      return solve_ivp({.rate = rate, .mass = [](const Array& v) { return update(v, 2, 0); }},
                       array({1.0, 0.0, 0.3}), r.times,
                       {.method = OdeMethod::stiff, .atol = 1e-11, .jacobian = method})
          .y;
    };
    EXPECT_LT(r.error_of(solved(log(r.parameters))), 5e-6);
    const auto loss = [&](const Array& p) { return problems::loss(solved(p), r.scales); };
    EXPECT_LT(scaled_error(grad(loss)(log(r.parameters)), r.slopes), 2e-5);
  }
}

TEST(MassMatrix, GivesAConstrainedUnknownItsDerivativesAtEveryTime) {
  // x' = -z and z = p x + sin t, so z(0) = p.
  const auto found = [](const Array& p) {
    const auto rate = [&](const Array& y, const Array& t) {
      return stack({-y[1], p[0] * y[0] + sin(t) - y[1]});
    };
    return sum(solve_ivp({.rate = rate, .mass = sparse(0, 0, 1.0, {2, 2})}, ones({2}),
                         stack({0.0, p[1]}), stiff)
                   .y[{all, 1}]);
  };
  const auto exact = [](const Array& p) {
    const Array k = p[0], t = p[1];
    return k + k * (exp(-k * t) - (k * sin(t) - cos(t) + exp(-k * t)) / (k * k + 1)) + sin(t);
  };
  const Array p = array({2.0, 1.5});
  EXPECT_LT(scaled_error(found(p), exact(p)), 1e-6);
  EXPECT_LT(scaled_error(grad(found)(p), grad(exact)(p)), 1e-5);
}

TEST(MassMatrix, RefusesWhatItCannotSolve) {
  const OdeSystem<Array> index_two{.rate =
                                       [](const Array& y, const Array&) {
                                         return stack({y[1], y[0] - 2});
                                       },
                                   .mass = sparse(0, 0, 1.0, {2, 2})};
  const Array times = array({0.0, 1.0});
  EXPECT_THAT(message_of<CheckError>([&] { return solve_ivp(index_two, ones({2}), times, stiff); }),
              AllOf(HasSubstr("stiff_test.cc"), HasSubstr("index 1")));
  EXPECT_THAT(message_of<ValueError>([&] { return solve_ivp(index_two, ones({2}), times); }),
              HasSubstr("OdeMethod::stiff"));
}

}  // namespace
}  // namespace weir::test

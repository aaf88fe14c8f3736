// Each family of solvers and its gradient, on the GPU against the CPU.
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

template <class F>
void expect_as_on_cpu(const F& f, const Array& p, double tolerance) {
  const auto both = jit(value_and_grad(f));
  const auto [value, slope] = both(p);
  const auto [expected_value, expected_slope] = both(to(p, cpu()));
  EXPECT_EQ(slope.device(), cuda(0));
  EXPECT_THAT(values(value), near(values(expected_value), tolerance));
  EXPECT_THAT(values(slope), near(values(expected_slope), tolerance));
}

TEST(GpuSolvers, SolveSparseSystems) {
  const auto f = [](const Array& p) {
    const Array rows = arange(12)[{all, newaxis}];
    const SparseMatrix a =
        sparse(rows, (rows + square(arange(3))) % 12, p + 5 * (arange(3) == 0), {12, 12});
    return sum(square(gmres(a, ones({12}), jacobi(a), {.restart = 6})));
  };
  expect_as_on_cpu(f, noise(1, {12, 3}), 1e-8);
}

TEST(GpuSolvers, FindRootsAndMinima) {
  const auto f = [](const Array& p) {
    const auto residual = [&](const Array& x) { return x + x * x * x + roll(x, 1) / 4 - p; };
    const auto loss = [&](const Array& x) { return sum(cosh(x - p)); };
    return sum(newton(residual, zeros({3})) * minimize(loss, zeros({3}), 0.0, 1.0));
  };
  expect_as_on_cpu(f, array({0.5, 2.0, 0.1}), 1e-7);
}

TEST(GpuSolvers, IntegrateStiffEquationsUpToAnEvent) {
  const auto f = [](const Array& p) {
    const OdeSystem<Array> system{
        .rate = [&](const Array& y, const Array& t) { return 1000 * (p[0] * t - y); },
        .events = {{.condition = [&](const Array& y, const Array&) { return y - p[1]; }}}};
    return solve_ivp(system, Array(0.0), arange(2.0),
                     {.method = OdeMethod::stiff, .rtol = 1e-5, .atol = 1e-5, .max_step_size = 1})
        .end_time;
  };
  expect_as_on_cpu(f, array({2.0, 1.0}), 1e-5);
}

}  // namespace
}  // namespace weir::test

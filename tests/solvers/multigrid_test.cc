// Multigrid keeps the number of iterations small on any grid, and the work in proportion to its
// size.
#include "tests/solvers/support.h"

namespace weir::test {
namespace {

/// Minus the Laplacian, with the boundary condition that the padding gives.
LinearMap negative_laplacian(PadMode mode) {
  return [mode](const Array& u) {
    const Array padded = pad(u, 1, {.mode = mode});
    Array total = 2 * u.ndim() * u;
    for (int axis = 0; axis < u.ndim(); ++axis) {
      std::vector<Index> before(u.ndim(), Slice{1, -1}), after = before;
      before[axis] = Slice{0, -2};
      after[axis] = Slice{2};
      total = total - padded[before] - padded[after];
    }
    return total;
  };
}

/// -div(k grad u) between walls, where k has a value for each edge of the two directions.
LinearMap diffusion(const Array& k) {
  return [k](const Array& u) {
    const Array across = k[{0, all, Slice{1}}] * diff(pad(u, {{1, 1}, {0, 0}}), 0);
    const Array along = k[{1, Slice{1}, all}] * diff(pad(u, {{0, 0}, {1, 1}}), 1);
    return -diff(across, 0) - diff(along, 1);
  };
}

void expect_solved_in(std::int64_t steps, const LinearMap& apply, const Array& b,
                      const MultigridOptions& options = {}) {
  const Array x = cg(apply, b, multigrid(apply, b, options), {.rtol = 1e-8, .max_steps = steps});
  EXPECT_LT((norm(apply(x) - b) / norm(b)).item<double>(), 1e-8);
}

TEST(Multigrid, NeedsFewStepsWithEachBoundaryAndShape) {
  for (const PadMode mode : {PadMode::constant, PadMode::edge, PadMode::wrap}) {
    for (const Shape& shape : {Shape{1000}, Shape{128, 128}, Shape{65, 50}, Shape{300, 3},
                               Shape{20, 17, 16}, Shape{5, 5}}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(mode) << ' ' << shape);
      const Array b = noise(1, shape);
      expect_solved_in(14, negative_laplacian(mode), b - mean(b));
    }
  }
}

TEST(Multigrid, TakesRoughCoefficientsANegativeSignAndComponents) {
  const Array b = noise(1, {60, 60});
  const Array inclusion =
      where(square(arange(61) - 30) + square(arange(61) - 25)[{all, newaxis}] < 200, 1e4, 1);
  expect_solved_in(30, diffusion(inclusion * exp(noise(2, {2, 61, 61}))), b);
  const LinearMap laplacian = negative_laplacian(PadMode::constant);
  expect_solved_in(
      14, [&](const Array& u) { return -laplacian(u); }, b);
  const auto coupled = [&](const Array& flat) {
    const Array u = reshape(flat, {60, 30, 2}), first = laplacian(u[{ellipsis, 0}]),
                second = laplacian(u[{ellipsis, 1}]);
    return ravel(stack({2 * first + second, first + 3 * second}, -1));
  };
  expect_solved_in(20, coupled, ravel(b), {.shape = Shape{60, 30, 2}, .component_axis = -1});
}

TEST(Multigrid, WorksInSinglePrecision) {
  const Array b = noise(1, {40, 40}, f32);
  const LinearMap apply = negative_laplacian(PadMode::wrap);
  EXPECT_EQ(cg(apply, b - mean(b), multigrid(apply, b), {.rtol = 1e-4, .max_steps = 8}).dtype(),
            f32);
}

TEST(Multigrid, MakesASolveAndItsGradientLinearInTheUnknowns) {
  const auto slope = jit(grad([](const Array& k, const Array& b) {
    const LinearMap apply = diffusion(exp(k));
    return sum(square(cg(apply, b, multigrid(apply, b), {.rtol = 1e-8})));
  }));
  std::vector<double> work, bytes;
  for (const std::int64_t n : {100, 316}) {
    const Array k = 0.3 * noise(1, {2, n + 1, n + 1}), b = ones({n, n});
    bytes.push_back(static_cast<double>(slope.plan(k, b).peak_bytes()));
    work.push_back(elements_during([&] { return slope(k, b); }));
  }
  EXPECT_LT(work[1] / work[0], 12);
  EXPECT_LT(bytes[1] / bytes[0], 11);
}

TEST(Multigrid, RefusesAnOperatorThatDoesNotSuitItsGrid) {
  const Array b = ones({900});
  const auto wide = [](const Array& u) { return 3 * u - roll(u, 30) - roll(u, -30); };
  EXPECT_THAT(message_of<CheckError>([&] { return multigrid(wide, b); }),
              AllOf(HasSubstr("multigrid_test.cc"), HasSubstr("not nearest neighbours")));
  EXPECT_THROW((void)multigrid(wide, b, {.shape = Shape{30, 31}}), ShapeError);
  EXPECT_THROW((void)multigrid(wide, b, {.shape = Shape{30, 30}})(ones({30, 30})), ShapeError);
}

}  // namespace
}  // namespace weir::test

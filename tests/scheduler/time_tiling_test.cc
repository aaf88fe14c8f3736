// A scan of a stencil whose state is larger than the cache takes several steps on each tile.
#include "tests/support/helpers.h"
#include "tests/support/random_program.h"
#include "tests/support/seeds.h"

namespace weir::test {
namespace {

Array laplacian(const Array& u) { return roll(u, 1, 0) + roll(u, -1, 0) - 2 * u; }

/// The same steps, each as a call of its own.
template <class Step, class State>
State step_by_step(const Step& step, State state, int count) {
  const auto one = jit(step);
  for (int k = 0; k < count; ++k) state = one(Array(k), state);
  return state;
}

bool are_equal(const Array& a, const Array& b) { return all(a == b).item<bool>(); }

TEST(TimeTiling, TakesALeapfrogWithASourceInBlocks) {
  using State = std::pair<Array, Array>;
  const Array speed = 0.2 + 0.1 * noise(1, {1'000'003});
  const auto step = [&](const Array& k, const State& s) {
    const Array next = 2 * s.first - s.second + speed * laplacian(s.first);
    return State(update(next, 0, 0.125 * k), s.first);
  };
  const State start(noise(2, speed.shape()), noise(3, speed.shape()));
  const auto f = jit([&](const State& s) { return fori_loop(0, 77, step, s); });
  EXPECT_THAT(f.plan(start).text(),
              AllOf(HasSubstr("77 steps, 32 at a time"), HasSubstr("with halos of")));
  const State expected = step_by_step(step, start, 77);
  for (const int count : {1, 3}) {
    const Threads threads(count);
    const State last = f(start);
    EXPECT_TRUE(are_equal(last.first, expected.first));
    EXPECT_TRUE(are_equal(last.second, expected.second));
  }
}

TEST(TimeTiling, LeavesAStateThatFitsInTheCacheAlone) {
  const auto step = [](const Array&, const Array& u) { return u + 0.1 * laplacian(u); };
  const auto f = jit([&](const Array& u) { return fori_loop(0, 1000, step, u); });
  EXPECT_THAT(f.plan(Spec{{100'000}}).text(), Not(HasSubstr("halos")));
  EXPECT_THAT(f.plan(Spec{{10'000'000}}).text(), HasSubstr("with halos of 64"));
}

TEST(TimeTiling, IsNotUsedIfEachStepNeedsTheWholeState) {
  for (const bool by_mean : {false, true}) {
    const auto step = [&](const Array&, const Array& u) {
      return laplacian(u) - (by_mean ? mean(u) : u[0]);
    };
    const auto f = jit([&](const Array& u) { return fori_loop(0, 1000, step, u); });
    EXPECT_THAT(f.plan(Spec{{10'000'000}}).text(), Not(HasSubstr("with halos of")));
  }
}

TEST(TimeTiling, GivesTheBitsOfSingleStepsForRandomStencils) {
  int tiled = 0;
  for (const int seed : seeds(24)) {
    const Shape shape = seed % 2 == 0 ? Shape{2'400'000} : Shape{100'000, 24};
    const Array other = noise(seed, shape, f32);
    const auto step = [&](const Array&, const Array& u) {
      return astype(random_stencil(seed, u, other), f32);
    };
    const auto f = jit([&](const Array& u) { return fori_loop(0, 19, step, u); });
    if (f.plan(other).text().find("with halos of") == std::string::npos) continue;
    ++tiled;
    const Array start = noise(seed + 1, shape, f32);
    EXPECT_TRUE(are_equal(f(start), step_by_step(step, start, 19))) << "seed " << seed;
  }
  EXPECT_GE(tiled, 4);
}

}  // namespace
}  // namespace weir::test

// Checks that kernels are few and fill the card, by the driver's counts and the list of kernels.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/backends/cuda/simulated/simulated.h"
#include "weir/stats.h"

#ifdef WEIR_HAS_POPULATION
#include "population/population.h"
#endif

namespace weir::test {
namespace {

constexpr int multiprocessors = 132;

class Grid : public Simulated {
 protected:
  /// The kernels of the last program that an action compiles.
  template <class Action>
  static nlohmann::json kernels_of(const Action& action) {
    const std::string path = testing::TempDir() + "weir-kernels-" + std::to_string(getpid());
    setenv("WEIR_CUDA_KERNELS", path.c_str(), 1);
    action();
    unsetenv("WEIR_CUDA_KERNELS");
    std::ifstream in(path);
    std::string last;
    for (std::string line; std::getline(in, line);) last = line;
    std::filesystem::remove(path);
    return nlohmann::json::parse(last).at("kernels");
  }

  /// The same for a call that is compiled but does not run.
  template <class F, class... Arrays>
  static nlohmann::json kernels_without_running(const F& f, const Arrays&... arguments) {
    return kernels_of([&] {
      simulator::fail_next_call("cuModuleLoadData", CUDA_ERROR_INVALID_PTX);
      EXPECT_THROW((void)jit(f)(arguments...), DeviceError);
    });
  }
};

TEST_F(Grid, IsFullForEveryKindOfLargeKernel) {
  configure([](auto& c) { c.edge_blocks = 1; });
  const Array x = ones({1 << 21}), ids = zeros({1 << 21}, i64);
  const auto check = [&](const char* name, const auto& f) {
    std::int64_t large = 0;
    for (const auto& kernel : kernels_without_running(f, x, ids)) {
      if (kernel["points"] < 1 << 18) continue;
      ++large;
      EXPECT_GE(kernel["blocks"], multiprocessors) << name << kernel;
    }
    EXPECT_GT(large, 0) << name;
  };
  for (const std::int64_t rows : {1, 32, 512, 8192, 1 << 19}) {
    SCOPED_TRACE(rows);
    check("reductions", [&](const Array& a, const Array&) {
      return std::pair(sum(reshape(a, {rows, -1}), 0), max(reshape(a, {rows, -1}), 1));
    });
    for (const int axis : {0, 1}) {
      check("cumsum", [&](const Array& a, const Array&) {
        return cumsum(reshape(a, {rows, -1}), axis);
      });
    }
    check("softmax", [&](const Array& a, const Array&) { return softmax(reshape(a, {rows, -1})); });
  }
  check("few sums", [](const Array& a, const Array& at) { return segment_sum(a, at, 1000); });
  check("many sums", [](const Array& a, const Array& at) { return segment_sum(a, at, 1 << 20); });
  check("update", [](const Array& a, const Array& at) { return update(a, at, 2 * a); });
}

TEST_F(Grid, ScattersGiveTheSameBitsInAnyOrderOfBlocks) {
  // The simulated driver takes blocks in one order, so reversing the points stands in for another.
  const Array x = exp(20 * noise(1, {9000})) * noise(2, {9000});
  const Array ids = random::randint(random::key(3), {9000}, 0, 50);
  const auto sums = jit([](const Array& a, const Array& at) { return segment_sum(a, at, 5000); });
  EXPECT_EQ(values(sums(x, ids)), values(sums(flip(x), flip(ids))));
}

TEST_F(Grid, RunsIndependentStepsInOneKernel) {
  const Array a = noise(1, {9000}), b = noise(2, {70, 100}), c = noise(3, {30});
  const auto f = jit([](const Array& x, const Array& y, const Array& z) {
    return sum(sin(x)) * sum(max(y, 0)) + sum(cumsum(z));
  });
  EXPECT_EQ(counts_of([&] { (void)f(a, b, c); }).kernels_executed, 2);
}

TEST_F(Grid, KeepsACheckBeforeAnIndexThatItGuards) {
  const auto f = jit([](const Array& table, const Array& wide, const Array& at) {
    weir::check(sum(wide) > at, "The index is too large.");
    return table[at];
  });
  EXPECT_THROW((void)f(ones({4}), ones({9000}), to(Array(10'000), cuda(0))).item<double>(),
               CheckError);
}

TEST_F(Grid, DecidesSeldomOrInTheLastKernelOfALoop) {
  const Array x = ones({4100});
  const auto shift = [](const Array&, const Array& y) { return roll(y, 1) + 1; };
  // The steps, a decision before each sixteen and after the last, and a copy of the carry.
  EXPECT_EQ(counts_of([&] { (void)fori_loop(0, 160, shift, x); }).kernels_executed, 160 + 11 + 1);

  const auto kernels_until = [&](double limit) {
    const auto is_small = [&](const Array& y) { return mean(y) < limit; };
    return counts_of([&] {
             (void)while_loop(
                 is_small, [](const Array& y) { return y + 1; }, x);
           })
        .kernels_executed;
  };
  // A step is one wide kernel, and one block that ends the mean and decides.
  EXPECT_EQ(kernels_until(20.5) - kernels_until(10.5), 2 * 10);
}

TEST_F(Grid, RunsChainsSideBySide) {
  const Array data = noise(1, {4200});
  const auto kernels = [&](std::int64_t chains) {
    const auto density = [&](const Array& mu) { return -mean(square(data - mu)); };
    return counts_of([&] {
             (void)stats::nuts(density, Array(0.0),
                               {.chains = chains, .warmup = 4, .draws = 8, .max_depth = 2});
           })
        .kernels_executed;
  };
  EXPECT_LT(kernels(8), 2 * kernels(1));
}

TEST_F(Grid, LoadsATransposeCoalescedAndAStencilOnce) {
  const Array x = noise(1, {256, 256}, f32);
  const auto turned =
      counts_of([&] { (void)jit([](const Array& a) { return a - transpose(a); })(x); });
  EXPECT_LT(turned.sectors, turned.least_sectors * 5 / 4);

  const auto blur = [](const Array& a) {
    Array total = 0.0;
    for (int k = 0; k < 9; ++k) total += a[{Slice{k / 3, 254 + k / 3}, Slice{k % 3, 254 + k % 3}}];
    return total;
  };
  // Nine loads from memory would touch over nine sectors for each eight elements.
  EXPECT_LT(counts_of([&] { (void)jit(blur)(x); }).sectors, 3 * x.size() / 8);
}

TEST_F(Grid, HasWideLoadsAtAnOddLength) {
  const Array x = noise(1, {20'001}, f32);
  EXPECT_EQ(counts_of([&] { (void)(x * x); }).widest_access, 16);
}

#ifdef WEIR_HAS_POPULATION
/// Loads events of these lengths from a file each, and returns the number of modules compiled.
void print_modules_for(const std::filesystem::path& folder, int events) {
  setenv("WEIR_CACHE_DIR", (folder / "cache").c_str(), 1);
  population::Inputs inputs{.injections = folder / "found.txt", .total_generated = 100};
  std::ofstream(inputs.injections) << "m1 q z prior\n20 0.9 0.1 0.5\n";
  for (int event = 0; event < events; ++event) {
    std::ofstream out(inputs.events.emplace_back(folder / (std::to_string(event) + ".txt")));
    out << "m1 q z prior\n";
    for (int row = 0; row < 300 + 83 * event; ++row) out << "30 0.8 0.2 1\n";
  }
  (void)population::load_inputs(inputs);
  const std::filesystem::directory_iterator modules(folder / "cache");
  std::cerr << std::distance(begin(modules), end(modules)) << " modules";
  std::filesystem::remove_all(folder);
  std::exit(0);
}

TEST_F(Grid, CompilesFewModulesForEventsOfManyLengths) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto folder =
      std::filesystem::path(testing::TempDir()) / ("weir-lengths-" + std::to_string(getpid()));
  EXPECT_EXIT((create_directories(folder), print_modules_for(folder, 69)),
              testing::ExitedWithCode(0), "^[12]?[0-9] modules");
}

// The catalogue has the sizes of GWTC-3.
TEST_F(Grid, TakesThePopulationGradientInEightKernels) {
  const auto table = [](const Shape& shape) {
    const Array u = random::uniform(random::key(1), shape);
    return population::Table{10 + 50 * u, 1 - u / 3, 0.1 + u, 1 + u};
  };
  const auto catalogue = population::make_catalogue({table({69, 1000})}, table({40'969}), 1e6);
  const population::Model model = population::default_model();
  const auto f = jit(value_and_grad([&](const Array& p, const population::Catalogue& data) {
    return log_likelihood(model, p, data);
  }));
  const Array at = array(model.typical());
  std::pair<Array, Array> found;
  std::uint64_t executed = 0;
  const auto kernels =
      kernels_of([&] { executed = counts_of([&] { found = f(at, catalogue); }).kernels_executed; });
  EXPECT_LE(executed, 8);
  for (const auto& kernel : kernels) {
    const bool reads_the_data = kernel["points"] == 69'000 || kernel["points"] == 40'969;
    EXPECT_GE(kernel["blocks"], reads_the_data ? multiprocessors : 1) << kernel;
  }
  EXPECT_GE(
      std::ranges::count_if(kernels, [](const auto& kernel) { return kernel["points"] == 69'000; }),
      2);
  const auto on_cpu = [](const Array& x) { return to(x, cpu()); };
  const auto [value, gradient] = f(on_cpu(at), tree_map(on_cpu, catalogue));
  EXPECT_THAT(values(found.first), near(values(value), 1e-11));
  EXPECT_THAT(values(found.second), near(values(gradient), 1e-9));
}
#endif

}  // namespace
}  // namespace weir::test

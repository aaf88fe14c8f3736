// Checks weir's promises about memory, launches and memory traffic, by the driver's own counts.
#include "examples/reaction.h"
#include "tests/backends/cuda/simulated/simulated.h"
#include "weir/stats.h"

namespace weir::test {
namespace {

using Promise = Simulated;

TEST_F(Promise, ConvertsASourceThatIsLargerThanTheDevice) {
  const Device gpu = fresh_gpu(30 * MiB);
  std::vector<float> host(8 * MiB);
  for (std::size_t i = 0; i < host.size(); ++i) host[i] = static_cast<float>(i % 251);
  const std::uint64_t before = simulator::counts().bytes_in_use;
  Array narrow;
  const auto counts = counts_of([&] { narrow = array(std::span(host), bf16, gpu); });
  EXPECT_EQ(counts.bytes_uploaded, 16 * MiB);
  EXPECT_EQ(counts.peak_bytes - before, 16 * MiB);
  EXPECT_EQ(counts.pinned_allocations, 2);
  EXPECT_EQ(narrow.to_vector<float>(), host);
}

TEST_F(Promise, TakesTheReactionGradientOnADeviceFarSmallerThanItsTape) {
  constexpr std::int64_t rings = 48, cells = 200;
  constexpr std::size_t tape = 99 * rings * cells * sizeof(float);
  const auto f = jit(value_and_grad(reaction::loss));
  for (const double coupling : {0.0, 0.1}) {
    const auto on = [&](Device device) {
      const auto uniform = [&](std::uint64_t seed, const Shape& shape) {
        return to(to(noise(seed, shape, f32), cpu()), device);
      };
      const Array p = array({1.0, 0.8, 1.2, 0.5}, f32, device);
      return values(f(p, uniform(1, {rings, cells}), 0.1 * uniform(2, {11, 2}), coupling).second);
    };
    const std::vector<double> expected = on(cpu());
    const std::size_t memory = tape / (coupling == 0 ? 12 : 5);
    cuda(0).release_cached_memory();
    const std::uint64_t before = simulator::counts().bytes_in_use;
    std::vector<double> found;
    const auto counts = counts_of([&] { found = on(fresh_gpu(memory)); });
    EXPECT_LT(counts.peak_bytes - before, memory + tape / 50);
    EXPECT_THAT(found, near(expected, 1e-4));
  }
}

TEST_F(Promise, RunsABlockOfDrawsAsOneLaunchAndOneWait) {
  // The smaller density fits in one thread block, and the larger takes the whole grid.
  for (const std::int64_t size : {8, 4200}) {
    const Array data = noise(1, {size});
    std::vector<simulator::Counts> seen;
    (void)stats::nuts(
        [&](const Array& mu) { return -mean(square(data - mu)); }, Array(0.0),
        {.chains = 2, .warmup = 4, .draws = 8, .block = 4, .progress = [&](const stats::Progress&) {
           seen.push_back(simulator::counts());
         }});
    ASSERT_EQ(seen.size(), 3);
    for (std::size_t k = 1; k < seen.size(); ++k) {
      EXPECT_EQ(seen[k].graph_launches - seen[k - 1].graph_launches, 1);
      EXPECT_EQ(seen[k].kernel_launches, seen[0].kernel_launches);
      EXPECT_EQ(seen[k].sleeping_waits - seen[k - 1].sleeping_waits, 1);
      EXPECT_EQ(seen[k].bytes_uploaded, seen[0].bytes_uploaded);
      EXPECT_LE(seen[k].bytes_downloaded - seen[k - 1].bytes_downloaded, 64);
      EXPECT_EQ(seen[k].instantiations, seen[0].instantiations);
    }
  }
}

TEST_F(Promise, SplitsAMillionKeysWithoutTheDevice) {
  EXPECT_EQ(default_device().memory().in_use, 64);
  Array key = random::key(0);
  const auto counts = counts_of([&] {
    for (int k = 0; k < 1'000'000; ++k) key = random::split(key)[1];
  });
  EXPECT_EQ(counts.device_allocations, 0);
  EXPECT_THAT(counts.calls, testing::IsEmpty());
  EXPECT_EQ(counts_of([&] { (void)random::uniform(key, {10}); }).bytes_uploaded, 0);
}

using Traffic = Simulated;

TEST_F(Traffic, IsWideAndCoalesced) {
  const Array x = noise(1, {128, 512}, f32), y = noise(2, {128, 512}, f32);
  const auto check = [&](const auto& f, std::size_t loaded, unsigned widest) {
    const auto counts = counts_of([&] { (void)jit(f)(x, y); });
    EXPECT_GE(counts.bytes_loaded, loaded);
    EXPECT_EQ(counts.widest_access, widest);
    EXPECT_LT(counts.sectors, counts.least_sectors * 5 / 4);
  };
  check([](const Array& a, const Array& b) { return 2 * a + b; }, 2 * x.nbytes(), 16);
  check([](const Array& a, const Array& b) { return sum(a * b); }, 2 * x.nbytes(), 16);
  check([](const Array& a, const Array&) { return sum(a, 0); }, x.nbytes(), 8);
  check([](const Array& a, const Array&) { return sum(transpose(a), 1); }, x.nbytes(), 8);
}

TEST_F(Traffic, OfALoopThatFitsABlockIsOneKernel) {
  for (const Shape& shape : {Shape{2}, Shape{900}, Shape{100, 200}}) {
    const Array x = noise(1, shape);
    const auto step = [](const Array&, const Array& y) {
      return roll(y, 1, -1) - mean(y, -1, keepdims);
    };
    // A loop that spreads over blocks follows a kernel that sets it up.
    EXPECT_EQ(counts_of([&] { (void)fori_loop(0, 10, step, x); }).kernels_executed,
              shape.rank() == 1 ? 1 : 2)
        << shape;
  }
}

TEST_F(Traffic, GoesToCublasInsideAGraphWithoutTf32) {
  const Array a = noise(1, {80, 80}, f32) / 8;
  const auto f = jit([](const Array& m) {
    return fori_loop(
        0, 3, [&](const Array&, const Array& x) { return matmul(m, x); }, m);
  });
  Array power;
  const auto counts = counts_of([&] { power = f(a); });
  EXPECT_EQ(counts.cublas_calls, 1);
  EXPECT_EQ(counts.tf32_calls, 0);
  EXPECT_EQ(counts.graph_launches + counts.kernel_launches, 1);
  const Array other = -a;
  EXPECT_EQ(counts_of([&] { EXPECT_EQ(values(f(other)), values(power)); }).instantiations, 0);
  EXPECT_THAT(values(power), near(values(f(to(a, cpu()))), 1e-5));
}

TEST_F(Traffic, ReachesPastTwoToThe31) {
  const Device gpu = fresh_gpu(8 * GiB);
  constexpr std::int64_t size = (std::int64_t{1} << 31) + 4096;
  const Array x = to(Array(1.0), gpu);
  configure([](auto& c) { c.edge_blocks = 1; });
  const Array big =
      jit([](const Array& one) { return astype(arange(size) % 251, u8) * astype(one, u8); })(x);
  // Each block takes every 65,536th range of elements, so the first block also takes the range past
  // 2^31.
  EXPECT_EQ(big[std::int64_t{1} << 31].item<int>(), (std::int64_t{1} << 31) % 251);
  EXPECT_EQ(big[5].item<int>(), 5);
}

}  // namespace
}  // namespace weir::test

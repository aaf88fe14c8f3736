// Budgets and threads as the user and the system give them, and weir as a guest in a process.
#include "core/machine.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <fstream>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

TEST(Sizes, AreReadAndWritten) {
  EXPECT_EQ(parse_bytes("256MiB"), 256 * MiB);
  EXPECT_EQ(parse_bytes(" 1.5 gb "), 1'500'000'000);
  EXPECT_EQ(parse_bytes("2G"), 2 * GiB);
  EXPECT_EQ(parse_bytes("4096"), 4096);
  for (const char* bad : {"", "MiB", "-1", "12 cats", "1e30", "nan"})
    EXPECT_THROW(parse_bytes(bad), ValueError) << bad;
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(parse_bytes("7.48GiB")), "7.48 GiB");
}

TEST(Machine, FollowsTheTightestCgroup) {
  const fs::path root = fs::path(testing::TempDir()) / "weir_machine_test";
  const auto write = [&](const fs::path& file, const char* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  EXPECT_EQ(core::available_memory(root), 8000 * KiB);
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\n");
  write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(core::available_memory(root), 4000);
  EXPECT_EQ(core::available_processors(root), 1);
  write("proc/self/cgroup", "4:memory:/old\n3:cpu,cpuacct:/\n");
  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(core::available_memory(root), 7000);
  fs::remove_all(root);
}

TEST(Guest, KeepsTheHostsRoundingOutOfKernelsAndLeavesItAsItWas) {
  const Array x = noise(1, {300'000});
  const std::vector<double> expected = values(exp(x) / 3);
  std::fesetround(FE_UPWARD);
  const Array result = exp(x) / 3;
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_TRUE(values(result) == expected);
}

#ifndef __SANITIZE_THREAD__  // ThreadSanitizer does not allow new threads after such a fork.
TEST(Guest, WorksInAForkedChild) {
  const Threads threads(2);
  const auto work = [] { return sum(noise(1, {2'000'000})).item<double>(); };
  const double expected = work();
  const pid_t child = fork();
  if (child == 0) _exit(work() == expected ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace weir::test

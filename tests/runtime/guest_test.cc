// weir as a library in a host program, whose threads, signals and memory it must respect.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "tests/support/helpers.h"
#include "tests/support/process.h"

namespace weir::test {
namespace {

/// A computation that is large enough for several threads, has an odd length, and masks out NaNs.
double masked_work() {
  const Array x = noise(1, {1'000'003});
  const auto loss = [](const Array& a) {
    return sum(where(a > 0, log(a) / sqrt(a + 1), a * exp(stop_gradient(a / 0))));
  };
  return sum(minimum(grad(loss)(x), 1.0)).item<double>();
}

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

#ifndef __SANITIZE_THREAD__  // TSan has a thread of its own, and forbids new ones after a fork.

TEST(Guest, StartsNoThreadIfOneIsAskedFor) {
  expect_in_new_process([] {
    set_num_threads(1);
    return masked_work() > 0 && sum(matmul(ones({300, 300}), ones({300, 300}))) > 0 &&
           thread_count() == 1;
  });
}

bool has_loaded_lapack() {
  std::ifstream maps("/proc/self/maps");
  const std::string text(std::istreambuf_iterator<char>(maps), {});
  return text.find("lapack") != std::string::npos || text.find("blas") != std::string::npos;
}

TEST(Guest, LoadsNoLapackUnlessALargeMatrixIsDecomposed) {
  expect_in_new_process([] {
    set_num_threads(1);
    const Array a = noise(1, {200, 200});
    const Array total = sum(solve(a, a)) + sum(abs(fft(a))) + sum(svdvals(noise(2, {50, 8, 8})));
    return isfinite(total) && !has_loaded_lapack() && thread_count() == 1;
  });
}

TEST(Guest, FollowsTheAffinityMask) {
  expect_in_new_process([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    unsetenv("WEIR_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
    return sched_setaffinity(0, sizeof one, &one) == 0 && masked_work() > 0 && thread_count() == 1;
  });
}

TEST(Guest, StartsNoThreadBesideTheHostsOwn) {
  expect_in_new_process([] {
    set_num_threads(4);
    set_parallel_for([](int count, const std::function<void(int)>& task) {
      while (count-- > 0) task(count);
    });
    return masked_work() > 0 && thread_count() == 1;
  });
}

TEST(Guest, WorksInAChildThatIsForkedAfterParallelWork) {
  const Threads threads(2);
  const double expected = masked_work();
  const pid_t child = fork();
  if (child == 0) _exit(masked_work() == expected ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

#endif

TEST(Guest, LeavesSignalsAndFloatingPointAsTheyWereAndNeverTraps) {
  const Threads threads(3);
  const double expected = masked_work();
  const auto settings = [] {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    std::vector<std::intptr_t> all{std::fegetround(), fegetexcept(),
                                   std::fetestexcept(FE_INVALID | FE_DIVBYZERO)};
    for (int signal = 1; signal < SIGRTMIN; ++signal) {
      struct sigaction action {};
      sigaction(signal, nullptr, &action);
      all.insert(all.end(),
                 {sigismember(&mask, signal), reinterpret_cast<std::intptr_t>(action.sa_handler)});
    }
    return all;
  };
  release_caches();
  set_num_threads(5);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  const auto before = settings();
  const double found = masked_work();
  const auto after = settings();
  fedisableexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(after, before);
  EXPECT_EQ(found, expected);
}

TEST(Guest, TakesGradientsOnEightThreadsAndOutlivesStaticArrays) {
  expect_in_new_process([] {
    struct AtExit {
      Array x;
      ~AtExit() {
        if (sum(x * 2).item<double>() != 200) std::_Exit(1);
      }
    };
    static AtExit late;
    late.x = ones({100});
    const auto shared = jit(grad([](const Array& x) { return sum(x * x); }));
    std::atomic<int> right = 0;
    {
      std::vector<std::jthread> threads(8);
      for (int k = 0; k < 8; ++k) {
        threads[k] = std::jthread([&, k] {
          for (int round = 0; round < 20; ++round) {
            const Array x = full({100'000 + round % 3}, 1.0 * k);
            const Array own = grad([](const Array& a) { return sum(a * a); })(x);
            right += int{all((shared(x) == 2 * k) & (own == 2 * k)).item<bool>()};
          }
        });
      }
    }
    return right == 160;
  });
}

TEST(Guest, CopiesWhatItImportsAndNeverWritesWhatItBorrows) {
  for (const std::size_t size : {1, 7, 1024, 1025, 300'000}) {
    std::vector<double> field(size, 1);
    const Array copied = array(field), borrowed = borrow(std::span(field));
    const Array doubled = borrow(std::span(field)) * 2;
    EXPECT_THAT(field, testing::Each(1));
    std::ranges::fill(field, 5);
    EXPECT_THAT(values(copied), testing::Each(1));
    EXPECT_THAT(values(doubled), testing::Each(2));
    EXPECT_THAT(values(borrowed), testing::Each(5));
  }
}

TEST(Guest, GivesTheSameBitsOnTheHostsThreads) {
  const Threads threads(3);
  const double expected = masked_work();
  std::atomic<int> tasks = 0;
  set_parallel_for([&](int count, const std::function<void(int)>& task) {
    std::vector<std::jthread> own(count);
    for (int k = 0; k < count; ++k) {
      own[k] = std::jthread([&, k] {
        std::fesetround(FE_DOWNWARD);
        task(k);
        ++tasks;
      });
    }
  });
  EXPECT_EQ(masked_work(), expected);
  set_parallel_for({});
  EXPECT_GE(tasks, 3);
}

TEST(Guest, TakesMemoryFromTheHostsAllocatorAndGivesItAllBack) {
  const Device device = cpu(3);
  std::map<void*, std::size_t> held;
  Array before = ones({1000}, f64, device);
  set_allocator(device, {[&](std::size_t bytes) -> void* {
                           if (bytes > 1 * MiB) return nullptr;
                           return held.emplace(std::aligned_alloc(64, bytes), bytes).first->first;
                         },
                         [&](void* data, std::size_t bytes) {
                           EXPECT_EQ(held.extract(data).mapped(), bytes);
                           std::free(data);
                         }});
  Array after = exp(before - mean(before));
  EXPECT_GE(held.size(), 1);
  EXPECT_THROW((void)ones({1 * MiB}, f64, device), OutOfMemory);
  before = Array();
  set_allocator(device, {});
  EXPECT_EQ(held.size(), 1);
  EXPECT_EQ(sum(after).item<double>(), 1000);
  after = Array();
  EXPECT_THAT(held, testing::IsEmpty());
}

}  // namespace
}  // namespace weir::test

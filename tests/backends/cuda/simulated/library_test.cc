// Which routines of NVIDIA's libraries the backend calls, with what memory, and in which graphs.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <regex>
#include <set>

#include "backends/cuda/nvidia/compiler.h"
#include "tests/backends/cuda/simulated/simulated.h"
#include "tests/interop/io_fixture.h"
#include "tests/support/samples.h"

namespace weir::test {
namespace {

using Libraries = Simulated;

constexpr const char* gemm = "cublasGemmEx_64";
constexpr const char* child_update = "cuGraphExecChildGraphNodeSetParams";

template <class F>
std::vector<double> on_cpu(const F& f, const Array& x) {
  return values(f(to(x, cpu())));
}

TEST_F(Libraries, EachShapeGetsTheRoutineThatIsMeantForIt) {
  const auto calls = [](const char* routine, const auto& f, const Shape& shape) {
    const Array x = ones(shape);
    const auto counts = counts_of([&] { (void)jit(f)(x); });
    EXPECT_EQ(counts.calls_to(routine), counts.cublas_calls) << routine;
    return counts.cublas_calls;
  };
  const auto gram = [](const Array& a) { return matmul(matrix_transpose(a), a); };
  EXPECT_EQ(calls(gemm, gram, {70, 70}), 1);
  EXPECT_EQ(calls(gemm, gram, {5000, 8}), 1);
  EXPECT_EQ(calls("cublasGemmStridedBatchedEx_64", gram, {5, 40, 40}), 1);
  const auto solve = [](const Array& a) { return solve_triangular(a, a, {.lower = true}); };
  EXPECT_EQ(calls("cublasDtrsm_v2_64", solve, {2, 30, 30}), 2);
  EXPECT_EQ(calls("cublasDtrsmBatched_64", solve, {9, 30, 30}), 1);
}

TEST_F(Libraries, AProductGetsTheRecommendedWorkspaceIfTheBudgetAllows) {
  const Array a = noise(1, {80, 80});
  const auto square = [](const Array& m) { return matmul(m, m); };
  EXPECT_EQ(jit(square).plan(a).peak_bytes(), a.nbytes() + 32 * MiB + 256);
  const auto f = jit(square);
  const std::vector<double> expected = on_cpu(f, a);
  const Room room(a.nbytes() + 1 * MiB);
  Array result;
  const std::size_t peak = f.plan(a).peak_bytes();
  const auto counts = counts_of([&] { EXPECT_EQ(rise_during([&] { result = f(a); }), peak); });
  EXPECT_EQ(counts.cublas_calls, 1);
  EXPECT_THAT(values(result), near(expected));
}

TEST_F(Libraries, SixteenBitFactorsAreNotWidened) {
  for (const DType dtype : {f16, bf16}) {
    const Array a = ones({80, 80}, dtype);
    const auto f = jit([](const Array& m) { return matmul(m * m, m); });
    // The first factor, the product in f32, and the workspace. The result may share with neither.
    EXPECT_LE(f.plan(a).peak_bytes(), 4 * a.nbytes() + 32 * MiB + 256);
    Array result;
    const auto counts = counts_of([&] { result = f(a); });
    EXPECT_EQ(counts.calls_to(gemm), 1);
    EXPECT_EQ(counts.bytes_stored / a.nbytes(), 2);
    EXPECT_THAT(values(result), testing::Each(80));
  }
}

TEST_F(Libraries, NewAddressesUpdateAGraphOrElseRebuildIt) {
  const auto f = jit([](const Array& m) { return matmul(m, m) + 1; });
  const Arrays matrices{noise(1, {70, 70}), noise(2, {70, 70})};
  const auto call = [&](const Array& a) {
    const std::vector<double> expected = on_cpu(f, a);
    return counts_of([&] { EXPECT_THAT(values(f(a)), near(expected)); });
  };
  EXPECT_EQ(call(matrices[0]).instantiations, 1);
  EXPECT_EQ(call(matrices[0]).cublas_calls, 0);
  const auto updated = call(matrices[1]);
  EXPECT_EQ(updated.calls_to(child_update), 1);
  EXPECT_EQ(updated.instantiations, 0);
  simulator::fail_next_call(child_update, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(call(matrices[0]).instantiations, 1);
}

TEST_F(Libraries, OnlyACallThatCannotBeCapturedLeavesTheGraphs) {
  const auto f = jit([](const Array& m) {
    const auto times_m = [&](const Array&, const Array& x) { return matmul(m, x); };
    const Array solved =
        solve_triangular(m, fori_loop(0, 3, times_m, m), {.lower = true, .unit_diagonal = true});
    return fori_loop(0, 3, times_m, solved);
  });
  const Array a = noise(1, {70, 70}) / 8, b = -a;
  const std::vector<double> expected = on_cpu(f, a);
  const auto check = [&] {
    EXPECT_THAT(values(f(a)), near(expected));
    const auto counts = counts_of([&] { (void)f(a); });
    EXPECT_EQ(counts.graph_launches, 2);
    EXPECT_EQ(counts.kernel_launches, 0);
    EXPECT_EQ(counts.instantiations, 0);
    EXPECT_EQ(counts.calls_to("cublasDtrsm_v2_64"), 1);
    EXPECT_THAT(cuda(0).describe(), HasSubstr("A library call runs outside its graph"));
  };
  // The refusal may come when a graph is updated, or when it is first built.
  EXPECT_EQ(counts_of([&] { (void)f(b); }).graph_launches, 1);
  configure([](auto& c) { c.solves_allocate = true; });
  check();
  cuda(0).synchronize();
  release_caches();
  check();
}

TEST_F(Libraries, CusolverRunsBetweenGraphsAndNothingCrossesTheBus) {
  const auto f = jit([](const Array& m) {
    const auto step = [](const Array&, const Array& x) { return cholesky(x) + 9 * eye(92); };
    return fori_loop(0, 2, step, m);
  });
  const Array a = noise(1, {92, 92}) + 30 * eye(92);
  EXPECT_EQ(counts_of([&] { (void)f.plan(a); }).calls_to("cusolverDnXpotrf_bufferSize"), 0);
  const std::size_t peak = f.plan(a).peak_bytes();
  Array result;
  const auto counts = counts_of([&] { EXPECT_EQ(rise_during([&] { result = f(a); }), peak); });
  EXPECT_EQ(counts.calls_to("cusolverDnXpotrf"), 2);
  EXPECT_GE(counts.graph_launches, 2);
  EXPECT_EQ(counts.bytes_downloaded + counts.bytes_uploaded, 0);
  EXPECT_THAT(values(result), near(on_cpu(f, a)));
}

TEST_F(Libraries, ManyFactorisationsAndShortTransformsStayInKernels) {
  configure([](auto& c) { c.edge_blocks = 1; });
  const Array matrices = ones({8, 92, 92}), lines = ones({512, 64});
  const auto counts = counts_of([&] {
    (void)cholesky(matrices);
    (void)rfft(lines);
  });
  EXPECT_EQ(counts.calls_to("cusolverDnXpotrf") + counts.calls_to("cufftCreate"), 0);
  EXPECT_EQ(counts_of([&] { (void)rfft(lines[Slice{1}]); }).calls_to("cufftExecD2Z"), 1);
}

TEST_F(Libraries, CufftRunsInALoopOfOneGraphWithinThePeak) {
  const auto f = jit([](const Array& x) {
    const auto step = [](const Array&, const Array& y) { return irfft(rfft(y) / 2); };
    return fori_loop(0, 3, step, x);
  });
  const Array x = noise(1, {8192});
  const std::size_t peak = f.plan(x).peak_bytes();
  Array result;
  const auto counts = counts_of([&] { EXPECT_EQ(rise_during([&] { result = f(x); }), peak); });
  EXPECT_EQ(counts.calls_to("cufftExecD2Z"), 1);
  EXPECT_EQ(counts.calls_to("cufftExecZ2D"), 1);
  EXPECT_EQ(counts.graph_launches + counts.kernel_launches, 1);
  EXPECT_THAT(values(result), near(values(x / 8)));
  EXPECT_GE(counts_of([] { release_caches(); }).calls_to("cufftDestroy"), 2);
}

TEST_F(Libraries, AWorkspaceBeyondThePlanIsChargedToTheBudget) {
  constexpr std::size_t factor = 2000;
  configure([](auto& c) { c.workspace_factor = factor; });
  const auto check = [](const auto& function, const Array& x, std::size_t usual, const char* name) {
    const auto f = jit(function);
    const std::vector<double> expected = on_cpu(f, x);
    const std::size_t peak = f.plan(x).peak_bytes();
    Array result;
    EXPECT_EQ(rise_during([&] { result = f(x); }), peak + factor * usual + 256);
    EXPECT_THAT(values(result), near(expected, 1e-10));
    EXPECT_THAT(cuda(0).describe(), HasSubstr(std::string(name) + " needed a workspace of"));
    const Room room(peak);
    EXPECT_THROW((void)f(x), OutOfMemory);
  };
  check([](const Array& a) { return cholesky(a); }, noise(1, {92, 92}) + 30 * eye(92), 32 * 92 * 8,
        "cuSOLVER");
  check([](const Array& x) { return real(rfft(x)); }, noise(2, {5000}), 5000 * 16, "cuFFT");
}

TEST_F(Libraries, RunningOutOfMemoryInOneIsAnErrorFromWhichItRecovers) {
  const Array x = noise(1, {33, 130});
  const auto f = [](const Array& a) { return svdvals(real(fft(make_complex(a, a * a)))); };
  const std::vector<double> expected = on_cpu(f, x);
  for (const char* name : {"cufftCreate", "cufftMakePlanMany64", "cufftExecZ2Z",
                           "cusolverDnXgesvd_bufferSize", "cusolverDnXgesvd"}) {
    cuda(0).synchronize();
    release_caches();
    cuda(0).release_cached_memory();  // Otherwise the call releases it, and tries again.
    simulator::fail_next_call(name);
    EXPECT_THAT(message_of<OutOfMemory>([&] { return jit(f)(x); }),
                HasSubstr("out of memory in cu"))
        << name;
  }
  EXPECT_THAT(values(jit(f)(x)), near(expected, 1e-10));
}

// Smaller budgets tile these, so the calls see windows, and the narrowest become weir's own
// kernels.
TEST_F(Libraries, KeepToTheirPeakUnderAnyBudget) {
  const Function f = [](const Arrays& in) {
    const Array &x = in[0], &stack = in[1];
    const auto loss = [](const Array& a) { return sum(sin(cholesky(a))); };
    return Arrays{sum(abs(rfft(sin(x)))), sum(sort(sin(x)) * x), sum(tanh(matmul(stack, stack))),
                  sum(grad(loss)(stack + 30 * eye(92, f32)))};
  };
  const Arrays arguments{noise(1, {3, 4200}, f32), noise(2, {2, 92, 92}, f32)};
  const auto compiled = jit(f);
  const Arrays expected =
      compiled(tree_map([](const Array& x) { return to(x, cpu()); }, arguments));
  std::size_t least = 0;
  try {
    (void)jit(f, {.memory_limit = 0}).plan(arguments);
  } catch (const OutOfMemory& refusal) {
    least = refusal.needed_bytes() - default_device().memory().in_use;
  }
  for (const std::size_t bytes : {64 * MiB, least}) {
    SCOPED_TRACE(bytes);
    const Room room(bytes);
    Arrays found;
    const std::size_t peak = compiled.plan(arguments).peak_bytes();
    const std::size_t rise = rise_during([&] { found = compiled(arguments); });
    EXPECT_EQ(rise, peak);
    for (std::size_t r = 0; r < found.size(); ++r)
      EXPECT_TRUE(agrees(found[r], tensor_of(expected[r]), 1e-4, 1e-4)) << "result " << r;
  }
}

/// In a new process that cannot load one library, plans a function and prints why it cannot run.
void run_without(const char* variable, Array (*function)(const Array&)) {
  setenv(variable, "no-such-library.so", 1);  // NOLINT(concurrency-mt-unsafe)
  const Array x = ones({92, 92});
  const auto f = jit(function);
  (void)f.plan(x);
  std::cerr << message_of<DeviceError>([&] { return f(x); });
  std::_Exit(sum(x).item<double>() == 92 * 92 ? 0 : 1);
}

TEST_F(Libraries, AMissingOneStopsOnlyTheCallsThatNeedIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_without("WEIR_CUSOLVER", [](const Array& a) { return cholesky(a); }),
              testing::ExitedWithCode(0), "cuSOLVER cannot be loaded");
  EXPECT_EXIT(run_without("WEIR_CUFFT", [](const Array& a) { return rfft(a); }),
              testing::ExitedWithCode(0), "cuFFT cannot be loaded");
}

// The sorts are too large for the interpreter, so their graphs are built and never launched.
TEST_F(Libraries, EachKernelOfALargeSortFillsTheGpu) {
  configure([](auto& c) { c.edge_blocks = 1; });
  const auto f = jit([](const Array& x) { return argsort(x); });
  for (const Shape& shape : {Shape{1'000'001}, Shape{1 << 24}, Shape{32, 1'000'000},
                             Shape{17, 60'000}, Shape{245, 4096}, Shape{31'251, 32}}) {
    SCOPED_TRACE(shape);
    const Array x = ones(shape, f32);
    simulator::fail_next_call("cuGraphLaunch", CUDA_ERROR_NOT_SUPPORTED);
    auto grids = counts_of([&] { EXPECT_THROW((void)f(x), DeviceError); }).grids;
    // The node that fills the table of addresses is set again for the launch, and so counts twice.
    // A radix sort has one block for that, and three kernels for each byte. Another has two
    // kernels.
    const bool is_radix = shape[-1] > 4096;
    EXPECT_EQ(grids[1], is_radix ? 2 : 0);
    grids.erase(1);
    EXPECT_GE(grids.begin()->first, 132);
    std::uint64_t kernels = 0;
    for (const auto& [blocks, count] : grids) kernels += count;
    EXPECT_EQ(kernels, is_radix ? 12 : 3);
  }
}

/// In a new process, generates the sorts of large arrays, and prints each amount that one of their
/// kernels spills on sm_90. The sources are read back from the keys of an empty cache.
void print_spills_of_sorts(const io_test::fs::path& folder) {
  setenv("WEIR_CACHE_DIR", folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  simulator::configure({.edge_blocks = 1});
  const Arrays arrays{ones({1 << 24}), ones({32, 1'000'000}), ones({4096, 1024}, f32)};
  for (const auto& entry : io_test::fs::directory_iterator(folder)) remove(entry.path());
  for (const Array& x : arrays) {
    simulator::fail_next_call("cuModuleLoadData", CUDA_ERROR_NOT_SUPPORTED);
    (void)message_of<DeviceError>([&] { return argsort(x); });
  }
  std::set<std::string> amounts;
  const std::regex spill(R"((\d+) bytes spill stores)");
  for (const auto& entry : io_test::fs::directory_iterator(folder)) {
    std::ifstream in(entry.path(), std::ios::binary);
    std::string format, version, checksum;
    std::streamsize size = 0;
    in >> format >> version >> checksum >> size;
    std::string key(size, '\0');
    in.ignore().read(key.data(), size);
    const std::string log = cuda_backend::compile(key.substr(key.find('\n') + 1), 90).log;
    for (std::sregex_iterator at(log.begin(), log.end(), spill), end; at != end; ++at)
      amounts.insert(at->str(1));
  }
  std::cerr << std::distance(io_test::fs::directory_iterator(folder), {}) << " modules spill "
            << testing::PrintToString(amounts);
  remove_all(folder);
  std::_Exit(0);
}

using Sorts = io_test::FileTest;

TEST_F(Sorts, DoNotSpill) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(print_spills_of_sorts(folder()), testing::ExitedWithCode(0),
              R"(3 modules spill \{ "0" \})");
}

}  // namespace
}  // namespace weir::test

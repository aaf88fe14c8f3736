#include <cusolverDn.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tools/cuda_simulator/driver/tests/rig.h"

namespace simulator {
namespace {

// Calls on a matrix in f64, with valid arguments until a test changes one.
struct SolverCalls {
  explicit SolverCalls(Rig& given, const std::vector<double>& matrix = {4, 2, 2, 10})
      : rig(given), a(std::bit_cast<double*>(rig.upload(matrix))) {
    ok(cusolverDnCreate(&handle));
    ok(cusolverDnCreateParams(&options));
    ok(cusolverDnSetStream(handle, rig.stream));
  }

  cusolverStatus_t potrf() const {
    return cusolverDnXpotrf(handle, options, CUBLAS_FILL_MODE_LOWER, n, CUDA_R_64F, a, lda, sums,
                            workspace, bytes, nullptr, 0, info);
  }
  cusolverStatus_t getrf() const {
    return cusolverDnXgetrf(handle, options, m, n, CUDA_R_64F, a, lda,
                            reinterpret_cast<int64_t*>(values), sums, workspace, bytes, nullptr, 0,
                            info);
  }
  cusolverStatus_t syevd() const {
    return cusolverDnXsyevd(handle, options, CUSOLVER_EIG_MODE_NOVECTOR, CUBLAS_FILL_MODE_LOWER, n,
                            CUDA_R_64F, a, lda, values_type, values, sums, workspace, bytes,
                            nullptr, 0, info);
  }
  cusolverStatus_t gesvd() const {
    return cusolverDnXgesvd(handle, options, 'N', 'N', m, n, CUDA_R_64F, a, lda, values_type,
                            values, CUDA_R_64F, nullptr, ldu, CUDA_R_64F, nullptr, n, sums,
                            workspace, bytes, host, host_bytes, info);
  }
  std::vector<double> matrix() const { return rig.download<double>(device_address(a), 4); }
  int outcome() const { return rig.read(device_address(info)); }

  Rig& rig;
  double* a;
  cusolverDnHandle_t handle = nullptr;
  cusolverDnParams_t options = nullptr;
  int m = 2, n = 2, lda = 2, ldu = 2;
  cudaDataType sums = CUDA_R_64F, values_type = CUDA_R_64F;
  double* values = std::bit_cast<double*>(rig.x);
  int* info = std::bit_cast<int*>(rig.y);
  std::size_t bytes = 4096, host_bytes = 32;
  char* workspace = std::bit_cast<char*>(rig.allocate(2 * bytes));
  std::vector<char> host_memory = std::vector<char>(host_bytes);
  void* host = host_memory.data();
};

// The result of a routine after one change to its arguments.
template <class Field, class Value>
int with_changed(Rig& rig, cusolverStatus_t (SolverCalls::*routine)() const,
                 Field SolverCalls::*field, Value value) {
  SolverCalls calls(rig);
  calls.*field = value;
  return (calls.*routine)();
}

constexpr int kInvalid = CUSOLVER_STATUS_INVALID_VALUE;

const Mistake kCusolverMistakes[] = {
    {"ShortLeadingDimension", kInvalid, "a leading dimension of 1",
     [](Rig& rig) { return with_changed(rig, &SolverCalls::potrf, &SolverCalls::lda, 1); }},
    {"MatrixPastTheEnd", kInvalid, "run past the end",
     [](Rig& rig) { return with_changed(rig, &SolverCalls::getrf, &SolverCalls::n, 3); }},
    {"WideSvd", kInvalid, "gesvd needs m >= n",
     [](Rig& rig) { return with_changed(rig, &SolverCalls::gesvd, &SolverCalls::m, 1); }},
    {"ShortSingularVectors", kInvalid, "singular vectors is too small",
     [](Rig& rig) { return with_changed(rig, &SolverCalls::gesvd, &SolverCalls::ldu, 1); }},
    {"MixedTypes", kInvalid, "a type is not that of A",
     [](Rig& rig) {
       return with_changed(rig, &SolverCalls::potrf, &SolverCalls::sums, CUDA_R_32F);
     }},
    {"ComplexEigenvalues", kInvalid, "the values must be real",
     [](Rig& rig) {
       return with_changed(rig, &SolverCalls::syevd, &SolverCalls::values_type, CUDA_C_64F);
     }},
    {"SmallWorkspace", kInvalid, "on the device is smaller",
     [](Rig& rig) { return with_changed(rig, &SolverCalls::potrf, &SolverCalls::bytes, 8U); }},
    {"SmallHostWorkspace", kInvalid, "on the host is smaller",
     [](Rig& rig) { return with_changed(rig, &SolverCalls::gesvd, &SolverCalls::host_bytes, 8U); }},
    {"HostWorkspaceOnTheDevice", kInvalid, "is not host memory",
     [](Rig& rig) {
       return with_changed(rig, &SolverCalls::gesvd, &SolverCalls::host,
                           std::bit_cast<void*>(rig.x));
     }},
    {"MisalignedWorkspace", kInvalid, "not aligned to 256",
     [](Rig& rig) -> int {
       SolverCalls calls(rig);
       calls.workspace += 64;
       return calls.potrf();
     }},
    {"InfoOnTheHost", kInvalid, "never allocated",
     [](Rig& rig) {
       int info = 0;
       return with_changed(rig, &SolverCalls::potrf, &SolverCalls::info, &info);
     }},
    {"InfoAmongThePivots", kInvalid, "ipiv overlaps another argument",
     [](Rig& rig) {
       return with_changed(rig, &SolverCalls::getrf, &SolverCalls::info,
                           std::bit_cast<int*>(rig.x + 12));
     }},
    {"TooManyReflectors", kInvalid, "orgqr needs m >= n >= k",
     [](Rig& rig) -> int {
       const SolverCalls calls(rig);
       int elements = 0;
       return cusolverDnDorgqr_bufferSize(calls.handle, 2, 1, 2, calls.a, 2, calls.values,
                                          &elements);
     }},
    {"Captured", CUSOLVER_STATUS_EXECUTION_FAILED, "may wait for its stream",
     [](Rig& rig) -> int {
       const SolverCalls calls(rig);
       rig.begin_capture();
       return calls.potrf();
     }},
    {"IterationOnNan", CUDA_ERROR_LAUNCH_FAILED, "not finite",
     [](Rig& rig) -> int {
       ok(SolverCalls(rig, {1, std::nan(""), 0, 1}).syevd());
       return rig.wait();
     }},
    {"HandleOfAnotherContext", CUSOLVER_STATUS_NOT_INITIALIZED, "a context that is not current",
     [](Rig& rig) -> int {
       const SolverCalls calls(rig);
       rig.switch_device();
       return calls.potrf();
     }},
};
INSTANTIATE_TEST_SUITE_P(Cusolver, Planted, testing::ValuesIn(kCusolverMistakes));

TEST(Cusolver, CholeskyKeepsTheUpperTriangleAndReportsOnlyAPivotThatIsNotPositive) {
  Rig rig;
  const SolverCalls positive(rig), indefinite(rig, {1, 2, 7, 1}), nan(rig, {std::nan(""), 0, 0, 1});
  ok(positive.potrf());
  EXPECT_THAT(positive.matrix(), testing::ElementsAre(2, 1, 2, 3));
  EXPECT_EQ(positive.outcome(), 0);
  ok(indefinite.potrf());
  EXPECT_EQ(indefinite.outcome(), 2);
  ok(nan.potrf());
  EXPECT_EQ(nan.outcome(), 0);
}

TEST(Cusolver, LuCountsRowsFromOneAndFinishesASingularMatrix) {
  Rig rig;
  const SolverCalls calls(rig, {1, 2, 2, 4});
  ok(calls.getrf());
  EXPECT_THAT(calls.matrix(), testing::ElementsAre(2, 0.5, 4, 0));
  EXPECT_THAT(rig.download<std::int64_t>(rig.x, 2), testing::ElementsAre(2, 2));
  EXPECT_EQ(calls.outcome(), 2);
}

TEST(Cusolver, EigenvaluesAscendAndDestroyTheMatrix) {
  Rig rig;
  const SolverCalls calls(rig, {2, 1, std::nan(""), 2});
  ok(calls.syevd());
  EXPECT_THAT(rig.download<double>(rig.x, 2),
              testing::ElementsAre(testing::DoubleEq(1), testing::DoubleEq(3)));
  EXPECT_THAT(calls.matrix(), testing::Each(testing::IsNan()));
}

}  // namespace
}  // namespace simulator

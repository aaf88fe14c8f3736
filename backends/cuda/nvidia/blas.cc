// cuBLAS sees a row-major matrix as the transpose of a column-major one. So for a row-major result,
// C = A B becomes C' = B' A', and A X = B becomes X' A' = B'.
#include "backends/cuda/nvidia/blas.h"

#include <cublas_v2.h>

#include "backends/cuda/nvidia/toolkit.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

#define WEIR_BLAS_FUNCTIONS(X)     \
  X(cublasCreate_v2)               \
  X(cublasDtrsmBatched_64)         \
  X(cublasDtrsm_v2_64)             \
  X(cublasGemmEx_64)               \
  X(cublasGemmStridedBatchedEx_64) \
  X(cublasSetMathMode)             \
  X(cublasSetStream_v2)            \
  X(cublasSetWorkspace_v2)         \
  X(cublasStrsmBatched_64)         \
  X(cublasStrsm_v2_64)

struct Cublas {
  WEIR_BLAS_FUNCTIONS(WEIR_LIBRARY_MEMBER)

  Cublas() {
    const SharedLibrary library("cuBLAS", "WEIR_CUBLAS", toolkit_paths("libcublas.so.13"));
    WEIR_BLAS_FUNCTIONS(WEIR_LIBRARY_FIND)
  }
};

const Cublas& cublas() {
  static const Cublas loaded;
  return loaded;
}

void check_status(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) check(CUDA_ERROR_OUT_OF_MEMORY, function);
  if (status != CUBLAS_STATUS_SUCCESS) {
    core::fail<DeviceError>(function, " failed with cuBLAS status ", static_cast<int>(status), ".");
  }
}

/// A call in column-major terms.
struct ColumnMajor {
  explicit ColumnMajor(const BlasCall& given)
      : call(given),
        flipped(given.layouts.back().transposed),
        m(flipped ? given.columns : given.rows),
        n(flipped ? given.rows : given.columns) {}

  cublasOperation_t operation(int k) const {
    return call.layouts[k].transposed != flipped ? CUBLAS_OP_T : CUBLAS_OP_N;
  }
  std::int64_t leading(int k) const { return call.layouts[k].leading; }
  std::int64_t stride(int k) const { return call.layouts[k].stride; }

  const BlasCall& call;
  bool flipped;
  std::int64_t m, n;
};

/// T is the type of the result and of the sums.
template <class T>
void multiply(cublasHandle_t handle, const ColumnMajor& p, const std::vector<std::byte*>& at) {
  const T one = 1, zero = 0;
  const cudaDataType result = sizeof(T) == 8 ? CUDA_R_64F : CUDA_R_32F;
  const cudaDataType factors = p.call.dtype == f16    ? CUDA_R_16F
                               : p.call.dtype == bf16 ? CUDA_R_16BF
                                                      : result;
  const cublasComputeType_t sums = sizeof(T) == 8 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  const int a = p.flipped ? 1 : 0, b = 1 - a;
  if (p.call.batch == 1) {
    return check_status(
        cublas().cublasGemmEx_64(handle, p.operation(a), p.operation(b), p.m, p.n, p.call.depth,
                                 &one, at[a], factors, p.leading(a), at[b], factors, p.leading(b),
                                 &zero, at[2], result, p.leading(2), sums, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  }
  check_status(
      cublas().cublasGemmStridedBatchedEx_64(
          handle, p.operation(a), p.operation(b), p.m, p.n, p.call.depth, &one, at[a], factors,
          p.leading(a), p.stride(a), at[b], factors, p.leading(b), p.stride(b), &zero, at[2],
          result, p.leading(2), p.stride(2), p.call.batch, sums, CUBLAS_GEMM_DEFAULT),
      "cublasGemmStridedBatchedEx");
}

template <class T>
void substitute(cublasHandle_t handle, const ColumnMajor& p, const std::vector<std::byte*>& at,
                auto single, auto batched) {
  const T one = 1;
  const auto with = [&](auto routine, auto a, auto b, auto... count) {
    return routine(
        handle, p.flipped ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT,
        p.call.layouts[0].transposed ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER,
        p.operation(0),
        p.call.kind == BlasCall::Kind::unit_solve ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, p.m,
        p.n, &one, a, p.leading(0), b, p.leading(1), count...);
  };
  if (p.call.has_pointers) {
    return check_status(
        with(batched, reinterpret_cast<T**>(at[0]), reinterpret_cast<T**>(at[1]), p.call.batch),
        "cublasTrsmBatched");
  }
  for (std::int64_t item = 0; item < p.call.batch; ++item) {
    check_status(with(single, reinterpret_cast<T*>(at[0]) + item * p.stride(0),
                      reinterpret_cast<T*>(at[1]) + item * p.stride(1)),
                 "cublasTrsm");
  }
}

}  // namespace

Blas::Blas() {
  check_status(cublas().cublasCreate_v2(&handle_), "cublasCreate");
  // This mode keeps the precision of f32, and so leaves TF32 off. No result has 16 bits, so no
  // partial sum is rounded to that size either.
  check_status(cublas().cublasSetMathMode(handle_, CUBLAS_DEFAULT_MATH), "cublasSetMathMode");
}

void Blas::run(const BlasCall& call, const LibraryArguments& arguments, CUstream stream) const {
  const Cublas& api = cublas();
  // Setting the stream resets the workspace, so the stream is set first.
  check_status(api.cublasSetStream_v2(handle_, stream), "cublasSetStream");
  check_status(api.cublasSetWorkspace_v2(handle_, arguments.workspace, arguments.workspace_bytes),
               "cublasSetWorkspace");
  const ColumnMajor problem(call);
  const std::vector<std::byte*>& at = arguments.operands;
  if (call.kind == BlasCall::Kind::product) {
    (call.dtype == f64 ? multiply<double> : multiply<float>)(handle_, problem, at);
  } else if (call.dtype == f64) {
    substitute<double>(handle_, problem, at, api.cublasDtrsm_v2_64, api.cublasDtrsmBatched_64);
  } else {
    substitute<float>(handle_, problem, at, api.cublasStrsm_v2_64, api.cublasStrsmBatched_64);
  }
}

}  // namespace weir::cuda_backend

// cuBLAS sees a row-major matrix as the transpose of a column-major one. So for a row-major result,
// C = A B becomes C' = B' A', and A X = B becomes X' A' = B'.
#include "backends/cuda/nvidia/blas.h"

#include <cublas_v2.h>

#include <utility>

#include "backends/cuda/nvidia/toolkit.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

#define WEIR_BLAS_FUNCTIONS(X) \
  X(cublasCreate_v2)           \
  X(cublasDgemmBatched_64)     \
  X(cublasDtrsmBatched_64)     \
  X(cublasSetMathMode)         \
  X(cublasSetStream_v2)        \
  X(cublasSetWorkspace_v2)     \
  X(cublasSgemmBatched_64)     \
  X(cublasStrsmBatched_64)

struct Functions {
#define WEIR_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  WEIR_BLAS_FUNCTIONS(WEIR_MEMBER)
#undef WEIR_MEMBER

  Functions() {
    const SharedLibrary library("cuBLAS", "WEIR_CUBLAS", toolkit_paths("libcublas.so.13"));
#define WEIR_FIND(name) library.find(name, #name);
    WEIR_BLAS_FUNCTIONS(WEIR_FIND)
#undef WEIR_FIND
  }
};

const Functions& functions() {
  static const Functions loaded;
  return loaded;
}

void check_status(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) check(CUDA_ERROR_OUT_OF_MEMORY, function);
  if (status != CUBLAS_STATUS_SUCCESS) {
    core::fail<DeviceError>(function, " failed with cuBLAS status ", static_cast<int>(status), ".");
  }
}

template <class T>
void compute(cublasHandle_t handle, const BlasCall& call, std::byte* arena, auto multiply,
             auto solve) {
  const T one = 1, zero = 0;
  const bool flipped = call.layouts.back().transposed;
  const std::int64_t m = flipped ? call.columns : call.rows, n = flipped ? call.rows : call.columns;
  const auto operand = [&](int k) {
    return reinterpret_cast<T**>(arena + call.addresses) + k * call.batch;
  };
  const auto leading = [&](int k) { return call.layouts[k].leading; };
  const auto operation = [&](int k) {
    return call.layouts[k].transposed != flipped ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  if (call.kind == BlasCall::Kind::product) {
    const int a = flipped ? 1 : 0, b = 1 - a;
    check_status(
        multiply(handle, operation(a), operation(b), m, n, call.depth, &one, operand(a), leading(a),
                 operand(b), leading(b), &zero, operand(2), leading(2), call.batch),
        "cublasGemmBatched");
    return;
  }
  check_status(
      solve(handle, flipped ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT,
            call.layouts[0].transposed ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER,
            operation(0),
            call.kind == BlasCall::Kind::unit_solve ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, m, n,
            &one, operand(0), leading(0), operand(1), leading(1), call.batch),
      "cublasTrsmBatched");
}

}  // namespace

Blas::Blas() {
  check_status(functions().cublasCreate_v2(&handle_), "cublasCreate");
  // This mode keeps the precision of f32, and so leaves TF32 off.
  check_status(functions().cublasSetMathMode(handle_, CUBLAS_DEFAULT_MATH), "cublasSetMathMode");
}

void Blas::run(const BlasCall& call, std::byte* arena, CUstream stream) const {
  constexpr std::size_t alignment = 256;
  const Functions& api = functions();
  std::byte* workspace = arena + call.workspace;
  workspace += -device_address(workspace) % alignment;
  // Setting the stream resets the workspace, so the stream is set first.
  check_status(api.cublasSetStream_v2(handle_, stream), "cublasSetStream");
  check_status(api.cublasSetWorkspace_v2(handle_, workspace, call.workspace_bytes - alignment),
               "cublasSetWorkspace");
  if (call.dtype == f32) {
    compute<float>(handle_, call, arena, api.cublasSgemmBatched_64, api.cublasStrsmBatched_64);
  } else {
    compute<double>(handle_, call, arena, api.cublasDgemmBatched_64, api.cublasDtrsmBatched_64);
  }
}

}  // namespace weir::cuda_backend

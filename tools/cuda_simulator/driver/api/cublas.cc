// The stand-in for cuBLAS: its handles, its workspace and its behaviour in a capture.
#include <cublas_v2.h>

#include <utility>

#include "tools/cuda_simulator/driver/capture.h"
#include "tools/cuda_simulator/driver/libraries/blas.h"
#include "tools/cuda_simulator/driver/libraries/workspace.h"

namespace simulator {
namespace {

constexpr std::uint64_t kLeastWorkspaceBytes = 16 << 10;

struct Blas : Object {
  static constexpr std::string_view kKind = "cuBLAS handle";

  CUstream stream = nullptr;
  std::optional<Range> workspace;
  bool scalars_on_device = false;
  bool reduced_precision = false;
};

cublasStatus_t blas_call(std::string_view name, Rules rules, const std::function<void()>& body) {
  switch (call(name, rules, body)) {
    case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_OUT_OF_MEMORY: return CUBLAS_STATUS_ALLOC_FAILED;
    case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED: return CUBLAS_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_INVALID_HANDLE: return CUBLAS_STATUS_NOT_INITIALIZED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

Scalar scalar(const Blas& blas, const void* pointer, Precision precision) {
  if (blas.scalars_on_device) return {.value = 0, .address = address_of(pointer)};
  require_valid(pointer != nullptr && !is_device_address(address_of(pointer)),
                "alpha and beta must be on the host in this pointer mode");
  return {.value = precision == Precision::f32 ? *static_cast<const float*>(pointer)
                                               : *static_cast<const double*>(pointer),
          .address = std::nullopt};
}

bool transposes(cublasOperation_t operation) {
  require_valid(operation <= CUBLAS_OP_C, "there is no operation ", operation);
  return operation != CUBLAS_OP_N;
}

Work pool_work(CUgraphNodeType type) {
  Work work;
  work.name = "cuBLAS workspace node";
  work.type = type;
  work.run = [](const Execution&) {};
  return work;
}

void enqueue_routine(const Blas& blas, std::optional<Work> work, bool tf32,
                     bool always_allocates = false) {
  Stream& stream = scheduler().stream(blas.stream);
  if (work) {
    if (blas.workspace) {
      require(blas.workspace->size() >= kLeastWorkspaceBytes, CUDA_ERROR_OUT_OF_MEMORY,
              "a workspace of ", blas.workspace->size(), " bytes may be too small");
      use_workspace(*work, *blas.workspace);
    }
    const bool allocates =
        (always_allocates || !blas.workspace) && stream.captured.capture != nullptr;
    if (allocates) enqueue(stream, pool_work(CU_GRAPH_NODE_TYPE_MEM_ALLOC));
    enqueue(stream, std::move(*work));
    if (allocates) enqueue(stream, pool_work(CU_GRAPH_NODE_TYPE_MEM_FREE));
  }
  ++driver().counts.cublas_calls;
  driver().counts.tf32_calls += tf32;
}

struct ProductTypes {
  cudaDataType a, b, c;
  cublasComputeType_t compute;

  bool fast() const {
    return compute == CUBLAS_COMPUTE_32F_FAST_TF32 || compute == CUBLAS_COMPUTE_32F_FAST_16F ||
           compute == CUBLAS_COMPUTE_32F_FAST_16BF;
  }

  Precision precision() const {
    const bool has_16_bits = a == CUDA_R_16F || a == CUDA_R_16BF;
    const bool in_f32 = compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC;
    const bool f32 = c == CUDA_R_32F && (has_16_bits ? in_f32 : a == c && (in_f32 || fast()));
    const bool f64 = c == CUDA_R_64F && a == c &&
                     (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC);
    require(
        (f32 || f64) && b == a, CUDA_ERROR_NOT_SUPPORTED,
        "only products wholly in f32, wholly in f64, or from one 16-bit type to f32 are simulated");
    return f32 ? Precision::f32 : Precision::f64;
  }

  Precision factors() const {
    return a == CUDA_R_16F ? Precision::f16 : a == CUDA_R_16BF ? Precision::bf16 : precision();
  }
};

void multiply(cublasHandle_t handle, ProductTypes types, const void* alpha, const Matrices& a,
              const Matrices& b, const void* beta, const Matrices& c) {
  const Blas& blas = *find<Blas>(handle);
  const Precision precision = types.precision();
  const Product product{
      precision,      scalar(blas, alpha, precision), scalar(blas, beta, precision), a, b, c,
      types.factors()};
  enqueue_routine(blas, product_work(product, current_context()),
                  types.fast() || (types.compute == CUBLAS_COMPUTE_32F && blas.reduced_precision));
}

template <class T>
cublasStatus_t solve(std::string_view name, cublasHandle_t handle, cublasSideMode_t side,
                     cublasFillMode_t half, cublasOperation_t operation, cublasDiagType_t diagonal,
                     int64_t m, int64_t n, const T* alpha, const void* a, int64_t lda,
                     const void* b, int64_t ldb, std::optional<int64_t> batch = {}) {
  return blas_call(name, kComputes, [&] {
    const Blas& blas = *find<Blas>(handle);
    require_valid(half <= CUBLAS_FILL_MODE_UPPER, "A must be lower or upper triangular");
    const Precision precision = std::is_same_v<T, float> ? Precision::f32 : Precision::f64;
    const std::int64_t size = side == CUBLAS_SIDE_LEFT ? m : n;
    const Solve problem{.precision = precision,
                        .alpha = scalar(blas, alpha, precision),
                        .a = {'A', address_of(a), size, size, lda, transposes(operation)},
                        .b = {'B', address_of(b), m, n, ldb},
                        .left = side == CUBLAS_SIDE_LEFT,
                        .lower = half == CUBLAS_FILL_MODE_LOWER,
                        .unit_diagonal = diagonal == CUBLAS_DIAG_UNIT};
    const auto each = [problem](const std::vector<std::uint64_t>& at, const Context& context) {
      Solve item = problem;
      item.a.address = at[0];
      item.b.address = at[1];
      return solve_work(item, context);
    };
    enqueue_routine(blas,
                    batch ? batched_work({address_of(a), address_of(b)}, *batch, each)
                          : solve_work(problem, current_context()),
                    precision == Precision::f32 && blas.reduced_precision,
                    driver().configuration.solves_allocate);
  });
}

}  // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return blas_call("cublasCreate_v2", {.fallible = true}, [&] {
    cublasHandle_t& result = pointee(handle);
    result = create<Blas>()->handle<cublasHandle_t>();
  });
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return blas_call("cublasDestroy_v2", {.releases = true},
                   [&] { objects().remove(find<Blas>(handle)->id); });
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return blas_call("cublasSetStream_v2", kSets, [&] {
    Blas& blas = *find<Blas>(handle);
    scheduler().stream(stream);
    blas.stream = stream;
    blas.workspace.reset();
  });
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  return blas_call("cublasSetWorkspace_v2", kSets, [&] {
    require_valid(address_of(workspace) % kWorkspaceAlignment == 0,
                  "the workspace is not aligned to ", kWorkspaceAlignment, " bytes");
    find<Blas>(handle)->workspace = Range::at(address_of(workspace), bytes);
  });
}

cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
  return blas_call("cublasSetPointerMode_v2", kSets, [&] {
    find<Blas>(handle)->scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blas_call("cublasSetMathMode", kSets, [&] {
    const unsigned base = mode & ~unsigned{CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION};
    find<Blas>(handle)->reduced_precision =
        base == CUBLAS_TF32_TENSOR_OP_MATH || base == CUBLAS_TENSOR_OP_MATH;
  });
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t a_operation,
                               cublasOperation_t b_operation, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
                               const void* b, cudaDataType b_type, int64_t ldb, const void* beta,
                               void* c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return blas_call("cublasGemmEx_64", kComputes, [&] {
    multiply(handle, {a_type, b_type, c_type, compute}, alpha,
             {'A', address_of(a), m, k, lda, transposes(a_operation)},
             {'B', address_of(b), k, n, ldb, transposes(b_operation)}, beta,
             {'C', address_of(c), m, n, ldc});
  });
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int64_t m,
    int64_t n, int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    long long a_stride, const void* b, cudaDataType b_type, int64_t ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, long long c_stride, int64_t count,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return blas_call("cublasGemmStridedBatchedEx_64", kComputes, [&] {
    multiply(handle, {a_type, b_type, c_type, compute}, alpha,
             {'A', address_of(a), m, k, lda, transposes(a_operation), count, a_stride},
             {'B', address_of(b), k, n, ldb, transposes(b_operation), count, b_stride}, beta,
             {'C', address_of(c), m, n, ldc, false, count, c_stride});
  });
}

cublasStatus_t cublasStrsm_v2_64(cublasHandle_t handle, cublasSideMode_t side,
                                 cublasFillMode_t half, cublasOperation_t operation,
                                 cublasDiagType_t diagonal, int64_t m, int64_t n,
                                 const float* alpha, const float* a, int64_t lda, float* b,
                                 int64_t ldb) {
  return solve("cublasStrsm_v2_64", handle, side, half, operation, diagonal, m, n, alpha, a, lda, b,
               ldb);
}

cublasStatus_t cublasDtrsm_v2_64(cublasHandle_t handle, cublasSideMode_t side,
                                 cublasFillMode_t half, cublasOperation_t operation,
                                 cublasDiagType_t diagonal, int64_t m, int64_t n,
                                 const double* alpha, const double* a, int64_t lda, double* b,
                                 int64_t ldb) {
  return solve("cublasDtrsm_v2_64", handle, side, half, operation, diagonal, m, n, alpha, a, lda, b,
               ldb);
}

cublasStatus_t cublasStrsmBatched_64(cublasHandle_t handle, cublasSideMode_t side,
                                     cublasFillMode_t half, cublasOperation_t operation,
                                     cublasDiagType_t diagonal, int64_t m, int64_t n,
                                     const float* alpha, const float* const* a, int64_t lda,
                                     float* const* b, int64_t ldb, int64_t count) {
  return solve("cublasStrsmBatched_64", handle, side, half, operation, diagonal, m, n, alpha, a,
               lda, b, ldb, count);
}

cublasStatus_t cublasDtrsmBatched_64(cublasHandle_t handle, cublasSideMode_t side,
                                     cublasFillMode_t half, cublasOperation_t operation,
                                     cublasDiagType_t diagonal, int64_t m, int64_t n,
                                     const double* alpha, const double* const* a, int64_t lda,
                                     double* const* b, int64_t ldb, int64_t count) {
  return solve("cublasDtrsmBatched_64", handle, side, half, operation, diagonal, m, n, alpha, a,
               lda, b, ldb, count);
}

}  // extern "C"
}  // namespace simulator

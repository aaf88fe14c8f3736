// The stand-in for cuSOLVER's dense routines: their handles, their types and their workspaces.
#include <cusolverDn.h>

#include <utility>

#include "tools/cuda_simulator/driver/capture.h"
#include "tools/cuda_simulator/driver/libraries/solver.h"
#include "tools/cuda_simulator/driver/libraries/workspace.h"

namespace simulator {
namespace {

using Routine = Factorisation::Routine;

struct SolverHandle : Object {
  static constexpr std::string_view kKind = "cuSOLVER handle";

  CUstream stream = nullptr;
};

struct SolverOptions : Object {
  static constexpr std::string_view kKind = "set of cuSOLVER options";
};

cusolverStatus_t solver_call(std::string_view name, Rules rules,
                             const std::function<void()>& body) {
  switch (call(name, rules, body)) {
    case CUDA_SUCCESS: return CUSOLVER_STATUS_SUCCESS;
    case CUDA_ERROR_OUT_OF_MEMORY: return CUSOLVER_STATUS_ALLOC_FAILED;
    case CUDA_ERROR_INVALID_VALUE: return CUSOLVER_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED: return CUSOLVER_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_INVALID_HANDLE: return CUSOLVER_STATUS_NOT_INITIALIZED;
    default: return CUSOLVER_STATUS_EXECUTION_FAILED;
  }
}

// `others` are the types that must equal that of A.
Factorisation problem_of(Routine routine, std::int64_t m, std::int64_t n, cudaDataType type,
                         const void* a, std::int64_t lda,
                         std::initializer_list<cudaDataType> others, const void* values = nullptr) {
  const bool is_double = type == CUDA_R_64F || type == CUDA_C_64F;
  const bool is_complex = type == CUDA_C_32F || type == CUDA_C_64F;
  require_valid(is_double || is_complex || type == CUDA_R_32F, "A cannot have the type ", type);
  for (const cudaDataType other : others) require_valid(other == type, "a type is not that of A");
  return {.routine = routine,
          .is_double = is_double,
          .is_complex = is_complex,
          .rows = m,
          .columns = n,
          .leading = lda,
          .matrix = a,
          .values = values};
}

void require_lower(cublasFillMode_t half) {
  require(half == CUBLAS_FILL_MODE_LOWER, CUDA_ERROR_NOT_SUPPORTED,
          "only the lower triangle is simulated");
}

void require_real(const Factorisation& problem, cudaDataType values) {
  require_valid(values == (problem.is_double ? CUDA_R_64F : CUDA_R_32F),
                "the values must be real, with the precision of A");
}

Factorisation potrf(cublasFillMode_t half, std::int64_t n, cudaDataType type, const void* a,
                    std::int64_t lda, cudaDataType compute) {
  require_lower(half);
  return problem_of(Routine::potrf, n, n, type, a, lda, {compute});
}

Factorisation syevd(cusolverEigMode_t job, cublasFillMode_t half, std::int64_t n, cudaDataType type,
                    const void* a, std::int64_t lda, cudaDataType w_type, const void* w,
                    cudaDataType compute) {
  require_lower(half);
  Factorisation problem = problem_of(Routine::syevd, n, n, type, a, lda, {compute}, w);
  require_real(problem, w_type);
  problem.basis = job == CUSOLVER_EIG_MODE_VECTOR ? n : 0;
  return problem;
}

Factorisation gesvd(signed char u_job, signed char vt_job, std::int64_t m, std::int64_t n,
                    cudaDataType type, const void* a, std::int64_t lda, cudaDataType s_type,
                    const void* s, cudaDataType u_type, const void* u, std::int64_t ldu,
                    cudaDataType vt_type, const void* vt, std::int64_t ldvt, cudaDataType compute) {
  require(u_job == vt_job && (u_job == 'N' || u_job == 'S' || u_job == 'A'),
          CUDA_ERROR_NOT_SUPPORTED, "only two equal jobs, N, S or A, are simulated");
  Factorisation problem =
      problem_of(Routine::gesvd, m, n, type, a, lda, {u_type, vt_type, compute}, s);
  require_real(problem, s_type);
  problem.basis = u_job == 'N' ? 0 : u_job == 'S' ? n : m;
  problem.left = u;
  problem.left_leading = ldu;
  problem.right = vt;
  problem.right_leading = ldvt;
  return problem;
}

Factorisation orgqr(cudaDataType type, int m, int n, int k, const void* a, int lda,
                    const void* tau) {
  Factorisation problem = problem_of(Routine::orgqr, m, n, type, a, lda, {}, tau);
  problem.reflectors = k;
  return problem;
}

// NVIDIA documents no sizes, so these are invented.
std::size_t device_bytes(const Factorisation& p) {
  const std::int64_t copies = p.routine == Routine::potrf ? 0 : p.routine == Routine::syevd ? 3 : 1;
  return (copies * p.rows * p.columns + 32 * p.columns) * p.element_bytes() *
         driver().configuration.workspace_factor;
}

std::size_t host_bytes(const Factorisation& p) {
  return p.routine == Routine::gesvd ? 2 * p.columns * p.real_bytes() : 0;
}

struct SolverWorkspace {
  void* on_device;
  std::size_t device_bytes;
  void* on_host = nullptr;
  std::size_t host_bytes = 0;
};

void enqueue_problem(cusolverDnHandle_t handle, Factorisation problem, SolverWorkspace workspace,
                     int* info) {
  Stream& stream = scheduler().stream(find<SolverHandle>(handle)->stream);
  require_not_captured(stream.captured, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       "cuSOLVER may wait for its stream, which");
  problem.info = info;
  Work work = factorisation_work(problem);
  require_valid(workspace.device_bytes >= device_bytes(problem),
                "the workspace on the device is smaller than bufferSize says");
  require_valid(workspace.host_bytes >= host_bytes(problem),
                "the workspace on the host is smaller than bufferSize says");
  require_valid(host_bytes(problem) == 0 || (workspace.on_host != nullptr &&
                                             !is_device_address(address_of(workspace.on_host))),
                "the workspace on the host is not host memory");
  use_workspace(work, Range::at(address_of(workspace.on_device), workspace.device_bytes));
  enqueue(stream, std::move(work));
}

using Describe = std::function<Factorisation()>;

cusolverStatus_t query(std::string_view name, cusolverDnHandle_t handle, cusolverDnParams_t options,
                       std::size_t* on_device, std::size_t* on_host, const Describe& describe) {
  return solver_call(name, kSets, [&] {
    find<SolverHandle>(handle);
    find_in_any_context<SolverOptions>(options);
    const Factorisation problem = describe();
    check_extents(problem);
    pointee(on_device) = device_bytes(problem);
    pointee(on_host) = host_bytes(problem);
  });
}

cusolverStatus_t compute(std::string_view name, cusolverDnHandle_t handle,
                         cusolverDnParams_t options, SolverWorkspace workspace, int* info,
                         const Describe& describe) {
  return solver_call(name, kComputes, [&] {
    find_in_any_context<SolverOptions>(options);
    enqueue_problem(handle, describe(), workspace, info);
  });
}

}  // namespace

extern "C" {

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  return solver_call("cusolverDnCreate", {.fallible = true}, [&] {
    cusolverDnHandle_t& result = pointee(handle);
    result = create<SolverHandle>()->handle<cusolverDnHandle_t>();
  });
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* options) {
  return solver_call("cusolverDnCreateParams", {.fallible = true}, [&] {
    cusolverDnParams_t& result = pointee(options);
    result = create<SolverOptions>()->handle<cusolverDnParams_t>();
  });
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return solver_call("cusolverDnSetStream", kSets, [&] {
    scheduler().stream(stream);
    find<SolverHandle>(handle)->stream = stream;
  });
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                             cublasFillMode_t half, int64_t n, cudaDataType type,
                                             const void* a, int64_t lda, cudaDataType sums,
                                             size_t* on_device, size_t* on_host) {
  return query(__func__, handle, options, on_device, on_host,
               [&] { return potrf(half, n, type, a, lda, sums); });
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                  cublasFillMode_t half, int64_t n, cudaDataType type, void* a,
                                  int64_t lda, cudaDataType sums, void* device, size_t on_device,
                                  void* host, size_t on_host, int* info) {
  return compute(__func__, handle, options, {device, on_device, host, on_host}, info,
                 [&] { return potrf(half, n, type, a, lda, sums); });
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                             int64_t m, int64_t n, cudaDataType type, const void* a,
                                             int64_t lda, cudaDataType sums, size_t* on_device,
                                             size_t* on_host) {
  return query(__func__, handle, options, on_device, on_host,
               [&] { return problem_of(Routine::getrf, m, n, type, a, lda, {sums}); });
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t options, int64_t m,
                                  int64_t n, cudaDataType type, void* a, int64_t lda,
                                  int64_t* pivots, cudaDataType sums, void* device,
                                  size_t on_device, void* host, size_t on_host, int* info) {
  return compute(__func__, handle, options, {device, on_device, host, on_host}, info,
                 [&] { return problem_of(Routine::getrf, m, n, type, a, lda, {sums}, pivots); });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                             int64_t m, int64_t n, cudaDataType type, const void* a,
                                             int64_t lda, cudaDataType tau_type, const void* tau,
                                             cudaDataType sums, size_t* on_device,
                                             size_t* on_host) {
  return query(__func__, handle, options, on_device, on_host, [&] {
    return problem_of(Routine::geqrf, m, n, type, a, lda, {tau_type, sums}, tau);
  });
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t options, int64_t m,
                                  int64_t n, cudaDataType type, void* a, int64_t lda,
                                  cudaDataType tau_type, void* tau, cudaDataType sums, void* device,
                                  size_t on_device, void* host, size_t on_host, int* info) {
  return compute(__func__, handle, options, {device, on_device, host, on_host}, info, [&] {
    return problem_of(Routine::geqrf, m, n, type, a, lda, {tau_type, sums}, tau);
  });
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                             cusolverEigMode_t job, cublasFillMode_t half,
                                             int64_t n, cudaDataType type, const void* a,
                                             int64_t lda, cudaDataType w_type, const void* w,
                                             cudaDataType sums, size_t* on_device,
                                             size_t* on_host) {
  return query(__func__, handle, options, on_device, on_host,
               [&] { return syevd(job, half, n, type, a, lda, w_type, w, sums); });
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                  cusolverEigMode_t job, cublasFillMode_t half, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, cudaDataType w_type,
                                  void* w, cudaDataType sums, void* device, size_t on_device,
                                  void* host, size_t on_host, int* info) {
  return compute(__func__, handle, options, {device, on_device, host, on_host}, info,
                 [&] { return syevd(job, half, n, type, a, lda, w_type, w, sums); });
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(
    cusolverDnHandle_t handle, cusolverDnParams_t options, signed char u_job, signed char vt_job,
    int64_t m, int64_t n, cudaDataType type, const void* a, int64_t lda, cudaDataType s_type,
    const void* s, cudaDataType u_type, const void* u, int64_t ldu, cudaDataType vt_type,
    const void* vt, int64_t ldvt, cudaDataType sums, size_t* on_device, size_t* on_host) {
  return query(__func__, handle, options, on_device, on_host, [&] {
    return gesvd(u_job, vt_job, m, n, type, a, lda, s_type, s, u_type, u, ldu, vt_type, vt, ldvt,
                 sums);
  });
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t options,
                                  signed char u_job, signed char vt_job, int64_t m, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, cudaDataType s_type,
                                  void* s, cudaDataType u_type, void* u, int64_t ldu,
                                  cudaDataType vt_type, void* vt, int64_t ldvt, cudaDataType sums,
                                  void* device, size_t on_device, void* host, size_t on_host,
                                  int* info) {
  return compute(__func__, handle, options, {device, on_device, host, on_host}, info, [&] {
    return gesvd(u_job, vt_job, m, n, type, a, lda, s_type, s, u_type, u, ldu, vt_type, vt, ldvt,
                 sums);
  });
}

// These count their workspace in elements.
#define ORGQR(name, T, type)                                                                     \
  cusolverStatus_t name##_bufferSize(cusolverDnHandle_t handle, int m, int n, int k, const T* a, \
                                     int lda, const T* tau, int* elements) {                     \
    return solver_call(__func__, kSets, [&] {                                                    \
      find<SolverHandle>(handle);                                                                \
      const Factorisation problem = orgqr(type, m, n, k, a, lda, tau);                           \
      check_extents(problem);                                                                    \
      pointee(elements) = static_cast<int>(device_bytes(problem) / sizeof(T));                   \
    });                                                                                          \
  }                                                                                              \
  cusolverStatus_t name(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda,           \
                        const T* tau, T* work, int elements, int* info) {                        \
    return solver_call(__func__, kComputes, [&] {                                                \
      enqueue_problem(handle, orgqr(type, m, n, k, a, lda, tau), {work, elements * sizeof(T)},   \
                      info);                                                                     \
    });                                                                                          \
  }
ORGQR(cusolverDnSorgqr, float, CUDA_R_32F)
ORGQR(cusolverDnDorgqr, double, CUDA_R_64F)
ORGQR(cusolverDnCungqr, cuComplex, CUDA_C_32F)
ORGQR(cusolverDnZungqr, cuDoubleComplex, CUDA_C_64F)
#undef ORGQR

}  // extern "C"
}  // namespace simulator

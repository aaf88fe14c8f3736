#include "backends/cuda/nvidia/solver.h"

#include <cusolverDn.h>

#include <algorithm>
#include <limits>

#include "backends/cuda/nvidia/toolkit.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

#define WEIR_SOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate)            \
  X(cusolverDnCreateParams)      \
  X(cusolverDnCungqr)            \
  X(cusolverDnCungqr_bufferSize) \
  X(cusolverDnDorgqr)            \
  X(cusolverDnDorgqr_bufferSize) \
  X(cusolverDnSetStream)         \
  X(cusolverDnSorgqr)            \
  X(cusolverDnSorgqr_bufferSize) \
  X(cusolverDnXgeqrf)            \
  X(cusolverDnXgeqrf_bufferSize) \
  X(cusolverDnXgesvd)            \
  X(cusolverDnXgesvd_bufferSize) \
  X(cusolverDnXgetrf)            \
  X(cusolverDnXgetrf_bufferSize) \
  X(cusolverDnXpotrf)            \
  X(cusolverDnXpotrf_bufferSize) \
  X(cusolverDnXsyevd)            \
  X(cusolverDnXsyevd_bufferSize) \
  X(cusolverDnZungqr)            \
  X(cusolverDnZungqr_bufferSize)

struct Cusolver {
  WEIR_SOLVER_FUNCTIONS(WEIR_LIBRARY_MEMBER)

  Cusolver() {
    const SharedLibrary library("cuSOLVER", "WEIR_CUSOLVER", toolkit_paths("libcusolver.so.12"));
    WEIR_SOLVER_FUNCTIONS(WEIR_LIBRARY_FIND)
  }
};

const Cusolver& cusolver() {
  static const Cusolver loaded;
  return loaded;
}

void check_status(cusolverStatus_t status, const char* function) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) check(CUDA_ERROR_OUT_OF_MEMORY, function);
  if (status != CUSOLVER_STATUS_SUCCESS) {
    core::fail<DeviceError>(function, " failed with cuSOLVER status ", static_cast<int>(status),
                            ".");
  }
}

/// One matrix of a call. Each routine has a query that takes nearly the same arguments and gives
/// the size of its workspace, so one description serves both.
struct SolverItem {
  cusolverDnHandle_t handle;
  cusolverDnParams_t options;
  const SolverCall& call;

  /// If this is set, the sizes are written to it and nothing runs.
  Solver::Workspace* sizes = nullptr;

  void *matrix = nullptr, *values = nullptr, *left = nullptr, *right = nullptr;
  int* info = nullptr;
  std::span<std::byte> on_device{}, on_host{};

  void perform() const {
    const Cusolver& api = cusolver();
    const std::int64_t m = call.rows, n = call.columns;
    const cudaDataType real = call.dtype == f64 ? CUDA_R_64F : CUDA_R_32F;
    const cudaDataType type = !call.is_complex ? real : call.dtype == f64 ? CUDA_C_64F : CUDA_C_32F;
    const signed char job = call.basis == 0 ? 'N' : call.basis > n ? 'A' : 'S';
    switch (call.routine) {
      case SolverCall::Routine::potrf:
        return either("cusolverDnXpotrf", api.cusolverDnXpotrf_bufferSize, api.cusolverDnXpotrf,
                      CUBLAS_FILL_MODE_LOWER, n, type, matrix, m, type);
      case SolverCall::Routine::getrf:
        if (sizes != nullptr)
          return ask("cusolverDnXgetrf", api.cusolverDnXgetrf_bufferSize, m, n, type, matrix, m,
                     type);
        return run("cusolverDnXgetrf", api.cusolverDnXgetrf, m, n, type, matrix, m,
                   static_cast<std::int64_t*>(values), type);
      case SolverCall::Routine::geqrf:
        return either("cusolverDnXgeqrf", api.cusolverDnXgeqrf_bufferSize, api.cusolverDnXgeqrf, m,
                      n, type, matrix, m, type, values, type);
      case SolverCall::Routine::syevd:
        return either("cusolverDnXsyevd", api.cusolverDnXsyevd_bufferSize, api.cusolverDnXsyevd,
                      call.basis > 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR,
                      CUBLAS_FILL_MODE_LOWER, n, type, matrix, m, real, values, type);
      case SolverCall::Routine::gesvd:
        return either("cusolverDnXgesvd", api.cusolverDnXgesvd_bufferSize, api.cusolverDnXgesvd,
                      job, job, m, n, type, matrix, m, real, values, type, left, m, type, right, n,
                      type);
      case SolverCall::Routine::orgqr: break;
    }
    switch (type) {
      case CUDA_R_32F: return form_q<float>(api.cusolverDnSorgqr_bufferSize, api.cusolverDnSorgqr);
      case CUDA_R_64F: return form_q<double>(api.cusolverDnDorgqr_bufferSize, api.cusolverDnDorgqr);
      case CUDA_C_32F:
        return form_q<cuComplex>(api.cusolverDnCungqr_bufferSize, api.cusolverDnCungqr);
      default:
        return form_q<cuDoubleComplex>(api.cusolverDnZungqr_bufferSize, api.cusolverDnZungqr);
    }
  }

  void ask(const char* name, auto query, auto... arguments) const {
    check_status(query(handle, options, arguments..., &sizes->device_bytes, &sizes->host_bytes),
                 name);
  }

  void run(const char* name, auto routine, auto... arguments) const {
    check_status(routine(handle, options, arguments..., on_device.data(), on_device.size(),
                         on_host.data(), on_host.size(), info),
                 name);
  }

  void either(const char* name, auto query, auto routine, auto... arguments) const {
    sizes != nullptr ? ask(name, query, arguments...) : run(name, routine, arguments...);
  }

  /// This routine exists only with 32-bit sizes, and counts its workspace in elements.
  template <class T>
  void form_q(auto query, auto routine) const {
    constexpr std::int64_t most = std::numeric_limits<int>::max();
    if (call.rows * call.basis > most) {
      core::fail<DeviceError>("cuSOLVER cannot form a Q of ", call.rows, " by ", call.basis,
                              ", which has 2^31 elements or more. Use cpu() for this matrix.");
    }
    const auto m = static_cast<int>(call.rows), basis = static_cast<int>(call.basis);
    const auto reflectors = static_cast<int>(std::min(call.rows, call.columns));
    T *const a = static_cast<T*>(matrix), *const factors = static_cast<T*>(values);
    int elements = static_cast<int>(std::min<std::size_t>(on_device.size() / sizeof(T), most));
    check_status(sizes != nullptr ? query(handle, m, basis, reflectors, a, m, factors, &elements)
                                  : routine(handle, m, basis, reflectors, a, m, factors,
                                            reinterpret_cast<T*>(on_device.data()), elements, info),
                 "cusolverDnOrgqr");
    if (sizes != nullptr) sizes->device_bytes = elements * sizeof(T);
  }
};

}  // namespace

Solver::Solver() {
  // The options come first, because they take no memory on the device if the handle then fails.
  check_status(cusolver().cusolverDnCreateParams(&options_), "cusolverDnCreateParams");
  check_status(cusolver().cusolverDnCreate(&handle_), "cusolverDnCreate");
}

Solver::Workspace Solver::workspace(const SolverCall& call) const {
  Workspace sizes;
  SolverItem{handle_, options_, call, &sizes}.perform();
  return sizes;
}

void Solver::run(const SolverCall& call, const LibraryArguments& arguments,
                 std::span<std::byte> host_workspace, CUstream stream) const {
  check_status(cusolver().cusolverDnSetStream(handle_, stream), "cusolverDnSetStream");
  for (std::int64_t item = 0; item < call.batch; ++item) {
    const auto at = [&](SolverCall::Operand operand) {
      return arguments.operands[operand] + item * call.record_bytes;
    };
    SolverItem{.handle = handle_,
               .options = options_,
               .call = call,
               .matrix = at(SolverCall::matrix),
               .values = at(SolverCall::values),
               .left = at(SolverCall::left),
               .right = at(SolverCall::right),
               .info = reinterpret_cast<int*>(at(SolverCall::info)),
               .on_device = {arguments.workspace, arguments.workspace_bytes},
               .on_host = host_workspace}
        .perform();
  }
}

}  // namespace weir::cuda_backend

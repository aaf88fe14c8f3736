#include "backends/cuda/nvidia/fourier.h"

#include <cufft.h>

#include "backends/cuda/nvidia/toolkit.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

#define WEIR_FFT_FUNCTIONS(X) \
  X(cufftCreate)              \
  X(cufftDestroy)             \
  X(cufftExecC2C)             \
  X(cufftExecC2R)             \
  X(cufftExecD2Z)             \
  X(cufftExecR2C)             \
  X(cufftExecZ2D)             \
  X(cufftExecZ2Z)             \
  X(cufftMakePlanMany64)      \
  X(cufftSetAutoAllocation)   \
  X(cufftSetStream)           \
  X(cufftSetWorkArea)

struct Cufft {
  WEIR_FFT_FUNCTIONS(WEIR_LIBRARY_MEMBER)

  Cufft() {
    const SharedLibrary library("cuFFT", "WEIR_CUFFT", toolkit_paths("libcufft.so.12"));
    WEIR_FFT_FUNCTIONS(WEIR_LIBRARY_FIND)
  }
};

const Cufft& cufft() {
  static const Cufft loaded;
  return loaded;
}

void check_status(cufftResult status, const char* function) {
  if (status == CUFFT_ALLOC_FAILED) check(CUDA_ERROR_OUT_OF_MEMORY, function);
  if (status != CUFFT_SUCCESS) {
    core::fail<DeviceError>(function, " failed with cuFFT status ", static_cast<int>(status), ".");
  }
}

cufftType transform_type(const FourierCall& call) {
  switch (call.kind) {
    case core::Fft::Kind::from_real: return call.dtype == f64 ? CUFFT_D2Z : CUFFT_R2C;
    case core::Fft::Kind::to_real: return call.dtype == f64 ? CUFFT_Z2D : CUFFT_C2R;
    default: return call.dtype == f64 ? CUFFT_Z2Z : CUFFT_C2C;
  }
}

template <class In, class Out, class... Rest>
void execute(cufftResult (*routine)(cufftHandle, In*, Out*, Rest...), cufftHandle plan,
             const std::vector<std::byte*>& at, Rest... direction) {
  check_status(
      routine(plan, reinterpret_cast<In*>(at[0]), reinterpret_cast<Out*>(at[1]), direction...),
      "cufftExec");
}

}  // namespace

FourierPlan::FourierPlan(const FourierCall& call) : call_(call) {
  const Cufft& api = cufft();
  check_status(api.cufftCreate(&handle_), "cufftCreate");
  try {
    check_status(api.cufftSetAutoAllocation(handle_, 0), "cufftSetAutoAllocation");
    long long length = call.length;
    // Without a layout, cuFFT takes the lines to be contiguous and ignores the strides.
    check_status(api.cufftMakePlanMany64(handle_, 1, &length, nullptr, 1, 0, nullptr, 1, 0,
                                         transform_type(call), call.lines, &workspace_bytes_),
                 "cufftMakePlanMany64");
  } catch (...) {
    (void)api.cufftDestroy(handle_);
    throw;
  }
}

FourierPlan::~FourierPlan() {
  if (!is_forked()) (void)cufft().cufftDestroy(handle_);
}

void FourierPlan::run(const LibraryArguments& arguments, CUstream stream) const {
  const Cufft& api = cufft();
  check_status(api.cufftSetStream(handle_, stream), "cufftSetStream");
  check_status(api.cufftSetWorkArea(handle_, arguments.workspace), "cufftSetWorkArea");
  const std::vector<std::byte*>& at = arguments.operands;
  const int direction = call_.kind == core::Fft::Kind::forward ? CUFFT_FORWARD : CUFFT_INVERSE;
  switch (transform_type(call_)) {
    case CUFFT_R2C: return execute(api.cufftExecR2C, handle_, at);
    case CUFFT_D2Z: return execute(api.cufftExecD2Z, handle_, at);
    case CUFFT_C2R: return execute(api.cufftExecC2R, handle_, at);
    case CUFFT_Z2D: return execute(api.cufftExecZ2D, handle_, at);
    case CUFFT_C2C: return execute(api.cufftExecC2C, handle_, at, direction);
    case CUFFT_Z2Z: return execute(api.cufftExecZ2Z, handle_, at, direction);
  }
}

}  // namespace weir::cuda_backend

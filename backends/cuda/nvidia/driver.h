// Loads the CUDA driver's functions, and turns its errors into weir's exceptions.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

namespace weir::cuda_backend {

// Each function is requested at the version that matches its declared type, because later versions
// may take different arguments.
#define WEIR_DRIVER_FUNCTIONS(X)               \
  X(cuCtxPopCurrent, 4000)                     \
  X(cuCtxPushCurrent, 4000)                    \
  X(cuDeviceGet, 2000)                         \
  X(cuDeviceGetAttribute, 2000)                \
  X(cuDeviceGetCount, 2000)                    \
  X(cuDeviceGetName, 2000)                     \
  X(cuDevicePrimaryCtxRelease, 11000)          \
  X(cuDevicePrimaryCtxRetain, 7000)            \
  X(cuEventCreate, 2000)                       \
  X(cuEventDestroy, 4000)                      \
  X(cuEventQuery, 2000)                        \
  X(cuEventRecord, 2000)                       \
  X(cuEventSynchronize, 2000)                  \
  X(cuFuncLoad, 12040)                         \
  X(cuGetErrorName, 6000)                      \
  X(cuGetErrorString, 6000)                    \
  X(cuGraphAddNode, 12030)                     \
  X(cuGraphConditionalHandleCreate, 12030)     \
  X(cuGraphCreate, 10000)                      \
  X(cuGraphDestroy, 10000)                     \
  X(cuGraphExecChildGraphNodeSetParams, 11010) \
  X(cuGraphExecDestroy, 10000)                 \
  X(cuGraphExecKernelNodeSetParams, 12000)     \
  X(cuGraphGetNodes, 10000)                    \
  X(cuGraphInstantiateWithFlags, 11040)        \
  X(cuGraphLaunch, 10000)                      \
  X(cuGraphNodeGetType, 10000)                 \
  X(cuInit, 2000)                              \
  X(cuLaunchKernel, 4000)                      \
  X(cuMemAlloc, 3020)                          \
  X(cuMemFree, 3020)                           \
  X(cuMemFreeHost, 2000)                       \
  X(cuMemGetInfo, 3020)                        \
  X(cuMemHostAlloc, 2020)                      \
  X(cuMemHostGetDevicePointer, 3020)           \
  X(cuMemcpyDtoHAsync, 3020)                   \
  X(cuMemcpyHtoDAsync, 3020)                   \
  X(cuMemsetD32Async, 3020)                    \
  X(cuModuleGetFunction, 2000)                 \
  X(cuModuleLoadData, 2000)                    \
  X(cuModuleUnload, 2000)                      \
  X(cuPointerGetAttributes, 7000)              \
  X(cuStreamBeginCapture, 10010)               \
  X(cuStreamCreate, 2000)                      \
  X(cuStreamDestroy, 4000)                     \
  X(cuStreamEndCapture, 10000)                 \
  X(cuStreamWaitEvent, 3020)                   \
  X(cuThreadExchangeStreamCaptureMode, 10010)

/// Unless `result` is success, throws OutOfMemory or a DeviceError that names the function.
void check(CUresult result, const char* function);

/// A driver function whose call operator checks the result. Call `raw` to skip the check.
template <class Pointer>
struct DriverFunction {
  Pointer raw = nullptr;
  const char* name = nullptr;

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    check(raw(arguments...), name);
  }
};

// cuda.h renames some of these with macros. That is harmless, because it renames their uses too.
struct Driver {
#define WEIR_MEMBER(name, version) DriverFunction<PFN_##name##_v##version> name;
  WEIR_DRIVER_FUNCTIONS(WEIR_MEMBER)
#undef WEIR_MEMBER
  int version = 0;
};

/// Loads and initialises the driver on the first call, or throws a DeviceError that says why not.
const Driver& driver();

/// Whether this process is a fork of the one that started the driver, and so must not call it.
bool is_forked();

inline CUdeviceptr device_address(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

}  // namespace weir::cuda_backend

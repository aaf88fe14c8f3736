// cuGetProcAddress, with the versions at which each name changes its meaning.
#include <cudaTypedefs.h>

#include "tools/cuda_simulator/driver/driver.h"

namespace simulator {
namespace {

struct Symbol {
  std::string_view name;
  int version;
  void* function;
};

CUresult wrong_form(std::string_view name, int version) {
  return call(name, {.needs = Needs::nothing}, [&] {
    violate(CUDA_ERROR_NOT_SUPPORTED, "the form of version ", version,
            " is not the one that cuda.h declares. Request the version in that one's typedef.");
  });
}

// The cast checks the version against the signature.
#define SYMBOL(name, version) \
  Symbol { #name, version, reinterpret_cast<void*>(static_cast<PFN_##name##_v##version>(name)) }
// A form with other arguments or another meaning. It can be requested, but not called.
#define TRAP(name, version)                                                             \
  Symbol {                                                                              \
    #name, version, reinterpret_cast<void*>(+[] { return wrong_form(#name, version); }) \
  }

const Symbol kSymbols[] = {
    SYMBOL(cuGetErrorName, 6000),
    SYMBOL(cuGetErrorString, 6000),
    SYMBOL(cuGetProcAddress, 12000),
    SYMBOL(cuInit, 2000),
    SYMBOL(cuDriverGetVersion, 2020),
    SYMBOL(cuDeviceGet, 2000),
    SYMBOL(cuDeviceGetCount, 2000),
    SYMBOL(cuDeviceGetName, 2000),
    SYMBOL(cuDeviceGetAttribute, 2000),
    SYMBOL(cuDeviceTotalMem, 3020),
    SYMBOL(cuDevicePrimaryCtxRetain, 7000),
    SYMBOL(cuDevicePrimaryCtxRelease, 11000),
    SYMBOL(cuCtxPushCurrent, 4000),
    SYMBOL(cuCtxPopCurrent, 4000),
    SYMBOL(cuCtxSetCurrent, 4000),
    SYMBOL(cuCtxGetCurrent, 4000),
    SYMBOL(cuCtxGetDevice, 2000),
    SYMBOL(cuCtxSynchronize, 2000),
    SYMBOL(cuMemGetInfo, 3020),
    SYMBOL(cuMemAlloc, 3020),
    SYMBOL(cuMemFree, 3020),
    SYMBOL(cuMemHostAlloc, 2020),
    SYMBOL(cuMemFreeHost, 2000),
    SYMBOL(cuMemHostGetDevicePointer, 3020),
    SYMBOL(cuPointerGetAttribute, 4000),
    SYMBOL(cuPointerGetAttributes, 7000),
    SYMBOL(cuMemcpyHtoDAsync, 3020),
    SYMBOL(cuMemcpyDtoHAsync, 3020),
    SYMBOL(cuMemcpyDtoDAsync, 3020),
    SYMBOL(cuMemsetD8Async, 3020),
    SYMBOL(cuMemsetD32Async, 3020),
    SYMBOL(cuStreamCreate, 2000),
    SYMBOL(cuStreamDestroy, 4000),
    SYMBOL(cuStreamWaitEvent, 3020),
    SYMBOL(cuStreamSynchronize, 2000),
    SYMBOL(cuStreamQuery, 2000),
    SYMBOL(cuEventCreate, 2000),
    SYMBOL(cuEventRecord, 2000),
    SYMBOL(cuEventSynchronize, 2000),
    SYMBOL(cuEventQuery, 2000),
    SYMBOL(cuEventDestroy, 4000),
    SYMBOL(cuLaunchHostFunc, 10000),
    SYMBOL(cuModuleLoadData, 2000),
    SYMBOL(cuModuleUnload, 2000),
    SYMBOL(cuModuleGetFunction, 2000),
    SYMBOL(cuFuncLoad, 12040),
    SYMBOL(cuFuncGetAttribute, 2020),
    SYMBOL(cuLaunchKernel, 4000),
    SYMBOL(cuGraphCreate, 10000),
    SYMBOL(cuGraphDestroy, 10000),
    SYMBOL(cuGraphAddNode, 12030),
    SYMBOL(cuGraphConditionalHandleCreate, 12030),
    SYMBOL(cuGraphGetNodes, 10000),
    SYMBOL(cuGraphNodeGetType, 10000),
    SYMBOL(cuGraphInstantiateWithFlags, 11040),
    SYMBOL(cuGraphLaunch, 10000),
    SYMBOL(cuGraphExecChildGraphNodeSetParams, 11010),
    SYMBOL(cuGraphExecDestroy, 10000),
    SYMBOL(cuGraphExecKernelNodeSetParams, 12000),
    SYMBOL(cuStreamBeginCapture, 10010),
    SYMBOL(cuStreamEndCapture, 10000),
    SYMBOL(cuStreamIsCapturing, 10000),
    SYMBOL(cuThreadExchangeStreamCaptureMode, 10010),

    TRAP(cuGetProcAddress, 11030),
    TRAP(cuDeviceTotalMem, 2000),
    TRAP(cuDevicePrimaryCtxRelease, 7000),
    TRAP(cuCtxPushCurrent, 2000),
    TRAP(cuCtxPopCurrent, 2000),
    TRAP(cuCtxGetDevice, 13000),
    TRAP(cuCtxSynchronize, 13000),
    TRAP(cuMemGetInfo, 2000),
    TRAP(cuMemAlloc, 2000),
    TRAP(cuMemFree, 2000),
    TRAP(cuMemHostGetDevicePointer, 2020),
    TRAP(cuMemcpyHtoDAsync, 2000),
    TRAP(cuMemcpyDtoHAsync, 2000),
    TRAP(cuMemcpyDtoDAsync, 3000),
    TRAP(cuStreamDestroy, 2000),
    TRAP(cuEventDestroy, 2000),
    TRAP(cuGraphAddNode, 12020),
    TRAP(cuGraphInstantiate, 10000),
    TRAP(cuGraphInstantiate, 11000),
    TRAP(cuGraphExecKernelNodeSetParams, 10010),
    TRAP(cuStreamBeginCapture, 10000),
};
#undef SYMBOL
#undef TRAP

CUdriverProcAddressQueryResult look_up(std::string_view name, int version, void*& function) {
  auto status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  int newest = 0;
  for (const Symbol& symbol : kSymbols) {
    if (symbol.name != name) continue;
    status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    if (symbol.version > version || symbol.version < newest) continue;
    newest = symbol.version;
    function = symbol.function;
  }
  return newest > 0 ? CU_GET_PROC_ADDRESS_SUCCESS : status;
}

}  // namespace

extern "C" CUresult cuGetProcAddress(const char* name, void** function, int version,
                                     cuuint64_t flags, CUdriverProcAddressQueryResult* status) {
  return call("cuGetProcAddress", {.needs = Needs::nothing}, [&] {
    pointee(function) = nullptr;
    require(flags <= CU_GET_PROC_ADDRESS_LEGACY_STREAM, CUDA_ERROR_NOT_SUPPORTED,
            "the per-thread forms are not simulated");
    if (version > driver().configuration.driver_version) throw Failure(CUDA_ERROR_INVALID_VALUE);
    const auto result = look_up(&pointee(name), version, *function);
    if (status != nullptr) *status = result;
  });
}

}  // namespace simulator

#include "backends/cuda/nvidia/driver.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "backends/cuda/nvidia/toolkit.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {
namespace {

constexpr int least_version = 13000;

std::atomic<bool> forked = false;

/// After these errors, the context refuses all work until the process ends.
bool is_sticky(CUresult result) {
  constexpr std::array codes = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return std::ranges::count(codes, static_cast<int>(result)) > 0;
}

std::string text_of(const Driver& functions, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (functions.cuGetErrorName.raw(result, &name) != CUDA_SUCCESS ||
      functions.cuGetErrorString.raw(result, &meaning) != CUDA_SUCCESS) {
    return core::cat("error ", static_cast<int>(result));
  }
  return core::cat(name, " (", meaning, ")");
}

Driver load() {
  const SharedLibrary library("NVIDIA's driver", "WEIR_CUDA_DRIVER", toolkit_paths("libcuda.so.1"));
  Driver functions;
  PFN_cuDriverGetVersion_v2020 get_version = nullptr;
  library.find(get_version, "cuDriverGetVersion");
  if (get_version(&functions.version) != CUDA_SUCCESS) {
    core::fail<DeviceError>("the library that was loaded as NVIDIA's driver is only a stub.");
  }
  if (functions.version < least_version) {
    core::fail<DeviceError>("the driver is for CUDA ", functions.version / 1000, ".",
                            functions.version % 1000 / 10,
                            ", and weir needs CUDA 13, which is driver 580 or later.");
  }
  PFN_cuGetProcAddress_v12000 get_address = nullptr;
  library.find(get_address, "cuGetProcAddress_v2");
  const auto find = [&]<class Pointer>(DriverFunction<Pointer>& function, const char* name,
                                       int version) {
    void* address = nullptr;
    if (get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) !=
            CUDA_SUCCESS ||
        address == nullptr) {
      core::fail<DeviceError>("the driver has no ", name, ".");
    }
    function = {reinterpret_cast<Pointer>(address), name};
  };
#define WEIR_FIND(name, version) find(functions.name, #name, version);
  WEIR_DRIVER_FUNCTIONS(WEIR_FIND)
#undef WEIR_FIND
  if (const CUresult result = functions.cuInit.raw(0); result != CUDA_SUCCESS) {
    core::fail<DeviceError>("the driver finds no usable GPU: ", text_of(functions, result), ".");
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return functions;
}

}  // namespace

const Driver& driver() {
  static const Driver functions = load();
  return functions;
}

bool is_forked() { return forked; }

void check(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw OutOfMemory(core::cat("the driver ran out of memory in ", function,
                                ". That memory is outside weir's budget: lower the budget, or "
                                "stop other work on the GPU."),
                      0, core::current_caller().site);
  }
  core::fail<DeviceError>(
      function, " failed with ", text_of(driver(), result), ".",
      is_sticky(result) ? " The GPU is lost to this process until it restarts. The CPU still works."
                        : "");
}

}  // namespace weir::cuda_backend

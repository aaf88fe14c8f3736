// What the stand-ins for cuBLAS, cuSOLVER and cuFFT share.
#pragma once

#include <cstdint>

#include "tools/cuda_simulator/driver/work.h"

namespace simulator {

// cuBLAS documents this. The other two are written for what cudaMalloc returns, which is the same.
inline constexpr std::uint64_t kWorkspaceAlignment = 256;

// The rules for a call that sets an option of a handle, and for one that queues work.
inline constexpr Rules kSets = {.safe_in_capture = true};
inline constexpr Rules kComputes = {.fallible = true, .safe_in_capture = true};

// Checks a workspace, and makes the work overwrite it.
void use_workspace(Work& work, Range workspace);

// The range of an array that is given to a library, after checking that the device can reach it.
Range checked_array(const char* name, const void* address, std::uint64_t bytes,
                    std::uint64_t alignment);

}  // namespace simulator

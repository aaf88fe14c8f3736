// Lists a program's kernels, for the environment variable WEIR_CUDA_KERNELS.
#pragma once

#include <string>
#include <string_view>

#include "backends/cuda/codegen/program.h"

namespace weir::cuda_backend {

/// Appends one line of JSON to a file. `log` is what NVRTC printed when it compiled the program.
void append_kernel_list(const std::string& path, const Program& program, std::string_view log);

}  // namespace weir::cuda_backend

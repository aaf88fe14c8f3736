// Where NVIDIA's libraries are looked for.
#pragma once

#include <string>
#include <vector>

#include "backends/shared_library.h"

namespace weir::cuda_backend {

using backend::SharedLibrary;

/// The system's search path comes first, and then the CUDA Toolkit.
std::vector<std::string> toolkit_paths(const std::string& soname);

}  // namespace weir::cuda_backend

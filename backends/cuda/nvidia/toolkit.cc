#include "backends/cuda/nvidia/toolkit.h"

#include "core/memory/machine.h"

namespace weir::cuda_backend {

std::vector<std::string> toolkit_paths(const std::string& soname) {
  std::vector<std::string> paths{soname};
  for (const char* home : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto folder = core::environment(home)) paths.push_back(*folder + "/lib64/" + soname);
  }
  paths.push_back("/usr/local/cuda/lib64/" + soname);
  paths.push_back(WEIR_CUDA_LIBRARY_DIR "/" + soname);
  return paths;
}

}  // namespace weir::cuda_backend

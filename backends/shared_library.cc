#include "backends/shared_library.h"

#include <dlfcn.h>

#include "core/base/caller.h"
#include "core/memory/machine.h"

namespace weir::backend {

SharedLibrary::SharedLibrary(const char* what, const char* variable, std::vector<std::string> paths)
    : what_(what) {
  if (const auto chosen = core::environment(variable)) paths = {*chosen};
  std::string cause;
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* error = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is for each thread
    if (cause.empty() && error != nullptr) cause = error;
  }
  core::fail<DeviceError>(what, " cannot be loaded (", cause, "). Install it, or set ", variable,
                          " to its path.");
}

bool SharedLibrary::has(const char* name) const { return dlsym(handle_, name) != nullptr; }

void* SharedLibrary::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) {
    core::fail<DeviceError>(what_, " has no ", name, ", so it is too old, or is another library.");
  }
  return found;
}

std::filesystem::path SharedLibrary::file_of(const char* name) const {
  Dl_info info{};
  return dladdr(symbol(name), &info) != 0 ? info.dli_fname : "";
}

}  // namespace weir::backend

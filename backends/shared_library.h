// LAPACK and NVIDIA's libraries are loaded when they are first needed, so that weir runs without
// them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace weir::backend {

/// A dynamically loaded library, which stays loaded for the life of the process.
class SharedLibrary {
 public:
  /// Loads the file that the environment variable names. If the variable is unset, loads the first
  /// of `paths` that it can. Throws DeviceError on failure.
  SharedLibrary(const char* what, const char* variable, std::vector<std::string> paths);

  template <class Function>
  void find(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(symbol(name));
  }

  bool has(const char* name) const;

  /// The path of the file that defines a symbol.
  std::filesystem::path file_of(const char* name) const;

 private:
  void* symbol(const char* name) const;

  const char* what_;
  void* handle_ = nullptr;
};

}  // namespace weir::backend

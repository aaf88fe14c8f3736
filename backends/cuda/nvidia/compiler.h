// Compiles CUDA C++ with NVRTC into an image that the driver can load.
#pragma once

#include <memory>
#include <string>

namespace weir::cuda_backend {

/// Loads NVRTC. Throws DeviceError if NVRTC is missing, or cannot generate code for a GPU of this
/// compute capability, such as 90.
void check_compiler(int capability);

struct Compiled {
  std::string image;  ///< A cubin, or PTX for a GPU that is newer than NVRTC.
  std::string log;    ///< For a cubin, includes each kernel's registers and spills.
};

Compiled compile(const std::string& source, int capability);

struct Image {
  std::string key;  ///< The compiler's version and options, and the source.
  std::string bytes;
};

/// Returns an image of this source that is still in use, or else the one in the disk cache, or else
/// compiles one and stores it there.
std::shared_ptr<const Image> cached_image(const std::string& source, int capability);

}  // namespace weir::cuda_backend

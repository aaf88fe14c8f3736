// NumPy's .npy and .npz files.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "weir/array.h"

namespace weir {

struct LoadOptions {
  std::optional<DType> dtype{};  ///< Converts while reading. By default, the file's type.
  std::optional<Device> device{};
};

/// Reads a .npy file into an array. It takes no memory but the result's and bounded staging.
[[nodiscard]] Array load(const std::filesystem::path& path, const LoadOptions& options = {},
                         Site site = Site::here());

/// Maps a .npy file read-only. Like borrowed memory, it counts against no budget and is streamed
/// from where it lies. The file must not shrink while the array or a view of it lives.
[[nodiscard]] Array load_mapped(const std::filesystem::path& path, Site site = Site::here());

}  // namespace weir

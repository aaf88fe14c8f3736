// What the wrappers of cuBLAS, cuSOLVER and cuFFT have in common.
#pragma once

#include <cstddef>
#include <vector>

#include "backends/cuda/codegen/libraries/library_node.h"
#include "backends/cuda/nvidia/driver.h"

namespace weir::cuda_backend {

/// The device addresses of one run of a LibraryNode.
struct LibraryArguments {
  std::vector<std::byte*> operands;
  std::byte* workspace;  ///< A multiple of gpu::workspace_alignment.
  std::size_t workspace_bytes;

  friend bool operator==(const LibraryArguments&, const LibraryArguments&) = default;
};

}  // namespace weir::cuda_backend

// For a list of a library's functions: these declare a pointer to each, and find it in `library`.
#define WEIR_LIBRARY_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
#define WEIR_LIBRARY_FIND(name) library.find(name, #name);

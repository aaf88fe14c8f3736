// Translates a wide product, sort, factorisation, transform or call of host code into nodes.
#pragma once

#include <functional>
#include <utility>

#include "backends/cuda/codegen/module_text.h"

namespace weir::cuda_backend {

class LibraryPrinter {
 public:
  /// `add_kernel` appends the nodes of a wide kernel to the program, and `push` appends one node.
  LibraryPrinter(ModuleText& module, const scheduler::Block& block, Buffers& buffers,
                 std::function<void(const scheduler::Kernel&)> add_kernel,
                 std::function<void(Node::Action)> push)
      : module_(module),
        block_(block),
        buffers_(buffers),
        add_kernel_(std::move(add_kernel)),
        push_(std::move(push)) {}

  void add(const scheduler::HostStep& call);
  void add(const scheduler::FftCall& call);
  void add(const scheduler::MatmulCall& call);
  void add(const scheduler::LibraryCall& call);

 private:
  void add(const scheduler::Kernel& kernel) { add_kernel_(kernel); }
  void add_on_grid(const auto& call);

  /// `start`, unless it is null, is copied into the result before the call.
  void add_blas(BlasCall::Kind kind, const scheduler::gpu::BlasMemory& memory, const Shape& shape,
                scheduler::BufferId scratch_id, const scheduler::Ref* start);

  /// `print` writes the body of a grid-wide kernel, and returns its number of blocks.
  template <class Print>
  Launch launch_of(const Print& print) {
    Code code;
    const std::int64_t blocks = print(code);
    return {module_.add(code, block_threads), blocks, block_threads};
  }

  ModuleText& module_;
  const scheduler::Block& block_;
  Buffers& buffers_;
  std::function<void(const scheduler::Kernel&)> add_kernel_;
  std::function<void(Node::Action)> push_;
};

}  // namespace weir::cuda_backend

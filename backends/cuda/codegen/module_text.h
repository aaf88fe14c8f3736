// Gathers the bodies of kernels into the source of one module.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "backends/cuda/codegen/program.h"

namespace weir::cuda_backend {

/// A kernel body may refer to `run`, `args`, `arena`, `instance`, an input or result such as
/// `external3`, a size such as `size1`, and a loop's state. That is `state2[instance]`, and `loop2`
/// is the kernel's own copy of it.
class ModuleText {
 public:
  ModuleText(const scheduler::Block& main, const scheduler::Signature& signature);

  /// The addresses of the main block's buffers.
  Buffers buffers();

  /// An empty piece of code. In a short program, such as an eager operation, its sizes are
  /// variable.
  Code code() { return Code(has_variable_sizes_ ? &sizes_ : nullptr); }

  /// Returns the index of the new kernel, in which `instance` has the given value.
  int add(const Code& body, int threads, std::size_t shared_bytes = 0,
          const char* instance = "blockIdx.y");

  /// Returns the index of a new loop, which has a state for each of `instances`.
  int add_loop(std::int64_t instances);

  /// Sets the statements that complete a kernel's copy of a loop's state.
  void set_prologue(int loop, std::string text) { loops_[loop].prologue = std::move(text); }

  /// The first kernel takes the address table as its argument, and stores it for the others. If it
  /// cannot, a kernel is added for that.
  Program finish(std::vector<Node> nodes) &&;

 private:
  struct Function {
    std::string body;
    int threads;
    std::size_t shared_bytes;
    const char* instance;
  };

  struct Loop {
    std::int64_t instances;
    std::string prologue{};
  };

  std::string text_of(int kernel, bool takes_table, std::size_t slots) const;

  const scheduler::Block& main_;
  std::vector<Address> externals_;
  std::vector<bool> is_scalar_;
  std::vector<Function> functions_;
  std::vector<Loop> loops_;
  bool has_variable_sizes_;
  std::vector<std::int64_t> sizes_;
};

}  // namespace weir::cuda_backend

// Translates a wide product, sort, factorisation, transform or call of host code into nodes.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "backends/cuda/codegen/module_text.h"
#include "scheduler/gpu/library_memory.h"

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
  void add_blas(BlasCall::Kind kind, const scheduler::gpu::BlasMemory& memory,
                scheduler::BufferId scratch, const scheduler::Ref* start);
  void add_pointers(const std::vector<scheduler::Ref>& refs, const Shape& shape, const Address& to);

  // print_solver.cc
  void add_solver(const scheduler::LibraryCall& call);
  void add_solver_input(const scheduler::LibraryCall& call);
  void add_solver_result(const scheduler::LibraryCall& call, std::size_t index);

  void add_fourier(const scheduler::FftCall& call);         // print_fourier.cc
  void add_radix_sort(const scheduler::LibraryCall& call);  // print_radix_sort.cc

  /// Adds a kernel that runs some code at each point of a space, whose index is `point` and whose
  /// coordinates are i0, i1 and so on.
  void add_at_each_point(const Shape& space, const std::function<void(Code&)>& print);

  /// Adds a call whose workspace is the scratch from an offset on, which must be at least `least`.
  void push_call(LibraryNode::Call call, std::vector<HostAddress> operands,
                 scheduler::BufferId scratch, std::size_t workspace, std::size_t least);

  Address in_scratch(scheduler::BufferId scratch, std::size_t offset) const {
    return buffers_[scratch].plus(static_cast<std::int64_t>(offset));
  }

  scheduler::gpu::Moves moves() const;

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

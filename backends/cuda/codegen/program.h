// A plan translated to one CUDA module, and the order in which its kernels run.
//
// Kernels do not take addresses as arguments. They read them from a table in the module, which the
// first kernel fills from its own arguments. A CUDA graph is therefore bound to a new call by
// changing a single node.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/cuda/codegen/code.h"
#include "backends/cuda/codegen/library_node.h"
#include "backends/timeline.h"
#include "scheduler/gpu/gpu.h"

namespace weir::cuda_backend {

/// The first words of the address table. The inputs and results follow. A scalar input is stored by
/// value in place of its address.
enum Slot : std::uint8_t { status_slot, serial_slot, arena_slot, first_external_slot };

struct Launch {
  int kernel = -1;
  std::int64_t blocks = 1;
  int threads = 1;
  std::vector<std::uint64_t> words = {0, 0, 0};  ///< The kernel's only argument.

  /// If set, the argument is taken from the address table, starting at this slot.
  std::optional<std::size_t> first_slot{};
};

/// A copy from host memory to the device, in the middle of a program.
struct Upload {
  Shape shape;
  HostAddress from, to;
  core::Layout source;
  DType sent;

  /// If the destination is not contiguous, this kernel scatters the elements from the staging
  /// buffer. Its arguments are the staging address, the index of the first element, and the count.
  std::optional<Launch> unpack;
};

/// A call of host code. Its operands and result are in the arena, at `first` plus `offsets`.
struct HostCodeNode {
  scheduler::HostStep step;
  std::int64_t first;
  std::vector<std::size_t> offsets;
};

struct Node;

struct LoopNode {
  int id;

  /// Evaluates the loop's condition, before the loop and after each step. Its arguments are the
  /// CUDA graph's conditional handle, whether the loop is starting, and, if there is no graph, the
  /// address at which to tell the host whether the loop continues.
  Launch decide;
  std::vector<Node> body;

  std::optional<std::int64_t> count;  ///< The number of steps, if the host knows it.
  std::int64_t first_unit, units_per_step;
};

struct Node {
  using Action = std::variant<Launch, LibraryNode, Upload, HostCodeNode, LoopNode>;

  Action action;
  backend::Steps steps{};

  bool needs_host() const;
};

struct Program {
  std::string source;  ///< Empty if there is no kernel.
  int kernel_count = 0;
  int loop_count = 0;
  std::vector<Node> nodes;

  static std::string kernel_name(int kernel) { return core::cat('k', kernel); }
};

Program print_program(const scheduler::Plan& plan, const scheduler::Signature& signature);

}  // namespace weir::cuda_backend

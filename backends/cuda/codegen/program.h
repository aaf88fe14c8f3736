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
#include "backends/cuda/codegen/libraries/library_node.h"
#include "backends/timeline.h"
#include "scheduler/gpu/gpu.h"

namespace weir::cuda_backend {

/// The first words of the address table. The inputs and results follow. A scalar input is stored by
/// value in place of its address. The program's sizes come last.
enum Slot : std::uint8_t { status_slot, serial_slot, arena_slot, first_external_slot };

struct Launch {
  int kernel = -1;
  std::int64_t blocks = 1;
  int threads = 1;
  std::vector<std::uint64_t> words = {0, 0, 0};  ///< The kernel's only argument.

  /// If set, the argument is taken from the address table, starting at this slot.
  std::optional<std::size_t> first_slot{};

  std::int64_t instances = 1;  ///< The grid's second dimension.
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

/// The second argument of a kernel that decides whether a loop goes on.
enum class Decision : std::uint8_t { none, start, go_on };

struct LoopNode {
  int id;
  Launch decide;  ///< Evaluates the loop's condition, before the loop and after each turn.
  std::vector<Node> body;

  std::optional<std::int64_t> count;  ///< The number of turns, if the host knows it.
  std::int64_t first_unit, units_per_step;

  /// The last node of the body is a kernel that takes the arguments of `decide`, and can replace
  /// it.
  bool body_decides;
};

/// A node's share of a step of the plan.
struct Work {
  backend::Steps steps;
  std::int64_t points;  ///< The points that are independent enough to run in parallel.
  std::int64_t bytes;   ///< An estimate of the bytes that pass to and from device memory.
};

struct Node {
  using Action = std::variant<Launch, LibraryNode, Upload, HostCodeNode, LoopNode>;

  Action action{};
  std::vector<Work> work{};
  bool is_concurrent = false;  ///< The node may run beside the one before it.

  bool needs_host() const;
};

struct Program {
  std::string source;  ///< Empty if there is no kernel.
  int kernel_count = 0;
  int loop_count = 0;
  std::vector<Node> nodes;
  std::vector<std::int64_t> sizes{};  ///< The values of Code::size().

  static std::string kernel_name(int kernel) { return core::cat('k', kernel); }
};

Program print_program(const scheduler::Plan& plan, const scheduler::Signature& signature);

}  // namespace weir::cuda_backend

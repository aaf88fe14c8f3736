// Helpers for generating CUDA C++: an indenting writer, and expressions for buffer addresses.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "scheduler/gpu/gpu.h"
#include "scheduler/plan.h"

namespace weir::cuda_backend {

using scheduler::gpu::block_threads;
using scheduler::gpu::ceiling;

/// A kernel with more work than this many blocks takes it in turns.
inline constexpr std::int64_t most_blocks = 1 << 16;

/// The blocks that some code wants, and the shared memory that it uses as `on_chip`.
struct Geometry {
  std::int64_t blocks = 1;
  std::size_t shared_bytes = 0;
  int threads = block_threads;
};

class Code {
 public:
  Code() = default;

  /// If `sizes` is not null, size() puts its values there, and the code gets them at run time. The
  /// same module then serves arrays of other sizes.
  explicit Code(std::vector<std::int64_t>* sizes) : sizes_(sizes) {}

  bool has_variable_sizes() const { return sizes_ != nullptr; }

  /// An expression for a number that depends on the sizes of the arrays.
  std::string size(std::int64_t value);

  /// Appends other code, in a scope of its own.
  void nest(const std::string& text) {
    open();
    text_ += text;
    close();
  }

  template <class... Parts>
  void line(const Parts&... parts) {
    text_.append(2 * depth_, ' ');
    text_ += core::cat(parts..., '\n');
  }

  template <class... Parts>
  void open(const Parts&... parts) {
    line(parts..., sizeof...(Parts) > 0 ? " {" : "{");
    ++depth_;
  }

  void close() {
    --depth_;
    line('}');
  }

  /// A new number, for making variable names unique.
  int fresh() { return names_++; }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_ = 1;
  int names_ = 0;
  std::vector<std::int64_t>* sizes_ = nullptr;
};

/// An address in a form that the host can evaluate. The host knows the call's arguments, and drives
/// the loops that contain uploads.
struct HostAddress {
  static constexpr int arena = -1;

  struct Move {
    int loop;
    std::int64_t bytes_per_unit;
  };

  int external = arena;
  std::int64_t offset = 0;
  std::vector<Move> moves{};

  /// The address is one of a loop's two buffers in turn, so the host cannot evaluate it.
  bool alternates = false;
};

/// A range of bytes within the arena, or within the input or result whose index is `space`.
struct Extent {
  static constexpr int arena = -1;
  static constexpr int any_external = -2;  ///< A result that overlaps inputs in some way.
  static constexpr int status = -3;        ///< The record of the run's first failure.
  static constexpr int none = -4;          ///< Memory that other kernels do not see.

  int space = none;
  std::int64_t begin = 0, end = std::numeric_limits<std::int64_t>::max();

  bool is_global() const { return space >= any_external; }
  bool overlaps(const Extent& other) const;
};

/// A CUDA C++ expression of type char*, with its known alignment.
struct Address {
  std::string text;
  std::int64_t alignment = 1;
  HostAddress host{};
  Extent extent{};            ///< The whole buffer that the address is in.
  bool is_read_only = false;  ///< Nothing writes to that buffer while the kernel runs.

  Address plus(std::int64_t bytes) const;

  /// Adds `count` times `bytes`, where the expression `count` is a multiple of `multiple`.
  Address plus(const std::string& count, std::int64_t multiple, std::int64_t bytes) const;
};

/// The address of each buffer of a block.
class Buffers {
 public:
  /// `externals` holds the addresses of the block's inputs and then of its results.
  Buffers(const scheduler::Block& block, const std::vector<Address>& externals,
          const Address& arena);

  /// Registers an extra buffer, for a kernel that the backend makes itself.
  scheduler::BufferId add(Address address);

  void mark_read_only(scheduler::BufferId id) { addresses_[id].is_read_only = true; }

  /// Makes the offsets in the arena sizes of `code`.
  void vary_offsets(Code& code);

  const Address& operator[](scheduler::BufferId id) const { return addresses_[id]; }

  /// The address of the first element.
  Address of(const scheduler::Ref& ref) const;

 private:
  std::vector<Address> addresses_;
};

/// The type's name in device code, such as "bool" or "f32".
std::string type_name(DType dtype);

/// The type's name for access to memory, where a boolean is a byte that may hold any value.
std::string stored_name(DType dtype);

/// An element offset such as "i0 * 12 + i2", in terms of the coordinates i0, i1 and so on.
std::string position_text(const core::Strides& strides);

/// Declares the coordinates along `axes`, computed from the row-major index `number`.
void print_coordinates(Code& code, const std::string& type, const std::string& number,
                       const Shape& space, const std::vector<int>& axes);

/// Declares i64 coordinates along all axes.
void print_point(Code& code, const std::string& number, const Shape& space);

scheduler::Kernel copy_kernel(const Shape& shape, const scheduler::Ref& from,
                              const scheduler::Ref& to);
scheduler::Kernel fill_kernel(const Shape& shape, const core::Scalar& value,
                              const scheduler::Ref& to);

}  // namespace weir::cuda_backend

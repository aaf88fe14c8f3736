// The host program's code, as the graph holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "core/type.h"

namespace weir::core {

/// A dense array in the host's memory.
struct HostArray {
  std::byte* data;
  const Type* type;
};

struct HostRoutine {
  /// Takes the operands, the result and the scratch.
  using Function =
      std::function<void(std::span<const HostArray>, std::byte*, std::span<std::byte>)>;

  std::string name;
  Function function;
  std::size_t scratch_bytes = 0;

  /// It is a callback. Its result is a token, and once it is scheduled, so is a further last
  /// operand.
  bool once = false;

  std::string key;  ///< Equal for two routines only if they do the same.
};

}  // namespace weir::core

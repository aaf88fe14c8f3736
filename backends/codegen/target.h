// What the code generator knows of the machine that will run a function.
#pragma once

namespace weir::codegen {

struct Target {
  int register_bytes;  ///< The size of a vector register.

  /// An interpreter pays for each instruction, so it wants much longer vectors than registers are.
  bool is_interpreted = false;
};

}  // namespace weir::codegen

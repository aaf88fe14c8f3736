// Which register holds each value of a run, as its code is written.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "backends/cpu/x86/vector_operations.h"

namespace weir::cpu_backend {

/// When none is free, the value that is next needed last gives way. Booleans have mask registers.
class VectorRegisters {
 public:
  struct Value {
    DType dtype = f64;
    std::vector<int> uses{};  ///< The operations that are still to read it, the last first.
    std::optional<Xbyak::RegExp> home{};
    int number = -1;
  };

  explicit VectorRegisters(VectorAssembler& assembler) : assembler_(assembler) {}

  std::map<std::uint16_t, Value> values;

  /// Room in the frame, aligned for a vector.
  Xbyak::RegExp reserve(std::size_t bytes);
  std::size_t frame_bytes() const { return frame_bytes_; }

  /// A vector register for the whole loop.
  int pin() { return --pinned_from_; }

  /// These last until end_operation().
  int fetch(std::uint16_t id);
  int define(std::uint16_t id);

  /// Whether the last operand of an operation is better read from its home.
  bool stays_home(std::uint16_t id) const;

  void write_home(std::uint16_t id);
  void end_operation(const Operation& operation);

 private:
  int take(bool is_mask);

  VectorAssembler& assembler_;
  std::vector<std::uint16_t> held_;  // The values in registers that are not pinned.
  std::vector<std::uint16_t> locked_;
  int pinned_from_ = VectorAssembler::spare_vector;
  std::size_t frame_bytes_ = 0;
};

}  // namespace weir::cpu_backend

// The AVX-512 instructions for one operation on one vector. They give the bits that its routine
// does.
#pragma once

#include <array>
#include <deque>

#include "backends/cpu/x86/assembler.h"

namespace weir::cpu_backend {

/// The operands that are vectors, and not parts of an address.
std::span<const Instruction::Operand> value_operands(const Operation& operation);

class VectorAssembler : public Assembler {
 public:
  // The registers that hold no value.
  static constexpr int spare_vector = 29;
  static constexpr int zeroing_vector = 30;
  static constexpr int zero_vector = 31;
  static constexpr int spare_mask = 6;
  static constexpr int tile_mask = 7;  ///< The lanes that are within the tile.

  /// The elements of a vector: 16, or 8 if any take 64 bits.
  int lanes = 16;

  Xbyak::Xmm vector(int number, DType dtype) const;

  /// The result and all operands but the last are registers, by number. The result is none of them.
  struct Arguments {
    int out;
    std::array<int, 3> in;
    const Xbyak::Operand& last;
  };

  /// For an apply or a convert. A last operand that is a boolean is a register too.
  void compute(const Operation& operation, const Arguments& arguments);

  /// Leaves the lanes of the tile that are out of range in the spare mask, and goes to `refused`
  /// if there are any. Their result is 0.
  void check_index(int out, int index, const Xbyak::Operand& size, const Xbyak::Label& refused);

  // These touch only the lanes of a mask.
  void load(int out, DType stored, const Xbyak::Address& from, const Xbyak::Opmask& mask);
  void store(const Xbyak::Address& to, DType stored, int value);

  /// total + eight of the value's lanes, as f64. Lanes outside the tile add nothing.
  void add_lanes(int out, const Xbyak::Operand& total, int value, DType dtype, bool upper_half);

  void set_fixed_vectors();
  void write_constants();

 private:
  /// Repeated along the vector.
  Xbyak::Address constant(const core::Scalar& value);
  Xbyak::Address number(double value, DType dtype);

  void on_floats(core::Fn fn, DType dtype, const Arguments& arguments);
  void on_integers(core::Fn fn, DType dtype, const Arguments& arguments);
  void on_masks(core::Fn fn, const Arguments& arguments);
  void convert(DType from, DType to, const Arguments& arguments);

  std::deque<std::pair<core::Scalar, Xbyak::Label>> constants_;
};

}  // namespace weir::cpu_backend

// Encodes the IR's operations on vectors, for AVX2 and for AVX-512. Each vector fits in a register.
// A mask is an ordinary vector on both, and AVX-512's mask register k1 is only scratch.
//
// A result's register may be that of an operand, so each sequence writes it last.
#pragma once

#include "backends/cpu/x86/operands.h"

namespace weir::cpu_backend {

class VectorEncoder : public OperandAssembler {
 public:
  using OperandAssembler::OperandAssembler;

 protected:
  static constexpr int round_down_quietly = 9;

  /// The immediate of a comparison of floats that holds where the operation gives `wanted`.
  static std::uint8_t float_predicate(codegen::Op op, bool wanted = true);

  void encode_vector(Value at);

  /// Clears the zero flag if `any` is true.
  void test_any(Value any);

 private:
  using Xmm = Xbyak::Xmm;

  // ---- vector_arithmetic.cc ----

  void float_operation(const codegen::Instruction& instruction, const Xmm& to, Value a, Value b);
  void integer_operation(const codegen::Instruction& instruction, const Xmm& to, Value a, Value b);
  void multiply_long(const Xmm& to, Value a, Value b);
  void shift_lanes(const codegen::Instruction& instruction, const Xmm& to);
  void compare_lanes(const codegen::Instruction& comparison, const Xmm& to);
  void compare_into_k1(const codegen::Instruction& comparison);
  void load_k1(Value mask, bool is_long);
  void select_lanes(const codegen::Instruction& select, const Xmm& to);
  void convert_lanes(const codegen::Instruction& conversion, const Xmm& to);

  // ---- vector_memory.cc, for what moves lanes about ----

  /// For each 32-bit word of a result, the word that it takes, or -1 if any will do.
  using WordSources = std::array<int, 16>;

  /// Where a vector's elements are, counted in elements from an address.
  struct Elements {
    Xbyak::RegExp start;
    int size;
    int count;
    std::array<std::int64_t, 16> offsets{};
    bool is_gathered = false;  ///< The offsets are in the spare slots instead.

    bool are_adjacent(int first, int lanes) const;
  };

  void broadcast_scalar(Value scalar, const Xmm& to);
  void shuffle_lanes(const codegen::Instruction& shuffle, const Xmm& to);
  WordSources words_of(int size, int count, absl::FunctionRef<std::int64_t(int)> lane) const;
  Xmm permuted(const Xmm& to, const Xmm& from, const WordSources& words);
  Elements elements_of(const codegen::Instruction& access);
  Xbyak::Address element(const Elements& elements, int lane);
  void load_lanes(const codegen::Instruction& load, const Xmm& to);
  void store_lanes(const codegen::Instruction& store);
  void assemble(const Elements& elements);
  void load_quarter(const Xmm& to, const Elements& elements, int first);
  void store_quarter(const Xmm& from, const Elements& elements, int first);
  Xmm narrowed(const Xmm& from, DType stored);
  bool by_masks(const Elements& elements, int most_runs,
                absl::FunctionRef<void(const Xbyak::Address&, bool is_first)> move);
};

}  // namespace weir::cpu_backend

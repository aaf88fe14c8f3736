// Finds the values of an IR function for x86 instructions: in a register, in a slot of the frame,
// or as a constant. rbx points at the slots. rax, rdx, xmm14 and xmm15 are never a value's home,
// so any instruction may use them as scratch. Nothing here changes the flags.
#pragma once

#include <map>
#include <optional>

#include <absl/functional/function_ref.h>

#include "backends/codegen/ir/allocator.h"
#include "backends/cpu/x86/assembler.h"

namespace weir::cpu_backend {

class OperandAssembler : public Assembler {
 public:
  /// The function's vectors have been split for registers of this size.
  OperandAssembler(codegen::Function function, int register_bytes);

  int slot_count() const { return allocation_.slot_count; }

 protected:
  using Value = codegen::Value;
  using Home = codegen::Home;

  /// Scalar instructions are encoded with VEX, which cannot name the upper 16 registers of AVX-512.
  static constexpr int float_registers = 14;

  int register_bytes() const { return register_bytes_; }
  bool has_avx512() const { return register_bytes_ == 64; }
  int vector_registers() const { return float_registers + (has_avx512() ? 16 : 0); }

  /// The first `bytes` of a vector register, or all of it.
  static Xbyak::Xmm part_of(const Xbyak::Reg& reg, int bytes);
  Xbyak::Xmm whole(const Xbyak::Reg& reg) const { return part_of(reg, register_bytes_); }
  Xbyak::Reg register_at(Home home) const;
  Xbyak::RegExp spare_slots() const {
    return rbx + sizeof(codegen::Word) * allocation_.spare.index;
  }

  /// A register or a place in memory.
  class Source {
   public:
    explicit Source(const Xbyak::Reg& reg) : reg_(reg) {}
    explicit Source(const Xbyak::Address& address) : address_(address) {}

    operator const Xbyak::Operand&() const {  // NOLINT(*-explicit-*)
      if (address_) return *address_;
      return reg_;
    }

   private:
    Xbyak::Reg reg_;
    std::optional<Xbyak::Address> address_;
  };

  DType type(Value value) const { return function_[value].type; }
  bool is_wide(Value value) const { return size_of(type(value)) == 8; }
  bool is_vector(Value value) const { return function_[value].is_vector(); }
  bool is_constant(Value value) const { return function_[value].op == codegen::Op::constant; }
  Home home(Value value) const { return allocation_.homes[value]; }
  bool has_register(Value value) const { return home(value).is_register(); }

  /// A scalar constant, or a test that is only used as a condition. Its users compute it.
  bool is_folded(Value value) const { return is_folded_[value]; }

  /// An integer constant that an instruction can hold.
  std::optional<std::int32_t> immediate(Value value) const;

  /// The register with the value's width.
  Xbyak::Reg32e sized(const Xbyak::Reg& reg, Value value) const;

  /// It is safe to read 16 bytes from a constant, and from any slot that is a value's home. A
  /// vector is always taken as a whole register, here and below.
  Source source(Value value);

  /// The value's own register, or else `scratch` once the value has been loaded into it.
  Xbyak::Reg32e in_register(Value value, const Xbyak::Reg64& scratch);
  Xbyak::Xmm in_register(Value value, const Xbyak::Xmm& scratch);
  void load_into(const Xbyak::Reg& reg, Value value);

  /// Where to compute a value: its own register, or else rax or xmm15. give() then moves it home.
  Xbyak::Reg32e integer_target(Value value) const;
  Xbyak::Xmm float_target(Value value) const;
  void give(Value value, const Xbyak::Reg& from);

  /// Of the scratch registers, the address holds at most rax. It leaves out a vector of indices.
  Xbyak::RegExp address_of(const codegen::Instruction& access);

  /// A constant in memory that fills a vector register, with a function's bits in each lane.
  Xbyak::Address vector_of(int lane_bytes, absl::FunctionRef<codegen::Word(int)> lane);
  Xbyak::Address repeated(int lane_bytes, codegen::Word bits);

  void move(const codegen::Move& move);
  void move_updates(Value closing);

  /// Writes the constants that the code has read from memory. Call it after the code.
  void write_constants();

  const codegen::Function& function() const { return function_; }

 private:
  Xbyak::Xmm sized_for(const Xbyak::Reg& reg, Value value) const;
  Source source_at(Home home, Value value);
  void copy_into(const Xbyak::Reg& reg, Home from, Value value);
  void copy_from(Home to, const Xbyak::Reg& reg);

  codegen::Function function_;
  int register_bytes_;
  std::vector<bool> is_folded_;
  codegen::Allocation allocation_;
  std::map<codegen::Word, Xbyak::Label> constants_;
  std::map<std::array<std::uint8_t, 64>, Xbyak::Label> vector_constants_;
};

}  // namespace weir::cpu_backend

// Runs a function of the code generator's IR without machine code: on processors that have no
// encoder, where executable memory is forbidden, and for functions too short to be worth a page.
// An operation on vectors is one precompiled loop over all their lanes.
#pragma once

#include <vector>

#include "backends/codegen/ir/semantics.h"
#include "backends/cpu/precompiled/precompiled.h"

namespace weir::cpu_backend {

/// Runs the routine with this number.
using CallRoutine = void (*)(void* context, int routine);

/// A function's slots start at a multiple of this many bytes.
inline constexpr std::size_t slot_alignment = 64;

class Interpreter {
 public:
  explicit Interpreter(const codegen::Function& whole);
  Interpreter(Interpreter&&) noexcept = default;  // A copy would point into the original.
  Interpreter& operator=(Interpreter&&) noexcept = default;
  ~Interpreter() = default;

  int slot_count() const { return slot_count_; }

  /// The first slots hold the function's arguments.
  void run(codegen::Word* slots, CallRoutine call, void* context) const;

 private:
  enum class Action : std::uint8_t {
    set,
    copy,
    evaluate,
    load,
    store,
    call,
    leave,
    jump_if,
    jump_unless,
    lanewise,
    move_lanes,
  };

  struct Decoded;
  using MoveLanes = void (*)(const Decoded&, codegen::Word* slots);

  /// An instruction whose result and operands are slots.
  struct Decoded {
    Action action;
    DType stored = i64;
    int lanes = 0;
    int out = 0;
    std::array<int, 3> in{};
    std::int64_t immediate = 0;  ///< For a jump, the instruction that it goes to.
    const std::int64_t* pattern = nullptr;
    codegen::Evaluator evaluate = nullptr;
    PrecompiledKernel kernel = nullptr;
    MoveLanes move_lanes = nullptr;
  };

  template <class T>
  struct Lanes;
  void decode_vector(const codegen::Function& function, codegen::Value at, Decoded& decoded) const;

  std::vector<Decoded> code_;
  std::vector<codegen::Pattern> patterns_;
  int slot_count_;
};

}  // namespace weir::cpu_backend

// JIT compilation to machine code, which replaces the interpreter. x86/ generates the code,
// and x86/absent/ has stubs for other processors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "backends/cpu/interpreter.h"

namespace weir::cpu_backend {

/// Executable code, in pages that are never writable and executable at the same time.
class NativeCode {
 public:
  /// Returns null if the system forbids generating code.
  static std::shared_ptr<const NativeCode> of(std::span<const std::uint8_t> bytes);

  NativeCode(std::byte* pages, std::size_t bytes) : pages_(pages), bytes_(bytes) {}
  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;
  ~NativeCode();

  template <class Function>
  Function entry(std::size_t offset) const {
    return reinterpret_cast<Function>(pages_ + offset);
  }

 private:
  std::byte* pages_;
  std::size_t bytes_;
};

/// A function of the code generator's IR, as machine code. It is called as an Interpreter is.
struct NativeFunction {
  using Entry = void (*)(codegen::Word* slots, CallRoutine call, void* context);

  Entry entry;
  int slot_count;
  std::shared_ptr<const NativeCode> code;
};

/// Whether this processor has an encoder, which needs AVX2 or AVX-512. Its vector registers have
/// the size of the precompiled kernels' vectors.
bool has_encoder();

/// Gives nothing if the system forbids generating code.
std::optional<NativeFunction> encode(const codegen::Function& function);

/// For tests: makes programs that are compiled from now on use the interpreter.
void forbid_native_code(bool on);
bool is_native_code_forbidden();

/// For tests: the number of programs that have been compiled to machine code so far.
std::size_t native_code_count();

}  // namespace weir::cpu_backend

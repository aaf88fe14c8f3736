// A scalar program's step as x86-64 machine code, which does what the interpreter would.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace weir::cpu_backend {

struct ScalarInstruction;

class NativeCode {
 public:
  /// Runs the instructions from `first` up to `last`, for those that have no translation.
  using Interpret = void (*)(const void* machine, std::uint32_t first, std::uint32_t last);

  /// Null on another processor, or where the system lets no program make code.
  static std::shared_ptr<const NativeCode> translate(std::span<const ScalarInstruction> step);

  NativeCode(void* pages, std::size_t bytes) : pages_(pages), bytes_(bytes) {}
  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;
  ~NativeCode();

  // Sanitizers would look for a signature before the code.
#ifdef __clang__
  __attribute__((no_sanitize("function")))
#endif
  void
  run(std::uint64_t* registers, const void* machine, Interpret interpret) const {
    reinterpret_cast<void (*)(std::uint64_t*, const void*, Interpret)>(pages_)(registers, machine,
                                                                               interpret);
  }

 private:
  void* pages_;
  std::size_t bytes_;
};

/// Leaves programs that are compiled from now on to the interpreter. This is for tests.
void forbid_native_code(bool on);

}  // namespace weir::cpu_backend

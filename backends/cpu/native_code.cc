#include "backends/cpu/native_code.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>

namespace weir::cpu_backend {
namespace {

std::atomic<bool> forbidden = false;
std::atomic<std::size_t> programs_made = 0;

}  // namespace

std::shared_ptr<const NativeCode> NativeCode::of(std::span<const std::uint8_t> bytes) {
  void* pages =
      mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  auto code = std::make_shared<const NativeCode>(static_cast<std::byte*>(pages), bytes.size());
  std::memcpy(pages, bytes.data(), bytes.size());
  if (mprotect(pages, bytes.size(), PROT_READ | PROT_EXEC) != 0) return nullptr;
  ++programs_made;
  return code;
}

NativeCode::~NativeCode() { munmap(pages_, bytes_); }

void forbid_native_code(bool on) { forbidden = on; }
bool is_native_code_forbidden() { return forbidden; }
std::size_t native_code_count() { return programs_made; }

}  // namespace weir::cpu_backend

// For processors other than x86-64, where all programs are interpreted.
#include "backends/cpu/native_code.h"

namespace weir::cpu_backend {

std::optional<NativeFunction> encode(const codegen::Function& /*function*/) { return std::nullopt; }
bool has_encoder() { return false; }

}  // namespace weir::cpu_backend

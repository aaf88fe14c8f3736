// Steps of a plan as one function from the code generator, with the routines that it calls.
#pragma once

#include <optional>
#include <vector>

#include "backends/codegen/lower.h"
#include "backends/cpu/frame.h"
#include "backends/cpu/interpreter.h"
#include "backends/cpu/native_code.h"
#include "backends/cpu/routines.h"

namespace weir::cpu_backend {

class CompiledSteps {
 public:
  /// codegen::lower says which steps these may be. With `may_share`, a kernel may run on several
  /// threads.
  CompiledSteps(const scheduler::Block& block, int first, int last, bool may_share);

  /// Adds the work of loops to the frame's progress, but not that of other steps.
  void run(const Frame& frame) const;

 private:
  class SharedRun;

  void run(const Frame& frame, Progress& progress, std::int64_t first, std::int64_t end) const;

  std::int64_t shared_steps_ = 0;
  int most_workers_ = 1;
  std::vector<scheduler::BufferId> addresses_;
  std::optional<Routines> routines_;

  // Exactly one of these is set.
  std::optional<NativeFunction> native_;
  std::optional<Interpreter> interpreter_;
};

}  // namespace weir::cpu_backend

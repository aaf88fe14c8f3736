// The CPU's implementation of the routines that generated code calls.
#pragma once

#include <vector>

#include "backends/codegen/routines.h"
#include "backends/cpu/frame.h"
#include "backends/cpu/precompiled/precompiled.h"

namespace weir::cpu_backend {

class Routines {
 public:
  explicit Routines(const std::vector<codegen::Routine>& routines);

  /// The state of one run of a function.
  struct Run {
    Run(const Routines& all, Progress& state)  // NOLINT(*-member-init): it is scratch
        : routines(all), progress(state) {}

    codegen::Exchange exchange;
    const Routines& routines;
    Progress& progress;
  };

  /// `context` is a Run.
  static void call(void* context, int number);

 private:
  /// Most routines are a kernel from the Exchange's operands to its results.
  struct Bound {
    PrecompiledKernel kernel;
    std::size_t points;
    codegen::Routine routine;
  };

  std::vector<Bound> bound_;
};

}  // namespace weir::cpu_backend

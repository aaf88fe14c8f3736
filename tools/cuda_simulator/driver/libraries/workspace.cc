#include "tools/cuda_simulator/driver/libraries/workspace.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace simulator {

// The first run overwrites all of the workspace. To keep loops quick, later ones do only its start.
void use_workspace(Work& work, Range workspace) {
  require_valid(workspace.begin % kWorkspaceAlignment == 0, "the workspace is not aligned to ",
                kWorkspaceAlignment, " bytes");
  memory().reach(workspace, current_context(), CUDA_ERROR_INVALID_VALUE);
  require_valid(!work.named.overlap(workspace), "the workspace overlaps an operand");
  work.named.add(workspace);
  work.run = [workspace, compute = std::move(work.run),
              bytes = workspace.size()](const Execution& execution) mutable {
    std::memset(execution.reach(workspace), kPoison, bytes);
    bytes = std::min<std::uint64_t>(bytes, 16 << 10);
    Accesses own;
    compute({execution.context, own, execution.conditions});
    require_valid(!own.read.overlap(workspace) && !own.written.overlap(workspace),
                  "the workspace overlaps an operand");
    execution.accesses.add(own);
    execution.accesses.written.add(workspace);
  };
}

Range checked_array(const char* name, const void* address, std::uint64_t bytes,
                    std::uint64_t alignment) {
  require_valid(address_of(address) % alignment == 0, name, " is not aligned to ", alignment,
                " bytes");
  const Range range = Range::at(address_of(address), bytes);
  memory().reach(range, current_context(), CUDA_ERROR_INVALID_VALUE);
  return range;
}

}  // namespace simulator

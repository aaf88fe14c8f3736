#include "backends/cuda/codegen/program.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/codegen/grid_printer.h"

namespace weir::cuda_backend {

bool Node::needs_host() const {
  const auto* loop = std::get_if<LoopNode>(&action);
  return std::holds_alternative<Upload>(action) || std::holds_alternative<HostCodeNode>(action) ||
         (loop != nullptr && std::ranges::any_of(loop->body, &Node::needs_host));
}

Program print_program(const scheduler::Plan& plan, const scheduler::Signature& signature) {
  ModuleText module(plan.main, signature);
  const std::vector<Task> tasks = GridPrinter(module, plan.main, module.buffers()).print();
  std::vector<Node> nodes = pack_in_waves(module, tasks, {}).nodes;
  return std::move(module).finish(std::move(nodes));
}

}  // namespace weir::cuda_backend

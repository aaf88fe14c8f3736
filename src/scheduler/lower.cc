// From a graph to a block, and from the graphs of its loops to theirs.
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

Signature body_signature(const ChunkLoop& loop) {
  const auto strides = [&](const ChunkLoop::Binding& binding) {
    core::Strides window = binding.ref.layout.strides;
    if (loop.loop->steps && binding.port.axis == 0) window.erase(0);
    return window;
  };
  Signature signature;
  for (const ChunkLoop::Binding& input : loop.inputs) {
    signature.inputs.push_back({{input.ref.layout.stored, strides(input)}});
  }
  signature.inputs.push_back({core::Layout::dense({i64, {}})});
  for (const ChunkLoop::Binding& result : loop.results) {
    signature.outputs.push_back({strides(result), result.overwrites, result.port.monoid});
  }
  return signature;
}

}  // namespace

Block lower(const core::Graph& graph, const Signature& signature, std::size_t scratch_limit) {
  std::vector<bool> staged(signature.outputs.size());
  for (std::size_t r = 0; r < staged.size(); ++r) {
    staged[r] = signature.outputs[r].monoid || signature.outputs[r].overlaps == Output::some_inputs;
  }
  Block block;
  for (bool safe = false; !safe;) {
    block = fuse(graph, signature, staged, scratch_limit);
    order(block);
    const std::vector<int> unsafe = reuse(block, signature);
    for (const int r : unsafe) staged[r] = true;
    safe = unsafe.empty();
  }
  for (Step& step : block.steps) {
    auto* loop = std::get_if<ChunkLoop>(&step.action);
    if (loop == nullptr) continue;
    const Signature inner = body_signature(*loop);
    loop->bodies.push_back(lower(loop->loop->body, inner, scratch_limit));
    if (const auto& remainder = loop->loop->remainder) {
      loop->bodies.push_back(lower(*remainder, inner, scratch_limit));
    }
  }
  return block;
}

}  // namespace weir::scheduler

#include "scheduler/plan.h"

#include <algorithm>

#include "core/memory/memory_tracker.h"

namespace weir::scheduler {

bool LoopStep::moves_carries() const {
  for (int r = 0; r < tiling->carries; ++r) {
    if (results[r].overwrites != r || results[r].double_buffer >= 0) return true;
  }
  return false;
}

std::vector<Span> arena_spans(const Block& block) {
  std::vector<int> first(block.buffers.size(), static_cast<int>(block.steps.size()));
  for (const Buffer& buffer : block.buffers) {
    first[buffer.storage] = std::min(first[buffer.storage], buffer.first);
  }
  std::vector<Span> spans;
  for (BufferId id = 0; id < std::ssize(block.buffers); ++id) {
    const Buffer& buffer = block.buffers[id];
    if (buffer.is_external() || buffer.storage != id || buffer.type.bytes() == 0) continue;
    spans.push_back(
        {id, first[id], buffer.last, buffer.offset, core::aligned(buffer.type.bytes())});
  }
  return spans;
}

std::vector<std::size_t> arena_use(const Block& block) {
  std::vector<std::size_t> bytes(block.steps.size() + 1);
  for (const Span& span : arena_spans(block)) {
    bytes[span.first] += span.bytes;
    bytes[span.last + 1] -= span.bytes;
  }
  for (std::size_t s = 1; s < bytes.size(); ++s) bytes[s] += bytes[s - 1];
  bytes.pop_back();
  return bytes;
}

std::vector<Span> staged_spans(const Block& block) {
  std::vector<Span> spans = arena_spans(block);
  std::erase_if(spans, [&](const Span& span) {
    return span.last < std::ssize(block.steps) - block.commit_count;
  });
  return spans;
}

std::size_t kernel_count(const Block& block) {
  std::size_t count = 0;
  for (const Step& step : block.steps) {
    const auto* loop = std::get_if<LoopStep>(&step.action);
    const auto* kernel = std::get_if<Kernel>(&step.action);
    if (kernel != nullptr && kernel->is_idle()) continue;
    count += loop != nullptr ? kernel_count(loop->bodies.front()) : 1;
  }
  return count;
}

bool takes_new_memory(const Block& block, const Signature& signature, int result, bool gpu) {
  const bool is_supplied = signature.outputs[result].strides || block.donors[result] >= 0;
  return !is_supplied && (gpu || !block.buffers[block.result(result)].type.shape.empty());
}

}  // namespace weir::scheduler

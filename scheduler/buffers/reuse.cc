// Chains buffers through one piece of memory, backwards from the results:
//
//   donated input  ->  temporary  ->  temporary  ->  result
//
// Each link is a step that reads one buffer for the last time and writes the next at the same
// positions. An input can also give its memory to a chain that starts after its last use, and a
// new result lends its memory to temporaries that die before it is written.
#include <algorithm>

#include "core/memory/memory_tracker.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

constexpr std::size_t least_lent_bytes = 64 * KiB;

bool same_positions(const core::Layout& a, const core::Layout& b) {
  return a.strides == b.strides && a.offset == b.offset && size_of(a.stored) == size_of(b.stored);
}

bool can_overwrite(const Kernel& kernel, BufferId old, BufferId fresh) {
  const auto store = std::find_if(kernel.stores.begin(), kernel.stores.end(),
                                  [&](const Store& s) { return s.to.buffer == fresh; });
  if (store->monoid || store->offset != no_value) return false;
  return std::all_of(kernel.values.begin(), kernel.values.end(), [&](const Value& value) {
    const auto* load = std::get_if<Load>(&value.definition);
    return load == nullptr || load->from.buffer != old ||
           (load->offset == no_value && same_positions(load->from.layout, store->to.layout));
  });
}

/// It is enough that the windows coincide: if the body cannot work in place, it stages the tile.
bool can_overwrite(const LoopStep& loop, BufferId old, BufferId fresh) {
  const auto bound_to = [](BufferId id) {
    return [id](const LoopStep::Binding& binding) { return binding.ref.buffer == id; };
  };
  const auto& out = *std::find_if(loop.results.begin(), loop.results.end(), bound_to(fresh));
  const auto& in = *std::find_if(loop.inputs.begin(), loop.inputs.end(), bound_to(old));
  return std::count_if(loop.inputs.begin(), loop.inputs.end(), bound_to(old)) == 1 &&
         out.port.axis >= 0 && in.port.axis == out.port.axis && in.port.halo == 0 &&
         in.shape == out.shape && same_positions(in.ref.layout, out.ref.layout);
}

bool can_overwrite(const auto& /*call*/, BufferId /*old*/, BufferId /*fresh*/) { return false; }

class Reuser {
 public:
  Reuser(Block& block, const Signature& signature, bool prefer_speed)
      : block_(block),
        signature_(signature),
        prefer_speed_(prefer_speed),
        input_of_(block.buffers.size(), -1) {
    for (BufferId id = 0; id < std::ssize(block.buffers); ++id) block.buffers[id].storage = id;
    block.donors.assign(block.result_count, -1);
  }

  std::vector<int> run() {
    std::vector<int> unsafe;
    std::vector<bool> given(block_.input_count);
    for (int r = 0; r < block_.result_count; ++r) {
      const int input = signature_.outputs[r].overlaps;
      if (input < 0) continue;
      given[input] = true;
      input_of_[block_.result(r)] = input;
      if (!is_committed(r) && !can_follow(input, block_.result(r))) unsafe.push_back(r);
    }
    if (!unsafe.empty()) return unsafe;
    // Inputs that die just as a result starts are tried first, since no other result can use them.
    for (const bool in_place : {true, false}) {
      for (int r = 0; r < block_.result_count; ++r) donate_to(r, in_place, given);
    }
    for (int s = static_cast<int>(block_.steps.size()) - block_.commit_count - 1; s >= 0; --s) {
      extend_chains(s, unsafe);
    }
    if (!unsafe.empty()) return unsafe;
    for (int r = 0; r < block_.result_count; ++r) lend(r);
    mark_overwrites();
    return {};
  }

 private:
  bool is_committed(int r) const {
    return block_.buffers[block_.result(r)].first >= std::ssize(block_.steps) - block_.commit_count;
  }

  /// Whether a result is a copy of an input, so that sharing memory leaves the input as it is.
  bool is_unchanged_copy(BufferId old, BufferId fresh) const {
    const Buffer& buffer = block_.buffers[fresh];
    const auto* kernel = std::get_if<Kernel>(&block_.steps[buffer.first].action);
    return buffer.role == Role::result && buffer.first == buffer.last && kernel != nullptr &&
           input_of_[fresh] == old && kernel->only_copies() && !buffer.in_parts &&
           std::get<Load>(kernel->values[0].definition).from.buffer == old &&
           can_overwrite(*kernel, old, fresh);
  }

  /// Whether `fresh` can start in the memory of `old`.
  bool can_follow(BufferId old, BufferId fresh) const {
    const int s = block_.buffers[fresh].first;
    if (is_unchanged_copy(old, fresh)) return true;
    if (block_.buffers[old].last != s) return block_.buffers[old].last < s;
    if (block_.buffers[fresh].in_parts) return false;
    return std::visit([&](const auto& action) { return can_overwrite(action, old, fresh); },
                      block_.steps[s].action);
  }

  void donate_to(int r, bool in_place, std::vector<bool>& given) {
    const BufferId id = block_.result(r);
    const Buffer& result = block_.buffers[id];
    if (signature_.outputs[r].strides || result.type.shape.empty() || block_.donors[r] >= 0) return;
    for (int input = 0; input < block_.input_count; ++input) {
      const Buffer& buffer = block_.buffers[input];
      if (signature_.inputs[input].ownership != Ownership::donated || given[input] ||
          signature_.inputs[input].bytes != core::aligned(result.type.bytes()) ||
          (in_place && buffer.last != result.first) || !can_follow(input, id)) {
        continue;
      }
      given[input] = true;
      input_of_[id] = block_.donors[r] = input;
      return;
    }
  }

  /// Adds to `unsafe` the carries that would save a copy if they had a second buffer.
  void extend_chains(int s, std::vector<int>& unsafe) {
    const Step& step = block_.steps[s];
    for (const BufferId fresh : step.writes) {
      const Buffer& next = block_.buffers[fresh];
      const BufferId input = input_of_[next.storage];
      if (next.first != s || next.role == Role::scratch || !is_dense(fresh)) continue;
      for (const BufferId old : step.reads) {
        Buffer& buffer = block_.buffers[old];
        if (buffer.role != Role::temporary || buffer.storage != old ||
            buffer.type.bytes() != next.type.bytes() || buffer.last != s ||
            !can_follow(old, fresh)) {
          continue;
        }
        if (input < 0 || can_follow(input, old)) {
          buffer.storage = next.storage;
          break;
        }
        const auto* kernel = std::get_if<Kernel>(&step.action);
        const int r = next.storage - block_.input_count;
        if (prefer_speed_ && kernel != nullptr && kernel->only_copies() &&
            signature_.outputs[r].may_alternate)
          unsafe.push_back(r);
      }
    }
  }

  /// Gives the largest chains of temporaries that fit, and do not overlap in time, the memory of a
  /// result that the call allocates.
  void lend(int r) {
    const BufferId result = block_.result(r);
    const std::size_t bytes = block_.buffers[result].type.bytes();
    if (signature_.outputs[r].strides || block_.donors[r] >= 0 || bytes < least_lent_bytes) return;
    std::vector<Span> spans = arena_spans(block_);
    std::ranges::stable_sort(spans, std::greater(), &Span::bytes);
    std::vector<std::pair<int, int>> taken;
    for (const Buffer& buffer : block_.buffers) {
      if (buffer.storage == result) taken.emplace_back(buffer.first, std::ssize(block_.steps));
    }
    for (const Span& span : spans) {
      const auto meets = [&](const auto& use) {
        return use.first <= span.last && span.first <= use.second;
      };
      if (span.bytes < bytes / 4) break;
      if (span.bytes > bytes || block_.buffers[span.buffer].role != Role::temporary ||
          std::ranges::any_of(taken, meets))
        continue;
      taken.emplace_back(span.first, span.last);
      for (Buffer& buffer : block_.buffers) {
        if (buffer.storage == span.buffer) buffer.storage = result;
      }
    }
  }

  bool is_dense(BufferId id) const {
    const Buffer& buffer = block_.buffers[id];
    if (buffer.role != Role::result) return true;
    const auto& strides = signature_.outputs[id - block_.input_count].strides;
    return !strides ||
           core::normalised(*strides, buffer.type.shape) == core::dense_strides(buffer.type.shape);
  }

  /// An id that is equal for all the buffers that share one piece of memory.
  BufferId memory_of(BufferId id) const {
    const BufferId storage = block_.buffers[id].storage;
    return input_of_[storage] >= 0 ? input_of_[storage] : storage;
  }

  void mark_overwrites() {
    for (Step& step : block_.steps) {
      if (auto* kernel = std::get_if<Kernel>(&step.action)) {
        for (Value& value : kernel->values) {
          auto* load = std::get_if<Load>(&value.definition);
          for (std::size_t i = 0; load != nullptr && i < step.writes.size(); ++i) {
            load->overwritten |= memory_of(step.writes[i]) == memory_of(load->from.buffer);
          }
        }
      } else if (auto* loop = std::get_if<LoopStep>(&step.action)) {
        for (int r = 0; r < std::ssize(loop->results); ++r) {
          LoopStep::Binding& result = loop->results[r];
          // Several carries may lie side by side in one concatenation.
          if (r < loop->tiling->carries) result.overwrites = r;
          for (int i = loop->tiling->carries;
               i < std::ssize(loop->inputs) && r >= loop->tiling->carries; ++i) {
            if (memory_of(loop->inputs[i].ref.buffer) == memory_of(result.ref.buffer)) {
              result.overwrites = i;
            }
          }
        }
      }
    }
  }

  Block& block_;
  const Signature& signature_;
  bool prefer_speed_;
  std::vector<BufferId> input_of_;  // The input whose memory a result lies in, or -1.
};

}  // namespace

std::vector<int> reuse(Block& block, const Signature& signature, bool prefer_speed) {
  return Reuser(block, signature, prefer_speed).run();
}

}  // namespace weir::scheduler

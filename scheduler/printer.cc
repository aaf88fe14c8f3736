#include "scheduler/printer.h"

#include <array>
#include <vector>

#include <absl/strings/str_join.h>
#include "core/base/text.h"
#include "core/graph/host_routine.h"
#include "core/graph/printer.h"

namespace weir::scheduler {
namespace {

using core::cat;

std::string position_text(const core::Layout& layout, ValueId offset = no_value) {
  std::vector<std::string> terms;
  for (int axis = 0; axis < layout.strides.rank(); ++axis) {
    const std::int64_t stride = layout.strides[axis];
    if (stride != 0) terms.push_back(core::axis_term(axis, stride));
  }
  if (offset != no_value) terms.push_back(cat('v', offset));
  if (layout.offset != 0 || terms.empty()) terms.push_back(cat(layout.offset));
  return core::sum_text(terms);
}

std::string address_text(const Ref& ref, ValueId offset = no_value) {
  return cat('b', ref.buffer, '[', position_text(ref.layout, offset), ']');
}

std::string call_text(const std::string& name, const std::vector<Ref>& in, const Ref& out) {
  const auto write = [](std::string* text, const Ref& ref) { *text += address_text(ref); };
  return cat(address_text(out), " = ", name, '(', absl::StrJoin(in, ", ", write), ')');
}

std::string definition_text(const Value& value) {
  return std::visit(
      core::Overloaded{
          [](const Load& load) { return "load " + address_text(load.from, load.offset); },
          [](const core::Scalar& constant) { return core::to_text(constant); },
          [](const Position& position) { return position_text(position.layout); },
          [](const Apply& apply) {
            std::vector<std::string> operands;
            for (const ValueId id : apply.operands) {
              if (id != no_value) operands.push_back(cat('v', id));
            }
            return cat(info(apply.fn).name, '(', absl::StrJoin(operands, ", "), ')');
          }},
      value.definition);
}

std::string buffer_text(const Block& block, BufferId id) {
  static constexpr std::array roles = {"input", "result", "temporary", "scratch"};
  const Buffer& buffer = block.buffers[id];
  std::string text = cat('b', id, ": ", buffer.type, ' ', roles[static_cast<int>(buffer.role)]);
  if (buffer.role == Role::result) {
    const int donor = block.donors[id - block.input_count];
    if (donor >= 0) text += cat(" in the memory of b", donor);
  }
  if (buffer.is_external()) return text;
  text += cat(" live=", buffer.first, "..", buffer.last);
  if (buffer.storage != id) return cat(text, " in the memory of b", buffer.storage);
  return block.arena_bytes > 0 ? cat(text, " offset=", buffer.offset) : text;
}

class BlockPrinter {
 public:
  BlockPrinter(std::string& out, const core::Origins* origins, std::string indent)
      : out_(out), origins_(origins), indent_(std::move(indent)) {}

  void print(const Block& block) {
    for (BufferId id = 0; id < std::ssize(block.buffers); ++id) {
      // An input that is never read has no type in the block, and empty scratch takes no memory.
      const Buffer& buffer = block.buffers[id];
      const bool is_unused = buffer.role == Role::input
                                 ? buffer.last < 0
                                 : buffer.role == Role::scratch && buffer.type.bytes() == 0;
      if (!is_unused) out_ += indent_ + buffer_text(block, id) + '\n';
    }
    for (int s = 0; s < std::ssize(block.steps); ++s) {
      const Step& step = block.steps[s];
      const bool is_commit = s >= std::ssize(block.steps) - block.commit_count;
      out_ += cat(indent_, "step ", s, ": ", is_commit ? "commit " : "",
                  step.scalar_size > 0 ? "scalar " : "",
                  std::visit([](const auto& action) { return title(action); }, step.action),
                  origin_comment(origins_, step.origin), '\n');
      if (const auto* kernel = std::get_if<Kernel>(&step.action)) {
        out_ += to_text(*kernel, indent_ + "  ");
      } else if (const auto* loop = std::get_if<LoopStep>(&step.action)) {
        print_inside(*loop);
      }
    }
  }

 private:
  static std::string title(const Kernel& kernel) { return cat("kernel ", kernel.space); }

  static std::string title(const MatmulCall& call) {
    return cat(call_text("matmul", {call.a, call.b}, call.out), " shape=", call.shape,
               " depth=", call.depth, call.op.absorbing ? " absorbing" : "");
  }

  static std::string title(const CumsumCall& call) {
    return cat(call_text("cumsum", {call.in}, call.out), " shape=", call.shape,
               " axis=", call.op.axis, call.op.reverse ? " reverse" : "");
  }

  static std::string title(const LibraryCall& call) {
    return cat(call_text(core::Library::name_of(call.op.routine), call.in, call.out),
               " shape=", call.shape);
  }

  static std::string title(const FftCall& call) {
    return cat(call_text("fft", call.in, call.out[0]), " shape=", call.shape,
               " axis=", call.op.axis, ' ', core::Fft::name_of(call.op.kind));
  }

  static std::string title(const HostStep& call) {
    return call_text("host " + core::in_quotes(call.routine->name), call.in, call.out);
  }

  static std::string title(const LoopStep& loop) {
    return cat("loop ", core::to_text(*loop.tiling), " workers=", loop.workers);
  }

  /// A body numbers its own buffers: its inputs, then the tile's first unit, then its results.
  void print_inside(const LoopStep& loop) {
    const auto bindings = [&](const char* label, const std::vector<LoopStep::Binding>& list) {
      const auto write = [&](std::string* text, const LoopStep::Binding& binding) {
        *text += cat('b', binding.ref.buffer, " (", core::to_text(binding.port), ')');
        if (binding.overwrites >= 0 && binding.overwrites < loop.tiling->carries &&
            loop.inputs[binding.overwrites].ref.buffer != binding.ref.buffer) {
          *text += cat(" exchanging with b", loop.inputs[binding.overwrites].ref.buffer);
        }
        if (binding.double_buffer >= 0) *text += cat(" alternating with b", binding.double_buffer);
      };
      out_ += cat(indent_, "  ", label, ": ", absl::StrJoin(list, ", ", write), '\n');
    };
    bindings("in", loop.inputs);
    bindings("out", loop.results);
    for (const Block& body : loop.bodies) {
      out_ += indent_ + (&body == &loop.bodies.front() ? "  body:\n" : "  last tile:\n");
      BlockPrinter(out_, origins_, indent_ + "    ").print(body);
    }
  }

  std::string& out_;
  const core::Origins* origins_;
  std::string indent_;
};

}  // namespace

std::string to_text(const Kernel& kernel, const std::string& indent) {
  std::string text;
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const Value& value = kernel.values[id];
    text += cat(indent, 'v', id, ": ", value.dtype, " = ", definition_text(value), '\n');
  }
  for (const Store& store : kernel.stores) {
    text += indent + address_text(store.to, store.offset);
    if (!store.monoid) {
      text += cat(" = v", store.value, '\n');
    } else if (store.from_identity) {
      text += cat(" = ", name_of(*store.monoid), " v", store.value, '\n');
    } else {
      text += cat(' ', name_of(*store.monoid), "= v", store.value, '\n');
    }
  }
  return text;
}

std::string to_text(const Plan& plan, const core::Origins* origins) {
  std::string text;
  BlockPrinter(text, origins, "").print(plan.main);
  if (plan.main.arena_bytes > 0) text += cat("arena: ", plan.main.arena_bytes, " bytes\n");
  return text;
}

}  // namespace weir::scheduler

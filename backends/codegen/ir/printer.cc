// A function as text. Constants are written where they are used, and other values are numbered.
#include <string>
#include <vector>

#include <absl/strings/str_join.h>

#include "backends/codegen/ir/ir.h"
#include "backends/codegen/ir/semantics.h"
#include "core/base/text.h"

namespace weir::codegen {
namespace {

using core::cat;

std::string pattern_text(const Function& function, const Instruction& instruction) {
  if (instruction.pattern == no_pattern) return "";
  return cat('{', absl::StrJoin(function.patterns[instruction.pattern], " "), '}');
}

std::string operands_text(const Instruction& instruction, const std::vector<std::string>& names) {
  if (instruction.op == Op::argument || instruction.op == Op::call)
    return cat(' ', instruction.immediate);
  std::vector<std::string> in(operand_count(instruction.op));
  for (std::size_t k = 0; k < in.size(); ++k) in[k] = names[instruction.in[k]];
  if (instruction.op == Op::load || instruction.op == Op::store) {
    return cat(" (", in[0], " + ", instruction.immediate, ")[", in[1], "] as ", instruction.stored,
               instruction.op == Op::store ? ", " + in[2] : "");
  }
  const bool is_rare = instruction.op == Op::branch && instruction.immediate != 0;
  return cat(in.empty() ? "" : " ", absl::StrJoin(in, ", "), is_rare ? " rarely" : "");
}

}  // namespace

std::string to_text(const Function& function) {
  std::string text;
  std::vector<std::string> names(function.size());
  std::size_t depth = 0;
  int count = 0;
  for (Value at = 0; at < function.size(); ++at) {
    const Instruction& instruction = function[at];
    if (instruction.op == Op::constant) {
      names[at] = with_type(instruction.type,
                            [&]<class T>(T) { return cat(from_word<T>(instruction.immediate)); });
      if (instruction.pattern != no_pattern) names[at] = pattern_text(function, instruction);
      continue;
    }
    if (closes_region(instruction.op)) --depth;
    text += std::string(2 * depth, ' ');
    if (has_result(instruction.op)) {
      names[at] = cat('%', count++);
      text += cat(names[at], ": ", instruction.type,
                  instruction.is_vector() ? cat(" x ", instruction.lanes) : "", " = ");
    }
    text += cat(name_of(instruction.op), operands_text(instruction, names),
                instruction.pattern == no_pattern ? "" : " ", pattern_text(function, instruction),
                '\n');
    if (opens_region(instruction.op)) ++depth;
  }
  return text;
}

}  // namespace weir::codegen

#include "backends/cuda/codegen/module_text.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string_view>
#include <utility>

#include "backends/cuda/device_text.h"
#include "core/memory/memory_tracker.h"

namespace weir::cuda_backend {
namespace {

using core::cat;

/// 4000 bytes of arguments, which every GPU and driver takes.
constexpr std::size_t most_words = 500;

/// The numbers that follow a name in some code.
std::set<int> mentions(std::string_view code, std::string_view name) {
  std::set<int> numbers;
  for (std::size_t at = 0; (at = code.find(name, at)) != std::string_view::npos;) {
    at += name.size();
    if (std::isdigit(code[at]) != 0) numbers.insert(std::stoi(std::string(code.substr(at, 9))));
  }
  return numbers;
}

constexpr std::string_view elementary_text =
    "namespace fn {\n"
#define WEIR_ELEMENTARY(name, cost, tangent, cpu, cuda) \
  "template <class T> T " #name "(T x) { return " #cuda "; }\n"
#include "core/graph/elementary_functions.inc"
    "}  // namespace fn\n";

// The condition of a graph's loop can only be set from a kernel that runs in that graph.
constexpr std::string_view loop_text = R"(
struct LoopState { i64 unit, taken; };
extern "C" __device__ void cudaGraphSetConditional(u64, u32);
inline void tell(const Words<3>& args, bool goes_on) {
  if (args.at[2] != 0) *(i64*)args.at[2] = goes_on;
#ifndef WITHOUT_GRAPHS
  else cudaGraphSetConditional(args.at[0], goes_on);
#endif
}
)";

}  // namespace

ModuleText::ModuleText(const scheduler::Block& main, const scheduler::Signature& signature) {
  for (int k = 0; k < main.input_count + main.result_count; ++k) {
    const int r = k - main.input_count;
    const bool is_aligned =
        r < 0 ? signature.inputs[k].aligned
              : r >= std::ssize(signature.outputs) || signature.outputs[r].aligned;
    externals_.push_back({cat("external", k), is_aligned ? 16 : 1, {k}});
    is_scalar_.push_back(r < 0 && signature.inputs[k].home == scheduler::Home::scalar);
  }
}

Address ModuleText::arena() { return {"arena", core::alignment}; }

int ModuleText::add(const Code& body, int threads, std::size_t shared_bytes) {
  functions_.push_back({body.text(), threads, shared_bytes});
  return static_cast<int>(functions_.size() - 1);
}

std::string ModuleText::text_of(int kernel, std::size_t words, const char* table) const {
  const Function& function = functions_[kernel];
  const auto slot = [&](std::size_t number) { return cat(table, ".at[", number, "]"); };
  Code head;
  head.line("const RunState run{(Status*)", slot(status_slot), ", i64(", slot(serial_slot), ")};");
  head.line("char* const arena = (char*)", slot(arena_slot), ";");
  for (const int k : mentions(function.body, "external")) {
    head.line("char* const external", k, " = (char*)", is_scalar_[k] ? "&" : "",
              slot(first_external_slot + k), ";");
  }
  for (const int k : mentions(function.body, "loop"))
    head.line("LoopState loop", k, " = loops[", k, "];");
  if (function.shared_bytes > 0) {
    head.line("alignas(16) __shared__ char on_chip[", function.shared_bytes, "];");
  }
  return cat("\nextern \"C\" __global__ void __launch_bounds__(", function.threads, ") ",
             Program::kernel_name(kernel), "(const __grid_constant__ Words<", words, "> args) {\n",
             head.text(), function.body, "}\n");
}

Program ModuleText::finish(std::vector<Node> nodes) && {
  Program program{.source = {}, .loop_count = loops_, .nodes = std::move(nodes)};
  if (functions_.empty()) return program;
  const std::size_t slots = first_external_slot + externals_.size();
  program.source = cat(device_text, elementary_text);
  const auto is_mentioned = [&](std::string_view name) {
    return std::ranges::any_of(functions_, [&](const Function& function) {
      return function.body.find(name) != std::string::npos;
    });
  };
  if (is_mentioned("small::")) program.source += cat("namespace small {\n", small_text, "}\n");
  if (is_mentioned("Vector<") || is_mentioned("Matrix<")) program.source += library_text;
  auto* only = program.nodes.size() == 1 ? std::get_if<Launch>(&program.nodes[0].action) : nullptr;
  if (only != nullptr && slots <= most_words) {
    only->words.resize(slots);
    only->first_slot = 0;
    program.source += text_of(0, slots, "args");
    program.kernel_count = 1;
    return program;
  }

  program.source += cat("\n__device__ Words<", slots, "> table;\n");
  if (loops_ > 0) program.source += cat(loop_text, "__device__ LoopState loops[", loops_, "];\n");
  for (; program.kernel_count < std::ssize(functions_); ++program.kernel_count) {
    program.source += text_of(program.kernel_count, 3, "table");
  }
  for (std::size_t first = 0; first < slots; first += most_words, ++program.kernel_count) {
    const std::size_t words = std::min(most_words, slots - first);
    program.source +=
        cat("\nextern \"C\" __global__ void ", Program::kernel_name(program.kernel_count),
            "(const __grid_constant__ Words<", words, "> args) {\n  for (int k = threadIdx.x; k < ",
            words, "; k += 32) table.at[", first, " + k] = args.at[k];\n}\n");
    const Launch fill{program.kernel_count, 1, 32, std::vector<std::uint64_t>(words), first};
    program.nodes.insert(program.nodes.begin(), {fill});
  }
  return program;
}

}  // namespace weir::cuda_backend

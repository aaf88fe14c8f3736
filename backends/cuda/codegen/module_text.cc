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

/// An address from the table takes two registers. A kernel with more reads each where it needs it.
constexpr std::size_t most_held_addresses = 24;

/// Whether a program is as short as an eager operation. Those run on arrays of many sizes, and are
/// too quick for it to be worth compiling each size anew.
bool is_short(const scheduler::Block& main) {
  const auto is_kernel = [](const scheduler::Step& step) {
    return std::holds_alternative<scheduler::Kernel>(step.action);
  };
  return main.steps.size() <= 8 && std::ranges::all_of(main.steps, is_kernel);
}

/// Results that reuse or overlap inputs are in the same space as those.
int space_of_result(const scheduler::Block& main, const scheduler::Signature& signature, int r) {
  const int overlaps = r < std::ssize(signature.outputs) ? signature.outputs[r].overlaps
                                                         : scheduler::Output::no_input;
  if (overlaps == scheduler::Output::some_inputs) return Extent::any_external;
  if (overlaps != scheduler::Output::no_input) return overlaps;
  return main.donors[r] >= 0 ? main.donors[r] : main.result(r);
}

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
struct LoopState { i64 unit, taken; bool is_active; };
extern "C" __device__ void cudaGraphSetConditional(u64, u32);
inline void tell(const Words<3>& args, bool goes_on) {
  if (args.at[2] != 0) *(i64*)args.at[2] = goes_on;
#ifndef WITHOUT_GRAPHS
  else cudaGraphSetConditional(args.at[0], goes_on);
#endif
}
)";

}  // namespace

ModuleText::ModuleText(const scheduler::Block& main, const scheduler::Signature& signature)
    : main_(main), has_variable_sizes_(is_short(main)) {
  for (int k = 0; k < main.input_count + main.result_count; ++k) {
    const int r = k - main.input_count;
    const bool is_aligned =
        r < 0 ? signature.inputs[k].aligned
              : r >= std::ssize(signature.outputs) || signature.outputs[r].aligned;
    is_scalar_.push_back(r < 0 && signature.inputs[k].home == scheduler::Home::scalar);
    const int space = is_scalar_.back() ? Extent::none
                      : r < 0           ? k
                                        : space_of_result(main, signature, r);
    externals_.push_back({.text = cat("external", k),
                          .alignment = is_aligned ? 16 : 1,
                          .host = {k},
                          .extent = {space}});
  }
}

Buffers ModuleText::buffers() {
  Buffers all(main_, externals_,
              {.text = "arena", .alignment = core::alignment, .extent = {Extent::arena}});
  Code sized = code();
  if (has_variable_sizes_) all.vary_offsets(sized);
  return all;
}

int ModuleText::add(const Code& body, int threads, std::size_t shared_bytes, const char* instance) {
  functions_.push_back({body.text(), threads, shared_bytes, instance});
  return static_cast<int>(functions_.size() - 1);
}

int ModuleText::add_loop(std::int64_t instances) {
  loops_.push_back({instances});
  return static_cast<int>(loops_.size() - 1);
}

std::string ModuleText::text_of(int kernel, bool takes_table, std::size_t slots) const {
  const Function& function = functions_[kernel];
  const auto slot = [&](std::size_t number) {
    return cat(takes_table ? "args" : "table", ".at[", number, "]");
  };
  Code head;
  if (takes_table && functions_.size() > 1) {
    head.line("if (blockIdx.x == 0) for (int k = threadIdx.x; k < ", slots,
              "; k += ", function.threads, ") table.at[k] = args.at[k];");
  }
  head.line("const RunState run{(Status*)global(", slot(status_slot), "), i64(", slot(serial_slot),
            ")};");
  head.line("char* const arena = global(", slot(arena_slot), ");");
  head.line("const i64 instance = ", function.instance, ";");
  const std::set<int> externals = mentions(function.body, "external");
  for (const int k : externals) {
    const std::string word = slot(first_external_slot + k);
    if (is_scalar_[k]) {
      head.line("char* const external", k, " = (char*)&", word, ";");
    } else if (takes_table || externals.size() <= most_held_addresses) {
      head.line("char* const external", k, " = global(", word, ");");
    } else {
      head.line("char* const& external", k, " = *(char**)&", word, ";");
    }
  }
  for (const int k : mentions(function.body, "size")) {
    head.line("const i64 size", k, " = ", slot(first_external_slot + externals_.size() + k), ";");
  }
  for (const int k : mentions(function.body, "loop")) {
    head.line("LoopState loop", k, " = state", k,
              loops_[k].instances > 1 ? "[instance]; " : "[0]; ", loops_[k].prologue);
  }
  if (function.shared_bytes > 0) {
    head.line("alignas(16) __shared__ char on_chip[", function.shared_bytes, "];");
  }
  // Asking for only one block on each multiprocessor keeps the compiler from spilling registers to
  // fit more.
  return cat("\nextern \"C\" __global__ void __launch_bounds__(", function.threads, ", 1) ",
             Program::kernel_name(kernel), "(const __grid_constant__ Words<",
             takes_table ? slots : 3, "> args) {\n", head.text(), function.body, "}\n");
}

Program ModuleText::finish(std::vector<Node> nodes) && {
  Program program{.source = {},
                  .loop_count = static_cast<int>(loops_.size()),
                  .nodes = std::move(nodes),
                  .sizes = sizes_};
  if (functions_.empty()) return program;
  const std::size_t slots = first_external_slot + externals_.size() + sizes_.size();
  program.source = cat(device_text, elementary_text);
  const auto is_mentioned = [&](std::string_view name) {
    return std::ranges::any_of(functions_, [&](const Function& function) {
      return function.body.find(name) != std::string::npos;
    });
  };
  if (is_mentioned("small::")) program.source += cat("namespace small {\n", small_text, "}\n");
  if (is_mentioned("Vector<") || is_mentioned("Matrix<")) program.source += library_text;
  if (is_mentioned("no_place")) program.source += scatter_text;
  program.source += cat("\n__device__ Words<", slots, "> table;\n");
  if (!loops_.empty()) program.source += loop_text;
  for (std::size_t k = 0; k < loops_.size(); ++k) {
    program.source += cat("__device__ LoopState state", k, "[", loops_[k].instances, "];\n");
  }

  auto* opener = program.nodes.empty() ? nullptr : std::get_if<Launch>(&program.nodes[0].action);
  const auto repeats_opener = [&](const Node& node) {
    const auto* launch = std::get_if<Launch>(&node.action);
    return launch != nullptr && launch != opener && launch->kernel == opener->kernel;
  };
  const bool opens = opener != nullptr && slots <= most_words && opener->instances == 1 &&
                     (program.nodes.size() == 1 || !program.nodes[1].is_concurrent) &&
                     functions_[opener->kernel].body.find("args.") == std::string::npos &&
                     std::ranges::none_of(program.nodes, repeats_opener);
  for (int& k = program.kernel_count; k < std::ssize(functions_); ++k) {
    program.source += text_of(k, opens && k == opener->kernel, slots);
  }
  if (opens) {
    opener->words.resize(slots);
    opener->first_slot = 0;
    return program;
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

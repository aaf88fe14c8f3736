// Before the real run, a copy of the program runs with an extra scalar for each array, its *blame*.
// The blame is 0 if the array holds no NaN, and otherwise names the earliest node that produced one
// of its NaNs. A NaN that a `where` discards is therefore never reported.
#include "ops/transforms/debug_nans.h"

#include <array>
#include <limits>
#include <optional>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/host_routine.h"
#include "core/graph/key.h"
#include "core/graph/nesting.h"
#include "ops/transforms/replay.h"
#include "ops/transforms/transforms.h"
#include "scheduler/passes.h"
#include "weir/control.h"
#include "weir/elementwise.h"
#include "weir/reduce.h"

namespace weir {
namespace ops {
namespace {

using core::Node;
using core::NodeId;

thread_local bool debugging = false;

// The blame for node n is `earliest - n`, so that a maximum of blames picks the earliest node.
constexpr std::int64_t no_blame = 0;
constexpr std::int64_t from_arguments = 1;  // The NaN was already in the call's arguments.
constexpr std::int64_t earliest = std::numeric_limits<NodeId>::max();

Array blame(std::int64_t value) { return constant(static_cast<double>(value), {i64, {}}); }

Array blame_if_nan(const Array& x, const Array& culprit) {
  return is_inexact(x.dtype()) ? where(any(isnan(x)), culprit, blame(no_blame)) : blame(no_blame);
}

/// Records a message between ranks under a different name. A rank that does not use DebugNans then
/// fails to match it, and does not answer it from its real run. The message is sent even if this
/// rank ignores the answer.
Array emit_message(const Node& node, const Leaves& operands) {
  auto routine = std::make_shared<core::HostRoutine>(*node.as<core::Host>()->routine);
  routine->key += " under DebugNans";
  routine->message.value().kind += " under DebugNans";
  const bool was_silent = std::exchange(Trace::active().silent, false);
  Array answer = emit(core::Host{std::move(routine)}, operands, node.type);
  Trace::active().silent = was_silent;
  return answer;
}

class BlameTracer {
 public:
  /// Returns the results, followed by their blames. Nodes are numbered as in core::Origins.
  Leaves run(const core::Program& program, const Leaves& inputs, const Leaves& input_blames) {
    const core::Graph& graph = program.graph;
    const NodeId first = std::exchange(count_, count_ + graph.size());
    Leaves blames(graph.nodes.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (const auto* parameter = graph[id].as<core::Parameter>())
        blames[id] = input_blames[parameter->index];
    }
    Leaves values;
    replay(program, inputs, values, [&](NodeId id, const Node& node) {
      const Leaves operands = pick(values, node.operands);
      Leaves sources = pick(blames, node.operands);
      if (const auto* op = node.as<core::Scan>()) {
        const Leaves both = run(*op, operands, sources);
        const auto half = std::ssize(both) / 2;
        std::copy_n(both.begin(), half, values.begin() + id + 1);
        std::copy_n(both.begin() + half, half, blames.begin() + id + 1);
        return Array();
      }
      Array result = core::communicates(node) ? emit_message(node, operands)
                                              : emit(node.op, operands, node.type);
      if (node.applies(core::Fn::select)) {
        sources = {blame_if_nan(where(operands[0], operands[1], 0), sources[1]),
                   blame_if_nan(where(operands[0], 0, operands[2]), sources[2])};
      }
      Array inherited = blame(no_blame);
      for (const Array& source : sources) inherited = maximum(inherited, source);
      blames[id] = blame_if_nan(
          result, where(inherited == no_blame, blame(earliest - first - id), inherited));
      return result;
    });
    return joined(pick(values, graph.outputs), pick(blames, graph.outputs));
  }

 private:
  /// Adds a carry for the blame of each result. A stacked y keeps the blame of the first step that
  /// produces a NaN.
  Leaves run(const core::Scan& op, const Leaves& operands, const Leaves& blames) {
    const std::size_t carries = op.carries;
    const std::size_t results = op.body->graph.outputs.size();
    const std::size_t constants = carries + op.xs;
    Leaves init = joined(slice(operands, 0, carries), slice(blames, 0, carries));
    init.resize(carries + results, blame(no_blame));
    const auto body = [&](const Leaves& step) {
      const Leaves xs = slice(step, carries + results);
      Leaves sources = joined(slice(step, carries, 2 * carries), slice(blames, carries));
      for (std::size_t k = 0; k < xs.size(); ++k)
        sources[carries + k] = blame_if_nan(xs[k], blames[carries + k]);
      Leaves both =
          run(*op.body, joined(joined(slice(step, 0, carries), xs), slice(operands, constants)),
              sources);
      for (std::size_t r = carries; r < results; ++r) {
        both[results + r] = where(step[carries + r] > from_arguments, step[carries + r],
                                  maximum(step[carries + r], both[results + r]));
      }
      return joined(joined(slice(both, 0, carries), slice(both, results)),
                    slice(both, carries, results));
    };
    const Leaves all = scan(body, init, slice(operands, carries, constants), op);
    return joined(joined(slice(all, 0, carries), slice(all, carries + results)),
                  slice(all, carries, carries + results));
  }

  NodeId count_ = 0;
};

Function worst_blame(const runtime::Invocation& call) {
  Trace trace(Numbers::literals);
  trace.silent = true;
  Leaves inputs;
  for (const detail::Argument& argument : call.arguments)
    inputs.push_back(trace.parameter(type_of(*argument.array), false));
  Leaves blames;
  for (const Array& input : inputs) blames.push_back(blame_if_nan(input, blame(from_arguments)));
  const Leaves both = BlameTracer().run(*call.function.program, inputs, blames);
  Array worst = blame(no_blame);
  for (const Array& result : slice(both, both.size() / 2)) worst = maximum(worst, result);
  return trace.finish({worst});
}

struct Finding {
  CheckError error;
  bool was_received;  ///< The NaN came in a message, so another rank may know its source.
};

std::optional<Finding> finding_of(const core::Program& program, std::int64_t worst) {
  if (worst <= from_arguments) return std::nullopt;
  const core::Origins origins(program);
  const auto id = static_cast<NodeId>(earliest - worst);
  const core::Origin& origin = origins[id];
  const std::string operation =
      origin.operation != nullptr ? core::cat(origin.operation, ": ") : "";
  return Finding{CheckError(core::cat(operation, origin.backward ? "its gradient" : "it",
                                      " makes a NaN that reaches the results."),
                            origin.site),
                 core::communicates(origins.node(id))};
}

/// If any rank has found a NaN, all ranks throw. Otherwise the others would wait for that rank to
/// join the real run.
void throw_on_all_ranks(core::Ranks& ranks, const std::optional<Finding>& own) {
  const std::int64_t size = ranks.size();
  const std::int64_t precedence = !own ? 2 : own->was_received ? 1 : 0;
  std::array<std::int64_t, 1> first = {precedence * size + ranks.rank()};
  ranks.take_least(first);
  if (first[0] >= 2 * size) return;
  const auto finder = static_cast<int>(first[0] % size);
  const std::string text = ranks.text_from(finder, own ? own->error.what() : "");
  if (own && finder == ranks.rank()) throw CheckError(own->error);
  core::fail<CheckError>("rank ", finder, " of ", size, " has stopped: ", text);
}

void check_for_nans(const runtime::Invocation& call) {
  debugging = false;
  struct Resume {
    ~Resume() { debugging = true; }  // NOLINT(*-special-member-functions)
  } const resume;
  const Function function = worst_blame(call);
  const std::string key = key_of(function.graph());
  std::vector kept(call.arguments.begin(), call.arguments.end());
  for (detail::Argument& argument : kept) argument.owner = nullptr;
  const runtime::Invocation blame_run{function,     key,         kept,
                                      call.options, call.device, call.transfers};
  const auto worst = run(blame_run)[0].item<std::int64_t>();
  const std::optional<Finding> finding = finding_of(*call.function.program, worst);
  if (const auto communication = scheduler::communication_of(function.graph())) {
    throw_on_all_ranks(*communication->ranks, finding);
  } else if (finding) {
    throw CheckError(finding->error);
  }
}

}  // namespace

Leaves run_checked(const runtime::Invocation& call) {
  if (debugging) check_for_nans(call);
  return runtime::run(call);
}

}  // namespace ops

DebugNans::DebugNans() : outer_(std::exchange(ops::debugging, true)) {}
DebugNans::~DebugNans() { ops::debugging = outer_; }

}  // namespace weir

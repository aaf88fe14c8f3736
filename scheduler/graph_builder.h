// Builds graphs that contain loops, for the passes that restructure loops. A body may use any value
// of the graphs around it. That value then becomes a constant of the loop, so no pass has to count
// operands. A pass that only replaces nodes uses core::Rewriter.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>
#include "core/base/hash_map.h"
#include "core/graph/graph.h"

namespace weir::scheduler {

class Builder {
 public:
  struct Value {
    Builder* owner = nullptr;
    core::NodeId id = -1;

    const core::Node& node() const { return owner->graph_[id]; }
    core::Type type() const { return node().type; }
    explicit operator bool() const { return owner != nullptr; }
  };
  using Values = std::vector<Value>;

  /// The operands of a loop, or the parameters of its body.
  struct Parts {
    Values carries;
    Values xs{};
    Values constants{};

    static Parts of(const core::Scan& scan, const Values& operands);
    Values all() const;
  };

  /// Takes the carries and the xs of a step, and gives the next carries and then the ys.
  using Body = absl::FunctionRef<Values(Builder&, const Parts&)>;

  /// Takes a loop of the graph that is being copied, and its operands, and gives its results.
  using LoopRewrite = std::function<Values(Builder&, core::NodeId, const Values&)>;

  Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  /// A graph with the same parameters, and with each loop rewritten.
  static core::Graph rewritten(const core::Graph& graph, const LoopRewrite& rewrite);

  Value parameter(const core::Type& type);

  /// Copies the parameters of another graph. The result can be passed to `call` as `given`.
  Values parameters_of(const core::Graph& graph);

  Value add(core::Op op, const Values& operands, const core::Type& type);

  /// Copies a node of another graph, and gives it these operands.
  Value clone(const core::Node& node, const Values& operands);

  /// Copies a graph, and returns its outputs. Nodes that have a value in `given` are not copied.
  Values call(const core::Graph& graph, const Values& inputs, const LoopRewrite& rewrite = {},
              Values given = {});

  /// In a LoopRewrite, the copy of an earlier node.
  Value copy_of(core::NodeId id) const { return (*copies_)[id]; }

  /// Makes reports name a value after this traced node.
  void attribute(Value value, core::NodeId traced) { graph_.nodes[value.id].origin = traced; }

  Values loop(const core::Steps& steps, const Parts& operands, Body body);

  /// A copy of a loop.
  Values loop(const core::Scan& scan, const Values& operands);

  Value map(core::Fn fn, const Values& operands);
  Value integer(std::int64_t value);
  Value converted(Value value, DType dtype);

  /// Read and write one slice along the first axis.
  Value item(Value stacked, Value index);
  Value with_item(Value stacked, Value index, Value item);

  /// A value, repeated along a new first axis.
  Value repeated(Value value, std::int64_t count);

  core::Graph finish(const Values& outputs);

  /// The values of other graphs that have become further parameters.
  const Values& captures() const { return captures_; }

  /// The origin that new nodes get.
  core::NodeId origin = -1;

 private:
  core::NodeId local(Value value);
  Value spread(Value scalar, const Shape& shape);

  core::Graph graph_;
  int parameter_count_ = 0;
  Values captures_;
  const Values* copies_ = nullptr;
  core::HashMap<std::pair<const Builder*, core::NodeId>, core::NodeId> captured_;
};

using Values = Builder::Values;

inline Values joined(Values a, const Values& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// The values from `first` up to but without `last`, or to the end.
inline Values slice(const Values& all, std::size_t first, std::optional<std::size_t> last = {}) {
  return {all.data() + first, all.data() + last.value_or(all.size())};
}

/// The value of each of these nodes.
Values pick(const Values& values, absl::Span<const core::NodeId> ids);

/// The node whose value an output has. Simplification gives some outputs a copy of their own.
core::NodeId source_of(const core::Graph& graph, core::NodeId output);

}  // namespace weir::scheduler

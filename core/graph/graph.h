// The graph: a list of nodes, each of which follows its operands and has one static type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <absl/container/inlined_vector.h>
#include "core/graph/primitives.h"
#include "weir/error.h"

namespace weir::core {

/// A node's position in its graph.
using NodeId = int;
using Operands = absl::InlinedVector<NodeId, 4>;

struct Node {
  Op op;
  Operands operands;
  Type type;

  /// The traced node that this one is, or derives from. Reports look source lines and names up by
  /// this number, so that one plan serves every caller whose graph has the same structure.
  NodeId origin = -1;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(op) || ...);
  }

  bool applies(Fn fn) const { return is<Map>() && as<Map>()->fn == fn; }
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;

  NodeId add(Node node) {
    nodes.push_back(std::move(node));
    return size() - 1;
  }

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

/// What a TiledLoop does. An axis is divided into `units` equal parts, and the body computes `tile`
/// of them at a time. The scheduler writes a Scan in this form too, with one step as a tile.
struct Tiling {
  /// How an input or a result of the loop relates to what one tile sees of it.
  struct Port {
    /// A tile sees its own window along this axis. With -1 it sees the whole array.
    int axis = -1;

    /// Set if each tile gives a partial result, and those are combined.
    std::optional<Monoid> monoid{};

    /// The window of an input is longer by this much, and so overlaps the next tile's.
    std::int64_t halo = 0;
  };

  std::int64_t units = 0;
  std::int64_t tile = 0;

  /// Set if the tiles are the steps of a Scan. Their windows then lack the first axis.
  std::optional<Steps> steps;

  /// Each of the first `carries` results is the next value of the input with the same index.
  int carries = 0;
  bool reverse = false;

  std::vector<Port> inputs;
  std::vector<Port> results;
  std::vector<Type> result_types;

  /// The parameters are the loop's inputs, and then the tile's first unit as an i64.
  Graph body;

  /// The body of a shorter last tile.
  std::optional<Graph> remainder;

  /// Whether the tiles must run one after another.
  bool is_ordered() const { return steps || carries > 0; }

  /// Whether the first carry decides when the loop ends.
  bool is_controlled() const { return steps && !steps->is_fixed(); }

  /// Whether the loop may take more steps than it has units.
  bool is_unlimited() const;
};

/// Where in the user's program a traced node came from.
struct Origin {
  Site site;
  const char* operation = nullptr;
  bool backward = false;   ///< The node is part of a gradient's backward pass.
  std::string name{};      ///< The name that named() gave it, or the message of a check.
  std::string argument{};  ///< Such as "argument 2.1", for a parameter of a compiled function.
  bool checks_argument = false;  ///< The failure of this check is a ValueError, not a CheckError.
};

/// A graph as it was traced, with one Origin for each node.
struct Program {
  Graph graph;
  std::vector<Origin> origins;
};

/// Joins lambdas into one visitor for std::visit.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Whether a node's readers fold it into their own loads, so that it takes no memory and almost no
/// time. That holds for a literal, an iota, a view, a reshape and a widening conversion.
bool is_folded_view(const Graph& graph, const Node& node);

/// Whether a node has its operand's elements in the same order, under another shape.
bool only_relabels(const Graph& graph, const Node& node);

bool is_literal(const Node& node, double value);

/// For each node, how many times it is an operand or an output.
std::vector<int> use_counts(const Graph& graph);

}  // namespace weir::core

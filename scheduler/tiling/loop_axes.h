// The axis map of a loop: which of its axes can be split, so that each tile takes all the steps.
//
// Axes that correspond anywhere in the loop, nested bodies included, form a class. A class can be
// split if nothing works across it. A sum over it is partial in each tile, which is fine as long
// as only linear operations lie between that sum and the loop's results:
//
//   x = f(x);  y = mean(x * x);  total += y        each tile stacks its own share of y
//   x = f(x) - mean(x)                             the mean feeds back, so there is no split
//
// The steps are a class too. If the loop has carries, its tiles of steps must run in order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/graph/contract.h"
#include "scheduler/plan.h"

namespace weir::scheduler {

class LoopAxes {
 public:
  LoopAxes(const core::Graph& graph, core::NodeId loop);

  /// The maps of the loop and of its Results. They have the same loops, one for each class.
  core::AxisMap map() const;
  core::AxisMap result_map(int index) const;

  /// Why the other classes of its largest carries cannot be split.
  const std::vector<Note>& notes() const { return notes_; }

  /// Whether splitting this loop of the map leaves fewer steps, instead of smaller ones.
  bool splits_steps(int loop) const { return find(scopes_[0].steps) == classes_[loop].id; }

  /// The largest matrix that each step of a tile would read or write whole.
  double shared_elements(int loop) const;

  struct Tile {
    int loop;
    std::int64_t tile;
    std::int64_t units;
  };

  /// Adds the loop for one tile to a tile's body, on operands that are already split.
  core::NodeId add_tile(core::Graph& body, const Tile& tile, core::Operands operands,
                        core::NodeId first_unit) const;

 private:
  friend class ScanTileBuilder;
  using Axes = std::vector<int>;  // Members of classes.

  /// A loop, or one inside it. Its nodes have numbers from `first` on.
  struct Scope {
    const core::Node* loop;
    int first;
    int steps;
    std::map<core::NodeId, int> inner{};

    const core::Scan& scan() const { return *loop->as<core::Scan>(); }
    const core::Graph& graph() const { return scan().body->graph; }
  };

  struct Class {
    int id;
    std::int64_t size;

    /// For each node, the origin of the sum that makes it partial, or -1.
    std::vector<core::NodeId> partial{};
  };

  int add_axis(std::int64_t size);
  int find(int axis) const;
  void unite(int a, int b);
  int add_scope(const core::Node& loop, const std::vector<Axes>& operands);
  void add_node(int scope, core::NodeId id);
  Axes result_axes(const Scope& scope, int index) const;
  int axis_in(const Axes& axes, int class_id) const;
  Shape loops_of(const Axes& axes) const;

  bool shares_work(int class_id) const;
  std::optional<Note> obstacle(Class& split) const;
  bool spread_partials(Class& split, const Scope& scope,
                       const std::vector<core::NodeId>& operands) const;
  std::optional<core::NodeId> misused_partial(const Class& split, const Scope& scope) const;

  const core::Node& node_;
  std::vector<Scope> scopes_;
  std::vector<Axes> operands_;
  std::vector<Axes> axes_;  // Of each node.

  // For each member.
  mutable std::vector<int> parents_;
  std::vector<std::int64_t> sizes_;

  /// A node that works across a member, or sums over it.
  struct Use {
    int axis;
    int node;
    core::NodeId origin;
    bool sums;
  };
  std::vector<Use> uses_;

  std::vector<Class> classes_;
  std::vector<Note> notes_;
};

/// A whole value as a share of a sum: itself in the first tile, and zero in the others.
core::NodeId add_share(core::Graph& body, core::NodeId value, core::NodeId first_unit);

/// A tile's iota, moved to where the tile starts.
core::NodeId add_shifted(core::Graph& body, core::NodeId iota, std::int64_t per_unit,
                         core::NodeId first_unit);

}  // namespace weir::scheduler

// Decides for each producer whether it is stored, or is computed again by each read of it at other
// positions. It tries moving the reads, and keeps them if that is less work than the store saves.
//
// A write to a window is weighed in the same way against its form as a read. A stencil therefore
// becomes one kernel whether it is spelled with rolls, pads or updates, and so does its gradient.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "scheduler/fusion/fold_views.h"
#include "scheduler/passes.h"
#include "scheduler/placement/read_mover.h"

namespace weir::scheduler {
namespace {

using core::Graph;
using core::Node;
using core::NodeId;

/// No producer is computed at its readers if that takes more work than this for each element.
constexpr double most_work_in_a_read = 256;

/// The only array that a cheap Map takes, beside single numbers, or -1.
NodeId only_array_of(const Graph& graph, const Node& node) {
  const auto* map = node.as<core::Map>();
  if (map == nullptr || info(map->fn).cost > 1 || can_fail(map->fn) ||
      map->fn == core::Fn::convert || !is_floating(node.type.dtype))
    return -1;
  NodeId array = -1;
  for (const NodeId operand : node.operands) {
    const auto* view = graph[operand].as<core::View>();
    if (graph[operand].is<core::Literal>() || (view != nullptr && view->access.empty())) continue;
    if (std::exchange(array, operand) >= 0) return -1;
  }
  return array;
}

/// The computed arrays that window writes copy, if they are then read at several shifts: by being
/// padded and sliced, or by being written to several windows, as in the gradient of slices.
std::vector<NodeId> shifted_through_writes(const Graph& graph) {
  std::vector<int> shifts(graph.nodes.size());
  std::vector<NodeId> arrays;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (fixed_access(graph, node) &&
        2 * node.type.bytes() >= graph[node.operands[0]].type.bytes() &&
        is_window_write(graph, graph[node.operands[0]]))
      ++shifts[node.operands[0]];
    const NodeId scaled = only_array_of(graph, node);
    if (scaled >= 0) shifts[scaled] += shifts[id];
    if (scaled < 0 && shifts[id] > 1 && node.is<core::Map>()) arrays.push_back(id);
    for (std::size_t k = 0; k < node.operands.size() && is_window_write(graph, node); ++k) {
      const NodeId part = node.operands[k];
      const bool is_base = k == 0 && node.is<core::Scatter>();
      // An update of a base reads it only where it is.
      if (is_base && !is_window_write(graph, graph[part])) continue;
      if (2 * graph[part].type.bytes() >= node.type.bytes())
        shifts[part] += is_base ? shifts[id] : std::max(shifts[id], 1);
    }
  }
  return arrays;
}

class Placer {
 public:
  Placer(const Graph& graph, const std::vector<NodeId>& stored)
      : old_(graph), uses_(graph.nodes.size()), moved_(graph.nodes.size(), -1) {
    for (const NodeId id : stored) uses_[id].is_stored = true;
    describe_uses();
  }

  Graph run() && {
    rewriter_.rewrite_each([&](NodeId id, Node plain) {
      if (moved_[id] >= 0) return moved_[id];
      mover_.origin = plain.origin;
      const ReadMover::Made own = place(id);
      return own ? *own : rewriter_.add(std::move(plain));
    });
    return std::move(rewriter_).finish();
  }

 private:
  /// How a node is read.
  struct Uses {
    std::vector<NodeId> shifted{};  ///< The views and rolls of it.
    bool is_aligned = false;        ///< Some kernel reads each element where it is computed.
    bool is_stored = false;
    int count = 0;
    NodeId updated_by = -1;  ///< A write to a window that has it as its base.
  };

  /// Goes backwards, so that the uses of a view are known before it is looked at.
  void describe_uses() {
    for (const NodeId output : old_.outputs) uses_[output].is_stored = true;
    for (NodeId id = old_.size() - 1; id >= 0; --id) {
      const Node& node = old_[id];
      const bool is_write = is_window_write(old_, node);
      const bool passes_on =
          is_folded_view(old_, node) && (uses_[id].is_stored || !uses_[id].shifted.empty());
      for (std::size_t k = 0; k < node.operands.size(); ++k) {
        Uses& uses = uses_[node.operands[k]];
        ++uses.count;
        if (k == 0 && !passes_on && fixed_access(old_, node)) {
          uses.shifted.push_back(id);
        } else if (k == 0 && is_write && node.is<core::Scatter>()) {
          uses.updated_by = id;
        } else {
          (!passes_on && (is_write || reads_pointwise(node, k)) ? uses.is_aligned
                                                                : uses.is_stored) = true;
        }
      }
    }
  }

  double elements(NodeId id) const { return static_cast<double>(old_[id].type.shape.elements()); }

  bool is_at_hand(NodeId id) const {
    const Node& node = old_[id];
    if (node.is<core::View>()) return false;
    if (uses_[id].is_stored || elements(id) <= small_state || effect_of(node) != core::Effect::pure)
      return true;
    return node.is<core::Map>() ? node.applies(core::Fn::upload)
                                : !fixed_access(old_, node) && !is_window_write(old_, node);
  }

  /// The work for each element of writing an array out and fetching it again, beyond its loads.
  double traffic(NodeId id) const {
    const std::size_t bytes = old_[id].type.bytes();
    if (bytes > cache_bytes) return 16;
    return bytes > cache_bytes / 32 ? 5 : 2 + 256 / elements(id);
  }

  /// The work that `attempt` has taken, which is infinite if it has failed.
  double measured(double allowance, absl::FunctionRef<bool()> attempt) {
    mover_.allowance = allowance;
    return attempt() ? allowance - mover_.allowance : std::numeric_limits<double>::infinity();
  }

  /// The work of computing a node once, from what is at hand.
  double work_once(NodeId id, bool is_known_to_target) {
    const NodeId before = rewriter_.target().size();
    const Read read = Read::whole(old_[id].type.shape);
    const double work = measured(most_work_in_a_read * elements(id), [&] {
      return (is_known_to_target ? mover_.at(id, read) : mover_.computed(id, read)).has_value();
    });
    mover_.undo(before);
    return work;
  }

  /// The nodes that nothing but this one needs, as far back as those that are at hand.
  core::HashSet<NodeId> own_nodes(NodeId id) const {
    core::HashSet<NodeId> own;
    core::HashMap<NodeId, int> reads;
    std::vector<NodeId> open{id};
    for (int count = 0; !open.empty() && count < 4 * most_work_in_a_read; ++count) {
      const NodeId next = open.back();
      open.pop_back();
      own.insert(next);
      for (const NodeId operand : old_[next].operands) {
        if (++reads[operand] == uses_[operand].count && !is_at_hand(operand))
          open.push_back(operand);
      }
    }
    return own;
  }

  /// A read stops at what other nodes need too, if that is costly, since it is then cheaper to
  /// store. To measure what a node adds where it stands, it stops at all such nodes.
  bool stops_read(NodeId id) const {
    if (is_at_hand(id)) return true;
    const auto* map = old_[id].as<core::Map>();
    if (!own_ || own_->contains(id) || old_[id].is<core::View>()) return false;
    return measures_own_ || (map != nullptr && info(map->fn).cost >= info(core::Fn::exp).cost);
  }

  bool is_link(NodeId id) const {
    return is_window_write(old_, old_[id]) && !uses_[id].is_stored && uses_[id].count == 1 &&
           uses_[id].updated_by >= 0;
  }

  /// The work of a write to a window, and of those that it updates, as they stand. It is 0 if they
  /// write only a small part of an array, which they should do in place.
  double work_of_writes(NodeId id) {
    std::vector<NodeId> links{id};
    while (old_[links.back()].is<core::Scatter>() && is_link(old_[links.back()].operands[0]))
      links.push_back(old_[links.back()].operands[0]);
    const NodeId base =
        old_[links.back()].is<core::Scatter>() ? old_[links.back()].operands[0] : -1;
    const auto is_scatter = [&](NodeId link) { return old_[link].is<core::Scatter>(); };
    double written = 0;
    for (const NodeId link : links)
      written += elements(is_scatter(link) ? old_[link].operands[1] : link);
    if (base >= 0 && !old_[base].is<core::Literal>() && 2 * written < elements(id)) return 0;

    double work = 0;
    watched_ = base;
    for (const NodeId link : links) {
      const auto* scatter = old_[link].as<core::Scatter>();
      const double passes = scatter != nullptr && scatter->monoid ? 1.5 : 1;
      for (const NodeId part : std::span(old_[link].operands).subspan(scatter != nullptr ? 1 : 0))
        work += work_once(part, true) + passes * traffic(id) * elements(part);
    }
    // The base is updated where it is, unless it is yet to be computed or the values read it.
    const bool is_read = std::exchange(watched_, -1) < 0;
    if (base >= 0 && (is_read || !is_at_hand(base) || old_[base].is<core::Literal>()))
      work += work_once(base, true) + traffic(id) * elements(id);
    return work;
  }

  /// Gives the node that stands for this one, if that is not a plain copy of it.
  ReadMover::Made place(NodeId id) {
    Uses& uses = uses_[id];
    const Node& node = old_[id];
    const bool is_write = is_window_write(old_, node) && elements(id) > small_state;
    if (is_write ? is_link(id)
                 : uses.shifted.empty() || is_folded_view(old_, node) || is_at_hand(id))
      return {};
    const bool must_store = uses.is_stored || uses.updated_by >= 0;
    const bool is_read_whole = must_store || uses.is_aligned;
    double loads = uses.is_aligned && is_write ? elements(id) : 0;
    for (const NodeId reader : uses.shifted) loads += elements(reader);
    const double storing = traffic(id) * elements(id) + loads;
    // Readers that only relabel it all move to one shape, where they share their operands again.
    const auto relabels = [&](NodeId reader) { return only_relabels(old_, old_[reader]); };
    own_.reset();
    if (uses.shifted.empty() || !std::ranges::all_of(uses.shifted, relabels)) own_ = own_nodes(id);
    measures_own_ = true;
    const double as_it_is =
        is_write ? work_of_writes(id) + loads
                 : (is_read_whole ? 0 : work_once(id, false)) + (must_store ? loads : storing);
    measures_own_ = false;
    if (!std::isfinite(as_it_is) || as_it_is == loads) return stored(id, {});

    const NodeId before = rewriter_.target().size();
    ReadMover::Made own;
    std::vector<NodeId> readers;
    const auto compute_whole = [&] {
      return (own = mover_.computed(id, Read::whole(node.type.shape))).has_value();
    };
    const auto move_readers = [&] {
      if (is_write && is_read_whole && !compute_whole()) return false;
      for (const NodeId reader : uses.shifted) {
        const ReadMover::Made made =
            mover_.computed(id, {*fixed_access(old_, old_[reader]), {}, old_[reader].type.shape});
        if (!made) return false;
        readers.push_back(*made);
      }
      return true;
    };
    const double as_a_map = is_write ? work_once(id, false) + storing : as_it_is;
    if (!must_store && std::isfinite(measured(std::min(as_it_is, as_a_map), move_readers))) {
      for (std::size_t k = 0; k < readers.size(); ++k) moved_[uses.shifted[k]] = readers[k];
      return own;
    }
    mover_.undo(before);
    if (as_a_map >= as_it_is) return stored(id, {});
    (void)measured(std::numeric_limits<double>::max(), compute_whole);
    return stored(id, own);
  }

  ReadMover::Made stored(NodeId id, ReadMover::Made own) {
    uses_[id].is_stored = true;
    return own;
  }

  struct AtHand {
    Placer& placer;
    bool operator()(NodeId id) const {
      if (id == placer.watched_) placer.watched_ = -1;
      return placer.stops_read(id);
    }
  };

  const Graph& old_;
  std::vector<Uses> uses_;
  std::vector<NodeId> moved_;                 // What stands for each read that has been moved.
  NodeId watched_ = -1;                       // This is reset when a read reaches it.
  std::optional<core::HashSet<NodeId>> own_;  // Those of the node that is being placed.
  bool measures_own_ = false;
  core::Rewriter rewriter_{old_};
  AtHand at_hand_{*this};
  ReadMover mover_{rewriter_, at_hand_};
};

/// The gradient of a stencil scales one array by each coefficient, and shifts the products.
/// Shifting first leaves that one array to be placed, and not each product.
Graph with_shifts_first(const Graph& graph) {
  core::Rewriter rewriter(graph);
  std::vector<bool> is_output(graph.nodes.size());
  for (const NodeId output : graph.outputs) is_output[output] = true;
  const auto is_scaling = [&](NodeId id) {
    return !is_output[id] && only_array_of(graph, graph[id]) >= 0;
  };
  const auto is_at_hand = [&](NodeId id) { return !is_scaling(id) && !graph[id].is<core::View>(); };
  ReadMover mover(rewriter, is_at_hand);
  bool has_moved = false;
  rewriter.rewrite_each([&](NodeId id, Node node) {
    const std::optional<core::Access> access = fixed_access(graph, graph[id]);
    const auto elements = static_cast<double>(node.type.shape.elements());
    if (access && is_scaling(graph[id].operands[0]) && elements > small_state &&
        node.type.bytes() <= 2 * graph[graph[id].operands[0]].type.bytes()) {
      mover.origin = node.origin;
      mover.allowance = 4 * elements;
      if (const ReadMover::Made made =
              mover.at(graph[id].operands[0], {*access, {}, node.type.shape})) {
        has_moved = true;
        return *made;
      }
    }
    return rewriter.add(std::move(node));
  });
  return has_moved ? simplify(std::move(rewriter).finish()) : graph;
}

}  // namespace

Graph place_producers(const Graph& graph) {
  Graph outer = with_bodies(graph, place_producers);
  // Those writes become shifted reads first, so that the array is placed as a roll's would be.
  if (const std::vector<NodeId> arrays = shifted_through_writes(outer); !arrays.empty())
    outer = simplify(Placer(outer, arrays).run());
  outer = with_shifts_first(outer);
  return Placer(outer, {}).run();
}

}  // namespace weir::scheduler

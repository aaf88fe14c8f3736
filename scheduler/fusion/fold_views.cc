#include "scheduler/fusion/fold_views.h"

#include <algorithm>
#include <utility>

#include "core/base/hash_map.h"
#include "core/graph/contract.h"
#include "core/graph/rewriter.h"

namespace weir::scheduler {
namespace {

using core::Layout;
using core::Node;
using core::NodeId;

/// Orders the nodes so that each in-place update comes after all the nodes that do not depend on
/// it.
std::vector<NodeId> updates_last(const core::Graph& graph) {
  std::vector<int> updates(graph.nodes.size());  // The most updates on a path to a node.
  std::vector<NodeId> order(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands)
      updates[id] = std::max(updates[id], updates[operand]);
    if (overwritten_operands(graph[id]) > 0) ++updates[id];
    order[id] = id;
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](NodeId a, NodeId b) { return updates[a] < updates[b]; });
  return order;
}

bool decomposes(const Node& node) {
  return node.is<core::Library>() && node.as<core::Library>()->decomposes();
}

class Resolver {
 public:
  Resolver(const core::Graph& graph, const Signature& signature)
      : old_(graph), signature_(signature), uses_(use_counts(graph)) {
    for (const Node& node : graph.nodes) {
      for (int k = 0; k < overwritten_operands(node); ++k) {
        const NodeId base = node.operands[k];
        if (uses_[base] > 1 && graph[base].type.bytes() > worth_sparing) small_reads_[base];
      }
    }
  }

  Resolved run(const std::vector<bool>& strided) && {
    for (const NodeId id : updates_last(old_)) {
      Node node = rewriter_.translated(old_[id]);
      const bool owns_base = node.is<core::Scatter>() && uses_[old_[id].operands[0]] == 1;
      const auto* tiled = node.as<core::TiledLoop>();
      for (int k = 0; k < std::ssize(node.operands); ++k) {
        NodeId& operand = node.operands[k];
        const bool is_carry = tiled != nullptr && k < tiled->tiling->carries;
        const bool is_own = uses_[old_[id].operands[k]] == 1 && is_computed(operand);
        if ((is_carry || node.is<core::Concat>()) && !is_own) operand = copy(operand, is_carry);
      }
      if (node.is<core::Scatter>()) prepare_scatter(node, owns_base);
      for (int k = 0; k < overwritten_operands(node); ++k)
        note_copy(old_[id].operands[k], node.operands[k]);
      rewriter_.replace(id, add(std::move(node)));
      note_read(id);
    }
    std::vector<bool> taken(old_.nodes.size());
    for (std::size_t r = 0; r < old_.outputs.size(); ++r) {
      NodeId id = old_.outputs[r];
      while (!strided[r] && only_relabels(old_, old_[id])) id = old_[id].operands[0];
      // Readers expect a computed node to be dense.
      const bool direct =
          is_computed(rewriter_[id]) && !taken[id] && (!strided[r] || uses_[id] == 1);
      // A copy of an input onto itself is a kernel of its own, which does nothing.
      const auto* given = old_[id].applies(core::Fn::copy)
                              ? old_[old_[id].operands[0]].as<core::Parameter>()
                              : nullptr;
      if (direct && given != nullptr && given->index == signature_.outputs[r].overlaps)
        out_.sources[rewriter_[id]].separate = true;
      taken[id] = true;
      new_.outputs.push_back(direct ? rewriter_[id] : copy(rewriter_[id], false));
    }
    out_.graph = std::move(new_);
    return std::move(out_);
  }

 private:
  static constexpr std::size_t worth_sparing = 256;  // A smaller copy is not worth avoiding.

  void note_read(NodeId id) {
    const Node& node = old_[id];
    if (!node.is<core::View, core::Gather>()) return;
    const auto reads = small_reads_.find(node.operands[0]);
    if (reads == small_reads_.end() || node.type.bytes() * 4 > old_[reads->first].type.bytes())
      return;
    if (node.is<core::View>()) rewriter_.replace(id, copy(rewriter_[id], false));
    reads->second.push_back(rewriter_[id]);
  }

  void note_copy(NodeId base, NodeId made) {
    const auto reads = small_reads_.find(base);
    if (reads == small_reads_.end()) return;
    for (const NodeId read : reads->second) out_.reads_before_copy.emplace_back(read, made);
  }

  const Node& root_of(NodeId id) const { return new_[out_.sources[id].root]; }

  bool is_computed(NodeId id) const {
    // Host code and decompositions write a dense array of their own.
    if (decomposes(new_[id])) return false;
    return !new_[id].is<core::Parameter, core::Host>() && !is_folded_view(new_, new_[id]);
  }

  NodeId copy(NodeId id, bool separate) {
    const Node& node = new_[id];
    const NodeId made = add({core::Map{core::Fn::copy}, {id}, node.type, node.origin});
    out_.sources[made].separate = separate;
    return made;
  }

  /// A scatter works in its base's buffer, so a base that others read is copied first. A small
  /// update is worked out before that copy: if it was the last other reader, the copy is free.
  void prepare_scatter(Node& node, bool owns_base) {
    NodeId& base = node.operands[0];
    if (owns_base && is_computed(base)) return;
    const NodeId base_root = out_.sources[base].root;
    const bool small = new_[node.operands[1]].type.bytes() * 4 <= node.type.bytes();
    for (std::size_t k = 1; k < node.operands.size() && small; ++k) {
      const Source source = out_.sources[node.operands[k]];
      const bool may_read_base =
          source.root == base_root || (source.aligned && is_computed(source.root));
      if (may_read_base && !new_[base_root].is<core::Literal>()) {
        node.operands[k] = copy(node.operands[k], true);
      }
    }
    base = copy(base, true);
  }

  NodeId add(Node node) {
    const bool free = is_folded_view(new_, node);
    for (std::size_t k = 0; k < node.operands.size() && !free; ++k) {
      if (!reads_pointwise(node, k) && root_of(node.operands[k]).is<core::Literal, core::Iota>()) {
        node.operands[k] = copy(node.operands[k], true);
      }
      const Layout& layout = out_.sources[node.operands[k]].layout;
      const Layout dense = Layout::dense(new_[node.operands[k]].type);
      if (node.is<core::Host>() &&
          (layout.stored != dense.stored || layout.strides != dense.strides)) {
        node.operands[k] = copy(node.operands[k], true);
      }
      // Products and solves convert only floats as they read them, and the others convert nothing.
      const DType stored = out_.sources[node.operands[k]].layout.stored;
      const bool converts_floats = node.is<core::Matmul, core::Library>() &&
                                   is_floating(node.type.dtype) && !is_floating(stored);
      const bool converts =
          (node.is<core::Fft>() ||
           (node.is<core::Library>() && node.as<core::Library>()->result_rank() == 1)) &&
          stored != dense.stored;
      if (converts_floats || converts) {
        node.operands[k] = copy(node.operands[k], true);
      }
    }
    if (node.is<core::Reshape>() && !reshaped(node))
      node.operands[0] = copy(node.operands[0], false);
    Source source = free && !node.operands.empty() ? read_through(node) : start(node);
    source.layout.strides = core::normalised(source.layout.strides, node.type.shape);
    out_.sources.push_back(source);
    return new_.add(std::move(node));
  }

  std::optional<core::Strides> reshaped(const Node& node) const {
    const NodeId x = node.operands[0];
    return core::reshaped_strides(new_[x].type.shape, out_.sources[x].layout.strides,
                                  node.type.shape);
  }

  Source read_through(const Node& node) const {
    Source source = out_.sources[node.operands[0]];
    source.separate = false;
    source.aligned &= node.is<core::Map>();
    if (const auto* view = node.as<core::View>()) {
      source.layout = through(source.layout, view->access, node.type.shape.rank());
    } else if (const auto strides = node.is<core::Reshape>() ? reshaped(node) : std::nullopt) {
      source.layout.strides = *strides;
    }
    return source;
  }

  Source start(const Node& node) const {
    const NodeId id = new_.size();
    if (const auto* op = node.as<core::Parameter>())
      return {id, signature_.inputs[op->index].layout};
    if (const auto* op = node.as<core::Iota>()) return {id, op->as_layout()};
    return {id, Layout::dense(node.type)};
  }

  const core::Graph& old_;
  const Signature& signature_;
  std::vector<int> uses_;
  core::Rewriter rewriter_{old_};
  core::Graph& new_ = rewriter_.target();
  core::HashMap<NodeId, std::vector<NodeId>> small_reads_;  // By the array that they read.
  Resolved out_;
};

}  // namespace

bool reads_pointwise(const Node& node, std::size_t operand) {
  return node.is<core::Map, core::Reduce>() ||
         (node.is<core::Gather, core::Scatter>() && operand > 0);
}

Resolved resolve(const core::Graph& graph, const Signature& signature,
                 const std::vector<bool>& strided) {
  return Resolver(graph, signature).run(strided);
}

}  // namespace weir::scheduler

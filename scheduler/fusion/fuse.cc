// Turns groups of nodes into steps over buffers.
#include <algorithm>

#include "core/base/caller.h"
#include "core/base/hash_map.h"
#include "core/graph/contract.h"
#include "core/graph/host_routine.h"
#include "scheduler/fusion/fold_views.h"
#include "scheduler/fusion/kernel_groups.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Fn;
using core::Layout;
using core::Node;
using core::NodeId;

/// The buffer of each stored node and of each parameter, and how the node lies in it.
using Homes = std::vector<Ref>;

Ref read(const Resolved& resolved, const Homes& homes, NodeId id) {
  return {homes[resolved.sources[id].root].buffer, resolved.sources[id].layout};
}

/// Room to pack a slab of the right operand and a band of the left one, with padded rows. A product
/// with a vector, or a tiny one, needs none.
std::size_t matmul_scratch(const core::Type& result, std::int64_t depth, std::size_t limit) {
  const std::int64_t rows = result.shape[-2];
  const std::int64_t columns = result.shape[-1];
  const auto padded = [](std::int64_t size, std::int64_t most) {
    return static_cast<std::size_t>(std::min(size, most) + 15) / 16 * 16;
  };
  if (std::min(rows, columns) == 1 || std::max({rows, columns, depth}) <= 8) return 0;
  const std::size_t elements = padded(depth, 256) * (padded(columns, 1 << 16) + padded(rows, 96));
  return std::min(elements * size_of(result.dtype), limit);
}

class KernelBuilder {
 public:
  KernelBuilder(const Resolved& resolved, const Homes& homes, const Shape& space)
      : resolved_(resolved), homes_(homes), kernel_{space, {}, {}} {}

  Kernel build(const std::vector<NodeId>& nodes) && {
    for (const NodeId id : nodes) add(id, resolved_.graph[id]);
    return std::move(kernel_);
  }

 private:
  void add(NodeId id, const Node& node) {
    origin_ = node.origin;
    const Ref& home = homes_[id];
    if (const auto* reduce = node.as<core::Reduce>()) {
      core::Access kept;
      for (int axis = 0; axis < kernel_.space.rank(); ++axis) {
        if (!reduce->reduces(axis)) kept.push_back(core::Coordinate::along(axis));
      }
      kernel_.stores.push_back(
          {value_of(node.operands[0]), seen(home, kept), no_value, reduce->monoid, true});
    } else if (const auto* scatter = node.as<core::Scatter>()) {
      kernel_.stores.push_back({value_of(node.operands[1]), seen(home, scatter->access),
                                offset(home, scatter->access, &node.operands[1]), scatter->monoid});
    } else {
      const ValueId value = known_[id] = compute(node);
      if (home.buffer >= 0) kernel_.stores.push_back({value, home});
    }
  }

  ValueId compute(const Node& node) {
    if (const auto* gather = node.as<core::Gather>()) {
      const Ref table = read(resolved_, homes_, node.operands[0]);
      const Load load{seen(table, gather->access),
                      offset(table, gather->access, node.operands.data())};
      return converted(push(load, table.layout.stored), node.type.dtype);
    }
    if (node.applies(Fn::copy)) return value_of(node.operands[0]);
    core::ensure(node.is<core::Map>(), "each primitive has a kind of step");
    Apply apply{node.as<core::Map>()->fn};
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      apply.operands[k] = value_of(node.operands[k]);
    }
    return push(apply, node.type.dtype);
  }

  ValueId value_of(NodeId id) {
    if (const auto known = known_.find(id); known != known_.end()) return known->second;
    const Source& source = resolved_.sources[id];
    const Node& root = resolved_.graph[source.root];
    const DType dtype = resolved_.graph[id].type.dtype;
    ValueId value = no_value;
    if (const auto* literal = root.as<core::Literal>()) {
      value = push(literal->value.as(dtype), dtype);
    } else if (root.is<core::Iota>()) {
      value = push(Position{source.layout}, i64);
    } else if (source.aligned && known_.contains(source.root)) {
      value = known_[source.root];
    } else {
      value = push(Load{read(resolved_, homes_, id)}, source.layout.stored);
    }
    return known_[id] = converted(value, dtype);
  }

  Ref seen(const Ref& array, const core::Access& access) const {
    Layout layout = through(array.layout, access, kernel_.space.rank());
    layout.strides = core::normalised(layout.strides, kernel_.space);
    return {array.buffer, layout};
  }

  /// The sum of an access's index terms, in elements. The indices follow the operand `before`.
  ValueId offset(const Ref& array, const core::Access& access, const NodeId* before) {
    ValueId total = no_value;
    for (std::size_t axis = 0; axis < access.size(); ++axis) {
      if (access[axis].index < 0) continue;
      ValueId term = value_of(before[1 + access[axis].index]);
      if (access[axis].period > 0) {
        term = with_constant(Fn::wrap, with_constant(Fn::add, term, access[axis].start),
                             access[axis].period);
      }
      if (const std::int64_t stride = array.layout.strides[axis]; stride != 1) {
        term = with_constant(Fn::multiply, term, stride);
      }
      total = total == no_value ? term : push(Apply{Fn::add, {total, term, no_value}}, i64);
    }
    return total;
  }

  ValueId with_constant(Fn fn, ValueId value, std::int64_t constant) {
    return push(Apply{fn, {value, push(core::Scalar::of(constant), i64), no_value}}, i64);
  }

  ValueId converted(ValueId value, DType dtype) {
    if (kernel_.values[value].dtype == dtype) return value;
    return push(Apply{Fn::convert, {value, no_value, no_value}}, dtype);
  }

  ValueId push(const auto& definition, DType dtype) {
    kernel_.values.push_back({definition, dtype, origin_});
    return static_cast<ValueId>(kernel_.values.size() - 1);
  }

  const Resolved& resolved_;
  const Homes& homes_;
  Kernel kernel_;
  core::HashMap<NodeId, ValueId> known_;
  NodeId origin_ = -1;
};

class Fuser {
 public:
  Fuser(const core::Graph& graph, const Signature& signature, const std::vector<bool>& staged,
        std::size_t scratch_limit)
      : staged_(staged), scratch_limit_(scratch_limit) {
    block_.input_count = static_cast<int>(signature.inputs.size());
    block_.result_count = static_cast<int>(graph.outputs.size());
    block_.buffers.resize(signature.inputs.size(), Buffer{Role::input, {}});
    for (int r = 0; r < block_.result_count; ++r) {
      const Node& node = graph[graph.outputs[r]];
      const Output& output = signature.outputs[r];
      const Layout dense = Layout::dense(node.type);
      Store store{
          0, {add_buffer(Role::result, node.type, node.origin), dense}, no_value, output.monoid};
      if (output.strides)
        store.to.layout.strides = core::normalised(*output.strides, node.type.shape);
      strided_.push_back(!staged[r] && store.to.layout != dense);
      if (output.monoid) store.to.layout.stored = accumulator_type(*output.monoid, dense.stored);
      results_.push_back(store);
    }
    resolved_ = resolve(graph, signature, strided_);
  }

  Block run() && {
    const KernelGroups groups = group_into_kernels(resolved_);
    assign_homes(groups.stored);
    block_.steps.reserve(groups.steps.size() + results_.size());
    for (const std::vector<NodeId>& nodes : groups.steps) add_step(nodes);
    for (int r = 0; r < block_.result_count; ++r) {
      if (staged_[r]) add_commit(r);
    }
    return std::move(block_);
  }

 private:
  BufferId add_buffer(Role role, const core::Type& type, NodeId origin) {
    block_.buffers.push_back({role, type, origin});
    return static_cast<BufferId>(block_.buffers.size() - 1);
  }

  Ref read(NodeId id) const { return scheduler::read(resolved_, homes_, id); }

  /// Goes from the outputs backwards, so that a scatter's base, a loop's first carry and the parts
  /// of a concatenation are computed directly in the buffer of the value that they become.
  void assign_homes(const std::vector<bool>& stored) {
    const core::Graph& graph = resolved_.graph;
    homes_.resize(graph.nodes.size());
    is_overwritten_.resize(graph.nodes.size());
    for (int r = 0; r < block_.result_count; ++r) {
      const NodeId id = graph.outputs[r];
      if (staged_[r]) continue;
      homes_[id] =
          strided_[r] ? results_[r].to : Ref{block_.result(r), Layout::dense(graph[id].type)};
    }
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      const Node& node = graph[id];
      if (const auto* parameter = node.as<core::Parameter>()) {
        homes_[id].buffer = parameter->index;
        block_.buffers[parameter->index] = {Role::input, node.type, node.origin};
      } else if (stored[id] && homes_[id].buffer < 0 && !node.is<core::TiledLoop>()) {
        homes_[id] = {add_buffer(Role::temporary, node.type, node.origin),
                      Layout::dense(node.type)};
      }
      if (node.is<core::Scatter>()) homes_[node.operands[0]] = homes_[id];
      for (int k = 0; k < overwritten_operands(node); ++k) is_overwritten_[node.operands[k]] = true;
      if (const auto* result = node.as<core::Result>()) {
        const Node& loop = graph[node.operands[0]];
        if (result->index < loop.as<core::TiledLoop>()->tiling->carries)
          homes_[loop.operands[result->index]] = homes_[id];
      }
      if (const auto* concat = node.as<core::Concat>()) house_parts(node, concat->axis, homes_[id]);
    }
  }

  void house_parts(const Node& node, int axis, Ref window) {
    block_.buffers[window.buffer].in_parts = true;
    for (const NodeId part : node.operands) {
      const Shape& shape = resolved_.graph[part].type.shape;
      homes_[part] = window;
      homes_[part].layout.strides = core::normalised(window.layout.strides, shape);
      window.layout.offset += shape[axis] * window.layout.strides[axis];
    }
  }

  /// Whether a node only provides the memory that a later step works in.
  bool is_arbitrary(NodeId id) const {
    if (!resolved_.sources[id].separate) return false;
    const auto* literal = resolved_.graph[resolved_.graph[id].operands[0]].as<core::Literal>();
    return literal != nullptr && literal->arbitrary && is_overwritten_[id];
  }

  void add_step(const std::vector<NodeId>& nodes) {
    const core::Graph& graph = resolved_.graph;
    const Node& node = graph[nodes.front()];
    const Ref& home = homes_[nodes.front()];
    if (node.is<core::Concat>() || is_arbitrary(nodes.front())) return;
    if (node.is<core::TiledLoop>()) return add_loop(nodes);
    if (node.is<core::Matmul>()) return add_matmul(node, home);
    if (node.is<core::Library>()) return add_library(node, home);
    if (node.is<core::Fft>()) return add_fft(node, home);
    if (node.is<core::Host>()) return add_host(node, home);
    if (const auto* op = node.as<core::Cumsum>()) {
      const CumsumCall call{node.type.shape, *op, read(node.operands[0]), home};
      block_.steps.push_back({call, node.origin, {call.in.buffer}, {home.buffer}});
      return;
    }
    add_kernel(KernelBuilder(resolved_, homes_, space_of(graph, node)).build(nodes),
               graph[nodes.back()].origin);
  }

  void add_kernel(Kernel kernel, NodeId origin) {
    core::ensure(kernel.values.size() <= max_kernel_values, "a kernel keeps within its bound");
    Step step{{}, origin};
    for (const Value& value : kernel.values) {
      if (const auto* load = std::get_if<Load>(&value.definition)) {
        step.reads.push_back(load->from.buffer);
      }
    }
    for (const Store& store : kernel.stores) step.writes.push_back(store.to.buffer);
    step.action = std::move(kernel);
    block_.steps.push_back(std::move(step));
  }

  void add_matmul(const Node& node, const Ref& out) {
    const Shape& shape = node.type.shape;
    const std::int64_t depth = resolved_.graph[node.operands[0]].type.shape[-1];
    const std::size_t bytes = matmul_scratch(node.type, depth, scratch_limit_);
    const MatmulCall call{shape,
                          depth,
                          read(node.operands[0]),
                          read(node.operands[1]),
                          out,
                          add_buffer(Role::scratch, {u8, {bytes}}, node.origin),
                          *node.as<core::Matmul>()};
    block_.steps.push_back(
        {call, node.origin, {call.a.buffer, call.b.buffer}, {out.buffer, call.scratch}});
  }

  /// Adds a call that reads the node's operands, and writes one buffer and its scratch.
  template <class Call, class Workspace>
  void add_call(Call call, const Node& node, BufferId result, const Workspace& workspace_of) {
    Step step{{}, node.origin};
    for (const NodeId operand : node.operands)
      step.reads.push_back(call.in.emplace_back(read(operand)).buffer);
    call.scratch = add_buffer(Role::scratch, {u8, {workspace_of(call)}}, node.origin);
    step.writes = {result, call.scratch};
    step.action = std::move(call);
    block_.steps.push_back(std::move(step));
  }

  void add_library(const Node& node, const Ref& out) {
    const Shape& operand = resolved_.graph[node.operands[0]].type.shape;
    add_call(LibraryCall{node.type.shape, operand, *node.as<core::Library>(), {}, out, -1}, node,
             out.buffer, [&](const LibraryCall& call) { return call.workspace(scratch_limit_); });
  }

  void add_fft(const Node& node, const Ref& out) {
    FftCall call{
        resolved_.graph[node.operands[0]].type.shape, *node.as<core::Fft>(), {}, {out}, -1};
    if (const int axis = call.op.parts_axis; axis >= 0) {
      call.out[0].layout.strides.erase(axis);
      call.out.push_back(call.out[0]);
      call.out[1].layout.offset += out.layout.strides[axis];
    }
    add_call(std::move(call), node, out.buffer,
             [](const FftCall& made) { return made.workspace(); });
  }

  void add_host(const Node& node, const Ref& out) {
    const auto& routine = node.as<core::Host>()->routine;
    const BufferId scratch = add_buffer(Role::scratch, {u8, {routine->scratch_bytes}}, node.origin);
    HostStep call{node.type.shape, routine, {}, {}, out, scratch};
    Step step{{}, node.origin, {}, {out.buffer, scratch}};
    for (const NodeId operand : node.operands) {
      step.reads.push_back(call.in.emplace_back(read(operand)).buffer);
      call.types.push_back(resolved_.graph[operand].type);
    }
    step.action = std::move(call);
    block_.steps.push_back(std::move(step));
  }

  /// `nodes` is a TiledLoop and then its Results.
  void add_loop(const std::vector<NodeId>& nodes) {
    const core::Graph& graph = resolved_.graph;
    const Node& node = graph[nodes.front()];
    LoopStep loop{node.as<core::TiledLoop>()->tiling, {}, {}, {}};
    Step step{{}, node.origin};
    const auto bind = [&](const Ref& ref, NodeId id, const core::Tiling::Port& port) {
      LoopStep::Binding binding{ref, graph[id].type.shape, port};
      if (port.axis >= 0) {
        binding.bytes_per_unit = ref.layout.strides[port.axis] *
                                 ((binding.shape[port.axis] - port.halo) / loop.tiling->units) *
                                 static_cast<std::int64_t>(size_of(ref.layout.stored));
      }
      return binding;
    };
    loop.results.resize(loop.tiling->results.size());
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      const NodeId id = node.operands[k];
      const bool is_carry = k < loop.tiling->carries;
      loop.inputs.push_back(bind(is_carry ? homes_[id] : read(id), id, loop.tiling->inputs[k]));
      if (is_carry) loop.results[k] = loop.inputs[k];
      step.reads.push_back(loop.inputs[k].ref.buffer);
    }
    for (auto id = nodes.begin() + 1; id != nodes.end(); ++id) {
      const int index = graph[*id].as<core::Result>()->index;
      loop.results[index] = bind(homes_[*id], *id, loop.tiling->results[index]);
    }
    for (const LoopStep::Binding& result : loop.results) {
      core::ensure(result.ref.buffer >= 0, "each result of a loop is read");
      step.writes.push_back(result.ref.buffer);
    }
    loop.scratch = add_buffer(Role::scratch, {u8, {0}}, node.origin);
    step.writes.push_back(loop.scratch);
    step.action = std::move(loop);
    block_.steps.push_back(std::move(step));
  }

  void add_commit(int r) {
    const Buffer& result = block_.buffers[block_.result(r)];
    const Ref staged{homes_[resolved_.graph.outputs[r]].buffer, Layout::dense(result.type)};
    add_kernel({result.type.shape, {{Load{staged}, result.type.dtype}}, {results_[r]}},
               result.origin);
    ++block_.commit_count;
  }

  const std::vector<bool>& staged_;
  std::size_t scratch_limit_;
  std::vector<Store> results_;  // The store that would commit each result.
  std::vector<bool> strided_;
  Resolved resolved_;
  Homes homes_;
  std::vector<bool> is_overwritten_;
  Block block_;
};

}  // namespace

Block fuse(const core::Graph& graph, const Signature& signature, const std::vector<bool>& staged,
           std::size_t scratch_limit) {
  return Fuser(graph, signature, staged, scratch_limit).run();
}

}  // namespace weir::scheduler

// Replaces each complex value with two real ones, so that no later pass or backend meets a complex
// type. The parts are separate arrays, which fuse, tile and fill vectors as any others do.
//
//   z: c128[n] = parameter               p: f64[n,2] = parameter
//   w = complex(-imag(z), real(z))  ->   a = -p[:, 1];  b = p[:, 0]
//   return w[::-1]                       return concat(a[::-1, None], b[::-1, None])
//
// Memory that the caller or host code sees holds *pairs*: a real array whose last axis has the two
// parts. A value is kept as parts or as pairs, and the other form is made when something needs it.
#include <algorithm>
#include <memory>

#include "core/graph/host_routine.h"
#include "core/graph/nesting.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

core::Type type_of_part(const core::Type& type) {
  return {core::part_type(type.dtype), type.shape};
}

core::Type with_parts_axis(core::Type part, int axis, std::int64_t size = 2) {
  part.shape.insert(axis, size);
  return part;
}

/// The access that reads one part from an array whose parts lie along `axis`.
core::Access access_to_part(core::Access access, int axis, int which) {
  access.insert(access.begin() + axis, {.start = which});
  return access;
}

class ComplexSplitter {
 public:
  /// The parameters and the results of a loop's body are parts, and those of a program are pairs.
  ComplexSplitter(const core::Graph& source, bool is_body)
      : source_(source), is_body_(is_body), forms_(source.nodes.size()) {}

  core::Graph run() && {
    for (core::NodeId id = 0; id < source_.size(); ++id) {
      origin_ = source_[id].origin;
      std::visit([&](const auto& op) { split(op, id, source_[id]); }, source_[id].op);
    }
    for (const core::NodeId id : source_.outputs) {
      origin_ = source_[id].origin;
      const core::Operands made = is_body_ ? parts(id) : core::Operands{whole(id)};
      target_.outputs.insert(target_.outputs.end(), made.begin(), made.end());
    }
    return std::move(target_);
  }

 private:
  using NodeId = core::NodeId;
  using Node = core::Node;

  struct Forms {
    core::Operands parts;  ///< One node for a real value, and two for a complex one.
    NodeId pairs = -1;
    bool starts_as_pairs = false;
  };

  NodeId add(core::Op op, const core::Operands& operands, const core::Type& type) {
    return target_.add({std::move(op), operands, type, origin_});
  }

  bool is_complex_node(NodeId id) const { return is_complex(source_[id].type.dtype); }
  int part_count(NodeId id) const { return is_complex_node(id) ? 2 : 1; }
  const core::Operands& parts(NodeId id) const { return forms_[id].parts; }

  /// Defines a value as a node that holds both of its parts along an axis.
  void define(NodeId id, core::Op op, const core::Operands& operands, int axis) {
    const core::Type part = type_of_part(source_[id].type);
    if (!is_complex_node(id)) {
      forms_[id].parts = {add(std::move(op), operands, part)};
      return;
    }
    const NodeId both = add(std::move(op), operands, with_parts_axis(part, axis));
    const core::Access all = core::identity_access(part.shape.rank());
    for (const int which : {0, 1})
      forms_[id].parts.push_back(add(core::View{access_to_part(all, axis, which)}, {both}, part));
    forms_[id].starts_as_pairs = axis == part.shape.rank();
    if (forms_[id].starts_as_pairs) forms_[id].pairs = both;
  }

  void define_as_pairs(NodeId id, core::Op op, const core::Operands& operands) {
    define(id, std::move(op), operands, source_[id].type.shape.rank());
  }

  /// A real value, or the pairs of a complex one.
  NodeId whole(NodeId id) {
    if (!is_complex_node(id)) return parts(id)[0];
    if (forms_[id].pairs >= 0) return forms_[id].pairs;
    const core::Type part = type_of_part(source_[id].type);
    const int last = part.shape.rank();
    core::Operands columns;
    for (const NodeId each : parts(id)) {
      columns.push_back(
          add(core::View{core::identity_access(last)}, {each}, with_parts_axis(part, last, 1)));
    }
    return forms_[id].pairs = add(core::Concat{last}, columns, with_parts_axis(part, last));
  }

  /// The operands of the copy of a node that works on one part. Indices serve both copies.
  core::Operands operands_for_part(const Node& node, int which) const {
    core::Operands operands;
    for (const NodeId operand : node.operands)
      operands.push_back(parts(operand)[is_complex_node(operand) ? which : 0]);
    return operands;
  }

  /// A primitive that only moves or adds elements works on each part by itself.
  void split_by_parts(NodeId id, const Node& node) {
    for (int which = 0; which < part_count(id); ++which)
      forms_[id].parts.push_back(
          add(node.op, operands_for_part(node, which), type_of_part(node.type)));
  }

  void split(const auto& /*op*/, NodeId id, const Node& node) { split_by_parts(id, node); }

  void split(const core::Parameter& op, NodeId id, const Node& node) {
    if (!is_body_) return define_as_pairs(id, op, {});
    int index = 0;
    for (NodeId other = 0; other < source_.size(); ++other) {
      const auto* parameter = source_[other].as<core::Parameter>();
      if (parameter != nullptr && parameter->index < op.index) index += part_count(other);
    }
    for (int which = 0; which < part_count(id); ++which)
      forms_[id].parts.push_back(add(core::Parameter{index + which}, {}, type_of_part(node.type)));
  }

  void split(const core::Literal& op, NodeId id, const Node& node) {
    for (int which = 0; which < part_count(id); ++which) {
      forms_[id].parts.push_back(
          add(core::Literal{op.value.part(which), op.arbitrary}, {}, type_of_part(node.type)));
    }
  }

  void split(const core::Map& op, NodeId id, const Node& node) {
    const core::Operands& first = parts(node.operands[0]);
    const core::Type part = type_of_part(node.type);
    if (op.fn == core::Fn::real || op.fn == core::Fn::imag) {
      forms_[id].parts = {first[op.fn == core::Fn::real ? 0 : 1]};
    } else if (op.fn == core::Fn::complex) {
      forms_[id].parts = operands_for_part(node, 0);
    } else if (is_complex_node(id) && first.size() == 1) {  // A conversion of a real value.
      forms_[id].parts = {add(op, first, part), add(core::Literal{{part.dtype}}, {}, part)};
    } else if (!is_complex_node(id) && first.size() == 2) {  // A conversion to booleans.
      forms_[id].parts = {add(core::Map{core::Fn::bit_or},
                              {add(op, {first[0]}, part), add(op, {first[1]}, part)}, part)};
    } else {
      split_by_parts(id, node);
    }
  }

  /// An update of pairs leaves them as pairs, so that it can be done in the caller's memory.
  void split(const core::Scatter& op, NodeId id, const Node& node) {
    if (!forms_[node.operands[0]].starts_as_pairs) return split_by_parts(id, node);
    const int last = node.type.shape.rank();
    const auto of_part = [&](int which) {
      return core::Scatter{access_to_part(op.access, last, which), op.monoid};
    };
    core::Operands real = operands_for_part(node, 0), imag = operands_for_part(node, 1);
    real[0] = whole(node.operands[0]);
    imag[0] = add(of_part(0), real, with_parts_axis(type_of_part(node.type), last));
    define_as_pairs(id, of_part(1), imag);
  }

  /// A transform writes a result of the program directly. Otherwise it keeps the parts apart.
  void split(core::Fft op, NodeId id, const Node& node) {
    const bool is_result = !is_body_ && std::ranges::count(source_.outputs, id) > 0;
    if (is_complex_node(id)) op.parts_axis = is_result ? node.type.shape.rank() : 0;
    define(id, op, parts(node.operands[0]), op.parts_axis);
  }

  /// Host code gets pairs, under the complex types that it expects. A message takes them as reals.
  void split(const core::Host& op, NodeId id, const Node& node) {
    core::Operands operands;
    std::vector<core::Type> types;
    for (const NodeId operand : node.operands) {
      operands.push_back(whole(operand));
      types.push_back(source_[operand].type);
    }
    auto routine = std::make_shared<core::HostRoutine>(*op.routine);
    if (!routine->message) {
      routine->function = [types, inner = op.routine](auto arrays, std::byte* result,
                                                      auto scratch) {
        std::vector<core::HostArray> retyped(arrays.begin(), arrays.end());
        for (std::size_t k = 0; k < types.size(); ++k) retyped[k].type = &types[k];
        inner->function(retyped, result, scratch);
      };
    }
    define_as_pairs(id, core::Host{std::move(routine)}, operands);
  }

  void split(const core::Scan& op, NodeId id, const Node& node) {
    core::Scan loop = with_body(op, ComplexSplitter(op.body->graph, true).run());
    loop.carries = loop.xs = 0;
    core::Operands operands;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const core::Operands& each = parts(node.operands[k]);
      operands.insert(operands.end(), each.begin(), each.end());
      if (op.is_carry(k)) loop.carries += part_count(node.operands[k]);
      if (op.is_x(k)) loop.xs += part_count(node.operands[k]);
    }
    forms_[id].parts = {add(loop, operands, node.type)};
  }

  void split(const core::Result& op, NodeId id, const Node& node) {
    const core::Scan& loop = *source_[node.operands[0]].as<core::Scan>();
    int index = 0;
    for (int r = 0; r < op.index; ++r) index += is_complex(loop.result_type(r).dtype) ? 2 : 1;
    for (int which = 0; which < part_count(id); ++which) {
      forms_[id].parts.push_back(
          add(core::Result{index + which}, parts(node.operands[0]), type_of_part(node.type)));
    }
  }

  const core::Graph& source_;
  bool is_body_;
  std::vector<Forms> forms_;
  core::Graph target_;
  NodeId origin_ = -1;
};

}  // namespace

bool has_complex_values(const core::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const core::Node& node) {
    const auto* scan = node.as<core::Scan>();
    return is_complex(node.type.dtype) ||
           (scan != nullptr && has_complex_values(scan->body->graph));
  });
}

core::Graph split_complex(const core::Graph& graph) { return ComplexSplitter(graph, false).run(); }

}  // namespace weir::scheduler

// Functions with custom derivative rules, which a graph holds as Custom nodes.
#pragma once

#include <functional>
#include <vector>

#include "ops/transforms/tangents.h"

/// The body and the rules of a Custom node. They record in the active trace. They may be called
/// long after they were made, so they may hold traced programs but no tracer and no user function.
struct weir::core::CustomRules {
  using Leaves = detail::Leaves;
  using Rule = std::function<Leaves(const Leaves&, const Leaves&)>;

  std::vector<Type> operands;
  std::vector<Type> results;
  detail::FlatFunction body;

  /// (operands, their tangents) -> the results, followed by their tangents. If this is not set, the
  /// body is differentiated.
  Rule forward{};

  /// (the operands that the function is not linear in, the results' cotangents) -> the operands'
  /// cotangents. If this is not set, the body is transposed.
  Rule backward{};

  /// (operands, their tangents) -> the tangent of the square of the only result. It is set if the
  /// square is smooth where the result is not, as for a norm at zero.
  Rule tangent_of_square{};

  /// Whether the rules preserve structural zeros (see tangents.h), as weir's own do.
  bool keeps_zeros = false;

  /// Whether the body is known to have no loop and no side effect.
  bool is_formula = false;
};

namespace weir::ops {

inline Leaves specs_of(const std::vector<core::Type>& types) {
  Leaves specs;
  for (const core::Type& type : types) specs.emplace_back(Spec{type.shape, type.dtype});
  return specs;
}

std::vector<core::Type> types_of(const Leaves& arrays);
std::vector<core::Type> result_types(const Function& function);

/// Records a Custom node, or inlines its body if no pending transformation would use its rules.
Leaves call_custom(const core::Custom& op, const Leaves& operands);
Leaves call_custom(core::CustomRules rules, const Leaves& operands);

/// Whether a derivative will be taken of what the active trace records.
inline bool is_differentiated() { return Trace::active().pending().forward > 0; }

/// (operands, their tangents, the result) -> the tangent of the result. At least one of the
/// tangents has a value.
using TangentRule = std::function<Array(const Leaves&, const Leaves&, const Array&)>;

/// Records a formula with an explicit tangent rule, for cases where differentiating the formula
/// would cancel or overflow. Like all rules, these functions must not capture an array.
Array with_tangent(const Leaves& operands, const core::Type& type,
                   const std::function<Array(const Leaves&)>& value, const TangentRule& tangent,
                   const TangentRule& tangent_of_square = {});

/// Like with_tangent(), for an elementwise function y = value(x) with dy/dx = derivative(x, y).
Array with_derivative(const Array& x, Array (*value)(const Array&),
                      Array (*derivative)(const Array&, const Array&));

Leaves custom_forward(const core::Custom& op, const Leaves& primals, const Leaves& tangents);
Leaves custom_backward(const core::Custom& op, const Leaves& operands, const Leaves& cotangents);
Leaves batch_custom(const core::Custom& op, const Leaves& operands, const std::vector<bool>& mapped,
                    std::int64_t size);

/// A traced function that the rules of a Custom node can call. Its captures are passed to it as
/// operands of that node.
class Subroutine {
 public:
  /// Appends the captures to the operands.
  Subroutine(const Function& function, Leaves& operands);

  const core::Program& program() const { return *program_; }

  /// The arguments, followed by the entries of `operands` that belong to this function's captures.
  /// `operands` has an entry, such as a value or a tangent, for each operand of the node.
  Leaves inputs(const Leaves& arguments, const Leaves& operands) const {
    return joined(arguments, slice(operands, first_, last_));
  }

  Leaves operator()(const Leaves& arguments, const Leaves& operands) const;

  /// The tangents of the results, given those of the arguments and the captures. A tangent without
  /// a value is zero.
  Leaves tangents(const Leaves& inputs, const Leaves& input_tangents) const;

 private:
  std::shared_ptr<const core::Program> program_;
  std::size_t first_;
  std::size_t last_;
};

}  // namespace weir::ops

// Functions that bring their own derivatives.
#pragma once

#include <functional>
#include <vector>

#include "ops/trace.h"

/// The functions record in the active trace. They may be called long after they were made, so they
/// hold traced programs and never an array of a trace, or a function of the user's.
struct weir::core::CustomRules {
  using Leaves = detail::Leaves;
  using Rule = std::function<Leaves(const Leaves&, const Leaves&)>;

  std::vector<Type> operands;
  std::vector<Type> results;
  detail::FlatFunction body;

  /// (operands, their tangents) -> the results, and then their tangents. By default, the body's.
  Rule forward{};

  /// (the operands that it is not linear in, cotangents) -> those of the operands. Likewise.
  Rule backward{};
};

namespace weir::ops {

inline Leaves specs_of(const std::vector<core::Type>& types) {
  Leaves specs;
  for (const core::Type& type : types) specs.emplace_back(Spec{type.shape, type.dtype});
  return specs;
}

std::vector<core::Type> types_of(const Leaves& arrays);
std::vector<core::Type> result_types(const Function& function);

/// Records the function, or its body if no transformation is left that would use its rules.
Leaves call_custom(const core::Custom& op, const Leaves& operands);
Leaves call_custom(core::CustomRules rules, const Leaves& operands);

Leaves custom_forward(const core::Custom& op, const Leaves& primals, const Leaves& tangents);
Leaves custom_backward(const core::Custom& op, const Leaves& operands, const Leaves& cotangents);
Leaves custom_items(const core::Custom& op, const Leaves& operands, const std::vector<bool>& mapped,
                    std::int64_t size);

/// A function that was traced once, to be called on the operands of a Custom. Its captures are
/// among those.
class Subroutine {
 public:
  /// Appends the captures to the operands.
  Subroutine(const Function& function, Leaves& operands);

  const core::Program& program() const { return *program_; }

  /// The arguments, followed by this function's part of a list with an entry for each operand.
  Leaves inputs(const Leaves& arguments, const Leaves& operands) const {
    return joined(arguments, slice(operands, first_, last_));
  }

  Leaves operator()(const Leaves& arguments, const Leaves& operands) const;

  /// How the results move with the arguments and the captures. A tangent without a value is zero.
  Leaves tangents(const Leaves& inputs, const Leaves& input_tangents) const;

 private:
  std::shared_ptr<const core::Program> program_;
  std::size_t first_;
  std::size_t last_;
};

}  // namespace weir::ops

// Defines the scalar functions of a kernel in terms of the IR's operations. A function that has no
// expansion, such as lgamma, is a call of a routine.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/codegen/ir/builder.h"
#include "backends/codegen/routines.h"

namespace weir::codegen {

/// A kernel's value at several points: a scalar or a vector for each. If
/// `dtype` is narrow, the values have its compute type, and are rounded to it.
struct Points {
  DType dtype;
  std::vector<Value> values;
};

/// Whether a function's result is one of its operands, and so needs no rounding to a narrow type.
constexpr bool only_picks(core::Fn fn) {
  return fn == core::Fn::select || fn == core::Fn::maximum || fn == core::Fn::minimum;
}

class Expander {
 public:
  Expander(Builder& builder, RoutineCaller& routines) : builder_(builder), routines_(routines) {}

  /// `origin` is what a failure reports.
  Points apply(core::Fn fn, std::span<const Points> operands, DType result, int origin = -1);
  Points convert(Points x, DType to);

  /// The same for one value. A function's result has the type of its operands.
  Value apply(core::Fn fn, Value a, Value b = no_value);
  Value convert(Value x, DType to) { return convert({builder_.type(x), {x}}, to).values[0]; }

  /// Adds the size to an index that is negative, without a branch. If `wraps`, this also subtracts
  /// the size from an index that is too large.
  Value moved_into_range(Value index, Value size, bool wraps);

 private:
  /// A multiple of the tangent `source`, as plain arithmetic gives it.
  struct Tangent {
    Value source;
    Value plain;
  };

  Value op(Op op, Value a, Value b = no_value, Value c = no_value) {
    return builder_.apply(op, a, b, c);
  }
  Value zero_like(Value x) { return builder_.constant(builder_.type(x), 0); }
  bool is_vector(Value x) const { return builder_.lanes(x) > 0; }
  Value sign_bit_like(Value x);

  /// These give nothing for a function that has no expansion.
  std::optional<Value> expand(core::Fn fn, const std::array<Value, 3>& in, int origin);
  std::optional<Value> expand_for_floats(core::Fn fn, Value a, Value b);
  std::optional<Value> expand_for_integers(core::Fn fn, Value a, Value b, int origin);
  std::optional<Value> expand_conversion(Value x, DType to);

  Value by_routine(core::Fn fn, std::initializer_list<Value> operands, DType result);
  Value integer_to_float(Value x, DType to);
  Value float_to_signed(Value x, DType to);
  Value round_to_bf16(Value x);
  Value scaled_tangent(Op scaling, Value tangent, Value factor);
  Value float_sum(Value a, Value b);
  Value mended(Tangent tangent);
  Value float_maximum(Value a, Value b);
  Value shift(Op direction, Value x, Value count);
  Value quotient(Value a, Value b);
  Value if_out_of_range(Value index, Value size, absl::FunctionRef<Value(Value)> instead);
  Value wrap(Value index, Value size);
  Value check_index(Value index, Value size, int origin);
  Value check(Value holds, int origin);

  Builder& builder_;
  RoutineCaller& routines_;
  core::HashMap<Value, Tangent> tangents_;  // By their mended values.
};

}  // namespace weir::codegen

#include "backends/codegen/ir/semantics.h"

#include <cmath>

#include "core/array/scalar.h"

namespace weir::codegen {
namespace {

// An Evaluator from an expression in the operands a and b, which are read as the given type.
#define WEIR_EVALUATOR(Type, ...)                            \
  [](Word first, Word second, Word /*third*/) {              \
    [[maybe_unused]] const auto a = from_word<Type>(first);  \
    [[maybe_unused]] const auto b = from_word<Type>(second); \
    return to_word(__VA_ARGS__);                             \
  }

template <class T>
Evaluator float_evaluator(Op op) {
  switch (op) {
    case Op::add: return WEIR_EVALUATOR(T, a + b);
    case Op::subtract: return WEIR_EVALUATOR(T, a - b);
    case Op::multiply: return WEIR_EVALUATOR(T, a * b);
    case Op::sqrt: return WEIR_EVALUATOR(T, std::sqrt(a));
    case Op::floor: return WEIR_EVALUATOR(T, std::floor(a));
    case Op::lesser: return WEIR_EVALUATOR(T, a < b ? a : b);
    case Op::greater: return WEIR_EVALUATOR(T, a > b ? a : b);
    case Op::equal_or_nan: return WEIR_EVALUATOR(T, !std::islessgreater(a, b));
    default: return nullptr;
  }
}

/// What does not depend on the sign is done unsigned, where overflow is defined.
template <class T>
Evaluator integer_evaluator(Op op) {
  using Unsigned = BitsOf<T>;
  static constexpr T last_bit = 8 * sizeof(T) - 1;
  switch (op) {
    case Op::add: return WEIR_EVALUATOR(Unsigned, a + b);
    case Op::subtract: return WEIR_EVALUATOR(Unsigned, a - b);
    case Op::multiply: return WEIR_EVALUATOR(Unsigned, a * b);
    case Op::shift_left: return WEIR_EVALUATOR(Unsigned, a << (b & last_bit));
    case Op::shift_right: return WEIR_EVALUATOR(T, a >> (b & last_bit));
    case Op::outside: return WEIR_EVALUATOR(Unsigned, a >= b);
    default: return nullptr;
  }
}

template <class T>
Evaluator typed_evaluator(Op op, DType result) {
  switch (op) {
    case Op::divide: return WEIR_EVALUATOR(T, a / b);
    case Op::equal: return WEIR_EVALUATOR(T, a == b);
    case Op::not_equal: return WEIR_EVALUATOR(T, a != b);
    case Op::less: return WEIR_EVALUATOR(T, a < b);
    case Op::less_equal: return WEIR_EVALUATOR(T, a <= b);
    case Op::convert:
      return with_type(
          result, []<class To>(To) -> Evaluator { return WEIR_EVALUATOR(T, converted<To>(a)); });
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return float_evaluator<T>(op);
  } else {
    return integer_evaluator<T>(op);
  }
}

}  // namespace

Evaluator evaluator(Op op, DType operand, DType result) {
  switch (op) {
    case Op::bit_and: return WEIR_EVALUATOR(Word, a & b);
    case Op::bit_or: return WEIR_EVALUATOR(Word, a | b);
    case Op::bit_xor: return WEIR_EVALUATOR(Word, a ^ b);
    case Op::round_f16: return WEIR_EVALUATOR(float, core::widen(core::round_to_f16(a)));
    case Op::any:
    case Op::broadcast:
    case Op::bitcast: return WEIR_EVALUATOR(Word, a);
    case Op::select: return [](Word a, Word b, Word c) { return a != 0 ? b : c; };
    default: return with_type(operand, [&]<class T>(T) { return typed_evaluator<T>(op, result); });
  }
}

#undef WEIR_EVALUATOR

}  // namespace weir::codegen

#include "backends/codegen/expansions.h"

#include <cmath>
#include <utility>

#include "core/array/type.h"

namespace weir::codegen {
namespace {

using backend::Failure;
using core::Fn;

bool is_signed(DType type) { return type == i32 || type == i64; }

/// The operation that a function is for every type that it takes.
std::optional<Op> same_operation(Fn fn) {
  switch (fn) {
    case Fn::add: return Op::add;
    case Fn::subtract: return Op::subtract;
    case Fn::multiply: return Op::multiply;
    case Fn::divide: return Op::divide;
    case Fn::sqrt: return Op::sqrt;
    case Fn::floor: return Op::floor;
    case Fn::equal: return Op::equal;
    case Fn::not_equal: return Op::not_equal;
    case Fn::less: return Op::less;
    case Fn::less_equal: return Op::less_equal;
    case Fn::bit_and: return Op::bit_and;
    case Fn::bit_or: return Op::bit_or;
    case Fn::bit_xor: return Op::bit_xor;
    case Fn::select: return Op::select;
    default: return std::nullopt;
  }
}

}  // namespace

Points Expander::apply(Fn fn, std::span<const Points> operands, DType result, int origin) {
  if (fn == Fn::convert) return convert(operands[0], result);
  const DType held = core::compute_type(result);
  Points points{only_picks(fn) || fn == Fn::bitcast ? result : held, {}};
  for (std::size_t i = 0; i < operands[0].values.size(); ++i) {
    std::array<Value, 3> in{no_value, no_value, no_value};
    for (std::size_t k = 0; k < operands.size(); ++k) in[k] = operands[k].values[i];
    const std::optional<Value> value =
        fn == Fn::bitcast ? builder_.bitcast(in[0], held) : expand(fn, in, origin);
    if (!value) {
      std::vector<std::vector<Value>> lists;
      for (const Points& operand : operands) lists.push_back(operand.values);
      points.values = routines_.evaluate(fn, lists, held);
      break;
    }
    points.values.push_back(*value);
  }
  return convert(std::move(points), result);
}

Value Expander::apply(Fn fn, Value a, Value b) {
  const DType type = builder_.type(a);
  const std::array operands{Points{type, {a}}, Points{type, {b}}};
  return apply(fn, std::span(operands).first(info(fn).arity), type).values[0];
}

Value Expander::by_routine(Fn fn, std::initializer_list<Value> operands, DType result) {
  std::vector<std::vector<Value>> lists;
  for (const Value operand : operands) lists.push_back({operand});
  return routines_.evaluate(fn, lists, result)[0];
}

Points Expander::convert(Points x, DType to) {
  if (x.dtype == to) return x;
  Points result{to, {}};
  for (const Value value : x.values) {
    const std::optional<Value> converted = expand_conversion(value, to);
    if (!converted) return {to, routines_.evaluate(Fn::convert, {&x.values, 1}, to)};
    result.values.push_back(*converted);
  }
  return result;
}

std::optional<Value> Expander::expand_conversion(Value x, DType to) {
  const DType from = builder_.type(x);
  if (from == to) return x;
  if (to == boolean) return op(Op::not_equal, x, zero_like(x));
  if (!is_floating(from) && (to == i8 || to == u8)) {
    const Value wide = builder_.convert(x, i32);
    if (to == u8) return op(Op::bit_and, wide, builder_.integer(0xff, i32));
    const Value excess = builder_.integer(24, i32);
    return op(Op::shift_right, op(Op::shift_left, wide, excess), excess);
  }
  if (from == boolean && is_floating(to)) {
    if (!is_vector(x)) return builder_.convert(builder_.convert(x, i32), core::compute_type(to));
    const Value one = builder_.constant(core::Scalar::of(1.0).as(to));
    return op(Op::select, x, one, zero_like(one));
  }
  if (from == f32 && to == f16) return op(Op::round_f16, x);
  if (from == f32 && to == bf16) return round_to_bf16(x);
  if (to != core::compute_type(to)) return std::nullopt;
  if (is_floating(from) == is_floating(to)) return builder_.convert(x, to);
  if (is_floating(to)) return integer_to_float(x, to);
  return is_signed(to) ? std::optional(float_to_signed(x, to)) : std::nullopt;
}

/// The IR converts only signed integers, and in a vector only those of 32 bits. Most integers fit.
Value Expander::integer_to_float(Value x, DType to) {
  const DType from = builder_.type(x);
  const DType through = is_vector(x) || from == i32 ? i32 : i64;
  const Value narrow = builder_.convert(x, through);
  const Value usual = builder_.convert(narrow, to);
  if (from == through || size_of(from) < size_of(through)) return usual;
  const Value half = builder_.constant(from, Word{1} << (8 * size_of(through) - 1));
  const Value is_too_large = is_signed(from) ? op(Op::not_equal, builder_.convert(narrow, from), x)
                                             : op(Op::outside, x, half);
  return builder_.unless_rarely(usual, is_too_large,
                                [&](Value) { return by_routine(Fn::convert, {x}, to); });
}

/// The routine saturates, and turns NaN into 0.
Value Expander::float_to_signed(Value x, DType to) {
  const Value truncated = builder_.convert(x, is_vector(x) ? i32 : to);
  return builder_.unless_rarely(builder_.convert(truncated, to),
                                op(Op::equal, truncated, sign_bit_like(truncated)),
                                [&](Value) { return by_routine(Fn::convert, {x}, to); });
}

/// Adds just under half a unit, or a half if the last bit that is kept is odd. A NaN gets its quiet
/// bit, since the rest of its payload may be in the bits that are dropped.
Value Expander::round_to_bf16(Value x) {
  const auto number = [&](Word bits) { return builder_.constant(u32, bits); };
  const Value bits = builder_.bitcast(x, u32);
  const Value odd = op(Op::bit_and, op(Op::shift_right, bits, number(16)), number(1));
  const Value nearest = op(Op::add, op(Op::add, bits, number(0x7fff)), odd);
  const Value quiet = op(Op::bit_or, bits, number(1 << 22));
  const Value rounded = op(Op::select, op(Op::equal, x, x), nearest, quiet);
  return builder_.bitcast(op(Op::bit_and, rounded, number(0xffff0000)), f32);
}

Value Expander::sign_bit_like(Value x) {
  const DType type = builder_.type(x);
  return builder_.constant(type, Word{1} << (8 * size_of(type) - 1));
}

std::optional<Value> Expander::expand(Fn fn, const std::array<Value, 3>& in, int origin) {
  const auto [a, b, c] = in;
  if (fn == Fn::add && is_floating(builder_.type(a))) return float_sum(a, b);
  if (const std::optional<Op> same = same_operation(fn)) return op(*same, a, b, c);
  return is_floating(builder_.type(a)) ? expand_for_floats(fn, a, b)
                                       : expand_for_integers(fn, a, b, origin);
}

std::optional<Value> Expander::expand_for_floats(Fn fn, Value a, Value b) {
  const DType type = builder_.type(a);
  switch (fn) {
    case Fn::negate: return op(Op::bit_xor, a, sign_bit_like(a));
    case Fn::abs:
      return op(Op::bit_and, a, builder_.constant(type, *builder_.known(sign_bit_like(a)) - 1));
    case Fn::mul_zero_absorbing: return scaled_tangent(Op::multiply, a, b);
    case Fn::div_zero_absorbing: return scaled_tangent(Op::divide, a, b);
    case Fn::maximum: return float_maximum(a, b);
    case Fn::minimum: {
      if (builder_.known(a)) std::swap(a, b);
      if (std::abs(builder_.known_number(b).value_or(0)) > 0) return op(Op::lesser, b, a);
      const Value first = op(Op::lesser, a, b);
      return op(Op::bit_or, first, op(Op::lesser, b, a));
    }
    default: return std::nullopt;
  }
}

std::optional<Value> Expander::expand_for_integers(Fn fn, Value a, Value b, int origin) {
  switch (fn) {
    case Fn::negate: return op(Op::subtract, zero_like(a), a);
    case Fn::abs: {
      const Value negated = op(Op::subtract, zero_like(a), a);
      return op(Op::select, op(Op::less, a, zero_like(a)), negated, a);
    }
    case Fn::maximum: return op(Op::select, op(Op::less, a, b), b, a);
    case Fn::minimum: return op(Op::select, op(Op::less, a, b), a, b);
    case Fn::shift_left: return shift(Op::shift_left, a, b);
    case Fn::shift_right: return shift(Op::shift_right, a, b);
    case Fn::quotient: return quotient(a, b);
    case Fn::wrap: return wrap(a, b);
    case Fn::check_index: return check_index(a, b, origin);
    case Fn::check: return check(a, origin);
    default: return std::nullopt;
  }
}

/// The result of scaling a tangent is -0 if the tangent is, and is never -0 otherwise. The plain
/// product is therefore mended where it is zero or NaN, once at the end of a chain of scalings.
Value Expander::scaled_tangent(Op scaling, Value tangent, Value factor) {
  if (tangent == sign_bit_like(tangent)) return tangent;
  if (builder_.known(tangent)) return op(Op::add, op(scaling, tangent, factor), zero_like(tangent));
  const auto found = tangents_.find(tangent);
  if (found != tangents_.end())
    return mended({found->second.source, op(scaling, found->second.plain, factor)});
  // A finite factor of at least 1 keeps each zero as it is, and makes no new one.
  const std::optional<double> number = builder_.known_number(factor);
  const Value plain = op(scaling, tangent, factor);
  if (scaling == Op::multiply && number >= 1 && std::isfinite(*number)) return plain;
  return mended({tangent, plain});
}

/// Multiples of one tangent are added before they are mended.
Value Expander::float_sum(Value a, Value b) {
  const auto first = tangents_.find(a), second = tangents_.find(b);
  if (first == tangents_.end() || second == tangents_.end() ||
      first->second.source != second->second.source)
    return op(Op::add, a, b);
  return mended({first->second.source, op(Op::add, first->second.plain, second->second.plain)});
}

/// For a scalar, a branch keeps the work off the usual path.
Value Expander::mended(Tangent tangent) {
  const auto mend = [&](Value plain) {
    const Value bits = builder_.bitcast(tangent.source, builder_.type(plain) == f64 ? i64 : i32);
    const Value positive = op(Op::add, plain, zero_like(plain));
    return op(Op::select, op(Op::equal, bits, sign_bit_like(bits)), sign_bit_like(plain), positive);
  };
  const Value plain = tangent.plain;
  const Value result =
      builder_.once(-int(Fn::mul_zero_absorbing), {tangent.source, plain, no_value}, [&] {
        if (is_vector(plain)) return mend(plain);
        return builder_.unless_rarely(plain, op(Op::equal_or_nan, plain, zero_like(plain)), mend);
      });
  tangents_[result] = tangent;
  return result;
}

/// Taking the extremum in both orders gives the same number twice, unless the operands are equal or
/// unordered. It then gives one of each, whose OR is NaN if either is. The maximum's sign bit is
/// set only if both are, so that -0 is less than +0.
Value Expander::float_maximum(Value a, Value b) {
  // A constant that is not NaN needs only one order. Adding +0 turns -0 into +0.
  if (builder_.known(a)) std::swap(a, b);
  if (std::abs(builder_.known_number(b).value_or(0)) > 0) return op(Op::greater, b, a);
  if (builder_.known(b) == 0U) return op(Op::add, op(Op::greater, b, a), b);
  const Value first = op(Op::greater, a, b);
  const Value second = op(Op::greater, b, a);
  const Value signs_differ = op(Op::bit_and, op(Op::bit_xor, first, second), sign_bit_like(a));
  return op(Op::bit_xor, op(Op::bit_or, first, second), signs_differ);
}

/// A count that is negative or too large shifts all the bits out.
Value Expander::shift(Op direction, Value x, Value count) {
  const DType type = builder_.type(x);
  const auto width = static_cast<std::int64_t>(8 * size_of(type));
  const Value is_beyond = op(Op::outside, count, builder_.integer(width, type));
  if (direction == Op::shift_right && is_signed(type))
    return op(direction, x, op(Op::select, is_beyond, builder_.integer(width - 1, type), count));
  return op(Op::select, is_beyond, zero_like(x), op(direction, x, count));
}

/// Rounds down. The divisors 0 and -1 could trap, so 1 takes their place in the division.
Value Expander::quotient(Value a, Value b) {
  const DType type = builder_.type(a);
  if (is_vector(a) || is_vector(b)) return by_routine(Fn::quotient, {a, b}, type);
  const Value zero = zero_like(a);
  const Value one = builder_.integer(1, type);
  const Value is_zero = op(Op::equal, b, zero);
  if (!is_signed(type))
    return op(Op::select, is_zero, zero, op(Op::divide, a, op(Op::select, is_zero, one, b)));

  const Value is_ordinary = op(Op::outside, op(Op::add, b, one), builder_.integer(2, type));
  const Value divisor = op(Op::select, is_ordinary, b, one);
  const Value truncated = op(Op::divide, a, divisor);
  const Value remainder = op(Op::subtract, a, op(Op::multiply, truncated, divisor));
  const Value signs_differ = op(Op::less, op(Op::bit_xor, remainder, divisor), zero);
  const Value is_too_high = op(Op::bit_and, signs_differ, op(Op::not_equal, remainder, zero));
  const Value floored = op(Op::subtract, truncated, builder_.convert(is_too_high, type));
  return op(Op::select, is_ordinary, floored, op(Op::multiply, a, b));
}

Value Expander::if_out_of_range(Value index, Value size, absl::FunctionRef<Value(Value)> instead) {
  return builder_.unless_rarely(index, op(Op::outside, index, size), instead);
}

Value Expander::moved_into_range(Value index, Value size, bool wraps) {
  const Value zero = zero_like(size);
  const Value raised = op(Op::add, index, op(Op::select, op(Op::less, index, zero), size, zero));
  if (!wraps) return raised;
  return op(Op::subtract, raised, op(Op::select, op(Op::less, index, size), zero, size));
}

Value Expander::wrap(Value index, Value size) {
  const auto remainder = [&](Value outside) {
    const Value rest = op(Op::subtract, outside, op(Op::multiply, quotient(outside, size), size));
    return op(Op::select, op(Op::equal, size, zero_like(size)), size, rest);
  };
  return builder_.once(-int(Fn::wrap), {index, size, no_value}, [&] {
    return if_out_of_range(moved_into_range(index, size, true), size, remainder);
  });
}

Value Expander::check_index(Value index, Value size, int origin) {
  const auto from_the_end = [&](Value given) {
    const Value moved =
        is_vector(given) ? moved_into_range(given, size, false) : op(Op::add, given, size);
    return if_out_of_range(moved, size, [&](Value refused) {
      routines_.fail(Failure::Kind::index, origin, given, size);
      return op(Op::select, op(Op::outside, refused, size), zero_like(size), refused);
    });
  };
  return builder_.once(-int(Fn::check_index), {index, size, no_value}, [&] {
    return is_vector(index) ? from_the_end(index) : if_out_of_range(index, size, from_the_end);
  });
}

Value Expander::check(Value holds, int origin) {
  builder_.rarely(op(Op::bit_xor, holds, builder_.constant(boolean, 1)), [&] {
    routines_.fail(Failure::Kind::check, origin, builder_.integer(0), builder_.integer(0));
  });
  return holds;
}

}  // namespace weir::codegen

#include "backends/codegen/routines.h"

#include <algorithm>

#include "core/array/type.h"

namespace weir::codegen {

Address RoutineCaller::element(std::size_t offset, std::size_t point, DType type) {
  return {exchange_, static_cast<std::int64_t>(offset),
          builder_.integer(static_cast<std::int64_t>(point)), type};
}

Address RoutineCaller::operand(std::size_t number, std::size_t point, DType type) {
  return element(offsetof(Exchange, operands) + number * sizeof(Exchange::Elements), point, type);
}

int RoutineCaller::padded(std::size_t points, DType type) const {
  const int each = register_bytes_ / static_cast<int>(size_of(type));
  return (static_cast<int>(points) + each - 1) / each * each;
}

/// The padding repeats the last lane, since another value might take a routine's slow path.
void RoutineCaller::pass(std::size_t number, Value value, int lanes) {
  const Pattern all = first_lanes(padded(lanes, builder_.type(value)));
  if (builder_.lanes(value) > 0) {
    Pattern repeated = all;
    std::fill(repeated.begin() + lanes, repeated.end(), lanes - 1);
    value = builder_.shuffle(value, value, repeated);
  }
  builder_.store(operand(number, 0, builder_.type(value)), value, all);
}

void RoutineCaller::call(const Routine& routine) {
  builder_.call(static_cast<int>(routines_.size()));
  routines_.push_back(routine);
}

std::vector<Value> RoutineCaller::evaluate(core::Fn fn,
                                           std::span<const std::vector<Value>> operands,
                                           DType result) {
  const DType type = builder_.type(operands[0][0]);
  const auto result_at = [&](std::size_t point) {
    return element(offsetof(Exchange, results), point, core::compute_type(result));
  };
  if (operands[0].size() == 1) {
    const int lanes =
        std::max(builder_.lanes(operands.front()[0]), builder_.lanes(operands.back()[0]));
    const int points = std::max(lanes, 1);
    for (std::size_t k = 0; k < operands.size(); ++k) pass(k, operands[k][0], points);
    call(Evaluate{fn, type, result, static_cast<std::size_t>(points)});
    if (lanes == 0) return {builder_.load(result_at(0))};
    const Value all =
        builder_.load(result_at(0), first_lanes(padded(lanes, core::compute_type(result))));
    return {builder_.shuffle(all, all, first_lanes(lanes))};
  }
  std::vector<Value> results;
  const auto has_vectors = [&](const std::vector<Value>& points) {
    return std::ranges::any_of(points, [&](Value point) { return builder_.lanes(point) > 0; });
  };
  while (std::ranges::any_of(operands, has_vectors) && results.size() < operands[0].size()) {
    std::vector<std::vector<Value>> point;
    for (const std::vector<Value>& points : operands) point.push_back({points[results.size()]});
    results.push_back(evaluate(fn, point, result)[0]);
  }
  while (results.size() < operands[0].size()) {
    const std::size_t first = results.size();
    const std::size_t points = std::min(operands[0].size() - first, Exchange::max_points);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      for (std::size_t i = 0; i < static_cast<std::size_t>(padded(points, type)); ++i)
        builder_.store(operand(k, i, type), operands[k][first + std::min(i, points - 1)]);
    }
    call(Evaluate{fn, type, result, points});
    for (std::size_t i = 0; i < points; ++i) results.push_back(builder_.load(result_at(i)));
  }
  return results;
}

void RoutineCaller::scatter(Value address, DType stored, std::optional<core::Monoid> monoid,
                            Value offsets, Value values) {
  const int lanes = builder_.lanes(offsets);
  pass(0, offsets, lanes);
  pass(1, stored == boolean ? builder_.convert(values, i32) : values, lanes);
  builder_.store(element(offsetof(Exchange, results), 0, i64), address);
  call(Scatter{stored, monoid, static_cast<std::size_t>(lanes)});
}

void RoutineCaller::fail(backend::Failure::Kind kind, int origin, Value index, Value size) {
  const int lanes = builder_.lanes(index);
  builder_.store(operand(0, 0, i64), index, first_lanes(lanes));
  builder_.store(operand(1, 0, i64), size, first_lanes(builder_.lanes(size)));
  call(Fail{kind, origin, static_cast<std::size_t>(std::max(lanes, 1))});
}

Value RoutineCaller::must_stop() {
  call(Poll{});
  return builder_.load(element(offsetof(Exchange, results), 0, boolean));
}

std::pair<Value, Value> RoutineCaller::share() {
  return {builder_.load(element(offsetof(Exchange, share), 0, i64)),
          builder_.load(element(offsetof(Exchange, share), 1, i64))};
}

void RoutineCaller::add_work(const backend::WorkDone& each_step, Value steps) {
  const auto add = [&](std::size_t member, std::uint64_t amount) {
    if (amount == 0) return;
    const Address total = element(offsetof(Exchange, work) + member, 0, i64);
    const Value more = builder_.apply(Op::multiply, steps, builder_.constant(i64, amount));
    builder_.store(total, builder_.apply(Op::add, builder_.load(total), more));
  };
  add(offsetof(backend::WorkDone, elements), each_step.elements);
  add(offsetof(backend::WorkDone, bytes_copied), each_step.bytes_copied);
}

}  // namespace weir::codegen

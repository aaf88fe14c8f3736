// Unrolls small kernels and matrix products.
#include <set>
#include <utility>

#include "backends/codegen/step_writer.h"

namespace weir::codegen {
namespace {

using core::Fn;

/// Where a layout is at each point of a space, in row-major order.
std::vector<std::int64_t> positions(const core::Layout& layout, const Shape& space) {
  std::vector<std::int64_t> all{layout.offset};
  for (int axis = 0; axis < space.rank(); ++axis) {
    for (const std::int64_t outer : std::exchange(all, {})) {
      for (std::int64_t i = 0; i < space[axis]; ++i)
        all.push_back(outer + i * layout.strides[axis]);
    }
  }
  return all;
}

std::vector<Location> locations(const scheduler::Ref& ref, const Shape& space,
                                const StepWriter& writer) {
  const Location start = writer.locate(ref.buffer);
  std::vector<Location> all;
  for (const std::int64_t position : positions(ref.layout, space))
    all.push_back(start + position * static_cast<std::int64_t>(size_of(ref.layout.stored)));
  return all;
}

/// Each value is computed at all the points before the next, so that a routine takes them together.
class Unroller {
 public:
  Unroller(const scheduler::Kernel& kernel, const StepWriter& writer)
      : kernel_(kernel), writer_(writer) {}

  void run() && {
    for (const scheduler::Value& value : kernel_.values) {
      values_.push_back(
          std::visit([&](const auto& how) { return define(how, value); }, value.definition));
    }
    for (const scheduler::Store& store : kernel_.stores) emit(store);
  }

 private:
  Value index_at(scheduler::ValueId offset, std::size_t point) const {
    return offset == scheduler::no_value ? writer_.builder.integer(0)
                                         : values_[offset].values[point];
  }

  Points define(const scheduler::Load& load, const scheduler::Value& /*value*/) {
    Points points{load.from.layout.stored, {}};
    for (const Location at : locations(load.from, kernel_.space, writer_)) {
      points.values.push_back(
          writer_.cache.load(at, points.dtype, index_at(load.offset, points.values.size())));
    }
    return points;
  }

  Points define(const core::Scalar& scalar, const scheduler::Value& /*value*/) {
    return {scalar.dtype,
            std::vector<Value>(kernel_.space.elements(), writer_.builder.constant(scalar))};
  }

  Points define(const scheduler::Position& position, const scheduler::Value& /*value*/) {
    Points points{i64, {}};
    for (const std::int64_t at : positions(position.layout, kernel_.space))
      points.values.push_back(writer_.builder.integer(at));
    return points;
  }

  Points define(const scheduler::Apply& apply, const scheduler::Value& value) {
    std::vector<Points> operands(info(apply.fn).arity);
    for (std::size_t k = 0; k < operands.size(); ++k) operands[k] = values_[apply.operands[k]];
    // A lane that does not run this step must not fail in it.
    const Value active = writer_.cache.active();
    for (Value& checked : can_fail(apply.fn) ? std::span(operands[0].values) : std::span<Value>()) {
      const Value safe = writer_.builder.constant(operands[0].dtype, apply.fn == Fn::check ? 1 : 0);
      checked = writer_.builder.apply(Op::select, active, checked, safe);
    }
    return writer_.expander.apply(apply.fn, operands, value.dtype, value.origin);
  }

  void emit(const scheduler::Store& store) {
    const DType stored = store.to.layout.stored;
    const Points points = writer_.expander.convert(values_[store.value], stored);
    std::set<Location> begun;
    std::size_t point = 0;
    for (const Location at : locations(store.to, kernel_.space, writer_)) {
      const Value index = index_at(store.offset, point);
      Value value = points.values[point++];
      if (store.monoid && !(store.from_identity && begun.insert(at).second)) {
        const std::array terms{Points{stored, {writer_.cache.load(at, stored, index)}},
                               Points{stored, {value}}};
        value = writer_.expander.apply(combiner(*store.monoid), terms, stored).values[0];
      }
      writer_.cache.store(at, stored, index, value);
    }
  }

  const scheduler::Kernel& kernel_;
  const StepWriter& writer_;
  std::vector<Points> values_;
};

}  // namespace

void unroll(const scheduler::Kernel& kernel, const StepWriter& writer) {
  if (!kernel.is_idle()) Unroller(kernel, writer).run();
}

void unroll(const scheduler::MatmulCall& call, const StepWriter& writer) {
  const DType dtype = call.out.layout.stored;
  const Value zero = writer.builder.integer(0);
  // An operand at each point of the result, at one depth.
  const auto factors = [&](scheduler::Ref ref, int axis, std::int64_t depth) {
    ref.layout.offset += depth * std::exchange(ref.layout.strides[axis], 0);
    Points points{ref.layout.stored, {}};
    for (const Location at : locations(ref, call.shape, writer))
      points.values.push_back(writer.cache.load(at, points.dtype, zero));
    return writer.expander.convert(std::move(points), dtype);
  };
  Points sums{dtype,
              std::vector<Value>(call.shape.elements(),
                                 writer.builder.constant(call.op.absorbing ? core::Scalar::of(-0.0)
                                                                           : core::Scalar{dtype}))};
  for (std::int64_t depth = 0; depth < call.depth; ++depth) {
    const Points terms = writer.expander.apply(
        call.op.absorbing ? Fn::mul_zero_absorbing : Fn::multiply,
        std::array{factors(call.a, -1, depth), factors(call.b, -2, depth)}, dtype);
    sums = writer.expander.apply(Fn::add, std::array{sums, terms}, dtype);
  }
  std::size_t point = 0;
  for (const Location at : locations(call.out, call.shape, writer))
    writer.cache.store(at, dtype, zero, sums.values[point++]);
}

}  // namespace weir::codegen

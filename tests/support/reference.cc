#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <stdexcept>

#include "ops/trace/trace.h"
#include "runtime/transfer.h"
#include "tests/support/reference_math.h"

namespace weir::test {
namespace {

using Point = std::vector<std::int64_t>;

/// Calls visit(point, its position in row-major order).
template <class Visit>
void each(const Shape& shape, Visit visit) {
  Point point(shape.size());
  for (std::int64_t flat = 0, count = shape.elements(); flat < count; ++flat) {
    visit(point, flat);
    for (int axis = shape.rank() - 1; axis >= 0 && ++point[axis] == shape[axis]; --axis)
      point[axis] = 0;
  }
}

struct Evaluator {
  const std::vector<Tensor>& inputs;
  const std::vector<Tensor>& loop_results;
  std::vector<const Tensor*> in;
  Tensor out;

  std::int64_t accessed(const core::Access& access, const Shape& array, const Point& point,
                        std::int64_t flat, std::size_t first_index) const {
    std::int64_t position = 0;
    for (int axis = 0; axis < array.rank(); ++axis) {
      const core::Coordinate& c = access[axis];
      std::int64_t along = c.start + (c.axis >= 0 ? c.step * point[c.axis] : 0);
      if (c.index >= 0) along += static_cast<std::int64_t>(in[first_index + c.index]->values[flat]);
      position = position * array[axis] + (c.period > 0 ? along % c.period : along);
    }
    return position;
  }

  /// Floats are summed in long double, and rounded by finish().
  Real plus(Real a, Real b) const {
    return is_floating(out.dtype) ? a + b : applied(core::Fn::add, a, b, 0, out.dtype, out.dtype);
  }
  void finish() {
    for (Real& x : out.values) x = converted(x, out.dtype, out.dtype);
  }

  void operator()(const core::Parameter& op) { out = inputs.at(op.index); }
  void operator()(const core::Literal& op) {
    out.values.assign(out.values.size(), decoded(op.value.bytes.data(), out.dtype));
  }
  void operator()(const core::Iota& op) {
    each(out.shape, [&](const Point& point, std::int64_t flat) {
      out.values[flat] = op.start;
      for (std::size_t axis = 0; axis < point.size(); ++axis)
        out.values[flat] += point[axis] * op.steps[axis];
    });
  }
  void operator()(const core::Map& op) {
    if (op.fn == core::Fn::check) {
      out = *in[0];
      if (std::count(out.values.begin(), out.values.end(), 0) > 0) throw std::domain_error("check");
      return;
    }
    const auto at = [&](std::size_t k, std::size_t i) {
      return k < in.size() ? in[k]->values[i] : 0;
    };
    for (std::size_t i = 0; i < out.values.size(); ++i) {
      out.values[i] = applied(op.fn, at(0, i), at(1, i), at(2, i), in[0]->dtype, out.dtype);
    }
  }
  void operator()(const core::View& op) { (*this)(core::Gather{op.access}); }
  void operator()(const core::Reshape& /*op*/) { out.values = in[0]->values; }
  void operator()(const core::Gather& op) {
    each(out.shape, [&](const Point& point, std::int64_t flat) {
      out.values[flat] = in[0]->values.at(accessed(op.access, in[0]->shape, point, flat, 1));
    });
  }
  void operator()(const core::Scatter& op) {
    out.values = in[0]->values;
    each(in[1]->shape, [&](const Point& point, std::int64_t flat) {
      Real& place = out.values.at(accessed(op.access, out.shape, point, flat, 2));
      place = op.monoid ? reduced(*op.monoid, {place, in[1]->values[flat]}) : in[1]->values[flat];
    });
    finish();
  }
  void operator()(const core::Concat& op) {
    std::int64_t rows = 1;
    for (int axis = 0; axis < op.axis; ++axis) rows *= out.shape[axis];
    out.values.clear();
    for (std::int64_t row = 0; row < rows; ++row) {
      for (const Tensor* part : in) {
        const std::int64_t length = std::ssize(part->values) / rows;
        const auto first = part->values.begin() + row * length;
        out.values.insert(out.values.end(), first, first + length);
      }
    }
  }
  void operator()(const core::Reduce& op) {
    std::vector<std::vector<Real>> groups(out.values.size());
    each(in[0]->shape, [&](const Point& point, std::int64_t flat) {
      std::int64_t group = 0;
      for (int axis = 0; axis < std::ssize(point); ++axis) {
        if (!op.reduces(axis)) group = group * in[0]->shape[axis] + point[axis];
      }
      groups[group].push_back(in[0]->values[flat]);
    });
    for (std::size_t i = 0; i < groups.size(); ++i) out.values[i] = reduced(op.monoid, groups[i]);
    finish();
  }
  Real reduced(core::Monoid monoid, const std::vector<Real>& terms) const {
    Real total = 0;
    if (monoid == core::Monoid::sum) {
      for (std::size_t i = 0; i < terms.size(); ++i)
        total = i == 0 ? terms[0] : plus(total, terms[i]);
      return total;
    }
    const core::Fn pick = monoid == core::Monoid::min ? core::Fn::minimum : core::Fn::maximum;
    Real extreme = terms.empty() ? -HUGE_VALL : terms[0];
    for (const Real x : terms) extreme = applied(pick, extreme, x, 0, f64, f64);
    if (monoid != core::Monoid::logsumexp || !std::isfinite(extreme)) return extreme;
    for (const Real x : terms) total += std::exp(x - extreme);
    return extreme + std::log(total);
  }
  void operator()(const core::Cumsum& op) {
    std::int64_t stride = 1;
    for (int axis = op.axis + 1; axis < out.shape.rank(); ++axis) stride *= out.shape[axis];
    const auto count = std::ssize(out.values);
    for (std::int64_t step = 0; step < count; ++step) {
      const std::int64_t i = op.reverse ? count - 1 - step : step;
      const bool first = step / stride % out.shape[op.axis] == 0;
      const Real term = in[0]->values[i];
      out.values[i] = first ? term : plus(out.values[op.reverse ? i + stride : i - stride], term);
    }
    finish();
  }
  void operator()(const core::Matmul& /*op*/) {
    const std::int64_t m = out.shape[-2];
    const std::int64_t n = out.shape[-1];
    const std::int64_t depth = in[0]->shape[-1];
    for (std::int64_t i = 0; i < std::ssize(out.values); ++i) {
      for (std::int64_t k = 0; k < depth; ++k) {
        out.values[i] +=
            in[0]->values[i / n * depth + k] * in[1]->values[(i / n / m * depth + k) * n + i % n];
      }
    }
    finish();
  }
  void operator()(const core::Library& op) {
    if (!op.sorts()) throw std::logic_error("is tested by its residuals");
    const std::int64_t length = out.shape[-1];
    for (std::int64_t first = 0; first < std::ssize(out.values); first += length) {
      const auto row = out.values.begin() + first;
      const auto value = [&](Real i) {
        return in[0]->values[first + static_cast<std::int64_t>(i)];
      };
      std::iota(row, row + length, 0);
      std::stable_sort(row, row + length, [&](Real i, Real j) {
        return value(i) < value(j) || (std::isnan(value(j)) && !std::isnan(value(i)));
      });
      if (op.routine == core::Library::Routine::sort) std::transform(row, row + length, row, value);
    }
  }
  void operator()(const core::Fft& /*op*/) { throw std::logic_error("is tested on its own"); }
  void operator()(const core::Scan& /*op*/) { throw std::logic_error("has several results"); }
  void operator()(const core::Host& /*op*/) { throw std::logic_error("is tested on its own"); }
  void operator()(const core::Custom& /*op*/) { throw std::logic_error("was not expanded"); }
  void operator()(const core::TiledLoop& /*op*/) { throw std::logic_error("not a traced graph"); }
  void operator()(const core::Result& op) { out = loop_results.at(op.index); }
};

std::vector<Tensor> run(const core::Graph& graph, const std::vector<Tensor>& inputs);

std::vector<Tensor> run(const core::Scan& op, const std::vector<const Tensor*>& operands) {
  std::vector<Tensor> inputs(operands.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) inputs[k] = *operands[k];
  std::vector<Tensor> results(inputs.begin(), inputs.begin() + op.carries);
  for (int r = op.carries; r < std::ssize(op.body->graph.outputs); ++r) {
    const core::Type type = op.result_type(r);
    results.push_back({type.dtype, type.shape, std::vector<Real>(type.shape.elements())});
  }
  for (std::int64_t step = 0;; ++step) {
    const auto left =
        op.is_fixed() ? op.length - step : static_cast<std::int64_t>(inputs[0].values[0]);
    if (left <= 0) return results;
    const std::int64_t i = op.reverse ? left - 1 : step;
    if (i >= op.length &&
        (op.trips == core::Trips::bounded || op.xs > 0 || std::ssize(results) > op.carries)) {
      throw std::length_error("too many steps");
    }
    for (int k = op.carries; k < op.carries + op.xs; ++k) {
      inputs[k].shape = operands[k]->shape;
      inputs[k].shape.erase(0);
      const auto first = operands[k]->values.begin() + i * inputs[k].shape.elements();
      inputs[k].values.assign(first, first + inputs[k].shape.elements());
    }
    const std::vector<Tensor> next = run(op.body->graph, inputs);
    for (int r = 0; r < op.carries; ++r) results[r] = inputs[r] = next[r];
    for (std::size_t r = op.carries; r < next.size(); ++r) {
      const std::vector<Real>& item = next[r].values;
      std::copy(item.begin(), item.end(), results[r].values.begin() + i * std::ssize(item));
    }
  }
}

std::vector<Tensor> run(const core::Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> values;
  values.reserve(graph.nodes.size());
  std::vector<Tensor> loop_results;
  for (const core::Node& node : graph.nodes) {
    Evaluator evaluator{
        inputs,
        loop_results,
        {},
        {node.type.dtype, node.type.shape, std::vector<Real>(node.type.shape.elements())}};
    for (const core::NodeId operand : node.operands) evaluator.in.push_back(&values[operand]);
    if (const auto* scan = node.as<core::Scan>()) {
      loop_results = run(*scan, evaluator.in);
    } else {
      std::visit(evaluator, node.op);
    }
    values.push_back(std::move(evaluator.out));
  }
  std::vector<Tensor> results(graph.outputs.size());
  for (std::size_t r = 0; r < results.size(); ++r) results[r] = values[graph.outputs[r]];
  return results;
}

}  // namespace

Tensor tensor_of(const Array& array) {
  const Array readable = runtime::on_host(array);
  const core::Layout& layout = core::state_of(readable).layout;
  Tensor tensor{array.dtype(), array.shape(), {}};
  each(tensor.shape, [&](const Point& point, std::int64_t /*flat*/) {
    const std::byte* at = core::data(readable);
    for (std::size_t axis = 0; axis < point.size(); ++axis) {
      at += point[axis] * layout.strides[axis] * static_cast<std::int64_t>(size_of(layout.stored));
    }
    tensor.values.push_back(decoded(at, layout.stored));
  });
  return tensor;
}

std::vector<Tensor> evaluate(const Function& f, const Arrays& arguments) {
  const ops::Trace outer(ops::Numbers::literals);
  const ops::Function traced = ops::trace_function(f, arguments);
  std::vector<Tensor> inputs;
  for (const Array& input : traced.inputs(arguments)) inputs.push_back(tensor_of(input));
  return run(traced.graph(), inputs);
}

testing::AssertionResult agrees(const Array& actual, const Tensor& expected, double relative,
                                double of_largest) {
  if (actual.dtype() != expected.dtype || actual.shape() != expected.shape) {
    return testing::AssertionFailure() << "got " << actual.dtype() << actual.shape() << ", not "
                                       << expected.dtype << expected.shape;
  }
  Real largest = 1;
  for (const Real x : expected.values)
    largest = std::isfinite(x) ? std::max(largest, std::fabs(x)) : largest;
  // Below the normal range, an error is a number of steps and not a fraction.
  const Real least_normal = expected.dtype == f64   ? 0x1p-1022L
                            : expected.dtype == f16 ? 0x1p-14L
                                                    : 0x1p-126L;
  const std::vector<Real> values = tensor_of(actual).values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Real want = expected.values[i];
    if (values[i] == want || (std::isnan(values[i]) && std::isnan(want))) continue;
    const Real allowed = relative * std::max(std::fabs(want), least_normal) + of_largest * largest;
    if (is_floating(expected.dtype) && std::isfinite(want) &&
        std::fabs(values[i] - want) <= allowed)
      continue;
    return testing::AssertionFailure()
           << std::setprecision(20) << "element " << i << " of " << expected.dtype << expected.shape
           << " is " << values[i] << ", not " << want;
  }
  return testing::AssertionSuccess();
}

}  // namespace weir::test

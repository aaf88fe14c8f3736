// convolve, correlate and conv, which pad their operands and lay them out for ops::correlation.
#include <algorithm>

#include "ops/arrays/shapes.h"
#include "ops/complex/parts.h"
#include "ops/signals/correlation.h"
#include "ops/trace/compose.h"
#include "weir/manipulation.h"
#include "weir/signals.h"

namespace weir {
namespace {

/// x in the type in which its products are formed. Booleans are counted.
Array as_factor(const Array& x, DType dtype) {
  return ops::strong(ops::cast(x, dtype), dtype == boolean ? i64 : core::compute_type(dtype));
}

void check_signals(const Array& a, const Array& v, ConvolveMode mode) {
  const auto refuse = [&](const char* rule) {
    core::fail<ShapeError>("the arrays are ", ops::type_of(a), " and ", ops::type_of(v), rule);
  };
  if (a.ndim() != v.ndim() || a.ndim() == 0)
    refuse(", and need the same number of axes, which is at least one.");
  if (a.size() == 0 || v.size() == 0) refuse(", and neither may be empty.");
  if (mode != ConvolveMode::valid) return;
  if (!std::ranges::equal(a.shape(), v.shape(), std::ranges::less_equal()) &&
      !std::ranges::equal(a.shape(), v.shape(), std::ranges::greater_equal()))
    refuse(". For ConvolveMode::valid, one must be at least as large as the other on every axis.");
}

/// The part of the full convolution along one axis that a mode keeps.
struct KeptPart {
  std::int64_t start, size;
};

KeptPart kept_part(const Array& a, const Array& v, int axis, ConvolveMode mode,
                   bool is_correlation) {
  const std::int64_t n = a.shape()[axis];
  const std::int64_t k = v.shape()[axis];
  if (mode == ConvolveMode::full) return {0, n + k - 1};
  if (mode == ConvolveMode::valid) return {std::min(n, k) - 1, std::abs(n - k) + 1};
  // NumPy exchanges vectors to put the longer first, and then reverses a correlation.
  if (a.ndim() == 1 && k > n) return {is_correlation ? n / 2 : (n - 1) / 2, k};
  return {(k - 1) / 2, n};
}

/// The correlation of a kernel with a signal that is padded by these widths.
Array slid_over(const Array& signal, const Array& kernel,
                const std::vector<PadWidths::Pair>& widths) {
  const Shape ones(std::vector<int>(signal.ndim(), 1));
  const auto alone = [](const Array& x) { return expand_dims(x, {0, 1, 2}); };
  const Array padded = ops::spread_out(signal, ones, widths);
  return squeeze(ops::correlation(alone(padded), alone(kernel), {ones, ones}), {0, 1, 2});
}

/// Convolution is commutative, so the smaller array is the one that slides.
Array convolved(const char* name, const Operand& a, const Operand& v, ConvolveMode mode,
                bool is_correlation) {
  return ops::call(name, a, v, [&] {
    check_signals(*a, *v, mode);
    const DType dtype = ops::common_type({*a, *v});
    Array signal = as_factor(*a, dtype);
    Array kernel = as_factor(is_correlation ? ops::conjugated(flip(*v)) : *v, dtype);
    if (kernel.size() > signal.size()) std::swap(signal, kernel);
    std::vector<PadWidths::Pair> widths;
    for (int axis = 0; axis < a->ndim(); ++axis) {
      const auto [start, size] = kept_part(*a, *v, axis, mode, is_correlation);
      widths.emplace_back(kernel.shape()[axis] - 1 - start, start + size - signal.shape()[axis]);
    }
    return ops::cast(slid_over(signal, flip(kernel), widths), dtype);
  });
}

/// An option of conv as one positive number for each spatial axis.
Shape for_each_spatial_axis(Shape given, int rank, const char* option) {
  if (given.rank() != 1 && given.rank() != rank) {
    core::fail<ShapeError>(option, " is ", given, ". Give one number, or one for each of the ",
                           rank, " spatial axes.");
  }
  for (const std::int64_t step : given) {
    if (step < 1 || step > std::int64_t{1} << 31)
      core::fail<ValueError>(option, " is ", given, ", and must be from 1 to 2^31.");
  }
  while (given.rank() < rank) given.push_back(given[0]);
  return given;
}

PadWidths::Pair widths_for(ConvolveMode mode, std::int64_t size, std::int64_t window,
                           std::int64_t stride) {
  if (mode == ConvolveMode::valid) return {0, 0};
  if (mode == ConvolveMode::full) return {window - 1, window - 1};
  const std::int64_t positions = (size + stride - 1) / stride;
  const std::int64_t total = std::max<std::int64_t>((positions - 1) * stride + window - size, 0);
  return {total / 2, total - total / 2};
}

void check_layer(const Array& x, const Array& kernel, std::int64_t groups) {
  if (x.ndim() < 3 || kernel.ndim() != x.ndim()) {
    core::fail<ShapeError>("x is ", ops::type_of(x), " and the kernel is ", ops::type_of(kernel),
                           ". They must be [batch, in, spatial...] and [out, in, spatial...].");
  }
  if (groups < 1) core::fail<ValueError>("groups is ", groups, ", and must be positive.");
  if (x.shape()[1] % groups != 0 || kernel.shape()[0] % groups != 0) {
    core::fail<ShapeError>("there are ", groups, " groups, which must divide the ", x.shape()[1],
                           " input channels and the ", kernel.shape()[0], " output channels.");
  }
  if (x.shape()[1] / groups != kernel.shape()[1]) {
    core::fail<ShapeError>("axis 1 of the kernel ", ops::type_of(kernel), " must have the size ",
                           x.shape()[1] / groups, ", which is the channels of ", ops::type_of(x),
                           " in each group.");
  }
  if (ops::axes_from(kernel.shape(), 2).elements() == 0)
    core::fail<ShapeError>("the kernel ", ops::type_of(kernel), " has an empty spatial axis.");
}

/// Splits an axis into the groups and the members of a group.
Array in_groups(const Array& x, int axis, std::int64_t groups) {
  Shape shape = x.shape();
  shape[axis] /= groups;
  shape.insert(axis, groups);
  return ops::reshaped(x, shape);
}

}  // namespace

Array convolve(const Operand& a, const Operand& v, ConvolveMode mode) {
  return convolved("convolve", a, v, mode, false);
}

Array correlate(const Operand& a, const Operand& v, ConvolveMode mode) {
  return convolved("correlate", a, v, mode, true);
}

Array conv(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  return ops::call("conv", x, kernel, [&] {
    check_layer(*x, *kernel, options.groups);
    const int rank = x->ndim() - 2;
    const ops::Sliding sliding{for_each_spatial_axis(options.strides, rank, ".strides"),
                               for_each_spatial_axis(options.dilation, rank, ".dilation")};
    const Shape spacing = for_each_spatial_axis(options.input_dilation, rank, ".input_dilation");
    std::vector<PadWidths::Pair> widths = options.padding.pairs;
    if (widths.size() == 1) widths.resize(rank, options.padding.pairs[0]);
    if (std::ssize(widths) != rank) {
      core::fail<ShapeError>("there are ", widths.size(), " pairs of widths for ", rank,
                             " spatial axes.");
    }
    for (int k = 0; k < rank && options.padding.mode; ++k) {
      widths[k] = widths_for(
          *options.padding.mode, ops::dilated_size(x->shape()[2 + k], spacing[k]),
          ops::dilated_size(kernel->shape()[2 + k], sliding.dilation[k]), sliding.strides[k]);
    }
    const DType dtype = ops::common_type({*x, *kernel});
    const Array padded = ops::spread_out(as_factor(*x, dtype), spacing, widths);
    const Array filters = swapaxes(in_groups(as_factor(*kernel, dtype), 0, options.groups), 0, 1);
    const Array y = ops::correlation(in_groups(padded, 1, options.groups), filters, sliding);
    const Shape shape =
        ops::joined_shapes({{x->shape()[0], kernel->shape()[0]}, ops::axes_from(y.shape(), 3)});
    return ops::cast(ops::reshaped(y, shape), dtype);
  });
}

}  // namespace weir

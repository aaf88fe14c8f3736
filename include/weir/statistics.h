// Products, variances, covariances and running totals. Like sums, they are computed in 64 bits and
// rounded once.
#pragma once

#include <optional>

#include "weir/array.h"
#include "weir/reduce.h"

namespace weir {

/// The product of the elements, in the type that sum() gives. Its derivatives use no division, so
/// they are correct where an element is zero.
[[nodiscard]] Array prod(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);

struct VarianceOptions {
  double ddof = 0;  ///< The divisor is the count minus ddof. The array API calls it `correction`.
  bool keepdims = false;
};

// The variance, computed by the two-pass algorithm, and the standard deviation (NumPy's std).
[[nodiscard]] Array var(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array var(const Operand& x, const Axes& axes, const VarianceOptions& options);
[[nodiscard]] Array stddev(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);
[[nodiscard]] Array stddev(const Operand& x, const Axes& axes, const VarianceOptions& options);

/// Running products along an axis, or by default over the flattened array.
[[nodiscard]] Array cumprod(const Operand& x, std::optional<AxisIndex> axis = {});

struct CumulativeOptions {
  bool include_initial = false;  ///< Starts the result with 0 for a sum, or 1 for a product.
};

// The array API standard's forms of cumsum and cumprod. The axis is optional only for a vector.
[[nodiscard]] Array cumulative_sum(const Operand& x, std::optional<AxisIndex> axis = {},
                                   const CumulativeOptions& options = {});
[[nodiscard]] Array cumulative_prod(const Operand& x, std::optional<AxisIndex> axis = {},
                                    const CumulativeOptions& options = {});

struct RunningOptions {
  bool reverse = false;  ///< Starts from the end of the axis.
};

// Running maxima, minima and logsumexps. As in JAX, they work along axis 0 by default.
[[nodiscard]] Array cummax(const Operand& x, AxisIndex axis = 0,
                           const RunningOptions& options = {});
[[nodiscard]] Array cummin(const Operand& x, AxisIndex axis = 0,
                           const RunningOptions& options = {});
[[nodiscard]] Array cumlogsumexp(const Operand& x, AxisIndex axis = 0,
                                 const RunningOptions& options = {});

/// The maximum minus the minimum.
[[nodiscard]] Array ptp(const Operand& x, const Axes& axes = {}, KeepDims keep = KeepDims::no);

struct AverageOptions {
  Array weights{};  ///< They have the shape of x, or the sizes of the listed axes in their order.
  bool keepdims = false;
};

/// The weighted mean. It is not finite where the weights add up to 0.
[[nodiscard]] Array average(const Operand& x, const Axes& axes = {},
                            const AverageOptions& options = {});

struct CovarianceOptions {
  bool rowvar = true;  ///< Whether each row is a variable and each column an observation.
  bool bias = false;   ///< Makes the default of ddof 0 instead of 1.
  std::optional<double> ddof{};
  Array fweights{};  ///< How often each observation was made.
  Array aweights{};  ///< The relative importance of each observation.
};

struct CorrelationOptions {
  bool rowvar = true;
};

// The matrices of covariances and of Pearson's correlations between the variables of x, followed by
// those of y. A vector is one variable, and one variable alone gives a scalar.
[[nodiscard]] Array cov(const Operand& x, const CovarianceOptions& options = {});
[[nodiscard]] Array cov(const Operand& x, const Operand& y, const CovarianceOptions& options = {});
[[nodiscard]] Array corrcoef(const Operand& x, const CorrelationOptions& options = {});
[[nodiscard]] Array corrcoef(const Operand& x, const Operand& y,
                             const CorrelationOptions& options = {});

}  // namespace weir

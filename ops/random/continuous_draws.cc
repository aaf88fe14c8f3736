// Continuous draws that are formulas in uniform, normal and gamma draws.
#include <numbers>

#include "ops/arrays/shapes.h"
#include "ops/random/sampling.h"
#include "ops/trace/compose.h"
#include "weir/elementwise.h"
#include "weir/linalg.h"
#include "weir/manipulation.h"
#include "weir/random.h"
#include "weir/special.h"

namespace weir::random {
namespace {

/// Records formula(), which works in f64, and rounds its result once.
template <class Formula>
Array drawn(const char* name, const Operand& key, DType dtype, const Formula& formula) {
  return ops::call({name, key.site()}, [&] {
    check_floating(dtype);
    return ops::cast(formula(), dtype);
  });
}

Array open_uniform(const Array& key, const Shape& shape) { return open_unit(keys_for(key, shape)); }

/// A standard exponential draw that is never 0.
Array open_exponential(const Array& key, const Shape& shape) {
  return -log(open_uniform(key, shape));
}

}  // namespace

Array laplace(const Operand& key, const Shape& shape, DType dtype) {
  return drawn("laplace", key, dtype, [&] {
    const Array u = 2 * open_uniform(*key, shape) - 1;
    return copysign(log1p(-abs(u)), u);
  });
}

Array logistic(const Operand& key, const Shape& shape, DType dtype) {
  return drawn("logistic", key, dtype, [&] { return logit(open_uniform(*key, shape)); });
}

Array gumbel(const Operand& key, const Shape& shape, DType dtype) {
  return drawn("gumbel", key, dtype, [&] { return -log(open_exponential(*key, shape)); });
}

Array cauchy(const Operand& key, const Shape& shape, DType dtype) {
  return drawn("cauchy", key, dtype,
               [&] { return tan(std::numbers::pi * (open_uniform(*key, shape) - 0.5)); });
}

Array lognormal(const Operand& key, const Operand& sigma, const Shape& shape, DType dtype) {
  return drawn("lognormal", key, dtype, [&] {
    const Array spread = parameter(*sigma, shape_or(shape, {*sigma}));
    return where(spread >= 0, exp(spread * normal(*key, spread.shape())), nan);
  });
}

Array chisquare(const Operand& key, const Operand& df, const Shape& shape, DType dtype) {
  return drawn("chisquare", key, dtype,
               [&] { return 2 * gamma(*key, 0.5 * ops::strong(*df, f64), shape); });
}

Array t(const Operand& key, const Operand& df, const Shape& shape, DType dtype) {
  return drawn("t", key, dtype, [&] {
    const Shape full = shape_or(shape, {*df});
    const Array half = 0.5 * ops::strong(*df, f64);
    const auto [first, second] = random::split<2>(*key);
    const Array log_ratio = log(half) - loggamma(first, half, full);
    return normal(second, full) * exp(0.5 * where(half == ops::infinity, 0, log_ratio));
  });
}

Array weibull_min(const Operand& key, const Operand& scale, const Operand& concentration,
                  const Shape& shape, DType dtype) {
  return drawn("weibull_min", key, dtype, [&] {
    const Shape full = shape_or(shape, {*scale, *concentration});
    const Array size = parameter(*scale, full);
    const Array power = parameter(*concentration, full);
    return where((size >= 0) & (power > 0), size * exp(log(open_exponential(*key, full)) / power),
                 nan);
  });
}

Array pareto(const Operand& key, const Operand& b, const Shape& shape, DType dtype) {
  return drawn("pareto", key, dtype, [&] {
    const Array power = parameter(*b, shape_or(shape, {*b}));
    return where(power > 0, exp(open_exponential(*key, power.shape()) / power), nan);
  });
}

Array rayleigh(const Operand& key, const Operand& scale, const Shape& shape, DType dtype) {
  return drawn("rayleigh", key, dtype, [&] {
    const Array size = parameter(*scale, shape_or(shape, {*scale}));
    return where(size >= 0, size * sqrt(2 * open_exponential(*key, size.shape())), nan);
  });
}

/// Gamma draws divided by their sum. In logarithms, tiny concentrations do not underflow.
Array dirichlet(const Operand& key, const Operand& alpha, const Shape& shape, DType dtype) {
  return drawn("dirichlet", key, dtype, [&] {
    if (alpha->ndim() == 0) core::fail<ShapeError>("alpha needs an axis, but is a scalar.");
    const Shape full =
        shape.empty() ? alpha->shape() : ops::joined_shapes({shape, {alpha->shape()[-1]}});
    return softmax(loggamma(*key, *alpha, full));
  });
}

Array multivariate_normal(const Operand& key, const Operand& mean, const Operand& cov,
                          const Shape& shape, DType dtype) {
  return drawn("multivariate_normal", key, dtype, [&] {
    if (mean->ndim() == 0 || cov->ndim() < 2 || cov->shape()[-1] != mean->shape()[-1] ||
        cov->shape()[-2] != mean->shape()[-1]) {
      core::fail<ShapeError>("the mean is ", ops::type_of(*mean), " and the covariance is ",
                             ops::type_of(*cov), ". They must be [..., n] and [..., n, n].");
    }
    const Shape own = ops::broadcast_shapes(mean->shape(), ops::without_last(cov->shape()));
    const Shape full = shape.empty() ? own : ops::joined_shapes({shape, {own[-1]}});
    const Array rows = expand_dims(normal(*key, full), -2);
    const Array spread = matmul(rows, matrix_transpose(cholesky(ops::strong(*cov, f64))));
    return ops::broadcast(ops::strong(*mean, f64) + squeeze(spread, -2), full);
  });
}

}  // namespace weir::random

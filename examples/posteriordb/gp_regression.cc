// Regression with a Gaussian process, whose latent function is integrated out.
#include "example.h"

namespace {

st::Distribution process(const Array& x, const Array& rho, const Array& alpha, const Array& sigma) {
  const Array distances = (x[{w::all, w::newaxis}] - x) / rho;
  const Array covariance = square(alpha) * exp(-0.5 * square(distances)) + sigma * w::eye(x.size());
  return st::multivariate_normal(zeros_like(x), covariance);
}

void model(st::Model& m, const st::Values& data) {
  const Array rho = m.parameter("rho", st::gamma(25, 4));
  const Array alpha = m.parameter("alpha", st::half_normal(2));
  const Array sigma = m.parameter("sigma", st::half_normal(1));
  m.observe("y", process(data["x"], rho, alpha, sigma), data["y"]);
}

st::Values simulate(const Array& key) {
  const Array x = w::linspace(-10.0, 10.0, 11);
  return {{"x", x}, {"y", process(x, 5.5, 3.0, 2.0).sample(key)}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

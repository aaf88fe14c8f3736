// Counts whose log mean is a Gaussian process, in the non-centred form.
#include "example.h"

namespace {

Array process(const Array& x, const Array& rho, const Array& alpha, const Array& z) {
  const Array distances = (x[{w::all, w::newaxis}] - x) / rho;
  const Array covariance = square(alpha) * exp(-0.5 * square(distances)) + 1e-10 * w::eye(x.size());
  return matmul(cholesky(covariance), z);
}

void model(st::Model& m, const st::Values& data) {
  const Array rho = m.parameter("rho", st::gamma(25, 4));
  const Array alpha = m.parameter("alpha", st::half_normal(2));
  const Array z = m.parameter("z", st::normal(0, 1), data["x"].shape());
  const Array f = m.derived("f", process(data["x"], rho, alpha, z));
  m.observe("k", st::poisson_log(f), data["k"]);
}

st::Values simulate(const Array& key) {
  const auto [of_process, of_counts] = w::random::split(key);
  const Array x = w::linspace(-10.0, 10.0, 11);
  const Array f = process(x, 5.5, 2.0, w::random::normal(of_process, x.shape()));
  return {{"x", x}, {"k", st::poisson_log(f).sample(of_counts)}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

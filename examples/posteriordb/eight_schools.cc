// The effects of coaching in eight schools (Rubin, 1981), in the non-centred form.
#include "example.h"

namespace {

void model(st::Model& m, const st::Values& data) {
  const Array mu = m.parameter("mu", st::normal(0, 5));
  const Array tau = m.parameter("tau", st::half_cauchy(5));
  const Array z = m.parameter("z", st::normal(0, 1), data["y"].shape());
  const Array theta = m.derived("theta", mu + tau * z);
  m.observe("y", st::normal(theta, data["sigma"]), data["y"]);
}

st::Values simulate(const Array& key) {
  const Array sigma = w::linspace(9.0, 18.0, 8);
  return {{"y", st::normal(4, hypot(sigma, 3)).sample(key)}, {"sigma", sigma}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

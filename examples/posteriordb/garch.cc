// GARCH(1, 1): a series whose variance follows its own last value and the last shock.
#include "example.h"

namespace {

struct Garch {
  Array mu, alpha0, alpha1, beta1;

  Array next_variance(const Array& variance, const Array& y) const {
    return alpha0 + alpha1 * square(y - mu) + beta1 * variance;
  }
};

void model(st::Model& m, const st::Values& data) {
  Garch p;
  p.mu = m.parameter("mu", st::flat(st::Support::real()));
  p.alpha0 = m.parameter("alpha0", st::flat(st::Support::positive()));
  p.alpha1 = m.parameter("alpha1", st::flat(st::Support::interval(0, 1)));
  p.beta1 = m.parameter("beta1", st::flat(st::Support::interval(0, 1 - p.alpha1)));
  const auto step = [&](const Array& variance, const Array& y) {
    return std::pair(p.next_variance(variance, y), variance);
  };
  const Array variances = w::scan(step, square(data["sigma1"]), data["y"]).second;
  m.observe("y", st::normal(p.mu, sqrt(variances)), data["y"]);
}

st::Values simulate(const Array& key) {
  const Garch truth{5.0, 1.5, 0.5, 0.3};
  const auto step = [&](const Array& variance, const Array& shock) {
    const Array y = truth.mu + sqrt(variance) * shock;
    return std::pair(truth.next_variance(variance, y), y);
  };
  return {{"y", w::scan(step, Array(0.25), w::random::normal(key, {200})).second}, {"sigma1", 0.5}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

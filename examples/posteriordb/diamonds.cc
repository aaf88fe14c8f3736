// A regression of the log prices of diamonds on 24 strongly correlated predictors.
#include "example.h"

namespace {

void model(st::Model& m, const st::Values& data) {
  const Array centred = data["X"] - mean(data["X"], 0);
  const Array b = m.parameter("b", st::normal(0, 1), {centred.shape()[1]});
  const Array intercept = m.parameter("Intercept", st::student_t(3, 8, 10));
  const Array sigma = m.parameter("sigma", st::student_t(3, 0, 10), st::Support::positive());
  m.observe("Y", st::normal(intercept + matmul(centred, b), sigma), data["Y"]);
}

st::Values simulate(const Array& key) {
  const auto [of_predictors, of_noise] = w::random::split(key);
  const Array x = cumsum(w::random::normal(of_predictors, {500, 24}), 1);
  return {{"X", x}, {"Y", st::normal(8 + 0.1 * x[{w::all, 5}], 0.12).sample(of_noise)}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

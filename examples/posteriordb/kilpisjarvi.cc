// A linear trend in summer temperatures. The years are not centred, so the intercept and the slope
// are almost perfectly correlated.
#include "example.h"

namespace {

void model(st::Model& m, const st::Values& data) {
  const Array alpha = m.parameter("alpha", st::normal(9.31290322580645, 100));
  const Array beta = m.parameter("beta", st::normal(0, 1.0 / 30));
  const Array sigma = m.parameter("sigma", st::flat(st::Support::positive()));
  m.observe("y", st::normal(alpha + beta * data["x"], sigma), data["y"]);
}

st::Values simulate(const Array& key) {
  const Array x = w::arange(3952.0, 4014.0);
  return {{"x", x}, {"y", st::normal(0.02 * x - 70, 1.1).sample(key)}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

// Hares and lynxes that follow the Lotka-Volterra equations, counted with log-normal errors.
#include <cmath>

#include "example.h"

namespace {

/// The two populations at time 0 and at each of `times`.
Array populations(const Array& theta, const Array& first, const Array& times) {
  const auto rate = [&](const Array& z, const Array& /*t*/) {
    return w::stack({theta[0] - theta[1] * z[1], theta[3] * z[0] - theta[2]}) * z;
  };
  return w::odeint(rate, first, w::concatenate({w::zeros({1}), times}),
                   {.method = w::OdeMethod::rk4, .substeps = 4});
}

void model(st::Model& m, const st::Values& data) {
  const auto prior = st::normal(w::array({1.0, 0.05, 1.0, 0.05}), w::array({0.5, 0.05, 0.5, 0.05}));
  const Array theta = m.parameter("theta", prior, st::Support::positive());
  const Array z_init = m.parameter("z_init", st::log_normal(std::log(10), 1), {2});
  const Array sigma = m.parameter("sigma", st::log_normal(-1, 1), {2});
  const Array log_z = log(populations(theta, z_init, data["ts"]));
  m.observe("y_init", st::log_normal(log_z[0], sigma), data["y_init"]);
  m.observe("y", st::log_normal(log_z[w::Slice{1}], sigma), data["y"]);
}

st::Values simulate(const Array& key) {
  const Array times = w::arange(1.0, 21.0);
  const Array z = populations(w::array({0.55, 0.028, 0.8, 0.024}), w::array({34.0, 6.0}), times);
  const Array y = st::log_normal(log(z), 0.25).sample(key);
  return {{"ts", times}, {"y_init", y[0]}, {"y", y[w::Slice{1}]}};
}

}  // namespace

int main(int argc, char** argv) {
  // From a random start, a chain may settle on cycles of the wrong period.
  const st::Values start{{"theta", w::array({0.6, 0.03, 0.8, 0.03})},
                         {"z_init", w::array({30.0, 5.0})},
                         {"sigma", 0.5}};
  return run({model, simulate, start}, argc, argv);
}

// A hidden Markov model of two states, which the forward algorithm sums out.
#include "example.h"

namespace {

void model(st::Model& m, const st::Values& data) {
  const Array theta1 = m.parameter("theta1", st::dirichlet(w::ones({2})));
  const Array theta2 = m.parameter("theta2", st::dirichlet(w::ones({2})));
  const Array mu = m.parameter("mu", st::normal(w::array({3.0, 10.0}), 1), st::Support::ordered(0));
  const Array moves = log(w::stack({theta1, theta2}));
  const Array emissions = st::normal(mu, 1).log_prob(data["y"][{w::all, w::newaxis}]);
  const auto step = [&](const Array& belief, const Array& emission) {
    return std::pair(logsumexp(belief[{w::all, w::newaxis}] + moves, 0) + emission, w::none);
  };
  m.factor("y", logsumexp(w::scan(step, emissions[0], emissions[w::Slice{1}]).first));
}

st::Values simulate(const Array& key) {
  const auto [of_states, of_noise] = w::random::split(key);
  const auto step = [](const Array& high, const Array& die) {
    const Array next = die < where(high, 0.9, 0.3);
    return std::pair(next, where(next, 9.0, 3.0));
  };
  const Array means = w::scan(step, Array(true), w::random::uniform(of_states, {100})).second;
  return {{"y", st::normal(means, 1).sample(of_noise)}};
}

}  // namespace

int main(int argc, char** argv) { return run({model, simulate}, argc, argv); }

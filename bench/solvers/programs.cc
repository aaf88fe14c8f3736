// The weir side of the solvers' benchmarks, with the suite's command line. runner.py runs it.
#include <Eigen/SparseCore>
#include <span>
#include <string_view>

#include "bench/solvers/problems.h"
#include "bench/suite/harness.h"

namespace suite {
namespace {

/// The solution of a problem, or the gradient of its loss. A batch has a row of parameters for each
/// system.
Out ode(const In& in) {
  const problems::Rate rate = problems::rates.at(in.text("problem"));
  const w::OdeOptions options{
      .method = in.n("is_stiff") != 0 ? w::OdeMethod::stiff : w::OdeMethod::dormand_prince,
      .rtol = in.number("rtol"),
      .atol = in.number("atol"),
      .max_steps = in.n("max_steps")};
  const auto solution = [&](const Array& p) {
    return w::odeint([&](const Array& y, const Array& t) { return rate(y, t, p); }, in("start"),
                     in("times"), options);
  };
  const auto loss = [&](const Array& p) { return problems::loss(solution(p), in("scales")); };
  const auto one = [&](const Array& p) {
    return in.n("is_gradient") != 0 ? w::grad(loss)(p) : solution(p);
  };
  return {in.n("is_batch") != 0 ? w::vmap(one)(in("parameters")) : one(in("parameters"))};
}

Out sparse_product(const In& in) {
  const Int size = in("x").shape()[0];
  const w::SparseMatrix a{in("starts"), in("columns"), in("values"), {size, size}};
  return {w::matmul(a, in("x"))};
}

/// Solves -div(k grad u) = 1 between walls, and takes a gradient in the logarithm of k on each
/// edge.
Out poisson(const In& in) {
  const auto loss = [](const Array& log_k) {
    const Array k = w::exp(log_k), b = w::ones({k.shape()[1] - 1, k.shape()[2] - 1});
    const auto apply = [&](const Array& u) {
      const Array across = k[{0, all, Slice{1}}] * w::diff(w::pad(u, {{1, 1}, {0, 0}}), 0);
      const Array along = k[{1, Slice{1}, all}] * w::diff(w::pad(u, {{0, 0}, {1, 1}}), 1);
      return -w::diff(across, 0) - w::diff(along, 1);
    };
    return w::mean(w::square(w::cg(apply, b, w::multigrid(apply, b), {.rtol = 1e-8})));
  };
  const auto [value, gradient] = w::value_and_grad(loss)(in("log_k"));
  return {value, gradient};
}

/// Prints the median time of sparse_product by Eigen.
void time_eigen(const std::string& path) {
  const Named in = w::load_npz(path);
  const auto starts = in.at("starts").to_vector<int>(), columns = in.at("columns").to_vector<int>();
  const auto values = in.at("values").to_vector<double>(), given = in.at("x").to_vector<double>();
  const Int size = std::ssize(given);
  const Eigen::SparseMatrix<double, Eigen::RowMajor> a =
      Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>>(
          size, size, std::ssize(values), starts.data(), columns.data(), values.data());
  const Eigen::VectorXd x = Eigen::Map<const Eigen::VectorXd>(given.data(), size);
  Eigen::VectorXd y(size);
  std::vector<double> times;
  for (double spent = 0; spent < 300;) {
    const auto start = std::chrono::steady_clock::now();
    y.noalias() = a * x;
    spent += times.emplace_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  }
  std::ranges::sort(times);
  std::cout << R"({"warm_ms": )" << times[times.size() / 2] << R"(, "sum": )" << y.sum() << "}\n";
}

}  // namespace
}  // namespace suite

int main(int argc, char** argv) try {
  const std::span words(argv, static_cast<std::size_t>(argc));
  if (argc > 2 && std::string_view(words[1]) == "eigen") {
    suite::time_eigen(words[2]);
    return 0;
  }
  return suite::run(
      {{"ode", suite::ode}, {"sparse_product", suite::sparse_product}, {"poisson", suite::poisson}},
      argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// Complex numbers: what the table of operations does not show.
#include <cmath>
#include <complex>
#include <functional>
#include <numbers>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

using namespace std::complex_literals;
using Complex = std::complex<double>;
using Long = std::complex<long double>;

Array complex_noise(std::uint64_t seed, const Shape& shape) {
  return make_complex(noise(seed, shape), noise(seed + 1000, shape));
}

TEST(ComplexNumbers, AreWeakLikeOtherNumbers) {
  EXPECT_EQ((ones({2}, f32) * 1i).dtype(), c64);
  EXPECT_EQ((ones({2}, i32) * 1if).dtype(), c128);
  EXPECT_EQ((ones({2}, c64) * 0.1).dtype(), c64);
  EXPECT_EQ((ones({2}, c64) * exp(Array(1i))).dtype(), c64);
  EXPECT_EQ((ones({2}, c64) + ones({2})).dtype(), c128);
  const auto rotate = jit([](const Array& x, const Array& by) { return x * by; });
  for (const Complex by : {2.0 + 1i, 2.0 - 3i}) {
    EXPECT_EQ((array({1.0 + 1i}) * by).item<Complex>(), (1.0 + 1i) * by);
    EXPECT_EQ(rotate(array({1.0 + 1i}), by).item<Complex>(), (1.0 + 1i) * by);
    EXPECT_EQ(
        jit([](const Array& x, auto fixed) { return x + fixed; })(ones({}), by).item<Complex>(),
        1.0 + by);
  }
}

TEST(ComplexNumbers, NeverLoseTheirImaginaryPartSilently) {
  const Array z = array({1i, 0i});
  const std::vector<std::function<void()>> uses = {
      [&] { (void)astype(z, f64); },
      [&] { (void)z.to_vector<double>(); },
      [&] { (void)to(z, cpu(), f32); },
      [&] { (void)array({1i}, f64); },
      [&] { (void)update(zeros({2}), 0, 1i); },
      [&] { (void)full({2}, 1i, f64); },
      [&] { (void)(z < 1); },
      [&] { (void)random::poisson(random::key(0), z); }};
  for (const auto& use : uses) EXPECT_THROW(use(), TypeError) << &use - uses.data();
  EXPECT_THAT(z.to_vector<bool>(), ElementsAre(true, false));
  EXPECT_THAT(ones({1}).to_vector<std::complex<float>>(), ElementsAre(1.0F));
}

struct Elementary {
  const char* name;
  Array (*ours)(const Operand&);
  Long (*exact)(const Long&);
};

/// The points lie on both sides of each branch cut, near each branch point, and far out.
TEST(ComplexFunctions, AgreeWithTheStandardLibraryOnBranchCutsAndInTheTails) {
  const std::vector<Elementary> functions = {
      {"sqrt", sqrt, std::sqrt},    {"exp", exp, std::exp},       {"log", log, std::log},
      {"log10", log10, std::log10}, {"sin", sin, std::sin},       {"cos", cos, std::cos},
      {"tan", tan, std::tan},       {"sinh", sinh, std::sinh},    {"cosh", cosh, std::cosh},
      {"tanh", tanh, std::tanh},    {"asin", asin, std::asin},    {"acos", acos, std::acos},
      {"atan", atan, std::atan},    {"asinh", asinh, std::asinh}, {"acosh", acosh, std::acosh},
      {"atanh", atanh, std::atanh}};
  std::vector<double> sizes;
  for (const double size :
       {0.0, 1e-300, 1e-9, 0.3, 1 - 1e-12, 1.0, 1 + 1e-9, 2.5, 40.0, 600.0, 1e30, 1e300})
    sizes.insert(sizes.end(), {size, -size});
  std::vector<Complex> points;
  for (const double x : sizes) {
    for (const double y : sizes) points.emplace_back(x, y);
  }
  for (const auto& [name, ours, exact] : functions) {
    const std::vector<Complex> found = ours(array(points)).to_vector<Complex>();
    for (std::size_t i = 0; i < points.size(); ++i) {
      const Complex wanted(exact(Long(points[i])));
      if (!std::isfinite(std::abs(wanted))) {
        ASSERT_FALSE(std::isfinite(std::abs(found[i]))) << name << points[i];
      } else {
        ASSERT_LE(std::abs(found[i] - wanted), 2e-15 * std::abs(wanted))
            << name << points[i] << found[i] << wanted;
      }
    }
  }
}

TEST(ComplexFunctions, TakeNumpysSideOfTheCutAfterRealArithmetic) {
  const Array z = array({4.0 + 0i});
  EXPECT_EQ(sqrt(0 - z).item<Complex>(), 2i);
  EXPECT_EQ(sqrt(-1 * z).item<Complex>(), 2i);
  EXPECT_EQ(sqrt(-z).item<Complex>(), -2i);
  EXPECT_EQ((array({1e300 + 1e300i}) / (2e300 + 2e300i)).item<Complex>(), 0.5);
  EXPECT_EQ(pow(zeros({}, c128), 2.5).item<Complex>(), 0.0);
}

TEST(ComplexGradients, PointUphill) {
  const Array z = array({3.0 - 4i, 0i});
  const Array slope = grad([](const Array& x) { return sum(square(abs(x))); })(z);
  EXPECT_THAT(slope.to_vector<Complex>(), ElementsAre(6.0 - 8i, 0i));
  // For a holomorphic f, a tangent is multiplied by f', and a cotangent by its conjugate.
  const auto f = [](const Array& x) { return x * x; };
  EXPECT_EQ(jvp(f, z[0], Array(1i)).second.item<Complex>(), (6.0 - 8i) * 1i);
  EXPECT_EQ(vjp(f, z[0]).second(Array(1i)).item<Complex>(), (6.0 + 8i) * 1i);
  EXPECT_THAT(message_of<ShapeError>([&] { return grad(f)(z[0]); }), HasSubstr("real part"));
  const auto guarded = [](const Array& x) { return sum(real(where(x == 0, 0, 1 / x))); };
  EXPECT_EQ(grad(guarded)(z)[1].item<Complex>(), 0.0);
}

TEST(ComplexArithmetic, FusesAndTilesLikeRealArithmetic) {
  const auto f = jit([](const Array& a, const Array& b) { return exp(a * conj(b)) / (b + 2); });
  const Spec vector{{1 << 20}, c128};
  EXPECT_EQ(f.plan(vector, vector).kernel_count(), 1);
  EXPECT_EQ(f.plan(vector, vector).temporary_bytes(), 0);
  const auto field = [](const Array& x) { return sum(square(abs(sum(exp(1i * outer(x, x)), 1)))); };
  EXPECT_LT(jit(grad(field)).plan(Spec{{20'000}}).peak_bytes(), 4 * MiB);
  const auto hoard =
      jit([](const Array& x) { return fft(outer(x, x * 1i), {.axis = 0}); }, {.memory_limit = MiB});
  EXPECT_THAT(message_of<OutOfMemory>([&] { return hoard.plan(Spec{{2000}}); }),
              AllOf(HasSubstr("complex_test.cc"), HasSubstr("f64[2000,2000,2]")));
}

TEST(ComplexArrays, AreUpdatedInPlace) {
  Array z = complex_noise(0, {100'000});
  EXPECT_LT(elements_during([&] { z = update(std::move(z), 7, 2i); }), 10);
  EXPECT_LT(rise_during([&] { z = update_add(std::move(z), 7, 1); }), KiB);
  EXPECT_EQ(z[7].item<Complex>(), 1.0 + 2i);
}

TEST(ComplexArrays, ShareTheHostsMemory) {
  std::vector<Complex> memory{1.0 + 2i, 3.0 + 4i, 5.0 + 6i, 7.0 + 8i};
  Array square_matrix = transpose(borrow(std::span(memory), {2, 2}));
  jit([](const Array& z) { return z * z[{0, 0}]; }).into(square_matrix, square_matrix);
  EXPECT_THAT(memory, ElementsAre(-3.0 + 4i, -5.0 + 10i, -7.0 + 16i, -9.0 + 22i));
  const HostOperation swap_parts("swap", [](const HostCall& call) {
    for (std::size_t i = 0; i < 4; ++i)
      call.output<Complex>(0)[i] = 1i * std::conj(call.input<Complex>(0)[i]);
  });
  Complex seen;
  const Array swapped = jit([&](const Array& z) {
    callback([&](const Array& first) { seen = first.item<Complex>(); }, z[0] + 1);
    return 2 * swap_parts({z + 1}, Spec{{4}, c128});
  })(array(memory));
  EXPECT_EQ(seen, -2.0 + 4i);
  EXPECT_EQ(swapped[3].item<Complex>(), 44.0 - 16i);
}

TEST(ComplexUnknowns, SolveTheSchroedingerEquationAndHermitianSystems) {
  const Array a = complex_noise(1, {4, 4});
  const Array hamiltonian = a + conj(transpose(a));
  const Array start = complex_noise(2, {4});
  const auto evolved = [&](const Array& strength) {
    const auto rate = [&](const Array& psi, const Array&) {
      return -1i * strength * matmul(hamiltonian, psi);
    };
    return real(odeint(rate, start, array({0.0, 1.0}), {.rtol = 1e-10})[{1, 0}]);
  };
  const auto exact = [&](const Array& strength) {
    return real(matmul(expm(-1i * strength * hamiltonian), start)[0]);
  };
  const auto [value, slope] = value_and_grad(evolved)(Array(1.5));
  EXPECT_NEAR(value.item<double>(), exact(1.5).item<double>(), 1e-8);
  EXPECT_NEAR(slope.item<double>(), grad(exact)(Array(1.5)).item<double>(), 1e-7);
  const Array positive = hamiltonian + 9 * eye(4);
  EXPECT_TRUE(allclose(cg([&](const Array& x) { return matmul(positive, x); }, start),
                       solve(positive, start)));
}

}  // namespace
}  // namespace weir::test

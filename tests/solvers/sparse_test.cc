// Sparse matrices, against the dense matrices that they stand for.
#include <complex>
#include <span>

#include "tests/solvers/support.h"

namespace weir::test {
namespace {

/// Random entries, with repeats and with rows that have none.
struct Entries {
  Entries(std::int64_t count, const Shape& size)
      : shape(size),
        rows(random::randint(random::key(1), {count}, 0, size[0])),
        columns(random::randint(random::key(2), {count}, 0, size[1])),
        values(noise(3, {count})) {}

  SparseMatrix matrix(const Array& v) const { return sparse(rows, columns, v, shape); }
  Array dense(const Array& v) const {
    return update_add(zeros(shape, v.dtype()), {rows, columns}, v);
  }

  Shape shape;
  Array rows, columns, values;
};

TEST(Sparse, MultipliesLikeItsDenseForm) {
  for (const Entries& e : {Entries(60, {40, 7}), Entries(300, {9, 9}), Entries(1, {1, 5})}) {
    const Array dense = e.dense(e.values);
    for (const SparseMatrix& a :
         {e.matrix(e.values), jit([&](const Array& v) { return e.matrix(v); })(e.values)}) {
      EXPECT_LT(scaled_error(to_dense(a), dense), 1e-14);
      EXPECT_LT(scaled_error(to_dense(transpose(a)), transpose(dense)), 1e-14);
      EXPECT_THAT(values(diagonal(a)), near(values(diagonal(dense))));
      for (const Array& x : {noise(4, {e.shape[1]}), noise(4, {e.shape[1], 5})})
        EXPECT_LT(scaled_error(matmul(a, x), matmul(dense, x)), 1e-14);
      for (const Array& y : {noise(5, {e.shape[0]}), noise(5, {3, e.shape[0]})})
        EXPECT_LT(scaled_error(matmul(y, a), matmul(y, dense)), 1e-14);
    }
  }
}

TEST(Sparse, SumsRepeatedEntriesIntoOne) {
  const SparseMatrix a =
      sparse(array({2, 0, 2, 0}), array({1, 3, 1, 0}), array({1.0, 2.0, 4.0, 8.0}), {3, 4});
  EXPECT_THAT(values(a.starts), ElementsAre(0, 2, 2, 3));
  EXPECT_THAT(values(a.indices), ElementsAre(0, 3, 1));
  EXPECT_THAT(values(a.values), ElementsAre(8, 2, 5));
  const SparsePattern blocks(array({{0}, {1}}), array({0, 1}), {2, 2});
  EXPECT_THAT(values(to_dense(blocks.assemble(array({1.0, 2.0})))), ElementsAre(1, 2, 1, 2));
}

TEST(Sparse, HasTheDerivativesOfItsDenseForm) {
  const Entries e(30, {6, 5});
  const auto loss = [&](const auto& make) {
    return [&, make](const Array& v) {
      const auto a = make(v);
      const Array y = matmul(a, reshape(sin(v[Slice{0, 10}]), {5, 2}));
      return sum(square(matmul(y[{all, 0}], a))) +
             sum(y * matmul(a, v[Slice{0, 5}])[{all, newaxis}]);
    };
  };
  expect_same_derivatives(loss([&](const Array& v) { return e.matrix(v); }),
                          loss([&](const Array& v) { return e.dense(v); }), e.values, 1e-13);
  const SparseMatrix a = e.matrix(e.values);
  const SparseMatrix slope = grad([](const SparseMatrix& m) { return sum(m(arange(5.0))); })(a);
  EXPECT_EQ(values(slope.values), values(a.indices));
}

TEST(Sparse, TakesABatchAndEveryKindOfNumber) {
  const Entries e(30, {6, 5});
  const auto product = [&](const Array& v, const Array& x) { return e.matrix(v)(x); };
  const auto reference = [&](const Array& v, const Array& x) { return matmul(e.dense(v), x); };
  const Array vs = noise(1, {4, 30}), xs = noise(2, {4, 5});
  EXPECT_LT(scaled_error(vmap(product)(vs, xs), vmap(reference)(vs, xs)), 1e-14);
  for (const DType dtype : {i32, bf16, f32, c64, c128}) {
    const Array v = astype(round(3 * vs[0]), dtype), x = astype(round(3 * xs[0]), dtype);
    EXPECT_EQ(product(v, x).dtype(), dtype);
    EXPECT_EQ(scaled_error(product(v, x), reference(v, x)), 0) << dtype;
  }
  const auto slope = [&](const auto& f) {
    const auto loss = [&](const std::pair<Array, Array>& p) {
      return sum(
          abs(f(p.first, p.second) + f(real(p.first), p.second) + f(p.first, imag(p.second))));
    };
    return ravel(grad(loss)(std::pair(make_complex(vs[0], vs[1]), make_complex(xs[0], xs[1]))));
  };
  EXPECT_LT(scaled_error(slope(product), slope(reference)), 1e-14);
}

TEST(Sparse, ReadsTheHostsArraysInPlace) {
  std::vector<int> starts{0, 1, 3}, columns{1, 1, 0};
  std::vector<double> entries{2, 3, 4};
  const std::size_t before = default_device().memory().in_use;
  const SparseMatrix a = csr(borrow(std::span(starts)), borrow(std::span(columns)),
                             borrow(std::span(entries)), {2, 2});
  EXPECT_EQ(default_device().memory().in_use, before);
  const auto product = jit([&](const Array& x) { return a(x); });
  EXPECT_THAT(values(product(array({1.0, 10.0}))), ElementsAre(20, 34));
  entries[0] = 5;
  EXPECT_THAT(values(product(array({1.0, 10.0}))), ElementsAre(50, 34));
  EXPECT_THAT(values(csc(a.starts, a.indices, a.values, {2, 2})(array({1.0, 10.0}))),
              ElementsAre(40, 35));
  columns[2] = 2;
  EXPECT_THROW((void)product(array({1.0, 10.0})), IndexError);
}

TEST(Sparse, FusesWithTheReadersOfItsProduct) {
  constexpr std::int64_t n = 1'000'000;
  const SparseMatrix a{Spec{{n + 1}, i32}, Spec{{5 * n}, i32}, Spec{{5 * n}}, {n, n}};
  const auto energy =
      jit([](const SparseMatrix& m, const Array& x) { return sum(x * tanh(m(x))); });
  EXPECT_LT(energy.plan(a, Spec{{n}}).peak_bytes(), 1 * MiB);
}

TEST(Sparse, MayBeEmpty) {
  const Array nothing = zeros({0}, i32);
  EXPECT_THAT(values(sparse(nothing, nothing, zeros({0}), {2, 3})(ones({3}))), ElementsAre(0, 0));
  EXPECT_EQ(sparse(nothing, nothing, zeros({0}), {0, 3})(ones({3})).shape(), Shape{0});
  EXPECT_THAT(values(diagonal(sparse(nothing, nothing, zeros({0}), {2, 3}))), ElementsAre(0, 0));
}

TEST(Sparse, RefusesBadEntries) {
  const Array two = array({1.0, 2.0});
  for (const int bad : {-1, 3}) {
    EXPECT_THAT(message_of<IndexError>([&] {
                  return sparse(array({0, bad}), 0, two, {3, 4});
                }),
                AllOf(HasSubstr("sparse_test.cc"),
                      HasSubstr("index " + std::to_string(bad) + " is out of range")));
    EXPECT_THROW((void)jit([&](const Array& c) {
                   return sparse(0, c, two, {4, 3})(ones({3}));
                 })(array({0, bad})),
                 IndexError);
    EXPECT_THROW((void)csr(array({0, 2}), array({0, bad}), two, {1, 3}), IndexError);
  }
  EXPECT_THAT(message_of<CheckError>([&] {
                return csr(array({1, 3}), array({1, 2}), two, {1, 3});
              }),
              HasSubstr("count from 1"));
  EXPECT_THROW((void)csr(array({0, 2, 1}), array({1, 2}), two, {2, 3}), CheckError);
  EXPECT_THROW((void)csr(array({0, 3}), array({1, 2}), two, {1, 3}), CheckError);
  EXPECT_THROW((void)csr(array({0, 2}), array({1, 2}), two, {2, 3}), ShapeError);
  EXPECT_THROW((void)sparse(two, 0, two, {3, 3}), TypeError);
  EXPECT_THROW((void)sparse(0, 0, 1.0, {3}), ShapeError);
  EXPECT_THROW((void)sparse(0, 0, 1.0, {3, 4})(ones({3})), ShapeError);
}

}  // namespace
}  // namespace weir::test

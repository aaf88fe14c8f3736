// Histograms, and the reductions that leave out NaNs.
#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

TEST(Histogram, AgreesWithItsOwnRoundedEdges) {
  for (const DType dtype : {f32, f64}) {
    const BinRange range{-0.3, 1.7};
    const Array edges = histogram(zeros({1}, dtype), 997, {range}).edges;
    const Array last_counts_twice = update(ones({997}), -1, 2);
    EXPECT_EQ(values(histogram(edges, 997, {range}).counts), values(last_counts_twice));
    EXPECT_EQ(values(histogram(edges, edges).counts), values(last_counts_twice));
    EXPECT_EQ(values(histogram(nextafter(edges, -inf), 997, {range}).counts), values(ones({997})));
  }
}

TEST(Histogram, LeavesOutWhatIsOutsideWithItsWeight) {
  const Array x = array({0.2, std::nan(""), 0.7, -inf, 1.0, 1.1});
  const auto loss = [&](const Array& weights) {
    const auto [counts, edges] = histogram(x, 2, {.range = {0, 1}, .weights = weights});
    return sum(square(counts));
  };
  const auto [value, slopes] = value_and_grad(loss)(array({1.0, inf, 2.0, std::nan(""), 3.0, 4.0}));
  EXPECT_EQ(value.item<double>(), 26);
  EXPECT_THAT(values(slopes), ElementsAre(2, 0, 10, 0, 10, 0));
}

TEST(Histogram, CountsComputedValuesWithoutStoringThem) {
  const auto counted = [](const Array& key, std::int64_t n, bool has_range) {
    const Array x = random::normal(key, {n});
    return histogram(x, 1000, {.range = has_range ? BinRange{-9, 9} : BinRange{}, .weights = x * x})
        .counts;
  };
  const auto f = jit(counted, {.memory_limit = 16 * MiB});
  for (const bool has_range : {false, true}) {
    EXPECT_LE(f.plan(random::key(1), std::int64_t{100'000'000}, has_range).peak_bytes(), 16 * MiB);
    EXPECT_NEAR(sum(f(random::key(1), std::int64_t{300'000}, has_range)).item<double>(),
                sum(square(random::normal(random::key(1), {300'000}))).item<double>(), 1e-6);
  }
}

TEST(Histogram, Errors) {
  const auto message = [](const auto& action) { return message_of<Error>(action); };
  const Array x = array({1.0, 2.0});
  EXPECT_THAT(message([] { return histogram(array({1.0, inf})); }), HasSubstr("give a .range"));
  EXPECT_THAT(message([&] { return histogram(x, 0); }), HasSubstr("there are 0 bins"));
  EXPECT_THAT(message([&] { return histogram(x, flip(x)); }), HasSubstr("the edges must increase"));
  EXPECT_THAT(message([&] {
                return histogram(x, x, {.range = {0, 1}});
              }),
              HasSubstr("a range needs a number of bins"));
  EXPECT_THAT(message([&] { return histogram(astype(x, bf16), 1000); }),
              HasSubstr("too narrow for 1000 bins"));
  EXPECT_THAT(message([] {
                return bincount(array({1, -1}));
              }),
              HasSubstr("bincount: a value is negative"));
  EXPECT_THAT(message([&] {
                return digitize(x, array({1, 3, 2}));
              }),
              HasSubstr("increase or decrease"));
  EXPECT_THAT(message([&] { return cov(x, {.aweights = -x}); }),
              HasSubstr(".aweights must not be negative"));
  EXPECT_THAT(message([&] {
                return average(ones({2, 3}), 1, {x});
              }),
              HasSubstr("the weights are f64[2]"));
  EXPECT_THAT(message([&] { return percentile(x, 101); }), HasSubstr("from 0 to 100"));
}

/// Each reduces the rows of a matrix, in the order of ordinary_reductions().
Array reductions_without_nans(const Array& x) {
  return stack({nansum(x, 1), nanprod(x, 1), nanmean(x, 1), nanvar(x, 1), nanstd(x, 1),
                nanmax(x, 1), nanmin(x, 1), nanmedian(x, 1), nanquantile(x, 1, 1),
                nancumsum(x, 1)[{all, -1}]});
}

Array ordinary_reductions(const Array& x) {
  return stack({sum(x, 1), prod(x, 1), mean(x, 1), var(x, 1), stddev(x, 1), max(x, 1), min(x, 1),
                median(x, 1), quantile(x, 1, 1), sum(x, 1)});
}

TEST(NanReductions, DerivativesAreThoseOfTheOtherElements) {
  const Array numbers = array({{0.5, -2.0, 3.0}});
  const Array columns = array({0, 2, 3});
  const Array x = update(full({2, 5}, std::nan("")), {0, columns}, numbers[0]);
  const auto first_row = [](const Array& y) { return reductions_without_nans(y)[{all, 0}]; };
  const Array expected = update(zeros({10, 2, 5}), {all, Slice{0, 1}, columns},
                                jacrev(ordinary_reductions)(numbers)[{all, 0}]);
  EXPECT_THAT(values(first_row(x)), near(values(ordinary_reductions(numbers))));
  EXPECT_THAT(values(jacrev(first_row)(x)), near(values(expected)));
  EXPECT_THAT(values(jacfwd(first_row)(x)), near(values(expected)));
  EXPECT_THAT(values(grad([](const Array& y) { return sum(reductions_without_nans(y)); })(x)),
              near(values(sum(expected, 0))));
}

TEST(NanReductions, OfNothingButNans) {
  const Array x = full({1, 3}, std::nan(""));
  EXPECT_THAT(values(nan_to_num(reductions_without_nans(x), {.nan = 9})),
              ElementsAre(0, 1, 9, 9, 9, 9, 9, 9, 9, 0));
  EXPECT_EQ(nanargmax(x).item<int>(), -1);
  EXPECT_EQ(nanargmin(array({std::nan(""), inf})).item<int>(), 1);
}

TEST(NanReductions, OverflowOnlyIfTheResultDoes) {
  const Array x = array({1e308, std::nan(""), 1e308, -1e308, 1e308});
  EXPECT_DOUBLE_EQ(nanmean(x).item<double>(), 5e307);
  EXPECT_DOUBLE_EQ(nanstd(x).item<double>(), std::sqrt(0.75) * 1e308);
}

}  // namespace
}  // namespace weir::test

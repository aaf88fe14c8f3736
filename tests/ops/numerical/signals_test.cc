// Convolutions in each of the ways that they are computed, and what they cost.
#include <cmath>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

using Operands = std::pair<Array, Array>;

/// A layer with two spatial axes and no padding, as a sum over its taps.
Array layer_by_taps(const Array& x, const Array& w, std::int64_t stride, std::int64_t dilation,
                    std::int64_t groups) {
  const auto window = [&](int axis, std::int64_t tap) {
    return Slice{tap * dilation, x.shape()[axis] - (w.shape()[axis] - 1 - tap) * dilation, stride};
  };
  std::vector<Array> outputs;
  for (std::int64_t g = 0; g < groups; ++g) {
    const Array channels = split(x, groups, 1)[g];
    const Array filters = split(w, groups, 0)[g];
    Array total = 0.0;
    for (std::int64_t i = 0; i < w.shape()[2]; ++i) {
      for (std::int64_t j = 0; j < w.shape()[3]; ++j) {
        total = total + einsum("nchw,oc->nohw", {channels[{all, all, window(2, i), window(3, j)}],
                                                 filters[{all, all, i, j}]});
      }
    }
    outputs.push_back(total);
  }
  return concatenate(outputs, 1);
}

TEST(Conv, ValuesAndGradientsAreThoseOfASumOverTheTaps) {
  struct Layer {
    Shape x, w;
    std::int64_t stride, dilation, groups;
  };
  for (const Layer& layer :
       {Layer{{2, 1, 9, 8}, {1, 1, 3, 2}, 2, 1, 1}, Layer{{2, 3, 14, 15}, {3, 1, 3, 4}, 3, 2, 3},
        Layer{{3, 2, 7, 25}, {2, 2, 2, 11}, 1, 2, 1}, Layer{{5, 6, 22, 23}, {8, 3, 3, 2}, 2, 1, 2},
        Layer{{2, 2, 10, 11}, {4, 2, 9, 8}, 1, 1, 1}}) {
    SCOPED_TRACE(testing::Message() << layer.x << " by " << layer.w);
    const Operands given(noise(1, layer.x), noise(2, layer.w));
    const auto found = [&](const Operands& p) {
      return conv(p.first, p.second,
                  {.strides = layer.stride, .dilation = layer.dilation, .groups = layer.groups});
    };
    const auto expected = [&](const Operands& p) {
      return layer_by_taps(p.first, p.second, layer.stride, layer.dilation, layer.groups);
    };
    const auto slopes = [&](const auto& f) {
      return values(ravel(grad([&](const Operands& p) { return sum(sin(f(p))); })(given)));
    };
    EXPECT_THAT(values(found(given)), near(values(expected(given))));
    EXPECT_THAT(slopes(found), near(slopes(expected), 1e-10));
  }
}

TEST(Conv, PadsAndCrops) {
  const Array x = counting({1, 1, 6});
  const Array box = ones({1, 1, 3});
  EXPECT_THAT(values(conv(x, box, {.strides = 2, .padding = ConvolveMode::same})),
              ElementsAre(3, 9, 9));
  EXPECT_THAT(values(conv(x, box, {.padding = {-2, 1}})), ElementsAre(9, 12, 9));
  EXPECT_EQ(conv(x, ones({2, 1, 8})).shape(), Shape(1, 2, 0));
  EXPECT_EQ(
      conv(ones({1, 1, 5, 5}), ones({1, 1, 2, 2}), {.strides = {1, 2}, .padding = {{1, 1}, {0, 0}}})
          .shape(),
      Shape(1, 1, 6, 2));
}

TEST(Convolve, ANanReachesOnlyTheWindowsThatHoldIt) {
  for (const std::int64_t taps : {3, 20, 101}) {
    const Array x = update(ones({1000}), 500, std::nan(""));
    EXPECT_EQ(count_nonzero(isnan(convolve(x, ones({taps})))).item<int>(), taps);
  }
}

TEST(Convolve, AnElementThatIsNotReadHasNoDerivative) {
  const auto first = [](const Array& x) {
    return convolve(sqrt(x), ones({40}), ConvolveMode::valid)[0];
  };
  const Array slopes = grad(first)(concat({ones({40}), zeros({10})}));
  EXPECT_EQ(values(slopes), values(concat({full({40}, 0.5), zeros({10})})));
}

TEST(Convolve, ABranchThatIsNotSelectedHasNoDerivative) {
  for (const std::int64_t taps : {3, 40}) {
    const auto f = [&](const Array& x) {
      return sum(where(x > 0, convolve(sqrt(x), ones({taps}), ConvolveMode::same), x));
    };
    EXPECT_EQ(values(grad(f)(zeros({50}))), values(ones({50})));
  }
}

TEST(Convolve, GradientsWorkInLoopsAndUnderVmap) {
  const auto smoothed = [](const Operands& p) {
    const auto step = [&](const Array&, const Array& y) {
      return tanh(convolve(y, p.second, ConvolveMode::same));
    };
    return vmap([&](const Array& row) { return fori_loop(0, 3, step, row); })(p.first);
  };
  const GradientCheck result =
      check_grads(smoothed, Operands(noise(1, {2, 50}), noise(2, {35}) / 6), {.order = 2});
  EXPECT_TRUE(result) << result.message;
}

TEST(Convolve, NeverStoresAllTheWindows) {
  const Threads threads(2);
  const auto check_peaks = [](const auto& f, const Spec& x, const Spec& w) {
    SCOPED_TRACE(testing::Message() << x.shape << " by " << w.shape);
    const auto loss = [&](const Operands& p) { return sum(square(f(p.first, p.second))); };
    const std::size_t bytes = Array(x).nbytes();
    EXPECT_LT(jit(f).plan(x, w).temporary_bytes(), 2 * bytes);
    EXPECT_LT(jit(grad(loss)).plan(Operands(x, w)).temporary_bytes(), 5 * bytes);
  };
  const auto plain = [](const Array& x, const Array& w) { return convolve(x, w); };
  for (const std::int64_t taps : {3, 101, 10'000}) check_peaks(plain, {{1'000'000}}, {{taps}});
  check_peaks(plain, {{512, 512}}, {{7, 7}});
  check_peaks([](const Array& x, const Array& w) { return conv(x, w, {.padding = 1}); },
              {{32, 16, 64, 64}, f32}, {{32, 16, 3, 3}, f32});
}

TEST(Convolve, AShortKernelIsTiledAlongItsSignal) {
  const auto energy = [](const Array& rate, const Array& w) {
    return sum(square(convolve(sin(rate * arange(100'000'000)), w)));
  };
  const Threads threads(2);
  EXPECT_LT(jit(energy).plan(Spec{}, Spec{{12}}).peak_bytes(), 8 * MiB);
}

TEST(Signals, Errors) {
  const auto message = [](const auto& action) { return message_of<Error>(action); };
  EXPECT_THAT(message([] {
                return convolve(ones({2, 2}), ones({2}));
              }),
              HasSubstr("the same number of axes"));
  EXPECT_THAT(message([] {
                return correlate(ones({2, 3}), ones({3, 2}));
              }),
              HasSubstr("at least as large as the other"));
  EXPECT_THAT(message([] {
                return conv(ones({1, 4, 5}), ones({2, 3, 1}));
              }),
              HasSubstr("must have the size 4"));
  EXPECT_THAT(message([] {
                return conv(ones({1, 4, 5}), ones({3, 2, 1}), {.groups = 2});
              }),
              HasSubstr("which must divide"));
  EXPECT_THAT(message([] {
                return conv(ones({1, 1, 5}), ones({1, 1, 1}), {.strides = 0});
              }),
              HasSubstr(".strides is [0]"));
  EXPECT_THAT(message([] { return gradient(ones({3, 3})); }), HasSubstr("Call gradient<2>"));
  EXPECT_THAT(message([] { return gradient(ones({2}), {.edge_order = 2}); }),
              HasSubstr("needs at least 3 elements"));
  EXPECT_THAT(message([] { return gradient(ones({3}), ones({4})); }),
              HasSubstr("the 3 coordinates along axis 0"));
}

}  // namespace
}  // namespace weir::test

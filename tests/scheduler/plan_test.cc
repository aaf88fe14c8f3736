// What the scheduler makes of typical programs, mostly from shapes alone, and how it reports that.
#include <nlohmann/json.hpp>

#include "tests/support/helpers.h"

namespace weir::test {
namespace {

class Plans : public testing::Test {
  Threads threads_{2};
};

TEST_F(Plans, FuseMapsWithSeveralResultsAndReductions) {
  const auto f = jit([](const Array& x, const Array& y) {
    const Array z = exp(transpose(x) * y[0]) + 1;
    return std::tuple(z, astype(z, bf16), sum(z * z, 0), max(z));
  });
  const Plan plan = f.plan(Spec{{4, 5}}, Spec{{2, 4}, f32});
  EXPECT_EQ(plan.kernel_count(), 1);
  EXPECT_EQ(plan.temporary_bytes(), 0);
}

TEST_F(Plans, MergeCommonWorkAndDropDeadWork) {
  const auto f = jit([](const Array& x) {
    (void)cumsum(x * 2);
    return cumsum(x * 1) + cumsum(-(-x));
  });
  EXPECT_EQ(f.plan(Spec{{8}}).kernel_count(), 2);
}

TEST_F(Plans, AllocateAndRunNothing) {
  const auto f = jit([](const Array& x) { return sin(x); });
  const auto launches = cpu().counters().launches;
  EXPECT_EQ(rise_during([&] { EXPECT_EQ(f.plan(Spec{{1 << 20, 8}}).peak_bytes(), 64 * MiB); }), 0);
  EXPECT_EQ(cpu().counters().launches, launches);
}

TEST_F(Plans, PairwiseGradientStaysSmallAtAnySize) {
  const auto f = jit(value_and_grad([](const Array& h, const Array& queries, const Array& points) {
    const Array distance2 = sum(square(queries[{all, newaxis}] - points), -1);
    return sum(logsumexp(-distance2 / (2 * h * h), 1));
  }));
  for (const int n : {20'000, 200'000, 20'000'000}) {
    const Spec x{{n, 3}, f32};
    EXPECT_LE(f.plan(0.3, x, x).temporary_bytes(), 4 * MiB) << n;
  }
}

TEST_F(Plans, ALongLogsumexpIsKnownAfterOnePassUnderAGradient) {
  const auto f = jit(value_and_grad([](const Array& p, const Array& data) {
    const Array x = sin(p * data) * tanh(data + p);
    return square(sum(exp(x - logsumexp(x)) * data));
  }));
  // A further pass makes it 2.4.
  EXPECT_LT(f.plan(0.3, Spec{{4'000'000}}).recomputation(), 2);
}

TEST_F(Plans, NetworkGradientStaysSmallAtAnySize) {
  const auto layers = [](const std::vector<Array>& weights, Array x) {
    for (std::size_t i = 0; i + 1 < weights.size(); ++i) x = tanh(matmul(x, weights[i]));
    return square(matmul(x, weights.back()));
  };
  const auto f =
      jit(grad([&](const std::vector<Array>& w, const Array& x) { return mean(layers(w, x)); }));
  const std::vector<Array> weights = {Spec{{16, 192}, f32}, Spec{{192, 192}, f32},
                                      Spec{{192, 192}, f32}, Spec{{192, 1}, f32}};
  for (const Shape& shape : {Shape{65'536, 16}, Shape{655'360, 16}, Shape{4099, 31, 16}}) {
    const Plan plan = f.plan(weights, Spec{shape, f32});
    EXPECT_LE(plan.temporary_bytes(), 8 * MiB) << shape;
    EXPECT_LT(plan.recomputation(), 1.05);
  }
}

TEST_F(Plans, TwoAxesAreCutWhereOneIsNotEnough) {
  const auto f = jit(
      [](const Array& a, const Array& b) {
        return sum(cumsum(sin(a[{all, newaxis, newaxis}] * b), 2));
      },
      {.memory_limit = 16 * KiB});
  const Plan plan = f.plan(Spec{{500}}, Spec{{500, 100}});
  EXPECT_THAT(plan.text(), testing::ContainsRegex("B  loop over 500 .*B    loop over 500 "));
}

TEST_F(Plans, AGatherAndItsTransposeAreTiled) {
  const auto f = jit(grad([](const Array& table, const Array& i) { return sum(sin(table[i])); }));
  EXPECT_LE(f.plan(Spec{{1000, 8}, f32}, Spec{{10'000'000}, i32}).temporary_bytes(), 2 * MiB);
}

TEST_F(Plans, PartsAreComputedStraightIntoAConcatenation) {
  const auto f = jit([](const Array& x) { return concatenate({sin(x), cos(x)}); });
  EXPECT_LE(f.plan(Spec{{10'000'000}}).temporary_bytes(), 2 * MiB);
}

TEST_F(Plans, CheapValuesAreComputedAgainWhereTheyAreRead) {
  const Spec line{{10'000'000}};
  const auto roughness = [](const Array& x) { return sum(square(diff(diff(sin(x))))); };
  EXPECT_LE(jit(roughness).plan(line).temporary_bytes(), 2 * MiB);
  const auto symmetric = [](const Array& x) {
    const Array k = exp(x[{all, newaxis}] - 2 * x);
    return sum(k * transpose(k));
  };
  EXPECT_LE(jit(symmetric).plan(Spec{{20'000}}).temporary_bytes(), 2 * MiB);
  const auto sample = [](const Array& x, const Array& i) {
    return sum(exp(x + arange(x.size()))[i]);
  };
  EXPECT_LE(jit(sample).plan(line, Spec{{1000}, i32}).temporary_bytes(), 2 * MiB);
}

TEST_F(Plans, AStencilsGradientNeedsOnlyItsResult) {
  const auto f = grad([](const Array& x) {
    const Array y = concatenate({x, x[Slice{0, 1}]});
    return sum(square(diff(diff(sin(y)))));
  });
  const Array x = noise(1, {300'001});
  const std::vector<double> expected = values(f(x));
  const Room room(x.nbytes() + 64 * KiB);
  EXPECT_THAT(values(f(x)), near(expected));
}

TEST_F(Plans, RecomputationIsBoundedUnlessAllowed) {
  const auto f = [](Array x) {
    for (int i = 0; i < 40; ++i) x = sin(x / mean(x));
    return sum(x);
  };
  const Spec x{{1'000'000}};
  EXPECT_LT(jit(f).plan(x).recomputation(), 3);
  EXPECT_THAT(message_of<OutOfMemory>([&] { return jit(f, {.memory_limit = 1 * MiB}).plan(x); }),
              HasSubstr("over max_recomputation"));
  EXPECT_GT(jit(f, {.memory_limit = 1 * MiB, .max_recomputation = 30}).plan(x).recomputation(), 10);
}

TEST_F(Plans, AMaximumOfSumsFindsItsOwnElementAtEveryBudget) {
  const auto f = jit(grad([](const Array& w, const Array& x) { return max(sum(sin(x * w), 1)); }));
  const Array x = noise(1, {20'000, 70});
  const Array w = ones({70});
  const std::vector<double> expected = values(f(w, x));
  EXPECT_NE(expected[0], 0);
  const Room room(200 * KiB);
  EXPECT_THAT(values(f(w, x)), near(expected));
  EXPECT_THAT(f.plan(w, x).text(), HasSubstr("compares a value with its own extreme"));
}

TEST_F(Plans, AMaximumOfProductsLosesNoRowInALaterPass) {
  const auto f = grad([](const Array& x, const Array& w) {
    return sum(square(cumsum(max(matmul(x, w), 1)))) / 1e4;
  });
  const Array w = noise(2, {70, 101}, f32);
  for (int rows = 250; rows < 262; ++rows) {
    const Array x = noise(1, {rows, 70}, f32);
    const std::vector<double> expected = values(f(x, w));
    for (const std::size_t spare : {40 * KiB, 64 * KiB, 160 * KiB}) {
      const Room room(x.nbytes() + spare);
      EXPECT_TRUE(testing::Value(values(f(x, w)), near(expected, 1e-3))) << rows << ' ' << spare;
    }
  }
}

TEST_F(Plans, CrossEntropyIsTiledInNumpysSpelling) {
  const auto f = jit(grad([](const Array& w, const Array& x, const Array& labels) {
    const Array logits = matmul(x, w);
    return -mean((logits - logsumexp(logits, 1, keepdims))[{arange(labels.size()), labels}]);
  }));
  for (const int rows : {4001, 1'000'000}) {
    const Plan plan = f.plan(Spec{{70, 301}}, Spec{{rows, 70}}, Spec{{rows}, i32});
    EXPECT_LE(plan.temporary_bytes(), 4 * MiB) << plan;
  }
}

TEST_F(Plans, TheGradientOfAFunctionOfASumTakesOnePass) {
  const auto f =
      jit(grad([](const Array& a, const Array& x) { return sqrt(sum(square(sin(a * x)))); }));
  EXPECT_LT(f.plan(0.5, Spec{{1'000'000}}).recomputation(), 1.01);
}

/// A sort cannot be tiled, so the array that it reads is materialised.
Array stubborn(const Array& x, const std::string& name) { return argsort(named(exp(x), name)); }

TEST_F(Plans, TheTableAddsUpToThePeak) {
  const auto f =
      jit(grad([](const Array& x) { return sum(logsumexp(named(sin(x), "wave") * x, 1)); }));
  const Plan plan = f.plan(Spec{{3000, 700}});
  const auto report = nlohmann::json::parse(plan.json());
  EXPECT_EQ(report["version"], 1);
  EXPECT_EQ(report["peak_bytes"], plan.peak_bytes());
  std::size_t total = 0;
  for (const auto& row : report["at_peak"]) total += row["bytes"].get<std::size_t>();
  EXPECT_EQ(total, plan.peak_bytes());
  for (const auto& step : report["steps"]) EXPECT_LE(step["live_bytes"], plan.peak_bytes());
  EXPECT_THAT(plan.text(), AllOf(HasSubstr("\"wave\", a tile, saved for the gradient"),
                                 HasSubstr("of 3000: axis 0 of argument 1")));
}

TEST_F(Plans, NamesStayText) {
  const std::string name = "</td><script>alert('x')</script>\"&\\\n\xce\xbc";
  const Plan plan = jit(stubborn).plan(Spec{{1 << 20}}, name + "\xff");
  const auto rows = nlohmann::json::parse(plan.json())["at_peak"];
  EXPECT_EQ(rows[1]["name"], name + "\xef\xbf\xbd");
  EXPECT_THAT(plan.html(),
              AllOf(Not(HasSubstr("<script")), HasSubstr("&#60;script&#62;alert(&#39;x&#39;)"),
                    HasSubstr("\xce\xbc")));
  EXPECT_THAT(plan.text(), HasSubstr("\\u000a"));
}

}  // namespace
}  // namespace weir::test

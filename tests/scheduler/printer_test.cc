// WEIR_PRINT_PASSES, and the text of graphs, plans and kernels.
#include <complex>
#include <cstdlib>
#include <regex>

#include "scheduler/pipeline.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

/// What planning prints, without the times and the source lines.
std::string printed(const char* selection, const std::function<void()>& plan) {
  struct Switch {
    explicit Switch(const char* value) { setenv("WEIR_PRINT_PASSES", value, 1); }
    ~Switch() { unsetenv("WEIR_PRINT_PASSES"); }
  } const on(selection);
  release_caches();
  testing::internal::CaptureStderr();
  try {
    plan();
  } catch (...) {
    (void)testing::internal::GetCapturedStderr();
    throw;
  }
  return std::regex_replace(testing::internal::GetCapturedStderr(),
                            std::regex(R"( \([0-9.]+ ms\)|  // [^\n]*)"), "");
}

void plan_column_sums() {
  const auto f = jit([](const Array& x) { return sum(exp(transpose(x)) * 0.1, 1); });
  (void)f.plan(Spec{{4, 3}});
}

TEST(Printer, ShowsAGraph) {
  EXPECT_EQ(printed("simplify", plan_column_sums), R"(== simplify
%0: f64[4,3] = parameter index=0
%1: f64[3,4] = view(%0) at=[i1, i0]
%2: f64[3,4] = exp(%1)
%3: f64[3,4] = literal value=0.1
%4: f64[3,4] = multiply(%2, %3)
%5: f64[3] = reduce(%4) monoid=sum axes=[1]
return %5
)");
}

TEST(Printer, ShowsAPlanWithItsKernels) {
  EXPECT_EQ(printed("result", plan_column_sums), R"(== result
b0: f64[4,3] input
b1: f64[3] result
step 0: kernel [3,4]
  v0: f64 = load b0[i0+3*i1]
  v1: f64 = exp(v0)
  v2: f64 = 0.1
  v3: f64 = multiply(v1, v2)
  b1[i0] = sum v3
)");
}

TEST(Printer, NamesEachPassThatRuns) {
  const auto step = [](const Array&, const Array& x) {
    return imag(exp(x * std::complex(0.0, 1.0))) + roll(x, 1) * mean(x) / matmul(x, x);
  };
  const auto f = jit(grad([&](const Array& x) { return sum(fori_loop(0, 100, step, x)); }),
                     {.memory_limit = 32 * MiB});
  const std::string text = printed("all", [&] { (void)f.plan(Spec{{300'000}}); });
  for (const std::string_view name : scheduler::pass_names()) {
    const bool has_run = text.find("== " + std::string(name)) != std::string::npos;
    const bool is_for_gpus = name == "insert-uploads" || name == "sort-by-positions";
    EXPECT_EQ(has_run, !is_for_gpus) << name;
  }
  EXPECT_THAT(text,
              AllOf(HasSubstr("== pin-messages: no change\n"),
                    HasSubstr("==== a candidate, with tiles of 512 KiB, preferring speed\n")));
}

TEST(Printer, ShowsEveryKindOfStep) {
  const auto f = jit([](const Array& a, const Array& rows) {
    callback([](const Array&) {}, a);
    return update_add(cumsum(cholesky(matmul(a, a)), 1), rows, a[rows]);
  });
  EXPECT_THAT(printed("all",
                      [&] {
                        (void)f.plan(Spec{{5, 5}}, Spec{{2}, i64});
                      }),
              AllOf(HasSubstr("routine=cholesky"), HasSubstr("at=[index0, i1] monoid=sum"),
                    HasSubstr("= matmul(b0[5*i0+i1], b0[5*i0+i1]) shape=[5,5] depth=5"),
                    HasSubstr("= cholesky(b"), HasSubstr("= cumsum(b"), HasSubstr("= host \""),
                    HasSubstr(" sum= v")));
}

TEST(Printer, RefusesAnUnknownName) {
  EXPECT_THAT(message_of<ValueError>([] { return printed("tile,fusion", plan_column_sums); }),
              AllOf(HasSubstr("\"fusion\", which is not a pass"), HasSubstr("tile, fuse, ")));
}

}  // namespace
}  // namespace weir::test

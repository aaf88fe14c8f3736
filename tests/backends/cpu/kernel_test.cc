// Each kind of instruction against the reference evaluator, on each instruction set.
#include <cmath>

#include "backends/cpu/native_code.h"
#include "ops/trace/builders.h"
#include "tests/support/functions.h"
#include "tests/support/helpers.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/samples.h"

namespace weir::test {
namespace {

using core::Fn;

/// Each operand in turn varies along the rows, is uniform along them, and is strided.
void check_pairs(DType dtype, const std::function<Array(const Array&, const Array&)>& f,
                 double relative = 0, double of_largest = 0) {
  const Array row = samples(dtype);
  const Array column = row[{all, newaxis}];
  const Shape square{row.size(), row.size()};
  const Function g = [&](const Arrays& in) { return Arrays{f(in[0], in[1])}; };
  check(g, {row, column}, relative, of_largest);
  check(g, {column, flip(row)}, relative, of_largest);
  check(g, {copy(broadcast_to(row, square)), copy(broadcast_to(column, square))}, relative,
        of_largest);
}

class Kernels : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { use(GetParam()); }
  void TearDown() override { use(0); }
  static void use(std::int64_t targets) {
    hwy::SetSupportedTargetsForTest(targets);
    release_caches();
  }
};

/// Each pair of samples is one step of a loop, which is interpreted and then machine code.
TEST_P(Kernels, ScalarCodeAgreesWithVectors) {
  for (const bool interpreted : {true, false}) {
    cpu_backend::forbid_native_code(interpreted);
    release_caches();
    for (const DType dtype : dtypes) {
      const Array row = samples(dtype);
      const Array a = repeat(row, row.size());
      const Array b = tile(row, {row.size()});
      const auto everything = [&](const Array& x, const Array& y) {
        Arrays results{where(x < y, x, y)};
        for (const DType to : dtypes) results.push_back(astype(x, to));
        for (const Fn fn : numeric_functions(dtype)) {
          results.push_back(info(fn).arity == 1 ? ops::map(fn, {x}) : ops::map(fn, {x, y}));
        }
        if (is_floating(dtype))
          results.push_back(y * y + x + ops::map(Fn::mul_zero_absorbing, {y, x}));
        return results;
      };
      // A loop that may stop early is never vectorised over its steps.
      const auto one_by_one = [&](const Array& stop) {
        const auto step = [&](const Array& i, Arrays all_results) {
          const Arrays results = everything(a[i], b[i]);
          for (std::size_t r = 0; r < results.size(); ++r)
            all_results[r] = update(all_results[r], i, results[r]);
          return all_results;
        };
        return fori_loop(0, stop, step,
                         tree_map([](const Array& x) { return zeros_like(x); }, everything(a, b)));
      };
      const Arrays expected = jit(everything)(a, b);
      const Arrays results = jit(one_by_one)(Array(a.size()));
      for (std::size_t r = 0; r < results.size(); ++r) {
        EXPECT_TRUE(agrees(results[r], tensor_of(expected[r]), 0)) << dtype << ", result " << r;
      }
    }
  }
}

TEST_P(Kernels, ApplyEachFunctionInEachType) {
  for (const DType dtype : dtypes) {
    std::vector<Fn> functions = numeric_functions(dtype);
    functions.push_back(Fn::select);
    for (const Fn fn : functions) {
      const bool exact = info(fn).cost <= info(Fn::sqrt).cost;
      SCOPED_TRACE(testing::Message() << info(fn).name << " in " << dtype);
      const auto f = [&](const Array& a, const Array& b) {
        if (fn == Fn::select) return ops::map(fn, {a < b, a, b});
        return info(fn).arity == 1 ? ops::map(fn, {a}) : ops::map(fn, {a, b});
      };
      check_pairs(dtype, f, exact ? 0 : (size_of(dtype) == 2 ? 1 : 4) * epsilon(dtype));
    }
  }
}

TEST_P(Kernels, ConvertBetweenAllTypes) {
  for (const DType from : dtypes) {
    for (const DType to : dtypes) {
      SCOPED_TRACE(testing::Message() << from << " to " << to);
      check_pairs(from, [&](const Array& a, const Array& b) {
        return where(b > 0, astype(a, to), astype(b, to));
      });
      const Array x = samples(from);
      const auto f = [&](const Arrays& in) { return Arrays{astype(in[0], to)}; };
      EXPECT_TRUE(
          agrees(array(MemoryView{core::data(x), from, x.shape()}, to), evaluate(f, {x})[0], 0));
    }
  }
}

TEST_P(Kernels, KeepBothRoundingsOfAPair) {
  const std::array pairable = {Fn::add, Fn::subtract, Fn::multiply, Fn::mul_zero_absorbing};
  for (const DType dtype : {f32, f64, bf16}) {
    for (const Fn outer : pairable) {
      for (const Fn inner : pairable) {
        SCOPED_TRACE(testing::Message() << info(outer).name << " of " << info(inner).name << dtype);
        check_pairs(dtype, [&](const Array& a, const Array& b) {
          return stack({ops::map(outer, {ops::map(inner, {a, b}), a}),
                        ops::map(outer, {b, ops::map(inner, {b, a * 0.3})})});
        });
      }
    }
  }
}

TEST_P(Kernels, ReduceAlongAnyAxes) {
  for (const DType dtype : dtypes) {
    for (const Shape& shape : {Shape{3, 5, 2}, Shape{2, 37, 1100}}) {
      SCOPED_TRACE(testing::Message() << dtype << shape);
      const Array x = astype(noise(1, shape) * (is_floating(dtype) ? 3 : 200), dtype);
      const auto f = [](const Arrays& in) {
        Arrays out;
        for (const Axes& axes : {Axes(), Axes(1), Axes(-1), Axes(0, 2)}) {
          for (const auto reduce : {sum, mean, max, min, logsumexp})
            out.push_back(reduce(in[0], axes, KeepDims::no));
        }
        if (in[0].dtype() != boolean) out.push_back(sum(in[0] * flip(in[0]), -1));
        return out;
      };
      const double tolerance = is_floating(dtype) && dtype != f64 ? 2 * epsilon(dtype) : 1e-13;
      check(f, {x}, tolerance, 1e-13);
    }
  }
}

TEST_P(Kernels, ReduceInfinitiesAndNan) {
  for (const DType dtype : {f32, f64}) {
    for (const double first : {-inf, inf, std::nan(""), 700.0}) {
      for (const double last : {-inf, inf, std::nan(""), -700.0}) {
        const Array x =
            update(update(full({3, 1501}, -inf, dtype), {all, 0}, first), {0, -1}, last);
        const auto f = [](const Arrays& in) {
          return Arrays{logsumexp(in[0], 1), logsumexp(in[0], 0), max(in[0], 1), min(in[0], 1),
                        sum(in[0])};
        };
        check(f, {x}, 4 * epsilon(dtype));
      }
    }
  }
}

TEST_P(Kernels, GatherScatterAndAccumulate) {
  for (const DType dtype : dtypes) {
    SCOPED_TRACE(dtype);
    const Array table = astype(floor(noise(2, {9, 21}) * 4), dtype);
    const Array rows = astype(floor(noise(3, {35}) * 9), i32);
    const auto f = [](const Arrays& in) {
      const Array& x = in[0];
      const Array picked = x[in[1]];
      Arrays out{picked,
                 x[{in[1], in[1]}],
                 x[{all, in[2]}],
                 x[in[2]],
                 update(x, in[1], flip(picked)),
                 update(x, {in[2], Slice{1, none, 2}}, x[{0, Slice{0, 10}}]),
                 cumsum(x, 0),
                 cumsum(x)};
      if (x.dtype() == boolean) return out;
      out.push_back(update_add(x, in[1], picked));
      out.push_back(update_add(x, {in[1], 3}, x[{in[1], 0}]));
      out.push_back(update_add(x, in[2], x[0]));
      out.push_back(matmul(x, transpose(x)));
      return out;
    };
    check(f, {table, rows, Array(-2)});
  }
}

TEST_P(Kernels, DrawRandomBits) {
  const auto f = [](const Arrays& in) {
    const auto draw = [](const Array& key) { return random::uniform(key, {3}, f32); };
    return Arrays{random::split(in[0], 37), random::uniform(in[0], {5, 41}),
                  vmap(draw)(random::split(in[0], 50))};
  };
  check(f, {random::key(0xfedcba9876543210)});
}

INSTANTIATE_TEST_SUITE_P(On, Kernels, testing::ValuesIn(instruction_sets()),
                         name_of_instruction_set);

}  // namespace
}  // namespace weir::test

// Each kind of kernel that the CUDA backend generates, against the reference evaluator or the CPU.
#include "ops/trace/builders.h"
#include "tests/backends/cuda/against_cpu.h"
#include "tests/support/functions.h"
#include "tests/support/samples.h"

namespace weir::test {
namespace {

using core::Fn;

Array positions(std::uint64_t seed, const Shape& shape, std::int64_t size) {
  return random::randint(random::key(seed), shape, 0, size);
}

TEST(GpuKernels, ApplyEachFunctionInEachType) {
  for (const DType dtype : dtypes) {
    const std::vector<Fn> functions = numeric_functions(dtype);
    const Function f = [&](const Arrays& in) {
      Arrays out;
      for (const Fn fn : functions) {
        out.push_back(info(fn).arity == 1 ? ops::map(fn, {in[0]})
                                          : ops::map(fn, {in[0], in[0][{all, newaxis}]}));
      }
      for (const DType other : dtypes) out.push_back(astype(in[0], other));
      return out;
    };
    const Arrays arguments{samples(dtype)};
    const std::vector<Tensor> expected = evaluate(f, arguments);
    const Arrays results = jit(f)(arguments);
    for (std::size_t r = 0; r < results.size(); ++r) {
      const bool exact = r >= functions.size() || info(functions[r]).cost <= info(Fn::sqrt).cost;
      // CUDA's own functions are within 8 units of the last place.
      EXPECT_TRUE(agrees(results[r], expected[r],
                         exact ? 0 : (size_of(dtype) == 2 ? 1 : 8) * epsilon(dtype)))
          << (r < functions.size() ? info(functions[r]).name : "a conversion") << " in " << dtype;
    }
  }
}

TEST(GpuKernels, ReduceAlongAnyAxesInAnyScope) {
  const auto f = [](const Arrays& in) {
    Arrays out;
    for (const Axes& axes : {Axes(), Axes(0), Axes(1), Axes(-1), Axes(0, 2)}) {
      for (const auto reduce : {sum, max}) out.push_back(reduce(in[0], axes, KeepDims::no));
      if (is_floating(in[0].dtype())) out.push_back(logsumexp(in[0], axes));
    }
    out.push_back(in[0] + in[0]);
    return out;
  };
  for (const Shape& shape :
       {Shape{3, 5, 2}, Shape{7, 9, 33}, Shape{2, 9, 1100}, Shape{5000, 2, 3}}) {
    for (const DType dtype : {f64, bf16, i8}) {
      SCOPED_TRACE(testing::Message() << dtype << shape);
      check(f, {astype(noise(1, shape) * 100, dtype)}, dtype == bf16 ? 2 * epsilon(bf16) : 1e-13,
            1e-13);
    }
  }
}

// With its own defaults, NVRTC before 13.2 adds a buffer's offset twice in these unrolled loops.
TEST(GpuKernels, StoreInPlaceInAnUnrolledReduction) {
  const auto model = [](const Array& x) {
    const Array running = cumsum(x, 1);
    const Array raised = running + sin(x) * x;
    return logsumexp(tanh(running - max(raised, 0)));
  };
  for (const bool sorts : {false, true}) {
    const auto f = [&](const Arrays& in) {
      const auto [value, slope] = value_and_grad(model)(in[0]);
      return Arrays{sorts ? sort(slope, 0) + value : slope * value};
    };
    check_against_cpu(f, {random::uniform(random::key(1), {64, 101})});
  }
}

TEST(GpuKernels, ReduceInfinitiesAndNan) {
  const auto f = [](const Arrays& in) {
    return Arrays{logsumexp(in[0], 1), logsumexp(in[0], 0), max(in[0], 1), min(in[0], 1),
                  sum(in[0])};
  };
  for (const double first : {-inf, inf, std::nan(""), 700.0}) {
    for (const double last : {-inf, inf, -700.0}) {
      check(f, {update(update(full({3, 4501}, -inf), {all, 0}, first), {0, -1}, last)}, 1e-15);
    }
  }
}

TEST(GpuKernels, ScatterInOrderAndCombine) {
  for (const std::int64_t count : {20, 700, 9000, 13'000}) {
    for (const DType dtype : {f64, i32, u8, f16}) {
      SCOPED_TRACE(testing::Message() << count << " of " << dtype);
      const auto f = [](const Arrays& in) {
        const Array &base = in[0], &ids = in[1], &x = in[2];
        return Arrays{update(base, ids, x), update_add(base, ids, x),
                      segment_max(x, ids, base.size()), base[ids]};
      };
      check(f, {zeros({count / 3}, dtype), positions(1, {count}, count / 3),
                astype(positions(2, {count}, 9), dtype)});
    }
  }
}

// Each place gets the terms of one row. A small array is combined in shared memory, and a large one
// in a hash table.
TEST(GpuKernels, ScatterExtremeValues) {
  const double huge = 0x1.8p1022, least = 0x1p-1074, nan = std::nan("");
  const Array rows =
      reshape(array({-0.0, -0.0, 0.0,  -0.0,  inf,   1.0,   -inf,  1.0,    inf, -inf,
                     nan,  1.0,  huge, -huge, least, least, 1e-30, -3e-30, 1.0, 0x1p-60}),
              {-1, 2});
  const auto f = [](const Arrays& in) {
    const Array &base = in[0], &ids = in[1], &x = in[2];
    return Arrays{update_add(base, ids, x)[Slice{0, 10}],
                  segment_max(x, ids, base.size())[Slice{0, 10}],
                  segment_min(x, ids, base.size())[Slice{0, 10}]};
  };
  const Array ids = concatenate({floor_divide(arange(20), 2), full({5000}, 10, i64)});
  const Array terms = concatenate({reshape(rows, {-1}), ones({5000})});
  for (const std::int64_t size : {11, 5000}) {
    SCOPED_TRACE(size);
    const Arrays arguments{full({size}, -0.0), ids, terms};
    check_against_cpu(f, arguments, 0);
    EXPECT_THAT(values(signbit(jit(f)(arguments)[0][Slice{0, 2}])), ElementsAre(1, 0));
  }
}

TEST(GpuKernels, ScatterInChunksUnderABudget) {
  const auto f = [](const Array& base, const Array& ids, const Array& x) {
    return stack({update(base, ids, x), update_add(base, ids, x)});
  };
  const Array base = noise(1, {5000}), ids = positions(2, {40'000}, 5000), x = noise(3, {40'000});
  const Array found = jit(f, {.memory_limit = 3 * MiB})(base, ids, x);
  EXPECT_TRUE(
      agrees(found, tensor_of(f(to(base, cpu()), to(ids, cpu()), to(x, cpu()))), 1e-13, 1e-13));
}

TEST(GpuKernels, ReadTransposesAndStencilsThroughSharedMemory) {
  const auto f = [](const Arrays& in) {
    const Array& u = in[0];
    const Slice before{0, -2}, inner{1, -1}, after{2};
    const Array stencil = u[{ellipsis, before, inner}] + 2 * u[{ellipsis, after, inner}] +
                          3 * u[{ellipsis, inner, before}] + 4 * u[{ellipsis, inner, after}] -
                          u[{ellipsis, inner, inner}];
    return Arrays{stencil, in[1] * matrix_transpose(u)};
  };
  for (const DType dtype : {f64, i8}) {
    check_against_cpu(
        f, {astype(9 * noise(1, {3, 45, 70}), dtype), astype(9 * noise(2, {3, 70, 45}), dtype)});
  }
}

TEST(GpuKernels, FinishAnOddLengthWithScalarLoads) {
  const auto f = [](const Arrays& in) { return Arrays{3 * in[0], sum(in[0])}; };
  for (const std::int64_t length : {16'384, 16'387, 20'001}) {
    check_against_cpu(f, {floor(9 * noise(1, {length}, f32))}, 0);
  }
}

// A scatter into an array that is much larger than its terms adds in f32.
TEST(GpuKernels, ScatterKeepsSubnormals) {
  const double tiny = 0x1p-140;
  const std::vector<double> terms{tiny, 0, 3 * 0x1p-127, -0x1p-126, 1, tiny};
  const Array x = tile(array(std::span(terms), {6}, f32), {1000});
  const Array sums = update_add(zeros({50'000}, f32), floor_divide(arange(6000) % 6, 2), x);
  EXPECT_THAT(values(sums[Slice{0, 3}]), ElementsAre(1000 * tiny, 1000 * 0x1p-127, 1000));
}

TEST(GpuKernels, SumAndSortLinesOfAnyLength) {
  const auto f = [](const Arrays& in) {
    const auto backwards = grad([](const Array& x) { return sum(square(cumsum(x, -1))); });
    return Arrays{cumsum(in[0], 0), cumsum(astype(in[0], i32), 1), backwards(in[0]),
                  argsort(where(in[0] > 17, std::nan(""), in[0]), -1)};
  };
  for (const Shape& shape :
       {Shape{2, 1}, Shape{3, 7}, Shape{300, 5}, Shape{40, 300}, Shape{70, 260}, Shape{1, 9001}}) {
    SCOPED_TRACE(shape);
    check(f, {floor(20 * noise(1, shape))});
  }
}

TEST(GpuKernels, MultiplyMatricesInEveryLayout) {
  const auto f = [](const Arrays& in) {
    const Array &a = in[0], &b = in[1];
    const Array column_major = matrix_transpose(matmul(matrix_transpose(b), matrix_transpose(a)));
    const Array every_other = matmul(a[{ellipsis, Slice{0, none, 2}}], b[{Slice{0, none, 2}}]);
    return Arrays{matmul(a, b), column_major, stack({every_other, matmul(a, flip(b))}, -1),
                  matmul(a, b[{all, 0}])};
  };
  for (const auto& [rows, depth, columns] :
       {std::array{2, 3, 2}, {9, 12, 17}, {3, 9000, 2}, {70, 128, 65}}) {
    SCOPED_TRACE(depth);
    check_against_cpu(f, {noise(1, {2, rows, depth}), noise(2, {depth, columns})});
  }
  check_against_cpu(f, {noise(1, {70, 128}, f32), astype(noise(2, {128, 65}), bf16)}, 1e-5);
  EXPECT_THAT(cuda(0).describe(), Not(HasSubstr("refused")));
}

// A slice, every other matrix of a batch, and every other window of a loop are aligned only to an
// element.
TEST(GpuKernels, MultiplyMatricesThatStartAnywhere) {
  const auto f = [](const Arrays& in) {
    const Array &wide = in[0], &odd = in[1], &b = in[2], &view = in[3];
    const auto times_b = [&](const Array& a) { return matmul(a[{ellipsis, Slice{0, 64}}], b); };
    const auto step = [&](const Array& count, const Array& a) {
      return std::pair(count + 1, times_b(a));
    };
    return Arrays{matmul(wide[{all, Slice{1, 65}}], b), times_b(view), times_b(odd),
                  scan(step, Array(0), odd).second};
  };
  for (const DType dtype : {f32, f64}) {
    SCOPED_TRACE(dtype);
    const Array wide = noise(1, {65, 68}, dtype);
    check_against_cpu(
        f, {wide, noise(2, {3, 65, 65}, dtype), noise(3, {64, 65}, dtype), wide[{all, Slice{3}}]},
        dtype == f32 ? 1e-5 : 1e-11);
  }
}

TEST(GpuKernels, FactoriseAndSolveAtAnySize) {
  const auto f = [](const Arrays& in) {
    const Array &a = in[0], &b = in[1];
    const Array positive = matmul(a, matrix_transpose(a)) + eye(a.shape()[-1]);
    const Array lower = cholesky(positive);
    return Arrays{lower,
                  cholesky(positive - 1.5 * eye(a.shape()[-1])),
                  solve(a, b),
                  slogdet(a).second,
                  solve_triangular(lower, b, {.lower = true, .transpose = true}),
                  solve_triangular(matrix_transpose(lower), b)};
  };
  for (const Shape& shape : {Shape{3, 3}, Shape{300, 2, 2}, Shape{2, 20, 20}, Shape{95, 95}}) {
    SCOPED_TRACE(shape);
    check_against_cpu(f, {noise(1, shape), noise(2, {shape[-1], 3})}, 1e-9);
  }
}

TEST(GpuKernels, DecomposeLargeMatrices) {
  const auto f = [](const Arrays& in) {
    const auto spread = [](const Array& a) { return sum(square(eigvalsh(a + transpose(a)))); };
    return Arrays{svdvals(in[0]), grad(spread)(in[0])};
  };
  check_against_cpu(f, {noise(1, {70, 70})}, 1e-9);
}

TEST(GpuKernels, TransformLinesOfAnyLength) {
  const auto f = [](const Arrays& in) {
    return Arrays{abs(fft(in[0])), imag(rfft(in[0], {.axis = 0})), irfft(rfft(in[0]))};
  };
  for (const Shape& shape : {Shape{6, 1000}, Shape{4, 1000}, Shape{4, 67}})
    check_against_cpu(f, {noise(1, shape)});
}

TEST(GpuLoops, RunInEveryScope) {
  const auto f = [](const Arrays& in) {
    const auto stencil = [](const Array& x, const Array& u) {
      return std::pair(0.5 * (roll(x, 1, -1) + sin(x)) + u, sum(x));
    };
    const auto loss = [&](const Array& x) { return sum(square(scan(stencil, x, in[1]).second)); };
    const auto halve = [](const Array& x) { return roll(x, 1, 0) / 2; };
    const Array small = while_loop([](const Array& x) { return max(abs(x)) > 0.1; }, halve, in[0]);
    const auto negate = [](const Array& x) { return -x; };
    return Arrays{scan(stencil, in[0], in[1], {.reverse = true}).first, grad(loss)(in[0]), small,
                  cond(in[1][0] > 0, negate, halve, in[0]),
                  cond(in[1][0] < 0, negate, halve, in[0])};
  };
  for (const Shape& shape : {Shape{4}, Shape{300}, Shape{5000}, Shape{70, 130}, Shape{3000, 2}}) {
    SCOPED_TRACE(shape);
    check_against_cpu(f, {noise(1, shape), noise(2, {7})});
  }
  EXPECT_THAT(cuda(0).describe(), Not(HasSubstr("refused")));
}

TEST(GpuLoops, VectoriseBlocksOfStepsAndCheckpoint) {
  const auto loss = [](const Array& p, const Array& xs) {
    const auto step = [&](const Array& v, const Array& x) {
      return std::pair(p * v + exp(x), log(v));
    };
    return sum(scan(step, ones_like(p), xs).second);
  };
  const Function f = [&](const Arrays& in) { return Arrays{grad(loss)(in[0], in[1])}; };
  check_against_cpu(f, {0.5 + noise(1, {8}) / 4, noise(2, {2500})});

  const auto tight =
      jit(grad([](const Array& x) {
            return sum(fori_loop(
                0, 60, [](const Array&, const Array& y) { return sin(y + mean(y)); }, x));
          }),
          {.memory_limit = 700 * KiB});
  const Array x = noise(3, {5000});
  EXPECT_GT(tight.plan(x).recomputation(), 1.2);
  EXPECT_TRUE(agrees(tight(x), tensor_of(tight(to(x, cpu()))), 1e-9, 1e-12));
}

TEST(GpuLoops, GiveEachLaneOfAnUnevenLoopItsOwnWorker) {
  const auto lane = [](const Array& x) {
    return while_loop([](const Array& y) { return sum(y) < 50; },
                      [](const Array& y) { return y * 1.5 + 0.1; }, abs(x));
  };
  for (const Shape& shape : {Shape{3, 2}, Shape{2000, 2}, Shape{9, 70}, Shape{2, 5000}}) {
    check_against_cpu([&](const Arrays& in) { return Arrays{vmap(lane)(in[0])}; },
                      {noise(1, shape) / 200});
  }
}

// Short loops are flat. Longer ones take several steps in a turn, and have steps left over.
TEST(GpuLoops, UnrollCountedLoopsOfAnyLength) {
  const auto f = [](const Arrays& in) {
    const auto step = [](const Array& x, const Array& u) {
      return std::pair(roll(x, 1) / 2 + u, x[7]);
    };
    const auto [last, seen] = scan(step, in[0], in[1], {.reverse = true});
    return Arrays{last, seen};
  };
  for (const std::int64_t steps : {1, 2, 80, 83}) {
    SCOPED_TRACE(steps);
    check_against_cpu(f, {noise(1, {4100}), noise(2, {steps})});
  }
}

// The lanes take different numbers of steps, both in the outer loop and in the inner one.
TEST(GpuLoops, RunWideLanesSideBySide) {
  const auto lane = [](const Array& x) {
    const auto step = [](const Array& y) {
      const auto shrink = [](const Array& z) { return roll(z, 1) * 0.6; };
      return 1.9 * y + while_loop([](const Array& z) { return mean(z) > 0.3; }, shrink, y);
    };
    return while_loop([](const Array& y) { return mean(y) < 3; }, step, x);
  };
  const Array scales = reshape(array({0.02, 9.0, 1.0, 0.3, 4.0}), {5, 1});
  const Array x = abs(noise(1, {5, 4100})) * scales;
  const auto lanes = jit(vmap(lane));
  EXPECT_THAT(lanes.plan(x).text(), HasSubstr("5 side by side"));
  const Tensor expected = tensor_of(lanes(to(x, cpu())));
  EXPECT_TRUE(agrees(lanes(x), expected, 1e-12, 1e-12));

  // With less memory they take turns in groups, of which the last is not full.
  const auto tight =
      jit(vmap(lane), {.memory_limit = x.nbytes() + lanes.plan(x).temporary_bytes() * 7 / 10});
  EXPECT_THAT(tight.plan(x).text(), HasSubstr("3 side by side"));
  EXPECT_TRUE(agrees(tight(x), expected, 1e-12, 1e-12));
}

TEST(GpuLoops, GiveARowABlockWhereAReductionFeedsBack) {
  const Array x = noise(1, {140, 1000});
  EXPECT_THAT(jit([](const Array& a) { return softmax(a); }).plan(x).text(),
              HasSubstr("140 tiles of 1,"));
  const auto loss = [](const Array& w, const Array& a) { return sum(logsumexp(w * a, 1)); };
  check_against_cpu(
      [&](const Arrays& in) {
        return Arrays{softmax(in[0]), grad(loss)(in[1], in[0])};
      },
      {x, noise(2, {1000})});
}

TEST(GpuKernels, DrawTheRandomNumbersOfTheCpu) {
  const auto f = [](const Arrays& in) {
    const Array key = in[0][0];
    return Arrays{astype(random::uniform(key, {5000}, f32), f64), random::normal(key, {300}),
                  random::gamma(key, 2.5, Shape{50}), random::poisson(key, 30.0, Shape{50})};
  };
  check_against_cpu(f, {random::split(random::key(7), 2)});
}

}  // namespace
}  // namespace weir::test

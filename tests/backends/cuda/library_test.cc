// What goes to cuBLAS, cuSOLVER, cuFFT and the radix sort, against the CPU.
#include "tests/backends/cuda/against_cpu.h"

namespace weir::test {
namespace {

const double not_a_number = std::nan("");

Arrays parts_of(const Arrays& all) {
  Arrays parts;
  for (const Array& x : all) {
    parts.push_back(real(x));
    if (is_complex(x.dtype())) parts.push_back(imag(x));
  }
  return parts;
}

Array complex_noise(const Shape& shape, DType part = f64) {
  return make_complex(noise(1, shape, part), noise(2, shape, part));
}

Array adjoint_of(const Array& a) { return conj(matrix_transpose(a)); }

TEST(GpuLibraries, MultiplyBatchesWithAnyStrides) {
  const auto f = [](const Arrays& in) {
    const Array &a = in[0], &b = in[1];
    return Arrays{matmul(a, b), matmul(a[{Slice{0, 1}, Slice{0, 1}}], b),
                  matmul(a[{all, Slice{0, 1}}], b[Slice{0, 1}]), matmul(flip(a, 1), b),
                  matmul(a[{all, Slice{0, 2}}], b[{all, Slice{1, 3}}])};
  };
  check_against_cpu(f, {noise(1, {2, 3, 41, 43}), noise(2, {2, 3, 43, 39})});
}

TEST(GpuLibraries, MultiplySixteenBitFactorsWithSumsInF32) {
  const auto f = [](const Arrays& in) {
    return Arrays{matmul(in[0], in[1]), matmul(astype(in[0], f32), astype(in[1], f32))};
  };
  // Sums of these are exact in f32. They pass through values that 16 bits would round.
  const Array a = floor(20 * noise(1, {64, 100})), b = floor(20 * noise(2, {100, 48}));
  for (const DType dtype : {f16, bf16}) {
    SCOPED_TRACE(dtype);
    check_against_cpu(f, {astype(update(a, {3, 5}, not_a_number), dtype), astype(b, dtype)}, 0);
  }
  check_against_cpu(f, {astype(a, f16), astype(b, bf16)}, 0);
}

// The carry alternates between two buffers, and the inner loop sees the outer loop's windows.
TEST(GpuLibraries, MultiplyAndSolveInLoopsWhoseWindowsMove) {
  const auto f = [](const Arrays& in) {
    const auto step = [&](const Array& carry, const Array& a) {
      const auto times_a = [&](const Array&, const Array& x) { return matmul(a, x); };
      return std::pair(fori_loop(0, 2, times_a, carry),
                       solve_triangular(a, carry, {.lower = true, .unit_diagonal = true}));
    };
    const auto [last, solutions] = scan(step, in[0], in[1]);
    return Arrays{last, solutions};
  };
  check_against_cpu(f, {noise(1, {66, 66}), noise(2, {3, 66, 66}) / 8});
  EXPECT_THAT(cuda(0).describe(), Not(HasSubstr("refused")));
}

TEST(GpuLibraries, SolveFewAndManyTriangles) {
  const auto f = [](const Arrays& in) {
    const Array &a = in[0], &b = in[1];
    return Arrays{solve_triangular(a, b, {.lower = true}), solve_triangular(a[0], b)};
  };
  for (const std::int64_t batch : {2, 9}) {
    for (const DType dtype : {f32, f64}) {
      SCOPED_TRACE(testing::Message() << batch << " of " << dtype);
      check_against_cpu(
          f,
          {noise(1, {batch, 33, 33}, dtype) + 9 * eye(33, dtype), noise(2, {batch, 33, 17}, dtype)},
          dtype == f32 ? 1e-5 : 1e-11);
    }
  }
}

TEST(GpuLibraries, FactoriseMatricesThatHaveNoCholeskyFactor) {
  const auto f = [](const Arrays& in) { return Arrays{cholesky(in[0])}; };
  const Array positive = noise(1, {92, 92}) + 30 * eye(92);
  for (const double planted : {31.0, -1.0, not_a_number}) {
    SCOPED_TRACE(planted);
    check_against_cpu(f, {update(positive, {40, 40}, planted)});
  }
  const Array larger = noise(2, {130, 130}, f32) + 30 * eye(130, f32);
  check_against_cpu(f, {stack({-larger, larger})}, 1e-5);
}

TEST(GpuLibraries, FactoriseSingularAndRectangularMatricesByLu) {
  const auto f = [](const Arrays& in) {
    const auto [factors, rows] = lu_factor(in[0]);
    return parts_of({factors, astype(rows, f64)});
  };
  const Array square = noise(1, {92, 92});
  for (const Array& a :
       {square, update(square, {all, 7}, 0.0), noise(2, {2, 50, 34}), complex_noise({34, 50})}) {
    SCOPED_TRACE(a.shape());
    check_against_cpu(f, {a}, 1e-10);
  }
  const auto solves = [](const Arrays& in) { return Arrays{solve(in[0], in[0][0]), det(in[0])}; };
  for (const double planted : {0.0, not_a_number})
    check_against_cpu(solves, {update(square, {all, 7}, planted)});
}

// Each of the next three tests has a batch whose first matrix is not finite.
TEST(GpuLibraries, DecomposeByQr) {
  const auto with = [](QrMode mode) {
    return [mode](const Arrays& in) {
      const auto [q, r] = qr(in[0], mode);
      return parts_of({q, r});
    };
  };
  check_against_cpu(with(QrMode::reduced), {update(noise(1, {2, 90, 50}), {0, 3, 4}, inf)});
  check_against_cpu(with(QrMode::complete), {complex_noise({70, 20})});
  check_against_cpu(with(QrMode::reduced), {noise(1, {50, 90}, f32)}, 1e-4);
  check_against_cpu(with(QrMode::reduced), {complex_noise({90, 50}, f32)}, 1e-4);
}

// The signs of the vectors are arbitrary, so these compare what the vectors make.
TEST(GpuLibraries, DecomposeHermitianMatrices) {
  const auto f = [](const Arrays& in) {
    const EighOptions lower{.symmetrize_input = false};
    const auto [w, v] = eigh(in[0], lower);
    return parts_of({w, matmul(v * expand_dims(w, -2), adjoint_of(v)), eigvalsh(in[0], lower)});
  };
  check_against_cpu(f, {update(noise(1, {2, 65, 65}), {0, 4, 3}, not_a_number)});
  check_against_cpu(f, {complex_noise({65, 65}, f32)}, 1e-4);
}

TEST(GpuLibraries, DecomposeBySingularValues) {
  const auto with = [](bool full) {
    return [full](const Arrays& in) {
      const auto [u, s, vh] = svd(in[0], {.full_matrices = full});
      const Slice first{0, s.shape()[-1]};
      return parts_of(
          {s, matmul(u[{ellipsis, first}] * expand_dims(s, -2), vh[{ellipsis, first, all}]),
           matmul(adjoint_of(u), u), svdvals(in[0])});
    };
  };
  const Array deficient = update(noise(1, {2, 40, 33}), {all, all, 5}, 0.0);
  check_against_cpu(with(true), {update(deficient, {0, 3, 4}, -inf)});
  check_against_cpu(with(false), {complex_noise({33, 40}, f32)}, 1e-4);
}

TEST(GpuLibraries, LeaveTheGeneralEigenproblemToTheHost) {
  check_against_cpu([](const Arrays& in) { return parts_of({eigvals(in[0])}); },
                    {noise(1, {33, 33})});
}

TEST(GpuLibraries, TransformLongLinesAlongAnyAxis) {
  const auto f = [](const Arrays& in) {
    const Array &x = in[0], &z = in[1];
    return parts_of({rfft(x), fft(z, {.axis = 0, .norm = FftNorm::ortho}), ifft(z, {.axis = 0}),
                     irfft(z, {.axis = 0})});
  };
  const Array x = noise(1, {2, 2 * 22 * 61}), z = complex_noise({1701, 3});
  check_against_cpu(f, {x, z});
  check_against_cpu(f, {astype(x, f32), astype(z, c64)}, 1e-5);
}

// Which part of a spoilt frequency is NaN depends on the algorithm, on the CPU too.
TEST(GpuLibraries, TransformANanInItsOwnLineUnlessItIsIgnored) {
  const auto f = [](const Arrays& in) {
    return Arrays{abs(rfft(in[0])), irfft(make_complex(in[0][0], in[0][1]))};
  };
  check_against_cpu(f, {update(noise(1, {2, 4100}), {1, -1}, not_a_number)});
}

TEST(GpuLibraries, SortLongRowsOfEachTypeStably) {
  const auto f = [](const Arrays& in) { return Arrays{argsort(in[0])}; };
  for (const DType dtype : dtypes) {
    SCOPED_TRACE(dtype);
    const Array special = samples(dtype);
    const Array ordinary = astype(1000 * noise(1, {2000}), dtype);
    check_against_cpu(
        f, {concatenate({special, ordinary, flip(special), ordinary, ordinary[Slice{0, 99}]})}, 0);
  }
}

TEST(GpuLibraries, SortSeveralRowsAlongAnyAxis) {
  const auto f = [](const Arrays& in) { return Arrays{argsort(in[0], 0), sort(in[0], 0)}; };
  check_against_cpu(f, {floor(300 * noise(1, {4100, 3}, f32))}, 0);
}

// Beyond 1024 tiles, each block takes several. Bytes need only one pass.
TEST(GpuLibraries, SortARowOfMoreTilesThanBlocks) {
  const Array bytes = astype(square(arange(1024 * 2048 + 5)) % 251, u8);
  const auto found = argsort(bytes).to_vector<std::int64_t>();
  EXPECT_TRUE(found == argsort(to(bytes, cpu())).to_vector<std::int64_t>());
}

}  // namespace
}  // namespace weir::test

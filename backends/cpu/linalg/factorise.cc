#include "backends/cpu/linalg/factorise.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cpu/linalg/substitute.h"
#include "backends/cpu/pool.h"
#include "core/array/scalar.h"
#include "scheduler/plan.h"

namespace weir::cpu_backend {
namespace {

using Size = std::int64_t;
constexpr Size small = scheduler::LibraryCall::unblocked;

/// Threads share a product of this many points, in bands of `side` columns.
constexpr Size worth_sharing = 1 << 20;
constexpr Size side = 48;
constexpr std::size_t least_part_bytes = 128 * KiB;

Size first_half(Size n) { return (n / 2 + small - 1) / small * small; }

template <class T>
class Factoriser {
 public:
  explicit Factoriser(std::span<std::byte> scratch, bool may_share = true)
      : scratch_(scratch),
        parts_(may_share ? static_cast<int>(scratch.size() / least_part_bytes) : 1) {}

  static T& at(const Matrix& m, Size i, Size j) {
    return reinterpret_cast<T*>(m.data)[i * m.row_stride + j * m.column_stride];
  }

  static T value(const Matrix& m, Size i, Size j) {
    if (m.dtype == dtype_of<T>) return at(m, i, j);
    T wide{};
    core::convert_elements(from(m, i, j).data, m.dtype, &wide, dtype_of<T>, 1);
    return wide;
  }

  /// Copies the first elements of a row, and converts them.
  static void copy_row(const Matrix& in, const Matrix& out, Size i, Size count) {
    if (in.column_stride == 1 && out.column_stride == 1)
      return core::convert_elements(from(in, i, 0).data, in.dtype, &at(out, i, 0), dtype_of<T>,
                                    count);
    for (Size j = 0; j < count; ++j) at(out, i, j) = value(in, i, j);
  }

  /// Overwrites x with inverse(L) x, where L is the lower triangle of a.
  void solve(Size n, Size columns, Matrix a, Matrix x, bool unit) const {
    if (parts_ > 1 && n * n * columns >= worth_sharing && columns >= 2 * side) {
      return share((columns + side - 1) / side, [&](const Factoriser& own, Size piece) {
        own.solve(n, std::min(side, columns - piece * side), a, from(x, 0, piece * side), unit);
      });
    }
    if (n > small) {
      const Size half = first_half(n);
      solve(half, columns, a, x, unit);
      subtract_product(n - half, columns, half, from(a, half, 0), x, from(x, half, 0), false);
      return solve(n - half, columns, from(a, half, half), from(x, half, 0), unit);
    }
    std::array<T, small * small> triangle;  // NOLINT(*-member-init): set before it is read
    for (Size i = 0; i < n; ++i) {
      for (Size k = 0; k <= i; ++k) triangle[i * small + k] = value(a, i, k);
    }
    substitute(n, columns, {reinterpret_cast<std::byte*>(triangle.data()), dtype_of<T>, small, 1},
               x, unit);
  }

  /// Factorises the lower triangle in place. Returns whether the matrix is positive definite.
  bool cholesky(Size n, Matrix a) const {
    if (n > small) {
      const Size half = first_half(n);
      const Matrix below = from(a, half, 0);
      if (!cholesky(half, a)) return false;
      solve(half, n - half, a, transposed(below), false);
      subtract_product(n - half, n - half, half, below, transposed(below), from(a, half, half),
                       true);
      return cholesky(n - half, from(a, half, half));
    }
    for (Size i = 0; i < n; ++i) {
      for (Size j = 0; j <= i; ++j) {
        T rest = at(a, i, j);
        for (Size k = 0; k < j; ++k) rest -= at(a, i, k) * at(a, j, k);
        if (i == j && !(rest > 0)) return false;
        at(a, i, j) = i == j ? std::sqrt(rest) : rest / at(a, j, j);
      }
    }
    return true;
  }

  /// Eliminates `count` columns, starting at `first`, in a square matrix of n rows. Pivoting
  /// exchanges whole rows, and their entries in `order`. A column with no nonzero pivot is left
  /// unchanged.
  void eliminate(Size n, Matrix a, T* order, Size first, Size count) const {
    if (count > small) {
      const Size middle = first + first_half(count);
      const Size rest = first + count - middle;
      eliminate(n, a, order, first, middle - first);
      solve(middle - first, rest, from(a, first, first), from(a, first, middle), true);
      subtract_product(n - middle, rest, middle - first, from(a, middle, first),
                       from(a, first, middle), from(a, middle, middle), false);
      return eliminate(n, a, order, middle, rest);
    }
    for (Size k = first; k < first + count; ++k) {
      Size pivot = k;
      for (Size i = k + 1; i < n; ++i) {
        if (std::fabs(at(a, i, k)) > std::fabs(at(a, pivot, k))) pivot = i;
      }
      std::swap(order[k], order[pivot]);
      for (Size j = 0; j < n && pivot != k; ++j) std::swap(at(a, k, j), at(a, pivot, j));
      for (Size i = k + 1; i < n && at(a, k, k) != 0; ++i) {
        const T factor = at(a, i, k) /= at(a, k, k);
        for (Size j = k + 1; j < first + count; ++j) at(a, i, j) -= factor * at(a, k, j);
      }
    }
  }

 private:
  /// Calls work(a factoriser with a part of the scratch, piece) for each piece, on several threads.
  /// The parts do not depend on the number of threads, so neither do the results.
  template <class Work>
  void share(Size pieces, const Work& work) const {
    std::atomic<Size> next = 0;
    const auto take_pieces = [&](int worker) {
      const std::size_t bytes = scratch_.size() / parts_ / 64 * 64;
      const Factoriser own(scratch_.subspan(worker * bytes, bytes), false);
      for (Size piece = next++; piece < pieces; piece = next++) work(own, piece);
    };
    const auto task = [](const void* context, int worker) {
      (*static_cast<decltype(&take_pieces)>(context))(worker);
    };
    run_on_workers(std::min(parts_, num_threads()), task, &take_pieces);
  }

  /// c -= a b. With `lower`, most of what is above the diagonal is skipped.
  void subtract_product(Size m, Size n, Size depth, Matrix a, Matrix b, Matrix c,
                        bool lower) const {
    const Size bands = (n + side - 1) / side;
    const auto subtract_band = [&](const Factoriser& own, Size band) {
      const Size j = band * side;
      const Size i = lower ? j : 0;
      gemm(m - i, std::min(side, n - j), depth, from(a, i, 0), from(b, 0, j), from(c, i, j),
           own.scratch_, Into::subtract);
    };
    if (parts_ > 1 && bands > 1 && m * n * depth >= worth_sharing)
      return share(bands, subtract_band);
    if (!lower) return gemm(m, n, depth, a, b, c, scratch_, Into::subtract);
    for (Size band = 0; band < bands; ++band) subtract_band(*this, band);
  }

  std::span<std::byte> scratch_;
  int parts_;
};

template <class Work>
void with_factoriser(const Matrix& out, std::span<std::byte> scratch, const Work& work) {
  out.dtype == f32 ? work(Factoriser<float>(scratch)) : work(Factoriser<double>(scratch));
}

}  // namespace

void cholesky(Size n, Matrix a, Matrix out, std::span<std::byte> scratch) {
  with_factoriser(out, scratch, [&]<class T>(const Factoriser<T>& r) {
    for (Size i = 0; i < n; ++i) {
      r.copy_row(a, out, i, i + 1);
      for (Size j = i + 1; j < n; ++j) r.at(out, i, j) = 0;
    }
    const bool exists = r.cholesky(n, out);
    // The products have written a band above the diagonal too.
    for (Size i = 0; i < n; ++i) {
      for (Size j = i + 1; j < std::min(i + side, n); ++j) r.at(out, i, j) = 0;
      for (Size j = 0; j <= i && !exists; ++j)
        r.at(out, i, j) = std::numeric_limits<T>::quiet_NaN();
    }
  });
}

void lu(Size n, Matrix a, std::byte* results, std::span<std::byte> scratch) {
  const Matrix factors{results, a.dtype, n, 1};
  with_factoriser(factors, scratch, [&]<class T>(const Factoriser<T>& r) {
    T* const order = &r.at(factors, n, 0);
    for (Size i = 0; i < n; ++i) {
      r.copy_row(a, factors, i, n);
      order[i] = static_cast<T>(i);
    }
    r.eliminate(n, factors, order, 0, n);
  });
}

void solve_lower(Size n, Size columns, Matrix a, Matrix b, Matrix out, bool unit_diagonal,
                 std::span<std::byte> scratch) {
  with_factoriser(out, scratch, [&](const auto& r) {
    for (Size i = 0; i < n; ++i) r.copy_row(b, out, i, columns);
    r.solve(n, columns, a, out, unit_diagonal);
  });
}

}  // namespace weir::cpu_backend

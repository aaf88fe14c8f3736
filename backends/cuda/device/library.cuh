// Device code for sorting, factorisations and Fourier transforms. `Threads` threads
// work together on each vector or matrix.

template <class T> struct Vector {
  T* data;
  i64 step;
  T& operator[](i64 i) const { return data[i * step]; }
};

template <class T> struct Matrix {
  T* data;
  i64 row_stride, column_stride;
  T& operator()(i64 i, i64 j) const { return data[i * row_stride + j * column_stride]; }
};

/// One comparison of a bitonic network in which all comparisons have the same direction, so that
/// positions past the end act as infinities. Ties are broken by position, which makes the sort
/// stable.
template <class T>
void sort_pair(Vector<T> x, Vector<i64> order, i64 length, i64 pair, i64 run, i64 distance) {
  const i64 low = 2 * pair - (pair & (distance - 1));
  const i64 high = low ^ (2 * distance == run ? run - 1 : distance);
  if (high >= length) return;
  const i64 i = order[low], j = order[high];
  const auto a = widen(x[i]), b = widen(x[j]);
  const bool ties = a == b || (a != a && b != b);
  if (ties ? i < j : a < b || b != b) return;
  order[low] = j;
  order[high] = i;
}

template <int Threads, class T>
void argsort(Vector<T> x, Vector<i64> order, i64 length, i64 pairs) {
  for (i64 run = 2; run <= 2 * pairs; run *= 2) {
    for (i64 distance = run / 2; distance > 0; distance /= 2) {
      for (i64 pair = thread_rank<Threads>(); pair < pairs; pair += Threads) {
        sort_pair(x, order, length, pair, run, distance);
      }
      sync_threads<Threads>();
    }
  }
}

// A factorisation works in place, one column at a time. Each column is finished, and then eliminated
// from the remaining submatrix.

template <class T> struct Cholesky {
  Matrix<T> a;
  i64 n;

  template <int Threads> void finish_column(i64 k) const {
    const T pivot = a(k, k) > 0 ? sqrt(a(k, k)) : T(not_a_number());
    sync_threads<Threads>();
    for (i64 i = thread_rank<Threads>(); i < n; i += Threads) {
      a(i, k) = i < k ? 0 : i == k ? pivot : a(i, k) / pivot;
    }
    if (k < n - 1 || pivot == pivot) return;
    // A NaN has reached the last pivot, so the matrix has no factor. Fill the triangle with NaN.
    sync_threads<Threads>();
    for (i64 e = thread_rank<Threads>(); e < n * n; e += Threads) {
      if (e % n <= e / n) a(e / n, e % n) = pivot;
    }
  }

  void eliminate(i64 k, i64 i, i64 j) const {
    if (j <= i) a(i, j) = fma(-a(i, k), a(j, k), a(i, j));
  }
};

template <class T> struct Lu {
  Matrix<T> a;
  i64 n;

  /// The second result, which follows the factors, holds the original index of each row.
  T& at(i64 i, i64 j) const { return j < n ? a(i, j) : a.data[n * n + i]; }

  template <int Threads> void finish_column(i64 k) const {
    T top = -1;
    i64 row = k;
    for (i64 i = k + thread_rank<Threads>(); i < n; i += Threads) {
      if (k == 0) at(i, n) = T(i);
      if (fabs(a(i, k)) > top) top = fabs(a(row = i, k));
    }
    if constexpr (Threads > 1) {
      const T greatest = broadcast_from_first(reduce_across<Max<T>, 1, Threads>(top));
      row = broadcast_from_first(reduce_across<Min<i64>, 1, Threads>(top == greatest ? row : n));
    }
    for (i64 j = thread_rank<Threads>(); j <= n && row != k; j += Threads) {
      const T moved = at(k, j);
      at(k, j) = at(row, j);
      at(row, j) = moved;
    }
    sync_threads<Threads>();
    for (i64 i = k + 1 + thread_rank<Threads>(); i < n && a(k, k) != 0; i += Threads) {
      a(i, k) /= a(k, k);
    }
  }

  void eliminate(i64 k, i64 i, i64 j) const { a(i, j) = fma(-a(i, k), a(k, j), a(i, j)); }

  template <class U> static U broadcast_from_first(U of_first) {
    U* space = shared_scratch<U>();
    if (threadIdx.x == 0) *space = of_first;
    __syncthreads();
    return *space;
  }
};

template <int Threads, class Method> void factorise(const Method& method) {
  for (i64 k = 0; k < method.n; ++k) {
    method.template finish_column<Threads>(k);
    sync_threads<Threads>();
    const i64 rest = method.n - k - 1;
    for (i64 e = thread_rank<Threads>(); e < rest * rest; e += Threads) {
      method.eliminate(k, k + 1 + e / rest, k + 1 + e % rest);
    }
    sync_threads<Threads>();
  }
}

/// The row that LAPACK's swaps bring to position i. Swap k exchanges the rows k and pivots[k] - 1.
/// Undoing the swaps from the last to the first lets each row find its origin by itself.
inline i64 origin_of_row(const i64* pivots, i64 swaps, i64 i) {
  for (i64 k = i < swaps ? i : swaps - 1; k >= 0; --k) {
    const i64 other = pivots[k] - 1;
    i = i == k ? other : i == other ? k : i;
  }
  return i;
}

/// Overwrites the right-hand sides in x.
template <int Threads, bool Unit, class A, class T>
void solve_lower(Matrix<A> a, Matrix<T> x, i64 n, i64 columns) {
  for (i64 k = 0; k < n; ++k) {
    for (i64 j = thread_rank<Threads>(); j < columns && !Unit; j += Threads) {
      x(k, j) /= to<T>(a(k, k));
    }
    sync_threads<Threads>();
    for (i64 e = thread_rank<Threads>(); e < (n - k - 1) * columns; e += Threads) {
      const i64 i = k + 1 + e / columns, j = e % columns;
      x(i, j) = fma(-to<T>(a(i, k)), x(k, j), x(i, j));
    }
    sync_threads<Threads>();
  }
}

/// Runs a routine of backends/linalg/small on one thread. A real matrix is passed twice.
template <class Problem, class T>
void decompose(void (*routine)(Problem&), Problem problem, Matrix<T> real, Matrix<T> imag, T* results) {
  const f64* const first = problem.results.next;
  f64* const end = (f64*)problem.a.data;
  f64* to = end;
  for (int j = 0; j < problem.a.columns; ++j) {
    for (int i = 0; i < problem.a.rows; ++i) {
      *to++ = real(i, j);
      if (sizeof(problem.a(0, 0)) > sizeof(f64)) *to++ = imag(i, j);
    }
  }
  routine(problem);
  for (const f64* from = first; from < end; ++from) *results++ = T(*from + problem.failure);
}

/// Stockham's transform of one line of n complex numbers, in which each pass merges `radix`
/// transforms of `done` elements. A real line and its spectrum have null for their imaginary part and
/// n / 2 + 1 elements respectively. `work` holds two complex lines.
template <int Threads, class T>
void fourier(Vector<T> real, Vector<T> imag, Vector<T> out_real, Vector<T> out_imag, T* work, i64 n,
             f64 sign, f64 scale) {
  T *from = work, *to = work + 2 * n;
  for (i64 k = thread_rank<Threads>(); k < n; k += Threads) {
    const bool is_half = out_imag.data == nullptr, is_mirrored = is_half && 2 * k > n;
    const bool is_real = imag.data == nullptr || (is_half && 2 * k % n == 0);
    from[2 * k] = real[is_mirrored ? n - k : k];
    from[2 * k + 1] = is_real ? 0 : is_mirrored ? -imag[n - k] : imag[k];
  }
  for (i64 done = 1, radix; done < n; done *= radix) {
    sync_threads<Threads>();
    for (radix = n / done % 4 == 0 ? 4 : 2; n / done % radix != 0;) ++radix;
    const i64 length = done * radix;
    for (i64 k = thread_rank<Threads>(); k < n; k += Threads) {
      const T* x = from + 2 * (k / length * done + k % done);
      f64 re = x[0], im = x[1];
      for (i64 p = 1; p < radix; ++p) {
        x += 2 * (n / radix);
        f64 s, c;
        sincospi(sign * 2 * f64(p * (k % length) % length) / f64(length), &s, &c);
        re += x[0] * c - x[1] * s;
        im += x[0] * s + x[1] * c;
      }
      to[2 * k] = T(re);
      to[2 * k + 1] = T(im);
    }
    T* const written = to;
    to = from;
    from = written;
  }
  sync_threads<Threads>();
  for (i64 k = thread_rank<Threads>(); k < (imag.data == nullptr ? n / 2 + 1 : n); k += Threads) {
    out_real[k] = T(scale * from[2 * k]);
    if (out_imag.data != nullptr) out_imag[k] = T(scale * from[2 * k + 1]);
  }
}

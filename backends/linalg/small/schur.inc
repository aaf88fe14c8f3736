// The general eigenproblem, by the QR algorithm with double shifts. A real matrix stays real until
// only blocks of two rows are left, so that its eigenvalues are exactly real or exactly conjugate.
// `Real` is a double here.

using Number = Complex<double>;

inline Number square_root(Number z) {
  const double size = extent(z);
  if (size == 0) return z;
  const double big = sqrt(0.5 * (fabs(z.re) + size * sqrt(squared(z / size))));
  const double small = 0.5 * z.im / big;
  return z.re >= 0 ? Number(big, small) : Number(fabs(small), z.im < 0 ? -big : big);
}

/// Replaces a with inverse(D) a D, where the diagonal D of powers of two makes each row about as
/// large as its column. Rounding errors are proportional to the norm, which this reduces.
template <class T> void balance(Dense<T> a, Dense<double> diagonal) {
  for (int k = 0; k < a.rows; ++k) diagonal(k, 0) = 1;
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (int k = 0; k < a.rows; ++k) {
      double column = 0, row = 0, factor = 1;
      for (int i = 0; i < a.rows; ++i) {
        column += extent(a(i, k));
        row += extent(a(k, i));
      }
      if (column == 0 || row == 0) continue;
      while (4 * column * factor * factor < row) factor *= 2;
      while (column * factor * factor > 4 * row) factor /= 2;
      if (factor == 1 || diagonal(k, 0) * factor > 0x1p400 || diagonal(k, 0) * factor < 0x1p-400) continue;
      has_changed = true;
      diagonal(k, 0) *= factor;
      for (int i = 0; i < a.rows; ++i) {
        a(i, k) = a(i, k) * factor;
        a(k, i) = a(k, i) / factor;
      }
    }
  }
}

/// A similarity a = z h z', in which h becomes triangular but for blocks of two rows.
template <class T> struct Schur {
  Dense<T> h, z;  ///< z has no rows if it is not wanted.

  /// Applies a reflector from both sides at row k, to the parts of h that are not zero.
  void reflect(const Reflector<T>& reflector, int k, int rows) const {
    reflector.adjoint().apply_left(h.from(k, k));
    reflector.apply_right({&h(0, k), rows, reflector.size, h.leading});
    reflector.apply_right(z.from(0, k));
  }

  /// Clears column k - 1 below row k, as far as row `end`.
  void clear_column(int k, int end, int rows) const {
    reflect(make_reflector(&h(k, k - 1), end - k), k, rows);
    for (int i = k + 1; i < end; ++i) h(i, k - 1) = T(0.0);
  }

  /// One implicit QR step on the rows from `first` to `last`, with the eigenvalues of their last
  /// block as shifts. An exceptional step takes other shifts, to break out of a cycle.
  void step(int first, int last, bool is_exceptional) const {
    T a = h(last - 1, last - 1), d = h(last, last), bc = h(last - 1, last) * h(last, last - 1);
    if (is_exceptional) {
      const double size = extent(h(last, last - 1)) + extent(h(last - 1, last - 2));
      a = d = d + T(0.75 * size);
      bc = T(-0.4375 * size * size);
    }
    const Dense<T> top = h.from(first, first);
    T bulge[3] = {(top(0, 0) - a) * (top(0, 0) - d) - bc + top(0, 1) * top(1, 0),
                  top(1, 0) * ((top(0, 0) - a) + (top(1, 1) - d)), top(1, 0) * top(2, 1)};
    const auto up_to = [&](int end) { return end <= last ? end : last + 1; };
    reflect(make_reflector(bulge, 3), first, up_to(first + 4));
    for (int k = first + 1; k < last; ++k) clear_column(k, up_to(k + 3), up_to(k + 4));
  }

  /// Returns whether the iteration has converged.
  bool reduce(double norm) const {
    const int n = h.rows;
    z.set_identity();
    for (int k = 1; k < n - 1; ++k) clear_column(k, n, n);
    for (int last = n - 1, steps = 0; last > 0;) {
      int first = last;
      for (; first > 0; --first) {
        // A block that is slow to converge is judged by the whole matrix.
        const double beside = extent(h(first, first)) + extent(h(first - 1, first - 1));
        if (extent(h(first, first - 1)) <= epsilon / 2 * (beside == 0 || steps > 30 ? norm : beside)) break;
      }
      if (first > 0) h(first, first - 1) = T(0.0);
      if (first >= last - 1) {
        last = first - 1;
        steps = 0;
      } else {
        if (++steps > 300) return false;
        step(first, last, steps % 10 == 0);
      }
    }
    return true;
  }
};

/// Rotates the block of t at row k into a triangle, and the columns of u with it. The eigenvalue with
/// the positive imaginary part goes first.
inline void split_block(Dense<Number> t, Dense<Number> u, int k, bool is_real) {
  const Number c = t(k + 1, k), d = t(k + 1, k + 1), bc = t(k, k + 1) * c;
  const Number half_gap = (t(k, k) - d) * 0.5;
  const Number root = square_root(half_gap * half_gap + bc);
  const bool is_pair = is_real && root.im != 0;
  const Number offset = is_pair ? Number(half_gap.re, fabs(root.im))
                        : real_of(root * conj_of(half_gap)) < 0 ? half_gap - root : half_gap + root;
  Number eigenvector[2] = {offset, c};
  const Reflector<Number> reflector = make_reflector(eigenvector, 2);
  Schur<Number>{t, u}.reflect(reflector, k, k + 2);
  t(k + 1, k) = Number();
  t(k, k) = d + offset;
  t(k + 1, k + 1) = is_pair ? conj_of(t(k, k)) : extent(offset) == 0 ? d : d - bc / offset;
}

/// Replaces column k of u with u x, where x is the eigenvector of the triangle t for its k-th value.
inline void back_substitute(Dense<Number> t, Dense<Number> u, int k, Number* x) {
  x[k] = Number(1.0);
  for (int i = k - 1; i >= 0; --i) {
    Number total;
    for (int j = i + 1; j <= k; ++j) total = total + t(i, j) * x[j];
    // At a repeated eigenvalue, a gap of the size of a rounding error stands in for zero.
    const double least = larger(epsilon * extent(t(k, k)), 0x1p-400);
    const Number gap = t(k, k) - t(i, i);
    x[i] = total / (extent(gap) < least ? Number(least) : gap);
    const double size = extent(x[i]);
    for (int j = i; j <= k && size > 1; ++j) x[j] = x[j] / size;
  }
  for (int i = 0; i < u.rows; ++i) {
    Number total;
    for (int j = 0; j <= k; ++j) total = total + u(i, j) * x[j];
    u(i, k) = total;
  }
}

template <class T> void eig(Problem<T>& problem) {
  constexpr bool is_real = sizeof(T) == sizeof(double);
  const Dense<T> a = problem.a;
  const int n = a.columns, vector_size = problem.has_vectors ? n : 0;
  const Dense<Number> values = problem.results.template take<Number>(n, 1);
  const Dense<Number> vectors = problem.results.template take<Number>(vector_size, n);
  const Dense<T> z = problem.temporaries.template take<T>(vector_size, n);
  const Dense<Number> t = problem.temporaries.template take<Number>(n, n);
  const Dense<Number> x = problem.temporaries.template take<Number>(n, 1);
  const Dense<double> diagonal = problem.temporaries.template take<double>(n, 1);
  const double scale = problem.normalise();
  balance(a, diagonal);
  double norm = 0;
  for (int e = 0; e < n * n; ++e) norm = larger(norm, extent(a.data[e]));
  problem.fail_where(!Schur<T>{a, z}.reduce(norm));

  for (int e = 0; e < n * n; ++e) t.data[e] = Number(a.data[e]);
  for (int e = 0; e < vector_size * n; ++e) vectors.data[e] = Number(z.data[e]);
  for (int k = 0; k < n - 1; ++k) {
    if (extent(t(k + 1, k)) != 0) split_block(t, vectors, k, is_real);
  }
  for (int k = n - 1; k >= 0; --k) {
    values(k, 0) = t(k, k) * scale;
    if (problem.has_vectors) back_substitute(t, vectors, k, x.data);
  }
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < vector_size; ++i) {
      Number& element = vectors(i, k);
      element = is_real && t(k, k).im < 0 ? conj_of(vectors(i, k - 1)) : element * diagonal(i, 0);
      if (is_real && t(k, k).im == 0) element.im = 0;
    }
  }
}

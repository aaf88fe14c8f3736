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
/// Returns whether that has changed a.
template <class T> bool balance(Dense<T> a, Dense<double> diagonal) {
  bool has_scaled = false;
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
      has_scaled = has_changed = true;
      diagonal(k, 0) *= factor;
      for (int i = 0; i < a.rows; ++i) {
        a(i, k) = a(i, k) * factor;
        a(k, i) = a(k, i) / factor;
      }
    }
  }
  return has_scaled;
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
/// `noise` is the size of the rounding errors in t.
inline void back_substitute(Dense<Number> t, Dense<Number> u, int k, Number* x, double noise) {
  x[k] = Number(1.0);
  for (int i = k - 1; i >= 0; --i) {
    Number total;
    for (int j = i + 1; j <= k; ++j) total = total + t(i, j) * x[j];
    // At a repeated eigenvalue, a gap of the size of a rounding error stands in for zero.
    const double least = larger(epsilon * extent(t(k, k)), 0x1p-400);
    const Number gap = t(k, k) - t(i, i);
    // The quotient of two rounding errors could make the vectors of one eigenspace dependent.
    const bool is_free = extent(gap) <= noise && extent(total) <= noise;
    x[i] = is_free ? Number() : total / (extent(gap) < least ? Number(least) : gap);
    const double size = extent(x[i]);
    for (int j = i; j <= k && size > 1; ++j) x[j] = x[j] / size;
  }
  for (int i = 0; i < u.rows; ++i) {
    Number total;
    for (int j = 0; j <= k; ++j) total = total + u(i, j) * x[j];
    u(i, k) = total;
  }
}

template <class T> double largest_extent(Dense<T> a) {
  double largest = 0;
  for (int e = 0; e < a.rows * a.columns; ++e) largest = larger(largest, extent(a.data[e]));
  return largest;
}

/// Whether each column of `vectors` is an eigenvector of a, to within rounding errors.
template <class T> bool are_eigenvectors(Dense<T> a, Dense<Number> values, Dense<Number> vectors) {
  const int n = a.rows;
  const double tolerance = 16 * n * epsilon * largest_extent(a);
  for (int k = 0; k < n; ++k) {
    const double size = largest_extent(Dense<Number>{&vectors(0, k), n, 1, n});
    for (int i = 0; i < n; ++i) {
      Number image;
      for (int j = 0; j < n; ++j) image = image + vectors(j, k) * a(i, j);
      if (extent(image - vectors(i, k) * values(k, 0)) > tolerance * size) return false;
    }
  }
  return true;
}

/// The results and the workspace. The vectors and z have no rows if they are not wanted.
template <class T> struct Eigenproblem {
  Dense<Number> values, vectors, t, x;
  Dense<T> z;
  Dense<double> diagonal;

  /// Overwrites a, which `diagonal` has balanced. Returns whether the iteration has converged.
  bool solve(Dense<T> a) const {
    constexpr bool is_real = sizeof(T) == sizeof(double);
    const int n = a.columns;
    const double norm = largest_extent(a);
    const bool has_converged = Schur<T>{a, z}.reduce(norm);

    for (int e = 0; e < n * n; ++e) t.data[e] = Number(a.data[e]);
    for (int e = 0; e < z.rows * n; ++e) vectors.data[e] = Number(z.data[e]);
    for (int k = 0; k < n - 1; ++k) {
      if (extent(t(k + 1, k)) != 0) split_block(t, vectors, k, is_real);
    }
    const double noise = 2 * epsilon * largest_extent(t);
    for (int k = n - 1; k >= 0; --k) {
      values(k, 0) = t(k, k);
      if (z.rows > 0) back_substitute(t, vectors, k, x.data, noise);
    }
    for (int k = 0; k < n; ++k) {
      for (int i = 0; i < z.rows; ++i) {
        Number& element = vectors(i, k);
        element = is_real && t(k, k).im < 0 ? conj_of(vectors(i, k - 1)) : element * diagonal(i, 0);
        if (is_real && t(k, k).im == 0) element.im = 0;
      }
    }
    return has_converged;
  }
};

/// Undoing the balance can magnify the errors of the vectors. They are then found again without it.
template <class T> void eig(Problem<T>& problem) {
  const Dense<T> a = problem.a;
  const int n = a.columns, vector_size = problem.has_vectors ? n : 0;
  const Eigenproblem<T> parts{problem.results.template take<Number>(n, 1),
                              problem.results.template take<Number>(vector_size, n),
                              problem.temporaries.template take<Number>(n, n),
                              problem.temporaries.template take<Number>(n, 1),
                              problem.temporaries.template take<T>(vector_size, n),
                              problem.temporaries.template take<double>(n, 1)};
  const Dense<T> given = problem.temporaries.template take<T>(vector_size, n);
  const double scale = problem.normalise();
  for (int e = 0; e < vector_size * n; ++e) given.data[e] = a.data[e];
  for (Dense<T> matrix = a;; matrix = given) {
    for (int k = 0; k < n; ++k) parts.diagonal(k, 0) = 1;
    const bool is_scaled = matrix.data == a.data && balance(a, parts.diagonal);
    problem.fail_where(!parts.solve(matrix));
    if (!is_scaled || !problem.has_vectors || are_eigenvectors(given, parts.values, parts.vectors)) break;
  }
  for (int k = 0; k < n; ++k) parts.values(k, 0) = parts.values(k, 0) * scale;
}

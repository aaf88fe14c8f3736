// The Hermitian eigenproblem: reflectors make the matrix real and tridiagonal, and the QL algorithm
// with implicit shifts makes that diagonal. A matrix that has nothing to do at some step is left
// exactly as it is, so its results do not depend on the matrices in the other lanes.

/// Replaces the lower triangle of a with that of H' a H, as the update a - v w' - w v'.
template <class T> void reflect_hermitian(Dense<T> a, const T* v, T tau, T* w) {
  const int n = a.rows;
  for (int i = 0; i < n; ++i) w[i] = T(0.0);
  T overlap(0.0);
  for (int j = 0; j < n; ++j) {
    T total = w[j] + v[j] * real_of(a(j, j));
    for (int i = j + 1; i < n; ++i) {
      total = total + conj_of(a(i, j)) * v[i];
      w[i] = w[i] + a(i, j) * v[j];
    }
    w[j] = total * tau;
    overlap = overlap + conj_of(w[j]) * v[j];
  }
  const T excess = overlap * tau * RealOf<T>(0.5);
  for (int i = 0; i < n; ++i) w[i] = w[i] - excess * v[i];
  for (int j = 0; j < n; ++j) {
    const T first = conj_of(w[j]), second = conj_of(v[j]);
    for (int i = j; i < n; ++i) a(i, j) = a(i, j) - (v[i] * first + w[i] * second);
  }
}

/// A real tridiagonal matrix, in which e[i] couples d[i] and d[i + 1], and the basis that it is in.
template <class T> struct Tridiagonal {
  using Real = RealOf<T>;

  Real *d, *e;
  Dense<T> vectors;  ///< It has no rows if it is not wanted.

  /// The last row of the unreduced block that starts at row `first`.
  Real block_end(int first, Real floor) const {
    Real end = vectors.columns - 1;
    for (int i = vectors.columns - 2; i >= first; --i) {
      const Real negligible = larger((fabs(d[i]) + fabs(d[i + 1])) * Real(epsilon / 4), floor);
      end = pick(fabs(e[i]) > negligible, end, Real(i));
    }
    return end;
  }

  /// One QL step on the rows from `first` to `end`, with Wilkinson's shift.
  void step(int first, Real end) const {
    const Real half_gap = (d[first + 1] - d[first]) * Real(0.5);
    const Real radius = sqrt(squared(half_gap) + squared(e[first]));
    const Real shift = d[first] - squared(e[first]) / pick(half_gap < Real(0.0), half_gap - radius, half_gap + radius);
    Real s = 1.0, c = 1.0, change = 0.0, g = d[vectors.columns - 1] - shift;
    for (int i = vectors.columns - 2; i >= first; --i) {
      const auto is_inside = end > Real(i);
      if (!any_lane(is_inside)) {
        g = d[i] - shift;
        continue;
      }
      const Real bulge = s * e[i], coupling = c * e[i];
      const Real length = sqrt(squared(bulge) + squared(g));
      const auto turns = pick(is_inside, length, Real(0.0)) > Real(0x1p-500);
      const Real sine = pick(turns, bulge / length, Real(0.0)), cosine = pick(turns, g / length, Real(1.0));
      e[i + 1] = pick(end > Real(i + 1), pick(turns, length, g), pick(is_inside, Real(0.0), e[i + 1]));
      const Real below = d[i + 1] - change;
      const Real r = (d[i] - below) * sine + Real(2.0) * cosine * coupling;
      change = pick(is_inside, sine * r, Real(0.0));
      d[i + 1] = pick(is_inside, below + change, d[i + 1]);
      g = pick(is_inside, cosine * r - coupling, d[i] - shift);
      s = pick(is_inside, sine, Real(1.0));
      c = cosine;
      for (int k = 0; k < vectors.rows; ++k) {
        const T x = vectors(k, i), y = vectors(k, i + 1);
        vectors(k, i) = x * cosine - y * sine;
        vectors(k, i + 1) = x * sine + y * cosine;
      }
    }
    d[first] = d[first] - change;
    e[first] = pick(end > Real(first), g, e[first]);
  }
};

template <class T> void eigh(Problem<T>& problem) {
  using Real = RealOf<T>;
  const Dense<T> a = problem.a;
  const int n = a.columns;
  const Dense<Real> values = problem.results.template take<Real>(1, n);
  const Dense<T> vectors = problem.results.template take<T>(problem.has_vectors ? n : 0, n);
  const Tridiagonal<T> matrix{values.data, problem.temporaries.template take<Real>(n, 1).data, vectors};
  T* const taus = problem.temporaries.template take<T>(n, 1).data;
  T* const spare = problem.temporaries.template take<T>(n, 1).data;
  const Real scale = problem.normalise();

  Real norm = 0.0;
  for (int k = 0; k < n; ++k) {
    matrix.d[k] = real_of(a(k, k));
    matrix.e[k] = 0.0;
    if (k < n - 1) {
      T* const v = &a(k + 1, k);
      taus[k] = make_reflector(v, n - k - 1).tau;
      matrix.e[k] = real_of(v[0]);
      v[0] = T(1.0);
      reflect_hermitian(a.from(k + 1, k + 1), v, taus[k], spare);
    }
    norm = larger(norm, fabs(matrix.d[k]) + fabs(matrix.e[k]));
  }
  vectors.set_identity();
  if (problem.has_vectors) apply_reflectors(a.from(1, 0), taus, n - 1, vectors.from(1, 1));

  for (int first = 0; first < n - 1; ++first) {
    for (int steps = 0;; ++steps) {
      // A block that is slow to converge is judged by the whole matrix.
      const Real end = matrix.block_end(first, norm * Real(steps < 20 ? 0x1p-300 : epsilon));
      if (steps == 60) problem.fail_where(end > Real(first));
      if (steps == 60 || !any_lane(end > Real(first))) break;
      matrix.step(first, end);
    }
  }
  sort_columns(values, false, vectors, Dense<T>{});
  for (int j = 0; j < n; ++j) values(0, j) = values(0, j) * scale;
}

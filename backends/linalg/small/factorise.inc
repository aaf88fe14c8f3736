// Householder reflectors, and the QR and LU factorisations.

/// H = I - tau v v', where v starts with 1. As in LAPACK, H' turns the vector that it was made from
/// into a real multiple of the first unit vector, whose sign is opposite to that of its first element.
template <class T> struct Reflector {
  const T* v;  ///< Its first element is not read.
  int size;
  T tau;

  Reflector adjoint() const { return {v, size, conj_of(tau)}; }

  /// Multiplies the first `size` rows of a by H.
  void apply_left(Dense<T> a) const {
    for (int j = 0; j < a.columns; ++j) {
      T w = a(0, j);
      for (int i = 1; i < size; ++i) w = w + conj_of(v[i]) * a(i, j);
      w = w * tau;
      a(0, j) = a(0, j) - w;
      for (int i = 1; i < size; ++i) a(i, j) = a(i, j) - v[i] * w;
    }
  }

  /// Multiplies the first `size` columns of a by H.
  void apply_right(Dense<T> a) const {
    for (int i = 0; i < a.rows; ++i) {
      T w = a(i, 0);
      for (int j = 1; j < size; ++j) w = w + a(i, j) * v[j];
      w = w * tau;
      a(i, 0) = a(i, 0) - w;
      for (int j = 1; j < size; ++j) a(i, j) = a(i, j) - w * conj_of(v[j]);
    }
  }
};

/// Overwrites x with the first element of H' x, and then with the rest of v.
template <class T> Reflector<T> make_reflector(T* x, int size) {
  using Real = RealOf<T>;
  Real largest = 0x1p-1000;
  for (int i = 0; i < size; ++i) largest = larger(largest, extent(x[i]));
  const Real scale = Real(1.0) / largest;
  const T first = x[0] * scale;
  Real rest = squared(imag_of(first));
  for (int i = 1; i < size; ++i) rest = rest + squared(x[i] * scale);
  const auto is_needed = rest > Real(0.0);
  const Real length = sqrt(squared(real_of(first)) + rest);
  const Real beta = pick(real_of(first) < Real(0.0), length, Real(0.0) - length);
  const T factor = pick(is_needed, T(1.0) / (first - T(beta)), T(0.0));
  for (int i = 1; i < size; ++i) x[i] = x[i] * scale * factor;
  x[0] = pick(is_needed, T(beta * largest), x[0]);
  return {x, size, pick(is_needed, (T(beta) - first) / beta, T(0.0))};
}

/// Turns the identity q into the product of the reflectors that lie below the diagonal of a.
template <class T> void apply_reflectors(Dense<T> a, const T* taus, int count, Dense<T> q) {
  for (int k = count - 1; k >= 0 && q.rows > 0 && q.columns > 0; --k)
    Reflector<T>{&a(k, k), a.rows - k, taus[k]}.apply_left(q.from(k, k));
}

/// Leaves R on and above the diagonal of a. It sets q, which may have no columns, to the first
/// columns of Q.
template <class T> void householder_qr(Dense<T> a, Dense<T> q, T* taus) {
  const int count = a.rows < a.columns ? a.rows : a.columns;
  for (int k = 0; k < count; ++k) {
    const Reflector<T> h = make_reflector(&a(k, k), a.rows - k);
    h.adjoint().apply_left(a.from(k, k + 1));
    taus[k] = h.tau;
  }
  q.set_identity();
  apply_reflectors(a, taus, count, q);
}

template <class T> void qr(Problem<T>& problem) {
  const Dense<T> a = problem.a;
  const Dense<T> r = problem.results.template take<T>(problem.basis, a.columns);
  const Dense<T> q = problem.results.template take<T>(a.rows, problem.has_vectors ? problem.basis : 0);
  const RealOf<T> scale = problem.normalise();
  householder_qr(a, q, problem.temporaries.template take<T>(a.columns, 1).data);
  for (int j = 0; j < r.columns; ++j) {
    for (int i = 0; i < r.rows; ++i) r(i, j) = i <= j ? a(i, j) * scale : T(0.0);
  }
}

/// Elimination with partial pivoting. A column with no nonzero pivot is left unchanged. `Real` is
/// a double.
template <class T> void lu(Problem<T>& problem) {
  const int m = problem.a.rows, n = problem.a.columns;
  const Dense<T> transposed = problem.results.template take<T>(n, m);
  const Dense<double> order = problem.results.template take<double>(1, m);
  for (int i = 0; i < m; ++i) {
    order(0, i) = i;
    for (int j = 0; j < n; ++j) transposed(j, i) = problem.a(i, j);
  }
  for (int k = 0; k < m && k < n; ++k) {
    int pivot = k;
    for (int i = k + 1; i < m; ++i) {
      if (extent(transposed(k, i)) > extent(transposed(k, pivot))) pivot = i;
    }
    transposed.swap_columns(true, k, pivot);
    order.swap_columns(true, k, pivot);
    for (int i = k + 1; i < m && extent(transposed(k, k)) != 0; ++i) {
      const T factor = transposed(k, i) = transposed(k, i) / transposed(k, k);
      for (int j = k + 1; j < n; ++j) transposed(j, i) = transposed(j, i) - factor * transposed(j, k);
    }
  }
}

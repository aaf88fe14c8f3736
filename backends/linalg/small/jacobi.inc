// The Hermitian eigenproblem and the SVD by Jacobi's method, which sweeps over all pairs of columns
// and rotates each pair. It has no branch that depends on the data, so one vector instruction serves
// several matrices. A matrix that has converged gets the identity for a rotation, and so its results
// do not depend on its neighbours.

/// Convergence is quadratic, and takes under ten sweeps unless the matrix is singular.
constexpr int most_sweeps = 60;

/// The rotation [c s; -s' c] that makes the Hermitian matrix [alpha gamma; gamma' beta] diagonal.
template <class T> struct Rotation {
  using Real = RealOf<T>;

  template <class Mask> Rotation(Real alpha, Real beta, T gamma, Mask is_needed) {
    const Real half_gap = (beta - alpha) * Real(0.5);
    const Real radius = sqrt(squared(half_gap) + squared(gamma));
    const Real divisor = pick(half_gap < Real(0.0), half_gap - radius, half_gap + radius);
    const T tangent = pick(is_needed, gamma / divisor, T(0.0));
    c = Real(1.0) / sqrt(Real(1.0) + squared(tangent));
    s = tangent * c;
    shift = real_of(tangent * conj_of(gamma));
  }

  void apply(Dense<T> a, int p, int q) const {
    for (int i = 0; i < a.rows; ++i) {
      const T x = a(i, p), y = a(i, q);
      a(i, p) = x * c - y * conj_of(s);
      a(i, q) = x * s + y * c;
    }
  }

  Real c;
  T s;
  Real shift;  ///< The diagonal becomes alpha - shift and beta + shift.
};

/// Whether gamma is more than `tolerance` times the geometric mean of alpha and beta.
template <class Real> auto is_significant(Real alpha, Real beta, Real gamma_squared, double tolerance) {
  return gamma_squared > larger(fabs(alpha * beta) * Real(tolerance * tolerance), Real(0x1p-930));
}

/// Calls rotate(p, q) for each pair, until a sweep changes nothing. `rotate` returns 1 for each matrix
/// that it has changed, and 0 for the others.
template <class T, class Rotate> void sweep_until_converged(Problem<T>& problem, Rotate rotate) {
  using Real = RealOf<T>;
  Real rotations = 1.0;
  for (int sweep = 0; sweep < most_sweeps && any_lane(rotations > Real(0.0)); ++sweep) {
    rotations = 0.0;
    for (int p = 0; p < problem.a.columns; ++p) {
      for (int q = p + 1; q < problem.a.columns; ++q) rotations = rotations + rotate(p, q);
    }
  }
  problem.fail_where(rotations > Real(0.0));
}

/// Sorts a row of values, and the columns of two matrices with it.
template <class Real, class T>
void sort_columns(Dense<Real> values, bool descending, Dense<T> first, Dense<T> second) {
  for (int p = 0; p < values.columns; ++p) {
    for (int q = p + 1; q < values.columns; ++q) {
      const auto is_wrong = descending ? values(0, p) < values(0, q) : values(0, p) > values(0, q);
      if (!any_lane(is_wrong)) continue;
      values.swap_columns(is_wrong, p, q);
      first.swap_columns(is_wrong, p, q);
      second.swap_columns(is_wrong, p, q);
    }
  }
}

template <class T> void eigh(Problem<T>& problem) {
  using Real = RealOf<T>;
  const Dense<T> a = problem.a;
  const int n = a.columns;
  const Dense<Real> values = problem.results.template take<Real>(1, n);
  const Dense<T> vectors = problem.results.template take<T>(problem.has_vectors ? n : 0, n);
  const Real scale = problem.normalise();
  vectors.set_identity();
  for (int j = 0; j < n; ++j) values(0, j) = real_of(a(j, j));
  sweep_until_converged(problem, [&](int p, int q) {
    const T gamma = a(p, q);
    const auto is_needed = is_significant(values(0, p), values(0, q), squared(gamma), epsilon / 2);
    if (!any_lane(is_needed)) return Real(0.0);
    const Rotation<T> rotation(values(0, p), values(0, q), gamma, is_needed);
    values(0, p) = values(0, p) - rotation.shift;
    values(0, q) = values(0, q) + rotation.shift;
    rotation.apply(a, p, q);
    a(p, q) = pick(is_needed, T(0.0), gamma);
    a(q, p) = conj_of(a(p, q));
    for (int i = 0; i < n; ++i) {
      a(p, i) = conj_of(a(i, p));
      a(q, i) = conj_of(a(i, q));
    }
    rotation.apply(vectors, p, q);
    return pick(is_needed, Real(1.0), Real(0.0));
  });
  sort_columns(values, false, vectors, Dense<T>{});
  for (int j = 0; j < n; ++j) values(0, j) = values(0, j) * scale;
}

/// Rotates the columns of a until they are orthogonal, so that A V = U S. U then comes from the QR
/// factorisation of A V, which also supplies the columns whose singular value is zero.
template <class T> void svd(Problem<T>& problem) {
  using Real = RealOf<T>;
  const Dense<T> a = problem.a;
  const int m = a.rows, n = a.columns;
  const Dense<Real> values = problem.results.template take<Real>(1, n);
  const Dense<T> u = problem.results.template take<T>(m, problem.has_vectors ? problem.basis : 0);
  const Dense<T> v = problem.results.template take<T>(problem.has_vectors ? n : 0, n);
  const Real scale = problem.normalise();
  const double tolerance = epsilon * (1 + sqrt(double(m)));
  v.set_identity();
  sweep_until_converged(problem, [&](int p, int q) {
    Real alpha = 0.0, beta = 0.0;
    T gamma(0.0);
    for (int i = 0; i < m; ++i) {
      alpha = alpha + squared(a(i, p));
      beta = beta + squared(a(i, q));
      gamma = gamma + conj_of(a(i, p)) * a(i, q);
    }
    const auto is_needed = is_significant(alpha, beta, squared(gamma), tolerance);
    if (!any_lane(is_needed)) return Real(0.0);
    const Rotation<T> rotation(alpha, beta, gamma, is_needed);
    rotation.apply(a, p, q);
    rotation.apply(v, p, q);
    return pick(is_needed, Real(1.0), Real(0.0));
  });
  for (int j = 0; j < n; ++j) {
    Real total = 0.0;
    for (int i = 0; i < m; ++i) total = total + squared(a(i, j));
    values(0, j) = sqrt(total) * scale;
  }
  sort_columns(values, true, a, v);
  if (!problem.has_vectors) return;
  householder_qr(a, u, problem.temporaries.template take<T>(n, 1).data);
  for (int j = 0; j < n; ++j) {
    const Real sign = pick(real_of(a(j, j)) < Real(0.0), Real(-1.0), Real(1.0));
    for (int i = 0; i < m; ++i) u(i, j) = u(i, j) * sign;
    for (int i = 0; i <= j; ++i) {
      const T upper = v(i, j);
      v(i, j) = conj_of(v(j, i));
      v(j, i) = conj_of(upper);
    }
  }
}

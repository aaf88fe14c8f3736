// The SVD by the one-sided Jacobi method, which sweeps over all pairs of columns and rotates each pair.
// A matrix that has converged gets the identity for a rotation, so its results do not depend on the
// matrices in the other lanes.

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
};

/// Rotates two columns of a until they are orthogonal, and those of v with them. Returns 1 for each
/// matrix that needed it, and 0 for the others.
template <class T> RealOf<T> orthogonalise(Dense<T> a, Dense<T> v, int p, int q) {
  using Real = RealOf<T>;
  Real alpha = 0.0, beta = 0.0;
  T gamma(0.0);
  for (int i = 0; i < a.rows; ++i) {
    alpha = alpha + squared(a(i, p));
    beta = beta + squared(a(i, q));
    gamma = gamma + conj_of(a(i, p)) * a(i, q);
  }
  const Real tolerance_squared = epsilon * epsilon * (3 + a.rows);
  const auto is_needed = squared(gamma) > larger(alpha * beta * tolerance_squared, Real(0x1p-930));
  if (!any_lane(is_needed)) return 0.0;
  const Rotation<T> rotation(alpha, beta, gamma, is_needed);
  rotation.apply(a, p, q);
  rotation.apply(v, p, q);
  return pick(is_needed, Real(1.0), Real(0.0));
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
  v.set_identity();
  Real rotations = 1.0;
  for (int sweep = 0; sweep < most_sweeps && any_lane(rotations > Real(0.0)); ++sweep) {
    rotations = 0.0;
    // Neighbouring pairs in this order share no column, so the processor can overlap their work.
    for (int total = 1; total < 2 * n - 2; ++total) {
      for (int p = total < n ? 0 : total - n + 1; 2 * p < total; ++p)
        rotations = rotations + orthogonalise(a, v, p, total - p);
    }
  }
  problem.fail_where(rotations > Real(0.0));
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

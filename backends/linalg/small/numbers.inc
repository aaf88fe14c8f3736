// The numbers and matrices of the small decompositions.
//
// The files of this folder are compiled twice: into the CPU backend, and as part of a CUDA module.
// They therefore use no library. `Real` is a double, or on the CPU a vector that holds one element
// of several matrices, so code that takes a `Real` chooses with pick() where it would branch. `T` is
// a Real or a Complex<Real>. The includer supplies sqrt, fabs and not_a_number.

inline double pick(bool condition, double a, double b) { return condition ? a : b; }
inline bool any_lane(bool condition) { return condition; }

constexpr double epsilon = 0x1p-52;

template <class Real> struct Complex {
  Complex(Real real = 0.0, Real imag = 0.0) : re(real), im(imag) {}
  Real re, im;
};

template <class R> Complex<R> operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R> Complex<R> operator-(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }
template <class R> Complex<R> operator*(Complex<R> a, R b) { return {a.re * b, a.im * b}; }
template <class R> Complex<R> operator/(Complex<R> a, R b) { return {a.re / b, a.im / b}; }
template <class R> Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class Mask, class R> Complex<R> pick(Mask condition, Complex<R> a, Complex<R> b) {
  return {pick(condition, a.re, b.re), pick(condition, a.im, b.im)};
}

template <class R> R real_of(R x) { return x; }
template <class R> R real_of(Complex<R> z) { return z.re; }
template <class R> R imag_of(R /*x*/) { return 0.0; }
template <class R> R imag_of(Complex<R> z) { return z.im; }
template <class R> R conj_of(R x) { return x; }
template <class R> Complex<R> conj_of(Complex<R> z) { return {z.re, R(0.0) - z.im}; }
template <class R> R squared(R x) { return x * x; }
template <class R> R squared(Complex<R> z) { return z.re * z.re + z.im * z.im; }

/// A cheap measure of size that cannot underflow: |x|, or |re| + |im|.
template <class R> R extent(R x) { return fabs(x); }
template <class R> R extent(Complex<R> z) { return fabs(z.re) + fabs(z.im); }

template <class R> Complex<R> operator/(Complex<R> a, Complex<R> b) {
  const R scale = extent(b);
  const Complex<R> unit = b / scale;
  return a * conj_of(unit) / (squared(unit) * scale);
}

template <class R> R larger(R a, R b) { return pick(a > b, a, b); }

template <class T> using RealOf = decltype(real_of(T()));

/// A column-major matrix, or a block of one.
template <class T> struct Dense {
  T* data;
  int rows, columns, leading;

  T& operator()(int i, int j) const { return data[i + j * leading]; }
  Dense from(int i, int j) const { return {&(*this)(i, j), rows - i, columns - j, leading}; }

  void set_identity() const {
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < rows; ++i) (*this)(i, j) = T(i == j ? 1.0 : 0.0);
    }
  }

  /// Exchanges two columns where the condition holds.
  template <class Mask> void swap_columns(Mask condition, int p, int q) const {
    for (int i = 0; i < rows; ++i) {
      const T first = (*this)(i, p);
      (*this)(i, p) = pick(condition, (*this)(i, q), first);
      (*this)(i, q) = pick(condition, first, (*this)(i, q));
    }
  }
};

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

/// Hands out consecutive matrices from an array of real numbers.
template <class Real> struct Cursor {
  Real* next;

  template <class T> Dense<T> take(int rows, int columns) {
    const Dense<T> matrix{reinterpret_cast<T*>(next), rows, columns, rows};
    next += rows * columns * int(sizeof(T) / sizeof(Real));
    return matrix;
  }
};

/// One decomposition, as core/graph/decomposition.h declares it.
template <class T> struct Problem {
  using Real = RealOf<T>;

  /// `work` has room for the results, and then holds a.
  Problem(Real* work, int result_size, int m, int n, int basis_size, bool with_vectors)
      : results{work},
        temporaries{work + result_size},
        a(temporaries.template take<T>(m, n)),
        basis(basis_size),
        has_vectors(with_vectors) {}

  Cursor<Real> results, temporaries;
  Dense<T> a;
  int basis;
  bool has_vectors;

  /// 0 while all is well, and NaN if the results are to be NaN.
  Real failure = 0.0;

  /// Scales a by a power of two so that its squares neither overflow nor underflow, and returns the
  /// factor that undoes this. A matrix that is not finite fails, and is replaced by zeros.
  Real normalise() {
    const int size = a.rows * a.columns;
    Real largest = 0.0, scale = 1.0;
    for (int e = 0; e < size; ++e) {
      largest = larger(largest, extent(a.data[e] * Real(0.5)));
      failure = failure + extent(a.data[e] * Real(0.0));
    }
    for (int round = 0; round < 3; ++round) {
      const Real scaled = largest * scale;
      scale = scale * pick(scaled > Real(0x1p165), Real(0x1p-330),
                           pick(scaled < Real(0x1p-165), Real(0x1p330), Real(1.0)));
    }
    for (int e = 0; e < size; ++e) a.data[e] = pick(failure < Real(1.0), a.data[e] * scale, T(0.0));
    return Real(1.0) / scale;
  }

  template <class Mask> void fail_where(Mask condition) {
    failure = pick(condition, Real(not_a_number()), failure);
  }
};

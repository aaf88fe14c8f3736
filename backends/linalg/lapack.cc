#include "backends/linalg/lapack.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <mutex>
#include <numeric>
#include <string>
#include <string_view>
#include <type_traits>

#include "backends/shared_library.h"

namespace weir::backend {
namespace {

using Integer = std::int32_t;
using Routine = core::Library::Routine;

enum Procedure : std::uint8_t { getrf, geqrf, orgqr, syevd, gesdd, geev, procedure_count };

struct Procedures {
  /// Those for f32, f64, c64 and c128, which LAPACK marks with s, d, c and z.
  std::array<std::array<void (*)(), procedure_count>, 4> by_type;
  int (*thread_count)();  ///< Null unless the library is OpenBLAS.
};

const Procedures& procedures() {
  static const Procedures loaded = [] {
    const SharedLibrary library("LAPACK, which large decompositions use,", "WEIR_LAPACK",
                                {"libopenblas.so.0", "liblapack.so.3"});
    constexpr std::array real = {"getrf_", "geqrf_", "orgqr_", "syevd_", "gesdd_", "geev_"};
    constexpr std::array complex = {"getrf_", "geqrf_", "ungqr_", "heevd_", "gesdd_", "geev_"};
    Procedures found{};
    for (std::size_t type = 0; type < found.by_type.size(); ++type) {
      for (std::size_t p = 0; p < procedure_count; ++p) {
        const std::string name = "sdcz"[type] + std::string((type < 2 ? real : complex)[p]);
        library.find(found.by_type[type][p], name.c_str());
      }
    }
    if (const char* name = "openblas_get_num_threads"; library.has(name))
      library.find(found.thread_count, name);
    return found;
  }();
  return loaded;
}

/// Fortran takes every argument by its address.
template <class T>
const void* address_of(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return &argument;
  }
}

template <class>
using Address = const void*;

/// One decomposition of a matrix of T, which is Real or std::complex<Real>.
template <class Real, class T>
class LapackCall {
 public:
  LapackCall(const core::Decomposition& d, const Matrix& real, const Matrix& imag,
             std::byte* results, std::byte* scratch)
      : d_(d),
        real_(real),
        imag_(imag),
        m_(static_cast<Integer>(d.rows)),
        n_(static_cast<Integer>(d.columns)),
        basis_(static_cast<Integer>(d.basis_size())),
        space_(d.lapack_workspace()),
        results_(reinterpret_cast<Real*>(results)),
        matrices_(reinterpret_cast<T*>(scratch)),
        work_(matrices_ + space_.matrices),
        reals_(reinterpret_cast<Real*>(work_ + space_.work)),
        integers_(reinterpret_cast<Integer*>(reals_ + space_.reals)),
        work_size_(static_cast<Integer>(space_.work)) {}

  void run() {
    if (d_.routine == Routine::lu) return lu();
    const bool has_succeeded = d_.routine == Routine::qr     ? qr()
                               : d_.routine == Routine::eigh ? eigh()
                               : d_.routine == Routine::svd  ? svd()
                                                             : eig();
    if (!has_succeeded)
      std::fill_n(results_, d_.result_size(), std::numeric_limits<Real>::quiet_NaN());
  }

 private:
  static constexpr bool is_complex = !std::is_same_v<T, Real>;

  /// Returns whether the procedure reports success. The last two arguments are the lengths of the
  /// one-letter options, which a procedure without such options ignores.
  template <class... Arguments>
  static bool call(Procedure procedure, const Arguments&... arguments) {
    using Function = void (*)(Address<Arguments>..., Integer*, std::size_t, std::size_t);
    const auto function = procedures().by_type[2 * is_complex + (sizeof(Real) == 8)][procedure];
    Integer info = 0;
    reinterpret_cast<Function>(function)(address_of(arguments)..., &info, 1, 1);
    return info == 0;
  }

  /// The results lie one after another, so this gives the next.
  template <class Element>
  Element* next_result(std::int64_t count) {
    auto* const result = reinterpret_cast<Element*>(results_ + taken_);
    taken_ += count * static_cast<std::int64_t>(sizeof(Element) / sizeof(Real));
    return result;
  }

  /// Copies the matrix in column-major order, and returns whether it is finite. It goes a band of
  /// rows at a time, so that a row-major source stays in the cache.
  bool copy_matrix(T* to) const {
    constexpr std::int64_t band = 16;
    constexpr int parts = is_complex ? 2 : 1;
    bool is_finite = true;
    for (int part = 0; part < parts; ++part) {
      const Matrix& source = part == 0 ? real_ : imag_;
      const auto* from = reinterpret_cast<const Real*>(source.data);
      for (std::int64_t first = 0; first < m_; first += band) {
        for (std::int64_t j = 0; j < n_; ++j) {
          for (std::int64_t i = first; i < std::min<std::int64_t>(first + band, m_); ++i) {
            const Real x = from[i * source.row_stride + j * source.column_stride];
            reinterpret_cast<Real*>(to)[parts * (i + j * m_) + part] = x;
            is_finite &= std::isfinite(x);
          }
        }
      }
    }
    return is_finite;
  }

  void lu() {
    T* const factors = next_result<T>(d_.rows * n_);
    Real* const order = next_result<Real>(m_);
    copy_matrix(matrices_);
    call(getrf, m_, n_, matrices_, m_, integers_);  // A zero pivot is no failure.
    std::iota(order, order + m_, Real{0});
    for (Integer k = 0; k < std::min(m_, n_); ++k) std::swap(order[k], order[integers_[k] - 1]);
    for (std::int64_t i = 0; i < m_; ++i) {
      for (std::int64_t j = 0; j < n_; ++j) factors[i * n_ + j] = matrices_[i + j * m_];
    }
  }

  bool qr() {
    T* const r = next_result<T>(d_.columns * basis_);
    T* const q = next_result<T>(0);
    T* const taus = matrices_;
    T* const a = d_.has_vectors() && m_ >= n_ ? q : matrices_ + n_;
    if (!copy_matrix(a) || !call(geqrf, m_, n_, a, m_, taus, work_, work_size_)) return false;
    for (std::int64_t j = 0; j < n_; ++j) {
      for (std::int64_t i = 0; i < basis_; ++i) r[i + j * basis_] = i <= j ? a[i + j * m_] : T{};
    }
    if (!d_.has_vectors()) return true;
    if (a != q) std::copy_n(a, d_.rows * basis_, q);
    return call(orgqr, m_, basis_, std::min(m_, n_), q, m_, taus, work_, work_size_);
  }

  bool eigh() {
    Real* const values = next_result<Real>(n_);
    T* const a = d_.has_vectors() ? next_result<T>(0) : matrices_;
    if (!copy_matrix(a)) return false;
    const char job = d_.has_vectors() ? 'V' : 'N';
    const auto integers = static_cast<Integer>(space_.integers);
    if constexpr (is_complex) {
      return call(syevd, job, 'L', n_, a, n_, values, work_, work_size_, reals_,
                  static_cast<Integer>(space_.reals), integers_, integers);
    }
    return call(syevd, job, 'L', n_, a, n_, values, work_, work_size_, integers_, integers);
  }

  bool svd() {
    Real* const values = next_result<Real>(n_);
    T* const u = next_result<T>(d_.has_vectors() ? d_.rows * basis_ : 0);
    T* const vh = next_result<T>(0);
    if (!copy_matrix(matrices_)) return false;
    const char job = !d_.has_vectors() ? 'N' : basis_ > n_ ? 'A' : 'S';
    const auto with = [&](auto... rest) {
      return call(gesdd, job, m_, n_, matrices_, m_, values, u, m_, vh, n_, work_, work_size_,
                  rest...);
    };
    return is_complex ? with(reals_, integers_) : with(integers_);
  }

  bool eig() {
    auto* const values = next_result<std::complex<Real>>(n_);
    auto* const vectors = next_result<std::complex<Real>>(0);
    if (!copy_matrix(matrices_)) return false;
    const char job = d_.has_vectors() ? 'V' : 'N';
    if constexpr (is_complex) {
      return call(geev, 'N', job, n_, matrices_, n_, values, vectors, n_, vectors, n_, work_,
                  work_size_, reals_);
    } else {
      Real* const packed = matrices_ + d_.rows * n_;
      Real* const imaginary = reals_ + n_;
      if (!call(geev, 'N', job, n_, matrices_, n_, reals_, imaginary, packed, n_, packed, n_, work_,
                work_size_))
        return false;
      // The two vectors of a conjugate pair are packed as a real and an imaginary column.
      for (std::int64_t j = 0; j < n_; ++j) {
        values[j] = {reals_[j], imaginary[j]};
        for (std::int64_t e = j * n_; e < (j + 1) * n_ && d_.has_vectors(); ++e) {
          vectors[e] = imaginary[j] < 0
                           ? std::conj(vectors[e - n_])
                           : std::complex(packed[e], imaginary[j] > 0 ? packed[e + n_] : 0);
        }
      }
      return true;
    }
  }

  const core::Decomposition& d_;
  Matrix real_, imag_;
  Integer m_, n_, basis_;
  core::Decomposition::LapackWorkspace space_;
  Real* results_;
  std::int64_t taken_ = 0;
  T* matrices_;
  T* work_;
  Real* reals_;
  Integer* integers_;
  Integer work_size_;
};

}  // namespace

void load_lapack() { (void)procedures(); }

void decompose_with_lapack(const core::Decomposition& decomposition, const Matrix& real,
                           const Matrix& imag, std::byte* results, std::byte* scratch) {
  // Calls that compete for OpenBLAS's threads are slower than the same calls in turn.
  static std::mutex mutex;
  std::unique_lock turn(mutex, std::defer_lock);
  if (procedures().thread_count != nullptr && procedures().thread_count() > 1) turn.lock();
  const auto run = [&]<class Real>(Real) {
    if (decomposition.is_complex)
      return LapackCall<Real, std::complex<Real>>(decomposition, real, imag, results, scratch)
          .run();
    LapackCall<Real, Real>(decomposition, real, imag, results, scratch).run();
  };
  real.dtype == f32 ? run(float{}) : run(double{});
}

}  // namespace weir::backend

#include "tools/cuda_simulator/driver/libraries/solver.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "tools/cuda_simulator/driver/libraries/workspace.h"

namespace simulator {
namespace {

namespace small {

using std::fabs;
using std::sqrt;

double not_a_number() { return std::nan(""); }

#include "backends/linalg/small/numbers.inc"

#include "backends/linalg/small/factorise.inc"
#include "backends/linalg/small/hermitian.inc"
#include "backends/linalg/small/svd.inc"

}  // namespace small

using SolverRoutine = Factorisation::Routine;

// T is a double or a complex one.
template <class T>
class Factoriser {
 public:
  Factoriser(const Factorisation& problem, const Execution& execution)
      : p_(problem),
        execution_(execution),
        m_(static_cast<int>(problem.rows)),
        n_(static_cast<int>(problem.columns)),
        elements_(m_ * n_),
        a_{elements_.data(), m_, n_, m_} {}

  void run() {
    load(p_.matrix, p_.leading, a_);
    int info = 0;
    switch (p_.routine) {
      case SolverRoutine::potrf: info = cholesky(); break;
      case SolverRoutine::getrf: info = lu(); break;
      case SolverRoutine::geqrf: qr(); break;
      case SolverRoutine::orgqr: form_q(); break;
      default: info = iterate();
    }
    store(p_.matrix, p_.leading, a_);
    *on_host<int>(p_.info) = info;
  }

 private:
  // The extent of each array has been checked when the work was made.
  template <class Stored>
  Stored* on_host(const void* address) const {
    return reinterpret_cast<Stored*>(execution_.reach(Range::at(address_of(address), 1)));
  }

  // Calls visit(stored, held) for each real number of a matrix on the device and of its copy here.
  template <class U>
  void pair_up(const void* address, std::int64_t leading, small::Dense<U> copy, auto visit) const {
    constexpr int parts = std::is_same_v<U, double> ? 1 : 2;
    const auto with = [&](auto* stored) {
      for (int j = 0; j < copy.columns; ++j) {
        for (int e = 0; e < parts * copy.rows; ++e)
          visit(stored[parts * j * leading + e], reinterpret_cast<double*>(&copy(0, j))[e]);
      }
    };
    p_.is_double ? with(on_host<double>(address)) : with(on_host<float>(address));
  }

  template <class U>
  void load(const void* address, std::int64_t leading, small::Dense<U> to) const {
    pair_up(address, leading, to, [](auto stored, double& held) { held = stored; });
  }

  template <class U>
  void store(const void* address, std::int64_t leading, small::Dense<U> from) const {
    pair_up(address, leading, from,
            []<class S>(S& stored, double held) { stored = static_cast<S>(held); });
  }

  // A failure leaves finite numbers behind, and a NaN is not reported as one.
  int cholesky() {
    for (int k = 0; k < n_; ++k) {
      const double pivot = small::real_of(a_(k, k));
      if (pivot <= 0) return k + 1;
      for (int i = k + 1; i < n_; ++i) a_(i, k) = a_(i, k) / std::sqrt(pivot);
      a_(k, k) = std::sqrt(pivot);
      for (int j = k + 1; j < n_; ++j) {
        for (int i = j; i < n_; ++i) a_(i, j) = a_(i, j) - a_(i, k) * small::conj_of(a_(j, k));
      }
    }
    return 0;
  }

  int lu() {
    int info = 0;
    for (int k = 0; k < std::min(m_, n_); ++k) {
      int pivot = k;
      for (int i = k + 1; i < m_; ++i) {
        if (small::extent(a_(i, k)) > small::extent(a_(pivot, k))) pivot = i;
      }
      on_host<std::int64_t>(p_.values)[k] = pivot + 1;
      for (int j = 0; j < n_; ++j) std::swap(a_(k, j), a_(pivot, j));
      if (small::extent(a_(k, k)) == 0) {
        if (info == 0) info = k + 1;
        continue;
      }
      for (int i = k + 1; i < m_; ++i) a_(i, k) = a_(i, k) / a_(k, k);
      for (int j = k + 1; j < n_; ++j) {
        for (int i = k + 1; i < m_; ++i) a_(i, j) = a_(i, j) - a_(i, k) * a_(k, j);
      }
    }
    return info;
  }

  void qr() {
    const int count = std::min(m_, n_);
    std::vector<T> factors(count);
    small::householder_qr(a_, small::Dense<T>{}, factors.data());
    store(p_.values, count, small::Dense<T>{factors.data(), count, 1, count});
  }

  void form_q() {
    const auto count = static_cast<int>(p_.reflectors);
    std::vector<T> factors(count), reflectors = elements_;
    load(p_.values, count, small::Dense<T>{factors.data(), count, 1, count});
    a_.set_identity();
    small::apply_reflectors(small::Dense<T>{reflectors.data(), m_, count, m_}, factors.data(),
                            count, a_);
  }

  // The eigenvalues or the singular values. The matrix is destroyed unless it takes eigenvectors.
  int iterate() {
    const bool is_svd = p_.routine == SolverRoutine::gesvd;
    const auto basis = static_cast<int>(p_.basis);
    const int result_size = n_ + 2 * (m_ * basis + n_ * n_);
    std::vector<double> work(result_size + 2 * m_ * n_ + 5 * n_);
    small::Problem<T> problem(work.data(), result_size, m_, n_, basis, basis > 0);
    for (int j = 0; j < n_; ++j) {
      for (int i = is_svd ? 0 : j; i < m_; ++i) {
        require(std::isfinite(small::real_of(a_(i, j))) && std::isfinite(small::imag_of(a_(i, j))),
                CUDA_ERROR_LAUNCH_FAILED,
                "an iteration is undefined for a matrix that is not finite");
        problem.a(i, j) = a_(i, j);
      }
    }
    is_svd ? small::svd(problem) : small::eigh(problem);
    small::Cursor<double> results{work.data()};
    store(p_.values, n_, results.take<double>(n_, 1));
    const small::Dense<T> left = results.take<T>(m_, basis);
    std::ranges::fill(elements_, T(small::not_a_number()));
    if (basis > 0 && is_svd) {
      store(p_.left, p_.left_leading, left);
      store(p_.right, p_.right_leading, results.take<T>(n_, n_));
    } else {
      std::copy_n(left.data, m_ * basis, elements_.begin());
    }
    return problem.failure == 0 ? 0 : 1;
  }

  const Factorisation& p_;
  const Execution& execution_;
  int m_, n_;
  std::vector<T> elements_;
  small::Dense<T> a_;
};

}  // namespace

void check_extents(const Factorisation& p) {
  require_valid(p.rows > 0 && p.columns > 0, "an empty matrix is not simulated");
  require_valid(p.leading >= p.rows, "A has ", p.rows, " rows and a leading dimension of ",
                p.leading);
  if (p.routine == SolverRoutine::orgqr) {
    require_valid(p.rows >= p.columns && p.columns >= p.reflectors && p.reflectors > 0,
                  "orgqr needs m >= n >= k");
  }
  if (p.routine != SolverRoutine::gesvd) return;
  require_valid(p.rows >= p.columns, "gesvd needs m >= n");
  require_valid(p.left_leading >= p.rows && p.right_leading >= p.columns,
                "a leading dimension of the singular vectors is too small");
}

Work factorisation_work(const Factorisation& p) {
  check_extents(p);
  Work work;
  work.name = "cuSOLVER routine";
  const auto add = [&](const char* name, const void* address, std::int64_t count,
                       std::uint64_t size) {
    const Range range = checked_array(name, address, count * size, size);
    require_valid(!work.named.overlap(range), name, " overlaps another argument");
    work.named.add(range);
  };
  const std::uint64_t element = p.element_bytes();
  const std::int64_t shorter = std::min(p.rows, p.columns);
  add("A", p.matrix, (p.columns - 1) * p.leading + p.rows, element);
  add("info", p.info, 1, sizeof(int));
  switch (p.routine) {
    case SolverRoutine::potrf: break;
    case SolverRoutine::getrf: add("ipiv", p.values, shorter, sizeof(std::int64_t)); break;
    case SolverRoutine::geqrf: add("tau", p.values, shorter, element); break;
    case SolverRoutine::orgqr: add("tau", p.values, p.reflectors, element); break;
    default: add("the array of values", p.values, shorter, p.real_bytes());
  }
  if (p.routine == SolverRoutine::gesvd && p.basis > 0) {
    add("U", p.left, (p.basis - 1) * p.left_leading + p.rows, element);
    add("VT", p.right, (p.columns - 1) * p.right_leading + p.columns, element);
  }
  work.run = [p, arrays = work.named](const Execution& execution) {
    p.is_complex ? Factoriser<small::Complex<double>>(p, execution).run()
                 : Factoriser<double>(p, execution).run();
    execution.accesses.written.add(arrays);
  };
  return work;
}

}  // namespace simulator

#include "backends/cpu/linalg/small_decompositions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/small_decompositions.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weir::cpu_backend::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using LaneMask = hn::Mask<Doubles>;

/// The same element of several matrices.
struct Lanes {
  HWY_INLINE Lanes(double x = 0) : v(hn::Set(Doubles(), x)) {}
  HWY_INLINE Lanes(hn::Vec<Doubles> vector) : v(vector) {}
  hn::Vec<Doubles> v;
};

HWY_INLINE Lanes operator+(Lanes a, Lanes b) { return hn::Add(a.v, b.v); }
HWY_INLINE Lanes operator-(Lanes a, Lanes b) { return hn::Sub(a.v, b.v); }
HWY_INLINE Lanes operator*(Lanes a, Lanes b) { return hn::Mul(a.v, b.v); }
HWY_INLINE Lanes operator/(Lanes a, Lanes b) { return hn::Div(a.v, b.v); }
HWY_INLINE LaneMask operator<(Lanes a, Lanes b) { return hn::Lt(a.v, b.v); }
HWY_INLINE LaneMask operator>(Lanes a, Lanes b) { return hn::Gt(a.v, b.v); }
HWY_INLINE Lanes sqrt(Lanes x) { return hn::Sqrt(x.v); }
HWY_INLINE Lanes fabs(Lanes x) { return hn::Abs(x.v); }
HWY_INLINE Lanes pick(LaneMask mask, Lanes a, Lanes b) { return hn::IfThenElse(mask, a.v, b.v); }
HWY_INLINE bool any_lane(LaneMask mask) { return !hn::AllFalse(Doubles(), mask); }

using std::fabs;
using std::sqrt;

double not_a_number() { return std::numeric_limits<double>::quiet_NaN(); }

#include "backends/linalg/small/numbers.inc"

#include "backends/linalg/small/factorise.inc"
#include "backends/linalg/small/hermitian.inc"
#include "backends/linalg/small/schur.inc"
#include "backends/linalg/small/svd.inc"

/// Copies the matrices of a group into the lanes of `a`. The last matrix fills the spare lanes.
template <class Stored>
void gather(const core::Decomposition& d, std::span<const BatchItem> group, int lanes, double* a) {
  const int parts = d.is_complex ? 2 : 1;
  for (int lane = 0; lane < lanes; ++lane) {
    const BatchItem& item = group[std::min<std::size_t>(lane, group.size() - 1)];
    for (int part = 0; part < parts; ++part) {
      const backend::Matrix& matrix = part == 0 ? item.real : item.imag;
      const auto* from = reinterpret_cast<const Stored*>(matrix.data);
      double* to = a + std::ptrdiff_t{part} * lanes + lane;
      for (std::int64_t j = 0; j < d.columns; ++j) {
        for (std::int64_t i = 0; i < d.rows; ++i, to += std::ptrdiff_t{parts} * lanes)
          *to = from[i * matrix.row_stride + j * matrix.column_stride];
      }
    }
  }
}

template <class Stored>
void scatter(const double* results, std::int64_t size, int lanes, const double* failures,
             std::span<const BatchItem> group) {
  for (std::size_t lane = 0; lane < group.size(); ++lane) {
    auto* to = reinterpret_cast<Stored*>(group[lane].results);
    // Adding the failure also removes the signs of zeros, which other lanes may have changed.
    for (std::int64_t e = 0; e < size; ++e)
      to[e] = static_cast<Stored>(results[e * lanes + lane] + failures[lane]);
  }
}

template <class T>
void run_routine(void (*routine)(Problem<T>&), const core::Decomposition& d,
                 std::int64_t result_size, std::span<const BatchItem> group, std::byte* scratch) {
  using Real = RealOf<T>;
  constexpr std::size_t lanes = sizeof(Real) / sizeof(double);
  const bool is_single = group[0].real.dtype == f32;
  auto* const work = reinterpret_cast<double*>(scratch);
  for (std::size_t first = 0; first < group.size(); first += lanes) {
    const auto items = group.subspan(first, std::min(lanes, group.size() - first));
    (is_single ? gather<float> : gather<double>)(d, items, lanes, work + result_size * lanes);
    Problem<T> problem(reinterpret_cast<Real*>(work), static_cast<int>(result_size),
                       static_cast<int>(d.rows), static_cast<int>(d.columns),
                       static_cast<int>(d.basis_size()), d.has_vectors());
    routine(problem);
    (is_single ? scatter<float>
               : scatter<double>)(work, result_size, lanes,
                                  reinterpret_cast<const double*>(&problem.failure), items);
  }
}

/// LU and the general eigenproblem branch on the data, and so take one matrix at a time.
template <class Vector, class Scalar>
void run_in(const core::Decomposition& d, std::int64_t result_size,
            std::span<const BatchItem> group, std::byte* scratch) {
  using Routine = core::Library::Routine;
  switch (d.routine) {
    case Routine::lu: return run_routine(lu<Scalar>, d, result_size, group, scratch);
    case Routine::eig: return run_routine(eig<Scalar>, d, result_size, group, scratch);
    case Routine::qr: return run_routine(qr<Vector>, d, result_size, group, scratch);
    case Routine::eigh: return run_routine(eigh<Vector>, d, result_size, group, scratch);
    default: return run_routine(svd<Vector>, d, result_size, group, scratch);
  }
}

void decompose_group(const core::Decomposition& d, std::int64_t result_size,
                     std::span<const BatchItem> group, std::byte* scratch) {
  if (d.is_complex) return run_in<Complex<Lanes>, Complex<double>>(d, result_size, group, scratch);
  run_in<Lanes, double>(d, result_size, group, scratch);
}

}  // namespace
}  // namespace weir::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir::cpu_backend {
namespace {

HWY_EXPORT(decompose_group);

}  // namespace

void decompose_small(const core::Decomposition& decomposition, std::int64_t result_size,
                     std::span<const BatchItem> group, std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(decompose_group)(decomposition, result_size, group, scratch);
}

}  // namespace weir::cpu_backend
#endif

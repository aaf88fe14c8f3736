// LAPACK's factorisations and decompositions as work, computed in f64 by weir's small routines.
#pragma once

#include <cstdint>

#include "tools/cuda_simulator/driver/work.h"

namespace simulator {

// One column-major matrix, and the arrays for its results. Those that a routine lacks are null.
struct Factorisation {
  enum class Routine { potrf, getrf, geqrf, orgqr, syevd, gesvd };

  Routine routine;
  bool is_double = false, is_complex = false;
  std::int64_t rows = 0, columns = 0, leading = 0;
  std::int64_t reflectors = 0;  // For orgqr.
  std::int64_t basis = 0;       // The number of eigenvectors or left singular vectors.
  std::int64_t left_leading = 0, right_leading = 0;

  const void* matrix = nullptr;
  const void* values = nullptr;  // Pivots, reflectors' factors, eigenvalues or singular values.
  const void *left = nullptr, *right = nullptr;
  const void* info = nullptr;

  std::uint64_t real_bytes() const { return is_double ? 8 : 4; }
  std::uint64_t element_bytes() const { return real_bytes() * (is_complex ? 2 : 1); }
};

void check_extents(const Factorisation& problem);

// This checks the arrays too.
Work factorisation_work(const Factorisation& problem);

}  // namespace simulator

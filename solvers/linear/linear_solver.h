// A linear solve as one node of a graph, whose derivatives are further solves with the same matrix
// or its transpose. They therefore do not depend on how the solution was found, and need no tape.
#pragma once

#include <functional>
#include <memory>

#include "solvers/support/unknowns.h"
#include "weir/solvers/linear.h"

namespace weir::solvers {

/// One system for a method to solve. Nothing that the method records is differentiated.
struct LinearProblem {
  LinearMap apply;
  LinearMap inverse;  ///< Exact or approximate. It is empty if there is none.
  Array b;
  Array start;  ///< It has no value if the start is zero.

  /// Whether this solve gives a derivative. That has a scale of its own, to which atol does not
  /// apply.
  bool is_derivative;
  Array atol;
};

struct LinearAlgorithm {
  /// Like any derivative rule, this may hold no array.
  std::function<Array(const LinearProblem&)> solve;

  /// If this is set, reverse mode solves with the matrix itself, and checks that it is symmetric to
  /// this relative tolerance.
  std::optional<double> symmetric_within{};

  /// Skips the tracking of structural zeros, which would cost as much as a small direct solve.
  bool ignores_zeros = false;
};

/// The functions that define a system, each of which is traced once.
struct LinearMaps {
  LinearMap apply;
  LinearMap inverse{};
  LinearMap
      inverse_of_transpose{};  ///< By default, `inverse` is transposed where that is possible.
};

/// Solves systems with one matrix, differentiably in b and in whatever `apply` captures.
class LinearSolver {
 public:
  LinearSolver(const LinearMaps& maps, const Array& like, const LinearAlgorithm& algorithm,
               const Array& atol = literal(0));

  Array operator()(const Array& b, const Array& start = {}) const;

 private:
  struct System;

  Leaves operands_;
  std::shared_ptr<const System> system_;
};

/// The algorithm that applies an exact inverse, and checks the residual if `rtol` is given.
LinearAlgorithm direct(std::optional<double> rtol = {}, OnFailure on_failure = OnFailure::error,
                       const char* message = "");

}  // namespace weir::solvers

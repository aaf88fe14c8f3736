// Tracing the functions that a solver is given, and taking their derivatives.
#pragma once

#include <cstddef>
#include <functional>

#include "solvers/support/control.h"

namespace weir::solvers {

using detail::FlatFunction;
using ArrayFunction = std::function<Array(const Array&)>;

/// Traces f once, and returns a function that records the same operations wherever it is called.
/// `more` counts the transformations that the solver itself will apply.
FlatFunction traced_on_leaves(const FlatFunction& f, const Leaves& like, ops::Pending more = {});
ArrayFunction traced(const ArrayFunction& f, const Array& like, ops::Pending more = {});

/// f, with a check that its results have the types of its first `count` arguments.
FlatFunction keeping_types(const FlatFunction& f, std::size_t count, const char* what);

FlatFunction on_one_leaf(const ArrayFunction& f);

/// The results of f, followed by their tangents along dx. A tangent without a value is zero.
Leaves with_tangents(const FlatFunction& f, const Leaves& x, const Leaves& dx);

/// The product with the Jacobian of f at x.
ArrayFunction jacobian_at(const ArrayFunction& f, const Array& x);

/// The Jacobian of f at x, for products with its transpose. f is evaluated once for all of them.
class Linearisation {
 public:
  /// The checks and callbacks of f can be left out if f is also evaluated elsewhere.
  enum class Checks : bool { dropped, kept };

  Linearisation(const FlatFunction& f, const Leaves& x, Checks checks = Checks::dropped);

  const Leaves& values() const { return values_; }

  /// A cotangent without a value is zero.
  Leaves pull_back(const Leaves& cotangents) const;

 private:
  std::vector<core::Type> types_;
  ops::Function linear_;
  ops::Known known_;
  Leaves values_;
};

/// The conjugate transpose of a linear function of arrays of this type.
ArrayFunction transposed(const ArrayFunction& linear, const core::Type& argument);

/// The gradient of a scalar function.
ArrayFunction gradient_of(const ArrayFunction& f);

}  // namespace weir::solvers

// Checks a gradient against a central difference.
#pragma once

#include <cmath>
#include <iostream>
#include <stdexcept>

#include "weir/weir.h"

/// Prints how much f changes when x moves by `change`, and how much the gradient at x predicts.
/// Throws if they differ by more than the fraction `tolerance`.
template <class F>
void check_gradient(const F& f, const weir::Array& x, const weir::Array& gradient,
                    const weir::Array& change, double tolerance) {
  const weir::Array difference = (f(x + change) - f(x - change)) / 2;
  const auto found = difference.item<double>();
  const auto predicted = weir::sum(gradient * change).item<double>();
  std::cout << "A small step changes the objective by " << found << ", and the gradient predicts "
            << predicted << ".\n";
  if (!(std::abs(found - predicted) < tolerance * std::abs(found)))
    throw std::runtime_error("the gradient disagrees with the difference.");
}

// A plain evaluator of traced graphs: one node at a time, one element at a time, in long double.
// It shares no arithmetic with the scheduler or the backend.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "weir/weir.h"

namespace weir::test {

using Arrays = std::vector<Array>;
using Function = std::function<Arrays(const Arrays&)>;

/// Holds any 64-bit integer exactly.
using Real = long double;

struct Tensor {
  DType dtype = f64;
  Shape shape;
  std::vector<Real> values;
};

/// Reads an array's memory, without running anything.
Tensor tensor_of(const Array& array);

std::vector<Tensor> evaluate(const Function& f, const Arrays& arguments);

/// Integers, booleans and non-finite values must be equal. Other floats may differ by `relative`
/// times their own size plus `of_largest` times that of the largest finite one.
testing::AssertionResult agrees(const Array& actual, const Tensor& expected, double relative,
                                double of_largest = 0);

}  // namespace weir::test

// The parts of the table of operations. Each has a file of the same name in tools/operation_tables.
#pragma once

#include <vector>

#include "tests/support/operation_table.h"

#define ROW(name, ...)                                                       \
  {                                                                          \
    #name,                                                                   \
        []([[maybe_unused]] const Array& a, [[maybe_unused]] const Array& b, \
           [[maybe_unused]] const Array& c) -> Array { return __VA_ARGS__; } \
  }

namespace weir::test {

std::vector<Operation> basic_table();
std::vector<Operation> decompositions_table();
std::vector<Operation> everyday_table();
std::vector<Operation> fourier_table();
std::vector<Operation> special_table();

}  // namespace weir::test

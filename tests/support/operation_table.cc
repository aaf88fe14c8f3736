#include "tests/support/operation_table.h"

#include "tests/support/tables/tables.h"

namespace weir::test {

std::vector<Operation> operation_table() {
  std::vector<Operation> rows;
  for (const auto part :
       {basic_table, decompositions_table, everyday_table, fourier_table, special_table}) {
    for (const Operation& row : part()) rows.push_back(row);
  }
  return rows;
}

}  // namespace weir::test

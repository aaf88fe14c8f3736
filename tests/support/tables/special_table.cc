// The special functions, under the names of their rows in tools/operation_tables/special.py.
#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {

std::vector<Operation> special_table() { return {}; }

}  // namespace weir::test

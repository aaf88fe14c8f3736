// Signals, statistics, interpolation and updates, under the names of their rows in
// tools/operation_tables/everyday.py.
#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {

std::vector<Operation> everyday_table() { return {}; }

}  // namespace weir::test

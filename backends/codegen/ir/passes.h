// The passes over a finished function. Builder::finish runs all but the last.
#pragma once

#include <vector>

#include "backends/codegen/ir/ir.h"

namespace weir::codegen {

/// These instructions of a function, in this order, with their operands numbered anew.
Function rearranged(const Function& function, const std::vector<Value>& order);

/// The function without the values, carries and regions that no store, call or `leave` depends on.
Function without_dead_code(const Function& function);

/// Moves a scalar operation up to its last operand, if it is that operand's only user. Unrolling
/// computes each value at all points before the next, which would keep far more values live than it
/// must.
Function with_short_lives(const Function& function);

/// Makes a rare branch of each scalar select whose condition holds only for special values, and
/// moves into that branch the operations that nothing else needs.
Function with_rare_branches(const Function& function);

/// Cuts each vector into pieces that fit in registers of this size, and orders the work so that one
/// piece goes as far as it can before the next starts. The result is for encoders and interpreters,
/// and departs from the rules of ir.h in these ways:
///
///   - A vector may be taken for one of any type of the same size, and with any number of lanes.
///     What it holds beyond its own lanes is undefined. So is a shuffle's lane whose entry is -1.
///   - A shuffle numbers its second operand's lanes from the end of a whole register.
///   - A vector of booleans is a vector of integers, in which true has all bits set.
///   - A vector's comparison or conversion, and `any`, give their operand's type as `stored`.
///     `any` gives its operand's lanes as the immediate.
Function split_vectors(const Function& function, int register_bytes);

}  // namespace weir::codegen

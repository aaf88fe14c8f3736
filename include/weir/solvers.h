// Sparse matrices, linear systems, roots, minima and differential equations. An unknown is an array
// or a struct of arrays. A solution can be differentiated with respect to any array that the
// functions capture. Solvers compute f16 and bf16 in f32, and so call the user's functions with
// f32.
#pragma once

// IWYU pragma: begin_exports
#include "weir/solvers/linear.h"
#include "weir/solvers/ode.h"
#include "weir/solvers/roots.h"
#include "weir/solvers/sparse.h"
// IWYU pragma: end_exports

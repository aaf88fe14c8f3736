// The functions that the manual exports, and calls from C and Fortran.
#include "weir/autodiff.h"
#include "weir/elementwise.h"

namespace w = weir;
using w::Array;

namespace {

Array evolve(const Array& u, const Array& dt, int order) { return u + order * dt; }
Array loss(const Array& x, const Array& target) { return square(x - target); }

}  // namespace

#include "c_and_fortran/exporting_a_function.inc"

// What the C and Fortran tests call.
#include "weir/elementwise.h"
#include "weir/export.h"

extern "C" void export_for_tests() {
  weir::export_function("scale", weir::jit([](const weir::Array& x, int by) { return x * by; }));
}

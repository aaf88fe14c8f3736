// Vectorised elementary functions for f32 and f64, in weir::cpu_backend::HWY_NAMESPACE::math.
//
// They are right on the whole domain, and a lane's result never depends on its neighbours. They
// need round-to-nearest, subnormals enabled and -ffp-contract=off. docs/accuracy.md has the errors.
#if defined(WEIR_MATH_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_MATH_MATH_INL_H_
#undef WEIR_MATH_MATH_INL_H_
#else
#define WEIR_MATH_MATH_INL_H_
#endif

#include "backends/cpu/math/erf-inl.h"
#include "backends/cpu/math/exp-inl.h"
#include "backends/cpu/math/gamma-inl.h"
#include "backends/cpu/math/log-inl.h"
#include "backends/cpu/math/narrow-inl.h"
#include "backends/cpu/math/pow-inl.h"
#include "backends/cpu/math/trig-inl.h"

#endif

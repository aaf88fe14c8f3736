// All of the runtime. Inference is in <weir/stats.h>.
#pragma once

// IWYU pragma: begin_exports
#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/control.h"
#include "weir/creation.h"
#include "weir/custom.h"
#include "weir/device.h"
#include "weir/dtype.h"
#include "weir/elementwise.h"
#include "weir/error.h"
#include "weir/indexing.h"
#include "weir/io.h"
#include "weir/jit.h"
#include "weir/linalg.h"
#include "weir/loops.h"
#include "weir/manipulation.h"
#include "weir/plan.h"
#include "weir/random.h"
#include "weir/reduce.h"
#include "weir/shape.h"
#include "weir/solvers.h"
#include "weir/special.h"
#include "weir/tree.h"
#include "weir/vmap.h"
// IWYU pragma: end_exports

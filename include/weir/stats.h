// Statistical inference: distributions, models, the NUTS sampler, diagnostics, model checking and
// L-BFGS.
#pragma once

#include "weir/stats/diagnostics.h"
#include "weir/stats/distributions.h"
#include "weir/stats/draws.h"
#include "weir/stats/evidence.h"
#include "weir/stats/lbfgs.h"
#include "weir/stats/loo.h"
#include "weir/stats/model.h"
#include "weir/stats/nuts.h"
#include "weir/stats/predictive.h"
#include "weir/stats/support.h"

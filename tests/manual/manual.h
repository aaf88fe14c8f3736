// The names that the manual assumes. Its tests stay outside namespace weir, like a reader's code.
#pragma once

#include "tests/support/helpers.h"

namespace w = weir;
using w::Array;

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using w::test::near;
using w::test::values;

inline double number(const Array& x) { return x.item<double>(); }

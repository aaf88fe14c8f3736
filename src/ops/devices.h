// The device of what needs none.
#pragma once

#include "weir/device.h"

namespace weir::ops {

/// Where arithmetic on the host's scalars runs. Asking does not start a GPU's driver.
Device host_device();

}  // namespace weir::ops

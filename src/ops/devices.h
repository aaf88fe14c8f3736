// Which device is the default one.
#pragma once

#include "weir/device.h"

namespace weir::ops {

/// Where arithmetic on the host's scalars runs. Asking does not start a GPU's driver.
Device host_device();

/// This process is one of several that see the same GPUs. They take them in turn, as their default
/// devices, and divide the memory of those that they share.
void share_gpus(int index, int processes);

}  // namespace weir::ops

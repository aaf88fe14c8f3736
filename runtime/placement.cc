#include "runtime/placement.h"

#include <algorithm>

#include "core/array/transfer_guard.h"
#include "core/base/caller.h"
#include "core/graph/contract.h"
#include "runtime/devices.h"

namespace weir::runtime {
namespace {

bool is_host_arithmetic(const Invocation& call) {
  const auto is_number = [](const detail::Argument& argument) {
    return argument.array->ndim() == 0 &&
           core::storage_if<core::Scalar>(*argument.array) != nullptr;
  };
  const core::Graph& graph = call.function.graph();
  const auto is_scalar = [&](core::NodeId id) {
    return graph[id].type.shape.empty() && !is_complex(graph[id].type.dtype);
  };
  // Intermediate values may be small arrays, as when a key is split or a few numbers are stacked.
  constexpr double max_intermediate_elements = 16;
  return std::ranges::all_of(call.arguments, is_number) &&
         std::ranges::all_of(graph.outputs, is_scalar) &&
         widest(graph) <= max_intermediate_elements;
}

}  // namespace

void meet(std::optional<Device>& used, Device device) {
  if (used && *used != device) {
    core::fail<DeviceError>("one array is on ", used->name(), " and another on ", device.name(),
                            ". Move one beforehand, with weir::to(x, device).");
  }
  used = device;
}

Device device_of(const Invocation& call) {
  std::optional<Device> found = call.device, of_scalars;
  const auto include = [&](const Array& array) {
    const std::optional<Device> device = core::device_of(array);
    if (!device || call.transfers) return;
    if (!core::state_of(array).type.shape.empty()) meet(found, *device);
    if (!of_scalars) of_scalars = device;
  };
  for (const detail::Argument& argument : call.arguments) include(*argument.array);
  for (const Array* target : call.targets) include(*target);
  if (found) return *found;
  if (of_scalars) return *of_scalars;
  return is_host_arithmetic(call) ? host_device() : default_device();
}

bool is_on_other_gpu(const Array& array, Device device) {
  const std::optional<Device> home = core::device_of(array);
  return home && *home != device && home->is_gpu();
}

void check_transfers(const Invocation& call, Device device) {
  if (!core::forbids_transfers()) return;
  for (const detail::Argument& argument : call.arguments) {
    const Array& array = *argument.array;
    const std::optional<Device> source = array.device();
    if (source && *source != device)
      core::check_transfer("copies", core::state_of(array).type, "between devices");
    if (device.is_gpu() && core::is_host_memory(array)) {
      core::check_transfer("copies", core::state_of(array).type, "from the host");
    }
  }
  for (const Array* target : call.targets) {
    if (device.is_gpu() && core::is_host_memory(*target))
      core::check_read(core::state_of(*target).type);
  }
}

}  // namespace weir::runtime

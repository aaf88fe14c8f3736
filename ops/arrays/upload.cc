// Making an array from the host's memory, and moving an array to another device.
#include <optional>

#include "core/array/device_state.h"
#include "core/array/transfer_guard.h"
#include "core/base/caller.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "runtime/transfer.h"
#include "weir/creation.h"
#include "weir/manipulation.h"

namespace weir {

Array to(const Operand& x, Device device, std::optional<DType> dtype) {
  const core::CallerScope scope("to", x.site());
  const DType wanted = dtype.value_or(x->dtype());
  core::check_convertible(x->dtype(), wanted);
  if (x->device() == device) {
    const bool is_unchanged = core::may_change(*x) && wanted == x->dtype();
    return is_unchanged ? reshape(x, x->shape()) : astype(x, wanted);
  }
  if (!runtime::is_on_gpu(*x)) {
    // The operand is not passed as one that was moved in, since storage on another device cannot be
    // donated.
    return ops::call({.name = "to", .site = x.site(), .device = device},
                     [&] { return ops::cast(ops::with_weakness(*x, false), wanted); });
  }
  core::check_read(core::state_of(*x).type);
  const ops::PauseTracing pause;
  const Array copy = core::allocate(x->shape(), wanted, device.is_gpu() ? cpu() : device, x.site());
  runtime::write_to_host(
      *x,
      borrow({.data = core::data(copy), .dtype = wanted, .shape = x->shape(), .writable = true}));
  return device.is_gpu() ? to(copy, device) : copy;
}

MemoryView detail::describe(const void* data, std::size_t count, DType dtype, const Shape& shape,
                            bool writable, Site site) {
  const core::CallerScope scope("array", site);
  if (static_cast<std::size_t>(shape.elements()) != count) {
    core::fail<ShapeError>("the shape ", shape, " has ", shape.elements(), " elements, but ", count,
                           " were given.");
  }
  return {.data = data, .dtype = dtype, .shape = shape, .writable = writable};
}

Array array(const MemoryView& memory, std::optional<DType> dtype, std::optional<Device> device,
            Site site) {
  const core::CallerScope scope("array", site);
  const ops::PauseTracing pause;
  // The memory is read only during this call, so astype() need not copy it.
  MemoryView source = memory;
  source.writable = false;
  source.immutable = true;
  const Array host = borrow(source);
  const DType to = dtype.value_or(memory.dtype);
  core::check_convertible(memory.dtype, to);
  if (runtime::is_on_gpu(host)) return copy(astype(host, to), device ? device : memory.device);
  const Device target = device ? *device : default_device();
  core::check_transfer("copies", core::state_of(host).type, "from the host");
  Array result;
  if (runtime::suits_plain_loop(host, to) && (!target.is_gpu() || host.ndim() == 0)) {
    result = core::allocate(host.shape(), to, target, core::current_caller().site);
    core::convert_elements(core::data(host), memory.dtype, core::data(result), to, host.size());
  } else {
    result = ops::call({.name = "array", .site = site, .device = target},
                       [&] { return ops::cast(host, to); });
  }
  if (!target.is_gpu()) core::state_of(target).bytes_uploaded += result.nbytes();
  return result;
}

}  // namespace weir

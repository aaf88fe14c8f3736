// Between arrays and the host's memory. A conversion is done by the kernel that moves the elements,
// so it never has a buffer of its own.
#include <cstdint>

#include "core/caller.h"
#include "core/device_state.h"
#include "core/transfer_guard.h"
#include "ops/call.h"
#include "ops/primitives.h"
#include "ops/run.h"
#include "weir/creation.h"

namespace weir {
namespace {

/// Whether a plain loop, which needs no plan, is as good as a kernel for moving x to a type.
bool is_plain(const Array& x, DType to) {
  constexpr std::int64_t few = 1024;
  const core::Layout& layout = x.state()->layout;
  const bool one_conversion = is_floating(x.dtype()) == is_floating(layout.stored);
  return (x.size() <= few || layout.stored == to) && one_conversion &&
         layout.strides == core::dense_strides(x.shape());
}

}  // namespace

HostMemory detail::describe(const void* data, std::size_t count, DType dtype, const Shape& shape,
                            bool writable, Site site) {
  const core::CallerScope scope("array", site);
  if (static_cast<std::size_t>(shape.elements()) != count) {
    core::fail<ShapeError>("the shape ", shape, " has ", shape.elements(), " elements, but ", count,
                           " were given.");
  }
  return {.data = data, .dtype = dtype, .shape = shape, .writable = writable};
}

Array borrow(const HostMemory& memory, Site site) {
  const core::CallerScope scope("borrow", site);
  core::ArrayState state = *Array(Spec{memory.shape, memory.dtype, false, memory.strides}).state();
  if (memory.data == nullptr && memory.shape.elements() > 0) {
    core::fail<ValueError>("the address is null.");
  }
  if (reinterpret_cast<std::uintptr_t>(memory.data) % size_of(memory.dtype) != 0) {
    core::fail<ValueError>("the address is not aligned for ", memory.dtype, ".");
  }
  auto* data = static_cast<std::byte*>(const_cast<void*>(memory.data));
  state.storage = core::Borrowed{data, memory.writable, memory.owner};
  return core::make_array(std::move(state));
}

Array array(const HostMemory& memory, std::optional<DType> dtype, std::optional<Device> device,
            Site site) {
  const core::CallerScope scope("array", site);
  const ops::PauseTracing pause;
  const Array host = borrow(memory);
  const DType to = dtype.value_or(memory.dtype);
  const Device target = device ? *device : default_device();
  core::check_transfer("copies", host.state()->type, "from the host");
  Array result;
  if (is_plain(host, to)) {
    result = core::allocate(host.shape(), to, target, core::current_caller().site);
    core::convert_elements(memory.data, memory.dtype, core::data(result), to, host.size());
  } else {
    result = ops::call({.name = "array", .site = site, .device = target},
                       [&] { return ops::cast(host, to); });
  }
  target.state().bytes_uploaded += result.nbytes();
  return result;
}

std::size_t Array::readable_size(Site site) const {
  const core::CallerScope scope("read", site);
  (void)core::data(*this);
  return static_cast<std::size_t>(size());
}

void Array::export_to(void* out, std::size_t count, DType to, Site site) const {
  const core::CallerScope scope("read", site);
  if (readable_size(site) != count) {
    core::fail<ShapeError>("the array is ", ops::type_of(*this), ", which has ", size(),
                           " elements and not ", count, ".");
  }
  if (core::is_on_device(*this)) core::check_read(state_->type);
  if (is_plain(*this, to)) {
    core::convert_elements(core::data(*this), state_->layout.stored, out, to, count);
  } else {
    const ops::PauseTracing pause;
    const ops::Function function = [&] {
      ops::Trace trace(ops::Numbers::arguments);
      return trace.finish({ops::cast(trace.parameter(ops::type_of(*this), false), to)});
    }();
    Array host = borrow({.data = out, .dtype = to, .shape = shape(), .writable = true});
    (void)ops::run({function, key_of(function.graph()), {{this, nullptr}}, {}, {}, false, {&host}});
  }
  if (const auto source = device()) source->state().bytes_downloaded += count * size_of(to);
}

}  // namespace weir

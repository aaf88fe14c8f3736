// The kernel that moves the elements also converts them, so a conversion needs no extra buffer.
// This file also implements borrow(), and the members of Array that read values.
#include "runtime/transfer.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "backends/backend.h"
#include "core/array/device_state.h"
#include "core/array/transfer_guard.h"
#include "core/base/caller.h"
#include "core/graph/key.h"
#include "core/memory/loan.h"
#include "runtime/devices.h"
#include "runtime/run.h"
#include "weir/creation.h"

namespace weir {
namespace {

/// The smallest and the largest offset of any element, relative to the first element.
std::pair<std::int64_t, std::int64_t> offset_range(const Array& x) {
  std::pair<std::int64_t, std::int64_t> range{0, 0};
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t last = (x.shape()[axis] - 1) * core::state_of(x).layout.strides[axis];
    (last < 0 ? range.first : range.second) += last;
  }
  return range;
}

/// Converts x to the type `to`, into a new dense array or into `target`.
Array converted(const Array& x, DType to, Device device, Array* target = nullptr) {
  const core::Caller caller = core::current_caller();
  core::Program program;
  core::NodeId result = program.graph.add({core::Parameter{0}, {}, core::state_of(x).type});
  if (x.dtype() != to) {
    result = program.graph.add({core::Map{core::Fn::convert}, {result}, {to, x.shape()}});
  }
  program.graph.outputs = {result};
  program.origins.resize(program.graph.nodes.size(), {caller.site, caller.operation});
  const runtime::Function function{
      std::make_shared<core::Program>(std::move(program)), {}, {false}};
  std::vector<Array*> targets;
  if (target != nullptr) targets.push_back(target);
  return runtime::run({function,
                       key_of(function.graph()),
                       std::array{detail::Argument{&x, nullptr}},
                       {},
                       device,
                       false,
                       targets})[0];
}

void write_on_host(const Array& x, Array target) {
  const DType to = target.dtype();
  if (runtime::suits_plain_loop(x, to) &&
      core::state_of(target).layout.strides == core::dense_strides(x.shape())) {
    core::convert_elements(core::data(x), core::state_of(x).layout.stored, core::data(target), to,
                           x.size());
  } else {
    (void)converted(x, to, x.device().value_or(runtime::host_device()), &target);
  }
}

/// Copies x from a GPU to dense host memory. An array that is strided or must be narrowed is first
/// packed on the GPU, one part at a time.
void download(const Array& x, Device device, std::byte* out, DType to) {
  constexpr std::int64_t few = 8192;
  const core::Layout& layout = core::state_of(x).layout;
  const std::size_t size = size_of(layout.stored);
  const auto [low, high] = offset_range(x);
  if (layout.strides == core::dense_strides(x.shape()) && size <= size_of(to) &&
      is_floating(x.dtype()) == is_floating(layout.stored)) {
    const auto take = [&](const std::byte* piece, std::size_t offset, std::size_t bytes) {
      core::convert_elements(piece, layout.stored, out + offset / size * size_of(to), to,
                             bytes / size);
    };
    backend::gpu_of(device)->download(core::data(x), x.size() * size, take);
  } else if (high - low < few) {
    write_on_host(runtime::on_host(x),
                  borrow({.data = out, .dtype = to, .shape = x.shape(), .writable = true}));
  } else {
    const DType sent = size_of(to) < size_of(x.dtype()) ? to : x.dtype();
    const MemoryStats memory = device.memory();
    const std::size_t room = (memory.budget - std::min(memory.budget, memory.in_use)) / 2;
    const std::size_t most = std::clamp(room, core::alignment, 16 * MiB) / size_of(sent);
    core::for_each_part(x, static_cast<std::int64_t>(most), [&](const Array& part) {
      download(converted(part, sent, device), device, out, to);
      out += part.size() * size_of(to);
    });
  }
}

}  // namespace

bool runtime::suits_plain_loop(const Array& x, DType to) {
  constexpr std::int64_t few = 1024;
  const core::Layout& layout = core::state_of(x).layout;
  const bool one_conversion = is_floating(x.dtype()) == is_floating(layout.stored);
  return (x.size() <= few || layout.stored == to) && one_conversion &&
         layout.strides == core::dense_strides(x.shape());
}

bool runtime::is_on_gpu(const Array& x) {
  const std::optional<Device> device = x.device();
  return device && device->is_gpu();
}

Array runtime::on_host(const Array& x) {
  const std::optional<Device> device = x.device();
  if (!device || !device->is_gpu()) return x;
  core::ArrayState state = core::state_of(x);
  const auto size = static_cast<std::int64_t>(size_of(state.layout.stored));
  const auto [low, high] = offset_range(x);
  const std::size_t bytes = x.size() == 0 ? 0 : (high - low + 1) * size;
  const auto words = std::make_shared<std::vector<std::uint64_t>>(bytes / 8 + 1);
  auto* const copy = reinterpret_cast<std::byte*>(words->data());
  const auto take = [&](const std::byte* piece, std::size_t offset, std::size_t length) {
    std::memcpy(copy + offset, piece, length);
  };
  backend::gpu_of(*device)->download(core::data(x) + low * size, bytes, take);
  state.layout.offset = bytes == 0 ? 0 : -low;
  state.storage = core::Borrowed{copy, false, words};
  if (x.ndim() == 0) {
    core::Scalar scalar{state.layout.stored};
    std::copy_n(copy, size, scalar.bytes.data());
    state.storage = scalar;
  }
  return core::make_array(std::move(state));
}

Array runtime::snapshot(const Array& x) {
  core::ArrayState distinct = core::state_of(x);
  distinct.type.dtype = distinct.layout.stored;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    std::int64_t& size = distinct.type.shape[axis];
    if (distinct.layout.strides[axis] == 0) size = std::min<std::int64_t>(size, 1);
  }
  Array copy;
  try {
    copy = converted(core::make_array(distinct), distinct.type.dtype,
                     x.device().value_or(host_device()));
  } catch (const OutOfMemory& error) {
    const core::Caller caller = core::current_caller();
    throw OutOfMemory(
        core::cat(caller.operation, ": it copies the borrowed ", distinct.type,
                  ", because that memory may change later. The copy needs a budget of ",
                  error.needed_bytes(),
                  " bytes. To read the memory in place, put the whole computation under jit, "
                  "or borrow it with .immutable = true."),
        error.needed_bytes(), caller.site);
  }
  core::ArrayState state = core::state_of(copy);
  state.type = core::state_of(x).type;
  if (core::is_host_memory(x) && x.ndim() > 0) {
    state.storage = core::Borrowed{
        .data = core::data(copy), .owner = std::make_shared<const Array>(copy), .immutable = true};
  }
  return core::make_array(std::move(state));
}

void runtime::read_spanned_bytes(const Array& x, absl::FunctionRef<void(std::string_view)> read) {
  if (x.size() == 0) return;
  const auto size = static_cast<std::int64_t>(size_of(core::state_of(x).layout.stored));
  const auto [low, high] = offset_range(x);
  const std::byte* first = core::data(x) + low * size;
  const auto bytes = static_cast<std::size_t>((high - low + 1) * size);
  const auto take = [&](const std::byte* piece, std::size_t, std::size_t length) {
    read({reinterpret_cast<const char*>(piece), length});
  };
  if (!is_on_gpu(x)) return take(first, 0, bytes);
  backend::gpu_of(*x.device())->download(first, bytes, take);
}

void runtime::fill_from_host(const Array& x,
                             absl::FunctionRef<void(std::byte*, std::size_t)> fill) {
  const std::optional<Device> device = x.device();
  if (!device || !device->is_gpu()) return fill(core::data(x), x.size());
  const auto piece = [&](std::byte* out, std::size_t, std::size_t bytes) {
    fill(out, bytes / size_of(x.dtype()));
  };
  backend::gpu_of(*device)->upload(core::data(x), x.nbytes(), piece);
}

void runtime::write_to_host(const Array& x, const Array& target) {
  core::check_convertible(x.dtype(), target.dtype());
  const std::optional<Device> device = x.device();
  if (!device || !device->is_gpu()) {
    write_on_host(x, target);
    if (device) core::state_of(*device).bytes_downloaded += target.nbytes();
  } else if (core::state_of(target).layout.strides == core::dense_strides(target.shape())) {
    download(x, *device, core::data(target), target.dtype());
  } else {
    Leaves windows;
    constexpr std::int64_t most = 1 << 20;
    core::for_each_part(target, most, [&](const Array& window) { windows.push_back(window); });
    auto window = windows.begin();
    core::for_each_part(x, most,
                        [&](const Array& part) { write_on_host(on_host(part), *window++); });
  }
}

Array borrow(const MemoryView& memory, Site site) {
  const core::CallerScope scope("borrow", site);
  core::ArrayState state = core::state_of(Spec{memory.shape, memory.dtype, false, memory.strides});
  if (memory.data == nullptr && memory.shape.elements() > 0) {
    core::fail<ValueError>("the address is null.");
  }
  if (reinterpret_cast<std::uintptr_t>(memory.data) % size_of(core::part_type(memory.dtype)) != 0) {
    core::fail<ValueError>("the address is not aligned for ", memory.dtype, ".");
  }
  if (memory.writable && memory.immutable) {
    core::fail<ValueError>("memory cannot be both writable and immutable.");
  }
  auto* data = static_cast<std::byte*>(const_cast<void*>(memory.data));
  backend::Gpu* gpu = memory.device ? backend::gpu_of(*memory.device) : nullptr;
  if (gpu != nullptr && memory.shape.elements() > 0) gpu->check_address(data);
  state.storage = core::Borrowed{data,
                                 memory.writable,
                                 memory.owner,
                                 gpu != nullptr ? memory.device : std::nullopt,
                                 memory.immutable,
                                 core::Loan::find(memory.owner, data)};
  return core::make_array(std::move(state));
}

std::size_t Array::readable_size(Site site) const {
  const core::CallerScope scope("read", site);
  // Another thread may have detected the failure that invalidated this array. Synchronising reports
  // the cause on this thread too.
  const auto* owned = core::storage_if<core::Owned>(*this);
  if (owned != nullptr && owned->allocation->is_invalid())
    owned->allocation->device().synchronize();
  (void)core::data(*this);
  return static_cast<std::size_t>(size());
}

void Array::export_to(void* out, std::size_t count, DType to, Site site) const {
  const core::CallerScope scope("read", site);
  if (readable_size(site) != count) {
    core::fail<ShapeError>("the array is ", core::state_of(*this).type, ", which has ", size(),
                           " elements and not ", count, ".");
  }
  if (core::is_on_device(*this)) core::check_read(state_->type);
  runtime::write_to_host(*this,
                         borrow({.data = out, .dtype = to, .shape = shape(), .writable = true}));
}

}  // namespace weir

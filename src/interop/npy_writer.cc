#include "interop/npy_writer.h"

#include <algorithm>
#include <memory>

#include "core/array_state.h"
#include "core/scalar.h"
#include "interop/npy_header.h"

namespace weir::interop {
namespace {

DType saved_type(const Array& array) { return array.dtype() == bf16 ? f32 : array.dtype(); }

/// `count` positions along `axis`. Unlike a slice this is always a view, so that an array can be
/// saved when the budget is full.
Array window(const Array& array, int axis, std::int64_t start, std::int64_t count) {
  core::ArrayState view = core::state_of(array);
  view.type.shape[axis] = count;
  view.layout.offset += start * view.layout.strides[axis];
  view.layout.strides = core::normalised(view.layout.strides, view.type.shape);
  return core::make_array(std::move(view));
}

/// Every axis before `axis` has size 1.
template <class T>
void write_elements(Writer& out, const Array& part, int axis, std::span<T> staging, Site site) {
  if (std::ssize(staging) >= part.size()) {
    const std::span<T> elements = staging.first(part.size());
    part.copy_to(elements, site);
    out.write(std::as_bytes(elements));
    return;
  }
  const std::int64_t rows = part.shape()[axis];
  const std::int64_t step = std::max<std::int64_t>(std::ssize(staging) / (part.size() / rows), 1);
  for (std::int64_t row = 0; row < rows; row += step) {
    write_elements(out, window(part, axis, row, std::min(step, rows - row)), axis + 1, staging,
                   site);
  }
}

}  // namespace

std::uint64_t npy_bytes(const Array& array) {
  const DType dtype = saved_type(array);
  return format_npy_header(dtype, array.shape()).size() + array.size() * size_of(dtype);
}

void write_npy(Writer& out, const Array& array, Site site) {
  out.write_text(format_npy_header(saved_type(array), array.shape()));
  if (array.size() == 0) return;
  core::with_element(saved_type(array), [&]<class T>(T) {
    const std::size_t count = std::min<std::size_t>(array.size(), staging_bytes / sizeof(T));
    // NOLINTNEXTLINE(*-avoid-c-arrays): std::vector<bool> has no elements to point to
    const auto staging = std::make_unique<T[]>(count);
    write_elements(out, array, 0, std::span(staging.get(), count), site);
  });
}

}  // namespace weir::interop

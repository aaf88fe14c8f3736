#include "interop/files/npy_reader.h"

#include <algorithm>
#include <vector>

#include "core/array/array_state.h"
#include "core/array/scalar.h"
#include "core/array/transfer_guard.h"
#include "runtime/transfer.h"
#include "weir/creation.h"

namespace weir::interop {
namespace {

Shape reversed(const Shape& shape) {
  Shape result;
  for (const std::int64_t size : shape) result.insert(0, size);
  return result;
}

/// The shape under which the file's elements are row-major.
Shape stored_shape(const NpyHeader& header) {
  return header.fortran_order ? reversed(header.shape) : header.shape;
}

/// Undoes stored_shape(). Unlike transpose(), this is not recorded by a trace.
Array with_header_shape(Array stored, const NpyHeader& header) {
  if (!header.fortran_order) return stored;
  core::ArrayState view = core::state_of(stored);
  view.type.shape = header.shape;
  view.layout.strides = reversed(view.layout.strides);
  return core::make_array(std::move(view));
}

template <std::size_t Size>
void swap_bytes(std::byte* data, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) std::reverse(data + i * Size, data + (i + 1) * Size);
}

/// Widens in place. It starts at the last element so as not to overwrite unread ones.
template <class Narrow, class Wide>
void widen(std::byte* data, std::size_t count) {
  for (std::size_t i = count; i-- > 0;) {
    core::write<Wide>(data + i * sizeof(Wide), core::read<Narrow>(data + i * sizeof(Narrow)));
  }
}

/// Reads `count` elements, and decodes them in `out` into native values of stored.dtype.
void read_chunk(Reader& in, StoredType stored, std::byte* out, std::size_t count) {
  in.read({out, count * stored.size});
  // The two parts of a complex number each have their own byte order.
  const std::size_t parts = is_complex(stored.dtype) ? 2 : 1;
  const std::size_t swapped_size = stored.swapped ? stored.size / parts : 0;
  if (swapped_size == 2) swap_bytes<2>(out, count * parts);
  if (swapped_size == 4) swap_bytes<4>(out, count * parts);
  if (swapped_size == 8) swap_bytes<8>(out, count * parts);
  if (stored.size == 2 && stored.dtype == i32) widen<std::int16_t, std::int32_t>(out, count);
  if (stored.size == 2 && stored.dtype == u32) widen<std::uint16_t, std::uint32_t>(out, count);
  if (stored.dtype == boolean) {
    for (std::byte& value : std::span(out, count)) value = std::min(value, std::byte{1});
  }
}

[[noreturn]] void fail_to_map(std::string_view reason) {
  fail(reason, ", so it cannot be used without a copy. Read it with load");
}

}  // namespace

Array read_npy_elements(Reader& in, const NpyHeader& header, const LoadOptions& options,
                        Site site) {
  const DType from = header.stored.dtype;
  const DType to = options.dtype.value_or(from);
  core::check_convertible(from, to);
  const Device device = options.device ? *options.device : default_device();
  core::check_transfer("loads", {to, header.shape}, "from a file");
  Array result = core::allocate(stored_shape(header), to, device, site);

  const std::size_t chunk = std::min<std::size_t>(result.size(), staging_bytes / size_of(from));
  std::vector<std::byte> staging(from == to ? 0 : chunk * size_of(from));
  runtime::fill_from_host(result, [&](std::byte* piece, std::size_t total) {
    for (std::size_t done = 0; done < total; done += chunk) {
      const std::size_t count = std::min(chunk, total - done);
      std::byte* out = piece + done * size_of(to);
      read_chunk(in, header.stored, from == to ? out : staging.data(), count);
      if (from != to) core::convert_elements(staging.data(), from, out, to, count);
    }
  });
  return with_header_shape(std::move(result), header);
}

Array map_npy_elements(const InputFile& file, std::uint64_t offset, const NpyHeader& header,
                       Site site) {
  const StoredType stored = header.stored;
  if (stored.swapped) fail_to_map("its byte order is not this machine's");
  if (stored.size != size_of(stored.dtype)) fail_to_map("its 16-bit integers must be widened");
  if (offset % size_of(core::part_type(stored.dtype)) != 0)
    fail_to_map("its elements are not aligned");

  const std::shared_ptr<const void> mapping = file.map();
  const std::byte* first = static_cast<const std::byte*>(mapping.get()) + offset;
  if (stored.dtype == boolean &&
      std::any_of(first, first + header.shape.elements(),
                  [](std::byte value) { return value > std::byte{1}; })) {
    fail_to_map("some of its booleans are neither 0 nor 1");
  }
  const MemoryView memory{.data = first,
                          .dtype = stored.dtype,
                          .shape = stored_shape(header),
                          .owner = mapping,
                          .immutable = true};
  return with_header_shape(borrow(memory, site), header);
}

}  // namespace weir::interop

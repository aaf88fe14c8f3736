#include "interop/files/npy_writer.h"

#include <algorithm>
#include <complex>
#include <utility>
#include <vector>

#include "core/array/array_state.h"
#include "core/array/scalar.h"
#include "interop/files/npy_header.h"

namespace weir::interop {
namespace {

DType saved_type(const Array& array) { return array.dtype() == bf16 ? f32 : array.dtype(); }

/// A view of at most `most` consecutive elements in row-major order, starting at element `first`.
/// `first` must be 0, or where the previous such view ended.
Array view_from(const Array& array, std::int64_t first, std::int64_t most) {
  if (array.size() <= most) return array;
  core::ArrayState view = core::state_of(array);
  std::int64_t row_size = array.size();
  for (int axis = 0; row_size > most; ++axis) {
    const std::int64_t rows = array.shape()[axis];
    row_size /= rows;
    const std::int64_t row = first / row_size % rows;
    view.type.shape[axis] = std::clamp<std::int64_t>(most / row_size, 1, rows - row);
    view.layout.offset += row * view.layout.strides[axis];
  }
  view.layout.strides = core::normalised(view.layout.strides, view.type.shape);
  return core::make_array(std::move(view));
}

class NpyEncoder {
 public:
  NpyEncoder(Array array, Site site)
      : array_(std::move(array)),
        site_(site),
        header_(format_npy_header(saved_type(array_), array_.shape())) {}

  std::span<const std::byte> operator()() {
    if (!std::exchange(header_done_, true)) return std::as_bytes(std::span(header_));
    if (elements_done_ == array_.size()) return {};
    const DType dtype = saved_type(array_);
    const Array part = view_from(array_, elements_done_,
                                 static_cast<std::int64_t>(staging_bytes / size_of(dtype)));
    staging_.resize(part.size() * size_of(dtype));
    const auto copy_as = [&]<class T>(T) {
      part.copy_to(std::span<T>(reinterpret_cast<T*>(staging_.data()), part.size()), site_);
    };
    if (dtype == c64) copy_as(std::complex<float>());
    if (dtype == c128) copy_as(std::complex<double>());
    if (!is_complex(dtype)) core::with_element(dtype, copy_as);
    elements_done_ += part.size();
    return staging_;
  }

 private:
  Array array_;
  Site site_;
  std::string header_;
  bool header_done_ = false;
  std::int64_t elements_done_ = 0;
  std::vector<std::byte> staging_;
};

}  // namespace

std::uint64_t npy_bytes(const Array& array) {
  const DType dtype = saved_type(array);
  return format_npy_header(dtype, array.shape()).size() + array.size() * size_of(dtype);
}

ChunkSource encode_npy(const Array& array, Site site) { return NpyEncoder(array, site); }

}  // namespace weir::interop

// Printing arrays.
#include <array>
#include <charconv>
#include <ostream>

#include "ops/primitives.h"

namespace weir {
namespace {

constexpr std::int64_t most_elements = 1000;  // Beyond this, only the ends of each axis are shown.
constexpr std::int64_t edge = 3;

/// The shortest text that reads back as the same value.
std::string element_text(const std::byte* at, DType stored, DType dtype) {
  core::Scalar scalar{dtype};
  core::convert_elements(at, stored, scalar.bytes.data(), dtype, 1);
  if (dtype == boolean) return scalar.get<bool>() ? "true" : "false";
  std::array<char, 32> text{};
  const auto write = [&](auto value) {
    return std::string(text.data(),
                       std::to_chars(text.data(), text.data() + text.size(), value).ptr);
  };
  if (is_floating(dtype))
    return dtype == f64 ? write(scalar.get<double>()) : write(scalar.get<float>());
  return dtype == u64 ? write(scalar.get<std::uint64_t>()) : write(scalar.get<std::int64_t>());
}

std::string values_text(const Array& x, const std::byte* at, int axis) {
  const core::Layout& layout = x.state()->layout;
  if (axis == x.ndim()) return element_text(at, layout.stored, x.dtype());
  const std::int64_t size = x.shape()[axis];
  const std::int64_t step =
      layout.strides[axis] * static_cast<std::int64_t>(size_of(layout.stored));
  const std::string separator = axis + 1 == x.ndim() ? ", " : ",\n" + std::string(axis + 1, ' ');
  std::string text = "[";
  for (std::int64_t i = 0; i < size; ++i) {
    if (i == edge && size > 2 * edge && x.size() > most_elements) {
      text += separator + "...";
      i = size - edge;
    }
    text += (i > 0 ? separator : "") + values_text(x, at + i * step, axis + 1);
  }
  return text + "]";
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& array) {
  if (!array.has_value()) return out << "(no array)";
  const core::Type& type = ops::type_of(array);
  if (core::storage_if<core::Tracer>(array) != nullptr) return out << type << " (traced)";
  if (core::storage_if<core::Abstract>(array) != nullptr || array.size() == 0) return out << type;
  if (array.ndim() > 0) out << type << (array.ndim() > 1 ? '\n' : ' ');
  return out << values_text(array, core::data(array), 0);
}

}  // namespace weir

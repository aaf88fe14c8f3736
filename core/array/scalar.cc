#include "core/array/scalar.h"

#include <algorithm>

#include "core/array/type.h"

namespace weir::core {

float widen(Float16 x) {
  const auto bits = static_cast<std::uint32_t>(x);
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t rest = bits & 0x7fffU;
  if (rest >= 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | (rest << 13));
  if (rest >= 0x0400U) return std::bit_cast<float>(sign | ((rest << 13) + (112U << 23)));
  const float subnormal = static_cast<float>(rest) * 0x1p-24F;
  return sign != 0 ? -subnormal : subnormal;
}

namespace {

/// x / 2^shift, rounded to nearest even.
std::uint32_t shift_to_nearest(std::uint32_t x, std::uint32_t shift) {
  return (x + ((1U << (shift - 1)) - 1) + ((x >> shift) & 1U)) >> shift;
}

}  // namespace

Float16 round_to_f16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint32_t rest = bits & 0x7fffffffU;
  const std::uint32_t exponent = rest >> 23;
  std::uint32_t magnitude = 0;
  if (std::isnan(x)) {
    magnitude = 0x7e00U;
  } else if (exponent >= 127 + 16) {
    magnitude = 0x7c00U;
  } else if (exponent >= 127 - 14) {
    magnitude = shift_to_nearest(rest - (112U << 23), 13);
  } else if (exponent >= 127 - 25) {
    magnitude = shift_to_nearest((rest & 0x7fffffU) | 0x800000U, 126 - exponent);
  }
  return static_cast<Float16>(((bits >> 16) & 0x8000U) | magnitude);
}

BFloat16 round_to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return static_cast<BFloat16>(std::isnan(x) ? (bits >> 16) | 0x40U : shift_to_nearest(bits, 16));
}

float round_to_odd(long double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || std::isnan(nearest)) return nearest;
  const std::uint32_t overshoot = std::fabs(nearest) > std::fabs(x) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

void convert_elements(const void* in, DType from, void* out, DType to, std::size_t count) {
  if (from == to && from != boolean && count > 0) {
    std::memcpy(out, in, count * size_of(to));
    return;
  }
  const auto* source = static_cast<const std::byte*>(in);
  auto* target = static_cast<std::byte*>(out);
  if (is_complex(from) && is_complex(to))
    return convert_elements(in, part_type(from), out, part_type(to), 2 * count);
  if (is_complex(from) || is_complex(to)) {
    std::fill_n(target, count * size_of(to), std::byte{0});
    for (std::size_t i = 0; i < count; ++i, source += size_of(from), target += size_of(to)) {
      convert_elements(source, part_type(from), target, part_type(to), 1);
      if (to == boolean && !read<bool>(target))
        convert_elements(source + size_of(from) / 2, part_type(from), target, to, 1);
    }
    return;
  }
  with_element(from, [&]<class From>(From) {
    with_element(to, [&]<class To>(To) {
      for (std::size_t i = 0; i < count; ++i) {
        write(target + i * sizeof(To), convert<To>(read<From>(source + i * sizeof(From))));
      }
    });
  });
}

Scalar Scalar::of_parts(Scalar real, Scalar imag) {
  const std::size_t size = size_of(real.dtype);
  std::copy_n(imag.bytes.data(), size, real.bytes.data() + size);
  real.dtype = complex_type(real.dtype);
  return real;
}

Scalar Scalar::part(int which) const {
  Scalar scalar{part_type(dtype)};
  const std::size_t size = size_of(scalar.dtype);
  std::copy_n(bytes.data() + which * size, size, scalar.bytes.data());
  return scalar;
}

}  // namespace weir::core

#include "backends/cpu/fft/tables.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace weir::cpu_backend {
namespace {

/// Powers of two go last, since the last stage needs no twiddles and theirs would cost the most.
std::vector<int> radices_of(std::int64_t n) {
  std::vector<int> radices;
  int twos = std::countr_zero(static_cast<std::uint64_t>(n));
  n >>= twos;
  for (int factor = 3; n > 1; factor += 2) {
    for (; n % factor == 0; n /= factor) radices.push_back(factor);
  }
  for (; twos > 3 || twos == 2; twos -= 2) radices.push_back(4);
  if (twos > 0) radices.push_back(1 << twos);
  return radices;
}

}  // namespace

Root<double> root_of_unity(std::int64_t k, std::int64_t n) {
  // The angle is reduced in integers, to within an eighth of a turn of a multiple of a quarter
  // turn.
  const std::int64_t quarters = (4 * k + n / 2) / n;
  const auto angle = static_cast<double>(std::numbers::pi_v<long double> *
                                         static_cast<long double>(4 * k - quarters * n) /
                                         static_cast<long double>(2 * n));
  const double c = std::cos(angle), s = std::sin(angle);
  switch (quarters % 4) {
    case 0: return {c, -s};
    case 1: return {-s, -c};
    case 2: return {-c, s};
    default: return {s, c};
  }
}

Roots::Roots(std::int64_t n)
    : shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n))) / 2) {
  for (std::int64_t k = 0; k < n; k += std::int64_t{1} << shift_)
    coarse_.push_back(root_of_unity(k, n));
  for (std::int64_t k = 0; k < std::int64_t{1} << shift_; ++k) fine_.push_back(root_of_unity(k, n));
}

template <class T>
Stages<T>::Stages(std::int64_t length) : n(length), places{0} {
  const auto root = [](std::int64_t k, std::int64_t order) {
    const Root<double> exact = root_of_unity(k, order);
    return Root<T>{static_cast<T>(exact.re), static_cast<T>(exact.im)};
  };
  for (const int radix : radices_of(n)) {
    Stage& stage = stages.emplace_back(Stage{radix, length, {}, {}});
    length /= radix;
    for (std::int64_t j = 0; j < length; ++j) {
      for (int q = 1; q < radix; ++q) stage.twiddles.push_back(root(j * q, stage.length));
    }
    const std::size_t done = places.size();
    for (int q = 0; q < radix; ++q) {
      stage.roots.push_back(root(q, radix));
      for (std::size_t k = 0; k < done && q > 0; ++k)
        places.push_back(static_cast<std::int32_t>(places[k] + q * length));
    }
  }
  places.push_back(static_cast<std::int32_t>(n));
}

template struct Stages<float>;
template struct Stages<double>;

}  // namespace weir::cpu_backend

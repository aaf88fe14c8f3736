#include "core/graph/revolve.h"

#include <algorithm>
#include <cmath>

namespace weir::core {
namespace {

/// The least r for which B(slots, r) reaches the number of states.
struct Repetitions {
  Repetitions(double states, double slots) {
    if (slots <= 2) {  // In closed form, as r is then too large to count to.
      count = slots == 1 ? states - 1 : std::ceil((std::sqrt(8 * states + 1) - 3) / 2);
      reach = slots == 1 ? states : (count + 1) * (count + 2) / 2;
    }
    for (; reach < states; ++count) reach = std::round(reach * (slots + count + 1) / (count + 1));
  }

  double count = 0;
  double reach = 1;  ///< B(slots, count)
};

}  // namespace

std::int64_t revolve_stride(std::int64_t states, std::int64_t slots) {
  if (states <= 2 || slots <= 1) return std::max<std::int64_t>(states, 1) - 1;
  if (states <= slots) return 1;
  const auto n = static_cast<double>(states);
  const auto s = static_cast<double>(slots);
  const auto [r, reach] = Repetitions(n, s);
  // Any stride is optimal that leaves the near part between B(s, r - 2) and B(s, r - 1), and the
  // far part between B(s - 1, r - 1) and B(s - 1, r). This is the longest.
  const double near = std::round(reach * r / (s + r));
  const double far = std::round(near * s / (s + r - 1));
  return static_cast<std::int64_t>(std::clamp(std::min(near, n - far), 1.0, n - 1));
}

double revolve_steps(std::int64_t states, std::int64_t slots) {
  const auto n = static_cast<double>(states);
  const auto s = static_cast<double>(slots);
  const auto [r, reach] = Repetitions(n, s);
  return r * n - std::round(reach * r / (s + 1));
}

}  // namespace weir::core

// Seeded choices for the generators of random programs.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "weir/indexing.h"

namespace weir::test {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  int operator()(std::int64_t sides) { return static_cast<int>(engine_() % sides); }

 private:
  std::mt19937_64 engine_;
};

/// The indices that apply one index to one axis.
inline std::vector<Index> on_axis(int axis, const Index& index) {
  std::vector<Index> list(axis, all);
  list.push_back(index);
  return list;
}

}  // namespace weir::test

// The instruction sets that weir is compiled for and that this processor has, as test parameters.
#pragma once

#include "backends/cpu/targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weir::test {

inline std::vector<std::int64_t> instruction_sets() { return hwy::SupportedAndGeneratedTargets(); }

inline std::string name_of_instruction_set(const testing::TestParamInfo<std::int64_t>& test) {
  return hwy::TargetName(test.param);
}

}  // namespace weir::test

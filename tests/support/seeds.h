// The seeds of a random test. WEIR_TEST_SEEDS says how many, and WEIR_TEST_FIRST_SEED which.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

namespace weir::test {

/// Several tests can share the seeds, each taking one `shard` of them.
inline std::vector<int> seeds(int usual_count, int shard = 0, int shards = 1) {
  const auto setting = [](const char* name, int otherwise) {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return text != nullptr ? std::stoi(text) : otherwise;
  };
  const int first = setting("WEIR_TEST_FIRST_SEED", 0);
  std::vector<int> all;
  for (int k = shard, count = setting("WEIR_TEST_SEEDS", usual_count); k < count; k += shards)
    all.push_back(first + k);
  return all;
}

}  // namespace weir::test

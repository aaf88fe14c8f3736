// weir-bench [--list | WORKLOAD...] prints one line of JSON for each variant of each workload.
#include <algorithm>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "workloads.h"

namespace {

using bench::Workload;

std::vector<Workload> choose(const std::vector<std::string_view>& names) {
  const auto all = bench::workloads();
  if (names.empty()) return {all.begin(), all.end()};
  std::vector<Workload> chosen;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(all, name, &Workload::name);
    if (found == all.end()) {
      throw std::invalid_argument("no workload '" + std::string(name) + "'. --list names them.");
    }
    chosen.push_back(*found);
  }
  return chosen;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--list") {
    for (const Workload& workload : bench::workloads()) std::cout << workload.name << '\n';
    return 0;
  }
  for (const Workload& workload : choose(arguments)) workload.run(bench::Bench(workload.name));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-bench: " << error.what() << '\n';
  return 1;
}

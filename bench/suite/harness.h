// The weir side of the suite: runs one named program under jit, and times it.
//
//   EXECUTABLE NAME IN.npz OUT.npz [--memory-limit BYTES] [--seconds SECONDS] [--plan FILE]
//
// It prints one line of JSON: first_ms, warm_ms, temporary_bytes and estimated_ms, or refused and
// needed_bytes. The memory limit covers the inputs too. No argument is moved in, as the twins
// donate none. With --seconds 0 it makes only the first call.
#pragma once

#include <weir/weir.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace suite {

namespace w = weir;
using w::all;
using w::Array;
using w::newaxis;
using w::none;
using w::Slice;
using Int = std::int64_t;
using Named = std::map<std::string, Array>;
using Out = std::vector<Array>;

/// A program's inputs: as traced arguments, or as values for what is static.
struct In {
  const Named& traced;
  const Named& values;

  const Array& operator()(const std::string& name) const { return traced.at(name); }
  Int n(const std::string& name) const { return values.at(name).item<Int>(); }
  double number(const std::string& name) const { return values.at(name).item<double>(); }
  std::vector<Int> list(const std::string& name) const { return values.at(name).to_vector<Int>(); }
  std::string text(const std::string& name) const {
    const auto bytes = values.at(name).to_vector<std::uint8_t>();
    return {bytes.begin(), bytes.end()};
  }
};

using Program = Out (*)(const In&);
using Programs = std::map<std::string, Program>;

struct Options {
  std::string input, output, plan;
  std::size_t memory_limit = 0;
  double seconds = 0.3;
};

inline Options parse(const std::vector<std::string>& words) {
  Options options;
  options.input = words[2];
  options.output = words[3];
  for (std::size_t i = 4; i < words.size(); i += 2) {
    if (words[i] == "--memory-limit") {
      options.memory_limit = std::stoull(words[i + 1]);
    } else if (words[i] == "--seconds") {
      options.seconds = std::stod(words[i + 1]);
    } else if (words[i] == "--plan") {
      options.plan = words[i + 1];
    } else {
      throw std::invalid_argument("There is no option " + words[i] + ".");
    }
  }
  return options;
}

inline void measure(Program program, const Options& options) {
  const Named inputs = w::load_npz(options.input);
  if (options.memory_limit > 0) w::default_device().set_memory_budget(options.memory_limit);
  const auto f = w::jit([&](const Named& traced) { return program({traced, inputs}); });

  const bool on_gpu = w::default_device().is_gpu();
  Out results;
  const auto call_ms = [&] {
    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    results.clear();
    results = f(inputs);
    if (on_gpu) w::default_device().synchronize();
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  const double first = call_ms();
  // As in twins.py: calls for the given time, and three of them unless they take a second.
  std::vector<double> times;
  double spent = 0;
  if (options.seconds == 0) times.assign(3, first);
  while (spent < 1e3 * options.seconds || (times.size() < 3 && spent < 1e3)) {
    spent += times.emplace_back(call_ms());
  }
  std::ranges::sort(times);

  Named outputs;
  for (const Array& result : results) outputs.emplace(std::to_string(outputs.size()), result);
  w::save_npz(options.output, outputs);
  outputs.clear();
  results.clear();

  const w::Plan plan = f.plan(inputs);
  if (!options.plan.empty()) std::ofstream(options.plan) << plan << '\n';
  std::cout << R"({"first_ms": )" << first << R"(, "warm_ms": )" << times[(times.size() - 1) / 2]
            << R"(, "temporary_bytes": )" << plan.temporary_bytes() << R"(, "estimated_ms": )"
            << 1e3 * plan.estimated_seconds() << "}\n";
}

inline int run(const Programs& programs, int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  if (argc < 4 || argc % 2 != 0 || !programs.contains(words[1])) {
    std::cerr << "Usage: " << words[0] << " NAME IN.npz OUT.npz"
              << " [--memory-limit BYTES] [--seconds SECONDS] [--plan FILE]\nNames:";
    for (const auto& [name, program] : programs) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }
  measure(programs.at(words[1]), parse(words));
  return 0;
} catch (const w::OutOfMemory& refusal) {
  std::cerr << refusal.what() << '\n';
  std::cout << R"({"refused": true, "needed_bytes": )" << refusal.needed_bytes() << "}\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace suite

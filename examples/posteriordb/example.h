// What the posteriordb examples share: their command line, and reading their data.
#pragma once

#include <filesystem>
#include <functional>

#include "weir/stats.h"
#include "weir/weir.h"

namespace w = weir;
namespace st = weir::stats;
using w::Array;

struct Example {
  std::function<void(st::Model&, const st::Values& data)> model;
  std::function<st::Values(const Array& key)> simulate;
  st::Values start{};
};

/// A JSON object of numbers and of nested lists of them, as Stan takes its data.
st::Values read_data(const std::filesystem::path& path);

/// Samples the example as the flags say, prints the summary, and returns the exit status.
int run(const Example& example, int argc, char** argv);

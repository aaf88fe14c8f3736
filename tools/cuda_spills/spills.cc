// weir-cuda-spills [WORKLOAD...] compiles the benchmarks' kernels at full size for sm_80 and sm_90,
// and prints their registers and spills. It fails if one does not compile.
//
// The workloads are planned for a simulated GPU of an H100's size, and their sources are read back
// from a disk cache of this program's own.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>

#include "backends/cuda/nvidia/compiler.h"
#include "bench/workloads.h"
#include "tools/cuda_simulator/driver/control.h"
#include "weir/weir.h"

namespace {

namespace fs = std::filesystem;
namespace w = weir;

/// The key of an entry is a line of options, and then the source.
std::string source_in(const fs::path& entry) {
  std::ifstream in(entry, std::ios::binary);
  std::string format, version, checksum;
  std::streamsize size = 0;
  in >> format >> version >> checksum >> size;
  std::string key(size, '\0');
  if (!in.ignore().read(key.data(), size) || version != "1") {
    throw std::runtime_error("cannot read " + entry.string());
  }
  return key.substr(key.find('\n') + 1);
}

struct Usage {
  int kernels = 0;
  int most_registers = 0;
  int most_stack = 0;
  std::string spills;

  void add(const std::string& log) {
    static const std::regex properties(R"(Function properties for (\w+))");
    static const std::regex frame(R"((\d+) bytes stack frame, (\d+) bytes spill stores)");
    static const std::regex registers(R"(Used (\d+) registers)");
    std::istringstream lines(log);
    std::string function;
    std::smatch match;
    for (std::string line; std::getline(lines, line);) {
      if (std::regex_search(line, match, properties)) {
        function = match[1];
      } else if (std::regex_search(line, match, frame)) {
        most_stack = std::max(most_stack, std::stoi(match[1]));
        if (match[2] != "0") spills += ' ' + function + ": " + match.str(2) + " B";
      } else if (std::regex_search(line, match, registers)) {
        most_registers = std::max(most_registers, std::stoi(match[1]));
        ++kernels;
      }
    }
  }
};

class Compiler : public bench::Bench {
 public:
  Compiler(std::string_view workload, fs::path cache)
      : Bench(workload, bench::Sizes::full), cache_(std::move(cache)) {}

  /// The sampler compiles its programs as it goes, so it has to take one iteration.
  void sample(const bench::Sampling& sampling) const override {
    struct Enough {};
    w::stats::NutsOptions options = sampling.options;
    options.block = 1;
    options.progress = [](const w::stats::Progress&) { throw Enough(); };
    forget();
    try {
      (void)sampling.run(options);
    } catch (const Enough&) {
      print("run");
    }
  }

 private:
  /// A module that does not load has been compiled, and nothing of it runs.
  void report(std::string_view variant, const bench::Job& job) const override {
    forget();
    simulator::fail_next_call("cuModuleLoadData");
    try {
      job.call();
    } catch (const w::OutOfMemory&) {
      if (simulator::failure_pending()) throw;
    }
    print(variant);
  }

  void forget() const {
    w::release_caches();
    fs::remove_all(cache_);
  }

  void print(std::string_view variant) const {
    for (const int capability : {80, 90}) {
      Usage usage;
      for (const auto& entry : fs::directory_iterator(cache_)) {
        usage.add(w::cuda_backend::compile(source_in(entry), capability).log);
      }
      if (usage.kernels == 0) throw std::runtime_error("NVRTC's log names no kernel.");
      std::cout << "| " << workload() << ' ' << variant << " | sm_" << capability << " | "
                << usage.kernels << " | " << usage.most_registers << " | " << usage.most_stack
                << " |" << (usage.spills.empty() ? " none" : usage.spills) << " |\n"
                << std::flush;
    }
  }

  fs::path cache_;
};

struct TemporaryFolder {
  std::string path = fs::temp_directory_path() / "weir-spills-XXXXXX";

  TemporaryFolder() {
    if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

}  // namespace

int main(int argc, char** argv) try {
  const TemporaryFolder folder;
  const std::string cache = folder.path + "/cache";
  setenv("WEIR_CACHE_DIR", cache.c_str(), 1);
  setenv("WEIR_CACHE_LIMIT", "1GiB", 1);
  setenv("WEIR_DEVICE", "cuda", 1);
  for (const char* library : {"WEIR_CUDA_DRIVER", "WEIR_CUBLAS", "WEIR_CUSOLVER", "WEIR_CUFFT"})
    setenv(library, SIMULATED_DRIVER, 1);
  const auto chosen = bench::choose({argv + 1, argv + argc});
  std::cout << "| Workload | Target | Kernels | Most registers | Most stack, B | Spill stores |\n"
               "|---|---|---:|---:|---:|---|\n";
  for (const bench::Workload& workload : chosen) {
    // Random inputs need not be filled in, but a catalogue is checked as it is loaded.
    simulator::configure({.memory_bytes = 80 * w::GiB,
                          .multiprocessors = 132,
                          .edge_blocks = workload.reads_data() ? 0U : 2U});
    workload.run(Compiler(workload.name, cache));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-cuda-spills: " << error.what() << '\n';
  return 1;
}

// weir-compile-workloads FOLDER [WORKLOAD...] compiles the benchmarks at full size on the simulated
// driver, and runs as little of them as it can. For each variant, it leaves a file in the folder
// with the list that WEIR_CUDA_KERNELS gives.
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "bench/workloads.h"
#include "tools/cuda_simulator/driver/control.h"
#include "weir/weir.h"

namespace {

namespace w = weir;

/// Lists the kernels that are compiled during its lifetime.
struct Listing {
  explicit Listing(const std::filesystem::path& file) {
    w::release_caches();
    setenv("WEIR_CUDA_KERNELS", file.c_str(), 1);
  }
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;
  ~Listing() { unsetenv("WEIR_CUDA_KERNELS"); }
};

class Compiler : public bench::Bench {
 public:
  Compiler(std::string_view workload, std::filesystem::path folder)
      : Bench(workload, bench::Sizes::full), folder_(std::move(folder)) {}

  /// The sampler compiles its programs as it goes, so it has to take one iteration.
  void sample(const bench::Sampling& sampling) const override {
    struct Enough {};
    w::stats::NutsOptions options = sampling.options;
    options.block = 1;
    options.progress = [](const w::stats::Progress&) { throw Enough(); };
    const Listing listing(file_for("run"));
    try {
      (void)sampling.run(options);
    } catch (const Enough&) {
      return;
    }
  }

 private:
  /// A module that does not load has been compiled, and nothing of it runs.
  void report(std::string_view variant, const bench::Job& job) const override {
    const Listing listing(file_for(variant));
    simulator::fail_next_call("cuModuleLoadData", CUDA_ERROR_INVALID_PTX);
    try {
      job.call();
    } catch (const w::DeviceError&) {
      if (simulator::failure_pending()) throw;
    }
    simulator::clear_faults();
  }

  std::filesystem::path file_for(std::string_view variant) const {
    return folder_ / (std::string(workload()) + ' ' + std::string(variant));
  }

  std::filesystem::path folder_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("it takes a folder, and then any workloads.");
  for (const bench::Workload& workload : bench::choose({argv + 2, argv + argc})) {
    // Random inputs need not be filled in, but a catalogue is checked as it is loaded.
    simulator::Configuration configuration = simulator::configuration();
    configuration.edge_blocks = workload.reads_data() ? 0 : 2;
    simulator::configure(configuration);
    workload.run(Compiler(workload.name, argv[1]));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-compile-workloads: " << error.what() << '\n';
  return 1;
}

// weir-cuda-probe [--list | NAME] runs one probe, since an error may ruin the process's context.
// The names driver, nvrtc, cublas, cusolver and cufft say which of these libraries the backend
// loads.
#include <exception>
#include <filesystem>
#include <iostream>
#include <span>

#include "backends/cuda/nvidia/toolkit.h"
#include "tools/cuda_probe/probe.h"

namespace probe {
namespace {

void report_file(const char* what, const SharedLibrary& library, const char* symbol) {
  fact(what, std::filesystem::canonical(library.file_of(symbol)).string());
}

void find_driver() {
  report_file("Driver", {"NVIDIA's driver", "WEIR_CUDA_DRIVER", toolkit_paths("libcuda.so.1")},
              "cuInit");
  fact("Driver's CUDA version", cat(driver().version));
  fact("GPU", device_name());
}

void find_nvrtc() {
  report_file("NVRTC", {"NVRTC", "WEIR_NVRTC", toolkit_paths("libnvrtc.so.13")}, "nvrtcVersion");
}

void find_cublas() {
  report_file("cuBLAS", {"cuBLAS", "WEIR_CUBLAS", toolkit_paths("libcublas.so.13")},
              "cublasCreate_v2");
}

void find_cusolver() {
  report_file("cuSOLVER", {"cuSOLVER", "WEIR_CUSOLVER", toolkit_paths("libcusolver.so.12")},
              "cusolverDnCreate");
}

void find_cufft() {
  report_file("cuFFT", {"cuFFT", "WEIR_CUFFT", toolkit_paths("libcufft.so.12")}, "cufftCreate");
}

void open_device() { fact("weir's device", weir::cuda(0).describe()); }

struct Probe {
  std::string_view name;
  void (*run)();
};

constexpr Probe searches[] = {{"driver", find_driver}, {"nvrtc", find_nvrtc},
                              {"cublas", find_cublas}, {"cusolver", find_cusolver},
                              {"cufft", find_cufft},   {"device", open_device}};

constexpr Probe probes[] = {{"symbols", symbols},
                            {"contexts", contexts},
                            {"allocation", allocation},
                            {"launches", launches},
                            {"loops", loops},
                            {"cancellation", cancellation},
                            {"bad-graphs", bad_graphs},
                            {"captures", captures},
                            {"products", products},
                            {"solves", solves},
                            {"updates", updates},
                            {"solver-workspaces", solver_workspaces},
                            {"solver-failures", solver_failures},
                            {"solver-captures", solver_captures},
                            {"transforms", transforms},
                            {"overheads", overheads},
                            {"costs", costs},
                            {"bandwidth", bandwidth},
                            {"default-streams", default_streams},
                            {"alignment-f32", alignment_f32},
                            {"alignment-f64", alignment_f64}};

bool run(std::span<const Probe> table, std::string_view name) {
  for (const Probe& probe : table) {
    if (probe.name != name) continue;
    probe.run();
    return true;
  }
  return false;
}

}  // namespace
}  // namespace probe

int main(int argc, char** argv) try {
  const std::string_view name = argc == 2 ? argv[1] : "";
  if (name == "--list") {
    for (const probe::Probe& each : probe::probes) std::cout << each.name << '\n';
    return 0;
  }
  if (probe::run(probe::searches, name) || probe::run(probe::probes, name)) return 0;
  std::cerr << "Usage: weir-cuda-probe --list | driver | nvrtc | cublas | cusolver | cufft | "
               "device | PROBE\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "weir-cuda-probe: " << error.what() << '\n';
  return 1;
}

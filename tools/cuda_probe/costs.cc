// The memory that the driver takes outside weir's memory tracker, and the time that it takes.
#include <ctime>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cuda/nvidia/blas.h"
#include "backends/cuda/nvidia/fourier.h"
#include "backends/cuda/nvidia/solver.h"
#include "tools/cuda_probe/probe.h"

namespace probe {
namespace {

using weir::MiB;

constexpr int graph_kernels = 100;

/// Adds a first kernel, and then a loop of kernels. Returns the first kernel's node.
CUgraphNode fill_graph(const Rig& rig, CUgraph graph, int kernels, std::uint64_t steps) {
  Chain chain{graph};
  rig.add_kernel(chain, "add", {rig.cell(1), 1});
  CUgraphNode first = chain.last;
  rig.add_loop(chain, 0, steps, [&](Chain& body) {
    for (int k = 0; k < kernels; ++k) rig.add_kernel(body, "add", {rig.cell(1), 1});
  });
  return first;
}

template <class Action>
double microseconds_each(const Rig& rig, int times, const Action& action) {
  action();
  const auto all = [&] {
    for (int i = 0; i < times; ++i) action();
  };
  return 1e6 * rig.seconds(all) / times;
}

}  // namespace

void overheads() {
  const Context context;
  std::size_t free = 0, before = 0;
  driver().cuMemGetInfo(&free, &before);
  const auto taken_by = [&](std::string_view what) {
    const std::size_t now = free_bytes();
    figure(cat("Memory of ", what), (static_cast<double>(before) - static_cast<double>(now)) / MiB,
           "MiB");
    before = now;
  };
  taken_by("the context, and of any other process");
  const Rig rig;
  taken_by("a stream, a small module and a first small allocation");
  const Memory odd(2 * MiB + 1);
  taken_by("an allocation of 2 MiB and a byte");
  rig.launch("sine", {rig.cell(2), 1});
  rig.wait();
  taken_by("running a kernel with a stack frame");

  constexpr int copies = 50;
  std::vector<Module> modules(copies);
  for (Module& module : modules) {
    CUfunction function = nullptr;
    module = load_kernels();
    driver().cuModuleGetFunction(&function, module.get(), "sine");
    driver().cuFuncLoad(function);
  }
  taken_by(cat(copies, " small modules"));
  std::vector<std::pair<GraphHandle, GraphExec>> graphs(copies);
  for (auto& [graph, executable] : graphs) {
    graph = make_graph();
    fill_graph(rig, graph.get(), graph_kernels, 1);
    executable = instantiate(graph.get());
    driver().cuGraphLaunch(executable.get(), rig.stream());
  }
  rig.wait();
  taken_by(cat(copies, " graphs with a loop of ", graph_kernels, " kernels"));
  figure("Loading cuBLAS and making a handle", rig.seconds([] { const Blas blas; }), "s");
  taken_by("a cuBLAS handle");
  figure("Loading cuSOLVER and making a handle", rig.seconds([] { const Solver solver; }), "s");
  taken_by("a cuSOLVER handle");
  std::optional<FourierPlan> plan;
  const FourierCall line{weir::core::Fft::Kind::forward, weir::f64, 1 << 20, 1};
  figure("Loading cuFFT and making a plan", rig.seconds([&] { plan.emplace(line); }), "s");
  taken_by("a cuFFT plan for 2^20 points");
}

void costs() {
  const Rig rig;
  const int times = is_simulated() ? 2 : 1000;
  for (const int kernels : {0, 10}) {
    const int steps = 50 * times;
    const GraphHandle graph = make_graph();
    fill_graph(rig, graph.get(), kernels, steps);
    const GraphExec executable = instantiate(graph.get());
    const auto launch = [&] { driver().cuGraphLaunch(executable.get(), rig.stream()); };
    rig.seconds(launch);
    const std::clock_t start = std::clock();
    const double time = rig.seconds(launch);
    const double busy = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    figure(cat("A WHILE iteration with ", kernels, " kernels besides its test"), 1e6 * time / steps,
           "us");
    figure(cat("Host's use during that loop of ", kernels), 100 * busy / time, "% of a core");
  }

  const GraphHandle large = make_graph();
  fill_graph(rig, large.get(), graph_kernels, 1);
  figure(cat("Instantiating and destroying a loop of ", graph_kernels, " kernels"),
         microseconds_each(rig, 10, [&] { instantiate(large.get()); }), "us");

  const GraphHandle graph = make_graph();
  CUgraphNode first = fill_graph(rig, graph.get(), 1, 1);
  const GraphExec executable = instantiate(graph.get());
  CUfunction add = rig.function("add");
  std::uint64_t amount = 0;
  const auto rebind = [&] { update(executable.get(), first, add, {rig.cell(1), ++amount}); };
  const auto launch = [&] { driver().cuGraphLaunch(executable.get(), rig.stream()); };
  const auto time = [&](std::string_view what, const auto&... parts) {
    figure(what, microseconds_each(rig, times, [&] { (parts(), ...); }), "us");
  };
  time("Updating a node", rebind);
  time("Launching a small graph", launch);
  time("Updating and launching", rebind, launch);
  time("Updating, launching and sleeping until it is done", rebind, launch, [&] { rig.wait(); });
}

void bandwidth() {
  const Rig rig;
  const std::size_t bytes = is_simulated() ? MiB : 512 * MiB;
  const Memory from(bytes), to(bytes);
  rig.launch("ones", {from.address, bytes / 8, 8}, 128, 256);
  const auto copy = reinterpret_cast<PFN_cuMemcpyDtoDAsync_v3020>(exported("cuMemcpyDtoDAsync_v2"));
  const double time = microseconds_each(rig, 200, [&] {
    check(copy(to.address, from.address, bytes, rig.stream()), "cuMemcpyDtoDAsync");
  });
  figure("Copy bandwidth, read and written", 2e-3 * static_cast<double>(bytes) / time, "GB/s");
}

}  // namespace probe

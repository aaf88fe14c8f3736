// How large a work area cuFFT wants, and whether its captured transforms run in a nested loop.
#include "backends/cuda/nvidia/fourier.h"

#include <cmath>
#include <vector>

#include "tools/cuda_probe/library_call.h"

namespace probe {
namespace {

using Kind = weir::core::Fft::Kind;

weir::scheduler::gpu::FourierMemory memory_for(const FourierCall& call) {
  const weir::scheduler::Ref ref{0, {call.dtype, {}}};
  return weir::scheduler::gpu::FourierMemory(
      {{call.lines, call.kind == Kind::to_real ? call.length / 2 + 1 : call.length},
       {call.kind, 1, {}},
       std::vector(call.kind == Kind::from_real ? 1 : 2, ref),
       std::vector(call.kind == Kind::to_real ? 1 : 2, ref),
       0});
}

/// The first frequency of a real line of ones is its length.
bool transforms_ones(const Rig& rig, const FourierCall& call, const FourierPlan& plan,
                     const std::string& title) {
  const auto elements = static_cast<std::uint64_t>(call.lines * call.length);
  const Memory input(8 * elements), output(16 * elements), workspace(plan.workspace_bytes() + 1);
  rig.launch("ones", {input.address, elements, 8}, 16, 256);
  const LibraryArguments arguments{
      {pointer_to(input), pointer_to(output)}, pointer_to(workspace), plan.workspace_bytes()};
  run_as_the_backend(rig, title, [&] { plan.run(arguments, rig.stream()); });
  const CUdeviceptr last_line = output.address + 16 * (call.lines - 1) * (call.length / 2 + 1);
  return std::abs(rig.read<double>(last_line) - static_cast<double>(call.length)) < 1e-3;
}

}  // namespace

// If a plan has reserved too little, the backend allocates the work area beyond the plan's peak.
void transforms() {
  const Rig rig;
  for (const auto& [length, lines] :
       {std::pair(1000, 6), {2 * 61 * 61, 2}, {1 << 22, 1}, {1'058'400, 3}}) {
    for (const Kind kind : {Kind::forward, Kind::from_real, Kind::to_real}) {
      const FourierCall call{kind, weir::f64, length, lines};
      const FourierPlan plan(call);
      const std::size_t reserved = memory_for(call).workspace_bytes;
      const std::string title =
          cat(weir::core::Fft::name_of(kind), " transform, ", lines, " of ", length);
      fact(title + ": work area",
           cat(plan.workspace_bytes(), " bytes where ", reserved, " are reserved"));
      rule(title + ": fits the work area", plan.workspace_bytes() <= reserved ? "yes" : "no");
      if (kind == Kind::from_real && (!is_simulated() || length < 10'000))
        need(title + ": is right", transforms_ones(rig, call, plan, title));
    }
  }
}

}  // namespace probe

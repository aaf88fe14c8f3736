// Checks a launch, and later hands it to the interpreter.
#include <algorithm>
#include <cstring>

#include "tools/cuda_simulator/driver/api/modules.h"
#include "tools/cuda_simulator/driver/capture.h"
#include "tools/cuda_simulator/driver/hardware.h"

namespace simulator {
namespace {

class DeviceEnvironment final : public ptx::Environment {
 public:
  explicit DeviceEnvironment(const Execution& execution) : execution_(execution) {}

  std::optional<ptx::Allocation> resolve(std::uint64_t address) override {
    const Allocation* found = memory().find(address);
    if (found == nullptr || !found->visible_to(execution_.context)) return std::nullopt;
    return ptx::Allocation{found->range.begin, found->range.size(), found->backing.data()};
  }

  void set_conditional(std::uint64_t handle, std::uint32_t value) override {
    const auto found = execution_.conditions.find(handle);
    require(found != execution_.conditions.end(), CUDA_ERROR_ILLEGAL_ADDRESS,
            "a kernel set a conditional handle that is not of the running graph");
    found->second = value;
    execution_.accesses.written.add(Range::at(handle, 1));
  }

 private:
  const Execution& execution_;
};

CUresult error_for(ptx::FaultKind kind) {
  switch (kind) {
    case ptx::FaultKind::illegal_address: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case ptx::FaultKind::misaligned: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case ptx::FaultKind::runaway: return CUDA_ERROR_LAUNCH_TIMEOUT;
    default: return CUDA_ERROR_LAUNCH_FAILED;
  }
}

void count(const ptx::Counts& kernel) {
  Counts& totals = driver().counts;
  ++totals.kernels_executed;
  totals.instructions += kernel.instructions;
  totals.bytes_loaded += kernel.bytes_loaded;
  totals.bytes_stored += kernel.bytes_stored;
  totals.sectors += kernel.sectors;
  totals.least_sectors += kernel.least_sectors;
  totals.widest_access = std::max(totals.widest_access, kernel.widest_access);
}

struct Launch {
  std::shared_ptr<const Function> function;
  ptx::Dim3 grid, block;
  std::uint32_t shared_bytes = 0;
  std::vector<std::byte> arguments;

  ptx::Options options() const {
    const Configuration& settings = driver().configuration;
    ptx::Options result;
    result.instruction_limit = settings.instruction_limit;
    result.seed = driver().random();
    result.dynamic_shared_bytes = shared_bytes;
    if (2 * settings.edge_blocks >= grid.count()) return result;
    for (std::uint64_t i = 0; i < settings.edge_blocks; ++i) {
      result.blocks.insert(result.blocks.end(), {i, grid.count() - 1 - i});
    }
    return result;
  }

  void operator()(const Execution& execution) const {
    DeviceEnvironment environment(execution);
    try {
      const ptx::Result result =
          ptx::launch(function->kernel, grid, block, arguments, environment, options());
      count(result.counts);
      for (const ptx::Footprint& footprint : result.footprints) {
        for (const auto [begin, end] : footprint.read) execution.accesses.read.add({begin, end});
        for (const auto [begin, end] : footprint.written)
          execution.accesses.written.add({begin, end});
      }
    } catch (const ptx::Fault& fault) {
      violate(error_for(fault.kind()), fault.what());
    }
  }
};

void check_extents(std::string_view what, ptx::Dim3 size, const std::array<int, 3>& most) {
  const std::array<std::int64_t, 3> extents = {size.x, size.y, size.z};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    require_valid(extents[axis] >= 1 && extents[axis] <= most[axis], "the ", what, "'s ",
                  "xyz"[axis], " extent is ", extents[axis], ", outside 1 to ", most[axis]);
  }
}

void check_shape(const Launch& launch) {
  check_extents("grid", launch.grid, kMaxGrid);
  check_extents("block", launch.block, kMaxBlock);
  const Function& function = *launch.function;
  const std::uint64_t threads = launch.block.count();
  require_valid(threads <= kMaxThreadsPerBlock, "a block cannot have ", threads, " threads");
  require(threads <= function.max_threads(), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
          "the launch bounds of ", function.kernel.name, " promise registers for ",
          function.max_threads(), " threads, not ", threads);
  const std::size_t shared = function.kernel.shared_bytes + launch.shared_bytes;
  require_valid(shared <= kMaxSharedBytes, "a block cannot have ", shared,
                " bytes of shared memory");
}

std::vector<std::byte> unpack_buffer(const ptx::Kernel& kernel, void** extra) {
  const std::byte* buffer = nullptr;
  std::size_t bytes = 0;
  for (; address_of(extra[0]) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
    switch (address_of(extra[0])) {
      case CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT: buffer = static_cast<std::byte*>(extra[1]); break;
      case CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT:
        bytes = pointee(static_cast<size_t*>(extra[1]));
        break;
      default: violate(CUDA_ERROR_INVALID_VALUE, "`extra` has an unknown key");
    }
  }
  require_valid(buffer != nullptr && bytes == kernel.parameter_bytes, kernel.name, " takes ",
                kernel.parameter_bytes, " bytes of arguments, not ", buffer ? bytes : 0);
  return {buffer, buffer + bytes};
}

std::vector<std::byte> copy_arguments(const ptx::Kernel& kernel, void** pointers, void** extra) {
  require_valid(pointers == nullptr || extra == nullptr, "the arguments are given in two ways");
  if (extra != nullptr) return unpack_buffer(kernel, extra);
  std::vector<std::byte> result(kernel.parameter_bytes);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    require_valid(pointers != nullptr && pointers[i] != nullptr, "argument ", i, " is missing");
    std::memcpy(&result[kernel.parameters[i].offset], pointers[i], kernel.parameters[i].size);
  }
  return result;
}

// PTX does not say which arguments are pointers, so any word that could be one counts.
RangeSet allocations_named(const std::vector<std::byte>& arguments) {
  RangeSet result;
  std::uint64_t word = 0;
  for (std::size_t at = 0; at + sizeof word <= arguments.size(); at += sizeof word) {
    std::memcpy(&word, &arguments[at], sizeof word);
    if (const Allocation* allocation = memory().find(word)) result.add(allocation->range);
  }
  return result;
}

}  // namespace

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS& launch) {
  const auto function = find<Function>(launch.func);
  Launch checked{function,
                 {launch.gridDimX, launch.gridDimY, launch.gridDimZ},
                 {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
                 launch.sharedMemBytes,
                 copy_arguments(function->kernel, launch.kernelParams, launch.extra)};
  check_shape(checked);
  ++driver().counts.grids[std::uint64_t{launch.gridDimX} * launch.gridDimY * launch.gridDimZ];
  Work work;
  work.name = "kernel " + function->kernel.name;
  work.named = allocations_named(checked.arguments);
  work.code = {function->code};
  work.run = std::move(checked);
  return work;
}

extern "C" CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream handle,
                                   void** arguments, void** extra) {
  return call("cuLaunchKernel", {.fallible = true, .safe_in_capture = true}, [&] {
    Stream& stream = scheduler().stream(handle);
    enqueue(stream, kernel_work({function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                 shared_bytes, arguments, extra, nullptr, nullptr}));
    if (stream.captured.capture == nullptr) ++driver().counts.kernel_launches;
  });
}

}  // namespace simulator

// A program runs as one CUDA graph. If it uploads from the host, runs host code or makes a library
// call that cannot be captured, each stretch between those steps is a graph. If the driver refuses
// a graph, and while profiling, the host launches each kernel itself.
#include "backends/cuda/executable.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cuda/kernel_list.h"
#include "backends/floating_point.h"
#include "core/base/caller.h"
#include "core/graph/host_routine.h"
#include "core/memory/machine.h"

namespace weir::cuda_backend {

/// One run of an Executable.
class Execution {
 public:
  Execution(Executable& executable, Executable::Loaded& loaded, const Program& program,
            backend::Call& call, std::int64_t serial)
      : executable_(executable),
        loaded_(loaded),
        gpu_(executable.gpu_),
        call_(call),
        table_{gpu_.status(), static_cast<std::uint64_t>(serial), device_address(call.arena)},
        units_(program.loop_count) {
    const auto& inputs = executable.signature_.inputs;
    for (std::size_t k = 0; k < call.addresses.size(); ++k) {
      const bool is_scalar = k < inputs.size() && inputs[k].home == scheduler::Home::scalar;
      table_.push_back(is_scalar ? 0 : device_address(call.addresses[k]));
      if (is_scalar)
        std::memcpy(&table_.back(), call.addresses[k], size_of(inputs[k].layout.stored));
    }
    table_.insert(table_.end(), program.sizes.begin(), program.sizes.end());
  }

  void run(std::span<const Node> nodes) {
    const auto needs_host = [&](const Node& node) {
      return node.needs_host() || loaded_.libraries.leaves_graphs(node);
    };
    while (!nodes.empty()) {
      const bool joins = executable_.uses_graphs_ && call_.timeline == nullptr;
      const auto count = joins ? std::ranges::find_if(nodes, needs_host) - nodes.begin() : 0;
      const bool is_one_step =
          count == 0 || (count == 1 && !std::holds_alternative<LoopNode>(nodes[0].action));
      const Graph* graph = nullptr;
      try {
        if (!is_one_step) graph = graph_of(nodes.first(count));
      } catch (const CaptureRefused&) {
        loaded_.graphs.erase(nodes.data());
        continue;  // The stretch now ends before that call.
      }
      if (graph != nullptr) {
        graph->launch(binding());
        nodes = nodes.subspan(count);
      } else {
        run_one(nodes.front());
        nodes = nodes.subspan(1);
      }
      call_.started = true;
    }
  }

 private:
  Binding binding() const { return {loaded_.functions, table_, loaded_.libraries}; }

  const Graph* graph_of(std::span<const Node> nodes) {
    const auto known = loaded_.graphs.find(nodes.data());
    if (known != loaded_.graphs.end()) {
      if (known->second.update(binding())) return &known->second;
      loaded_.graphs.erase(known);
    }
    try {
      return &loaded_.graphs.try_emplace(nodes.data(), gpu_, nodes, binding()).first->second;
    } catch (const DeviceError& refusal) {
      gpu_.note_refusal(refusal.what());
      // If the error is not specific to graphs, launching the first kernel raises it again.
      executable_.uses_graphs_ = false;
      return nullptr;
    }
  }

  void run_one(const Node& node) {
    const auto perform = [&] {
      std::visit([&](const auto& action) { start(action); }, node.action);
    };
    if (call_.timeline == nullptr || node.work.empty()) return perform();
    gpu_.drain();
    auto began = backend::Clock::now();
    perform();
    gpu_.drain();
    // The steps that share a kernel share its time in proportion to their points.
    const auto length = backend::Clock::now() - began;
    const auto weight = [](const Work& work) { return static_cast<double>(work.points + 1); };
    double total = 0;
    for (const Work& work : node.work) total += weight(work);
    for (const Work& work : node.work) {
      const auto share =
          std::chrono::round<backend::Clock::duration>(length * (weight(work) / total));
      call_.timeline->add(work.steps, began, share, std::holds_alternative<LoopNode>(node.action));
      began += share;
    }
  }

  void start(const Launch& launch) {
    void* argument = nullptr;
    const CUDA_KERNEL_NODE_PARAMS kernel = binding().parameters(launch, argument);
    driver().cuLaunchKernel(kernel.func, kernel.gridDimX, kernel.gridDimY, 1U, kernel.blockDimX, 1U,
                            1U, 0U, gpu_.queue(), kernel.kernelParams, nullptr);
  }

  void start(const LibraryNode& call) { loaded_.libraries.run(call); }

  void start(const LoopNode& loop) {
    const std::atomic<bool>* cancel = backend::cancel_flag();
    Launch decide = loop.decide;
    for (std::int64_t step = 0;; ++step) {
      decide.words = {0, static_cast<std::uint64_t>(step == 0 ? Decision::start : Decision::go_on),
                      gpu_.mailbox().on_device};
      start(decide);
      const bool asks = !loop.count || (cancel != nullptr && *cancel);
      if (asks) gpu_.drain();
      if (asks ? core::read<std::int64_t>(gpu_.mailbox().data()) == 0 : step == *loop.count) return;
      units_[loop.id] = loop.first_unit + step * loop.units_per_step;
      run(loop.body);
    }
  }

  std::byte* resolve(const HostAddress& at) const {
    std::int64_t offset = at.offset;
    for (const auto& [loop, bytes_per_unit] : at.moves) offset += units_[loop] * bytes_per_unit;
    return (at.external == HostAddress::arena ? call_.arena : call_.addresses[at.external]) +
           offset;
  }

  void start(const Upload& upload) {
    const std::size_t size = size_of(upload.sent), bytes = upload.shape.elements() * size;
    const auto fill = [&](std::byte* piece, std::size_t offset, std::size_t length) {
      backend::pack(resolve(upload.from), upload.shape, upload.source,
                    static_cast<std::int64_t>(offset / size),
                    static_cast<std::int64_t>(length / size), piece, upload.sent);
    };
    Staging::Send send;
    if (upload.unpack) {
      send = [&, unpack = *upload.unpack](CUdeviceptr piece, std::size_t offset,
                                          std::size_t length) mutable {
        unpack.words = {piece, offset / size, length / size};
        start(unpack);
      };
    }
    gpu_.staging().upload(gpu_.queue(), resolve(upload.to), bytes, fill, send);
    gpu_.state().bytes_uploaded += bytes;
  }

  void start(const HostCodeNode& node) {
    const scheduler::HostStep& step = node.step;
    const std::size_t result = node.offsets[step.in.size()], end = node.offsets.back();
    const std::size_t bytes = end + step.routine->scratch_bytes;
    const core::Allocation host(cpu(), bytes,
                                {{u8, {bytes}}, core::current_caller().site, step.routine->name});
    std::byte* device = call_.arena + node.first;
    gpu_.download(device, result,
                  [&](const std::byte* piece, std::size_t offset, std::size_t size) {
                    std::memcpy(host.data() + offset, piece, size);
                  });
    std::vector<core::HostArray> operands(step.in.size());
    for (std::size_t k = 0; k < operands.size(); ++k)
      operands[k] = {host.data() + node.offsets[k], &step.types[k]};
    step.routine->function(operands, host.data() + result, {host.data() + end, bytes - end});
    gpu_.upload(device + result, end - result,
                [&](std::byte* piece, std::size_t offset, std::size_t size) {
                  std::memcpy(piece, host.data() + result + offset, size);
                });
  }

  Executable& executable_;
  Executable::Loaded& loaded_;
  GpuContext& gpu_;
  backend::Call& call_;
  std::vector<std::uint64_t> table_;
  // The first unit of the current tile, for each loop that the host drives.
  std::vector<std::int64_t> units_;
};

Executable::Executable(GpuContext& gpu, std::shared_ptr<const scheduler::Plan> plan,
                       scheduler::Signature signature)
    : gpu_(gpu),
      plan_(std::move(plan)),
      signature_(std::move(signature)),
      uses_graphs_(core::environment("WEIR_CUDA_GRAPHS") != "0") {}

Executable::~Executable() {
  if (!loaded_) return;
  try {
    const GpuContext::Entry entry(gpu_);
    gpu_.before_blocking();
    loaded_.reset();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The GPU is lost, or belongs to the parent process.
  }
}

const Program& Executable::compile() {
  const std::lock_guard lock(compiling_);
  if (program_) return *program_;
  Program program = print_program(*plan_, signature_);
  if (std::string source = std::exchange(program.source, {}); !source.empty()) {
    // Only the code of loops depends on graphs, so other modules share one cache entry for both
    // modes.
    if (!uses_graphs_ && program.loop_count > 0) source.insert(0, "#define WITHOUT_GRAPHS\n");
    if (const auto path = core::environment("WEIR_CUDA_KERNELS")) {
      Compiled compiled = cuda_backend::compile(source, gpu_.capability());
      append_kernel_list(*path, program, compiled.log);
      image_ = std::make_shared<const Image>(Image{{}, std::move(compiled.image)});
    } else {
      image_ = cached_image(source, gpu_.capability());
    }
  }
  return program_.emplace(std::move(program));
}

void Executable::load(const Program& program) {
  gpu_.before_blocking();
  auto loaded = std::make_unique<Loaded>(gpu_, program);
  if (program.kernel_count > 0)
    loaded->module = make<Module>(driver().cuModuleLoadData, image_->bytes.c_str());
  loaded->functions.resize(program.kernel_count);
  for (int k = 0; k < program.kernel_count; ++k) {
    // Loading is lazy, and must not be left until a graph runs.
    driver().cuModuleGetFunction(&loaded->functions[k], loaded->module.get(),
                                 Program::kernel_name(k).c_str());
    driver().cuFuncLoad(loaded->functions[k]);
  }
  loaded_ = std::move(loaded);
  // A module with variable sizes may serve other programs, which find it while it is held here.
  if (program.sizes.empty()) image_.reset();
}

backend::Outcome Executable::run(backend::Call& call) {
  const Program& program = compile();
  const backend::DefaultFloatingPoint environment;
  std::optional<core::Allocation> overflow;
  std::optional<GpuContext::Entry> entry(std::in_place, gpu_);
  if (!loaded_) load(program);
  if (const std::size_t bytes = loaded_->libraries.overflow_bytes(); bytes > 0) {
    // The allocation may wait for another thread's call, which needs an Entry in order to end.
    entry.reset();
    overflow.emplace(core::handle_of(gpu_.state()), bytes,
                     core::Holder{{u8, {bytes}}, core::current_caller().site, "library workspace"});
    entry.emplace(gpu_);
  }
  // A run keeps its addresses in the module's globals, which a nested run would overwrite.
  if (std::exchange(is_running_, true)) {
    core::fail<DeviceError>("on a GPU, host code cannot call the program that it is a part of.");
  }
  const std::unique_ptr<bool, void (*)(bool*)> reset(&is_running_,
                                                     [](bool* flag) { *flag = false; });
  loaded_->libraries.bind(call, overflow ? overflow->data() : nullptr);
  const GpuContext::Admission admission(gpu_, call, shared_from_this());
  Execution(*this, *loaded_, program, call, admission.serial()).run(program.nodes);
  return {};
}

}  // namespace weir::cuda_backend

#include <array>
#include <cstring>
#include <iostream>

#include "backends/cuda/nvidia/compiler.h"
#include "backends/cuda/nvidia/toolkit.h"
#include "tools/cuda_probe/probe.h"

namespace probe {
namespace {

constexpr const char* source = R"(
using u64 = unsigned long long;
struct Words { u64 a, b, c, d; };
extern "C" __device__ void cudaGraphSetConditional(u64, unsigned);
#define KERNEL extern "C" __global__ __launch_bounds__(256) void

// *a += b
KERNEL add(Words w) { *(u64*)w.a += w.b; }

// The condition a holds while *b < c and *d == 0.
KERNEL first(Words w) { *(u64*)w.b = 0; cudaGraphSetConditional(w.a, w.c > 0); }
KERNEL next(Words w) { cudaGraphSetConditional(w.a, ++*(u64*)w.b < w.c && *(volatile u64*)w.d == 0); }

// Sets b elements of c bytes at a to 1. Those of 2 bytes are bf16.
KERNEL ones(Words w) {
  for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < w.b; i += gridDim.x * blockDim.x) {
    if (w.c == 2) ((unsigned short*)w.a)[i] = 0x3F80;
    else if (w.c == 4) ((float*)w.a)[i] = 1; else ((double*)w.a)[i] = 1;
  }
}

// This kernel needs a stack frame.
KERNEL sine(Words w) { *(double*)w.a = sin((double)w.b); }
)";

CUdevice first_device() {
  CUdevice device = 0;
  driver().cuDeviceGet(&device, 0);
  return device;
}

int attribute(CUdevice_attribute which) {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, which, first_device());
  return value;
}

void print(const char* kind, std::string_view question, std::string_view answer) {
  std::cout << kind << '\t' << question << '\t' << answer << '\n' << std::flush;
}

template <class Parameters>
void set_one_thread(Parameters& kernel, CUfunction function, void** arguments) {
  kernel.func = function;
  kernel.gridDimX = kernel.gridDimY = kernel.gridDimZ = 1;
  kernel.blockDimX = kernel.blockDimY = kernel.blockDimZ = 1;
  kernel.kernelParams = arguments;
}

}  // namespace

void need(std::string_view question, bool holds) { print("need", question, holds ? "yes" : "no"); }
void rule(std::string_view question, std::string_view answer) { print("rule", question, answer); }
void fact(std::string_view question, std::string_view answer) { print("fact", question, answer); }

void rule(std::string_view question, CUresult answer) {
  const char* name = nullptr;
  const bool named = driver().cuGetErrorName.raw(answer, &name) == CUDA_SUCCESS;
  rule(question, named ? name : cat(static_cast<int>(answer)));
}

void figure(std::string_view question, double value, std::string_view unit) {
  fact(question, cat(value, ' ', unit));
}

std::string device_name() {
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), static_cast<int>(name.size()), first_device());
  return name.data();
}

bool is_simulated() { return device_name().starts_with("Simulated"); }

int capability() {
  return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::size_t free_bytes() {
  std::size_t free = 0, total = 0;
  driver().cuMemGetInfo(&free, &total);
  return free;
}

void* exported(const char* name) {
  void* function = nullptr;
  SharedLibrary("NVIDIA's driver", "WEIR_CUDA_DRIVER", toolkit_paths("libcuda.so.1"))
      .find(function, name);
  return function;
}

Context::Context() {
  driver().cuDevicePrimaryCtxRetain(&handle, first_device());
  driver().cuCtxPushCurrent(handle);
}

// Like the backend, it keeps its reference.
Context::~Context() { (void)driver().cuCtxPopCurrent.raw(&handle); }

CUgraphNodeParams node_of(CUgraphNodeType type) {
  CUgraphNodeParams node;
  std::memset(&node, 0, sizeof node);
  node.type = type;
  return node;
}

CUresult Chain::try_append(CUgraphNodeParams& node) {
  CUgraphNode before = last;
  return driver().cuGraphAddNode.raw(&last, graph, before != nullptr ? &before : nullptr, nullptr,
                                     before != nullptr ? 1 : 0, &node);
}

CUresult try_instantiate(CUgraph graph) {
  CUgraphExec executable = nullptr;
  const CUresult result = driver().cuGraphInstantiateWithFlags.raw(&executable, graph, 0);
  const GraphExec owner(result == CUDA_SUCCESS ? executable : nullptr);
  return result;
}

Module load_kernels() {
  static const std::string image = compile(source, capability()).image;
  return make<Module>(driver().cuModuleLoadData, image.c_str());
}

Rig::Rig() : module_(load_kernels()) {
  driver().cuMemsetD32Async(cell(0), 0U, std::size_t{2} * (stop_cell + 1), stream());
  wait();
}

CUfunction Rig::function(const char* name) const {
  CUfunction found = nullptr;
  driver().cuModuleGetFunction(&found, module_.get(), name);
  driver().cuFuncLoad(found);
  return found;
}

void Rig::launch(const char* name, Words words, unsigned blocks, unsigned threads) const {
  void* argument = &words;
  driver().cuLaunchKernel(function(name), blocks, 1U, 1U, threads, 1U, 1U, 0U, stream(), &argument,
                          nullptr);
}

void Rig::wait() const {
  driver().cuEventRecord(done_.get(), stream());
  driver().cuEventSynchronize(done_.get());
}

void Rig::add_kernel(Chain& chain, const char* name, Words words) const {
  void* argument = &words;
  CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_KERNEL);
  set_one_thread(node.kernel, function(name), &argument);
  chain.append(node);
}

void update(CUgraphExec executable, CUgraphNode node, CUfunction kernel, Words words) {
  void* argument = &words;
  CUDA_KERNEL_NODE_PARAMS parameters{};
  set_one_thread(parameters, kernel, &argument);
  driver().cuGraphExecKernelNodeSetParams(executable, node, &parameters);
}

Chain Rig::begin_loop(Chain& chain, Words& words) const {
  CUgraphConditionalHandle condition = 0;
  driver().cuGraphConditionalHandleCreate(&condition, chain.graph, context(), 0U, 0U);
  words.a = condition;
  add_kernel(chain, "first", words);
  CUgraphNodeParams node = node_of(CU_GRAPH_NODE_TYPE_CONDITIONAL);
  node.conditional.handle = condition;
  node.conditional.type = CU_GRAPH_COND_TYPE_WHILE;
  node.conditional.size = 1;
  node.conditional.ctx = context();
  chain.append(node);
  return {node.conditional.phGraph_out[0]};
}

}  // namespace probe

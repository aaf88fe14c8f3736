// Probes of a CUDA driver's behaviour. They call it through the backend's own table of functions.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "backends/cuda/nvidia/handle.h"
#include "core/base/text.h"
#include "weir/device.h"

namespace probe {

using namespace weir::cuda_backend;
using weir::core::cat;

// Each answer is a line "KIND<tab>QUESTION<tab>ANSWER".

/// Reports a behaviour that the backend needs in order to be correct.
void need(std::string_view question, bool holds);

/// Reports a question that the simulated driver claims to answer as a real one does, or more
/// strictly.
void rule(std::string_view question, std::string_view answer);
void rule(std::string_view question, CUresult answer);

/// Reports a fact that only hardware can supply.
void fact(std::string_view question, std::string_view answer);
void figure(std::string_view question, double value, std::string_view unit);

/// The simulated driver is given less to do.
bool is_simulated();

std::string device_name();
int capability();
std::size_t free_bytes();

/// A function of the driver that the backend does not use.
void* exported(const char* name);

/// The first GPU's primary context, current for as long as this lives.
struct Context {
  Context();
  ~Context();
  Context(const Context&) = delete;

  CUcontext handle = nullptr;
};

struct Memory {
  explicit Memory(std::size_t bytes) { driver().cuMemAlloc(&address, bytes); }
  ~Memory() { (void)driver().cuMemFree.raw(address); }
  Memory(const Memory&) = delete;

  CUdeviceptr address = 0;
};

/// The one argument of each kernel. rig.cc has their source.
struct Words {
  std::uint64_t a = 0, b = 0, c = 0, d = 0;
};

/// A graph, or a loop's body, in which each node follows the last.
struct Chain {
  CUgraph graph = nullptr;
  CUgraphNode last = nullptr;

  CUresult try_append(CUgraphNodeParams& node);
  void append(CUgraphNodeParams& node) { check(try_append(node), "cuGraphAddNode"); }
};

CUgraphNodeParams node_of(CUgraphNodeType type);

/// A context with a stream, the kernels, and a few cells of 64 bits that start at zero.
class Rig {
 public:
  Rig();

  CUcontext context() const { return context_.handle; }
  CUstream stream() const { return stream_.get(); }
  CUdeviceptr cell(int index) const { return cells_.address + 8 * index; }
  CUfunction function(const char* name) const;

  void launch(const char* name, Words words, unsigned blocks = 1, unsigned threads = 1) const;
  void wait() const;

  template <class T = std::uint64_t>
  T read(CUdeviceptr address) const {
    driver().cuMemcpyDtoHAsync(mailbox_.data(), address, sizeof(T), stream());
    wait();
    return *reinterpret_cast<const T*>(mailbox_.data());
  }

  void add_kernel(Chain& chain, const char* name, Words words) const;

  /// Appends a loop in the backend's form. It counts its steps in a cell, and `fill` gives it its
  /// body. It ends early if the cell `stop_cell` is not zero.
  template <class Fill>
  void add_loop(Chain& chain, int counter, std::uint64_t steps, const Fill& fill) const {
    Words words{0, cell(counter), steps, cell(stop_cell)};
    Chain body = begin_loop(chain, words);
    fill(body);
    add_kernel(body, "next", words);
  }

  /// Of an action and the work that it queues.
  template <class Action>
  double seconds(const Action& action) const {
    wait();
    const auto start = std::chrono::steady_clock::now();
    action();
    wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  static constexpr int stop_cell = 7;

 private:
  Chain begin_loop(Chain& chain, Words& words) const;

  Context context_;
  Stream stream_ = make_stream();
  Event done_ = make_event();
  Pinned mailbox_{8};
  Memory cells_{8 * (stop_cell + 1)};
  Module module_;
};

Module load_kernels();

inline GraphHandle make_graph() { return make<GraphHandle>(driver().cuGraphCreate, 0U); }

inline GraphExec instantiate(CUgraph graph) {
  return make<GraphExec>(driver().cuGraphInstantiateWithFlags, graph, 0ULL);
}

CUresult try_instantiate(CUgraph graph);

/// Gives the node of a one-thread kernel another argument.
void update(CUgraphExec executable, CUgraphNode node, CUfunction kernel, Words words);

// rules.cc
void symbols();
void contexts();
void allocation();
void launches();
void loops();
void default_streams();
void cancellation();
void bad_graphs();
void captures();

// blas.cc
void products();
void solves();
void alignment_f32();
void alignment_f64();
void updates();

// solver.cc
void solver_workspaces();
void solver_failures();
void solver_captures();

// fourier.cc
void transforms();

// costs.cc
void overheads();
void costs();
void bandwidth();

}  // namespace probe

// A plan that is ready to run on a GPU.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/cuda/graph.h"
#include "backends/cuda/nvidia/compiler.h"

namespace weir::cuda_backend {

class Executable final : public backend::Executable,
                         public std::enable_shared_from_this<Executable> {
 public:
  Executable(GpuContext& gpu, std::shared_ptr<const scheduler::Plan> plan,
             scheduler::Signature signature);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() override;

  backend::Outcome run(backend::Call& call) override;

 private:
  friend class Execution;

  /// The objects that the driver holds for this program.
  struct Loaded {
    Loaded(GpuContext& gpu, const Program& program) : libraries(gpu, program.nodes) {}

    LibraryCalls libraries;
    Module module;
    std::vector<CUfunction> functions;
    std::map<const Node*, Graph> graphs;  ///< Keyed by the first node of each graph.
  };

  const Program& compile();
  void load(const Program& program);

  GpuContext& gpu_;
  std::shared_ptr<const scheduler::Plan> plan_;
  scheduler::Signature signature_;

  std::mutex compiling_;
  std::optional<Program> program_;
  std::shared_ptr<const Image> image_;

  // These may be used only under a GpuContext::Entry.
  std::unique_ptr<Loaded> loaded_;
  bool uses_graphs_;
  bool is_running_ = false;
};

}  // namespace weir::cuda_backend

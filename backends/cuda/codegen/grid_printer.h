// Translates the steps of a block into tasks for the whole GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "backends/cuda/codegen/print_scope.h"
#include "backends/cuda/codegen/waves.h"

namespace weir::cuda_backend {

class GridPrinter {
 public:
  GridPrinter(ModuleText& module, const scheduler::Block& block, Buffers buffers,
              Instances instances = {})
      : module_(module),
        block_(block),
        buffers_(std::move(buffers)),
        instances_(std::move(instances)) {}

  std::vector<Task> print() &&;

 private:
  const scheduler::Step& step() const { return block_.steps[current_]; }
  Work work(std::int64_t points, std::int64_t bytes) const;

  /// For the current step as a whole.
  Footprint footprint() const;
  Work work() const;

  void add_small_step();
  void add_nodes(std::vector<Node> nodes);
  void add(const scheduler::Kernel& kernel) { add_kernel(kernel, "true"); }
  void add(const scheduler::CumsumCall& call);
  void add(const scheduler::LoopStep& loop);

  /// Adds a kernel that runs only if `condition` holds.
  void add_kernel(const scheduler::Kernel& kernel, const std::string& condition);
  Task stage_task(const Stage& stage, const std::string& condition = "true");
  void add_hashed_scatter(Stage stage);
  void add_upload(const scheduler::Kernel& kernel);

  /// `print` writes the code of a wide task, and returns its geometry.
  Task wide_task(Footprint footprint, const Work& work,
                 const std::function<Geometry(Code&)>& print);

  // wide_loops.cc

  /// A loop whose number of steps is known. Step k has the unit first_unit + k * units_per_step.
  struct Counted {
    std::int64_t count, first_unit, units_per_step;
    std::function<std::vector<Task>(const LoopState&)> body;
  };

  void add_counted(const Counted& loop);
  void add_controlled(const scheduler::LoopStep& loop);
  void add_side_by_side(const scheduler::LoopStep& loop);
  void add_spread(const scheduler::LoopStep& loop);

  /// Repeats `body`, which is one step of the loop with the given id.
  void add_repetitions(int id, const Counted& loop, const Instances& instances,
                       const std::string& prologue);
  std::vector<Task> tasks_of(const scheduler::LoopStep& loop, const scheduler::Block& body,
                             const LoopState& state, const Instances& instances) const;

  ModuleText& module_;
  const scheduler::Block& block_;
  Buffers buffers_;
  Instances instances_;
  int current_ = 0;
  std::vector<Task> tasks_;
};

}  // namespace weir::cuda_backend

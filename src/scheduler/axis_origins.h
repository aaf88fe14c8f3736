// Traces the axes of each node back to the argument or the line that first had them.
#pragma once

#include <string>
#include <vector>

#include "core/graph.h"

namespace weir::scheduler {

class AxisOrigins {
 public:
  explicit AxisOrigins(const core::Program& program);

  /// Such as "axis 0 of argument 2", or "from arange at model.cc:12".
  std::string describe(core::NodeId node, int axis) const;

 private:
  struct Source {
    core::NodeId node;
    int axis;
    bool broadcast;  ///< Nothing varies along it, so any other source explains it better.
  };

  const core::Program& program_;
  std::vector<std::vector<Source>> sources_;
};

}  // namespace weir::scheduler

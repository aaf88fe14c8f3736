// The processes among which a catalogue is shared out. Without mpirun there is one.
#pragma once

#include <functional>
#include <utility>

#include "weir/array.h"

namespace population {

/// The operations are those of weir::mpi::Group.
class Ranks {
 public:
  virtual ~Ranks() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  virtual weir::Array sum(const weir::Array& x) const { return x; }
  virtual weir::Array logsumexp(const weir::Array& x) const { return x; }
  virtual weir::Array common(const weir::Array& x) const { return x; }

  /// After an error: whether each rank has met one. If not, the others are still at work.
  virtual bool all_have_failed() const { return true; }
};

inline const Ranks* launched_ranks = nullptr;

inline const Ranks& ranks() {
  static const Ranks alone;
  return launched_ranks != nullptr ? *launched_ranks : alone;
}

template <class Work>
void on_first_rank_alone(const Work& work) {
  if (ranks().rank() != 0) return;
  struct Restore {
    const Ranks* all;
    ~Restore() { launched_ranks = all; }
  } const restore{std::exchange(launched_ranks, nullptr)};
  work();
}

/// Runs a program's main function, as one of several ranks if an MPI launcher has started it.
int launch(const std::function<int(int, char**)>& main, int argc, char** argv);

}  // namespace population

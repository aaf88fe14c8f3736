// launch() for a build with MPI: runs the program as one of the ranks that mpirun has started.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "population/model/ranks.h"
#include "weir/mpi.h"

namespace population {
namespace {

using weir::Array;

class MpiRanks : public Ranks {
 public:
  MpiRanks() { MPI_Comm_dup(MPI_COMM_WORLD, &failures_); }

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  Array sum(const Array& x) const override { return group_.sum(x); }
  Array logsumexp(const Array& x) const override { return group_.logsumexp(x); }
  Array common(const Array& x) const override { return group_.common(x); }

  bool all_have_failed() const override {
    constexpr int patience_ms = 5000;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(failures_, &request);
    int done = 0;
    for (int waited = 0; done == 0 && waited < patience_ms; ++waited) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    has_failed_alone = done == 0;
    return done != 0;
  }

  mutable bool has_failed_alone = false;

 private:
  weir::mpi::Group group_{MPI_COMM_WORLD};
  MPI_Comm failures_ = MPI_COMM_NULL;
};

/// Starting MPI without a launcher is slow, and on some systems fails.
bool has_launcher() {
  return std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr ||
         std::getenv("OMPI_COMM_WORLD_RANK") != nullptr;
}

}  // namespace

int launch(const std::function<int(int, char**)>& main, int argc, char** argv) {
  if (!has_launcher()) return main(argc, argv);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int code = 1;
  {
    const MpiRanks world;
    launched_ranks = &world;
    if (world.rank() == 0 || std::freopen("/dev/null", "w", stdout) != nullptr)
      code = main(argc, argv);
    if (world.has_failed_alone) MPI_Abort(MPI_COMM_WORLD, code);
    launched_ranks = nullptr;
  }
  MPI_Finalize();
  return code;
}

}  // namespace population

// launch() for a build without MPI, where there is always one rank.
#include "population/model/ranks.h"

namespace population {

int launch(const std::function<int(int, char**)>& main, int argc, char** argv) {
  return main(argc, argv);
}

}  // namespace population

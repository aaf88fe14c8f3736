// Stands in for tree_hdf5.cc where the HDF5 library is absent.
#include "population/tables/sheet.h"

namespace population {

std::unique_ptr<Sheet> open_hdf5_injections(const std::filesystem::path& path) {
  refuse(path,
         "this program was built without HDF5. Install libhdf5-dev and build it again, or "
         "save the table as text or .npz");
}

std::unique_ptr<Sheet> open_hdf5_event(const std::filesystem::path& path,
                                       const std::vector<std::string>&) {
  return open_hdf5_injections(path);
}

}  // namespace population

// Opens the table of injections or of an event's samples in an HDF5 file.
#include "population/tables/sheet_hdf5.h"
#include "population/tables/tree.h"

namespace population {
namespace {

namespace fs = std::filesystem;

class Hdf5Tree : public Tree {
 public:
  explicit Hdf5Tree(const fs::path& path) : path_(path), file_(hdf5::open_file(path)) {}

  std::vector<std::string> members(const Keys& keys) const override {
    const hdf5::Handle node = at(keys);
    return hdf5::is_group(node) ? hdf5::names_in(node) : std::vector<std::string>{};
  }

  bool has_records(const Keys& keys) const override { return hdf5::is_compound(at(keys)); }

  std::string text(const Keys& keys) const override {
    const std::vector<std::string> strings = hdf5::strings_in(at(keys));
    return strings.size() == 1 ? strings[0] : "";
  }

  std::unique_ptr<Sheet> open_columns(const Keys& keys, Surroundings surroundings) override {
    return hdf5::open_columns(path_, file_, slashed(keys), surroundings);
  }

  std::unique_ptr<Sheet> open_matrix(const Keys& keys) override {
    return hdf5::open_matrix(path_, file_, slashed(keys));
  }

 private:
  hdf5::Handle at(const Keys& keys) const { return hdf5::open_object(file_, "/" + slashed(keys)); }

  fs::path path_;
  hdf5::Handle file_;
};

}  // namespace

std::unique_ptr<Sheet> open_hdf5_injections(const fs::path& path) {
  Hdf5Tree tree(path);
  for (const char* table : {"injections", "events"}) {  // In the O3 and the O4 releases.
    if (tree.has_records({table}) || !tree.members({table}).empty()) {
      return tree.open_columns({table}, Surroundings::related);
    }
  }
  refuse(path, "has no table 'injections' or 'events'. It holds ", listing(tree.members({})));
}

std::unique_ptr<Sheet> open_hdf5_event(const fs::path& path,
                                       const std::vector<std::string>& labels) {
  Hdf5Tree tree(path);
  if (tree.has_records({"events"}) && tree.members({}).size() == 1) {
    refuse(path, "holds injections, and not an event: are the files swapped?");
  }
  return open_analysis(tree, path, labels);
}

}  // namespace population

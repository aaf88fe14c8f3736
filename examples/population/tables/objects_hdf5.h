// The calls to the HDF5 library that its readers share.
#pragma once

#include <hdf5.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace population::hdf5 {

/// Owns an identifier of any kind. An identifier from a failed call makes the calls that use it
/// fail.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  ~Handle() {
    if (is_open()) H5Idec_ref(id_);
  }

  bool is_open() const { return id_ >= 0; }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Opens a file for reading, or throws InputError.
Handle open_file(const std::filesystem::path& path);

Handle open_object(hid_t parent, const std::string& name);

bool is_group(hid_t object);
bool is_compound(hid_t object);

/// The members of a group or the fields of a dataset, up to one more than a sheet may have.
std::vector<std::string> names_in(hid_t object);

std::vector<std::string> attributes_of(hid_t object);

/// The strings in a dataset or an attribute. The result is empty if the object holds something
/// else, or more strings than a sheet may have columns.
std::vector<std::string> strings_in(hid_t object);

}  // namespace population::hdf5

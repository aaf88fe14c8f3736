#include "population/tables/objects_hdf5.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <limits>
#include <memory>

#include "population/inputs/input_limits.h"
#include "population/tables/text_lines.h"

namespace population::hdf5 {
namespace {

namespace fs = std::filesystem;

/// A program that has an HDF5 file open for writing holds an exclusive flock on it.
bool is_being_written(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool locked = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(file);
  return locked;
}

}  // namespace

Handle open_file(const fs::path& path) {
  open_input(path, std::numeric_limits<std::int64_t>::max());
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // Or it prints a stack for each failed call.
  if (is_being_written(path)) refuse(path, "is open for writing in another program");
  // HDF5 locks even to read, and gives up where a cluster's file system has no locks. Its option to
  // ignore that covers only ENOSYS, and such file systems also answer with other errors.
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  H5Pset_file_locking(access, /*use_file_locking=*/false, /*ignore_when_disabled=*/true);
#endif
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  if (!file.is_open()) refuse(path, "is not an HDF5 file, or is cut short or open for writing");
  return file;
}

Handle open_object(hid_t parent, const std::string& name) {
  return Handle(H5Oopen(parent, name.c_str(), H5P_DEFAULT));
}

bool is_group(hid_t object) { return H5Iget_type(object) == H5I_GROUP; }

bool is_compound(hid_t object) { return H5Tget_class(Handle(H5Dget_type(object))) == H5T_COMPOUND; }

std::vector<std::string> names_in(hid_t object) {
  std::vector<std::string> names;
  if (is_group(object)) {
    const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
      auto& found = *static_cast<std::vector<std::string>*>(list);
      found.emplace_back(name);
      return std::ssize(found) > limits::columns ? 1 : 0;
    };
    H5Literate(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
    return names;
  }
  const Handle type(H5Dget_type(object));
  for (int i = 0; i < H5Tget_nmembers(type) && i <= limits::columns; ++i) {
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, i), H5free_memory);
    names.emplace_back(name ? name.get() : "");
  }
  return names;
}

std::vector<std::string> attributes_of(hid_t object) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
  return names;
}

std::vector<std::string> strings_in(hid_t object) {
  const bool is_attribute = H5Iget_type(object) == H5I_ATTR;
  const Handle type(is_attribute ? H5Aget_type(object) : H5Dget_type(object));
  const Handle space(is_attribute ? H5Aget_space(object) : H5Dget_space(object));
  const hssize_t count = H5Sget_simple_extent_npoints(space);
  if (H5Tget_class(type) != H5T_STRING || count < 1 || count > limits::columns) return {};
  const auto read = [&](void* out) {
    return (is_attribute ? H5Aread(object, type, out)
                         : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out)) >= 0;
  };
  std::vector<std::string> strings;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> texts(count);
    if (!read(static_cast<void*>(texts.data()))) return {};
    for (char* text : texts) {
      strings.emplace_back(text != nullptr ? text : "");
      H5free_memory(text);
    }
    return strings;
  }
  const std::size_t width = H5Tget_size(type);
  if (width * count > limits::hdf5_string_bytes) return {};
  std::string texts(width * count, '\0');
  if (!read(texts.data())) return {};
  for (std::size_t start = 0; start < texts.size(); start += width) {
    const std::string_view padded = std::string_view(texts).substr(start, width);
    strings.emplace_back(trim(padded.substr(0, padded.find('\0'))));
  }
  return strings;
}

}  // namespace population::hdf5

// Writes the HDF5 files of the tests through the C API.
#pragma once

#include <hdf5.h>

#include <algorithm>

#include "population/words.h"
#include "tests/examples/population_fixture.h"

namespace population::fixture {

/// Writes an HDF5 file, replacing any old one. The file is complete once the writer is destroyed.
class Writer {
 public:
  explicit Writer(const std::filesystem::path& path)
      : file_(own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT))) {}
  ~Writer() {
    for (const hid_t id : owned_) H5Idec_ref(id);
  }

  /// Without `data`, the rows are declared and never stored.
  Writer& dataset(const std::string& name, hid_t type, hsize_t rows, const void* data) {
    return store(name, type, H5Screate_simple(1, &rows, nullptr), data);
  }

  /// One string of variable length, as Bilby saves it.
  Writer& text(const std::string& name, const std::string& value) {
    const char* start = value.c_str();
    return store(name, string_type(H5T_VARIABLE), H5Screate(H5S_SCALAR),
                 static_cast<const void*>(&start));
  }

  /// Strings of one length, as PESummary saves them.
  Writer& strings(const std::string& name, const std::vector<std::string>& values) {
    std::size_t width = 1;
    for (const std::string& value : values) width = std::max(width, value.size());
    std::string joined;
    for (const std::string& value : values) joined.append(value).append(width - value.size(), '\0');
    return dataset(name, string_type(width), values.size(), joined.data());
  }

  /// A group with `parameter_names` and `samples`.
  Writer& matrix(const std::string& name, const NamedColumns& columns) {
    std::vector<std::string> parameters;
    std::vector<Array> fields;
    for (const auto& [parameter, values] : columns) {
      parameters.push_back(parameter);
      fields.push_back(values);
    }
    const hsize_t shape[] = {static_cast<hsize_t>(fields[0].size()), fields.size()};
    return strings(name + "/parameter_names", parameters)
        .store(name + "/samples", H5T_NATIVE_DOUBLE, H5Screate_simple(2, shape, nullptr),
               weir::stack(fields, 1).to_vector<double>().data());
  }

  Writer& compound(const std::string& name, const NamedColumns& columns) {
    const hid_t type = own(H5Tcreate(H5T_COMPOUND, columns.size() * sizeof(double)));
    std::vector<Array> fields;
    for (const auto& [field, values] : columns) {
      H5Tinsert(type, field.c_str(), fields.size() * sizeof(double), H5T_NATIVE_DOUBLE);
      fields.push_back(values);
    }
    return dataset(name, type, fields[0].size(), weir::stack(fields, 1).to_vector<double>().data());
  }

  Writer& injections(const NamedColumns& columns) { return group("injections", columns); }

  Writer& group(const std::string& table, const NamedColumns& columns) {
    for (const auto& [name, values] : columns) {
      dataset(join(table, "/", name), H5T_NATIVE_DOUBLE, values.size(),
              values.to_vector<double>().data());
    }
    return *this;
  }

  hid_t string_type(std::size_t size) {
    const hid_t type = own(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, size);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
  }

  Writer& attribute(const char* owner, const char* name, std::int64_t value) {
    const hid_t made = H5Acreate2(own(H5Oopen(file_, owner, H5P_DEFAULT)), name, H5T_STD_I64BE,
                                  own(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(own(made), H5T_NATIVE_INT64, &value);
    return *this;
  }

  Writer& unit(const char* owner, const std::string& text) {
    const hid_t type = string_type(text.size());
    const hid_t made = H5Acreate2(own(H5Oopen(file_, owner, H5P_DEFAULT)), "unit", type,
                                  own(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(own(made), type, text.data());
    return *this;
  }

  /// The type in which h5py stores Booleans.
  hid_t boolean_type() {
    const hid_t type = own(H5Tenum_create(H5T_NATIVE_INT8));
    const std::int8_t no = 0, yes = 1;
    H5Tenum_insert(type, "FALSE", &no);
    H5Tenum_insert(type, "TRUE", &yes);
    return type;
  }

 private:
  Writer& store(const std::string& name, hid_t type, hid_t space, const void* data) {
    const hid_t links = own(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(links, 1);
    const hid_t set =
        own(H5Dcreate2(file_, name.c_str(), type, own(space), links, H5P_DEFAULT, H5P_DEFAULT));
    if (data != nullptr) H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data);
    return *this;
  }

  hid_t own(hid_t id) {
    EXPECT_GE(id, 0);
    return owned_.emplace_back(id);
  }

  std::vector<hid_t> owned_;
  hid_t file_;
};

}  // namespace population::fixture

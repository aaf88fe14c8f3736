#include "population/tables/sheet_hdf5.h"

#include <algorithm>
#include <array>
#include <map>

#include "population/inputs/input_limits.h"
#include "weir/weir.h"

namespace population::hdf5 {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unreadable =
    " is damaged, or is compressed by a filter that is not installed";

/// h5py stores Booleans as an enumeration.
bool holds_numbers(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  return kind == H5T_FLOAT || kind == H5T_INTEGER || kind == H5T_ENUM;
}

class Hdf5Sheet : public Sheet {
 public:
  Hdf5Sheet(const fs::path& path, hid_t file, std::string table, Surroundings surroundings)
      : Sheet(path),
        file_(H5Freopen(file)),
        table_(open_object(file_, table)),
        name_(std::move(table)),
        surroundings_(surroundings) {
    set_names(names_in(table_));
  }

  /// A compound dataset is stored by rows, so reading any one field passes over all of it.
  void preload(const std::vector<std::string>& wanted) override {
    if (is_group(table_)) return;
    std::vector<std::size_t> fields;
    hsize_t rows = 0;
    for (std::size_t i = 0; i < names().size(); ++i) {
      if (std::ranges::count(wanted, plain_names()[i]) == 0) continue;
      const Stored stored = locate(i);
      if (holds_numbers(stored.type)) fields.push_back(i);
      rows = stored.rows;
    }
    if (fields.empty() || rows < 2) return;
    const Handle record(H5Tcreate(H5T_COMPOUND, fields.size() * sizeof(double)));
    for (std::size_t k = 0; k < fields.size(); ++k) {
      H5Tinsert(record, names()[fields[k]].c_str(), k * sizeof(double), H5T_NATIVE_DOUBLE);
    }
    constexpr hsize_t block_rows = 1 << 14;
    const Handle space(H5Dget_space(table_));
    std::vector<double> block(std::min(block_rows, rows) * fields.size());
    std::vector<std::vector<double>> columns(fields.size());
    for (std::vector<double>& column : columns) column.reserve(rows);
    for (hsize_t start = 0; start < rows; start += block_rows) {
      const hsize_t count = std::min(block_rows, rows - start);
      H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, nullptr, &count, nullptr);
      const Handle memory(H5Screate_simple(1, &count, nullptr));
      if (H5Dread(table_, record, memory, space, H5P_DEFAULT, block.data()) < 0) {
        fail(excerpt(name_), unreadable);
      }
      for (std::size_t k = 0; k < fields.size(); ++k) {
        for (hsize_t row = 0; row < count; ++row) {
          columns[k].push_back(block[row * fields.size() + k]);
        }
      }
    }
    for (std::size_t k = 0; k < fields.size(); ++k) {
      preloaded_.emplace(fields[k], weir::array(std::exchange(columns[k], {})));
    }
  }

 private:
  /// Those of the table and of the file, and the datasets that lie beside the table.
  std::vector<std::string> attributes() const override {
    const Handle root = open_object(file_, "/");
    std::vector<std::string> all = attributes_of(table_);
    if (surroundings_ == Surroundings::unrelated) return all;
    for (const std::string& name : attributes_of(root)) all.push_back(name);
    const Handle parent = open_object(file_, "/" + fs::path(name_).parent_path().string());
    for (const std::string& name : names_in(parent)) {
      const Handle member = open_object(parent, name);
      if (!is_group(member) && !is_compound(member)) all.push_back(name);
    }
    return all;
  }

  std::optional<double> read_attribute(std::string_view plain) const override {
    const Handle root = open_object(file_, "/");
    std::optional<double> found;
    for (const hid_t owner : {hid_t{table_}, hid_t{root}}) {
      for (const std::string& name : attributes_of(owner)) {
        if (plain_name(name) != plain) continue;
        const Handle attribute(H5Aopen(owner, name.c_str(), H5P_DEFAULT));
        double value = 0;
        if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1 ||
            H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) < 0) {
          fail("the attribute '", name, "' must be one number");
        }
        if (found && *found != value) {
          fail("has two attributes '", name, "', which are ", *found, " and ", value,
               ". Remove one of them");
        }
        found = value;
      }
    }
    return found;
  }

  void require_usual_unit(std::size_t position, hid_t dataset) const {
    if (is_among(plain_names()[position], alias::seconds)) return;
    for (const std::string& name : attributes_of(dataset)) {
      if (plain_name(name) != "unit" && plain_name(name) != "units") continue;
      const Handle attribute(H5Aopen(dataset, name.c_str(), H5P_DEFAULT));
      const std::vector<std::string> unit = strings_in(attribute);
      if (unit.size() != 1 || !has_other_unit(plain_name(unit[0]))) continue;
      fail(title(position), " has the unit '", excerpt(unit[0]),
           "'. Convert it to solar masses, Mpc and years");
    }
  }

  struct Stored {
    Handle dataset, type;
    std::size_t rows;
  };

  Stored locate(std::size_t position) const {
    const bool apart = is_group(table_);
    Handle dataset = open_object(table_, apart ? names()[position] : ".");
    Handle whole(H5Dget_type(dataset));
    const Handle space(H5Dget_space(dataset));
    const int axes = H5Sget_simple_extent_ndims(space);  // A setting may be a scalar.
    if (axes != 0 && axes != 1) fail(title(position), " must have one axis");
    const auto rows = static_cast<hsize_t>(H5Sget_simple_extent_npoints(space));
    if (rows > limits::rows) fail(title(position), " has more than ", limits::rows, " rows");
    if (apart) return {std::move(dataset), std::move(whole), rows};
    return {std::move(dataset), Handle(H5Tget_member_type(whole, static_cast<unsigned>(position))),
            rows};
  }

  /// Reads a column to `out`, as elements of `type`.
  void transfer(std::size_t position, const Stored& stored, hid_t type, void* out) const {
    const Handle field(H5Tcreate(H5T_COMPOUND, H5Tget_size(type)));
    H5Tinsert(field, names()[position].c_str(), 0, type);
    const hid_t wanted = is_group(table_) ? type : hid_t{field};
    if (stored.rows > 0 &&
        H5Dread(stored.dataset, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, out) < 0) {
      fail(title(position), unreadable);
    }
  }

  Array read(std::size_t position) const override {
    if (const auto held = preloaded_.find(position); held != preloaded_.end()) return held->second;
    const Stored stored = locate(position);
    if (!holds_numbers(stored.type)) fail(title(position), " does not hold numbers");
    if (is_group(table_)) require_usual_unit(position, stored.dataset);
    std::vector<double> values(stored.rows);
    transfer(position, stored, H5T_NATIVE_DOUBLE, values.data());
    return weir::array(values);
  }

  Labels read_labels(std::size_t position) const override {
    const Stored stored = locate(position);
    if (H5Tget_class(stored.type) != H5T_STRING) return numbers_as_labels(position);
    Labels labels;
    labels.is_text = true;
    const Handle type(H5Tcopy(stored.type));
    if (H5Tis_variable_str(type) > 0) {
      std::vector<char*> texts(stored.rows);
      transfer(position, stored, type, texts.data());
      for (char* text : texts) {
        labels.add(text != nullptr ? text : "");
        H5free_memory(text);
      }
      return labels;
    }
    constexpr std::size_t width = 64;
    H5Tset_size(type, width);
    H5Tset_strpad(type, H5T_STR_NULLTERM);
    std::vector<char> texts(stored.rows * width);
    transfer(position, stored, type, texts.data());
    for (std::size_t row = 0; row < stored.rows; ++row) labels.add(&texts[row * width]);
    return labels;
  }

  std::string title(std::size_t position) const {
    return join(excerpt(name_), "/", excerpt(names()[position]));
  }

  std::string place(const Column& column, std::int64_t element) const override {
    return join(excerpt(name_), "/", Sheet::place(column, element));
  }

  Handle file_, table_;
  std::string name_;
  Surroundings surroundings_;
  std::map<std::size_t, Array> preloaded_;  ///< By position.
};

class MatrixSheet : public Sheet {
 public:
  MatrixSheet(const fs::path& path, hid_t file, const std::string& table)
      : Sheet(path),
        samples_(open_object(file, table + "/samples")),
        title_(excerpt(table)),
        neighbours_(names_in(open_object(file, table))) {
    set_names(strings_in(open_object(file, table + "/parameter_names")));
    if (names().empty()) {
      fail(title_, "/parameter_names must hold from 1 to ", limits::columns, " strings");
    }
    const Handle space(H5Dget_space(samples_));
    std::array<hsize_t, H5S_MAX_RANK> shape{};
    if (H5Sget_simple_extent_dims(space, shape.data(), nullptr) != 2 ||
        shape[1] != names().size() || !holds_numbers(Handle(H5Dget_type(samples_)))) {
      fail(title_, "/samples must have a row of ", names().size(),
           " numbers for each sample, to match parameter_names");
    }
    rows_ = shape[0];
    if (rows_ > limits::rows) fail(title_, "/samples has more than ", limits::rows, " rows");
  }

 private:
  Array read(std::size_t position) const override {
    const Handle space(H5Dget_space(samples_));
    const std::array<hsize_t, 2> start = {0, position}, count = {rows_, 1};
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
    const Handle memory(H5Screate_simple(2, count.data(), nullptr));
    std::vector<double> values(rows_);
    if (rows_ > 0 &&
        H5Dread(samples_, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, values.data()) < 0) {
      fail(title_, "/samples", unreadable);
    }
    return weir::array(values);
  }

  std::vector<std::string> attributes() const override { return neighbours_; }

  Labels read_labels(std::size_t position) const override { return numbers_as_labels(position); }

  std::string place(const Column& column, std::int64_t element) const override {
    return join(title_, "/", Sheet::place(column, element));
  }

  Handle samples_;  ///< An open dataset keeps its file open.
  std::string title_;
  std::vector<std::string> neighbours_;
  hsize_t rows_ = 0;
};

}  // namespace

std::unique_ptr<Sheet> open_columns(const fs::path& path, hid_t file, const std::string& table,
                                    Surroundings surroundings) {
  return std::make_unique<Hdf5Sheet>(path, file, table, surroundings);
}

std::unique_ptr<Sheet> open_matrix(const fs::path& path, hid_t file, const std::string& table) {
  return std::make_unique<MatrixSheet>(path, file, table);
}

}  // namespace population::hdf5

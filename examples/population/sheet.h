// A file's columns by name, whatever its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "catalogue.h"
#include "column_names.h"
#include "words.h"

namespace population {

struct Column {
  std::string name;
  Array values;  ///< In f64.
};

/// Every fault is an InputError that names the file.
class Sheet {
 public:
  Sheet(const Sheet&) = delete;
  Sheet& operator=(const Sheet&) = delete;
  virtual ~Sheet() = default;

  const std::filesystem::path& path() const { return path_; }

  /// As the file spells them.
  const std::vector<std::string>& names() const { return names_; }

  bool has(Aliases aliases) const { return !positions(aliases).empty(); }

  /// All the columns that are read must have one shape, and two with these names the same values.
  Column column(Aliases aliases);
  Column column(std::string_view plain) { return column(Aliases(&plain, 1)); }

  /// A number that describes the whole table, such as total_generated.
  virtual std::optional<double> setting(std::string_view plain) = 0;

  /// Each row's text in a column, as a position among its first few distinct texts, or one past
  /// them. It is empty where the column cannot hold text.
  struct Labels {
    std::vector<std::string> distinct;
    std::vector<double> rows;

    void add(std::string_view text);
  };
  Labels labels(Aliases aliases) const { return read_labels(positions(aliases).at(0)); }

  /// Fails at the first value for which `ok` is false: "... is 1.25, but must be `expected`".
  void require(const Column& column, const Array& ok, std::string_view expected) const;

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    refuse(path_, parts...);
  }

 protected:
  explicit Sheet(std::filesystem::path path) : path_(std::move(path)) {}

  void set_names(std::vector<std::string> names);
  std::vector<std::size_t> positions(Aliases aliases) const;

  virtual Array read(std::size_t position) const = 0;
  virtual Labels read_labels(std::size_t position) const;

  /// Where an element of a column is, counting in row-major order: "mass_1[2, 7]".
  virtual std::string place(const Column& column, std::int64_t element) const;

 private:
  std::filesystem::path path_;
  std::vector<std::string> names_, plain_names_;
  std::optional<std::pair<std::string, weir::Shape>> first_read_;
};

enum class Format { npz, hdf5, text };

/// By the file's extension, if that is one of the usual ones.
std::optional<Format> format_of(const std::filesystem::path& path);

std::unique_ptr<Sheet> open_npz(const std::filesystem::path& path);
std::unique_ptr<Sheet> open_text(const std::filesystem::path& path);
std::unique_ptr<Sheet> open_hdf5_injections(const std::filesystem::path& path);

/// The samples under the first of `labels` that the file has. With none, it must hold one table.
std::unique_ptr<Sheet> open_hdf5_event(const std::filesystem::path& path,
                                       const std::vector<std::string>& labels);

}  // namespace population

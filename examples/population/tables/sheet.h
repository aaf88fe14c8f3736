// A file's columns by name, whatever its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "population/inputs/column_names.h"
#include "population/model/catalogue.h"
#include "population/tables/provenance.h"
#include "population/words.h"

namespace population {

struct Column {
  std::string name;
  Array values;  ///< In f64.
};

/// A table of named columns in a file. Every error is an InputError that names the file.
class Sheet {
 public:
  Sheet(const Sheet&) = delete;
  Sheet& operator=(const Sheet&) = delete;
  virtual ~Sheet() = default;

  const std::filesystem::path& path() const { return path_; }

  const Provenance& provenance() const { return provenance_; }
  void set_provenance(Provenance provenance) { provenance_ = std::move(provenance); }

  /// The column names as the file spells them.
  const std::vector<std::string>& names() const { return names_; }

  /// In the same order, as plain_name() gives them. An ignored column's is empty.
  const std::vector<std::string>& plain_names() const { return plain_names_; }

  /// Hides the columns and attributes that the user named with `flag`, which later messages
  /// suggest. The name `priors` hides the priors that the file states. Returns those of `names`
  /// that the sheet has.
  std::vector<std::string> ignore(const std::vector<std::string>& names, std::string_view flag);

  /// "Leave `what` out with --ignore-event-column", for the end of a message.
  std::string how_to_ignore(std::string_view what) const;

  bool has(Aliases aliases) const { return !positions(aliases).empty(); }

  /// The file's spelling of the first column with one of these names, of which there must be one.
  const std::string& name_of(Aliases aliases) const { return names_[positions(aliases).at(0)]; }

  /// Announces the plain names of columns that are about to be read, for a format that can read
  /// them faster together. It changes no result.
  virtual void preload(const std::vector<std::string>& /*wanted*/) {}

  /// Reads the column with one of these names. All columns that are read must have the same shape,
  /// and if several have one of these names, they must hold the same values.
  Column column(Aliases aliases);
  Column column(std::string_view plain) { return column(Aliases(&plain, 1)); }

  /// For a column that may have a value for each event, and not for each sample.
  Column column_of_any_shape(std::string_view plain) { return take(positions({&plain, 1}).at(0)); }

  /// A number that describes the whole table, such as total_generated. It may be an attribute, a
  /// comment or a constant column, and all that give it must agree.
  std::optional<double> setting(std::string_view plain);

  /// A column that sorts the rows into groups, by words or by numbers.
  struct Labels {
    std::string name;
    bool is_text = false;
    std::vector<std::string> distinct;
    std::vector<std::size_t> rows;  ///< Positions in `distinct`. It is empty for a .npz file.
    std::map<std::string, std::size_t, std::less<>> position_of;

    void add(std::string_view text);
  };

  /// Every column with one of these names.
  std::vector<Labels> labels(Aliases aliases);

  /// Counts these columns as read, because they are known not to matter.
  void pass_over(Aliases aliases);

  /// The attributes, and the columns that have not been read, but for those that are ignored.
  std::vector<std::string> unread() const;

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
  Labels numbers_as_labels(std::size_t position) const;

  /// The names of the file's metadata, such as HDF5 attributes.
  virtual std::vector<std::string> attributes() const { return {}; }

  /// A setting from the attributes or comments.
  virtual std::optional<double> read_attribute(std::string_view plain) const;

  /// Where an element of a column is, counting in row-major order: "mass_1[2, 7]".
  virtual std::string place(const Column& column, std::int64_t element) const;

 private:
  Column take(std::size_t position);

  std::filesystem::path path_;
  Provenance provenance_;
  std::vector<std::string> names_, plain_names_;
  std::set<std::size_t> taken_;
  std::set<std::string, std::less<>> ignored_;
  std::string ignore_flag_;
  std::optional<std::pair<std::string, weir::Shape>> first_read_;
};

enum class Format { npz, hdf5, json, text };

/// By the file's extension, if that is one of the usual ones.
std::optional<Format> format_of(const std::filesystem::path& path);

/// Whether the format is HDF5 or JSON, in which a file may hold several analyses.
bool is_hierarchical(const std::filesystem::path& path);

std::unique_ptr<Sheet> open_npz(const std::filesystem::path& path);
std::unique_ptr<Sheet> open_text(const std::filesystem::path& path);
std::unique_ptr<Sheet> open_hdf5_injections(const std::filesystem::path& path);

/// The samples under the first of `labels` that the file has. With none, it must hold one table.
std::unique_ptr<Sheet> open_hdf5_event(const std::filesystem::path& path,
                                       const std::vector<std::string>& labels);
std::unique_ptr<Sheet> open_json_event(const std::filesystem::path& path,
                                       const std::vector<std::string>& labels);

}  // namespace population

// Finds the posterior samples in an HDF5 or JSON file. Bilby and PESummary each arrange the two
// formats alike.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "population/tables/sheet.h"

namespace population {

/// The names that lead from the root of a file to one of its nodes.
using Keys = std::vector<std::string>;

/// The keys with slashes between them.
std::string slashed(const Keys& keys);

/// Whether the attributes of the file and the datasets beside a table may describe that table.
enum class Surroundings { related, unrelated };

/// A file of nested, named nodes.
class Tree {
 public:
  Tree() = default;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  virtual ~Tree() = default;

  /// The names in an HDF5 group or a JSON object. It is empty for any other node, or for none.
  virtual std::vector<std::string> members(const Keys& keys) const = 0;

  /// Whether the node is an HDF5 dataset of a compound type.
  virtual bool has_records(const Keys& keys) const = 0;

  /// The node's one string, or a JSON object as text. It is empty for any other node, or for none.
  virtual std::string text(const Keys& keys) const = 0;

  /// Opens a node that has records, or a member for each column. A tree opens only one sheet.
  virtual std::unique_ptr<Sheet> open_columns(const Keys& keys, Surroundings surroundings) = 0;

  /// Opens a node that has the members `parameter_names` and `samples`.
  virtual std::unique_ptr<Sheet> open_matrix(const Keys& keys) = 0;
};

/// The samples under the first of `labels` that the file has. With none, it must hold one analysis.
std::unique_ptr<Sheet> open_analysis(Tree& tree, const std::filesystem::path& path,
                                     const std::vector<std::string>& labels);

}  // namespace population

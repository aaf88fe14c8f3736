// The forms that a table takes in an HDF5 file.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "population/tables/objects_hdf5.h"
#include "population/tables/sheet.h"
#include "population/tables/tree.h"

namespace population::hdf5 {

/// A dataset of a compound type, or a group with a dataset for each column.
std::unique_ptr<Sheet> open_columns(const std::filesystem::path& path, hid_t file,
                                    const std::string& table, Surroundings surroundings);

/// A group with the datasets `parameter_names` and `samples`, of shape [sample, parameter].
std::unique_ptr<Sheet> open_matrix(const std::filesystem::path& path, hid_t file,
                                   const std::string& table);

}  // namespace population::hdf5

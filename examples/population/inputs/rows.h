// The quantities that events and injections have in common, read from a sheet and checked.
#pragma once

#include <string_view>

#include "population/inputs/inputs.h"
#include "population/inputs/meaning.h"
#include "population/tables/sheet.h"

namespace population {

/// A sheet in which only the rows where `used` is true are checked.
struct Rows {
  Sheet& sheet;
  Array used = true;

  Array checked(const Column& column, const Array& ok, std::string_view expected) const;
  Array positive(const Column& column) const;
  Array positive(Aliases aliases) const { return positive(sheet.column(aliases)); }

  /// From the ratio's own column, or else from the secondary's mass in the frame of `mass_1`.
  Array mass_ratio(const Column& mass_1, Aliases secondary) const;

  /// From the redshift's own column, or else from the luminosity distance.
  Array redshift(Notes& notes) const;

  /// The density from whichever column holds it or its logarithm.
  Array prior() const;

  /// Fails unless the columns that give a source's parameters are the source-frame (m1, q, z).
  /// Otherwise the prior may well be a density in those columns, so the user has to name its
  /// variables with `flag`.
  void require_usual_variables(Frame frame, Aliases secondary, std::string_view flag) const;
};

/// The columns that give the masses.
struct MassColumns {
  Aliases primary, secondary;
  Frame frame;
  bool is_chirp_mass = false;  ///< Whether `primary` names the chirp mass instead.
};

/// Reads the source-frame primary mass, the mass ratio and the redshift. `first` is the column that
/// `masses.primary` names.
Table masses_and_redshift(const Rows& rows, const MassColumns& masses, const Column& first,
                          Notes& notes);

/// The chirp mass divided by the primary mass.
Array chirp_fraction(const Array& mass_ratio);

/// Whether any column is marked as being in the source frame. Then unmarked ones are not.
bool marks_source_frame(const Sheet& sheet);

/// Converts table.prior from a density in `variables` to one in source-frame (m1, q, z).
Array prior_in_usual_variables(const Table& table, const Variables& variables);

}  // namespace population

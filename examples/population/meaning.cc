#include "meaning.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

constexpr double seconds_per_year = 365.25 * 24 * 3600;

/// A sheet, of which only the rows where `used` is true have to make sense.
struct Rows {
  Sheet& sheet;
  Array used = true;

  Array checked(const Column& column, const Array& ok, std::string_view expected) const {
    sheet.require(column, ok | ~used, expected);
    return column.values;
  }

  Array positive(const Column& column) const {
    return checked(column, (column.values > 0) & isfinite(column.values), "positive and finite");
  }

  Array positive(Aliases aliases) const { return positive(sheet.column(aliases)); }

  /// From the ratio's own column, or else from the secondary's mass in the frame of `mass_1`.
  Array mass_ratio(const Column& mass_1, Aliases secondary) const {
    if (sheet.has(alias::mass_ratio) || !sheet.has(secondary)) {
      const Column q = sheet.column(alias::mass_ratio);
      return checked(q, (q.values > 0) & (q.values <= 1), "above 0 and at most 1");
    }
    const Column mass_2 = sheet.column(secondary);
    const Array ok = (mass_2.values > 0) & (mass_2.values <= mass_1.values);
    return checked(mass_2, ok, "above 0 and at most " + mass_1.name) / mass_1.values;
  }

  /// The density from whichever column holds it or its logarithm.
  Array prior() const {
    if (sheet.has(alias::prior)) return positive(alias::prior);
    for (const Aliases logarithm : {Aliases(alias::ln_prior), Aliases(alias::log_prior)}) {
      if (!sheet.has(logarithm)) continue;
      const Column column = sheet.column(logarithm);
      return exp(checked(column, abs(column.values) < 700, "between -700 and 700"));
    }
    sheet.fail("has no column 'prior'. It holds ", listing(sheet.names()));
  }
};

bool is_npz(const Sheet& sheet) { return format_of(sheet.path()) == Format::npz; }

/// Whether any column is marked as being in the source frame. Then unmarked ones are not.
bool marks_source_frame(const Sheet& sheet) {
  return std::any_of(sheet.names().begin(), sheet.names().end(), [](const std::string& name) {
    const std::string plain = plain_name(name);
    return plain.ends_with("_source") || plain.ends_with("_src");
  });
}

struct MassColumns {
  Aliases primary, secondary;
  Frame frame;
};

/// In population studies a bare mass_1 is in the source frame, and in parameter estimation it is
/// in the detector's. A table with a prior column that needs no --event-prior is of the first kind.
MassColumns event_masses(const Sheet& sheet, const Inputs& inputs, Notes& notes) {
  if (sheet.has(alias::source_1)) return {alias::source_1, alias::source_2, Frame::source};
  if (sheet.has(alias::detector_1)) return {alias::detector_1, alias::detector_2, Frame::detector};
  if (inputs.mass_frame || !sheet.has(alias::mass_1)) {
    return {alias::mass_1, alias::mass_2, inputs.mass_frame.value_or(Frame::source)};
  }
  const bool prepared = sheet.has(alias::prior) || sheet.has(alias::ln_prior);
  const bool estimated = sheet.has(alias::distance) || format_of(sheet.path()) == Format::hdf5;
  if (marks_source_frame(sheet) || sheet.has(alias::log_likelihood) || (estimated && !prepared)) {
    sheet.fail(
        "has no mass_1_source, and in the output of parameter estimation mass_1 is in the "
        "detector frame. Say which it is with --mass-frame detector or --mass-frame source");
  }
  if (!prepared) {
    notes.insert("The events' mass_1 is taken to be in the source frame (see --mass-frame).");
  }
  return {alias::mass_1, alias::mass_2, Frame::source};
}

Array luminosity_distance(const Array& z) { return (1 + z) * comoving_distance(z); }
Array luminosity_slope(const Array& z) {
  return comoving_distance(z) + (1 + z) * comoving_slope(z);
}

/// Newton's method. The distance is convex in z, so from Hubble's law it descends to the root.
Array redshift_at(const Array& distance) {
  const auto step = [&](const Array&, const Array& z) {
    return z - (luminosity_distance(z) - distance) / luminosity_slope(z);
  };
  return w::fori_loop(0, 12, step, distance / comoving_slope(0.0));
}

Array event_redshift(const Rows& rows, Notes& notes) {
  if (rows.sheet.has(alias::redshift) || !rows.sheet.has(alias::distance)) {
    return rows.positive(alias::redshift);
  }
  notes.insert("Redshifts were found from luminosity distances in Mpc, in the model's cosmology.");
  const Column distance = rows.sheet.column(alias::distance);
  const Array ok = (distance.values > 0) & (distance.values <= 1e6);
  return w::jit(&redshift_at)(rows.checked(distance, ok, "above 0 and at most 1e6 Mpc"));
}

/// Flat in the detector-frame masses is m1 (1 + z)^2 in (m1, q). Distances are in Gpc.
Array named_prior(const Array& m1, const Array& z, EventPrior name) {
  const Array in_z = name == EventPrior::euclidean
                         ? square(luminosity_distance(z)) * luminosity_slope(z)
                         : square(comoving_distance(z)) * comoving_slope(z) / (1 + z);
  return m1 * square(1 + z) * in_z / 1e9;
}

/// Without --event-prior, a column serves only if it cannot be a sampler's own prior.
void require_prior_column(const Sheet& sheet) {
  const bool has_density = sheet.has(alias::prior) || sheet.has(alias::ln_prior);
  if (has_density && !sheet.has(alias::log_likelihood)) return;
  if (has_density || sheet.has(alias::log_prior)) {
    sheet.fail("its ", has_density ? "prior" : "log_prior",
               " may be a sampler's own, which is not a density in (m1, q, z). Name the prior with "
               "--event-prior euclidean or comoving, or vouch for it with --event-prior column");
  }
  sheet.fail("has no column 'prior'. It holds ", listing(sheet.names()),
             ". Name the prior with --event-prior euclidean or comoving");
}

void require_one_event_of_equal_weights(Sheet& sheet) {
  if (sheet.has(alias::event)) {
    const Sheet::Labels events = sheet.labels(alias::event);
    if (events.distinct.size() > 1) {
      sheet.fail("holds several events (", listing(events.distinct), "). Give each its own file");
    }
  }
  if (sheet.has(alias::weight)) {
    const Column weights = sheet.column(alias::weight);
    const Array first = weights.values[{w::ellipsis, w::Slice{0, 1}}];
    sheet.require(weights, weights.values == first,
                  "the same for all samples: resample them first");
  }
}

/// Searches have a false-alarm rate or its inverse. One that missed a source gives inf, 0 or NaN.
std::optional<Array> found_by_searches(Sheet& sheet, const Inputs& inputs) {
  std::optional<Array> found;
  for (const std::string& name : sheet.names()) {
    const std::string plain = plain_name(name);
    const bool inverse = is_of_pipeline(plain, "ifar");
    if (!inverse && !is_of_pipeline(plain, "far")) continue;
    if (!inputs.far_threshold) {
      sheet.fail(
          "has false-alarm rates. Say which count as found with --far-threshold, per year: "
          "the same as chose the events");
    }
    const Column column = sheet.column(plain);
    sheet.require(column, ~(column.values < 0), "at least 0");
    const Array far = inverse ? 1 / column.values : column.values;
    found = found.value_or(false) | (far < *inputs.far_threshold);
  }
  if (!found && inputs.far_threshold) {
    sheet.fail("has no column far_* or ifar_* for --far-threshold. It holds ",
               listing(sheet.names()));
  }
  return found;
}

/// The injections into O1 and O2 were not searched for, and are found by their SNR.
Array found_in_every_run(Sheet& sheet, const Inputs& inputs, Array found) {
  const Sheet::Labels runs = sheet.has(alias::run) ? sheet.labels(alias::run) : Sheet::Labels{};
  for (std::size_t i = 0; i < runs.distinct.size(); ++i) {
    const std::string run = plain_name(runs.distinct[i]);
    if (run != "o1" && run != "o2") continue;
    if (!inputs.snr_threshold) {
      sheet.fail("has injections into ", run,
                 ", which have no false-alarm rate. Say which count "
                 "as found with --snr-threshold");
    }
    if (std::ssize(runs.rows) != found.size())
      sheet.fail("'name' must have a row for each injection");
    const Array loud = sheet.column(alias::snr).values > *inputs.snr_threshold;
    found = where(w::array(runs.rows) == static_cast<double>(i), loud, found);
  }
  return found;
}

/// sampling_pdf is in m1, m2, z and Cartesian spins. dm2 is m1 dq, and integrating a spin over its
/// azimuth leaves 2 pi a^2 in its magnitude and the cosine of its tilt.
Array from_sampling_pdf(const Rows& rows, const Array& m1) {
  Array prior = rows.positive(alias::sampling_pdf) * m1;
  for (const Aliases spin : {Aliases(alias::spin_1), Aliases(alias::spin_2)}) {
    Column length{join("the length of ", spin[0].substr(0, 5)), 0.0};
    for (const std::string_view axis : spin)
      length.values += square(rows.sheet.column(axis).values);
    length.values = sqrt(length.values);
    const Array ok = (length.values > 0) & (length.values <= 1);
    prior *= 2 * std::numbers::pi * square(rows.checked(length, ok, "above 0 and at most 1"));
  }
  return prior;
}

Array injection_prior(const Rows& rows, const Array& m1, const Inputs& inputs, Notes& notes) {
  Sheet& sheet = rows.sheet;
  const bool has_prior = sheet.has(alias::prior) || sheet.has(alias::ln_prior);
  if (!has_prior && sheet.has(alias::sampling_pdf)) {
    if (inputs.injection_spins == Spins::excluded) {
      sheet.fail("its sampling_pdf includes the spins, so --injection-spins excluded cannot apply");
    }
    const Array prior = from_sampling_pdf(rows, m1);
    return sheet.has(alias::mixture_weight) ? prior / rows.positive(alias::mixture_weight) : prior;
  }
  if (!inputs.injection_spins && !sheet.has(alias::spin_magnitude)) {
    notes.insert(
        "The injections' prior is taken to include the density of the spins, which is 1/4 "
        "if they are uniform. If it does not, the rate is 4 times too high: see "
        "--injection-spins.");
  }
  return inputs.injection_spins == Spins::excluded ? rows.prior() / 4 : rows.prior();
}

double total_generated(Sheet& sheet, const Inputs& inputs, std::int64_t listed) {
  const auto total =
      inputs.total_generated ? inputs.total_generated : sheet.setting("total_generated");
  if (!total) sheet.fail("does not give total_generated. Give it with --total-generated");
  if (!std::isfinite(*total) || *total < static_cast<double>(listed)) {
    sheet.fail("total_generated is ", *total, ", but must be finite and at least the ", listed,
               " injections that the file lists");
  }
  return *total;
}

std::optional<double> analysis_time(Sheet& sheet, const Inputs& inputs) {
  if (inputs.analysis_time) return inputs.analysis_time;
  std::optional<double> years = sheet.setting("analysis_time");
  if (const auto seconds = sheet.setting("analysis_time_s")) {
    const double converted = *seconds / seconds_per_year;
    if (years && std::abs(*years - converted) > 1e-3 * converted) {
      sheet.fail("analysis_time is ", *years, " years, but analysis_time_s makes ", converted);
    }
    years = converted;
  } else if (years > 1000 && !is_npz(sheet)) {
    sheet.fail("analysis_time is ", *years,
               " years. If those are seconds, call it analysis_time_s");
  }
  if (years && !(std::isfinite(*years) && *years > 0)) {
    sheet.fail("the analysis time is ", *years, " years, but must be positive and finite");
  }
  return years;
}

}  // namespace

Table events_in(Sheet& sheet, const Inputs& inputs, Notes& notes) {
  const bool of_injections = sheet.has(alias::sampling_pdf) ||
                             (!is_npz(sheet) && sheet.setting("total_generated").has_value());
  if (of_injections) sheet.fail("holds injections, and not an event: are the files swapped?");
  const MassColumns masses = event_masses(sheet, inputs, notes);
  const Column mass_1 = sheet.column(masses.primary);
  if (is_npz(sheet) && mass_1.values.ndim() != 2) {
    sheet.fail("events need columns of shape [event, sample], but '", mass_1.name, "' has ",
               mass_1.values.shape(),
               sheet.has(alias::settings) ? ". These are injections: are the files swapped?" : "");
  }
  require_one_event_of_equal_weights(sheet);

  const Rows rows{sheet};
  Table table;
  table.mass_1 = rows.positive(mass_1);
  table.mass_ratio = rows.mass_ratio(mass_1, masses.secondary);
  table.redshift = event_redshift(rows, notes);
  if (masses.frame == Frame::detector) table.mass_1 /= 1 + table.redshift;
  if (!inputs.event_prior) require_prior_column(sheet);
  const EventPrior prior = inputs.event_prior.value_or(EventPrior::column);
  table.prior = prior == EventPrior::column
                    ? rows.prior()
                    : w::jit(&named_prior)(table.mass_1, table.redshift, prior);
  return table;
}

Injections injections_in(Sheet& sheet, const Inputs& inputs, Notes& notes) {
  const bool marked = sheet.has(alias::source_1);
  if (!marked && (marks_source_frame(sheet) || sheet.has(alias::sampling_pdf))) {
    sheet.fail("has no column 'mass1_source'. It holds ", listing(sheet.names()));
  }
  const Column mass_1 = sheet.column(marked ? Aliases(alias::source_1) : Aliases(alias::mass_1));
  if (mass_1.values.ndim() != 1) {
    sheet.fail("injections need columns with one axis, but '", mass_1.name, "' has shape ",
               mass_1.values.shape(),
               sheet.has(alias::settings) ? "" : ". Is this the file of events?");
  }
  std::optional<Array> found = found_by_searches(sheet, inputs);
  if (found) found = found_in_every_run(sheet, inputs, *found);
  if (found && !any(*found).item<bool>()) sheet.fail("has no injection under --far-threshold");

  const Rows rows{sheet, found.value_or(true)};
  Table table;
  table.mass_1 = rows.positive(mass_1);
  table.mass_ratio =
      rows.mass_ratio(mass_1, marked ? Aliases(alias::source_2) : Aliases(alias::mass_2));
  table.redshift = rows.positive(alias::redshift);
  table.prior = injection_prior(rows, table.mass_1, inputs, notes);
  if (found) table = w::tree_map([&](const Array& column) { return column[*found]; }, table);
  return {table, total_generated(sheet, inputs, mass_1.values.size()),
          analysis_time(sheet, inputs)};
}

}  // namespace population

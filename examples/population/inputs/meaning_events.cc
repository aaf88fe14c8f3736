// Interprets the columns of a file of events: the masses and their frame, redshifts, and the prior.
#include <string>
#include <vector>

#include "population/inputs/event_priors.h"
#include "population/inputs/meaning.h"
#include "population/inputs/rows.h"
#include "population/inputs/selection.h"
#include "population/inputs/spins.h"
#include "population/inputs/unread.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

bool is_npz(const Sheet& sheet) { return format_of(sheet.path()) == Format::npz; }

/// Bilby's masses are in the detector frame unless their names end in _source. Without a conversion
/// function, it saves only the parameters that it sampled, which usually include the chirp mass.
Frame bilby_frame(const Sheet& sheet, const Inputs& inputs) {
  if (inputs.mass_frame == Frame::source) {
    sheet.fail("is a Bilby result, whose masses are in the detector frame, so --mass-frame source ",
               "cannot apply");
  }
  return Frame::detector;
}

MassColumns chirp_mass_columns(const Sheet& sheet, const Inputs& inputs) {
  if (sheet.has(alias::source_chirp_mass))
    return {alias::source_chirp_mass, {}, Frame::source, true};
  if (sheet.provenance().program == Program::bilby) {
    return {alias::chirp_mass, {}, bilby_frame(sheet, inputs), true};
  }
  if (!inputs.mass_frame) {
    sheet.fail("has no mass_1_source, and the frame of its chirp_mass is not stated. Say which it ",
               "is with --mass-frame detector or --mass-frame source");
  }
  return {alias::chirp_mass, {}, *inputs.mass_frame, true};
}

/// In population studies a bare mass_1 is in the source frame, and in parameter estimation it is
/// in the detector's. A table with redshifts and a prior column is of the first kind.
MassColumns event_masses(const Sheet& sheet, const Inputs& inputs, Notes& notes) {
  if (sheet.has(alias::source_1)) return {alias::source_1, alias::source_2, Frame::source};
  if (sheet.has(alias::detector_1)) return {alias::detector_1, alias::detector_2, Frame::detector};
  if (!sheet.has(alias::mass_1) &&
      (sheet.has(alias::source_chirp_mass) || sheet.has(alias::chirp_mass))) {
    return chirp_mass_columns(sheet, inputs);
  }
  if (sheet.provenance().program == Program::bilby) {
    return {alias::mass_1, alias::mass_2, bilby_frame(sheet, inputs)};
  }
  if (inputs.mass_frame || !sheet.has(alias::mass_1)) {
    return {alias::mass_1, alias::mass_2, inputs.mass_frame.value_or(Frame::source)};
  }
  const bool prepared =
      (sheet.has(alias::prior) || sheet.has(alias::ln_prior)) && sheet.has(alias::redshift);
  const bool estimated = sheet.has(alias::distance) || is_hierarchical(sheet.path());
  if (marks_source_frame(sheet) || sheet.has(alias::log_likelihood) || (estimated && !prepared)) {
    sheet.fail(
        "has no mass_1_source, and in the output of parameter estimation mass_1 is in the "
        "detector frame. Say which it is with --mass-frame detector or --mass-frame source");
  }
  if (!prepared || sheet.has(alias::distance)) {
    notes.insert("The events' mass_1 is taken to be in the source frame (see --mass-frame).");
  }
  return {alias::mass_1, alias::mass_2, Frame::source};
}

/// Without --event-prior, a prior column is accepted only if it cannot be the prior that a sampler
/// wrote for its own parameters.
void require_prior_column(const Sheet& sheet, const Table& table) {
  const bool has_density = sheet.has(alias::prior) || sheet.has(alias::ln_prior);
  if (has_density && !sheet.has(alias::log_likelihood)) return;
  if (has_density || sheet.has(alias::log_prior)) {
    sheet.fail("its ", has_density ? "prior" : "log_prior",
               " may be a sampler's own, which is not a density in (m1, q, z). Name the prior with "
               "--event-prior euclidean or comoving, or vouch for it with --event-prior column",
               hint_from_stated_prior(sheet, table));
  }
  sheet.fail("has no column 'prior'. It holds ", listing(sheet.names()),
             ". Name the prior with --event-prior euclidean or comoving",
             hint_from_stated_prior(sheet, table));
}

/// A .npz file has a row for each event. In the other formats, a file is one event.
void require_one_event(Sheet& sheet) {
  if (is_npz(sheet)) return;
  for (const Sheet::Labels& events : sheet.labels(alias::event)) {
    if (events.distinct.size() > 1) {
      sheet.fail("holds several events (", listing(events.distinct), ") by its column '",
                 events.name, "'. Give each its own file. ",
                 sheet.how_to_ignore("the column, if it means something else,"));
    }
  }
}

void require_equal_weights(Sheet& sheet) {
  for (const std::string& plain : sheet.plain_names()) {
    if (!is_weight(plain)) continue;
    const Column weights = sheet.column(plain);
    const Array first = weights.values[{w::ellipsis, w::Slice{0, 1}}];
    sheet.require(weights, weights.values == first,
                  "the same for all samples: resample them first. " +
                      sheet.how_to_ignore("it, if that has been done,"));
  }
}

/// The prior from its column, as a density in source-frame (m1, q, z).
Array column_prior(const Rows& rows, Table table, const MassColumns& masses, const Inputs& inputs) {
  // Either flag says what the column is a density in.
  const bool explained = inputs.event_prior || inputs.event_prior_in;
  if (!explained) require_prior_column(rows.sheet, table);
  if (!explained && masses.is_chirp_mass) {
    rows.sheet.fail("its columns suggest that its prior is a density in the chirp mass. Convert ",
                    "it, and name its variables with --event-prior-in");
  }
  table.prior = rows.prior();
  if (!explained) rows.require_usual_variables(masses.frame, masses.secondary, "--event-prior-in");
  rows.sheet.pass_over(alias::log_prior);  // Beside a prior column, it is the sampler's own.
  return prior_in_usual_variables(table, inputs.event_prior_in.value_or(Variables{}));
}

/// A Bilby result's own priors are used unless a flag or an added column offers another.
bool uses_stated_prior(const Sheet& sheet, const Inputs& inputs) {
  return sheet.provenance().program == Program::bilby && !sheet.provenance().priors.empty() &&
         !inputs.event_prior && !inputs.event_prior_in && !sheet.has(alias::prior) &&
         !sheet.has(alias::ln_prior);
}

/// What an event's unread columns may mean. A named or stated prior replaces every column of
/// densities.
std::vector<Doubt> event_doubts(bool uses_prior_column) {
  std::vector<Doubt> doubts = {
      {weight_pattern, "weight the samples", "Resample them to equal weights"},
      {"mask|^(is_)?(keep|valid|padding)$|^(n|num)_?samp(le)?s?$|^lengths?$",
       "say which samples count", "Give each event its own file, with only those samples"}};
  if (uses_prior_column) {
    doubts.push_back({density_pattern, "be a prior of the samples, or a factor of one",
                      "Give the whole density in one column"});
  }
  return doubts;
}

}  // namespace

Table events_in(Sheet& sheet, const Inputs& inputs, bool with_spins, Notes& notes) {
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
  require_one_event(sheet);
  require_equal_weights(sheet);
  require_events_under_threshold(sheet, inputs);

  const Rows rows{sheet};
  Table table = masses_and_redshift(rows, masses, mass_1, notes);
  if (with_spins) table.spins = spins_for_model(rows);
  const bool stated = uses_stated_prior(sheet, inputs);
  const EventPrior name = inputs.event_prior.value_or(EventPrior::column);
  if (stated) {
    table.prior = stated_prior(sheet, table, notes);
  } else if (name == EventPrior::column) {
    table.prior = column_prior(rows, table, masses, inputs);
  } else {
    table.prior = named_prior(table, name);
    compare_with_stated_prior(sheet, table, name, notes);
  }
  if (sheet.provenance().program == Program::bilby && !inputs.labels.empty()) {
    notes.insert("A Bilby result holds one analysis, which is read whatever --label says.");
  }
  refuse_unread(sheet, event_doubts(!stated && name == EventPrior::column));
  return table;
}

}  // namespace population

// weir-population sample: runs the chains, and writes the draws, the summary and the report.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

#include "interrupt.h"
#include "population/analysis/sample.h"
#include "population/cli/commands.h"
#include "population/cli/comparison.h"
#include "population/cli/notes.h"
#include "population/model/ranks.h"
#include "population/words.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
namespace st = weir::stats;

void write_file(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream(path) << text).flush()) throw InputError("cannot write " + path.string());
}

/// Refuses to resume a run with another model or analysis time. The sampler only detects changes to
/// the log density at its chains' last points, and the analysis time affects just the rate. So both
/// are saved in a separate file, where a time of 0 means that there is none.
void keep_one_analysis(const Model& model, const Catalogue& catalogue,
                       const st::NutsOptions& options) {
  const std::filesystem::path path = options.output / "state" / "analysis.npz";
  const auto years = catalogue.analysis_time.value_or(0.0).item<double>();
  if (!exists(options.output / "chain_1.csv")) {
    if (options.read_only) return;
    std::string lines;
    for (const std::string& setting : model.settings()) lines += setting + '\n';
    const Array settings = w::array(std::vector<std::uint8_t>(lines.begin(), lines.end()));
    create_directories(path.parent_path());
    w::save_npz(path, {{"format_version", 1}, {"analysis_time", years}, {"settings", settings}},
                w::Site{});
    return;
  }
  if (!options.resume || !exists(path)) return;
  const w::Npz record(path, w::Site{});
  const auto differs = [&](const std::string& then, const std::string& now) {
    refuse(options.output, "holds a run ", then, ", and it is now ", now,
           ". Give the same, or choose another folder");
  };
  if (record.contains("settings")) {
    const auto bytes = record.load("settings", {}, w::Site{}).to_vector<std::uint8_t>();
    std::istringstream lines(std::string(bytes.begin(), bytes.end()));
    std::string then;
    for (const std::string& now : model.settings()) {
      if (!std::getline(lines, then)) then = "fewer parameters";
      if (then != now) differs("with " + excerpt(then), now);
    }
  }
  const auto then = record.load("analysis_time", {}, w::Site{}).item<double>();
  const auto text = [](double time) { return time > 0 ? join(time, " years") : "none"; };
  if (std::abs(then - years) > 1e-6 * years)
    differs("whose analysis time was " + text(then), text(years));
}

double share_of(const Array& flags) { return mean(astype(flags, w::f64)).item<double>(); }

/// A taper that is narrower than the gaps between the lightest samples makes the likelihood a
/// staircase in mmin. Says so if that is where the chains diverged.
std::vector<std::string> narrow_taper_note(const st::Fit<st::Values>& fit) {
  if (!fit.values.contains("delta_m")) return {};
  const Array is_narrow = fit.values["delta_m"] < 1, &divergent = fit.transitions.divergent;
  if (share_of(is_narrow & divergent) <= 2 * share_of(is_narrow) * share_of(divergent)) return {};
  return {R"(Draws diverge most where delta_m is under 1, which is too narrow a taper for the )"
          R"(samples to resolve. The prior {"delta_m": [1, 10]} in --bounds leaves it out.)"};
}

std::vector<std::string> notes_on(const Model& model, const Loaded& loaded,
                                  const st::Fit<st::Values>& fit) {
  const st::Values& draws = fit.values;
  std::vector<std::string> notes = loaded.notes;
  const auto add = [&](const std::vector<std::string>& more) {
    notes.insert(notes.end(), more.begin(), more.end());
  };
  add(caveats(model, mean(draws["variance"]).item<double>()));
  if (const double few = share_of(draws["n_eff"] < 4 * event_count(loaded.catalogue)); few > 0.01) {
    add({join("At ", std::lround(100 * few), "% of the draws there are fewer than four ",
              "effective injections for each event, so the selection effects are noisy.")});
  }
  add(narrow_taper_note(fit));
  if (!loaded.catalogue.analysis_time) {
    add({"The injections have no analysis time, so there is no rate. --analysis-time gives one."});
  }
  return notes;
}

/// The names for one corner plot, or if they are too many, for one of each part.
std::vector<std::vector<std::string>> corners_of(const Model& model, const st::Values& draws) {
  std::vector<std::vector<std::string>> corners(1);
  const auto add = [&](const std::string& name) {
    if (!draws.contains(name)) return;
    if (corners.back().size() == most_in_corner) corners.emplace_back();
    corners.back().push_back(name);
  };
  for (const Part* part : {&model.mass, &model.redshift, &model.spin}) {
    const auto wanted = std::ranges::count_if(
        part->parameters, [&](const Parameter& one) { return draws.contains(one.name); });
    if (!corners.back().empty() && corners.back().size() + wanted > most_in_corner) {
      corners.emplace_back();
    }
    for (const Parameter& parameter : part->parameters) add(parameter.name);
    if (part == &model.redshift) add("rate");
  }
  return corners;
}

Report report_of(const Analysis& analysis, const Loaded& loaded, const st::NutsOptions& options,
                 const st::Fit<st::Values>& fit, const st::Progress& progress) {
  const Model& model = analysis.model;
  const std::optional<Truth> truth = load_truth(model, analysis.inputs);
  const Catalogue& catalogue = loaded.catalogue;
  const auto& events = analysis.inputs.events;
  Report report{
      .title = "The population of binary black holes",
      .facts = {{"Events", join(event_count(catalogue), " from ", events.front().string(),
                                events.size() > 1 ? " and others" : "")},
                {"Injections", join(catalogue.census.injections, " found, from ",
                                    analysis.inputs.injections.string())},
                {"Masses", join(model.mass.name, ", from ", model.range.lowest_mass, " to ",
                                model.range.highest_mass)},
                {"Redshifts", join(model.redshift.name, ", up to ", model.range.highest_redshift)},
                {"Spins", model.spin.name},
                {"Sampler", join("NUTS, ", options.chains, " × (", options.warmup, " + ",
                                 options.draws, ") iterations, seed ", options.seed)}},
      .notes = notes_on(model, loaded, fit),
      .draws = fit.values,
      .corners = corners_of(model, fit.values),
      .transitions = fit.transitions,
      .summary = fit.summary(),
      .bands = posterior_bands(model, fit.values, catalogue.grid, truth)};
  if (progress.steps > 0) {
    report.facts.emplace_back(
        "Cost", join(progress.steps, " gradients in ", std::lround(progress.seconds), " s"));
  }
  for (std::size_t i = 0; i < model.size(); ++i) {
    const Parameter& parameter = model.parameters[i];
    if (parameter.prior.is_fixed()) {
      report.facts.emplace_back("Fixed", join(parameter.name, " = ", parameter.prior.low));
    }
    report.labels[parameter.name] = {parameter.symbol, parameter.is_a_mass() ? "M_{⊙}" : "",
                                     parameter.prior.text()};
    if (truth) report.truth[parameter.name] = truth->parameters[i];
  }
  if (truth && truth->rate) {
    const Array growth = quoted_growth(model, w::array(truth->parameters), catalogue.grid);
    report.truth["rate"] = *truth->rate;
    report.truth["rate_z02"] = *truth->rate * growth.item<double>();
  }
  return report;
}

void print_evidences(const std::vector<ComparedModel>& models) {
  if (models.empty()) return;
  const ComparedModel& own = models.front();
  std::printf("Log evidence %.2f +- %.2f\n", own.log_evidence, own.standard_error);
  for (const ComparedModel& other : std::span(models).subspan(1)) {
    std::printf("Log Bayes factor %+.2f +- %.2f for this model over that of %s (%s)\n",
                own.log_evidence - other.log_evidence,
                std::hypot(own.standard_error, other.standard_error), other.run.c_str(),
                other.model.c_str());
  }
}

}  // namespace

bool run_sample(const Analysis& analysis, st::NutsOptions options,
                const std::vector<std::filesystem::path>& compared) {
  const Model& model = analysis.model;
  if (std::ranges::all_of(model.parameters, &Prior::is_fixed, &Parameter::prior)) {
    throw InputError(
        "every parameter is fixed, so there is nothing to sample. The log evidence of "
        "such a model is the log-likelihood, which evaluate prints");
  }
  const Loaded loaded = analysis.load();
  const std::vector<double> fingerprint = fingerprint_of(loaded.catalogue);
  std::vector<ComparedModel> others(compared.size());
  std::ranges::transform(compared, others.begin(), [&](const auto& folder) {
    return read_evidence(folder, model, fingerprint);
  });
  const bool is_first = ranks().rank() == 0;
  options.read_only = !is_first;
  keep_one_analysis(model, loaded.catalogue, options);
  st::Progress last;
  options.progress = [&, shown = 0.0](const st::Progress& progress) mutable {
    last = progress;
    if (!is_first || progress.seconds < shown + 2) return;
    shown = progress.seconds;
    std::cerr << progress << '\n';
  };
  const st::ModelFunction posterior = posterior_model(model, loaded.catalogue);
  std::optional<st::Fit<st::Values>> fit;
  std::optional<Evidence> evidence;
  try {
    const w::CancelWhen cancel(interrupt_flag());
    fit = st::nuts(posterior, chain_starts(model, options), options);
    evidence = bridge_evidence(posterior, fit->values, w::random::key(~options.seed));
  } catch (const w::Cancelled&) {
    if (is_first) std::cerr << "Stopped. The same command with --resume goes on from here.\n";
    return false;
  } catch (const w::ValueError&) {
    if (isfinite(log_likelihood(model, w::array(model.start()), loaded.catalogue))) throw;
    throw InputError("no chain can start: " + why_not_finite(model, model.start(), loaded));
  }
  if (!is_first) return true;
  Report report = report_of(analysis, loaded, options, *fit, last);
  if (evidence) {
    report.models = {
        {options.output.string(), model.text(), evidence->log_evidence, evidence->standard_error}};
    write_file(options.output / "evidence.json", evidence_record(model, *evidence, fingerprint));
    report.models.insert(report.models.end(), others.begin(), others.end());
  } else {
    report.notes.emplace_back("There are too few draws to compute the evidence.");
  }
  write_file(options.output / "summary.csv", report.summary.csv());
  write_file(options.output / "report.html", report_html(report));
  std::cout << report.summary;
  print_evidences(report.models);
  for (const std::string& note : report.notes) std::cout << "Note: " << note << '\n';
  std::cout << "The draws and report.html are in " << options.output.string() << ".\n";
  return true;
}

}  // namespace population

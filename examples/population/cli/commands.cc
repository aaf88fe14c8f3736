// Each analysis fills one report, which is printed as JSON or as a table.
#include "population/cli/commands.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "population/cli/notes.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class Action>
double median_seconds(int repeat, const Action& action) {
  std::vector<double> times(repeat);
  for (double& time : times) {
    const auto start = Clock::now();
    action();
    time = seconds_since(start);
  }
  std::sort(times.begin(), times.end());
  return (times[(repeat - 1) / 2] + times[repeat / 2]) / 2;
}

std::size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) * w::KiB;
}

/// `samples` is the number that each event has, or null if they differ.
Json start_report(const Model& model, const Loaded& loaded) {
  const auto [events, fewest, most, injections] = loaded.catalogue.census;
  return {{"events", events},         {"samples", fewest == most ? Json(most) : Json()},
          {"fewest_samples", fewest}, {"most_samples", most},
          {"injections", injections}, {"model", model.text()},
          {"names", model.names()}};
}

/// Adds the variance, xi and the rate at `at`, and the notes that they and the options call for.
void add_accuracy(Json& report, const Model& model, const Point& at, const Loaded& loaded) {
  const auto measure = w::jit([&](const Array& p, const Catalogue& data) {
    std::map<std::string, Array> values = {
        {"variance", variance(model, p, data)},
        {"xi", detected_fraction(model, p, data)},
        {"effective_injections", effective_injections(model, p, data)}};
    if (data.analysis_time) values["rate"] = event_count(data) / expected_per_rate(model, p, data);
    return values;
  });
  for (const auto& [name, value] : measure(w::array(at), loaded.catalogue)) {
    report[name] = value.item<double>();
  }
  report["notes"] = loaded.notes;
  for (const std::string& note : caveats(model, report["variance"].get<double>())) {
    report["notes"].push_back(note);
  }
}

/// The lists named in `columns`, with a row for each parameter, then the likelihood.
void print_table(const Json& report, const std::vector<const char*>& columns, int digits) {
  std::string samples = report["fewest_samples"].dump();
  if (report["samples"].is_null()) samples += " to " + report["most_samples"].dump();
  std::printf("%d %s of %s samples, %d found injections\n\n%-15s", report["events"].get<int>(),
              report["events"] == 1 ? "event" : "events", samples.c_str(),
              report["injections"].get<int>(), "");
  for (const char* column : columns) std::printf("%17s", column);
  for (std::size_t i = 0; i < report["names"].size(); ++i) {
    std::printf("\n%-15s", report["names"][i].get<std::string>().c_str());
    for (const char* column : columns) {
      const auto value = report[column][i].get<double>();
      std::isnan(value) ? std::printf("%17s", "-") : std::printf("%17.*g", digits, value);
    }
  }
  std::printf("\n\n");
  for (const char* name : {"log_likelihood", "variance", "xi", "rate"}) {
    if (!report.contains(name)) continue;
    const auto value = report[name].get<double>();
    std::printf("%-15s %.10g\n", name, std::isnan(value) ? std::abs(value) : value);
  }
}

void print_notes(const Json& report) {
  if (!report["notes"].empty()) std::printf("\n");
  for (const Json& note : report["notes"]) std::printf("%s\n", note.get<std::string>().c_str());
}

/// JSON has no infinity or NaN, so they are written as null.
void print_json(const Json& report) {
  std::printf("%s\n", report.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
}

void add_fit_notes(Json& notes, const Model& model, const Fit& found,
                   const std::optional<Truth>& truth) {
  const Options& options = model.options;
  bool has_errors = false, all_fixed = true, all_uniform = true;
  for (std::size_t i = 0; i < model.size(); ++i) {
    const Parameter& parameter = model.parameters[i];
    all_fixed = all_fixed && parameter.prior.is_fixed();
    all_uniform = all_uniform && parameter.prior.shape == Prior::Shape::uniform;
    if (parameter.prior.is_fixed()) {
      notes.push_back(parameter.name + " is fixed.");
    } else if (found.at_bound[i]) {
      notes.push_back(parameter.name + " is at a bound of the prior, so it has no error.");
    } else if (!std::isnan(found.standard_error[i])) {
      has_errors = true;
    }
  }
  if (found.status != w::stats::LbfgsStatus::converged) {
    notes.push_back(
        "The search did not converge. At a kink, such as the break of a power law, it can "
        "stall very near the maximum. Compare a fit from another --start, or use sample.");
  }
  if (!all_uniform) notes.push_back("The estimate maximises the likelihood times the priors.");
  if (!has_errors && !all_fixed) {
    notes.push_back("There are no errors: the likelihood does not curve down in every direction.");
  }
  if (const auto cutoff = cutoff_of(model); cutoff && options.edge == 0) {
    notes.push_back("The gradient cannot see a hard step, so " + *cutoff +
                    " is not fitted. Try --edge 1.");
  }
  if (truth && truth->edge != options.edge) {
    notes.push_back("The truth was simulated with --edge " + Json(truth->edge).dump() + ".");
  }
}

}  // namespace

void run_evaluate(const Analysis& analysis, const Point& at, int repeat, bool with_plan) {
  const Model& model = analysis.model;
  const Loaded loaded = analysis.load();
  const Catalogue& catalogue = loaded.catalogue;
  const std::size_t data_bytes = w::default_device().memory().in_use;
  const Array parameters = w::array(at);
  const auto f = w::jit(w::value_and_grad(
      [&](const Array& p, const Catalogue& data) { return log_likelihood(model, p, data); }));
  double value = 0;
  Point gradient(model.size());
  const auto call = [&] {
    const auto result = f(parameters, catalogue);
    value = result.first.item<double>();
    result.second.copy_to(std::span(gradient));
  };
  const double first = median_seconds(1, call), seconds = median_seconds(repeat, call);

  Json report = start_report(model, loaded);
  report["at"] = at;
  report["log_likelihood"] = value;
  report["gradient"] = gradient;
  report["seconds"] = seconds;
  report["first_call_seconds"] = first;
  report["data_bytes"] = data_bytes;
  add_accuracy(report, model, at, loaded);
  if (const auto outside = outside_prior(model, at)) report["notes"].push_back(*outside + ".");
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!is_finite(value) || !std::all_of(gradient.begin(), gradient.end(), is_finite)) {
    report["notes"].push_back("The result is not finite: " + why_not_finite(model, at, loaded) +
                              ".");
  }

  if (analysis.json) {
    if (with_plan) report["plan"] = Json::parse(f.plan(parameters, catalogue).json());
    print_json(report);
    return;
  }
  print_table(report, {"at", "gradient"}, 10);
  std::printf("%-15s %.3g (the median of %d; the first call took %.3g)\n", "seconds", seconds,
              repeat, first);
  print_notes(report);
  if (with_plan) std::printf("\n%s\n", f.plan(parameters, catalogue).text().c_str());
}

void run_simulate(const Model& model, const SimulationOptions& options,
                  const std::filesystem::path& folder) {
  const Simulation simulation = simulate(model, options);
  save(simulation, folder);
  std::printf("Wrote %d events of %d samples to %s\n", static_cast<int>(options.events),
              static_cast<int>(options.samples), (folder / "events.npz").c_str());
  std::printf("Wrote %d injections, found among %d, to %s\n",
              static_cast<int>(simulation.injections.mass_1.size()),
              static_cast<int>(options.generated), (folder / "injections.npz").c_str());
}

void run_describe(const Model& model) {
  std::printf("Masses from %g to %g: %s\nRedshifts up to %g: %s\nSpins: %s\n\n%-15s %9s %9s  %s\n",
              model.range.lowest_mass, model.range.highest_mass, model.mass.name.c_str(),
              model.range.highest_redshift, model.redshift.name.c_str(), model.spin.name.c_str(),
              "", "start", "typical", "prior");
  const Point start = model.start(), typical = model.typical();
  for (std::size_t i = 0; i < model.size(); ++i) {
    std::printf("%-15s %9.4g %9.4g  %s\n", model.parameters[i].name.c_str(), start[i], typical[i],
                model.parameters[i].prior.text().c_str());
  }
}

bool run_fit(const Analysis& analysis, const Point& start) {
  const Model& model = analysis.model;
  if (const auto outside = outside_prior(model, start)) throw InputError("--start: " + *outside);
  const Loaded loaded = analysis.load();
  const Catalogue& catalogue = loaded.catalogue;
  const std::optional<Truth> truth = load_truth(model, analysis.inputs);
  const auto began = Clock::now();
  const Fit found = fit(model, catalogue, start);
  const double seconds = seconds_since(began);
  if (found.status == w::stats::LbfgsStatus::start_not_finite) {
    throw InputError("the likelihood is not finite at the start (see --start): " +
                     why_not_finite(model, start, loaded));
  }

  Json report = start_report(model, loaded);
  report["estimate"] = found.estimate;
  report["standard_error"] = found.standard_error;
  if (truth) report["truth"] = truth->parameters;
  if (truth && truth->rate) report["truth_rate"] = *truth->rate;
  report["log_likelihood"] = found.log_likelihood;
  add_accuracy(report, model, found.estimate, loaded);
  add_fit_notes(report["notes"], model, found, truth);
  const std::string status(describe(found.status));
  const std::size_t peak = w::default_device().memory().peak, resident = peak_resident_bytes();
  report.update({{"status", status},
                 {"iterations", found.iterations},
                 {"evaluations", found.evaluations},
                 {"seconds", seconds},
                 {"peak_bytes", peak},
                 {"peak_resident_bytes", resident}});

  if (analysis.json) {
    print_json(report);
  } else {
    std::vector<const char*> columns = {"estimate", "standard_error"};
    if (truth) columns.push_back("truth");
    print_table(report, columns, 4);
    std::printf("%-15s %s, after %d iterations and %d evaluations\n", "L-BFGS", status.c_str(),
                found.iterations, found.evaluations);
    std::printf("%-15s %.3g\n%-15s %s of arrays, %s for the whole process\n", "seconds", seconds,
                "peak memory", w::format_bytes(peak).c_str(), w::format_bytes(resident).c_str());
    print_notes(report);
  }
  return found.status == w::stats::LbfgsStatus::converged;
}

}  // namespace population

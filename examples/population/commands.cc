// Each analysis fills one report, which is printed as JSON or as a table.
#include "commands.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "notes.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;
using Report = nlohmann::ordered_json;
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

Report start_report(const Catalogue& catalogue) {
  return {{"events", catalogue.events.m1.shape()[0]},
          {"samples", catalogue.events.m1.shape()[1]},
          {"injections", catalogue.injections.m1.size()},
          {"names", names}};
}

/// Adds the variance and xi at `at`, and the notes that they and the options call for.
void add_accuracy(Report& report, const Point& at, const Catalogue& catalogue,
                  const Options& options) {
  const auto both = w::jit([&](const Array& p, const Catalogue& data) {
    return std::pair(variance(p, data, options), detected_fraction(p, data, options));
  });
  const auto [spread, xi] = both(w::array(std::span(at)), catalogue);
  report["variance"] = spread.item<double>();
  report["xi"] = xi.item<double>();
  report["notes"] = caveats(options, spread.item<double>());
}

/// The lists named in `columns`, with a row for each parameter, then the likelihood.
void print_table(const Report& report, const std::vector<const char*>& columns, int digits) {
  std::printf("%d events of %d samples, %d found injections\n\n%-15s", report["events"].get<int>(),
              report["samples"].get<int>(), report["injections"].get<int>(), "");
  for (const char* column : columns) std::printf("%17s", column);
  for (std::size_t i = 0; i < parameter_count; ++i) {
    std::printf("\n%-15s", std::string(names[i]).c_str());
    for (const char* column : columns) {
      const auto value = report[column][i].get<double>();
      std::isnan(value) ? std::printf("%17s", "-") : std::printf("%17.*g", digits, value);
    }
  }
  std::printf("\n\n");
  for (const char* name : {"log_likelihood", "variance", "xi"}) {
    const auto value = report[name].get<double>();
    std::printf("%-15s %.10g\n", name, std::isnan(value) ? std::abs(value) : value);
  }
}

void print_notes(const Report& report) {
  if (!report["notes"].empty()) std::printf("\n");
  for (const Report& note : report["notes"]) std::printf("%s\n", note.get<std::string>().c_str());
}

/// JSON has no infinity or NaN, so they are written as null.
void print_json(const Report& report) { std::printf("%s\n", report.dump().c_str()); }

void add_fit_notes(Report& notes, const Fit& found, const Options& options,
                   const std::optional<Truth>& truth) {
  bool has_errors = false;
  for (std::size_t i = 0; i < parameter_count; ++i) {
    if (found.at_bound[i]) {
      notes.push_back(std::string(names[i]) + " is at a bound of the prior, so it has no error.");
    } else if (!std::isnan(found.standard_error[i])) {
      has_errors = true;
    }
  }
  if (!has_errors) {
    notes.push_back("There are no errors: the likelihood does not curve down in every direction.");
  }
  if (options.edge == 0) {
    notes.push_back("The gradient cannot see a hard step, so mmax is not fitted. Try --edge 1.");
  }
  if (truth && truth->edge != options.edge) {
    notes.push_back("The truth was simulated with --edge " + Report(truth->edge).dump() + ".");
  }
}

}  // namespace

void run_evaluate(const Analysis& analysis, const Point& at, int repeat, bool with_plan) {
  const Options& options = analysis.options;
  const Catalogue catalogue = load_catalogue(analysis.events, analysis.injections);
  const Array parameters = w::array(std::span(at));
  const auto f = w::jit(w::value_and_grad(&log_likelihood));
  double value = 0;
  Point gradient{};
  const auto call = [&] {
    const auto result = f(parameters, catalogue, options);
    value = result.first.item<double>();
    result.second.copy_to(std::span(gradient));
  };
  const double first = median_seconds(1, call), seconds = median_seconds(repeat, call);

  Report report = start_report(catalogue);
  report["at"] = at;
  report["log_likelihood"] = value;
  report["gradient"] = gradient;
  report["seconds"] = seconds;
  report["first_call_seconds"] = first;
  add_accuracy(report, at, catalogue, options);
  if (const auto outside = outside_prior(at)) report["notes"].push_back(*outside + ".");
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!is_finite(value) || !std::all_of(gradient.begin(), gradient.end(), is_finite)) {
    report["notes"].push_back(
        "The result is not finite: " + why_not_finite(at, catalogue, options) + ".");
  }

  if (analysis.json) {
    if (with_plan) report["plan"] = Report::parse(f.plan(parameters, catalogue, options).json());
    print_json(report);
    return;
  }
  print_table(report, {"at", "gradient"}, 10);
  std::printf("%-15s %.3g (the median of %d; the first call took %.3g)\n", "seconds", seconds,
              repeat, first);
  print_notes(report);
  if (with_plan) std::printf("\n%s\n", f.plan(parameters, catalogue, options).text().c_str());
}

void run_simulate(const SimulationOptions& options, const std::filesystem::path& folder) {
  const Simulation simulation = simulate(options);
  save(simulation, folder);
  std::printf("Wrote %d events of %d samples to %s\n", static_cast<int>(options.events),
              static_cast<int>(options.samples), (folder / "events.npz").c_str());
  std::printf("Wrote %d injections, found among %d, to %s\n",
              static_cast<int>(simulation.injections.mass_1.size()),
              static_cast<int>(options.generated), (folder / "injections.npz").c_str());
}

bool run_fit(const Analysis& analysis, const Point& start) {
  const Catalogue catalogue = load_catalogue(analysis.events, analysis.injections);
  const std::optional<Truth> truth = load_truth(analysis.events);
  const auto began = Clock::now();
  const Fit found = fit(catalogue, analysis.options, start);
  const double seconds = seconds_since(began);
  if (found.status == w::stats::LbfgsStatus::start_not_finite) {
    throw InputError("the likelihood is not finite at the start (see --start): " +
                     why_not_finite(start, catalogue, analysis.options));
  }

  Report report = start_report(catalogue);
  report["estimate"] = found.estimate;
  report["standard_error"] = found.standard_error;
  if (truth) report["truth"] = truth->parameters;
  report["log_likelihood"] = found.log_likelihood;
  add_accuracy(report, found.estimate, catalogue, analysis.options);
  add_fit_notes(report["notes"], found, analysis.options, truth);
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

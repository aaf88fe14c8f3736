// The command line of weir-population.
#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <limits>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "population/cli/commands.h"
#include "population/cli/notes.h"
#include "population/model/ranks.h"
#include "population/words.h"
#include "weir/device.h"

namespace population {
namespace {

enum ExitCode { success = 0, failure = 1, bad_usage = 2, not_converged = 3, interrupted = 130 };

/// The flags that choose a model.
struct ModelFlags {
  std::optional<std::filesystem::path> file{}, bounds{};
  Options options{};
};

/// Only one command is parsed, so the commands share these.
struct Flags {
  ModelFlags model;
  Inputs inputs;
  bool json = false;
  weir::stats::NutsOptions sampler{
      .chains = 2, .warmup = 500, .mass = weir::stats::Mass::dense, .block = 50};
  std::vector<std::filesystem::path> compared;
  std::optional<Point> point;  ///< The value of --at, --start or --truth.
  int repeat = 10;
  bool plan = false;
  SimulationOptions simulation;
  std::filesystem::path folder;
};

double parse_number(const std::string& flag, const std::string& text) {
  std::istringstream in(text);
  double value = 0;
  char rest = 0;
  if (in >> value && !(in >> rest) && std::isfinite(value)) return value;
  throw CLI::ValidationError(flag, "'" + text + "' is not a finite number");
}

Point parse_point(const std::string& flag, const std::string& text) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == ',') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  Point point(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) point[i] = parse_number(flag, parts[i]);
  return point;
}

CLI::Option* add_point(CLI::App& command, const std::string& flag, std::optional<Point>& target,
                       const std::string& help) {
  const auto read = [&target, flag](const std::string& text) { target = parse_point(flag, text); };
  return command
      .add_option_function<std::string>(flag, read, help + ", in the order that `model` lists")
      ->type_name("LIST");
}

/// The point that `flag` gave, if it has a value for each parameter.
Point checked_point(const std::string& flag, Point point, const Model& model) {
  if (point.size() == model.size()) return point;
  std::string names;
  for (const std::string& name : model.names()) names += (names.empty() ? "" : ",") + name;
  throw CLI::ValidationError(
      flag, join("needs the ", model.size(), " numbers ", names, ", but has ", point.size()));
}

template <class Integer>
void add_count(CLI::App& command, const std::string& flag, Integer& count, int most,
               const std::string& help) {
  command.add_option(flag, count, help)->check(CLI::Range(1, most))->capture_default_str();
}

void add_edge(CLI::App& command, double& edge, int by_default) {
  command.preparse_callback([&edge, by_default](std::size_t) { edge = by_default; });
  const auto read = [&edge](const std::string& text) {
    edge = parse_number("--edge", text);
    if (edge < 0) throw CLI::ValidationError("--edge", "must not be negative");
  };
  command
      .add_option_function<std::string>("--edge", read,
                                        "Round the step at mmax off over this many solar masses")
      ->type_name("FLOAT")
      ->default_str(std::to_string(by_default));
}

/// Adds the flags for memory and threads. They take effect as they are parsed, so the budget covers
/// loading the data too.
void add_resources(CLI::App& command) {
  const auto set_budget = [](const std::string& text) {
    const weir::Device device = weir::default_device();
    try {
      device.set_memory_budget(weir::parse_bytes(text));
    } catch (const weir::Error& error) {
      throw CLI::ValidationError("--memory-budget", error.what());
    }
  };
  command
      .add_option_function<std::string>("--memory-budget", set_budget,
                                        "The most that arrays may take, data included: 64MiB")
      ->type_name("SIZE");
  command.add_option_function<int>("--threads", weir::set_num_threads, "By default, one a core")
      ->check(CLI::Range(1, 1024));
}

template <class Choice, class Target>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Target& target,
                        const std::map<std::string, Choice>& choices, const std::string& help) {
  const auto read = [&target, choices](const std::string& name) { target = choices.at(name); };
  return command.add_option_function<std::string>(flag, read, help)->check(CLI::IsMember(choices));
}

void add_positive(CLI::App& command, const std::string& flag, std::optional<double>& target,
                  const std::string& help) {
  const auto read = [&target, flag](const std::string& text) {
    target = parse_number(flag, text);
    if (*target <= 0) throw CLI::ValidationError(flag, "must be positive");
  };
  command.add_option_function<std::string>(flag, read, help)->type_name("FLOAT");
}

void add_variables(CLI::App& command, const std::string& flag, std::optional<Variables>& target,
                   const std::string& help) {
  std::map<std::string, Variables> choices;
  for (const Frame frame : {Frame::source, Frame::detector}) {
    for (const bool secondary_mass : {false, true}) {
      for (const bool distance : {false, true}) {
        const Variables variables{frame, secondary_mass, distance};
        choices[variables.text()] = variables;
      }
    }
  }
  add_choice<Variables>(command, flag, target, choices, help);
}

void add_inputs(CLI::App& command, Inputs& inputs) {
  const auto set_events = [&inputs](const std::vector<std::string>& paths) {
    inputs.events.assign(paths.begin(), paths.end());
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--events", set_events,
          "Posterior samples: a .npz of all events, or a text, HDF5 or JSON file each, or a folder")
      ->type_name("PATH")
      ->required();
  command.add_option("--label", inputs.labels,
                     "The analysis in HDF5 or JSON events: the first that a file has");
  add_choice<EventPrior>(
      command, "--event-prior", inputs.event_prior,
      {{"column", EventPrior::column},
       {"euclidean", EventPrior::euclidean},
       {"comoving", EventPrior::comoving}},
      "The events' sampling prior, unless they have a column 'prior' or are Bilby's. "
      "'column' vouches that the column is a density in source-frame m1,q,z");
  add_variables(command, "--event-prior-in", inputs.event_prior_in,
                "The variables in which the events' prior column is a density");
  add_choice<Frame>(command, "--mass-frame", inputs.mass_frame,
                    {{"source", Frame::source}, {"detector", Frame::detector}},
                    "The frame of the events' mass_1, if they have no mass_1_source");
  command.add_option("--injections", inputs.injections, "Simulated sources: .npz, text or HDF5")
      ->type_name("FILE")
      ->required();
  add_positive(command, "--far-threshold", inputs.far_threshold,
               "An injection is found if a search's false-alarm rate per year is under this");
  add_positive(command, "--snr-threshold", inputs.snr_threshold,
               "An injection with no false-alarm rate is found if its network SNR is over this");
  add_positive(command, "--total-generated", inputs.total_generated,
               "Injections made, found or not, in place of the file's number");
  add_positive(command, "--analysis-time", inputs.analysis_time,
               "The years that the injections cover, in place of the file's number");
  add_choice<Spins>(command, "--injection-spins", inputs.injection_spins,
                    {{"included", Spins::included}, {"excluded", Spins::excluded}},
                    "Whether the injections' prior includes the density of the spins");
  add_variables(command, "--injection-prior-in", inputs.injection_prior_in,
                "The variables in which the injections' prior column is a density");
  command
      .add_option("--ignore-event-column", inputs.ignored_event_columns,
                  "Columns or attributes of the events that have no bearing on the result")
      ->type_name("NAME");
  command
      .add_option("--ignore-injection-column", inputs.ignored_injection_columns,
                  "Columns or attributes of the injections that have no bearing on the result")
      ->type_name("NAME");
}

void add_model(CLI::App& command, ModelFlags& model) {
  const auto add_file = [&](const char* flag, std::optional<std::filesystem::path>& target,
                            const char* help) {
    const auto read = [&target](const std::string& path) { target = path; };
    command.add_option_function<std::string>(flag, read, help)->type_name("FILE.json");
  };
  add_file("--model", model.file, R"(Parts and priors: {"mass": "spline", "spin": "default"})");
  add_file("--bounds", model.bounds,
           R"(Other priors or fixed values: {"beta": [0, 4], "mmax": 87})");
}

void add_analysis(CLI::App& command, Flags& flags, int default_edge) {
  Options& options = flags.model.options;
  add_inputs(command, flags.inputs);
  add_model(command, flags.model);
  add_edge(command, options.edge, default_edge);
  add_choice<QNorm>(command, "--q-norm", options.q_norm,
                    {{"integral", QNorm::integral}, {"grid", QNorm::grid}},
                    "How to normalise the mass ratio; grid is gwpopulation's")
      ->default_str("integral");
  add_positive(command, "--maximum-variance", options.maximum_variance,
               "Cut the likelihood off where its Monte Carlo variance passes this");
  add_resources(command);
}

void add_json(CLI::App& command, Flags& flags) {
  command.add_flag("--json", flags.json, "Print one JSON object in place of the table");
}

void add_seed(CLI::App& command, std::uint64_t& seed) {
  command.add_option("--seed", seed, "Of the random numbers")
      ->check(CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()))
      ->capture_default_str();
}

void add_sampler(CLI::App& command, weir::stats::NutsOptions& options) {
  using weir::stats::Mass;
  command.add_option("--out", options.output, "The folder for the draws and the report")
      ->type_name("DIR")
      ->required();
  command.add_flag("--resume", options.resume, "Go on with the run in that folder");
  add_count(command, "--chains", options.chains, 1024, "They run in parallel");
  add_count(command, "--warmup", options.warmup, 1'000'000, "Iterations that tune each chain");
  add_count(command, "--draws", options.draws, 10'000'000, "From each chain");
  add_count(command, "--max-depth", options.max_depth, 30, "Doublings of a trajectory");
  add_seed(command, options.seed);
  command
      .add_option("--target-acceptance", options.target_acceptance,
                  "Nearer 1 gives shorter steps and fewer divergences")
      ->capture_default_str();
  add_choice<Mass>(command, "--mass", options.mass,
                   {{"dense", Mass::dense}, {"diagonal", Mass::diagonal}}, "The mass matrix")
      ->default_str("dense");
}

void add_commands(CLI::App& app, Flags& flags) {
  constexpr int most = 1'000'000'000;
  CLI::App& evaluate = *app.add_subcommand("evaluate", "The log-likelihood and its gradient");
  add_analysis(evaluate, flags, 0);
  add_json(evaluate, flags);
  add_point(evaluate, "--at", flags.point, "The parameters")->required();
  add_count(evaluate, "--repeat", flags.repeat, 1'000'000, "Calls to time, after the first");
  evaluate.add_flag("--plan", flags.plan, "Print how the value and gradient are computed");

  CLI::App& fit = *app.add_subcommand("fit", "The parameters of greatest likelihood");
  add_analysis(fit, flags, 1);
  add_json(fit, flags);
  add_point(fit, "--start", flags.point, "Where the search starts");

  CLI::App& sample = *app.add_subcommand("sample", "The posterior, with a report");
  add_analysis(sample, flags, 1);
  add_sampler(sample, flags.sampler);
  sample.add_option("--compare", flags.compared, "Finished runs of other models on the same data")
      ->type_name("DIR");

  add_model(*app.add_subcommand("model", "List a model's parameters and priors"), flags.model);

  SimulationOptions& simulation = flags.simulation;
  CLI::App& simulate = *app.add_subcommand("simulate", "Write a catalogue with a known truth");
  simulate.add_option("--out", flags.folder, "The folder for events.npz and injections.npz")
      ->type_name("DIR")
      ->required();
  add_seed(simulate, simulation.seed);
  add_count(simulate, "--detections", simulation.events, 1'000'000, "Events in the catalogue");
  add_count(simulate, "--samples", simulation.samples, most, "Posterior samples for each event");
  add_count(simulate, "--generated", simulation.generated, most, "Injections, found or not");
  add_point(simulate, "--truth", flags.point, "The true parameters, by default the typical ones");
  add_positive(simulate, "--rate", simulation.rate,
               "Mergers per Gpc^3 and year at z = 0: by default, 17");
  add_model(simulate, flags.model);
  add_edge(simulate, flags.model.options.edge, 1);
  add_resources(simulate);
}

/// Prints an error. If all ranks have failed, only the first prints it.
void complain(const std::string& text) {
  if (!ranks().all_have_failed()) {
    std::fprintf(stderr, "weir-population, rank %d: %s\n", ranks().rank(), text.c_str());
  } else if (ranks().rank() == 0) {
    std::fprintf(stderr, "weir-population: %s\n", text.c_str());
  }
}

Model model_of(const ModelFlags& flags, const std::vector<Part>& own_parts) {
  Model model = flags.file ? read_model(*flags.file, own_parts) : default_model();
  if (flags.bounds) model = with_priors(std::move(model), *flags.bounds);
  model.options = flags.options;
  return model;
}

ExitCode run_command(const std::string& command, Flags& flags, const Model& model) {
  const Analysis analysis{model, flags.inputs, flags.json};
  if (command == "sample") {
    return run_sample(analysis, flags.sampler, flags.compared) ? success : interrupted;
  }
  if (command == "fit") {
    const Point start = checked_point("--start", flags.point.value_or(model.start()), model);
    return run_fit(analysis, start) ? success : not_converged;
  }
  if (command == "simulate") {
    const Point truth = checked_point("--truth", flags.point.value_or(model.typical()), model);
    if (const auto outside = outside_prior(model, truth)) {
      throw CLI::ValidationError("--truth", *outside);
    }
    flags.simulation.truth = truth;
    on_first_rank_alone([&] { run_simulate(model, flags.simulation, flags.folder); });
  } else if (command == "model") {
    run_describe(model);
  } else {
    const Point at = checked_point("--at", flags.point.value_or(Point{}), model);
    run_evaluate(analysis, at, flags.repeat, flags.plan);
  }
  return success;
}

ExitCode run(int argc, char** argv, const std::vector<Part>& own_parts) {
  CLI::App app("The population of binary black holes, from a catalogue of mergers",
               "weir-population");
  Flags flags;
  add_commands(app, flags);
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      throw CLI::RequiredError("evaluate, fit, sample or simulate");
    }
    return run_command(app.get_subcommands().front()->get_name(), flags,
                       model_of(flags.model, own_parts));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return success;
  } catch (const CLI::ParseError& error) {
    complain(std::string(error.what()) + " (see --help)");
    return bad_usage;
  }
}

}  // namespace

int run_program(int argc, char** argv, const std::vector<Part>& own_parts) {
  const auto run_and_report = [&](int count, char** arguments) -> int {
    try {
      const int code = run(count, arguments, own_parts);
      if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return code;
      complain("cannot write to standard output");
    } catch (const std::exception& error) {
      complain(error.what());
    }
    return failure;
  };
  return launch(run_and_report, argc, argv);
}

}  // namespace population

#include "example.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <map>

#include "interrupt.h"

namespace {

void sample(const Example& example, const std::string& data_file, st::NutsOptions options) {
  const st::Values data =
      data_file.empty() ? example.simulate(w::random::key(options.seed)) : read_data(data_file);
  if (data_file.empty()) std::cout << "These data are simulated. --data reads a JSON file.\n";
  double seconds = 0;
  std::int64_t gradients = 0;
  options.progress = [&](const st::Progress& progress) {
    gradients = progress.steps;
    if (progress.seconds < seconds + 1) return;
    seconds = progress.seconds;
    std::cerr << progress << '\n';
  };
  const w::CancelWhen cancel(interrupt_flag());
  const auto model = [&](st::Model& m) { example.model(m, data); };
  const auto started = std::chrono::steady_clock::now();
  const auto fit = st::nuts(model, example.start, options);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;
  const st::Summary summary = fit.summary();
  const auto worst = std::ranges::min_element(summary.rows, {}, &st::Summary::Row::ess_bulk);
  std::cout << summary << "With its set-up, the run took " << took.count() << " s and " << gradients
            << " gradients, for at least " << worst->ess_bulk << " effective draws.\n";
  if (options.output.empty()) return;
  const std::filesystem::path path = options.output / "summary.csv";
  if (!(std::ofstream(path) << summary.csv()).flush()) {
    throw w::FileError("cannot write " + path.string());
  }
}

}  // namespace

int run(const Example& example, int argc, char** argv) try {
  st::NutsOptions options;
  std::string data_file, folder;
  CLI::App app("Samples one of posteriordb's models with NUTS.");
  app.add_option("--data", data_file, "A JSON file. Without it, data are simulated");
  app.add_option("--out", folder, "A folder for the draws, in CmdStan's CSV format");
  app.add_flag("--resume", options.resume, "Go on with the run in that folder");
  app.add_option("--chains", options.chains)->capture_default_str();
  app.add_option("--warmup", options.warmup)->capture_default_str();
  app.add_option("--draws", options.draws)->capture_default_str();
  app.add_option("--seed", options.seed)->capture_default_str();
  app.add_option("--target-acceptance", options.target_acceptance)->capture_default_str();
  const std::map<std::string, st::Mass> masses{{"automatic", st::Mass::automatic},
                                               {"dense", st::Mass::dense},
                                               {"diagonal", st::Mass::diagonal},
                                               {"low-rank", st::Mass::low_rank}};
  std::string mass = "automatic";
  app.add_option("--mass", mass, "The form of the mass matrix")
      ->check(CLI::IsMember(masses))
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  options.output = folder;
  options.mass = masses.at(mass);
  sample(example, data_file, options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << std::filesystem::path(argv[0]).filename().string() << ": " << error.what() << '\n';
  return 1;
}

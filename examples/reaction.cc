// weir-reaction prints how the gradient of one model is run, or why it cannot be, at several
// budgets.
#include "reaction.h"

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

namespace {

namespace w = weir;
using w::Array;

struct Settings {
  std::int64_t rings = 2000;
  double coupling = 0;
  bool show_steps = false;
  std::vector<std::string> limits{"1GiB", "128MiB", "256KiB", "8KiB"};
};

void run(const Settings& settings) {
  const auto uniform = [](std::uint64_t seed, const w::Shape& shape) {
    return 2 * w::random::uniform(w::random::key(seed), shape, w::f32) - 1;
  };
  const Array p = w::array({1.0, 0.8, 1.2, 0.5}, w::f32);
  const Array x0 = w::named(uniform(1, {settings.rings, 1000}), "x0");
  const Array forcing = 0.1 * uniform(2, {11, 2});
  for (const std::string& limit : settings.limits) {
    std::cout << "== With a limit of " << limit << '\n';
    const auto f =
        w::jit(w::value_and_grad(reaction::loss), {.memory_limit = w::parse_bytes(limit)});
    try {
      const std::string plan = f.plan(p, x0, forcing, settings.coupling).text();
      std::cout << (settings.show_steps ? plan : plan.substr(0, plan.find("Steps:")));
      const auto start = std::chrono::steady_clock::now();
      const auto [value, gradient] = f(p, x0, forcing, settings.coupling);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      std::cout << "Loss " << value << " and gradient " << gradient << " in " << time.count()
                << " s\n\n";
    } catch (const w::OutOfMemory& refusal) {
      std::cout << refusal.what() << "\n\n";
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Plans and runs the gradient of a reaction-diffusion model under several limits.");
  app.add_option("limits", settings.limits, "Memory limits for the call")->capture_default_str();
  app.add_option("--rings", settings.rings, "Rings of 1000 cells")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--coupling", settings.coupling, "How strongly the rings feel their mean")
      ->capture_default_str();
  app.add_flag("--steps", settings.show_steps, "Print each plan's steps too");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  }
  run(settings);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "weir-reaction: " << error.what() << '\n';
  return 1;
}

// The host's part of a run: it launches each block, looks at the chains, and keeps the draws.
#include "weir/stats/nuts.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ostream>
#include <utility>

#include "stats/message.h"
#include "stats/run_files/run_folder.h"
#include "stats/sampling/chains.h"
#include "stats/sampling/failed_values.h"
#include "stats/sampling/start.h"
#include "weir/weir.h"

namespace weir::stats {
namespace {

void check_options(const NutsOptions& options, Site site) {
  const auto require = [&](bool holds, const char* name, auto value, const char* rule) {
    if (!holds)
      throw ValueError(message("nuts: ", name, " is ", value, ", and must be ", rule), site);
  };
  constexpr std::int64_t most = 1'000'000'000;
  const auto count = [&](const char* name, std::int64_t value) {
    require(value >= 1 && value <= most, name, value, "from 1 to 1e9.");
  };
  require(options.chains >= 1 && options.chains <= 65536, "chains", options.chains,
          "from 1 to 65536.");
  count("draws", options.draws);
  count("block", options.block);
  require(options.warmup >= 0 && options.warmup <= most, "warmup", options.warmup,
          "from 0 to 1e9.");
  require(options.max_depth >= 1 && options.max_depth <= 30, "max_depth", options.max_depth,
          "from 1 to 30.");
  require(options.target_acceptance > 0 && options.target_acceptance < 1, "target_acceptance",
          options.target_acceptance, "between 0 and 1.");
  require(options.step_size > 0 && std::isfinite(options.step_size), "step_size", options.step_size,
          "positive and finite.");
  if (options.resume && options.output.empty()) {
    throw ValueError("nuts: resume needs the run's folder as output.", site);
  }
}

/// The counts for Progress: iterations, steps and divergences.
Array counts_of(const Chain& chains) {
  return stack({chains.iteration[0], sum(chains.steps), sum(chains.divergences)});
}

/// Advances a run to an iteration, and returns counts_of() its chains.
using BlockRunner = std::function<std::vector<std::int64_t>(Run& run, std::int64_t stop)>;

/// If computing the values cannot fail, one program samples and records them.
BlockRunner in_one_program(const Target& target, const Values& specs, const NutsOptions& options,
                           Site site) {
  const auto step = [&](const Run& before, const Array& stop) {
    const auto [chains, block] = advance(target, before.chains, stop, options);
    const Record record = with_block(before.record, block, values_of(target, block, specs));
    return std::pair(Run{chains, record}, counts_of(chains));
  };
  return [program = jit(step, options.jit, site)](Run& run, std::int64_t stop) {
    auto [next, counts] = program(std::move(run), Array(stop));
    run = std::move(next);
    return counts.template to_vector<std::int64_t>();
  };
}

/// Computes the values in a separate program. A program that fails loses the arrays that were moved
/// into it, so that program is given neither the chains nor the record.
BlockRunner with_values_apart(const Target& target, BlockValues values, const NutsOptions& options,
                              Site site) {
  const auto step = [&](const Chain& before, const Array& stop) {
    const auto after = advance(target, before, stop, options);
    return std::pair(after, counts_of(after.first));
  };
  return [sampler = jit(step, options.jit, site), values = std::move(values),
          store = jit(with_block, options.jit, site)](Run& run, std::int64_t stop) mutable {
    auto [next, on_device] = sampler(std::move(run.chains), Array(stop));
    // Reading the counts waits for the sampler, so that its errors are not blamed on the values.
    auto counts = on_device.template to_vector<std::int64_t>();
    run.chains = std::move(next.first);
    const Values block_values = values(next.second);
    run.record = store(std::move(run.record), next.second, block_values);
    return counts;
  };
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Progress& p) {
  const bool warming = p.iterations <= p.warmup;
  out << (warming ? message("Warm-up ", p.iterations, " of ", p.warmup)
                  : message("Draw ", p.iterations - p.warmup, " of ", p.draws));
  out << message(", ", p.steps, " gradients in ", std::round(p.seconds * 10) / 10, " s");
  return p.divergences == 0 ? out : out << message(", ", p.divergences, " divergent");
}

Fit<Values> sample(const Target& target, const NutsOptions& options, Site site) {
  check_options(options, site);
  FailedValues failed;
  std::optional<RunFolder> folder;
  if (!options.output.empty()) folder.emplace(target, options, failed, site);

  const auto keys = random::split(random::key(options.seed));
  const std::vector<Point> starts = find_starts(target, keys[0], options, site);
  const Values specs = specs_of_values(target, starts.front().position, keys[1], site);
  const Mass form = form_of(folder ? folder->mass() : options.mass, starts.front().position.size());
  const auto begin = [&](const std::vector<Point>& points) {
    return first_run(specs, points, keys[1], form, options);
  };
  Run run = jit(begin, options.jit, site)(starts);
  Seconds seconds;
  if (folder) folder->open(run, seconds);

  const BlockRunner run_block =
      target.leading_values
          ? with_values_apart(target, {target, specs, options, failed, site}, options, site)
          : in_one_program(target, specs, options, site);
  auto done = run.chains.iteration[0].item<std::int64_t>();
  while (done < options.warmup + options.draws) {
    const bool warming = done < options.warmup;
    const std::int64_t stop =
        std::min(done + options.block, options.warmup + (warming ? 0 : options.draws));
    const auto started = std::chrono::steady_clock::now();
    const std::vector<std::int64_t> counts = run_block(run, stop);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;
    (warming ? seconds.warmup : seconds.sampling) += took.count();
    if (folder) {
      folder->save(run, seconds, std::max(done - options.warmup, std::int64_t{0}),
                   stop - options.warmup);
    }
    done = counts[0];
    if (options.progress) {
      options.progress({done, options.warmup, options.draws, counts[1], counts[2],
                        seconds.warmup + seconds.sampling});
    }
  }
  if (folder) folder->finish(seconds);
  const Tuning& tuning = run.chains.warmup.tuning;
  const Values values = failed.marked(run.record.values, 0);
  std::vector<std::string> warnings = failed.warnings(values);
  if (folder) warnings.insert(warnings.end(), folder->warnings().begin(), folder->warnings().end());
  return {values,
          values,
          run.record.transitions,
          tuning.step_size,
          inverse_masses(tuning.metric, options),
          options.max_depth,
          warnings};
}

}  // namespace weir::stats

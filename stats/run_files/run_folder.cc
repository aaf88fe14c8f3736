#include "stats/run_files/run_folder.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "stats/message.h"
#include "stats/run_files/cmdstan_json.h"
#include "weir/weir.h"

namespace weir::stats {
namespace {

namespace fs = std::filesystem;
using Members = std::map<std::string, Array>;

constexpr std::int64_t format_version = 3;

/// Compares with a tolerance, since another memory budget or device may round differently, even in
/// f32.
bool agree(const Array& now, const Array& then) {
  return static_cast<bool>(allclose(now, then, {.rtol = 1e-6, .atol = 1e-6}));
}

// The names of the arrays in the files. They are part of the format.

template <class C>
auto members_of_chains(C& c) {
  auto& [tuning, averaging, window, late_divergences] = c.warmup;
  std::map<std::string, decltype(&c.key)> members{
      {"position", &c.point.position},
      {"log_density", &c.point.log_density},
      {"gradient", &c.point.gradient},
      {"step_size", &tuning.step_size},
      {"scale", &tuning.metric.scale},
      {"averaging_count", &averaging.count},
      {"averaging_shortfall", &averaging.shortfall},
      {"averaging_centre", &averaging.centre},
      {"averaging_mean_log_step", &averaging.mean_log_step},
      {"window_count", &window.count},
      {"window_mean", &window.positions.mean},
      {"window_spread", &window.positions.spread},
      {"window_gradient_mean", &window.gradients.mean},
      {"window_gradient_spread", &window.gradients.spread},
      {"late_divergences", &late_divergences},
      {"key", &c.key},
      {"iteration", &c.iteration},
      {"steps", &c.steps},
      {"divergences", &c.divergences}};
  if (tuning.metric.correction && window.samples) {
    members.insert({{"directions", &tuning.metric.correction->directions},
                    {"stretches", &tuning.metric.correction->stretches},
                    {"window_positions", &window.samples->first},
                    {"window_gradients", &window.samples->second}});
  }
  return members;
}

/// The form of the metric in a file of chains, which its arrays show.
Mass saved_form(const Npz& chains, Site site) {
  if (chains.contains("directions")) return Mass::low_rank;
  return chains.load("scale", {}, site).ndim() == 3 ? Mass::dense : Mass::diagonal;
}

const char* name_of_form(Mass form) {
  return form == Mass::dense ? "dense" : form == Mass::diagonal ? "diagonal" : "low_rank";
}

/// In the order of tree_leaves(record).
std::vector<std::string> value_names(const Record& record) {
  std::vector<std::string> names;
  for (const auto& [name, array] : record.values) names.push_back(name);
  names.insert(names.end(), {"log_density__", "acceptance__", "step_size__", "depth__", "steps__",
                             "divergent__", "energy__"});
  return names;
}

}  // namespace

template <class... Parts>
void RunFolder::refuse(const Parts&... parts) const {
  throw FileError(message("nuts: ", options_.output.string(), " ", parts...), site_);
}

RunFolder::RunFolder(const Target& target, const NutsOptions& options, FailedValues& failed,
                     Site site)
    : target_(target), options_(options), failed_(failed), site_(site), mass_(options.mass) {
  std::error_code error;
  resumes_ = fs::exists(chains_file(), error);
  if (resumes_) {
    if (!options.resume) refuse("already holds a run. Resume it, or choose another folder.");
    const Npz saved(chains_file(), site);
    const auto version = saved.load("format_version", {}, site).item<double>();
    if (version > format_version)
      refuse("was written by a later version of weir, in format ", version, ".");
    mass_ = saved_form(saved, site);
    if (options.mass != Mass::automatic && options.mass != mass_) {
      refuse("holds a run with mass = ", name_of_form(mass_), ", which cannot go on with ",
             name_of_form(options.mass), ".");
    }
    return;
  }
  bool holds_draws = fs::exists(draws_file(0), error);
  for (std::int64_t chain = 0; chain < options.chains; ++chain) {
    holds_draws = holds_draws || fs::exists(csv_file(chain), error);
  }
  if (holds_draws) refuse("holds draws, but no state to resume from. Choose another folder.");
}

fs::path RunFolder::csv_file(std::int64_t chain) const {
  return options_.output / message("chain_", chain + 1, ".csv");
}

fs::path RunFolder::chains_file() const { return options_.output / "state" / "chains.npz"; }

fs::path RunFolder::draws_file(std::int64_t first) const {
  return options_.output / "state" / message("draws_", first, ".npz");
}

Members RunFolder::settings() const {
  return {{"chains", options_.chains},
          {"warmup", options_.warmup},
          {"seed", options_.seed},
          {"target_acceptance", options_.target_acceptance},
          {"max_depth", options_.max_depth}};
}

void RunFolder::open(Run& run, Seconds& seconds) {
  for (const auto& [name, array] : run.record.values) check_column_name(name, site_);
  if (resumes_) restore(run, seconds);
  if (options_.read_only) return;
  std::error_code error;
  fs::create_directories(chains_file().parent_path(), error);
  if (error) refuse("cannot be made: ", error.message(), ".");
  if (!resumes_) save(run, seconds, 0, 0);

  for (std::int64_t chain = 0; chain < options_.chains; ++chain) {
    const CsvSettings settings{.chain_id = chain + 1,
                               .chains = options_.chains,
                               .warmup = options_.warmup,
                               .draws = options_.draws,
                               .seed = options_.seed,
                               .max_depth = options_.max_depth,
                               .target_acceptance = options_.target_acceptance,
                               .dense = options_.mass == Mass::dense};
    writers_.emplace_back(csv_file(chain), settings);
    write_config_json(csv_file(chain), settings);
  }
  const std::int64_t done = run.chains.iteration[0].item<std::int64_t>() - options_.warmup;
  for (std::int64_t first = 0; first < done; first += options_.block) {
    const Slice draws{first, std::min(done, first + options_.block)};
    write_csv(run.chains,
              tree_map(
                  [&](const Array& x) {
                    return x[{all, draws}];
                  },
                  run.record),
              first);
  }
}

void RunFolder::restore(Run& run, Seconds& seconds) {
  const Npz saved(chains_file(), site_);
  const auto number = [&](const char* name) { return saved.load(name, {}, site_).item<double>(); };
  for (const auto& [name, value] : settings()) {
    if (const Array theirs = saved.load(name, {}, site_); !array_equal(theirs, value)) {
      refuse("holds a run with ", name, " = ", theirs, ", which cannot go on with ", value, ".");
    }
  }
  const auto load_like = [&](const Npz& file, const std::string& name, const Array& like) {
    if (!file.contains(name)) refuse("holds a run of another model, without \"", name, "\".");
    return file.load(name, {like.dtype(), like.device()}, site_);
  };
  const auto check_shape = [&](const std::string& name, const Shape& theirs, const Shape& ours) {
    if (theirs == ours) return;
    refuse("holds a run of another model: \"", name, "\" has the shape ", theirs, ", not ", ours,
           ".");
  };
  for (const auto& [name, array] : members_of_chains(run.chains)) {
    // An earlier format has no gradients in its window, so that window starts again.
    if (number("format_version") < 3 && (name.starts_with("window_") || name == "late_divergences"))
      continue;
    Array theirs = load_like(saved, name, *array);
    check_shape(name, theirs.shape(), array->shape());
    *array = std::move(theirs);
  }
  if (number("format_version") == 1) {
    upgrade_from_format_1(run.chains);
  } else {
    check_same_density(run.chains);
  }
  seconds = {number("warmup_seconds"), number("sampling_seconds")};

  const std::int64_t done = run.chains.iteration[0].item<std::int64_t>() - options_.warmup;
  if (done > options_.draws) refuse("already holds ", done, " draws a chain. Ask for no fewer.");
  const std::vector<std::string> names = value_names(run.record);
  const FailedValues::Place end{options_.chains, done, std::ssize(run.record.values)};
  std::vector<Array> rows = tree_leaves(run.record);
  run.record = weir::detail::rebuild(std::move(run.record), {});
  for (std::int64_t first = 0; first < done;) {
    const Npz block(draws_file(first), site_);
    const std::int64_t count = block.load(names.back(), {}, site_).size() / options_.chains;
    if (count == 0 || first + count > done || !failed_.load(block, end, site_)) {
      refuse("has a damaged ", draws_file(first).filename());
    }
    for (std::size_t k = 0; k < rows.size(); ++k) {
      const Array more = load_like(block, names[k], rows[k]);
      Shape expected = rows[k].shape();
      expected[1] = count;
      check_shape(names[k], more.shape(), expected);
      rows[k] = update(std::move(rows[k]), {all, Slice{first, first + count}}, more);
    }
    first += count;
  }
  run.record = weir::detail::rebuild(std::move(run.record), std::move(rows));
}

void RunFolder::refuse_density(std::int64_t chain, const Array& then, const Array& now) const {
  refuse("holds a run of another model or other data: the log density of chain ", chain + 1,
         " was ", then, ", and at the same point is now ", now, ".");
}

void RunFolder::check_same_density(const Chain& chains) const {
  const auto log_density = jit(target_.log_density, options_.jit, site_);
  for (std::int64_t chain = 0; chain < options_.chains; ++chain) {
    const Array now = log_density(chains.point.position[chain]);
    const Array then = chains.point.log_density[chain];
    if (!agree(now, then)) refuse_density(chain, then, now);
  }
}

// Checks that a run in format 1 is of this model, by recomputing its densities from rounded values,
// as format 1 did. Where large terms cancelled, a saved density is noise, but its gradient still
// identifies the model. The saved densities are then replaced by accurate ones, because a chain
// whose density is too high would never move.
void RunFolder::upgrade_from_format_1(Chain& chains) {
  const auto compiled = [&](const LogDensity& log_density) {
    return jit([&](const Array& position) { return evaluate(log_density, position); }, options_.jit,
               site_);
  };
  const auto as_saved =
      compiled(target_.log_density_of_rounded_values ? target_.log_density_of_rounded_values
                                                     : target_.log_density);
  const auto as_now = compiled(target_.log_density);
  for (std::int64_t chain = 0; chain < options_.chains; ++chain) {
    const Point then = tree_map([&](const Array& x) { return x[chain]; }, chains.point);
    const Point comparable = as_saved(then.position);
    const bool same_gradient =
        any(then.gradient != 0) &&
        allclose(comparable.gradient, then.gradient, {.rtol = 1e-5, .atol = 0});
    if (!agree(comparable.log_density, then.log_density) && !same_gradient) {
      refuse_density(chain, then.log_density, comparable.log_density);
    }
    const Point now = as_now(then.position);
    if (!agree(now.log_density, then.log_density) && warnings_.empty()) {
      warnings_.push_back(message(
          "This run was begun by an earlier version of weir, which found a log density of ",
          then.log_density, " for chain ", chain + 1, " where it is now ", now.log_density,
          ". Unless the model has changed, that version lost digits, and the draws that it made "
          "may be biased. To be safe, run again in a new folder."));
    }
    const auto put = [&](const Array& rows, const Array& row) { return update(rows, chain, row); };
    chains.point = tree_map(put, chains.point, now);
  }
}

void RunFolder::save(const Run& run, const Seconds& seconds, std::int64_t first, std::int64_t end) {
  if (options_.read_only) return;
  Record block;
  if (first < end) {
    const auto to_host = [&](const Array& x) { return copy(x[{all, Slice{first, end}}], cpu()); };
    block = tree_map(to_host, run.record);
    Members draws = failed_.members(first, end);
    draws["format_version__"] = format_version;
    const std::vector<std::string> names = value_names(block);
    const std::vector<Array> leaves = tree_leaves(block);
    for (std::size_t k = 0; k < names.size(); ++k) draws[names[k]] = leaves[k];
    save_npz(draws_file(first), draws, site_);
  }
  Members state = settings();
  state["format_version"] = format_version;
  state["warmup_seconds"] = seconds.warmup;
  state["sampling_seconds"] = seconds.sampling;
  for (const auto& [name, array] : members_of_chains(run.chains)) state[name] = *array;
  save_npz(chains_file(), state, site_);
  if (first < end) write_csv(run.chains, block, first);
}

void RunFolder::write_csv(const Chain& chains, const Record& block, std::int64_t first) {
  const Array masses = inverse_masses(chains.warmup.tuning.metric, options_);
  const Record marked{failed_.marked(block.values, first), block.transitions};
  for (std::int64_t chain = 0; chain < options_.chains; ++chain) {
    const Record own = tree_map([&](const Array& x) { return x[chain]; }, marked);
    if (first == 0) {
      write_metric_json(csv_file(chain), own.transitions.step_size[0].item<double>(),
                        masses[chain]);
    }
    writers_[chain].append(own.values, own.transitions, masses[chain]);
  }
}

void RunFolder::finish(const Seconds& seconds) {
  for (CsvWriter& writer : writers_) writer.finish(seconds.warmup, seconds.sampling);
}

}  // namespace weir::stats

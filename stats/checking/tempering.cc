#include "stats/checking/tempering.h"

#include <algorithm>
#include <cmath>
#include <span>

#include <absl/strings/str_join.h>

#include "stats/checking/sums.h"
#include "stats/message.h"
#include "weir/weir.h"

namespace weir::stats::checking {
namespace {

/// A group with fewer possible particles than this says too little about where the density lies.
constexpr std::int64_t fewest_possible = 10;

using Tilts = std::span<const double>;

std::int64_t count_possible(Tilts tilts) {
  return std::ranges::count_if(tilts, [](double tilt) { return tilt > -infinity; });
}

/// Names the terms that are not finite at a position.
std::string blamed_terms(const Tempering& tempering, const Array& position) {
  if (!tempering.terms) return "";
  std::vector<std::string> names;
  for (const auto& [name, term] : jit(tempering.terms)(position)) {
    if (!std::isfinite(term.item<double>())) names.push_back('"' + name + '"');
  }
  return names.empty() ? "" : ", from " + absl::StrJoin(names, ", ");
}

/// The tilts at the start, with -inf for each particle that is impossible. Throws if the density is
/// not defined for some particles, or is zero for nearly all.
std::vector<double> first_tilts(const Tempering& tempering, const Particles& particles,
                                const EvidenceOptions& options, Site site) {
  std::vector<double> tilts = particles.tilt.to_vector<double>();
  std::vector<double> totals = particles.base.to_vector<double>();
  const std::vector<bool> kept = tempering.kept.has_value() ? tempering.kept.to_vector<bool>()
                                                            : std::vector<bool>(tilts.size(), true);
  for (std::size_t i = 0; i < tilts.size(); ++i) {
    totals[i] = kept[i] ? totals[i] + tilts[i] : -infinity;
    if (!std::isfinite(totals[i])) tilts[i] = -infinity;
  }
  const auto refuse_any = [&](bool (*faulty)(double), const char* fault, const char* advice) {
    const auto first = std::ranges::find_if(totals, faulty);
    if (first == totals.end()) return;
    throw ValueError(
        message(tempering.operation, ": the ", tempering.subject, " is ", fault, " at ",
                std::ranges::count_if(totals, faulty), " of the ", totals.size(),
                " starting points",
                blamed_terms(tempering, particles.position[first - totals.begin()]), ". ", advice),
        site);
  };
  if (!options.nan_is_impossible) {
    refuse_any([](double x) { return std::isnan(x); }, "NaN",
               "Keep the priors to where the density is defined. If a NaN stands for a density of "
               "zero, evidence() has the option nan_is_impossible.");
  }
  refuse_any([](double x) { return x == infinity; }, "infinite",
             "Keep the priors to where the density is finite.");
  for (std::int64_t first = 0; first < std::ssize(tilts); first += options.particles) {
    if (count_possible(Tilts(tilts).subspan(first, options.particles)) < fewest_possible) {
      refuse_any([](double x) { return !std::isfinite(x); }, "zero",
                 "Too few are left to go on with. Use more particles, or keep the priors to where "
                 "the density is positive.");
    }
  }
  return tilts;
}

/// The effective sample size of the weights exp(rise * tilts).
double effective_size(Tilts tilts, double rise) {
  const double largest = std::ranges::max(tilts);
  double total = 0, squares = 0;
  for (const double tilt : tilts) {
    const double weight = std::exp(rise * (tilt - largest));
    total += weight;
    squares += weight * weight;
  }
  return total * total / squares;
}

/// The rise in power, up to `most`, that keeps a fraction of the effective sample size. A vague
/// prior can need a tiny first rise, so the bisection is on its logarithm.
double next_rise(Tilts tilts, double most, double fraction) {
  const double target = fraction * static_cast<double>(count_possible(tilts));
  if (effective_size(tilts, most) >= target) return most;
  double low = -700, high = std::log(most);
  while (high - low > 0.01) {
    const double middle = 0.5 * (low + high);
    (effective_size(tilts, std::exp(middle)) >= target ? low : high) = middle;
  }
  return std::exp(low);
}

/// Systematic resampling: chooses the particles at equal steps through their cumulative weight,
/// starting at `offset`, which is in [0, 1). Returns the log of the mean weight.
double resample(Tilts tilts, double rise, double offset, std::span<std::int64_t> ancestors) {
  const double largest = std::ranges::max(tilts);
  std::vector<double> cumulative;
  cumulative.reserve(tilts.size());
  double total = 0;
  for (const double tilt : tilts) cumulative.push_back(total += std::exp(rise * (tilt - largest)));
  const double spacing = total / static_cast<double>(tilts.size());
  std::int64_t chosen = 0;
  for (std::size_t i = 0; i < ancestors.size(); ++i) {
    const double point = (static_cast<double>(i) + offset) * spacing;
    while (cumulative[chosen] <= point && cumulative[chosen] < total) ++chosen;
    ancestors[i] = chosen;
  }
  return rise * largest + std::log(spacing);
}

}  // namespace

Tempered temper(const Tempering& tempering, const Array& position, const Array& key,
                const EvidenceOptions& options, Site site) {
  const std::int64_t size = options.particles;
  const std::int64_t groups = position.shape()[0] / size;
  const auto select = jit(
      [](const Particles& from, const Array& rows) {
        return tree_map([&](const Array& x) { return take(x, rows); }, from);
      },
      options.jit, site);
  const auto [resampling_key, mixing_key, extra_key] = random::split<3>(key);

  Mover mover(tempering.path, options, site);
  Particles particles = mover.place(position);
  std::vector<double> tilts = first_tilts(tempering, particles, options, site);
  std::vector<std::int64_t> ancestors(tilts.size());
  std::vector<double> log_ratios(groups - 1), powers;
  double power = 0;
  while (power < 1) {
    const std::int64_t stage = std::ssize(powers);
    if (stage == options.max_stages) {
      throw ValueError(message(tempering.operation, ": the power of the ", tempering.subject,
                               " is only ", power, " after max_stages = ", stage, " stages. Check ",
                               "that its integral is finite, and then allow more stages."),
                       site);
    }
    // The rise is chosen from all the groups, because the pilot alone may lack a small mode. The
    // bias that this causes is of the order of one over the number of all the particles.
    const double rise = next_rise(tilts, 1 - power, options.target_ess);
    power = rise == 1 - power ? 1 : power + rise;
    powers.push_back(power);

    const std::vector<double> offsets =
        random::uniform(random::fold_in(resampling_key, stage), {groups}).to_vector<double>();
    for (std::int64_t group = 0; group < groups; ++group) {
      const std::span<std::int64_t> own = std::span(ancestors).subspan(group * size, size);
      const double log_ratio =
          resample(Tilts(tilts).subspan(group * size, size), rise, offsets[group], own);
      for (std::int64_t& ancestor : own) ancestor += group * size;
      if (group > 0) log_ratios[group - 1] += log_ratio;
    }
    particles = select(particles, array(ancestors, i64, particles.position.device()));
    particles = mover.mix(particles, power, random::fold_in(mixing_key, stage));
    tilts = particles.tilt.to_vector<double>();
    if (options.progress) options.progress(power);
  }
  for (int mix = 0; mix < tempering.extra_mixes; ++mix) {
    particles = mover.mix(particles, 1, random::fold_in(extra_key, mix));
  }
  return {particles.position, log_ratios, powers, mover.record()};
}

Array without_pilot(const Array& position, const EvidenceOptions& options) {
  return reshape(position[Slice{options.particles}],
                 {options.replicates, options.particles, position.shape()[1]});
}

}  // namespace weir::stats::checking

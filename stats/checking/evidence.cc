// The overloads of evidence(), which temper draws from a prior and combine the replicates.
#include "weir/stats/evidence.h"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "stats/checking/split_model.h"
#include "stats/checking/sums.h"
#include "stats/checking/tempering.h"
#include "stats/diagnostics/convergence.h"
#include "stats/message.h"
#include "stats/number_text.h"
#include "weir/weir.h"

namespace weir::stats {
namespace {

void check_evidence_options(const EvidenceOptions& options, Site site) {
  const auto count = [&](const char* name, std::int64_t value, std::int64_t least) {
    if (value >= least && value <= 10'000'000) return;
    throw ValueError(
        message("evidence: ", name, " is ", value, ", and must be from ", least, " to 1e7."), site);
  };
  count("particles", options.particles, 50);
  count("replicates", options.replicates, 4);
  count("max_stages", options.max_stages, 1);
  count("max_moves", options.max_moves, 1);
  count("max_steps", options.max_steps, 1);
  if (!(options.target_ess > 0 && options.target_ess < 1)) {
    throw ValueError(
        message("evidence: target_ess is ", options.target_ess, ", and must be between 0 and 1."),
        site);
  }
}

std::vector<std::string> evidence_warnings(const checking::Tempered& run,
                                           const EvidenceOptions& options) {
  std::vector<std::string> warnings;
  const double spread = std::sqrt(convergence::variance_of(run.log_ratios));
  if (spread > 1) {
    warnings.push_back(message(
        "The replicates' log evidences have a standard deviation of ", text::significant(spread, 3),
        ". Above 1, the estimate tends to be too low and its standard error too small. Use more "
        "particles, or raise max_moves and max_steps."));
  }
  if (run.moves.stuck > 0.25) {
    warnings.push_back(message(
        "In one stage, ", text::fixed(100 * run.moves.stuck, 0),
        "% of the particles never moved, so they may have missed part of the posterior. Raise "
        "max_moves, or reparameterise the model so that its scale varies less."));
  }
  if (run.moves.undefined > 0 && !options.nan_is_impossible) {
    warnings.push_back(message(
        "The likelihood was NaN at ", run.moves.undefined,
        " proposed points that the prior allows, and the estimate takes it to be zero there. If "
        "that is right, set nan_is_impossible."));
  }
  return warnings;
}

/// Each replicate's evidence is nearly unbiased, but its logarithm is not. So the evidences are
/// averaged, and the relative error of their mean is the error of its logarithm.
EvidenceEstimate combine_replicates(const checking::Tempered& run, const EvidenceOptions& options) {
  const double log_evidence = checking::log_mean_exp(run.log_ratios);
  std::vector<double> relative = run.log_ratios;
  for (double& value : relative) value = std::exp(value - log_evidence);
  return {.log_evidence = log_evidence,
          .standard_error =
              std::sqrt(convergence::variance_of(relative) / static_cast<double>(relative.size())),
          .replicates = run.log_ratios,
          .powers = run.powers,
          .gradients = run.moves.gradients,
          .warnings = evidence_warnings(run, options)};
}

void check_prior_draw(const std::vector<Array>& like, Site site) {
  for (const Array& leaf : like) {
    if (!is_floating(leaf.dtype())) {
      throw TypeError(message("evidence: a draw from the prior holds an array of ",
                              name_of(leaf.dtype()), ", and only floats can be sampled."),
                      site);
    }
  }
  if (std::ranges::all_of(like, [](const Array& leaf) { return leaf.size() == 0; })) {
    throw ValueError("evidence: a draw from the prior holds no number to sample.", site);
  }
}

Array scalar_term(const Array& value, const char* name, Site site) {
  if (value.ndim() != 0) {
    throw ShapeError(message("evidence: ", name, " has the shape ", value.shape(),
                             ", and must be a scalar. Sum it."),
                     site);
  }
  return astype({value, site}, f64);
}

/// If the draws follow the density, then a reversible move is as likely to raise any statistic of a
/// draw as to lower it. This sign test uses the density, each coordinate, and each coordinate's
/// distance from its median. It allows six standard deviations.
void require_matching_prior(const checking::DensityPath& prior, const Array& position,
                            const Array& key, const EvidenceOptions& options, Site site) {
  checking::Mover mover(prior, options, site);
  const checking::Particles before = mover.place(position);
  if (!all(isfinite(before.base))) {
    throw ValueError(message("evidence: log_prior is not finite at ",
                             count_nonzero(~isfinite(before.base)).item<std::int64_t>(), " of ",
                             before.base.size(), " draws from draw_prior. The two must describe ",
                             "the same distribution."),
                     site);
  }
  const auto [tuning_key, testing_key] = random::split(key);
  (void)mover.mix(before, 1, tuning_key);
  const checking::Particles after = mover.repeat_move(before, 1, 20, testing_key);

  const auto is_lopsided = [&](const checking::Particles& from, const checking::Particles& to) {
    const Array centre = median(from.position[Slice{0, options.particles}], 0);
    const auto statistics = [&](const checking::Particles& of) {
      const Array rows =
          concat({expand_dims(of.base, 1), of.position, abs(of.position - centre)}, 1);
      return rows[Slice{options.particles}];
    };
    const Array signs = sign(statistics(to) - statistics(from));
    return any(square(sum(signs, 0)) > 36 * sum(abs(signs), 0));
  };
  if (jit(is_lopsided, options.jit, site)(before, after)) {
    throw ValueError(
        "evidence: the draws from draw_prior do not follow log_prior. The two must describe the "
        "same proper distribution, so log_prior must be -inf outside the range of the draws.",
        site);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const EvidenceEstimate& estimate) {
  out << "log evidence " << text::fixed(estimate.log_evidence, 3) << " +- "
      << text::fixed(estimate.standard_error, 3) << '\n';
  for (const std::string& warning : estimate.warnings) out << "Warning: " << warning << '\n';
  return out;
}

Evidence<Values> evidence(const ModelFunction& model, const EvidenceOptions& options, Site site) {
  check_evidence_options(options, site);
  const checking::SplitModel parts(model, "evidence", site);
  const auto [prior_key, tempering_key] = random::split(random::key(options.seed));
  const checking::SplitModel::PriorSample prior =
      parts.draw_prior(prior_key, checking::SplitModel::Use::tempering, options);
  checking::Tempered run =
      checking::temper(parts.to_posterior(), prior.position, tempering_key, options, site);
  run.moves.stuck = std::max(run.moves.stuck, prior.moves.stuck);
  return {combine_replicates(run, options), parts.values_at(run.position, options)};
}

Evidence<std::vector<Array>> detail::evidence(const FlatProblem& problem,
                                              const EvidenceOptions& options, Site site) {
  check_evidence_options(options, site);
  check_prior_draw(problem.like, site);
  const auto leaves_at = [&](const Array& position) { return unravel(position, problem.like); };
  const auto prior = [&](const Array& position) {
    return checking::PathTerms{
        scalar_term(problem.log_prior(leaves_at(position)), "log_prior", site), zeros({})};
  };
  const auto path = [&](const Array& position) {
    return checking::PathTerms{
        prior(position).base,
        scalar_term(problem.log_likelihood(leaves_at(position)), "log_likelihood", site)};
  };
  // Evaluating the path puts the draws on the device that holds the likelihood's data.
  const auto draw_one = [&](const Array& key) {
    const Array position = astype(ravel(problem.draw_prior(key), site), f64);
    return std::pair(position, path(position));
  };
  const auto draw_all = [&](const Array& key) {
    return vmap(draw_one)(random::split(key, (options.replicates + 1) * options.particles));
  };
  const auto [prior_key, testing_key, tempering_key] = random::split<3>(random::key(options.seed));
  const Array position = jit(draw_all, options.jit, site)(prior_key).first;
  require_matching_prior(prior, position, testing_key, options, site);

  const checking::Tempered run =
      checking::temper({.path = path, .operation = "evidence", .subject = "likelihood"}, position,
                       tempering_key, options, site);
  const Array kept = checking::without_pilot(run.position, options);
  return {combine_replicates(run, options), vmap(vmap(leaves_at))(kept)};
}

}  // namespace weir::stats

#include "stats/checking/split_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <absl/strings/str_join.h>

#include "stats/checking/pareto.h"
#include "stats/checking/sums.h"
#include "stats/message.h"
#include "stats/number_text.h"
#include "stats/sampling/model_passes.h"
#include "weir/weir.h"

namespace weir::stats::checking {
namespace {

bool is_flat(const ParameterDeclaration& parameter) { return parameter.prior.name() == "flat"; }

/// How the reference distribution draws a parameter.
enum class Source : std::uint8_t { prior, logistic, either };

Source source_of(const ParameterDeclaration& parameter) {
  // A draw from the prior never lands on a support of another dimension.
  if (is_flat(parameter) ||
      parameter.support.is_simplex() != parameter.prior.support().is_simplex()) {
    return Source::logistic;
  }
  return parameter.truncated ? Source::either : Source::prior;
}

Array total_of(const Values& terms) {
  Array total = zeros({});
  for (const auto& [name, term] : terms) total = total + term;
  return total;
}

/// The log volume of a box round the values that a flat prior allows. It is infinite if they are
/// unbounded.
Array log_volume(const ParameterDeclaration& parameter) {
  Array low = full(parameter.shape, -infinity, f64);
  Array high = full(parameter.shape, infinity, f64);
  for (const Support& support : {parameter.support, parameter.prior.support()}) {
    if (support.is_simplex()) return zeros({});
    const auto for_elements = [&](const Array& bound) {
      return support.event_rank() == 1 ? expand_dims(bound, -1) : bound;
    };
    if (support.low().has_value()) low = maximum(low, for_elements(support.low()));
    if (support.high().has_value()) high = minimum(high, for_elements(support.high()));
  }
  return sum(log(high - low));
}

/// A draw from the reference distribution.
struct ReferenceDraw {
  Array position;
  Array kept;        ///< False if a truncated parameter missed its support.
  Array from_prior;  ///< Whether the reference is the prior, and its density here is finite.

  Values log_volumes;  ///< For each flat prior.
  Values rounded;      ///< For each draw from a prior, whether it lies at an end of that prior.
  Values mixtures;     ///< For each truncated mixture, whether a draw from it is kept.
  Array log_density;   ///< This puts the draw on the device that holds the model's data.
};

/// A prior that has draws is proper, and stays proper when it is truncated.
Array draw_from(const ParameterDeclaration& parameter, const Array& key, const char* operation) {
  try {
    return parameter.prior.sample_broadcast({key, parameter.site}, parameter.shape);
  } catch (const ValueError& error) {
    throw ValueError(message(operation, ": the prior of \"", parameter.name, "\" cannot be drawn ",
                             "from, and so may be improper. ", error.what()),
                     parameter.site);
  }
}

/// Whether an element of the value is the last number before an end of the support.
Array is_at_an_end(const Array& value, const Support& support) {
  const auto leaves_support = [&](double towards) {
    return ~all(isfinite(support.unconstrain(nextafter(value, towards))));
  };
  return (leaves_support(-infinity) | leaves_support(infinity)) & ~any(isnan(value));
}

ReferenceDraw draw_reference(const ModelFunction& model, const Array& key, const char* operation) {
  ReferenceDraw drawn;
  drawn.kept = drawn.from_prior = Array(true);
  std::vector<Array> parts;
  std::vector<std::string> names, mixtures;
  const Array tries_priors = random::bernoulli(random::fold_in(key, 0), 0.5);
  const auto draw = [&](const ParameterDeclaration& parameter) {
    names.push_back(parameter.name);
    const auto [prior_key, logistic_key] = random::split(random::fold_in(key, names.size()));
    const Source source = source_of(parameter);
    if (source != Source::prior) drawn.from_prior = Array(false);
    const Array logistic = random::logistic(
        logistic_key, parameter.support.free_shape(parameter.shape, parameter.site));
    if (is_flat(parameter)) {
      drawn.log_volumes.add(parameter.name, log_volume(parameter), parameter.site);
      return parts.emplace_back(logistic);
    }
    const Array value = draw_from(parameter, prior_key, operation);
    if (parameter.truncated && parameter.prior.name() == "mixture")
      mixtures.push_back(parameter.name);
    if (source == Source::logistic) return parts.emplace_back(logistic);

    const Array free = astype(parameter.support.unconstrain(value), f64);
    const Array usable = source == Source::prior ? Array(true) : all(isfinite(free));
    drawn.rounded.add(parameter.name, usable & is_at_an_end(value, parameter.prior.support()),
                      parameter.site);
    if (source == Source::prior) return parts.emplace_back(free);
    drawn.kept = drawn.kept & (usable | ~tries_priors);
    return parts.emplace_back(where(usable & tries_priors, free, logistic));
  };
  const Values terms = ModelPasses::handled(model, {.free = draw}).terms;
  for (const std::string& name : names) drawn.from_prior = drawn.from_prior & isfinite(terms[name]);
  for (const std::string& name : mixtures) drawn.mixtures.add(name, drawn.kept & tries_priors);
  drawn.position = ravel(parts);
  drawn.log_density = total_of(terms);
  return drawn;
}

/// The mass of the prior is at most the mean volume of its flat parts. That mean can be infinite
/// although each volume is finite, if the bounds depend on a parameter with a heavy tail.
void require_finite_volume(const Values& log_volumes, const char* operation, Site site) {
  if (log_volumes.size() == 0) return;
  std::vector<std::string> names;
  for (const auto& [name, log_volume] : log_volumes) {
    names.push_back('"' + name + '"');
    if (any(isposinf(log_volume))) {
      throw ValueError(message(operation, ": the prior of ", names.back(), " is flat on an ",
                               "unbounded support, and so is improper. Give it a proper prior."),
                       site);
    }
  }
  std::vector<double> totals = total_of(log_volumes).to_vector<double>();
  std::erase_if(totals, [](double total) { return !std::isfinite(total); });
  if (std::ssize(totals) < fewest_pareto_draws) return;
  std::ranges::sort(totals);
  // Volumes that hardly vary at the top have no tail, and a fit would only see rounding errors.
  const bool has_tail = totals.back() - totals[totals.size() * 9 / 10] > 1;
  if (has_tail && pareto_smooth(totals, 1) > 0.5) {
    throw ValueError(message(operation, ": the bounds of the flat prior of ",
                             absl::StrJoin(names, ", "), " vary so widely with other parameters ",
                             "that the joint prior may be improper. Use uniform(), which is ",
                             "normalised for any bounds."),
                     site);
  }
}

/// Rounded draws pile up at one unconstrained number, where the density spreads them far beyond it.
/// Moving them would bias the evidence by up to about their share of the draws.
void require_few_rounded(const Values& rounded, const char* operation, Site site) {
  for (const auto& [name, flags] : rounded) {
    const auto share = mean(astype(flags, f64)).item<double>();
    if (share > 0.01) {
      throw ValueError(
          message(operation, ": ", text::fixed(100 * share, 0), "% of the draws from ",
                  "the prior of \"", name, "\" lie nearer to an end of its support ",
                  "than floating-point numbers can resolve. Use a less extreme prior."),
          site);
    }
  }
}

/// The logistic draws may miss a mode of a mixture, so each group needs some of its own draws.
void require_every_mode(const Values& mixtures, std::int64_t particles, const char* operation,
                        Site site) {
  for (const auto& [name, kept] : mixtures) {
    if (mean(astype(kept, f64)).item<double>() * static_cast<double>(particles) < 10) {
      throw ValueError(message(operation, ": too few draws from the truncated priors lie in their ",
                               "supports to weigh the modes of the mixture \"", name, "\". Use ",
                               "priors that need no truncating, such as truncated_normal()."),
                       site);
    }
  }
}

}  // namespace

SplitModel::SplitModel(const ModelFunction& model, const char* operation, Site site)
    : model_(model), posterior_(model, site), operation_(operation), site_(site) {}

SplitModel::Terms SplitModel::terms_at(const Array& position) const {
  Terms terms;
  std::int64_t taken = 0;
  const auto next_numbers = [&](const ParameterDeclaration& parameter) {
    const Shape shape = parameter.support.free_shape(parameter.shape, parameter.site);
    const std::int64_t first = std::exchange(taken, taken + shape.elements());
    Array free = reshape(position[Slice{first, taken}], shape);
    if (const Source source = source_of(parameter); source != Source::prior) {
      Values& kind = source == Source::either ? terms.truncated : terms.flat;
      kind.add(parameter.name, sum(log_sigmoid(free) + log_sigmoid(-free)));
    }
    return free;
  };
  const std::vector<Posterior::Segment>& segments = posterior_.segments();
  const ModelResults results = ModelPasses::handled(model_, {.free = next_numbers});
  for (const auto& [name, term] : results.terms) {
    const bool is_prior =
        std::ranges::find(segments, name, &Posterior::Segment::name) != segments.end();
    (is_prior ? terms.prior : terms.likelihood).add(name, term);
  }
  return terms;
}

Tempering SplitModel::to_prior() const {
  const auto path = [this](const Array& position) {
    const Terms terms = terms_at(position);
    Array direct = zeros({}), flat = direct, truncated = direct;
    for (const auto& [name, term] : terms.prior) {
      Array& part = terms.flat.contains(name)        ? flat
                    : terms.truncated.contains(name) ? truncated
                                                     : direct;
      part = part + term;
    }
    const Array reference = total_of(terms.flat) + logaddexp(truncated, total_of(terms.truncated));
    return PathTerms{direct + reference, flat + truncated - reference};
  };
  // The prior may have wider tails than the reference, and the extra moves fill them.
  return {.path = path,
          .operation = operation_,
          .subject = "prior",
          .terms = [this](const Array& position) { return terms_at(position).prior; },
          .extra_mixes = 3};
}

Tempering SplitModel::to_posterior() const {
  const auto path = [this](const Array& position) {
    const Terms terms = terms_at(position);
    return PathTerms{total_of(terms.prior), total_of(terms.likelihood)};
  };
  return {.path = path,
          .operation = operation_,
          .subject = "likelihood",
          .terms = [this](const Array& position) { return terms_at(position).likelihood; }};
}

SplitModel::PriorSample SplitModel::draw_prior(const Array& key, Use use,
                                               const EvidenceOptions& options) const {
  const auto draw_one = [&](const Array& own) { return draw_reference(model_, own, operation_); };
  const auto draw_all = [&](const Array& shared) {
    return vmap(draw_one)(random::split(shared, (options.replicates + 1) * options.particles));
  };
  const auto [drawing_key, tempering_key] = random::split(key);
  const ReferenceDraw drawn = jit(draw_all, options.jit, site_)(drawing_key);
  require_finite_volume(drawn.log_volumes, operation_, site_);
  require_every_mode(drawn.mixtures, options.particles, operation_, site_);
  const bool finished = all(drawn.from_prior).item<bool>();
  if (!finished || use == Use::tempering) require_few_rounded(drawn.rounded, operation_, site_);
  if (finished) return {drawn.position, {}};

  EvidenceOptions quiet = options;
  quiet.progress = nullptr;
  Tempering tempering = to_prior();
  tempering.kept = drawn.kept;
  const Tempered tempered = temper(tempering, drawn.position, tempering_key, quiet, site_);
  return {tempered.position, tempered.moves};
}

Values SplitModel::values_at(const Array& position, const EvidenceOptions& options) const {
  const auto of_one = [&](const Array& free) { return posterior_.values(free, {}, site_); };
  return jit(vmap(vmap(of_one)), options.jit, site_)(without_pilot(position, options));
}

}  // namespace weir::stats::checking

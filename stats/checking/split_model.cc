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

bool needs_reference(const ParameterDeclaration& parameter) {
  return parameter.truncated || is_flat(parameter);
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
  Values log_volumes;  ///< For each flat prior.
  Values rounded;      ///< For each direct draw, whether it was rounded to fit inside its support.
  Array from_prior;    ///< Whether it is also a valid draw from the prior.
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
  std::vector<Array> parts;
  std::vector<std::string> names;
  Values log_volumes, rounded;
  bool direct = true;
  const auto draw = [&](const ParameterDeclaration& parameter) {
    const Array own_key = random::fold_in(key, parts.size());
    names.push_back(parameter.name);
    if (is_flat(parameter)) {
      log_volumes.add(parameter.name, log_volume(parameter), parameter.site);
    } else {
      const Array value = draw_from(parameter, own_key, operation);
      if (!parameter.truncated) {
        rounded.add(parameter.name, is_at_an_end(value, parameter.support), parameter.site);
        return parts.emplace_back(parameter.support.unconstrain(astype(value, f64)));
      }
    }
    direct = false;
    const Shape shape = parameter.support.free_shape(parameter.shape, parameter.site);
    return parts.emplace_back(random::logistic(own_key, shape));
  };
  const Values terms = ModelPasses::handled(model, {.free = draw}).terms;
  Array from_prior = direct;
  for (const std::string& name : names) from_prior = from_prior & isfinite(terms[name]);
  return {ravel(parts), log_volumes, rounded, from_prior, total_of(terms)};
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
    if (needs_reference(parameter)) {
      terms.reference.add(parameter.name, sum(log_sigmoid(free) + log_sigmoid(-free)));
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
    PathTerms split{total_of(terms.reference), -total_of(terms.reference)};
    for (const auto& [name, term] : terms.prior) {
      Array& part = terms.reference.contains(name) ? split.tilt : split.base;
      part = part + term;
    }
    return split;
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
  const bool finished = all(drawn.from_prior).item<bool>();
  if (!finished || use == Use::tempering) require_few_rounded(drawn.rounded, operation_, site_);
  if (finished) return {drawn.position, {}};

  EvidenceOptions quiet = options;
  quiet.progress = nullptr;
  const Tempered tempered = temper(to_prior(), drawn.position, tempering_key, quiet, site_);
  return {tempered.position, tempered.moves};
}

Values SplitModel::values_at(const Array& position, const EvidenceOptions& options) const {
  const auto of_one = [&](const Array& free) { return posterior_.values(free, {}, site_); };
  return jit(vmap(vmap(of_one)), options.jit, site_)(without_pilot(position, options));
}

}  // namespace weir::stats::checking

// Predictive draws, and the check of a statistic against them.
#include "weir/stats/predictive.h"

#include <algorithm>
#include <utility>

#include "stats/checking/replay.h"
#include "stats/checking/split_model.h"
#include "stats/message.h"
#include "weir/weir.h"

namespace weir::stats {
namespace {

// Predictions must be independent of draws that were made with the same seed, so each use of a seed
// has its own stream.
constexpr std::int64_t prior_stream = 1'000'003;
constexpr std::int64_t prediction_stream = 1'000'033;

Values sample_prior(const ModelFunction& model, const PriorOptions& options, const char* operation,
                    Site site) {
  if (options.draws < 1 || options.draws > 1'000'000'000) {
    throw ValueError(
        message(operation, ": draws is ", options.draws, ", and must be from 1 to 1e9."), site);
  }
  // Tempering and the test for an improper prior need many particles, however few are wanted.
  const EvidenceOptions sampling{.particles = std::max<std::int64_t>(options.draws, 2000),
                                 .replicates = 1,
                                 .jit = options.jit};
  const checking::SplitModel parts(model, operation, site);
  const auto [drawing_key, choosing_key] =
      random::split(random::fold_in(random::key(options.seed), prior_stream));
  const Array position =
      parts.draw_prior(drawing_key, checking::SplitModel::Use::values, sampling).position;

  // Resampling leaves related particles side by side, so the draws are chosen at random.
  const auto choose = [&](const Values& values, const Array& key) {
    const Array chosen = random::permutation(key, sampling.particles)[Slice{0, options.draws}];
    return tree_map([&](const Array& x) { return take(x, chosen, 1); }, values);
  };
  return jit(choose, options.jit, site)(parts.values_at(position, sampling), choosing_key);
}

Values predict(const ModelFunction& model, const Values& draws, const PredictiveOptions& options,
               const char* operation, Site site) {
  const Shape leading = checking::leading_shape(draws, operation, site);
  const auto of_draw = [&](const Values& draw, const Array& key) {
    std::int64_t observations = 0;
    const auto simulate = [&](const Distribution& distribution, const Operand& data) {
      return distribution.sample_broadcast({random::fold_in(key, observations++), data.site()},
                                           data->shape());
    };
    return checking::map_observations(model, draw, simulate, operation, site);
  };
  const auto of_all = [&](const Values& values, const Array& key) {
    return vmap(vmap(of_draw))(values, reshape(random::split(key, leading.elements()), leading));
  };
  return jit(of_all, options.jit, site)(
      draws, random::fold_in(random::key(options.seed), prediction_stream));
}

}  // namespace

Values prior_draws(const ModelFunction& model, const PriorOptions& options, Site site) {
  return sample_prior(model, options, "prior_draws", site);
}

Values prior_predictive(const ModelFunction& model, const PriorOptions& options, Site site) {
  return predict(model, sample_prior(model, options, "prior_predictive", site),
                 {options.seed, options.jit}, "prior_predictive", site);
}

Values posterior_predictive(const ModelFunction& model, const Values& draws,
                            const PredictiveOptions& options, Site site) {
  return predict(model, draws, options, "posterior_predictive", site);
}

PredictiveCheck predictive_check(const Array& data, const Array& predictions,
                                 const std::function<Array(const Array&)>& statistic, Site site) {
  const Shape leading =
      checking::leading_shape({{"predictions", predictions}}, "predictive_check", site);
  const Shape& shape = predictions.shape();
  if (!std::equal(shape.begin() + leading.rank(), shape.end(), data.shape().begin(),
                  data.shape().end())) {
    throw ShapeError(
        message("predictive_check: the predictions have the shape ", shape,
                ", which is not [chain, draw] followed by the data's shape, ", data.shape(), "."),
        site);
  }
  const auto of_one = [&](const Array& x) { return astype(statistic(astype(x, f64)), f64); };
  const auto of_all = [&](const Array& real, const Array& simulated) {
    const Array observed = of_one(real);
    const Array replicated = vmap(vmap(of_one))(simulated);
    // The two statistics may be summed in different orders, so a tie allows for rounding.
    const Array tied = isclose(replicated, observed, {.rtol = 1e-12, .atol = 0});
    return PredictiveCheck{observed, replicated,
                           mean(where(tied, 0.5, astype(replicated > observed, f64)), {0, 1})};
  };
  PredictiveCheck result = jit(of_all, {}, site)(data, predictions);
  const bool of_data = any(isnan(result.observed)).item<bool>();
  if (of_data || any(isnan(result.replicated))) {
    throw ValueError(message("predictive_check: the statistic is NaN for ",
                             of_data ? "the data" : "some of the predictions",
                             ", so the two cannot be compared."),
                     site);
  }
  return result;
}

}  // namespace weir::stats

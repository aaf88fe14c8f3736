// Pointwise log-likelihoods, and leave-one-out cross-validation from them.
#include "weir/stats/loo.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ostream>
#include <span>
#include <utility>

#include "stats/checking/pareto.h"
#include "stats/checking/replay.h"
#include "stats/checking/sums.h"
#include "stats/message.h"
#include "stats/number_text.h"
#include "weir/weir.h"

namespace weir::stats {
namespace {

Values pointwise_at(const ModelFunction& model, const Values& draw, const char* operation,
                    Site site) {
  const auto log_prob = [](const Distribution& distribution, const Operand& data) {
    return astype(distribution.log_prob(data), f64);
  };
  return checking::map_observations(model, draw, log_prob, operation, site);
}

/// The events of one observe().
struct Observed {
  std::string name;
  Shape shape;

  /// As in "y[2,0]".
  std::string label(std::int64_t element) const {
    Shape index = shape;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      index[axis] = element % shape[axis];
      element /= shape[axis];
    }
    return shape.empty() ? name : name + text::bracketed(index);
  }
};

/// The arrays that the options select, each without its first `leading` axes.
std::vector<Observed> select_observed(const Values& arrays, int leading, const LooOptions& options,
                                      Site site) {
  for (const std::string& name : options.names) (void)arrays.at(name, site);
  std::vector<Observed> selected;
  for (const auto& [name, values] : arrays) {
    if (options.names.empty() || std::ranges::find(options.names, name) != options.names.end()) {
      const Shape& shape = values.shape();
      selected.push_back({name, std::span(shape.begin() + leading, shape.end())});
    }
  }
  return selected;
}

/// Builds a Loo from blocks of log-likelihoods.
class LooBuilder {
 public:
  LooBuilder(const Shape& leading, const LooOptions& options, Site site)
      : draws_(leading.elements()), efficiency_(options.relative_efficiency), site_(site) {
    if (!(efficiency_ > 0 && std::isfinite(efficiency_))) {
      throw ValueError(message("loo: relative_efficiency is ", efficiency_,
                               ", and must be positive and finite."),
                       site);
    }
    if (draws_ < checking::fewest_pareto_draws) {
      throw ValueError(message("loo: there are ", draws_, " draws, and at least ",
                               checking::fewest_pareto_draws, " are needed."),
                       site);
    }
    result_.k_limit = std::min(0.7, 1 - 1 / std::log10(static_cast<double>(draws_)));
  }

  /// `block_from(first)` gives [chain, draw, event] for one or more events from number `first` on.
  /// It may run past the last event.
  void add(const Observed& observed, const std::function<Array(std::int64_t)>& block_from) {
    constexpr std::int64_t events_per_read = 64;
    const std::int64_t events = observed.shape.elements();
    std::vector<double> elpds, shapes, series(draws_);
    std::optional<Device> device;
    while (std::ssize(elpds) < events) {
      const Array block = block_from(std::ssize(elpds));
      device = block.device();
      const std::int64_t end = std::min(block.shape()[2], events - std::ssize(elpds));
      for (std::int64_t first = 0; first < end; first += events_per_read) {
        const std::int64_t width = std::min(events_per_read, end - first);
        const std::vector<double> read =
            block[{ellipsis, Slice{first, first + width}}].to_vector<double>(site_);
        for (std::int64_t column = 0; column < width; ++column) {
          for (std::int64_t i = 0; i < draws_; ++i) series[i] = read[i * width + column];
          const auto [elpd, k] = leave_out(series, observed, std::ssize(elpds));
          elpds.push_back(elpd);
          shapes.push_back(k);
        }
      }
    }
    result_.pointwise.add(observed.name, array(std::span(elpds), observed.shape, f64, device));
    result_.pareto_k.add(observed.name, array(std::span(shapes), observed.shape, f64, device));
    elpds_.insert(elpds_.end(), elpds.begin(), elpds.end());
  }

  Loo finish() {
    if (elpds_.empty()) throw ValueError("loo: the observations hold no data.", site_);
    result_.standard_error = checking::error_of_sum(elpds_);
    if (result_.unreliable > 0) {
      result_.warnings.push_back(
          message("Pareto k exceeds ", text::fixed(result_.k_limit, 2), " for ", result_.unreliable,
                  " of ", elpds_.size(), " observations, and is ", text::fixed(worst_k_, 2),
                  " for ", worst_, ". Their elpd is unreliable, and probably too high. ",
                  worst_k_ <= 0.7 ? "Take more draws."
                                  : "Refit without each of them, or use a model in which no single "
                                    "observation has so much influence."));
    }
    if (elpds_.size() == 1) {
      result_.warnings.emplace_back(
          "There is only one observation, so the standard error means nothing. An event, such as a "
          "vector from multivariate_normal, is left out as a whole.");
    }
    return result_;
  }

 private:
  /// Weighting each draw by the inverse of an event's likelihood removes that event from the
  /// posterior. Returns the event's elpd and Pareto k, and adds them to the totals.
  std::pair<double, double> leave_out(const std::vector<double>& series, const Observed& observed,
                                      std::int64_t element) {
    if (!std::ranges::all_of(series, [](double x) { return std::isfinite(x); })) {
      throw ValueError(message("loo: the log-likelihood of ", observed.label(element), " is not ",
                               "finite for some draws. The draws must come from the posterior of ",
                               "this model and these data."),
                       site_);
    }
    std::vector<double> log_weights(series.size());
    std::ranges::transform(series, log_weights.begin(), std::negate());
    const double k = checking::pareto_smooth(log_weights, efficiency_);
    const double log_mean_weight = checking::log_mean_exp(log_weights);
    std::ranges::transform(log_weights, series, log_weights.begin(), std::plus());
    const double elpd = checking::log_mean_exp(log_weights) - log_mean_weight;

    result_.elpd += elpd;
    result_.p_loo += checking::log_mean_exp(series) - elpd;
    if (k > result_.k_limit) ++result_.unreliable;
    if (k > worst_k_) {
      worst_k_ = k;
      worst_ = observed.label(element);
    }
    return {elpd, k};
  }

  std::int64_t draws_;
  double efficiency_;
  Site site_;
  Loo result_;
  std::vector<double> elpds_;
  double worst_k_ = 0;
  std::string worst_;
};

/// How many events' log-likelihoods take up half of the memory that is free, or at most 1 GiB.
std::int64_t events_per_block(const Values& draws, const Shape& leading, const JitOptions& limits) {
  const MemoryStats memory = draws.begin()->array.device().value_or(default_device()).memory();
  const std::size_t room = memory.budget - std::min(memory.in_use, memory.budget);
  const std::size_t bytes = std::min<std::size_t>({room / 2, limits.memory_limit / 2, GiB});
  return std::max<std::int64_t>(
      1, static_cast<std::int64_t>(bytes / sizeof(double)) / leading.elements());
}

}  // namespace

Values log_likelihood(const ModelFunction& model, const Values& draws, const JitOptions& options,
                      Site site) {
  checking::leading_shape(draws, "log_likelihood", site);
  const auto of_draw = [&](const Values& draw) {
    return pointwise_at(model, draw, "log_likelihood", site);
  };
  return jit(vmap(vmap(of_draw)), options, site)(draws);
}

Loo loo(const ModelFunction& model, const Values& draws, const LooOptions& options, Site site) {
  const Shape leading = checking::leading_shape(draws, "loo", site);
  LooBuilder builder(leading, options, site);

  // Planning traces the model and runs nothing.
  std::vector<Observed> selected;
  const auto survey = [&](const Values& values) {
    const Values first = tree_map([](const Array& x) { return x[{0, 0}]; }, values);
    selected = select_observed(pointwise_at(model, first, "loo", site), 0, options, site);
    return Array(0.0);
  };
  (void)jit(survey, {}, site).plan(draws);

  for (const Observed& observed : selected) {
    const std::int64_t events = observed.shape.elements();
    const std::int64_t width = std::min(events, events_per_block(draws, leading, options.jit));
    const auto block = [&](const Values& values, const Array& first) {
      const auto of_draw = [&](const Values& draw) {
        const Array every =
            reshape(pointwise_at(model, draw, "loo", site)[observed.name], {events});
        if (width == events) return Array(every);
        return take(every, first + arange(width), 0, {.out_of_range = OutOfRange::clamp});
      };
      return vmap(vmap(of_draw))(values);
    };
    const auto program = jit(block, options.jit, site);
    builder.add(observed, [&](std::int64_t first) { return program(draws, Array(first)); });
  }
  return builder.finish();
}

Loo loo(const Values& log_likelihoods, const LooOptions& options, Site site) {
  const Shape leading = checking::leading_shape(log_likelihoods, "loo", site);
  LooBuilder builder(leading, options, site);
  for (const Observed& observed : select_observed(log_likelihoods, 2, options, site)) {
    builder.add(observed, [&](std::int64_t /*first*/) {
      return reshape(log_likelihoods[observed.name],
                     {leading[0], leading[1], observed.shape.elements()});
    });
  }
  return builder.finish();
}

std::ostream& operator<<(std::ostream& out, const Loo& result) {
  out << "elpd " << text::fixed(result.elpd, 1) << " +- " << text::fixed(result.standard_error, 1)
      << ", p_loo " << text::fixed(result.p_loo, 1) << '\n';
  for (const std::string& warning : result.warnings) out << "Warning: " << warning << '\n';
  return out;
}

}  // namespace weir::stats

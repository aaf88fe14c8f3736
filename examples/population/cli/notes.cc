#include "population/cli/notes.h"

#include <algorithm>
#include <cstddef>
#include <limits>

#include "population/model/likelihood.h"
#include "population/model/ranks.h"
#include "population/words.h"
#include "weir/weir.h"

namespace population {

namespace w = weir;

std::string why_not_finite(const Model& model, const Point& point, const Loaded& loaded) {
  const auto have_weight = w::jit([&](const Array& at, const Catalogue& data) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const auto weighs = [&](const Samples& samples) {
      return log_weights(model, at, samples, data.grid) != -infinity;
    };
    const Array by_event = logsumexp_by_event(where(weighs(data.events), 0.0, -infinity), data);
    const Array own =
        update(w::zeros({event_count(data)}, w::boolean),
               w::Slice{ranks().rank(), w::none, ranks().size()}, by_event > -infinity);
    return std::pair(ranks().sum(any(weighs(data.injections))), ranks().sum(own));
  });
  const auto [any_injection, each_event] = have_weight(w::array(point), loaded.catalogue);
  if (!any_injection.item<bool>()) return "no found injection lies within this population";
  const auto events = each_event.to_vector<bool>();
  const auto excluded = std::count(events.begin(), events.end(), false);
  if (excluded == 0) return "the population's density is negative, overflows or is undefined";
  return join("this population gives no weight to any sample of ", excluded, " of the ",
              events.size(), " events, the first in ",
              loaded.event_names[std::find(events.begin(), events.end(), false) - events.begin()]);
}

std::optional<std::string> cutoff_of(const Model& model) {
  const auto found = std::ranges::find(model.parameters, Domain::cutoff, &Parameter::domain);
  return found == model.parameters.end() ? std::nullopt : std::optional(found->name);
}

std::vector<std::string> caveats(const Model& model, double variance) {
  const Options& options = model.options;
  std::vector<std::string> notes;
  if (const auto cutoff = cutoff_of(model); cutoff && options.edge > 0) {
    notes.push_back(join("The step at ", *cutoff, " is rounded off (--edge ", options.edge,
                         "), which is a slightly different model from one with a sharp cutoff."));
  }
  if (options.maximum_variance) {
    notes.push_back(join("The likelihood is cut off where its variance passes ",
                         *options.maximum_variance, " (--maximum-variance), which excludes ",
                         "populations that these samples cannot judge."));
  }
  if (variance > options.maximum_variance.value_or(variance)) {
    notes.push_back(join("The variance here is ", variance,
                         ", which is in the excluded region, so the ",
                         "cut and not the data decides this result."));
  }
  if (variance > 1) {
    notes.emplace_back("The variance is above 1: there are too few samples or injections here.");
  }
  return notes;
}

}  // namespace population

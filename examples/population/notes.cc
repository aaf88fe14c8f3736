#include "notes.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <sstream>

#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

}  // namespace

std::optional<std::string> outside_prior(const Point& point) {
  for (std::size_t i = 0; i < parameter_count; ++i) {
    if (point[i] >= prior_low[i] && point[i] <= prior_high[i]) continue;
    return join(names[i], " = ", point[i], " is outside the prior, which runs from ", prior_low[i],
                " to ", prior_high[i]);
  }
  return std::nullopt;
}

std::string why_not_finite(const Point& point, const Catalogue& catalogue, const Options& options) {
  const double alpha = point[0], beta = point[1];
  if (alpha == 1) return "the power law's normalisation is 0 / 0 at alpha = 1 exactly";
  if (beta == -1 && options.q_norm == QNorm::grid) {
    return "the grid's normalisation of q is 0 / 0 at beta = -1 exactly";
  }
  const auto has_weight = w::jit([&](const Array& at, const Samples& samples, const Grid& grid) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return any(log_weights(at, samples, grid, options) > -infinity, -1);
  });
  const Array at = w::array(std::span(point));
  if (!has_weight(at, catalogue.injections, catalogue.grid).item<bool>()) {
    return "no found injection lies within this population";
  }
  const auto events = has_weight(at, catalogue.events, catalogue.grid).to_vector<bool>();
  const auto excluded = std::count(events.begin(), events.end(), false);
  if (excluded == 0) return "the population's density overflows or is undefined";
  return join("this population gives no weight to any sample of ", excluded, " of the ",
              events.size(), " events, the first in row ",
              std::find(events.begin(), events.end(), false) - events.begin());
}

std::vector<std::string> caveats(const Options& options, double variance) {
  std::vector<std::string> notes;
  if (options.edge > 0) {
    notes.push_back(join("The step at mmax is rounded off (--edge ", options.edge,
                         "), which is a slightly different model from Power-Law + Peak."));
  }
  if (variance > 1) {
    notes.emplace_back("The variance is above 1: there are too few samples or injections here.");
  }
  return notes;
}

}  // namespace population

// The No-U-Turn sampler. Warm-up and sampling are one compiled program, which the host starts once
// for each block of iterations.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/detail/tree_layout.h"
#include "weir/jit.h"
#include "weir/stats/diagnostics.h"
#include "weir/stats/draws.h"
#include "weir/stats/model.h"
#include "weir/tree.h"

namespace weir::stats {

/// The form of the mass matrix that warm-up learns.
enum class Mass : std::uint8_t {
  diagonal,   ///< A scale for each parameter.
  dense,      ///< Any correlations too, at n^2 operations for each step.
  low_rank,   ///< The scales, and a correction in up to 32 directions.
  automatic,  ///< Dense for up to 64 parameters, of low rank up to 1024, and then diagonal.
};

/// How far a run has come, in each chain.
struct Progress {
  std::int64_t iterations = 0;  ///< Completed iterations, including those of warm-up.
  std::int64_t warmup = 0;
  std::int64_t draws = 0;
  std::int64_t steps = 0;        ///< Leapfrog steps so far, in all chains.
  std::int64_t divergences = 0;  ///< Since warm-up, in all chains.
  double seconds = 0;
};

/// Prints one line, without a newline.
std::ostream& operator<<(std::ostream& out, const Progress& progress);

struct NutsOptions {
  std::int64_t chains = 4;
  std::int64_t warmup = 1000;
  std::int64_t draws = 1000;  ///< The number of draws in each chain.
  std::uint64_t seed = 0;

  Mass mass = Mass::automatic;
  double target_acceptance = 0.8;  ///< Higher gives shorter steps, and fewer divergences.
  int max_depth = 10;              ///< A trajectory has fewer than 2^max_depth steps.
  double step_size = 1;            ///< The initial step size, which warm-up then adapts.

  /// How many iterations run before control returns to the host. The draws do not depend on this.
  std::int64_t block = 100;

  /// Called after each block.
  std::function<void(const Progress&)> progress{};

  /// A folder to which each chain's CSV file and the sampler's state are written after each block.
  std::filesystem::path output{};

  /// Continues the run in `output`, if there is one. If this is not set, finding a run there throws
  /// a FileError.
  bool resume = false;

  /// Writes nothing to `output`. When several ranks sample together, all but one must set this.
  bool read_only = false;

  /// For a bare log density, a name for each array of the start. By default "x", or "x_0", "x_1"...
  std::vector<std::string> names{};

  JitOptions jit{};  ///< Limits for the sampler's programs.
};

/// The result of nuts(). X is the type of the start, or Values for a model.
template <class X>
struct Fit {
  X draws;        ///< Like the start, with the leading axes [chain, draw].
  Values values;  ///< The same arrays, by name.
  Transitions transitions;

  Array step_size;  ///< [chain], as adapted.
  /// Over the unconstrained parameters: [chain, n, n] for Mass::dense, and otherwise its diagonal.
  Array inverse_mass;
  int max_depth = 0;

  /// What went wrong in the run without ending it, such as a prediction that failed for some draws.
  std::vector<std::string> warnings{};

  /// Means, quantiles, diagnostics and warnings, which start with those of the run.
  [[nodiscard]] Summary summary() const {
    Summary found = summarise(values, transitions, {max_depth});
    found.warnings.insert(found.warnings.begin(), warnings.begin(), warnings.end());
    return found;
  }
};

/// A start for each chain: `PerChain{starts}`.
template <class X>
struct PerChain {
  std::vector<X> starts;
};
template <class X>
PerChain(std::vector<X>) -> PerChain<X>;

namespace detail {
using FlatDensity = std::function<Array(std::vector<Array>)>;
Fit<Values> nuts(const FlatDensity& log_density, const PerChain<std::vector<Array>>& starts,
                 const weir::detail::TreeLayout& layout, const NutsOptions& options, Site site);
}  // namespace detail

/// Samples a model. A parameter that is given no start begins at a random point whose unconstrained
/// coordinates are in [-2, 2]. To stop a run, use CancelWhen.
[[nodiscard]] Fit<Values> nuts(const ModelFunction& model, const NutsOptions& options = {},
                               Site site = Site::here());
[[nodiscard]] Fit<Values> nuts(const ModelFunction& model, const Values& start,
                               const NutsOptions& options = {}, Site site = Site::here());
[[nodiscard]] Fit<Values> nuts(const ModelFunction& model, const PerChain<Values>& starts,
                               const NutsOptions& options = {}, Site site = Site::here());

/// Samples a log density, which need not be normalised, of an array or a struct of them. If the log
/// density or its gradient is not finite at a start, nearby points are tried.
template <class F, class X>
  requires std::invocable<const F&, X>
[[nodiscard]] Fit<X> nuts(const F& log_density, const PerChain<X>& starts,
                          const NutsOptions& options = {}, Site site = Site::here()) {
  if (starts.starts.empty()) throw ValueError("nuts: there is no start.", site);
  const X& like = starts.starts.front();
  const auto flat = [&](std::vector<Array> leaves) {
    return Array(log_density(weir::detail::rebuild(like, std::move(leaves))));
  };
  PerChain<std::vector<Array>> leaves;
  leaves.starts.reserve(starts.starts.size());
  for (const X& start : starts.starts) {
    leaves.starts.push_back(weir::detail::flatten_like(
        start, like, {"nuts", "a chain's start", "the first chain's", site}));
  }
  Fit<Values> fit = detail::nuts(flat, leaves, weir::detail::TreeLayout(like), options, site);
  return {weir::detail::rebuild(like, tree_leaves(fit.values)),
          fit.values,
          fit.transitions,
          fit.step_size,
          fit.inverse_mass,
          fit.max_depth,
          fit.warnings};
}

template <class F, class X>
  requires(!weir::detail::is_a<X, PerChain> && std::invocable<const F&, X>)
[[nodiscard]] Fit<X> nuts(const F& log_density, const X& start, const NutsOptions& options = {},
                          Site site = Site::here()) {
  static_assert(!Number<X>, "The start is an array, not a C++ number. Write weir::Array(x).");
  return nuts(log_density, PerChain<X>{{start}}, options, site);
}

}  // namespace weir::stats

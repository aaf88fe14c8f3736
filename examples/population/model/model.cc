#include "population/model/model.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "population/words.h"
#include "weir/weir.h"

namespace population {
namespace {

/// Names become the headings of CSV columns, and the keys of model files.
bool is_identifier(std::string_view name) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

}  // namespace

Model::Model(Part mass_part, Part redshift_part, Part spin_part)
    : mass(std::move(mass_part)), redshift(std::move(redshift_part)), spin(std::move(spin_part)) {
  if (mass.role != Role::mass || redshift.role != Role::redshift || spin.role != Role::spin) {
    throw InputError("a model takes a part for the masses, the redshift and the spins, in order");
  }
  // A posterior's draws have these quantities besides the parameters.
  std::set<std::string> taken = {"likelihood", "n_eff", "rate", "rate_z02", "variance"};
  for (const Part* part : {&mass, &redshift, &spin}) {
    for (const Parameter& parameter : part->parameters) {
      if (!is_identifier(parameter.name) || !taken.insert(parameter.name).second) {
        throw InputError(join("the part ", part->name, " cannot have a parameter called '",
                              excerpt(parameter.name), "': that name ",
                              is_identifier(parameter.name)
                                  ? "is reserved, or an earlier part has it"
                                  : "does not consist of letters, digits and underscores"));
      }
      parameters.push_back(parameter);
    }
  }
}

std::vector<std::string> Model::names() const {
  std::vector<std::string> all(size());
  std::ranges::transform(parameters, all.begin(), &Parameter::name);
  return all;
}

std::size_t Model::position_of(std::string_view name) const {
  return std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
}

std::string Model::text() const { return join(mass.name, ", ", redshift.name, ", ", spin.name); }

std::vector<std::string> Model::settings() const {
  std::vector<std::string> all = {
      "the parts " + text(),
      join("masses from ", range.lowest_mass, " to ", range.highest_mass),
      join("redshifts up to ", range.highest_redshift),
      join("--edge ", options.edge),
      options.q_norm == QNorm::grid ? "--q-norm grid" : "--q-norm integral",
      options.maximum_variance ? join("--maximum-variance ", *options.maximum_variance)
                               : "no --maximum-variance"};
  for (const Parameter& one : parameters) all.push_back(one.name + " " + one.prior.text());
  return all;
}

Point Model::start() const {
  Point point(size());
  std::ranges::transform(parameters, point.begin(), [](const Parameter& parameter) {
    const Prior& prior = parameter.prior;
    const double given = parameter.start.value_or(prior.low);
    if (prior.is_fixed()) return prior.low;
    const bool is_plausible =
        prior.shape != Prior::Shape::normal || std::abs(given - prior.mean) < 2 * prior.sd;
    if (given > prior.low && given < prior.high && is_plausible) return given;
    // Avoid the exact middle, which for round bounds is often a special value of a formula.
    return prior.distribution().quantile(0.5137).item<double>();
  });
  return point;
}

Point Model::typical() const {
  Point point = start();
  for (std::size_t i = 0; i < size(); ++i) {
    const Prior& prior = parameters[i].prior;
    const double given = parameters[i].typical.value_or(point[i]);
    if (given >= prior.low && given <= prior.high) point[i] = given;
  }
  return point;
}

Parameters Model::by_name(const Array& values) const {
  if (values.ndim() != 1 || values.size() != std::ssize(parameters)) {
    throw InputError(join("the model has the ", size(), " parameters ", listing(names()),
                          ", but their values have the shape ", values.shape()));
  }
  Parameters named;
  for (std::size_t i = 0; i < size(); ++i) named.add(parameters[i].name, values[i]);
  return named;
}

std::pair<double, double> bounds_of(Domain domain, const Range& range) {
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  switch (domain) {
    case Domain::real: break;
    case Domain::positive:
    case Domain::mass_width: return {0, unbounded};
    case Domain::fraction: return {0, 1};
    case Domain::correlation: return {-1, 1};
    case Domain::mass:
    case Domain::cutoff: return {range.lowest_mass, range.highest_mass};
  }
  return {-unbounded, unbounded};
}

std::optional<std::string> fault_in_prior(const Model& model, std::size_t position) {
  const Parameter& parameter = model.parameters[position];
  const Prior& prior = parameter.prior;
  const Domain domain = parameter.domain;
  const auto fault = [&](const auto&... parts) { return join(parameter.name, parts...); };
  const auto [least, greatest] = bounds_of(domain, model.range);
  const bool follows_range = domain == Domain::mass || domain == Domain::cutoff;
  const char* const remedy = follows_range ? " (see mass_range in a model file)" : "";
  if (!std::isfinite(prior.high - prior.low)) return fault(" needs a prior of finite width");
  if (prior.shape == Prior::Shape::normal && prior.low > prior.high) {
    return fault(" has a normal prior about ", prior.mean, " that leaves it no allowed value");
  }
  if (prior.low > prior.high) {
    return fault(" has its low bound, ", prior.low, ", above its high one, ", prior.high);
  }
  if (prior.low < least) {
    return fault(" reaches ", prior.low, ", but the model needs ", least, " or more", remedy);
  }
  if (prior.high > greatest) {
    return fault(" reaches ", prior.high, ", but the model needs ", greatest, " or less", remedy);
  }
  if (!follows_range && domain != Domain::fraction &&
      (prior.high == least || prior.low == greatest)) {
    return fault(" cannot be fixed at ", prior.low, ": use a value near it");
  }
  if (prior.shape == Prior::Shape::log_uniform && prior.low <= 0) {
    return fault(" reaches ", prior.low, ", but a log-uniform prior must stay above 0");
  }
  if (const std::size_t i = model.position_of("mmin");
      domain == Domain::cutoff && i < model.size() && model.parameters[i].prior.high >= prior.low) {
    return join(
        "mmin may reach ", model.parameters[i].prior.high, ", but must stay under ", parameter.name,
        ", which may fall to ", prior.low,
        prior.shape == Prior::Shape::normal ? R"(. Give its normal prior a "low" bound)" : "");
  }
  return std::nullopt;
}

std::optional<std::string> outside_prior(const Model& model, const Point& point) {
  for (std::size_t i = 0; i < model.size(); ++i) {
    const Prior& prior = model.parameters[i].prior;
    if (point[i] >= prior.low && point[i] <= prior.high) continue;
    const std::string value = join(model.parameters[i].name, " = ", point[i]);
    if (prior.is_fixed()) return join(value, ", but is fixed at ", prior.low);
    return join(value, " is outside the prior, which runs from ", prior.low, " to ", prior.high);
  }
  return std::nullopt;
}

}  // namespace population

#include "population/settings/model_file.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "population/parts/parts.h"
#include "population/settings/settings_file.h"

namespace population {
namespace {

constexpr int model_file_version = 1;

/// Refuses a key of `object` that is not among `known`. `keys` lead to the object.
void require_known_keys(const SettingsFile& file, SettingsFile::Keys keys,
                        const nlohmann::json& object, const std::vector<std::string>& known,
                        std::string_view kind) {
  for (const auto& entry : object.items()) {
    if (std::ranges::count(known, entry.key()) > 0) continue;
    keys.push_back(entry.key());
    file.fail(file.line_of(keys), "'", excerpt(entry.key()), "' is not a ", kind, ". They are ",
              listing(known, known.size()));
  }
}

bool is_pair_of_numbers(const nlohmann::json& value) {
  return value.is_array() && value.size() == 2 && value[0].is_number() && value[1].is_number();
}

Prior within(Prior prior, std::pair<double, double> domain) {
  prior.low = std::max(prior.low, domain.first);
  prior.high = std::min(prior.high, domain.second);
  return prior;
}

/// The prior that `value` describes, if it has one of the documented forms. A normal prior stays
/// within `domain` unless it gives its own bounds.
std::optional<Prior> prior_of(nlohmann::json value, std::pair<double, double> domain) {
  if (value.is_number()) return fixed(value.get<double>());
  if (is_pair_of_numbers(value)) return uniform(value[0].get<double>(), value[1].get<double>());
  if (!value.is_object()) return std::nullopt;
  const nlohmann::json shape = value.value("distribution", nlohmann::json("uniform"));
  value.erase("distribution");
  const auto take = [&](const char* key, double otherwise = std::nan("")) {
    if (!value.contains(key) || !value[key].is_number()) return otherwise;
    const auto number = value[key].get<double>();
    value.erase(key);
    return number;
  };
  Prior prior{std::nan(""), std::nan("")};
  if (shape == "normal") {
    const double mean = take("mean"), sd = take("sd");
    if (std::isnan(mean) || std::isnan(sd) || sd <= 0) return std::nullopt;
    prior = within(normal(mean, sd), domain);
  } else if (shape == "log_uniform") {
    prior.shape = Prior::Shape::log_uniform;
  } else if (shape != "uniform") {
    return std::nullopt;
  }
  prior.low = take("low", prior.low);
  prior.high = take("high", prior.high);
  if (!value.empty() || std::isunordered(prior.low, prior.high)) return std::nullopt;
  return prior;
}

/// Sets the priors that `given` names, and then checks all. `keys` lead to `given`.
void set_priors(Model& model, const SettingsFile& file, const SettingsFile::Keys& keys,
                const nlohmann::json& given) {
  const auto line_of = [&](const std::string& name) {
    SettingsFile::Keys inner = keys;
    inner.push_back(name);
    return file.line_of(inner);
  };
  require_known_keys(file, keys, given, model.names(), "parameter");
  for (Parameter& parameter : model.parameters) {
    const auto domain = bounds_of(parameter.domain, model.range);
    if (parameter.prior.shape == Prior::Shape::normal)
      parameter.prior = within(parameter.prior, domain);
    if (!given.contains(parameter.name)) continue;
    const auto prior = prior_of(given[parameter.name], domain);
    if (!prior) {
      file.fail(
          line_of(parameter.name), parameter.name,
          R"( must be a number, [low, high], {"distribution": "log_uniform", "low": ..., )"
          R"("high": ...} or {"distribution": "normal", "mean": ..., "sd": ...} with sd > 0)");
    }
    parameter.prior = *prior;
  }
  for (std::size_t i = 0; i < model.size(); ++i) {
    if (const auto fault = fault_in_prior(model, i)) {
      // A fault of two parameters starts with the name of the other.
      const std::int64_t own = line_of(model.parameters[i].name);
      file.fail(std::max(own, line_of(fault->substr(0, fault->find(' ')))), *fault);
    }
  }
}

double number_setting(const SettingsFile& file, const std::string& key, double otherwise,
                      double least, double most) {
  const nlohmann::json value = file.json().value(key, nlohmann::json(otherwise));
  if (value.is_number() && value >= least && value <= most) return value.get<double>();
  file.fail(file.line_of({key}), key, " must be a number from ", least, " to ", most);
}

Part chosen_part(const SettingsFile& file, const std::string& key, const Part& otherwise,
                 const std::vector<Part>& parts) {
  const nlohmann::json name = file.json().value(key, nlohmann::json(otherwise.name));
  std::vector<std::string> choices;
  for (const Part& part : parts) {
    if (part.role != otherwise.role) continue;
    if (name == part.name) return part;
    choices.push_back(part.name);
  }
  file.fail(file.line_of({key}), key, " is ", excerpt(name.dump()), ", but must be one of ",
            listing(choices, choices.size()));
}

Range range_in(const SettingsFile& file) {
  Range range;
  if (file.json().contains("mass_range")) {
    const nlohmann::json& ends = file.json()["mass_range"];
    if (!is_pair_of_numbers(ends) || ends[0] < 0.1 || ends[1] > 2000 || ends[0] >= ends[1]) {
      file.fail(file.line_of({"mass_range"}),
                "mass_range must be [lowest, highest], in order, from 0.1 to 2000 solar masses");
    }
    range = {ends[0].get<double>(), ends[1].get<double>()};
  }
  range.highest_redshift =
      number_setting(file, "highest_redshift", range.highest_redshift, 0.01, greatest_redshift);
  return range;
}

}  // namespace

Model read_model(const std::filesystem::path& path, const std::vector<Part>& own_parts) {
  const SettingsFile file(path, 3, R"({"mass": "broken_power_law", "spin": "default"})");
  file.require_version(model_file_version);
  require_known_keys(file, {}, file.json(),
                     {"mass", "redshift", "spin", "priors", "mass_range", "highest_redshift",
                      "knots", "format_version"},
                     "setting of a model");
  const double knots = number_setting(file, "knots", default_knots, fewest_knots, most_knots);
  if (knots != std::floor(knots)) file.fail(file.line_of({"knots"}), "knots must be whole");
  std::vector<Part> parts = usual_parts(static_cast<int>(knots));
  parts.insert(parts.begin(), own_parts.begin(), own_parts.end());

  const Model usual = default_model();
  Model model(chosen_part(file, "mass", usual.mass, parts),
              chosen_part(file, "redshift", usual.redshift, parts),
              chosen_part(file, "spin", usual.spin, parts));
  if (file.json().contains("knots") && model.mass.name != "spline") {
    file.fail(file.line_of({"knots"}), "knots applies only if the mass is \"spline\"");
  }
  model.range = range_in(file);
  const nlohmann::json priors = file.json().value("priors", nlohmann::json::object());
  if (!priors.is_object()) {
    file.fail(file.line_of({"priors"}), R"(priors must be an object, such as {"beta": [0, 4]})");
  }
  set_priors(model, file, {"priors"}, priors);
  return model;
}

Model with_priors(Model model, const std::filesystem::path& path) {
  const SettingsFile file(path, 2, R"({"alpha": [0, 8]})");
  set_priors(model, file, {}, file.json());
  return model;
}

}  // namespace population

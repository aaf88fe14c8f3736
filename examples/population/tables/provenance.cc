#include "population/tables/provenance.h"

#include "population/tables/python_json.h"
#include "population/tables/text_lines.h"

namespace population {

Distribution parse_distribution(std::string_view text) {
  if (parse_real(trim(text))) return {"DeltaFunction"};
  const std::size_t open = std::min(text.find('('), text.size());
  const std::string_view qualified = trim(text.substr(0, open));
  Distribution distribution{std::string(qualified.substr(qualified.rfind('.') + 1))};
  // An argument ends at a comma or a closing bracket that is not inside brackets of its own.
  int depth = 0;
  for (std::size_t start = open + 1, at = start; at < text.size() && depth >= 0; ++at) {
    if (text[at] == '(' || text[at] == '[') ++depth;
    if (text[at] == ')' || text[at] == ']') --depth;
    if (depth > 0 || (depth == 0 && text[at] != ',')) continue;
    const std::string_view argument = text.substr(start, at - start);
    if (const std::size_t equals = argument.find('='); equals != std::string_view::npos) {
      distribution.arguments.emplace(trim(argument.substr(0, equals)),
                                     trim(argument.substr(equals + 1)));
    }
    start = at + 1;
  }
  return distribution;
}

Priors parse_bilby_priors(std::string_view json) {
  nlohmann::json saved;
  try {
    saved = parse_python_json(json, "priors");
  } catch (const InputError&) {
    return {};  // The samples can still be read, and the user is then asked to name their prior.
  }
  if (!saved.is_object()) return {};
  const auto spelling = [](const nlohmann::json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
  Priors priors;
  for (const auto& [parameter, prior] : saved.items()) {
    if (parameter.starts_with("__")) continue;
    if (!prior.contains("__name__")) {  // Early versions save Python's form.
      priors[parameter] = parse_distribution(spelling(prior));
      continue;
    }
    Distribution& distribution = priors[parameter];
    distribution.kind = spelling(prior["__name__"]);
    if (!prior.contains("kwargs")) continue;
    for (const auto& [name, value] : prior["kwargs"].items()) {
      distribution.arguments[name] = spelling(value);
    }
  }
  return priors;
}

}  // namespace population

// What a file of posterior samples says about how they were drawn.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace population {

/// One parameter's prior, as one of Bilby's classes.
struct Distribution {
  std::string kind;  ///< The name of the class, such as PowerLaw.
  std::map<std::string, std::string, std::less<>> arguments{};  ///< As the file spells them.
};

/// By the name of the parameter.
using Priors = std::map<std::string, Distribution, std::less<>>;

enum class Program { unknown, bilby, pesummary };

struct Provenance {
  Program program = Program::unknown;
  Priors priors{};
};

/// Reads Python's form of a prior, such as "bilby.core.prior.PowerLaw(alpha=2, minimum=10)".
Distribution parse_distribution(std::string_view text);

/// Reads the JSON object in which Bilby saves its priors. The result is empty for any other text.
Priors parse_bilby_priors(std::string_view json);

}  // namespace population

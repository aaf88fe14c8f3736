// Ways of evaluating a model that only the library's own algorithms need.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "weir/stats/model.h"

namespace weir::stats {

/// A call of Model::parameter().
struct ParameterDeclaration {
  const std::string& name;
  const Distribution& prior;
  const Support& support;
  const Shape& shape;
  bool truncated;  ///< Whether the model gave a support, which may differ from the prior's.
  Site site;
};

/// Functions that take over a model's declarations. Exactly one of the first two must be set.
struct ModelHandlers {
  /// Gives a parameter's unconstrained numbers.
  std::function<Array(const ParameterDeclaration&)> free{};

  /// Gives a parameter's value. The parameter then adds no term to the density.
  std::function<Array(const ParameterDeclaration&)> value{};

  /// Receives each observation, which then adds no term to the density.
  std::function<void(const std::string& name, const Distribution&, const Operand& data)> observe{};
};

/// What one call of a model declared, as in Posterior::terms() and Posterior::values().
struct ModelResults {
  Values terms, values;
};

struct ModelPasses {
  /// Calls the model under these handlers. Generators do not run.
  static ModelResults handled(const ModelFunction& model, const ModelHandlers& handlers);

  /// The first `count` of posterior.values(). The model is stopped once it has declared them, so
  /// that a check on a later line cannot fail.
  static Values leading_values(const Posterior& posterior, const Array& free, const Array& key,
                               std::size_t count, Site site);

  /// posterior.log_density(), but with every density computed from the parameters' rounded values.
  static Array log_density_of_rounded_values(const Posterior& posterior, const Array& free,
                                             Site site);
};

}  // namespace weir::stats

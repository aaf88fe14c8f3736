#include "stats/checking/replay.h"

#include <string>

#include "stats/message.h"
#include "stats/sampling/model_passes.h"
#include "weir/weir.h"

namespace weir::stats::checking {

Shape leading_shape(const Values& draws, const char* operation, Site site) {
  Shape leading;
  for (const auto& [name, values] : draws) {
    const Shape& shape = values.shape();
    if (shape.rank() < 2) {
      throw ShapeError(message(operation, ": \"", name, "\" has the shape ", shape,
                               ", not [chain, draw, ...]. For one chain, add an axis with ",
                               "expand_dims(x, 0)."),
                       site);
    }
    const Shape own{shape[0], shape[1]};
    if (!leading.empty() && own != leading) {
      throw ShapeError(
          message(operation, ": [chain, draw] is ", leading, " for \"", draws.begin()->name,
                  "\", but ", own, " for \"", name, "\". They must come from one run."),
          site);
    }
    leading = own;
  }
  if (leading.empty() || leading.elements() == 0) {
    throw ValueError(message(operation, ": there are no draws."), site);
  }
  return leading;
}

Values map_observations(const ModelFunction& model, const Values& draw, const OfObservation& f,
                        const char* operation, Site site) {
  const auto value = [&](const ParameterDeclaration& parameter) {
    if (!draw.contains(parameter.name)) {
      throw ValueError(message(operation, ": the draws lack the parameter \"", parameter.name,
                               "\". They must come from this model."),
                       site);
    }
    const Array& drawn = draw[parameter.name];
    if (drawn.shape() != parameter.shape) {
      throw ShapeError(
          message(operation, ": \"", parameter.name, "\" has the shape ", parameter.shape,
                  " in the model, but ", drawn.shape(), " in each draw."),
          site);
    }
    return astype({drawn, site}, f64);
  };
  Values results;
  const auto observe = [&](const std::string& name, const Distribution& distribution,
                           const Operand& data) {
    results.add(name, f(distribution, data), data.site());
  };
  ModelPasses::handled(model, {.value = value, .observe = observe});
  if (results.size() == 0) {
    throw ValueError(message(operation, ": the model has no observation. Declare the data with ",
                             "observe(), since a factor is not an observation."),
                     site);
  }
  return results;
}

}  // namespace weir::stats::checking

#include "solvers/ode/model.h"

#include <algorithm>

#include "ops/trace/compose.h"
#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

/// A traced program whose captures are among the equation's parameters, after its window.
class SharedProgram {
 public:
  /// Adds the captures that are not yet there, so that each has one derivative.
  SharedProgram(const ops::Function& function, std::size_t window_size, Leaves& captures)
      : program_(function.program) {
    for (std::size_t k = 0; k < window_size; ++k) positions_.push_back(k);
    for (const Array& capture : function.captures) {
      const auto is_same = [&](const Array& other) { return core::is_same_array(other, capture); };
      const auto position =
          static_cast<std::size_t>(std::ranges::find_if(captures, is_same) - captures.begin());
      if (position == captures.size()) captures.push_back(capture);
      positions_.push_back(window_size + position);
    }
  }

  Leaves operator()(Leaves arguments, const Leaves& parameters) const {
    for (const std::size_t position : positions_) arguments.push_back(parameters[position]);
    return ops::call_program(*program_, arguments);
  }

 private:
  std::shared_ptr<const core::Program> program_;
  std::vector<std::size_t> positions_;
};

void check_system(const detail::FlatOde& system, const OdeOptions& options) {
  if (!system.rate) core::fail<ValueError>("the system has no rate.");
  if (options.method == OdeMethod::rk4)
    core::fail<ValueError>("rk4 takes equal steps, so it works only in odeint.");
  if (options.method != OdeMethod::stiff && (system.mass || system.preconditioner))
    core::fail<ValueError>("a mass matrix or a preconditioner needs {.method = OdeMethod::stiff}.");
  if (system.at_break && !system.breaks.has_value())
    core::fail<ValueError>("the system has a function at_break, but no breaks.");
  for (const detail::FlatOde::Event& event : system.events) {
    if (!event.condition) core::fail<ValueError>("an event has no condition.");
  }
}

}  // namespace

Leaves in_f64(const Leaves& x) {
  return tree_map([](const Array& leaf) { return ops::strong(leaf, f64); }, x);
}

StateTypes::StateTypes(const Leaves& y0) : given_(ops::types_of(y0)), real_(y0) {
  for (const Array& leaf : y0) {
    if (!is_inexact(leaf.dtype()))
      core::fail<TypeError>("the state holds ", type_of(leaf),
                            ". Convert it to a float with astype.");
  }
  parts_ = ops::types_of(parts(y0));
}

Leaves StateTypes::parts(const Leaves& y) const { return real_.split(tree_map(ops::widened, y)); }

Leaves StateTypes::result(const Leaves& parts) const {
  Leaves y = real_.joined(parts);
  for (std::size_t k = 0; k < y.size(); ++k) y[k] = cast(y[k], given_[k].dtype);
  return y;
}

FlatFunction StateTypes::traced(const FlatFunction& f, const Array& last, const char* what,
                                ops::Pending more) const {
  const auto checked = [&](const Leaves& arguments) {
    const Leaves given = real_.joined(arguments), y = slice(given, 0, given_.size());
    Leaves results = as_users_code(f)(given);
    if (what == nullptr) return results;
    for (std::size_t k = 0; k < std::min(results.size(), y.size()); ++k) {
      if (ops::is_weak(results[k]))
        results[k] = ops::broadcast(cast(results[k], y[k].dtype()), y[k].shape());
    }
    return real_.split(ops::matching(std::move(results), y, what));
  };
  std::vector<core::Type> types = parts_;
  if (last.has_value()) types.push_back(type_of(last));
  return
      [types, function = traced_on_leaves(checked, ops::specs_of(types), more)](Leaves arguments) {
        for (std::size_t k = 0; k < types.size(); ++k)
          arguments[k] = cast(arguments[k], types[k].dtype);
        return function(arguments);
      };
}

Model::Model(const detail::FlatOde& system, const StateTypes& state, const Array& time,
             const OdeOptions& options) {
  check_system(system, options);
  const bool is_stiff = options.method == OdeMethod::stiff && !state.types().empty();
  const auto is_f32 = [](const core::Type& type) { return type.dtype == f32; };
  equation.options = options;
  equation.precision =
      time.dtype() == f32 || std::ranges::any_of(state.types(), is_f32) ? f32 : f64;
  // The stiff method differentiates the rate itself.
  rate_ = state.traced(system.rate, time, "rate", {.forward = is_stiff ? 1 : 0});
  if (system.at_break)
    at_break = state.traced(system.at_break, literal(0, i64), "state after a break");
  for (const detail::FlatOde::Event& event : system.events) {
    events.push_back(
        {state.traced(event.condition, time, nullptr),
         event.jump ? state.traced(event.jump, time, "state after an event") : FlatFunction(),
         event.direction});
  }

  Leaves y;
  for (const core::Type& type : state.types()) y.push_back(ops::constant(0, {f64, type.shape}));
  FlatFunction mass;
  if (system.mass) {
    mass = [flat = state.traced(system.mass, {}, "product with the mass")](const Leaves& v) {
      return in_f64(flat(v));
    };
  }
  if (is_stiff) stiff_.emplace(mass, system.preconditioner, y, options, equation.precision);
  trace_equation(y, mass, system.breaks.has_value() ? 2 : 0);
}

/// Each program takes one or two states, up to two numbers, and the window.
void Model::trace_equation(const Leaves& y, const FlatFunction& mass, std::size_t window_size) {
  const std::size_t n = y.size();
  const auto shared = [&](const Leaves& like, const auto& f) {
    const auto flat = [&](const Leaves& x) { return f(rate_in(slice(x, like.size())), x); };
    return SharedProgram(ops::trace_for_caller(flat, joined(like, Window(window_size, literal(0)))),
                         window_size, captures);
  };
  const auto field = [&](const auto& f) -> Equation::Field {
    const auto flat = [&](const Rate& rate, const Leaves& x) {
      return f(rate, slice(x, 0, n), x[n]);
    };
    return [program = shared(joined(y, {literal(0)}), flat)](const Leaves& x, const Array& t,
                                                             const Leaves& p) {
      return program(joined(x, {t}), p);
    };
  };
  const auto of_two_states = [&](const auto& f) {
    const auto flat = [&](const Rate& rate, const Leaves& x) {
      return detail::flatten(f(rate, slice(x, 0, n), slice(x, n, 2 * n), x[2 * n], x[2 * n + 1]));
    };
    return [program = shared(joined(joined(y, y), {literal(0), literal(0)}), flat)](
               const Leaves& a, const Leaves& b, const Array& t, const Array& h, const Leaves& p) {
      return program(joined(joined(a, b), {t, h}), p);
    };
  };

  equation.velocity = equation.rate =
      field([](const Rate& rate, const auto&... at) { return rate(at...); });
  const auto step = of_two_states([&](const auto&... all) {
    return stiff_ ? stiff_->step(all...) : dormand_prince_step(all...);
  });
  equation.step = [step, blank = Leaves(n)](const auto&... all) {
    return detail::rebuild(Trial{blank, blank, blank, {blank, blank, blank}}, step(all...));
  };
  if (!stiff_) return;
  const Stiff& stiff = *stiff_;
  equation.solve = of_two_states([&](const auto&... all) { return stiff.solve(all...); });
  if (!mass) return;
  equation.velocity = field([&](const auto&... all) { return stiff.velocity(all...); });
  equation.mass =
      shared(y, [&](const Rate& /*rate*/, const Leaves& v) { return mass(slice(v, 0, n)); });
}

Rate Model::rate_in(const Window& window) const {
  return [this, window](const Leaves& y, const Array& t) {
    const Array inside =
        window.empty() ? t : stop_gradient(clip(t, window[0], window[1])) + (t - stop_gradient(t));
    return in_f64(rate_(joined(y, {inside})));
  };
}

Leaves Model::consistent(const Leaves& y, const Array& t, const Window& window) const {
  return stiff_ ? stiff_->made_consistent(rate_in(window), y, t) : y;
}

}  // namespace weir::solvers::ode

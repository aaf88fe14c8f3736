// custom_jvp and custom_vjp. The user's rules are traced at the call, because the variables that
// they capture may be gone when the derivative is taken. A rule is traced with one fewer pending
// derivative, so tracing ends even if the rule calls its own function.
#include "ops/transforms/custom.h"

#include "core/base/caller.h"
#include "ops/primitives/rules.h"
#include "ops/trace/call.h"
#include "ops/transforms/transforms.h"
#include "weir/custom.h"

namespace weir::detail {
namespace {

using core::CustomRules;
using ops::Function;
using ops::joined;
using ops::slice;
using ops::specs_of;
using ops::Subroutine;

/// One tangent or cotangent for each type, with zeros for those that have no value.
Leaves explicit_zeros(const Leaves& given, const std::vector<core::Type>& types) {
  Leaves all(types.size());
  for (std::size_t k = 0; k < all.size(); ++k) all[k] = ops::or_zeros(given[k], types[k]);
  return all;
}

/// Traces a rule, and checks that its results have the types of `expected`. With `may_give_more`,
/// further results may follow those.
Function trace_rule(const FlatFunction& rule, const Leaves& like, const Leaves& expected,
                    const char* what, ops::Pending more, bool may_give_more = false) {
  const core::Caller caller = core::current_caller();
  const auto checked = [&](Leaves arguments) {
    const Leaves results = rule(std::move(arguments));
    const core::CallerScope scope(caller);
    const std::size_t count =
        may_give_more ? std::min(expected.size(), results.size()) : results.size();
    return joined(ops::matching(slice(results, 0, count), expected, what), slice(results, count));
  };
  return ops::trace_function(checked, like, more);
}

/// Records f as a Custom node. rule(x, dx, operands) returns f's results and their tangents.
template <class Rule>
Leaves call_with_rule(const Function& f, const Leaves& x, Leaves operands, const Rule& rule) {
  const Subroutine body(f, operands);
  const std::vector<core::Type> types = ops::types_of(x);
  const std::size_t count = x.size();
  CustomRules rules{
      {}, ops::result_types(f), [=](const Leaves& all) { return body(slice(all, 0, count), all); }};
  rules.forward = [=](const Leaves& all, const Leaves& tangents) {
    const Leaves at = slice(all, 0, count);
    Leaves both = rule(at, explicit_zeros(tangents, types), all);
    const Leaves closed_over =
        body.tangents(body.inputs(at, all), body.inputs(Leaves(count), tangents));
    for (std::size_t r = 0; r < closed_over.size(); ++r) {
      Array& tangent = both[closed_over.size() + r];
      tangent = is_inexact(both[r].dtype()) ? ops::plus(tangent, closed_over[r]) : Array();
    }
    return both;
  };
  return ops::call_custom(std::move(rules), operands);
}

/// The linear map from dx to dy whose transpose is `backward`. Its operands are dx, then the
/// residuals, then the operands of the original function.
CustomRules tangent_map(const Subroutine& backward, std::size_t dx_count,
                        std::size_t residual_count, const std::vector<core::Type>& results) {
  const auto inputs = [=](const Leaves& cotangents, const Leaves& all) {
    const std::size_t end = dx_count + residual_count;
    return backward.inputs(joined(cotangents, slice(all, dx_count, end)), slice(all, end));
  };
  CustomRules rules{{}, results, {}};
  rules.backward = [=](const Leaves& all, const Leaves& cotangents) {
    Leaves terms =
        ops::call_program(backward.program(), inputs(explicit_zeros(cotangents, results), all));
    terms.resize(all.size());
    return terms;
  };
  rules.body = [=](const Leaves& all) {
    const Leaves given = inputs(Leaves(results.size()), all);
    const ops::Known known = ops::evaluate_known(backward.program(), given);
    return explicit_zeros(
        ops::transpose(backward.program(), known, slice(all, 0, dx_count), Leaves(given.size())),
        results);
  };
  return rules;
}

}  // namespace

bool is_differentiated() {
  const ops::Trace* trace = ops::Trace::current();
  return trace != nullptr && trace->pending().forward > 0;
}

Leaves custom_jvp(const FlatFunction& f, const FlatFunction& rule, const Leaves& x, Site site) {
  return ops::call_for_leaves({"custom_jvp", site}, [&] {
    const Function function = ops::trace_function(f, x);
    const Leaves y = specs_of(ops::result_types(function));
    Leaves operands = x;
    const Subroutine traced(
        trace_rule(rule, joined(x, x), joined(y, y), "rule's pair", {.forward = -1}), operands);
    return call_with_rule(function, x, operands,
                          [=](const Leaves& at, const Leaves& dx, const Leaves& all) {
                            return traced(joined(at, dx), all);
                          });
  });
}

Leaves custom_vjp(const FlatFunction& f, const FlatFunction& forward, const FlatFunction& backward,
                  const Leaves& x, Site site) {
  return ops::call_for_leaves({"custom_vjp", site}, [&] {
    const Function function = ops::trace_function(f, x);
    const std::vector<core::Type> results = ops::result_types(function);
    const Function first = trace_rule(forward, x, specs_of(results), "forward function's result",
                                      {.forward = -1}, true);
    const Function second =
        trace_rule(backward, specs_of(ops::result_types(first)), x, "backward function's result",
                   {.forward = -1, .transposed = 1});
    Leaves operands = x;
    const Subroutine with_residuals(first, operands);
    const Subroutine pull(second, operands);
    return call_with_rule(
        function, x, operands, [=](const Leaves& at, const Leaves& dx, const Leaves& all) {
          const Leaves made = with_residuals(at, all);
          const Leaves residuals = slice(made, results.size());
          return joined(slice(made, 0, results.size()),
                        ops::call_custom(tangent_map(pull, dx.size(), residuals.size(), results),
                                         joined(joined(dx, residuals), all)));
        });
  });
}

}  // namespace weir::detail

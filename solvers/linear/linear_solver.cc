#include "solvers/linear/linear_solver.h"

#include <algorithm>

#include "weir/reduce.h"

namespace weir::solvers {
namespace {

/// The operands of the node. The captures of the functions follow them.
enum Position : std::uint8_t { of_b, of_start, of_atol, of_captures };

bool has_host_code(const core::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const core::Node& node) {
    const auto* loop = node.as<core::Scan>();
    return loop != nullptr ? has_host_code(loop->body->graph) : node.is<core::Host>();
  });
}

/// A method for symmetric matrices may well converge for another, and reverse mode would then be
/// wrong. So this compares u' A v with v' A u.
Array is_asymmetric(const LinearMap& apply, const Array& x, double tolerance) {
  const Array u = divided(x, largest_magnitude(x)), v = irregular_like(x) - 1.5;
  const Array of_u = apply(u), of_v = apply(v);
  const Array size =
      sqrt(squared_norm(u) * squared_norm(of_v)) + sqrt(squared_norm(v) * squared_norm(of_u));
  return abs(inner_product(u, of_v) - inner_product(of_u, v)) > tolerance * size;
}

}  // namespace

struct LinearSolver::System {
  ops::Subroutine apply;
  std::optional<ops::Subroutine> inverse, inverse_of_transpose;
  core::Type type;
  LinearAlgorithm algorithm;

  /// What differs between the solves with one system.
  struct Kind {
    bool has_start = false, is_derivative = false, is_transposed = false;
  };

  static LinearMap bound(const ops::Subroutine& f, const Leaves& operands) {
    return [f, operands](const Array& x) { return f({x}, operands)[0]; };
  }

  LinearMap matrix(const Leaves& operands, Kind kind) const {
    return kind.is_transposed ? transposed(bound(apply, operands), type) : bound(apply, operands);
  }

  /// Host code cannot be transposed. As a preconditioner it still helps, and does no harm.
  LinearMap inverse_for(const Leaves& operands, Kind kind) const {
    if (!inverse) return {};
    if (kind.is_transposed && inverse_of_transpose) return bound(*inverse_of_transpose, operands);
    const bool transposes = kind.is_transposed && !has_host_code(inverse->program().graph);
    return transposes ? transposed(bound(*inverse, operands), type) : bound(*inverse, operands);
  }

  Array solve_again(const Array& b, Leaves operands, bool is_transposed) const {
    operands[of_b] = ops::or_zeros(b, type);
    operands[of_start] = ops::constant(0, type);
    return solve(operands, {false, true, is_transposed});
  }

  /// A x = b gives A dx = db - dA x.
  Leaves forward(const Leaves& operands, const Leaves& tangents, Kind kind) const {
    const Array x = solve(operands, kind);
    Array b = tangents[of_b];
    const Leaves of_matrix = apply.inputs({}, tangents);
    if (std::ranges::any_of(of_matrix, &Array::has_value)) {
      const auto image = [&](const Leaves& all) { return Leaves{matrix(all, kind)(x)}; };
      const Leaves given = joined(Leaves(of_captures), of_matrix);
      b = ops::plus(b, ops::negated(ops::as_recomputation(
                           [&] { return with_tangents(image, operands, given)[1]; })));
    }
    return {x, solve_again(b, operands, kind.is_transposed)};
  }

  Leaves backward(const Leaves& operands, const Array& cotangent, Kind kind) const {
    const std::optional<double> tolerance = algorithm.symmetric_within;
    const Array x = solve_again(cotangent, operands, !tolerance && !kind.is_transposed);
    if (tolerance) {
      // In a branch, the comparison takes its memory only after x has been found.
      const auto compare = [&](const Array& /*unused*/) {
        return is_asymmetric(matrix(operands, kind), x, *tolerance);
      };
      check(~without_derivatives(
                [&] { return only_if(largest_magnitude(x) > 0, literal(0, boolean), compare); }),
            "the matrix is not symmetric, so reverse mode would give a wrong derivative.");
    }
    return joined({x}, Leaves(operands.size() - 1));
  }

  Array solve(const Leaves& operands, Kind kind) const {
    core::CustomRules rules{{}, {type}, {}};
    rules.keeps_zeros = algorithm.ignores_zeros;
    rules.body = [*this, kind](const Leaves& all) {
      return Leaves{algorithm.solve({matrix(all, kind), inverse_for(all, kind), all[of_b],
                                     kind.has_start ? all[of_start] : Array(), kind.is_derivative,
                                     all[of_atol]})};
    };
    rules.forward = [*this, kind](const Leaves& all, const Leaves& tangents) {
      return forward(all, tangents, kind);
    };
    rules.backward = [*this, kind](const Leaves& all, const Leaves& cotangents) {
      return backward(all, cotangents[0], kind);
    };
    return ops::call_custom(std::move(rules), operands)[0];
  }
};

LinearSolver::LinearSolver(const LinearMaps& maps, const Array& like,
                           const LinearAlgorithm& algorithm, const Array& atol)
    : operands_{{}, {}, stop_gradient(atol)} {
  const Leaves argument = ops::specs_of({type_of(like)});
  const ops::Subroutine apply(ops::trace_for_caller(on_one_leaf(maps.apply), argument), operands_);
  const auto as_constant = [&](const LinearMap& f) -> std::optional<ops::Subroutine> {
    if (!f) return std::nullopt;
    ops::Function function = ops::trace_for_caller(on_one_leaf(f), argument);
    function.captures = held_fixed(function.captures);
    return ops::Subroutine(function, operands_);
  };
  system_ = std::make_shared<const System>(System{apply, as_constant(maps.inverse),
                                                  as_constant(maps.inverse_of_transpose),
                                                  type_of(like), algorithm});
}

Array LinearSolver::operator()(const Array& b, const Array& start) const {
  Leaves operands = operands_;
  operands[of_b] = b;
  operands[of_start] = start.has_value() ? stop_gradient(start) : zeros_of(b);
  return system_->solve(operands, {.has_start = start.has_value()});
}

LinearAlgorithm direct(std::optional<double> rtol, OnFailure on_failure, const char* message) {
  const auto solve = [=](const LinearProblem& problem) {
    Array x = problem.inverse(problem.b);
    if (!rtol) return x;
    const Array scale = largest_magnitude(problem.b);
    const auto size_of = [&](const Array& v) {
      return squared_norm(divided(v, where(scale > 0, scale, 1)));
    };
    const Array passes =
        size_of(problem.b - problem.apply(x)) <= *rtol * *rtol * size_of(problem.b);
    // A NaN or an infinity in the matrix or in b gives NaN, as it does in the iterative methods.
    const Array is_finite = isfinite(scale) & all(isfinite(problem.apply(irregular_like(x))));
    Verdict verdict(on_failure);
    verdict.fail_if(~passes & is_finite, message);
    return where(passes, x, std::nan(""));
  };
  return {solve};
}

}  // namespace weir::solvers

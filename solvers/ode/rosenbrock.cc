// Rodas5P (Steinebach, BIT 63, 2023), a stiffly accurate and L-stable Rosenbrock method for
// M dy/dt = f(y, t). It needs no iteration. With J = df/dy at the start, each stage solves
//
//   (M - gamma h J) k_i = gamma h (f(y + sum a_ij k_j, t + c_i h) + d_i h df/dt) + gamma M sum C_ij
//   k_j
//
// The last stage is the difference between the solutions of orders 5 and 4.
#include <algorithm>
#include <array>

#include "solvers/ode/steps.h"
#include "weir/manipulation.h"
#include "weir/tree.h"

namespace weir::solvers::ode {
namespace {

using Row = std::vector<double>;

/// A state up to this size has its stages written out, as scalar code. A larger one has a loop over
/// them, so that its linear solver is compiled only once.
constexpr std::int64_t most_unrolled_elements = 12;

struct Stage {
  double time, drift;  ///< c_i and d_i
  Row advance{};       ///< a_ij
  Row coupling{};      ///< C_ij
};

struct Tableau {
  std::vector<Stage> stages;
  Row solution;
  std::array<Row, 3> curve;
};

Tableau rodas_tableau() {
  const Row sixth = {-7.502846399306121, 2.561846144803919, -11.627539656261098,
                     -0.18268767659942256, 0.030198172008377946};
  const auto and_ones = [&](std::size_t count) {
    Row row = sixth;
    row.insert(row.end(), count, 1);
    return row;
  };
  return {{{0, rodas_gamma},
           {0.6358126895828704, -0.42387512638858027, {3}, {-14.155112264123755}},
           {0.4095798393397535,
            -0.3384627126235924,
            {2.849394379747939, 0.45842242204463923},
            {-17.97296035885952, -2.859693295451294}},
           {0.9769306725060716,
            1.8046452872882734,
            {-6.954028509809101, 2.489845061869568, -10.358996098473584},
            {147.12150275711716, -1.41221402718213, 71.68940251302358}},
           {0.4288403609558664,
            2.325825639765069,
            {2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641},
            {165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306}},
           {1,
            0,
            sixth,
            {24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125,
             -0.6610691825249471}},
           {1,
            0,
            and_ones(1),
            {30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783,
             -19.097331116725623, -28.087943162872662}},
           {1,
            0,
            and_ones(2),
            {37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047,
             -40.06618937091002, -54.66780262877968, -9.48861652309627}}},
          and_ones(3),
          {Row{25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204,
               0.524948541321073, 1.1241088310450404, 0.4272876194431874, -0.17202221070155493},
           Row{-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796,
               20.176138334709044, 15.98066361424651, -6.789040303419874, -6.710236069923372},
           Row{11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643,
               -52.072871366152654, -59.78993625266729, -0.15582684282751913, 4.883087185713722}}};
}

/// A very stiff component is exact at the end of any step, but need not be in between. This further
/// stage gives the interpolant's error at the middle, from how far it is from solving the equation.
Stage midpoint_defect(const Tableau& tableau) {
  Stage stage{0.5, 0};
  for (std::size_t j = 0; j < tableau.solution.size(); ++j) {
    const double b = tableau.solution[j], c0 = tableau.curve[0][j], c1 = tableau.curve[1][j],
                 c2 = tableau.curve[2][j];
    stage.advance.push_back(b / 2 + (c0 + c1 / 2 + c2 / 4) / 4);
    stage.coupling.push_back(-(b + (c1 + c2) / 4));
  }
  return stage;
}

Leaves sum_of(const Leaves& a, const Leaves& b) { return tree_map(std::plus<>(), a, b); }

struct Stages {
  const LinearlyImplicit& equation;
  const Leaves& y;
  Array t, h;

  Leaves with_drift(const Leaves& force, const Array& weight) const {
    return sum_of(force, combination(Leaves{weight * h}, {equation.drift}));
  }

  std::vector<Leaves> written_out(const std::vector<Stage>& stages, const Leaves& slope) const {
    std::vector<Leaves> k;
    for (Stage stage : stages) {
      Leaves force = k.empty() ? slope
                               : equation.rate(sum_of(y, combination(stage.advance, k)),
                                               t + literal(stage.time) * h);
      if (stage.drift != 0) force = with_drift(force, literal(stage.drift));
      for (double& coupling : stage.coupling) coupling *= rodas_gamma;
      k.push_back(equation.solve(force, combination(stage.coupling, k)));
    }
    return k;
  }

  /// The carry lists the stages from the newest to the oldest, so each step only passes them on.
  std::vector<Leaves> in_a_loop(const std::vector<Stage>& stages) const {
    const auto column = [&](const auto& entry) {
      Leaves entries;
      for (std::size_t i = 0; i < stages.size(); ++i)
        entries.push_back(literal(entry(stages[i], i)));
      return stack(entries);
    };
    struct Columns {
      Array time, drift;
      Leaves advance{}, coupling{};
    } table{column([](const Stage& s, std::size_t) { return s.time; }),
            column([](const Stage& s, std::size_t) { return s.drift; })};
    for (std::size_t age = 1; age < stages.size(); ++age) {
      table.advance.push_back(
          column([&](const Stage& s, std::size_t i) { return i < age ? 0 : s.advance[i - age]; }));
      table.coupling.push_back(column([&](const Stage& s, std::size_t i) {
        return i < age ? 0 : rodas_gamma * s.coupling[i - age];
      }));
    }
    const auto next = [&](std::vector<Leaves> k, const Columns& stage) {
      const Leaves force =
          equation.rate(sum_of(y, combination(stage.advance, k)), t + stage.time * h);
      k.insert(k.begin(),
               equation.solve(with_drift(force, stage.drift), combination(stage.coupling, k)));
      k.pop_back();
      return std::pair(k, none);
    };
    const std::vector<Leaves> k =
        weir::scan(for_caller(next), std::vector(stages.size(), tree_map(zeros_of, y)), table)
            .first;
    return {k.rbegin(), k.rend()};
  }
};

}  // namespace

Trial rodas_step(const LinearlyImplicit& equation, const Leaves& y, const Leaves& slope,
                 const Array& t, const Array& h) {
  Tableau tableau = rodas_tableau();
  const std::size_t last = tableau.stages.size() - 1;
  if (equation.checks_curve) tableau.stages.push_back(midpoint_defect(tableau));
  const Stages stages{equation, y, t, h};
  const auto is_small = [](const Array& leaf) { return leaf.size() <= most_unrolled_elements; };
  const std::vector<Leaves> k = std::ranges::all_of(y, is_small)
                                    ? stages.written_out(tableau.stages, slope)
                                    : stages.in_a_loop(tableau.stages);
  const Leaves end = sum_of(y, combination(tableau.solution, k));
  return {end,
          equation.rate(end, t + h),
          equation.checks_curve ? sum_of(k[last], k.back()) : k[last],
          {combination(tableau.curve[0], k), combination(tableau.curve[1], k),
           combination(tableau.curve[2], k)}};
}

}  // namespace weir::solvers::ode

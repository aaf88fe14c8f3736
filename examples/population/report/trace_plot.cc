// The trace plots: each quantity against the number of the draw, with a line for each chain.
#include <algorithm>
#include <cmath>

#include "population/report/plot_parts.h"
#include "population/report/plots.h"

namespace population {
namespace {

using svg::Axis;
using svg::Key;
using svg::Panel;
using svg::Point;

std::string chain_style(std::size_t chain) { return "chain c" + std::to_string(chain); }

Panel traces(const svg::Box& box, const Axis& y, const Quantity& quantity, const Run& run) {
  Panel panel(box, Axis::linear(0, real(run.draws), 6), y);
  for (std::size_t chain = 0; chain < std::min(run.chains, most_chains); ++chain) {
    std::vector<Point> points;
    for (const std::size_t draw : thinned(run.draws, most_trace_points)) {
      points.push_back({real(draw), quantity.values[chain * run.draws + draw]});
    }
    panel.line(points, chain_style(chain));
  }
  std::vector<Point> rug;
  for (const std::size_t i : marked_draws(run)) rug.push_back({real(i % run.draws), -HUGE_VAL});
  panel.dots(rug, "divergent rug");
  panel.horizontal(quantity.truth, "true-level");
  return panel;
}

}  // namespace

std::string trace_plot(const std::vector<Quantity>& quantities, const Run& run) {
  constexpr double top = 36, pitch = 116, gap = 12, column_width = page_width / 2;
  std::vector<Axis> axes;
  double label_width = 0;
  for (const Quantity& quantity : quantities) {
    const Sorted sorted(quantity.values);
    axes.push_back(axis_with(quantity.truth, sorted.quantile(0), sorted.quantile(1), 3));
    label_width = std::max(label_width, axes.back().label_width());
  }
  const double left = label_width + 38;

  std::string content;
  for (std::size_t i = 0; i < quantities.size(); ++i) {
    const std::size_t row = i / 2, column = i % 2;
    const svg::Box box = {left + real(column) * column_width, top + real(row) * pitch,
                          column_width - left - 20, pitch - gap};
    Panel panel = traces(box, axes[i], quantities[i], run);
    if (i + 2 >= quantities.size()) panel.label_x("draw", 40);
    panel.set_gap(gap + 2);
    panel.label_y(quantities[i].symbol, label_width + 18);
    content += panel.markup();
  }

  std::vector<Key> keys;
  keys.reserve(most_chains + 1);
  for (std::size_t chain = 0; chain < std::min(run.chains, most_chains); ++chain) {
    keys.push_back({Key::Mark::line, chain_style(chain), "chain " + std::to_string(chain + 1)});
  }
  if (any_truth(quantities)) keys.push_back({Key::Mark::line, "true-level", "true value"});
  if (!run.divergent.empty()) keys.push_back({Key::Mark::dot, "divergent", "divergent"});
  content +=
      svg::legend({left, 14}, keys, std::min(116.0, (page_width - left) / real(keys.size())));
  const std::size_t rows = (quantities.size() + 1) / 2;
  return svg::figure(page_width, top + real(rows) * pitch + 36, "Traces", content);
}

}  // namespace population

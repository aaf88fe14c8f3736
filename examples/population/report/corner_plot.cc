// The corner plot: a histogram for each parameter, and contours for each pair.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "population/report/density.h"
#include "population/report/markup.h"
#include "population/report/plot_parts.h"
#include "population/report/plots.h"

namespace population {
namespace {

using svg::Axis;
using svg::Key;
using svg::Panel;
using svg::Point;

std::string axis_title(const Quantity& quantity) {
  return quantity.unit.empty() ? quantity.symbol : quantity.symbol + " [" + quantity.unit + "]";
}

/// One row and column of the corner plot. Its densities cover `low` to `high`, which leaves out
/// the farthest draws, and its axis may reach further.
struct Marginal {
  Marginal(const Quantity& of, int ticks)
      : quantity(of),
        sorted(of.values),
        low(sorted.quantile(0.001)),
        high(sorted.quantile(0.999)),
        axis(axis_with(of.truth, low, high, ticks)) {}

  bool varies() const { return high > low && std::isfinite(high - low); }
  double fraction(double value) const { return (value - low) / (high - low); }
  double value(double fraction) const { return std::lerp(low, high, fraction); }

  const Quantity& quantity;
  Sorted sorted;
  double low, high;
  Axis axis;
};

/// The top of a histogram from `from` to `to`, with a foot at each end.
std::vector<Point> steps(const Marginal& x, const std::vector<double>& counts, double from,
                         double to) {
  std::vector<Point> points = {{from, 0}};
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    const double left = std::max(from, x.value(real(bin) / real(counts.size())));
    const double right = std::min(to, x.value(real(bin + 1) / real(counts.size())));
    if (left < right) points.insert(points.end(), {{left, counts[bin]}, {right, counts[bin]}});
  }
  points.push_back({to, 0});
  return points;
}

Panel histogram(const svg::Box& box, const Marginal& x) {
  const auto bins = static_cast<std::size_t>(1.5 * std::cbrt(real(x.sorted.values().size())));
  std::vector<double> counts(std::clamp<std::size_t>(bins, 8, 30));
  for (const double value : x.sorted.values()) {
    if (!x.varies() || value < x.low || value > x.high) continue;
    const auto bin = static_cast<std::size_t>(x.fraction(value) * real(counts.size()));
    ++counts[std::min(bin, counts.size() - 1)];
  }
  Panel panel(box, x.axis, Axis::without_ticks(0, 1.1 * std::max(1.0, std::ranges::max(counts))));
  if (x.varies()) {
    for (const auto& [tail, style] : {std::pair(0.05, "outer"), std::pair(0.25, "inner")}) {
      const double from = x.sorted.quantile(tail), to = x.sorted.quantile(1 - tail);
      panel.area(std::array{steps(x, counts, from, to)}, style);
    }
    panel.line(steps(x, counts, x.low, x.high), "outline");
  } else {
    panel.vertical(x.low, "median");
  }
  panel.vertical(x.quantity.truth, "truth");
  return panel;
}

/// The median, and one above the other its distances to the ends of the 90% interval.
std::string estimate(const svg::Box& box, const Marginal& x) {
  const double median = x.sorted.quantile(0.5);
  const double above = x.sorted.quantile(0.95) - median, below = median - x.sorted.quantile(0.05);
  const std::string start = x.quantity.symbol + " = ";
  const Point at = {box.left, box.top - 10};
  if (!(above + below > 0 && std::isfinite(above + below))) {
    return svg::text(at, start + markup::plain(median), "estimate");
  }
  const int place = markup::place_for((above + below) / 2);
  return svg::text_with_errors(at, start + markup::rounded(median, place),
                               "+" + markup::rounded(above, place),
                               "−" + markup::rounded(below, place));
}

Panel joint(const svg::Box& box, const Marginal& x, const Marginal& y, const Run& run) {
  Panel panel(box, x.axis, y.axis);
  const auto draw = [&](std::size_t i) {
    return Point{x.quantity.values[i], y.quantity.values[i]};
  };
  if (x.varies() && y.varies()) {
    std::vector<Point> points;
    for (std::size_t i = 0; i < run.chains * run.draws; ++i) {
      const Point p = draw(i);
      if (std::isfinite(p.x + p.y)) points.push_back({x.fraction(p.x), y.fraction(p.y)});
    }
    const Density density(points);
    for (const auto& [share, style] : {std::pair(0.9, "outer"), std::pair(0.5, "inner")}) {
      auto loops = density.region(share);
      for (auto& loop : loops) {
        for (Point& p : loop) p = {x.value(p.x), y.value(p.y)};
      }
      panel.area(loops, style);
    }
  } else {
    panel.line(std::array{Point{x.low, y.low}, Point{x.high, y.high}}, "median");
  }
  std::vector<Point> divergent;
  for (const std::size_t i : marked_draws(run)) divergent.push_back(draw(i));
  panel.dots(divergent, "divergent");
  panel.vertical(x.quantity.truth, "truth");
  panel.horizontal(y.quantity.truth, "truth");
  panel.dots(std::array{Point{x.quantity.truth, y.quantity.truth}}, "true-point");
  return panel;
}

}  // namespace

std::string corner_plot(const std::vector<Quantity>& quantities, const Run& run) {
  constexpr double gap = 6, top = 30, right = 40;
  const double count = real(quantities.size());
  const int ticks = quantities.size() > 5 ? 3 : 4;
  std::vector<Marginal> marginals;
  double label_width = 0;
  for (const Quantity& quantity : quantities) {
    label_width = std::max(label_width, marginals.emplace_back(quantity, ticks).axis.label_width());
  }
  const double left = label_width + 38;
  const double pitch = std::floor(std::min(240.0, (page_width - left - right) / count));
  const bool slanted = std::ranges::any_of(marginals, [&](const Marginal& x) {
    return (x.axis.label_width() + 4) * real(x.axis.ticks().size() + 1) > pitch;
  });
  const double title_distance = slanted ? 0.7 * label_width + 36 : 42;

  std::string content;
  for (std::size_t row = 0; row < marginals.size(); ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      const Marginal &x = marginals[column], &y = marginals[row];
      const svg::Box box = {left + real(column) * pitch, top + real(row) * pitch, pitch - gap,
                            pitch - gap};
      Panel panel = column == row ? histogram(box, x) : joint(box, x, y, run);
      panel.set_gap(gap);
      if (row + 1 == marginals.size())
        panel.label_x(axis_title(x.quantity), title_distance, slanted);
      if (column == 0 && row > 0) panel.label_y(axis_title(y.quantity), label_width + 18);
      content += panel.markup();
      if (column == row) content += estimate(box, x);
    }
  }

  std::vector<Key> keys = {{Key::Mark::area, "inner", "50% of the draws"},
                           {Key::Mark::area, "outer", "90% of the draws"}};
  if (any_truth(quantities)) keys.push_back({Key::Mark::line, "truth", "true value"});
  if (!run.divergent.empty()) keys.push_back({Key::Mark::dot, "divergent", "divergent draw"});
  const double legend_left = left + std::max(count * pitch - 170, pitch + 30);
  content += svg::legend({legend_left, top + 10}, keys);
  return svg::figure(legend_left + 170 + right, top + count * pitch + title_distance + 6,
                     "Corner plot", content);
}

}  // namespace population

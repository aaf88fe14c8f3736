#include "population/report/svg.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "population/report/markup.h"

namespace population::svg {
namespace {

using markup::coordinate;
using markup::element;

/// The ends of axes stay where their differences and ratios cannot overflow.
constexpr double greatest = 1e150;

std::string pair(double x, double y) { return coordinate(x) + ' ' + coordinate(y); }

std::string stroke(double x, double y, char direction, double length) {
  return 'M' + pair(x, y) + direction + coordinate(length);
}

std::string path(std::string_view steps, std::string_view style) {
  return steps.empty() ? "" : element("path", {{"class", style}, {"d", steps}});
}

/// Estimates the width of a label. It cannot be exact, since the reader's browser chooses the font.
double width_of(std::string_view label) {
  const auto starts_a_character = [](unsigned char c) { return (c & 0xc0) != 0x80; };
  // Each subscript or superscript has three characters of markup.
  const auto seen =
      std::ranges::count_if(label, starts_a_character) - 3 * std::ranges::count(label, '{');
  return 7.2 * static_cast<double>(std::max<std::ptrdiff_t>(seen, 1));
}

/// Hands out room for labels along one side of a panel, from its start to its end.
class LabelRoom {
 public:
  LabelRoom(double length, double overhang) : first_(-overhang), last_(length + overhang) {}

  bool take(double centre, double extent) {
    if (centre - extent / 2 < first_ || centre + extent / 2 > last_) return false;
    first_ = centre + extent / 2;
    return true;
  }

 private:
  double first_, last_;
};

/// The scale at which a title fits a length. Titles are set a quarter larger than ticks' labels.
double scale_to_fit(std::string_view title, double length) {
  return std::min(1.0, length / (1.25 * width_of(title)));
}

/// The multiples of 1, 2 or 5 times a power of ten that come nearest to `count` in number.
std::vector<Tick> round_ticks(double low, double high, int count) {
  const int first_place = static_cast<int>(std::floor(std::log10((high - low) / count)));
  // Penalise too few ticks more than too many.
  const auto miss = [&](std::size_t size) {
    return std::abs(std::log(static_cast<double>(size) / (count + 0.3)));
  };
  std::vector<Tick> best;
  for (const int place : {first_place, first_place + 1}) {
    for (const int multiple : {1, 2, 5}) {
      const double step = multiple * std::pow(10.0, place);
      const double first = std::ceil(low / step - 1e-9);
      std::vector<Tick> ticks;
      for (int i = 0; first + i <= high / step + 1e-9; ++i) {
        ticks.push_back({(first + i) * step, markup::rounded((first + i) * step, place)});
      }
      if (ticks.size() < 2) continue;
      if (best.empty() || miss(ticks.size()) <= miss(best.size())) best = std::move(ticks);
    }
  }
  return best;
}

}  // namespace

Axis Axis::linear(double low, double high, int ticks) {
  if (!(low <= high)) return without_ticks(0, 1);
  low = std::clamp(low, -greatest, greatest);
  high = std::clamp(high, -greatest, greatest);
  if (high - low <= std::max(1e-13 * std::abs(low), 1 / greatest)) {
    const double margin = std::abs(low) > 1 / greatest ? std::abs(low) / 8 : 1;
    low -= margin;
    high += margin;
  }
  Axis axis(low, high, false);
  axis.ticks_ = round_ticks(low, high, ticks);
  return axis;
}

Axis Axis::logarithmic(double low, double high, int ticks) {
  if (!(0 < low && low <= high)) return without_ticks(0, 1);
  low = std::clamp(low, 1 / greatest, greatest);
  high = std::clamp(high, 1 / greatest, greatest);
  if (const double lack = std::sqrt(6 * low / high); lack > 1) {  // Make room for two labels.
    low /= lack;
    high *= lack;
  }
  Axis axis(low, high, true);
  const double decades = std::log10(high / low);
  const int stride = static_cast<int>(std::ceil(decades / ticks));
  for (int power = static_cast<int>(std::floor(std::log10(low))); power <= std::log10(high);
       ++power) {
    for (int digit = 1; digit < (stride == 1 ? 10 : 2); ++digit) {
      Tick tick = {digit * std::pow(10.0, power), ""};
      if (decades < 2.5) {
        if (10 % digit == 0) tick.label = markup::rounded(tick.value, power);
      } else if (digit == 1 && power % stride == 0) {
        tick.label = "10^{" + markup::plain(power) + "}";
      }
      if (low <= tick.value && tick.value <= high) axis.ticks_.push_back(std::move(tick));
    }
  }
  return axis;
}

double Axis::fraction(double value) const {
  const double exact = log_ ? std::log(std::max(value, 0.0) / low_) / std::log(high_ / low_)
                            : (value - low_) / (high_ - low_);
  return std::clamp(exact, -1.0, 2.0);
}

double Axis::clamp(double value) const { return std::clamp(value, low_, high_); }

double Axis::label_width() const {
  double longest = 0;
  for (const Tick& tick : ticks_) longest = std::max(longest, width_of(tick.label));
  return longest;
}

Panel::Panel(const Box& box, Axis x, Axis y) : box_(box), x_(std::move(x)), y_(std::move(y)) {}

std::string Panel::trace(std::span<const Point> points) const {
  std::string steps;
  bool drawing = false;
  for (const Point& point : points) {
    const bool known = !std::isnan(point.x) && !std::isnan(point.y);
    if (known) steps += (drawing ? ' ' : 'M') + pair(across(point.x), down(point.y));
    drawing = known;
  }
  return steps;
}

void Panel::line(std::span<const Point> points, std::string_view style) {
  inside_ += path(trace(points), style);
}

void Panel::area(std::span<const std::vector<Point>> loops, std::string_view style) {
  std::string steps;
  for (const std::vector<Point>& loop : loops) {
    if (const std::string outline = trace(loop); !outline.empty()) steps += outline + 'z';
  }
  inside_ += path(steps, style);
}

// A dot is a stroke of no length, with round caps.
void Panel::dots(std::span<const Point> points, std::string_view style) {
  std::string steps;
  for (const Point& point : points) {
    if (std::isnan(point.x) || std::isnan(point.y)) continue;
    steps += stroke(across(x_.clamp(point.x)), down(y_.clamp(point.y)), 'h', 0);
  }
  inside_ += path(steps, style);
}

void Panel::vertical(double x, std::string_view style) {
  if (!std::isnan(x)) inside_ += path(stroke(across(x), 0, 'v', box_.height), style);
}

void Panel::horizontal(double y, std::string_view style) {
  if (!std::isnan(y)) inside_ += path(stroke(0, down(y), 'h', box_.width), style);
}

void Panel::grid() {
  for (const Tick& tick : x_.ticks()) {
    if (!tick.label.empty()) vertical(tick.value, "grid");
  }
  for (const Tick& tick : y_.ticks()) {
    if (!tick.label.empty()) horizontal(tick.value, "grid");
  }
}

void Panel::label_x(std::string_view title, double distance, bool slanted) {
  LabelRoom room(box_.width, overhang_);
  for (const Tick& tick : x_.ticks()) {
    const double x = across(tick.value);
    if (tick.label.empty() || !room.take(x, slanted ? 18 : width_of(tick.label) + 4)) continue;
    outside_ += slanted ? text({x + 4, box_.height + 12}, tick.label, "tick end", -45)
                        : text({x, box_.height + 17}, tick.label, "tick middle");
  }
  outside_ += text({box_.width / 2, box_.height + distance}, title, "label middle", 0,
                   scale_to_fit(title, box_.width));
}

void Panel::label_y(std::string_view title, double distance) {
  LabelRoom room(box_.height, overhang_);
  for (const Tick& tick : y_.ticks()) {
    if (tick.label.empty() || !room.take(box_.height - down(tick.value), 13)) continue;
    outside_ += text({-5, down(tick.value) + 4.5}, tick.label, "tick end");
  }
  outside_ += text({-distance, box_.height / 2}, title, "label middle", -90,
                   scale_to_fit(title, box_.height));
}

std::string Panel::markup() const {
  const auto length = [](const Tick& tick) { return tick.label.empty() ? 2.5 : 4.5; };
  std::string frame = "M0 0H" + coordinate(box_.width) + 'V' + coordinate(box_.height) + "H0z";
  for (const Tick& tick : x_.ticks()) {
    frame += stroke(across(tick.value), box_.height, 'v', -length(tick));
  }
  for (const Tick& tick : y_.ticks()) frame += stroke(0, down(tick.value), 'h', length(tick));

  // A nested <svg> clips what it holds.
  const std::string clipped =
      element("svg", {{"width", box_.width}, {"height", box_.height}}, inside_);
  return element("g", {{"transform", "translate(" + pair(box_.left, box_.top) + ")"}},
                 clipped + path(frame, "frame") + outside_) +
         '\n';
}

std::string text(Point at, std::string_view label, std::string_view style, double degrees,
                 double scale) {
  if (label.empty()) return {};
  std::string transform = "translate(" + pair(at.x, at.y) + ")";
  if (degrees != 0) transform += "rotate(" + coordinate(degrees) + ")";
  if (scale < 1) transform += "scale(" + markup::rounded(scale, -2) + ")";
  return element("text", {{"class", style}, {"transform", transform}}, markup::typeset(label));
}

// The label ends where the errors start, so a wrong guess of its width cannot part them.
std::string text_with_errors(Point at, std::string_view label, std::string_view above,
                             std::string_view below) {
  const double seam = at.x + width_of(label);
  return text({seam, at.y}, label, "estimate end") + text({seam + 2, at.y - 6.5}, above, "error") +
         text({seam + 2, at.y + 4}, below, "error");
}

std::string legend(Point at, const std::vector<Key>& keys, double spacing) {
  std::string out;
  for (const Key& key : keys) {
    switch (key.mark) {
      case Key::Mark::area:
        out += path('M' + pair(at.x, at.y - 6) + "h24v12h-24z", key.style);
        break;
      case Key::Mark::line: out += path(stroke(at.x, at.y, 'h', 24), key.style + " key"); break;
      case Key::Mark::dot: out += path(stroke(at.x + 12, at.y, 'h', 0), key.style + " key"); break;
    }
    out += text({at.x + 32, at.y + 5}, key.label, "legend");
    at = spacing > 0 ? Point{at.x + spacing, at.y} : Point{at.x, at.y + 22};
  }
  return out;
}

std::string figure(double width, double height, std::string_view title, std::string_view content) {
  return element("svg",
                 {{"class", "figure"},
                  {"viewBox", "0 0 " + pair(width, height)},
                  {"width", width},
                  {"role", "img"},
                  {"aria-label", title}},
                 content) +
         '\n';
}

}  // namespace population::svg

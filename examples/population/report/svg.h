// Axes, and the framed panel that every plot is made of.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace population::svg {

struct Point {
  double x = 0, y = 0;
};

struct Tick {
  double value = 0;
  std::string label;  ///< For typeset(). A minor tick has none.
};

class Axis {
 public:
  /// These aim at `ticks` labels, and widen a range that is empty or not finite.
  static Axis linear(double low, double high, int ticks);
  static Axis logarithmic(double low, double high, int ticks);

  static Axis without_ticks(double low, double high) { return {low, high, false}; }

  /// 0 at the low end and 1 at the high one. What lies far outside, like zero on a logarithmic
  /// axis, is brought nearer, but stays outside.
  double fraction(double value) const;

  double clamp(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }

  /// An estimate of the longest label's width, in pixels.
  double label_width() const;

 private:
  Axis(double low, double high, bool log) : low_(low), high_(high), log_(log) {}

  double low_, high_;
  bool log_;
  std::vector<Tick> ticks_;
};

struct Box {
  double left = 0, top = 0, width = 0, height = 0;
};

/// Takes points in the units of its axes, and clips them to its box. A `style` is a CSS class.
class Panel {
 public:
  Panel(const Box& box, Axis x, Axis y);

  /// Says that other panels stand this near, so that no label may reach half way to them.
  void set_gap(double gap) { overhang_ = gap / 2; }

  /// A point that has a NaN breaks the line.
  void line(std::span<const Point> points, std::string_view style);

  /// A loop inside another is a hole.
  void area(std::span<const std::vector<Point>> loops, std::string_view style);

  /// A point outside the box is drawn at its edge.
  void dots(std::span<const Point> points, std::string_view style);

  void vertical(double x, std::string_view style);
  void horizontal(double y, std::string_view style);
  void grid();

  /// These write the ticks' labels, and the title at a `distance` from the box. A tick's label is
  /// left out if it has no room, and a long title is set smaller.
  void label_x(std::string_view title, double distance, bool slanted = false);
  void label_y(std::string_view title, double distance);

  std::string markup() const;

 private:
  double across(double x) const { return box_.width * x_.fraction(x); }
  double down(double y) const { return box_.height * (1 - y_.fraction(y)); }
  std::string trace(std::span<const Point> points) const;

  Box box_;
  Axis x_, y_;
  double overhang_ = 40;
  std::string inside_, outside_;
};

/// The `style` may name the classes "middle" and "end", which align the text.
std::string text(Point at, std::string_view label, std::string_view style, double degrees = 0,
                 double scale = 1);

/// A label with two small ones after it, one above the other. It starts near `at`.
std::string text_with_errors(Point at, std::string_view label, std::string_view above,
                             std::string_view below);

struct Key {
  enum class Mark { area, line, dot };
  Mark mark;
  std::string style, label;
};

/// Lists the keys downwards from `at`, or to the right if there is a `spacing`.
std::string legend(Point at, const std::vector<Key>& keys, double spacing = 0);

/// An <svg> element that shrinks to fit the page.
std::string figure(double width, double height, std::string_view title, std::string_view content);

}  // namespace population::svg

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <regex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "population/report/density.h"
#include "population/report/markup.h"
#include "population/report/report.h"
#include "population/report/svg.h"
#include "tests/support/helpers.h"

namespace population {
namespace {

namespace w = weir;
using svg::Axis;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using w::Array;

Array normal(std::uint64_t seed, const w::Shape& shape) {
  return w::random::normal(w::random::key(seed), shape);
}

Band falling() {
  return {.title = "Primary mass",
          .x_label = "m_{1}",
          .y_label = "rate",
          .log_y = true,
          .x = {2, 10, 50, 100},
          .low = {0, 1, 1e-3, 0},
          .median = {0, 2, 1e-2, 0},
          .high = {1e-200, 4, 1e-1, 1e-3}};
}

/// A report whose parameters are named "p0", "p1", ..., and are all in the corner plot.
Report report_of(const std::vector<Array>& parameters) {
  Report report = {.title = "A run", .corners = {{}}, .bands = {falling()}};
  for (const Array& draws : parameters) {
    report.corners[0].push_back("p" + std::to_string(report.draws.size()));
    report.draws.add(report.corners[0].back(), draws);
  }
  report.summary = w::stats::summarise(report.draws);
  return report;
}

std::size_t count(std::string_view page, std::string_view part) {
  std::size_t found = 0;
  for (auto at = page.find(part); at != std::string_view::npos; at = page.find(part, at + 1)) {
    ++found;
  }
  return found;
}

/// Whether the tags nest, and none holds a number that is not finite.
testing::AssertionResult well_formed(std::string_view page) {
  std::vector<std::string_view> open;
  for (auto at = page.find('<'); at != std::string_view::npos; at = page.find('<', at + 1)) {
    const std::string_view tag = page.substr(at + 1, page.find('>', at) - at - 1);
    const std::string_view name = tag.substr(0, tag.find(' '));
    if (count(tag, "nan") + count(tag, "inf") > 0) return testing::AssertionFailure() << tag;
    if (name.starts_with('/')) {
      if (open.empty() || open.back() != name.substr(1)) return testing::AssertionFailure() << tag;
      open.pop_back();
    } else if (name != "meta" && name != "!DOCTYPE") {
      open.push_back(name);
    }
  }
  return testing::AssertionResult(open.empty()) << "a tag is left open";
}

std::vector<std::string> labels(const Axis& axis) {
  std::vector<std::string> out;
  for (const svg::Tick& tick : axis.ticks()) {
    if (!tick.label.empty()) out.push_back(tick.label);
  }
  return out;
}

std::vector<svg::Point> points_of(const Array& x, const Array& y) {
  const std::vector<double> xs = w::test::values(x), ys = w::test::values(y);
  std::vector<svg::Point> points(xs.size());
  for (std::size_t i = 0; i < xs.size(); ++i) points[i] = {xs[i], ys[i]};
  return points;
}

double area(const std::vector<std::vector<svg::Point>>& loops) {
  double twice = 0;
  for (const auto& loop : loops) {
    for (std::size_t i = 0; i < loop.size(); ++i) {
      const svg::Point a = loop[i], b = loop[(i + 1) % loop.size()];
      twice += a.x * b.y - a.y * b.x;
    }
  }
  return std::abs(twice) / 2;
}

TEST(Report, IsOneSmallPageThatFetchesNothing) {
  std::vector<Array> parameters(10);
  for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i] = normal(i, {4, 5000});
  Report report = report_of(parameters);
  report.transitions.log_density = normal(10, {4, 5000});
  report.transitions.divergent = normal(11, {4, 5000}) > 0;
  const std::string page = report_html(report);
  EXPECT_TRUE(well_formed(page));
  EXPECT_LT(page.size(), 1'000'000);
  for (const char* reference : {"<script", "<link", "href", "src=", "url(", "@import"}) {
    EXPECT_EQ(count(page, reference), 0) << reference;
  }
  // The corner's 55 panels, 11 traces and a band.
  EXPECT_EQ(count(page, "class=\"frame\""), 67);
  EXPECT_EQ(count(page, "class=\"chain c3\""), 11);
  EXPECT_EQ(count(page, "class=\"divergent\""), 45);
  EXPECT_EQ(count(page, "One draw in 13 is shown"), 1);
}

TEST(Report, PutsWarningsBeforeTheResults) {
  Report report = report_of({normal(1, {4, 500})});
  EXPECT_EQ(count(report_html(report), "no warnings"), 1);
  report.summary.warnings = {"Something is wrong."};
  const std::string page = report_html(report);
  EXPECT_LT(page.find("Something is wrong."), page.find("<table"));
  EXPECT_EQ(count(page, "no warnings"), 0);
}

TEST(Report, GivesTheMedianAndTheInterval) {
  const Array draws = reshape(square(w::linspace(0, 10, 1001)), {1, 1001});
  EXPECT_THAT(report_html(report_of({draws})),
              AllOf(HasSubstr(">p0 = 25<"), HasSubstr(">+65<"), HasSubstr(">−25<"),
                    HasSubstr("<td>33</td><td>30</td><td>0</td><td>25</td><td>90</td>")));
}

TEST(Report, MarksTheTruthOnlyWhereItIsKnown) {
  Report report = report_of({normal(1, {2, 50}), normal(2, {2, 50}), normal(3, {2, 50})});
  EXPECT_EQ(count(report_html(report), "true value"), 0);
  report.truth = {{"p0", 0.5}, {"p2", 40}};
  const std::string page = report_html(report);
  EXPECT_EQ(count(page, "class=\"truth\""), 6);
  EXPECT_EQ(count(page, "class=\"true-point\""), 1);
  EXPECT_EQ(count(page, "class=\"true-level\""), 2);
}

TEST(Report, EscapesAllText) {
  const std::string text = "<i a=\"b\">&'_{<i>}";
  Report report = {.title = text, .facts = {{text, text}}, .notes = {text}, .corners = {{text}}};
  report.draws.add(text, normal(1, {2, 20}));
  report.summary = w::stats::summarise(report.draws);
  report.bands = {{.title = text, .x_label = text, .y_label = text}};
  const std::string page = report_html(report);
  EXPECT_TRUE(well_formed(page));
  EXPECT_THAT(page, AllOf(Not(HasSubstr("<i")), Not(HasSubstr("\"b\"")),
                          HasSubstr("<h1>&lt;i a=&quot;b&quot;&gt;&amp;&#39;_{&lt;i&gt;}</h1>")));
}

TEST(Report, ShowsANameThatLooksLikeAFormulaAsItIs) {
  for (const std::string name : {"=1+1", "+1", "-1", "@SUM(A1)"}) {
    Report report = {.corners = {{name}}};
    report.draws.add(name, normal(1, {2, 20}));
    report.summary = w::stats::summarise(report.draws);
    EXPECT_THAT(report_html(report),
                AllOf(HasSubstr("<td>" + name + "</td>"), HasSubstr(">" + name + "</text>")));
  }
}

TEST(Report, CopesWithDegenerateDraws) {
  for (const w::Shape& run : {w::Shape(1, 40), w::Shape(12, 1), w::Shape(2, 0)}) {
    const Array x = normal(1, run);
    Report report = report_of({x, 2 * x, w::zeros(run), w::full(run, NAN), log(x), 1 / floor(x),
                               1e-320 * x, 1.7e308 * tanh(x), 1e9 + 1e-7 * x, x > 0});
    report.truth = {{"p0", NAN}, {"p1", 1e300}, {"p2", 0}, {"p3", 1}};
    report.transitions.divergent = x > 0;
    EXPECT_TRUE(well_formed(report_html(report))) << run;
  }
  EXPECT_TRUE(well_formed(report_html({})));
}

TEST(Report, CopesWithDegenerateBands) {
  for (const double value : {0.0, -1.0, 1.0, HUGE_VAL, std::nan("")}) {
    for (const bool log_y : {false, true}) {
      Band flat = falling(), broken = falling();
      flat.log_y = broken.log_y = log_y;
      flat.low = flat.median = flat.high = flat.truth = std::vector(4, value);
      broken.high[2] = broken.median[2] = value;
      EXPECT_TRUE(well_formed(report_html({.bands = {flat, broken}}))) << value;
    }
  }
}

TEST(Report, ShowsFiveDecadesOfABandThatFallsToZero) {
  const std::string page = report_html({.bands = {falling()}});
  EXPECT_THAT(page, AllOf(HasSubstr(">−4</tspan>"), Not(HasSubstr(">−6</tspan>"))));
}

TEST(Report, RefusesPartsThatDoNotFit) {
  Report report = report_of({normal(1, {2, 20})});
  report.corners = {{"absent"}};
  EXPECT_THROW(report_html(report), w::ValueError);
  report.corners[0].assign(11, "p0");
  EXPECT_THROW(report_html(report), w::ValueError);
  report.corners = {};
  report.bands[0].low.pop_back();
  EXPECT_THROW(report_html(report), w::ShapeError);
  report.bands = {};
  report.draws.add("vector", w::zeros({2, 20, 3}));
  EXPECT_THROW(report_html(report), w::ShapeError);
}

TEST(ReportAxis, HasRoundTicks) {
  EXPECT_THAT(labels(Axis::linear(-0.25, 0.45, 3)), ElementsAre("−0.2", "0.0", "0.2", "0.4"));
  EXPECT_THAT(labels(Axis::linear(0, 3000, 4)), ElementsAre("0", "1000", "2000", "3000"));
  EXPECT_THAT(labels(Axis::linear(1e-22, 3e-22, 3)), ElementsAre("1e-22", "2e-22", "3e-22"));
  EXPECT_THAT(labels(Axis::logarithmic(8, 120, 8)), ElementsAre("10", "20", "50", "100"));
  EXPECT_THAT(labels(Axis::logarithmic(0.004, 30, 8)),
              ElementsAre("10^{−2}", "10^{−1}", "10^{0}", "10^{1}"));
}

TEST(ReportAxis, PutsZeroBelowALogarithmicOne) {
  const Axis axis = Axis::logarithmic(0.01, 100, 8);
  EXPECT_DOUBLE_EQ(axis.fraction(1), 0.5);
  EXPECT_EQ(axis.fraction(0), -1);
}

TEST(ReportNumbers, AreRoundedWithoutANegativeZero) {
  EXPECT_EQ(markup::rounded(-0.004, -2), "0.00");
  EXPECT_EQ(markup::rounded(-1234.5, 1), "−1230");
  EXPECT_EQ(markup::rounded(0.034521, markup::place_for(0.025)), "0.035");
}

// A normal density holds a share s within an ellipse of area -2 pi sqrt(det) log(1 - s). The
// narrow ridge is only a few cells across, which sets the tolerance.
TEST(ReportDensity, EnclosesTheStatedShare) {
  const Array a = normal(1, {20000}), b = normal(2, {20000});
  for (const double across : {0.12, 0.03}) {
    const double along = std::sqrt(0.12 * 0.12 - across * across);
    const Density density(points_of(0.5 + 0.12 * a, 0.5 + along * a + across * b));
    for (const double share : {0.5, 0.9}) {
      const double expected = -2 * std::numbers::pi * 0.12 * across * std::log(1 - share);
      EXPECT_NEAR(area(density.region(share)), expected, 0.08 * expected) << across;
    }
  }
}

TEST(ReportDensity, SeparatesModesAndReachesAnEdge) {
  const Array a = normal(1, {20000}), b = normal(2, {20000});
  const Array modes = where(normal(3, {20000}) > 0, 0.2, 0.8);
  EXPECT_EQ(Density(points_of(modes + 0.04 * a, 0.5 + 0.1 * b)).region(0.9).size(), 2);
  const double half_disc = std::numbers::pi * 0.15 * 0.15 * std::log(10);
  EXPECT_NEAR(area(Density(points_of(0.15 * abs(a), 0.5 + 0.15 * b)).region(0.9)), half_disc,
              0.05 * half_disc);
}

/// The corners of a label on the page.
struct Outline {
  std::string text;
  std::array<std::complex<double>, 4> corners;
};

/// Takes each character to be as wide as a digit of Helvetica, and a full stop as half of that.
std::vector<Outline> labels_in(const std::string& figure) {
  static const std::regex item(
      R"re(<g transform="translate\((\S+) (\S+)\)">|</g>|<text class="([^"]*)" transform="translate\((\S+) ([^)]+)\))re"
      R"re((?:rotate\(([^)]+)\))?(?:scale\(([^)]+)\))?">([^<]*))re");
  std::vector<Outline> outlines;
  std::complex<double> origin;
  for (std::sregex_iterator next(figure.begin(), figure.end(), item), end; next != end; ++next) {
    const std::smatch& match = *next;
    const auto number = [&](int k, double otherwise = 0) {
      return match[k].matched ? std::stod(match[k]) : otherwise;
    };
    if (!match[3].matched) {
      origin = {number(1), number(2)};
      continue;
    }
    const std::string style = match[3], text = match[8];
    const double size = style.starts_with("label") ? 16 : style == "error" ? 10.5 : 13;
    double width = 0;
    for (const unsigned char c : text) width += (c & 0xc0) == 0x80 ? 0 : c == '.' ? 0.278 : 0.556;
    const double left = style.ends_with("end")      ? -width
                        : style.ends_with("middle") ? -width / 2
                                                    : 0;
    Outline outline{text, {{{left, 0}, {left + width, 0}, {left + width, -0.75}, {left, -0.75}}}};
    for (std::complex<double>& corner : outline.corners) {
      corner = origin + std::complex(number(4), number(5)) +
               corner * std::polar(size * number(7, 1), number(6) * std::numbers::pi / 180);
    }
    outlines.push_back(outline);
  }
  return outlines;
}

/// Two rectangles are apart if one of them has a side with all of the other beyond it.
bool lies_beyond_a_side(const Outline& a, const Outline& b) {
  for (int side = 0; side < 4; ++side) {
    const std::complex<double> from = a.corners[side], along = a.corners[(side + 1) % 4] - from;
    const auto is_beyond = [&](std::complex<double> p) { return ((p - from) / along).imag() >= 0; };
    if (std::ranges::all_of(b.corners, is_beyond)) return true;
  }
  return false;
}

TEST(Report, HasNoLabelsThatOverlap) {
  for (const int parameters : {4, 7, 10}) {
    // The ticks of uniform draws fall at the very ends of their axes.
    Report report = {.corners = {{}}};
    for (int i = 0; i < parameters; ++i) {
      const Array draws = w::random::uniform(w::random::key(i), {2, 200}, w::f64, -0.02, 1.02);
      report.corners[0].push_back("a_long_parameter_" + std::to_string(i));
      report.draws.add(report.corners[0].back(), draws * std::pow(10.0, i % 5 - 2));
    }
    const std::string page = report_html(report), start = R"(<svg class="figure")";
    for (auto at = page.find(start); at != std::string::npos; at = page.find(start, at + 1)) {
      const auto labels = labels_in(page.substr(at, page.find(start, at + 1) - at));
      ASSERT_GT(std::ssize(labels), 3 * parameters);
      for (std::size_t i = 0; i < labels.size(); ++i) {
        for (const Outline& other : std::span(labels).first(i)) {
          EXPECT_TRUE(lies_beyond_a_side(labels[i], other) || lies_beyond_a_side(other, labels[i]))
              << parameters << ": " << labels[i].text << " and " << other.text;
        }
      }
    }
  }
}

}  // namespace
}  // namespace population

#include "population/report/report.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string_view>

#include "population/report/markup.h"
#include "population/report/plots.h"

namespace population {
namespace {

using markup::element;
using markup::escaped;
using weir::Array;
using weir::stats::Summary;

constexpr std::string_view page_styles = R"(
body { margin: 0 auto; padding: 32px 24px 56px; max-width: 1080px; background: #fff; color: #1c2430;
       font: 15px/1.5 "Helvetica Neue", Helvetica, Arial, sans-serif; overflow-wrap: break-word }
h1 { margin: 0 0 16px; font-size: 28px; line-height: 1.2 }
h2 { margin: 36px 0 12px; padding-bottom: 4px; border-bottom: 1px solid #d5dae1; font-size: 19px }
dl { display: flex; flex-wrap: wrap; gap: 10px 36px; margin: 0 0 20px }
dl div { min-width: 0 }
dt, th, .caption { color: #566070; font-size: 13.5px }
dd { margin: 0 }
.warnings, .clear, .notes { margin: 12px 0; padding: 10px 16px; border-left: 4px solid }
.warnings { border-color: #c2183c; background: #fdf1f3 }
.clear { border-color: #009e73; background: #eef9f5 }
.notes { border-color: #a9b2bf; background: #f5f7f9 }
ul { margin: 4px 0 0; padding-left: 20px }
li + li { margin-top: 4px }
.table { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 10px; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left }
tbody tr:nth-child(odd) { background: #f5f7f9 }
.poor { color: #c2183c; font-weight: 600 }
.bands { display: flex; flex-wrap: wrap; align-items: flex-start; row-gap: 16px }
section { break-inside: avoid }
)";

Label label_of(const Report& report, const std::string& name) {
  return report.labels.contains(name) ? report.labels.at(name) : Label{};
}

Quantity quantity_of(const Report& report, const std::string& name) {
  const Label label = label_of(report, name);
  Quantity quantity = {label.symbol.empty() ? name : label.symbol, label.unit,
                       report.draws[name].to_vector<double>()};
  if (report.truth.contains(name)) quantity.truth = report.truth.at(name);
  return quantity;
}

Run run_of(const Report& report) {
  if (report.draws.size() == 0) return {};
  const weir::Shape shape = report.draws.begin()->array.shape();
  const auto require_shape = [&](const std::string& name, const Array& x) {
    if (!x.has_value() || (x.ndim() == 2 && x.shape() == shape)) return;
    throw weir::ShapeError("A report needs the same [chain, draw] for all draws, and \"" + name +
                           "\" has another shape.");
  };
  for (const auto& [name, values] : report.draws) require_shape(name, values);
  require_shape("log_density", report.transitions.log_density);
  require_shape("divergent", report.transitions.divergent);

  Run run = {static_cast<std::size_t>(shape[0]), static_cast<std::size_t>(shape[1]), {}};
  if (report.transitions.divergent.has_value()) {
    const std::vector<bool> divergent = report.transitions.divergent.to_vector<bool>();
    for (std::size_t i = 0; i < divergent.size(); ++i) {
      if (divergent[i]) run.divergent.push_back(i);
    }
  }
  return run;
}

std::string section(std::string_view heading, const std::string& content,
                    const std::string& caption) {
  return element(
             "section", {},
             element("h2", {}, heading) + content + element("p", {{"class", "caption"}}, caption)) +
         '\n';
}

std::string facts(const Report& report) {
  std::string items;
  for (const auto& [name, value] : report.facts) {
    items +=
        element("div", {}, element("dt", {}, escaped(name)) + element("dd", {}, escaped(value)));
  }
  return items.empty() ? "" : element("dl", {}, items) + '\n';
}

std::string remarks(std::string_view style, std::string_view heading,
                    const std::vector<std::string>& sentences) {
  if (sentences.empty()) return {};
  std::string items;
  for (const std::string& sentence : sentences) items += element("li", {}, escaped(sentence));
  return element("div", {{"class", style}},
                 element("strong", {}, heading) + element("ul", {}, items)) +
         '\n';
}

std::string verdict(const Summary& summary) {
  if (summary.warnings.empty() && !summary.rows.empty()) {
    return element("div", {{"class", "clear"}}, "The sampler's diagnostics give no warnings.");
  }
  return remarks("warnings", "Warnings", summary.warnings);
}

std::string cell(const std::string& content) { return element("td", {}, content); }

std::string table(const std::vector<std::string_view>& headings, const std::string& rows) {
  std::string head;
  for (const std::string_view heading : headings) head += element("th", {}, heading);
  const std::string content =
      element("thead", {}, element("tr", {}, head)) + element("tbody", {}, rows);
  return element("div", {{"class", "table"}}, element("table", {}, content));
}

std::string table_row(const Summary::Row& row, const Report& report) {
  const std::map<std::string, double>& truth = report.truth;
  const auto to_match = [&](double value, double spread) {
    const bool varies = spread > 0 && std::isfinite(spread);
    return cell(varies ? markup::rounded(value, markup::place_for(spread)) : markup::plain(value));
  };
  std::string html = cell(escaped(row.name));
  if (!report.labels.empty()) html += cell(escaped(label_of(report, row.name).prior));
  if (!truth.empty()) {
    html += cell(truth.contains(row.name) ? markup::plain(truth.at(row.name)) : "");
  }
  for (const double value : {row.mean, row.sd, row.q05, row.q50, row.q95}) {
    html += to_match(value, row.sd);
  }
  html += to_match(row.mcse, row.mcse);
  for (const double size : {row.ess_bulk, row.ess_tail}) {
    html += cell(row.sd == 0 ? "–" : markup::rounded(size, 0));
  }
  const std::string rhat = markup::rounded(row.rhat, -3);
  html += row.rhat >= 1.01 ? element("td", {{"class", "poor"}}, rhat) : cell(rhat);
  return element("tr", {}, html) + '\n';
}

std::string summary_section(const Report& report) {
  if (report.summary.rows.empty()) return {};
  std::vector<std::string_view> headings = {"parameter", "prior",    "true value", "mean",
                                            "sd",        "5%",       "median",     "95%",
                                            "MCSE",      "bulk ESS", "tail ESS",   "R-hat"};
  if (report.labels.empty()) std::erase(headings, "prior");
  if (report.truth.empty()) std::erase(headings, "true value");
  std::string rows;
  for (const Summary::Row& row : report.summary.rows) rows += table_row(row, report);
  return section("Summary", table(headings, rows),
                 "MCSE is the Monte Carlo standard error of the mean, and ESS the effective number "
                 "of draws. R-hat compares the chains, and should be under 1.01.");
}

std::string evidence_section(const std::vector<ComparedModel>& models) {
  if (models.empty()) return {};
  const auto with_error = [](double value, double error) {
    return cell(markup::rounded(value, -2) + " ± " + markup::rounded(error, -2));
  };
  const ComparedModel& own = models.front();
  std::string rows;
  for (const ComparedModel& one : models) {
    const std::string factor = &one == &own
                                   ? cell("this run")
                                   : with_error(one.log_evidence - own.log_evidence,
                                                std::hypot(one.standard_error, own.standard_error));
    rows += element("tr", {},
                    cell(escaped(one.run)) + cell(escaped(one.model)) +
                        with_error(one.log_evidence, one.standard_error) + factor);
  }
  return section("Evidence", table({"run", "model", "log evidence", "log Bayes factor"}, rows),
                 "A positive log Bayes factor favours that model over this run's. The errors are "
                 "those of bridge sampling, and leave out the likelihood's Monte Carlo variance.");
}

std::string bands_section(const std::vector<Band>& bands) {
  if (bands.empty()) return {};
  std::string figures;
  for (const Band& band : bands) {
    const std::size_t size = band.x.size();
    if (band.low.size() != size || band.median.size() != size || band.high.size() != size ||
        (!band.truth.empty() && band.truth.size() != size)) {
      throw weir::ShapeError("The curves of \"" + band.title + "\" need one value for each x.");
    }
    const bool alone_in_row = figures.empty() && bands.size() % 2 == 1;
    figures +=
        alone_in_row ? band_plot(band, page_width, 440) : band_plot(band, page_width / 2, 380);
  }
  return section("Population", element("div", {{"class", "bands"}}, figures),
                 "The median and the central 90% interval are those of the draws at each point.");
}

std::string note_on_marks(const Run& run) {
  if (run.divergent.size() <= most_divergent_marks) return {};
  return " Of the " + std::to_string(run.divergent.size()) +
         " divergent draws, an evenly spaced selection is marked.";
}

std::string corner_section(const Report& report, const Run& run) {
  std::string figures;
  for (const std::vector<std::string>& names : report.corners) {
    if (names.size() > most_in_corner) {
      throw weir::ValueError("A corner plot takes at most " + std::to_string(most_in_corner) +
                             " parameters, not " + std::to_string(names.size()) + ".");
    }
    std::vector<Quantity> quantities;
    quantities.reserve(names.size());
    for (const std::string& name : names) quantities.push_back(quantity_of(report, name));
    if (!names.empty()) figures += corner_plot(quantities, run);
  }
  if (figures.empty()) return {};
  return section("Posterior", figures,
                 "Above each histogram are the median and the central 90% interval. The contours "
                 "enclose the densest 50% and 90% of the draws." +
                     note_on_marks(run));
}

std::string traces_section(const Report& report, const Run& run) {
  if (run.chains * run.draws == 0) return {};
  std::vector<Quantity> quantities;
  for (const auto& entry : report.draws) quantities.push_back(quantity_of(report, entry.name));
  if (report.transitions.log_density.has_value()) {
    quantities.push_back({"log density", "", report.transitions.log_density.to_vector<double>()});
  }
  std::string caption = "Chains that have mixed overlap, and neither drift nor stick.";
  if (run.draws > most_trace_points) {
    caption +=
        " One draw in " + std::to_string((run.draws - 1) / most_trace_points + 1) + " is shown.";
  }
  if (run.chains > most_chains) {
    caption += " These are the first " + std::to_string(most_chains) + " chains of " +
               std::to_string(run.chains) + ".";
  }
  return section("Traces", trace_plot(quantities, run), caption + note_on_marks(run));
}

}  // namespace

std::string report_html(const Report& report) {
  const Run run = run_of(report);
  const std::string head =
      R"(<meta charset="utf-8">)"
      R"(<meta name="viewport" content="width=device-width, initial-scale=1">)" +
      element("title", {}, escaped(report.title)) +
      element("style", {}, std::string(page_styles).append(plot_styles));
  std::string body = element("h1", {}, escaped(report.title)) + facts(report);
  body += verdict(report.summary);
  body += remarks("notes", "Notes", report.notes);
  body += summary_section(report);
  body += evidence_section(report.models);
  body += bands_section(report.bands);
  body += corner_section(report, run);
  body += traces_section(report, run);
  return "<!DOCTYPE html>\n" +
         element("html", {{"lang", "en"}}, element("head", {}, head) + element("body", {}, body)) +
         '\n';
}

}  // namespace population

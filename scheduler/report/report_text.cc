// A report as plain text.
#include <algorithm>
#include <ostream>

#include <absl/strings/str_format.h>
#include "core/base/text.h"
#include "scheduler/report/report.h"
#include "weir/plan.h"

namespace weir {
namespace scheduler {
namespace {

using core::cat;

// The text shows only the first few. The JSON and HTML forms have them all.
constexpr std::size_t most_holdings = 12;
constexpr std::size_t most_notes_shown = 12;

std::string holdings_text(const std::vector<Summary::Holding>& holdings) {
  // Scalars and counters would crowd out what matters.
  std::size_t shown = std::min(holdings.size(), most_holdings);
  while (shown > 0 && holdings[shown - 1].bytes * 10'000 < holdings[0].bytes) --shown;
  std::size_t width = 0;
  for (std::size_t i = 0; i < shown; ++i) width = std::max(width, holdings[i].type.size());
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    const auto& [bytes, type, name, reason, site, axes, explanation, advice] = holdings[i];
    text += absl::StrFormat("%11s  %-*s  %s%s%s\n", format_bytes(bytes), static_cast<int>(width),
                            type, name.empty() ? "" : core::in_quotes(name) + ", ", reason,
                            site.empty() ? "" : cat("  (", site, ')'));
    if (axes.empty() || (i > 0 && axes == holdings[i - 1].axes)) continue;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      text += (axis == 0 ? std::string(width + 15, ' ') : "; ") + axes[axis];
    }
    text += '\n';
  }
  std::size_t rest = 0;
  for (std::size_t i = shown; i < holdings.size(); ++i) rest += holdings[i].bytes;
  if (rest == 0) return text;
  return text + absl::StrFormat("%11s  in %d more\n", format_bytes(rest), holdings.size() - shown);
}

}  // namespace

std::string details_text(const Report& report, const Summary& summary) {
  std::string text = holdings_text(summary.holdings);
  for (std::size_t i = 0; i < std::min(summary.notes.size(), most_notes_shown); ++i) {
    text += summary.notes[i] + '\n';
  }
  if (summary.notes.size() > most_notes_shown)
    text += cat(summary.notes.size() - most_notes_shown, " more notes.\n");
  if (summary.attempts.size() > 1 || !report.plan->fits)
    text += cat("Tried:", core::indented(summary.attempts), '\n');
  if (report.held_bytes() > 0) {
    text += cat("Other arrays hold ", format_bytes(report.held_bytes()), " of the budget of ",
                format_bytes(report.memory.budget), ':', core::indented(report.holders), '\n');
  }
  return text;
}

}  // namespace scheduler

std::size_t Plan::peak_bytes() const { return report_->plan->peak_bytes(); }
std::size_t Plan::temporary_bytes() const { return report_->plan->main.arena_bytes; }
std::size_t Plan::kernel_count() const { return scheduler::kernel_count(report_->plan->main); }
double Plan::recomputation() const { return report_->plan->recomputation; }
double Plan::estimated_seconds() const { return report_->plan->seconds; }

std::string Plan::text() const {
  const scheduler::Summary summary = summarise(*report_);
  std::string text = summary.headline + '\n' + details_text(*report_, summary) + "Steps:\n";
  for (const auto& [depth, what, site, live_bytes] : summary.steps) {
    text += absl::StrFormat("%11s%s%s  (%s)\n", format_bytes(live_bytes),
                            std::string(2 + 2 * depth, ' '), what, site);
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) { return out << plan.text(); }

}  // namespace weir

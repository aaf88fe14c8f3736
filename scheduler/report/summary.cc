// Puts the parts of a report together.
#include <algorithm>
#include <cmath>
#include <utility>

#include <absl/strings/str_format.h>
#include "core/memory/memory_tracker.h"
#include "scheduler/report/parts.h"

namespace weir::scheduler {
namespace {

using core::cat;

/// With one or two digits, since an estimate has no more.
std::string duration_text(double seconds) {
  const auto [scale, unit] = seconds >= 1      ? std::pair(1.0, "s")
                             : seconds >= 1e-3 ? std::pair(1e3, "ms")
                                               : std::pair(1e6, "us");
  const double digit = std::pow(10, std::floor(std::log10(std::max(seconds * scale, 10.0))) - 1);
  return absl::StrFormat("%.0f %s", std::max(std::round(seconds * scale / digit), 1.0) * digit,
                         unit);
}

std::string headline_of(const Report& report, const core::Origin* peak_step) {
  const Plan& plan = *report.plan;
  const bool is_limited = report.memory_limit == report.free_bytes();
  std::string peak = format_bytes(plan.peak_bytes());
  std::string free = format_bytes(report.free_bytes());
  if (plan.fits) {
    std::string text =
        cat("Peak ", peak, " of ", free, is_limited ? " by its memory_limit, on " : " free on ",
            report.device, peak_step != nullptr ? ", in " + operation_at(*peak_step) : "", '.');
    if (plan.recomputation >= 1.05)
      text += cat(' ', factor_text(plan.recomputation), " recomputation.");
    return cat(text, " It takes about ", duration_text(plan.seconds), '.');
  }
  if (peak == free) {  // Rounding would hide the shortfall.
    peak = cat(plan.peak_bytes(), " bytes");
    free = cat(report.free_bytes(), " bytes");
  }
  if (is_limited)
    return cat("This call needs at least ", peak, ", but its memory_limit is ", free, '.');
  return cat("This call needs at least ", peak, ", but has only ", free, " free in the budget of ",
             format_bytes(report.memory.budget), " on ", report.device, '.');
}

/// One line for each attempt, but for those that came out the same as an earlier one.
std::vector<std::string> attempts_of(const Plan& plan) {
  std::vector<std::string> lines;
  for (const Attempt& attempt : plan.attempts) {
    const auto is_same = [&](const Attempt& other) {
      return other.peak_bytes == attempt.peak_bytes && other.recomputation == attempt.recomputation;
    };
    if (&*std::ranges::find_if(plan.attempts, is_same) != &attempt) continue;
    lines.push_back(cat(
        to_text(attempt.strategy), attempt.checkpointed ? ", with checkpoints: " : ": ",
        format_bytes(attempt.peak_bytes), " on one thread, ", factor_text(attempt.recomputation),
        " the work", attempt.allowed ? "" : ", which is over max_recomputation"));
  }
  return lines;
}

}  // namespace

std::string factor_text(double factor) { return absl::StrFormat("%.1fx", factor); }

std::size_t Report::free_bytes() const { return std::min(memory_limit, core::room_in(memory)); }

Summary summarise(const Report& report) {
  const core::Origins origins(*report.program);
  Peak peak = holdings_at_peak(report, origins);
  return {headline_of(report, peak.step_origin >= 0 ? &origins[peak.step_origin] : nullptr),
          std::move(peak.holdings), notes_of(report, origins), attempts_of(*report.plan),
          list_of_steps(*report.plan, origins)};
}

}  // namespace weir::scheduler

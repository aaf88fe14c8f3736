// A report as JSON. docs/memory.md describes the format.
#include <iomanip>

#include "core/base/text.h"
#include "scheduler/report/report.h"
#include "weir/plan.h"

namespace weir {
namespace {

using core::cat;
using core::in_quotes;
using scheduler::Summary;

constexpr int format_version = 1;

template <class Item, class Write>
std::string list(const std::vector<Item>& items, Write write, const char* indent = "\n    ") {
  std::string text = "[";
  for (const Item& item : items) text += cat(text.size() > 1 ? "," : "", indent, write(item));
  return text + ']';
}

std::string holding_json(const Summary::Holding& holding) {
  return cat(R"({"bytes": )", holding.bytes, R"(, "type": )", in_quotes(holding.type),
             R"(, "name": )", in_quotes(holding.name), R"(, "reason": )", in_quotes(holding.reason),
             R"(, "site": )", in_quotes(holding.site), R"(, "axes": )",
             list(holding.axes, in_quotes, ""), '}');
}

std::string step_json(const Summary::Line& step) {
  return cat(R"({"depth": )", step.depth, R"(, "what": )", in_quotes(step.what), R"(, "site": )",
             in_quotes(step.site), R"(, "live_bytes": )", step.live_bytes, '}');
}

}  // namespace

std::string Plan::json() const {
  const Summary summary = summarise(*report_);
  std::string text;
  const auto field = [&](const char* name, const auto& value) {
    text += cat(text.empty() ? "{" : ",", "\n  \"", name, "\": ", value);
  };
  field("format", in_quotes("weir-plan"));
  field("version", format_version);
  field("headline", in_quotes(summary.headline));
  field("device", in_quotes(report_->device));
  field("budget_bytes", report_->memory.budget);
  field("held_bytes", report_->held_bytes());
  field("free_bytes", report_->free_bytes());
  field("peak_bytes", peak_bytes());
  field("temporary_bytes", temporary_bytes());
  field("kernel_count", kernel_count());
  field("recomputation", recomputation());
  field("estimated_seconds", estimated_seconds());
  field("at_peak", list(summary.holdings, holding_json));
  field("notes", list(summary.notes, in_quotes));
  field("tried", list(summary.attempts, in_quotes));
  field("held_by", list(report_->holders, in_quotes));
  field("steps", list(summary.steps, step_json));
  return text + "\n}\n";
}

}  // namespace weir

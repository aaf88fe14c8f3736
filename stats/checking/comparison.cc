// Ranks models by their elpd, and prints the ranking.
#include <algorithm>
#include <array>
#include <functional>
#include <ostream>

#include "stats/checking/sums.h"
#include "stats/message.h"
#include "stats/number_text.h"
#include "weir/stats/loo.h"

namespace weir::stats {
namespace {

/// The pointwise elpd of `model` minus that of `best`, paired by name.
std::vector<double> elpd_differences(const NamedLoo& model, const NamedLoo& best, Site site) {
  const auto require_all_of = [&](const NamedLoo& one, const NamedLoo& other) {
    for (const auto& [name, elpds] : one.loo.pointwise) {
      const Values& others = other.loo.pointwise;
      if (others.contains(name) && others[name].shape() == elpds.shape()) continue;
      throw ValueError(message("compare: \"", one.name, "\" observes \"", name,
                               "\" with the shape ", elpds.shape(), ", and \"", other.name,
                               "\" does not. The models ", "must predict the same data."),
                       site);
    }
  };
  require_all_of(model, best);
  require_all_of(best, model);
  std::vector<double> differences;
  for (const auto& [name, elpds] : model.loo.pointwise) {
    const std::vector<double> own = elpds.to_vector<double>(site);
    const std::vector<double> others = best.loo.pointwise[name].to_vector<double>(site);
    for (std::size_t i = 0; i < own.size(); ++i) differences.push_back(own[i] - others[i]);
  }
  return differences;
}

/// Counts the characters of UTF-8, so that a Greek name does not shift its row.
std::size_t characters_in(const std::string& name) {
  return std::ranges::count_if(name, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

Comparison compare(const std::vector<NamedLoo>& models, Site site) {
  if (models.size() < 2) throw ValueError("compare: it takes at least two models.", site);
  const NamedLoo& best =
      *std::ranges::max_element(models, {}, [](const NamedLoo& model) { return model.loo.elpd; });
  Comparison comparison;
  for (const NamedLoo& model : models) {
    if (std::ranges::count(models, model.name, &NamedLoo::name) > 1) {
      throw ValueError(message("compare: the name \"", model.name, "\" is used twice."), site);
    }
    if (model.loo.pointwise.size() == 0) {
      throw ValueError(message("compare: \"", model.name, "\" has no pointwise values."), site);
    }
    comparison.rows.push_back(
        {.name = model.name,
         .elpd = model.loo.elpd,
         .standard_error = model.loo.standard_error,
         .p_loo = model.loo.p_loo,
         .difference = model.loo.elpd - best.loo.elpd,
         .difference_error = checking::error_of_sum(elpd_differences(model, best, site))});
    for (const std::string& warning : model.loo.warnings) {
      comparison.warnings.push_back(message("\"", model.name, "\": ", warning));
    }
  }
  std::ranges::stable_sort(comparison.rows, std::greater(), &Comparison::Row::elpd);
  return comparison;
}

std::ostream& operator<<(std::ostream& out, const Comparison& comparison) {
  constexpr std::size_t columns = 6;
  std::vector<std::array<std::string, columns>> lines = {
      {"", "elpd", "se", "p_loo", "difference", "se"}};
  for (const Comparison::Row& row : comparison.rows) {
    lines.push_back({row.name, text::fixed(row.elpd, 1), text::fixed(row.standard_error, 1),
                     text::fixed(row.p_loo, 1), text::fixed(row.difference, 1),
                     text::fixed(row.difference_error, 1)});
  }
  std::array<std::size_t, columns> widths{};
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < columns; ++i) {
      widths[i] = std::max(widths[i], characters_in(line[i]));
    }
  }
  for (const auto& line : lines) {
    out << line[0] << std::string(widths[0] - characters_in(line[0]), ' ');
    for (std::size_t i = 1; i < columns; ++i) {
      out << std::string(2 + widths[i] - line[i].size(), ' ') << line[i];
    }
    out << '\n';
  }
  for (const std::string& warning : comparison.warnings) out << "Warning: " << warning << '\n';
  return out;
}

}  // namespace weir::stats

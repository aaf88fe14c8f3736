// A posterior as one HTML page that needs no other file.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "weir/stats/diagnostics.h"
#include "weir/stats/draws.h"

namespace population {

/// A curve's posterior median and 90% interval at each `x`. Its title and labels may have
/// subscripts and superscripts: "dR/dm_{1} [Gpc^{−3} yr^{−1} M_{⊙}^{−1}]".
struct Band {
  std::string title{}, x_label{}, y_label{};
  bool log_y = false;
  std::vector<double> x{}, low{}, median{}, high{};
  std::vector<double> truth{};  ///< May be empty.
};

/// How a parameter is shown. Its symbol and unit may have subscripts, as a Band's labels may.
struct Label {
  std::string symbol{}, unit{}, prior{};
};

/// The evidence that one run found for its model.
struct ComparedModel {
  std::string run{}, model{};
  double log_evidence = 0, standard_error = 0;
};

inline constexpr std::size_t most_in_corner = 10;

/// All text is plain, and is escaped on its way into the page.
struct Report {
  std::string title{};
  std::vector<std::pair<std::string, std::string>> facts{};
  std::vector<std::string> notes{};
  weir::stats::Values draws{};                      ///< Each is [chain, draw].
  std::vector<std::vector<std::string>> corners{};  ///< The names in each corner plot.
  weir::stats::Transitions transitions{};
  weir::stats::Summary summary{};
  std::map<std::string, double> truth{};  ///< Values to mark, by name.
  std::vector<Band> bands{};
  std::map<std::string, Label> labels{};
  std::vector<ComparedModel> models{};  ///< This run's model, and then any others.
};

/// Draws or curves of unequal sizes are a ShapeError. A corner plot of an unknown name, or of more
/// than 10, is a ValueError.
std::string report_html(const Report& report);

}  // namespace population

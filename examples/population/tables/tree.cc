#include "population/tables/tree.h"

#include <algorithm>
#include <map>

namespace population {
namespace {

bool has_member(const Tree& tree, const Keys& keys, std::string_view name) {
  return std::ranges::count(tree.members(keys), name) > 0;
}

bool is_samples_table(const Tree& tree, const Keys& keys) {
  return tree.has_records(keys) ||
         (has_member(tree, keys, "parameter_names") && has_member(tree, keys, "samples"));
}

/// Where each labelled analysis has its samples.
std::map<std::string, Keys> analyses_in(const Tree& tree) {
  std::map<std::string, Keys> tables;
  const auto add = [&](const std::string& label, const Keys& keys) {
    if (is_samples_table(tree, keys)) tables.emplace(label, keys);
  };
  for (const std::string& label : tree.members({})) {
    add(label, {label, "posterior_samples"});
    if (label.find("posterior") != std::string::npos) add(label, {label});
  }
  // Early versions of PESummary nest the two names the other way round.
  for (const std::string& label : tree.members({"posterior_samples"})) {
    add(label, {"posterior_samples", label});
  }
  return tables;
}

Provenance pesummary_provenance(const Tree& tree, const std::string& label) {
  Provenance provenance;
  for (const std::string& parameter : tree.members({label, "priors", "analytic"})) {
    provenance.program = Program::pesummary;
    provenance.priors[parameter] =
        parse_distribution(tree.text({label, "priors", "analytic", parameter}));
  }
  return provenance;
}

/// Bilby saves one analysis, as a member for each column under `posterior`. Its other members, such
/// as the nested samples and their weights, do not describe that table.
std::unique_ptr<Sheet> open_posterior(Tree& tree, const std::filesystem::path& path) {
  if (has_member(tree, {"posterior"}, "block0_values") ||
      has_member(tree, {"data", "posterior"}, "block0_values")) {
    refuse(path,
           "holds a table in the HDF5 format of pandas, as early versions of Bilby wrote it. ",
           "Save the result as JSON, or the samples as text");
  }
  Keys keys = {"posterior"};
  if (has_member(tree, keys, "content")) keys.emplace_back("content");  // A data frame in JSON.
  if (tree.members(keys).empty()) {
    refuse(path,
           "has no posterior samples in <label>/posterior_samples, posterior_samples/<label> ",
           "or posterior. It holds ", listing(tree.members({})));
  }
  if (!has_member(tree, {}, "search_parameter_keys")) {
    return tree.open_columns(keys, Surroundings::related);
  }
  Provenance provenance{Program::bilby, parse_bilby_priors(tree.text({"priors"}))};
  std::unique_ptr<Sheet> sheet = tree.open_columns(keys, Surroundings::unrelated);
  sheet->set_provenance(std::move(provenance));
  return sheet;
}

}  // namespace

std::string slashed(const Keys& keys) {
  std::string text;
  for (const std::string& key : keys) text += (text.empty() ? "" : "/") + key;
  return text;
}

std::unique_ptr<Sheet> open_analysis(Tree& tree, const std::filesystem::path& path,
                                     const std::vector<std::string>& labels) {
  const std::map<std::string, Keys> tables = analyses_in(tree);
  if (tables.empty()) return open_posterior(tree, path);
  std::vector<std::string> held;
  held.reserve(tables.size());
  for (const auto& [label, table] : tables) held.push_back(label);
  if (labels.empty() && held.size() > 1) {
    refuse(path, "holds several analyses. Choose one with --label: ", listing(held));
  }
  const std::vector<std::string>& wanted = labels.empty() ? held : labels;
  const auto chosen = std::find_first_of(wanted.begin(), wanted.end(), held.begin(), held.end());
  if (chosen == wanted.end()) {
    refuse(path, "has no analysis labelled ", listing(labels), ". It holds ", listing(held));
  }
  const Keys& keys = tables.at(*chosen);
  Provenance provenance = pesummary_provenance(tree, *chosen);
  std::unique_ptr<Sheet> sheet = tree.has_records(keys)
                                     ? tree.open_columns(keys, Surroundings::related)
                                     : tree.open_matrix(keys);
  sheet->set_provenance(std::move(provenance));
  return sheet;
}

}  // namespace population

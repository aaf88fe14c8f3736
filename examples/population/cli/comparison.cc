#include "population/cli/comparison.h"

#include <algorithm>
#include <cmath>

#include "population/model/ranks.h"
#include "population/settings/settings_file.h"
#include "weir/weir.h"

namespace population {
namespace {

constexpr int evidence_version = 1;

}  // namespace

std::vector<double> fingerprint_of(const Catalogue& catalogue) {
  const auto sums = weir::jit([](const Catalogue& data) {
    std::vector<Array> totals;
    for (const Samples* samples : {&data.events, &data.injections}) {
      const Array is_padding = samples->log1p_z > std::log(padding_redshift);
      for (const Array& column : {samples->m1, samples->m2, samples->log1p_z, samples->base}) {
        totals.push_back(sum(where(is_padding, 0.0, column)));
      }
    }
    return weir::concatenate({ranks().sum(weir::stack(totals)), reshape(data.generated, {1})});
  });
  std::vector<double> fingerprint = sums(catalogue).to_vector<double>();
  fingerprint.push_back(static_cast<double>(event_count(catalogue)));
  return fingerprint;
}

std::string evidence_record(const Model& model, const Evidence& evidence,
                            const std::vector<double>& fingerprint) {
  const nlohmann::ordered_json record = {{"format_version", evidence_version},
                                         {"model", model.text()},
                                         {"settings", model.settings()},
                                         {"log_evidence", evidence.log_evidence},
                                         {"standard_error", evidence.standard_error},
                                         {"data", fingerprint}};
  return record.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

ComparedModel read_evidence(const std::filesystem::path& folder, const Model& own,
                            const std::vector<double>& fingerprint) {
  const std::filesystem::path path = folder / "evidence.json";
  if (!exists(path)) {
    refuse(folder, "has no evidence.json. Finish a run there, or --resume one to compute it");
  }
  const SettingsFile file(path, 2, R"({"log_evidence": -12.5, ...})");
  file.require_version(evidence_version);
  try {
    const nlohmann::json& record = file.json();
    const auto agree = [](double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(a); };
    if (!std::ranges::equal(record.at("data").get<std::vector<double>>(), fingerprint, agree)) {
      refuse(folder, "holds a run on other data, or on data that were read with other flags, so ",
             "its evidence cannot be compared");
    }
    std::vector<std::string> description = {record.at("model").get<std::string>()};
    const std::vector<std::string> ours = own.settings();
    if (description[0] == own.text()) {
      for (const auto& setting : record.at("settings").get<std::vector<std::string>>()) {
        if (std::ranges::count(ours, setting) == 0) description.push_back(setting);
      }
    }
    return {folder.string(), listing(description), record.at("log_evidence"),
            record.at("standard_error")};
  } catch (const nlohmann::json::exception&) {
    file.fail(0,
              "needs the texts 'model' and 'settings', and the numbers 'log_evidence', "
              "'standard_error' and ",
              "'data'");
  }
}

}  // namespace population

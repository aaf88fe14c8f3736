// The record of a run's evidence, by which later runs compare their models with its own.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "population/analysis/evidence.h"
#include "population/model/model.h"
#include "population/report/report.h"

namespace population {

/// Sums over all the samples of a catalogue, which do not depend on the model. Evidences can be
/// compared only if these agree. On several ranks, all must call it.
std::vector<double> fingerprint_of(const Catalogue& catalogue);

/// The text of a run's evidence.json.
std::string evidence_record(const Model& model, const Evidence& evidence,
                            const std::vector<double>& fingerprint);

/// Reads the record in a run's folder, and describes its model by its parts. If those are the
/// parts of `own`, it adds the settings that differ. Throws InputError if the run had other data.
ComparedModel read_evidence(const std::filesystem::path& folder, const Model& own,
                            const std::vector<double>& fingerprint);

}  // namespace population

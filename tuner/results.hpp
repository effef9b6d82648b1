// Results as the JSON that the command prints and Python returns.
#pragma once

#include <cstdint>

#include "foretune/tuner.hpp"
#include "predictor/base/document.hpp"

namespace foretune::tuner {

Document to_document(const CollectResult& result);
Document to_document(const TrainResult& result);
Document to_document(const CompareResult& result);
Document to_document(const TuneResult& result);
Document to_document(const std::vector<InstalledModel>& models);
Document to_document(const RecheckResult& result);
Document to_document(const ImportResult& result);
Document to_document(const ExportResult& result);

TrainResult train_result_from(const Document& document);
/// `whose` is RUSAGE_SELF or RUSAGE_CHILDREN.
std::int64_t peak_memory_bytes(int whose);

}  // namespace foretune::tuner

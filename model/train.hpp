#pragma once

#include "datasets/table.hpp"
#include "model/covering.hpp"
#include "model/progress.hpp"
#include "model/settings.hpp"

namespace foretune {

/// Trains on the table's sweeps at `chosen`, starting from `earlier` if there is one. Throws InputError if they hold
/// nothing to learn from.
std::shared_ptr<Model> train(const Table& table, const std::vector<std::size_t>& chosen, TrainSettings settings,
                             const Model* earlier, const Covering* covering, const FitProgress& progress);

}  // namespace foretune

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/ledger.hpp"

namespace foretune {

using Compile = std::function<std::vector<BuiltCandidate>(Evaluator&, std::span<const Configuration>)>;

/// Makes `wanted` the current series of its device, and copies into it the previous one's measurements whose
/// fingerprint and machine code have not changed. Call it within a transaction.
Ledger renew_series(Store& store, const Series& wanted, const Compile& compile, const Warn& warn);

/// The labels of up to `sample` binaries of the series that now compile to other code. Empty if the sources are the
/// same, and nothing if there is no telling: the compiler differs too, or no sampled binary is still used.
std::optional<std::vector<std::string>> changed_binaries(const Store& store, const Series& series, const Kernel& kernel,
                                                         std::size_t sample);

}  // namespace foretune

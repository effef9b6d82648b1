#pragma once

#include "collector/ledger.hpp"

namespace foretune {

/// Makes `wanted` the current series of its device, and copies into it the previous one's measurements whose code and
/// launch description have not changed. Without `builds`, none is copied. Call it within a transaction.
Ledger renew_series(Store& store, const Series& wanted, const Kernel& kernel, Builds* builds, const Warn& warn);

/// The labels of up to `sample` binaries of the series that now compile to other code. Empty if the sources are the
/// same, and nothing if they differ and the compiler does too, so that there is no telling.
std::optional<std::vector<std::string>> changed_binaries(const Store& store, const Series& series, const Kernel& kernel,
                                                         std::size_t sample);

}  // namespace foretune

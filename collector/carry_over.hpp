#pragma once

#include "collector/ledger.hpp"

namespace foretune {

struct CarryOver {
  std::size_t kept = 0;
  std::size_t stale = 0;
};

/// Copies into the ledger's series those measurements of `previous` whose code and launches have not changed, so that
/// a new comment or a new schedule costs no new timing. `previous` keeps all of its own.
CarryOver carry_over(Store& store, const Series& previous, const Kernel& kernel, Ledger& ledger, Builds& builds);

/// The labels of up to `sample` binaries of the series that now compile to other code. Empty if the sources are the
/// same, and nothing if they differ and the compiler does too, so that there is no telling.
std::optional<std::vector<std::string>> changed_binaries(const Store& store, const Series& series, const Kernel& kernel,
                                                         std::size_t sample);

}  // namespace foretune

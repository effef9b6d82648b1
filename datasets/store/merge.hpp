#pragma once

#include "datasets/store/store.hpp"

namespace foretune {

struct MergeCount {
  std::size_t added = 0;
  /// Those that the target had already, and kept.
  std::size_t present = 0;
};

/// Copies measurements in one transaction. Devices and revisions stay apart, and merging twice changes nothing.
MergeCount merge(const Store& from, Store& into);
/// Only these series of `from`.
MergeCount merge(const Store& from, const std::vector<Series>& series, Store& into);

}  // namespace foretune

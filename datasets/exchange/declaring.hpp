// An imported table gets a spec too: one with fields and parameters, but no launches.
#pragma once

#include "datasets/exchange/imported.hpp"

namespace foretune {

/// A problem or a configuration as the spec spells it, or why the spec has no such thing.
struct Bound {
  Record record;
  std::string refusal = {};
};

struct Declared {
  std::shared_ptr<const Spec> spec;
  /// In the order of the table's records.
  std::vector<Bound> problems;
  std::vector<Bound> configurations;
};

/// Names and words that differ from those of `earlier`, or from each other, only in letter case take the first
/// spelling.
Declared declare(const std::string& kernel, const ImportedTable& table, const ImportOptions& options,
                 const Spec* earlier);

}  // namespace foretune

#pragma once

#include "datasets/exchange/imported.hpp"
#include "datasets/store/store.hpp"

namespace foretune {

struct StoredTable {
  std::string kernel;
  std::string device;
  std::size_t problems = 0;
  /// Rows that the database now reflects, and how many of those are failed runs.
  std::size_t taken = 0;
  std::size_t failed = 0;
  /// New measurements. Rows that repeat a problem and a configuration make one, with their median time.
  std::size_t added = 0;
  /// The problems whose sweep does not cover the table's configurations, and so has no optimum.
  std::size_t incomplete = 0;
  /// What was understood. A table of winners has no reading.
  std::vector<std::string> fields = {};
  std::vector<std::string> parameters = {};
  std::vector<Reading> readings = {};
};

/// Stores all of it or nothing, and adds the rows that it cannot use to those left. Throws InputError if the database
/// has another kind of table under a kernel's name.
std::vector<StoredTable> store_imported(Imported& imported, Store& store);

}  // namespace foretune

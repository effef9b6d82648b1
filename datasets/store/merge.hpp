#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "datasets/store/store.hpp"

namespace foretune {

struct MergeCount {
  std::size_t added = 0;
  /// Those that the target had already.
  std::size_t present = 0;
  /// Of those, the ones for which it had another result, and one of them in words.
  std::size_t conflicts = 0;
  std::string conflict = {};
};

/// Copies measurements in one transaction. Devices and revisions stay apart, merging twice changes nothing, and the
/// order does not matter. Throws InputError if the two hold different kinds of results under one kernel's name.
MergeCount merge(const Store& from, Store& into);
/// Only these series of `from`.
MergeCount merge(const Store& from, const std::vector<Series>& series, Store& into);
/// All of the files or none, with one open at a time.
MergeCount merge(std::span<const std::filesystem::path> files, Store& into);

/// Lets `add` write to a database. A new one is made under another name, so that refused input leaves no file.
void add_to_database(const std::filesystem::path& file, const std::function<void(Store&)>& add);

}  // namespace foretune

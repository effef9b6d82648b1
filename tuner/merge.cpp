#include <fmt/format.h>

#include <filesystem>

#include "datasets/store/merge.hpp"
#include "tuner/chores.hpp"

namespace foretune::tuner {

Document merge_files(const MergeOptions& options, const Monitor& monitor) {
  std::vector<std::filesystem::path> files;
  std::error_code ignored;
  for (const std::string& file : options.files) {
    if (!std::filesystem::equivalent(file, options.db, ignored)) files.emplace_back(file);
  }
  // A new database is made in memory first, so that inputs which are refused leave no file.
  const bool is_new = !std::filesystem::exists(options.db);
  Store target = is_new ? Store::in_memory() : Store::write(options.db);
  const MergeCount count = merge(files, target);
  if (is_new) save_new(target, options.db);
  if (count.conflicts > 0) {
    monitor.note(fmt::format("{} measurements conflict with others, and one of each is kept. The first is {}",
                             count.conflicts, count.conflict));
  }
  return Document::table({{"added", count.added}, {"already_present", count.present}, {"conflicts", count.conflicts}});
}

}  // namespace foretune::tuner

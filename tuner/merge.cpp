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
  MergeCount count;
  add_to_database(options.db, [&](Store& store) { count = merge(files, store); });
  if (count.conflicts > 0) {
    monitor.note(fmt::format("{} measurements conflict with others, and one of each is kept. The first is {}",
                             count.conflicts, count.conflict));
  }
  return Document::table({{"added", count.added}, {"already_present", count.present}, {"conflicts", count.conflicts}});
}

}  // namespace foretune::tuner

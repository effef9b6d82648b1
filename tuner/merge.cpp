#include <filesystem>

#include "datasets/store/merge.hpp"
#include "tuner/chores.hpp"

namespace foretune::tuner {

Document merge_files(const MergeOptions& options, const Monitor& /*monitor*/) {
  // Every input is opened first, so that a bad one leaves the target as it was.
  std::vector<Store> inputs;
  std::error_code ignored;
  for (const std::string& file : options.files) {
    if (!std::filesystem::equivalent(file, options.db, ignored)) inputs.push_back(Store::read(file));
  }
  Store target = Store::write(options.db);
  MergeCount total;
  target.database().transaction([&] {
    for (const Store& input : inputs) {
      const MergeCount count = merge(input, target);
      total.added += count.added;
      total.present += count.present;
    }
  });
  return Document::table({{"added", total.added}, {"already_present", total.present}});
}

}  // namespace foretune::tuner

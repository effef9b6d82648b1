#include "datasets/store/merge.hpp"

#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"

namespace foretune {

void merge_command(const Arguments& arguments) {
  // Every input is opened first, so that a bad one leaves the target as it was.
  std::vector<Store> inputs;
  std::error_code ignored;
  for (const std::string& file : arguments.words) {
    if (!std::filesystem::equivalent(file, arguments.db, ignored)) inputs.push_back(Store::read(file));
  }
  Store target = Store::write(arguments.db);
  MergeCount total;
  target.database().transaction([&] {
    for (const Store& input : inputs) {
      const MergeCount count = merge(input, target);
      total.added += count.added;
      total.present += count.present;
    }
  });
  if (arguments.json) return print_json(Document::table({{"added", total.added}, {"already_present", total.present}}));
  fmt::print("added {} measurements to {}; {} were there already\n", total.added, arguments.db, total.present);
}

}  // namespace foretune

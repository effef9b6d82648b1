#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "datasets/store/archive.hpp"

namespace foretune {

void export_command(const Arguments& arguments) {
  const Target target = find_target(arguments);
  const Store store = open_measurements(target, arguments);
  check_output(arguments.out, {store.origin()});
  const std::string bytes = make_archive(store, select_series(store, target.name, selection_of(arguments)));
  publish_file(arguments.out, bytes);
  if (arguments.json) return print_json(Document::table({{"file", arguments.out}, {"bytes", bytes.size()}}));
  fmt::print("wrote {} ({} bytes)\n", arguments.out, bytes.size());
}

}  // namespace foretune

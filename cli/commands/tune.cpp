#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "collector/collector.hpp"

namespace foretune {
namespace {

std::vector<std::string> train_command_line(const Arguments& arguments) {
  std::vector<std::string> words = {helper_program("foretune-train"), "train",
                                    "--seed=" + std::to_string(arguments.seed), "--train-on=" + arguments.train_on};
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("{}={}", option, value));
  };
  add("--db", arguments.db);
  add("--out", arguments.out);
  add("--from", arguments.from);
  add("--device", arguments.device);
  add("--cache", arguments.cache);
  add("--holdout", arguments.holdout ? fmt::format("{}", *arguments.holdout) : "");
  for (const std::string& setting : arguments.settings) add("--set", setting);
  words.insert(words.end(), {"--", arguments.kernel});
  return words;
}

}  // namespace

int tune_command(const Arguments& arguments) {
  const Target target = find_target(arguments);
  Arguments step = arguments;
  if (target.default_model.empty() && (step.out.empty() || step.db.empty())) target.runnable();
  if (step.out.empty()) step.out = target.default_model;
  if (step.db.empty()) step.db = std::filesystem::path(target.default_model).replace_extension(".db");
  // Whatever would stop the training is found out before the GPU time is spent.
  helper_program("foretune-train");
  check_output(step.out, {step.db});
  if (!step.from.empty()) read_model(step.from);

  const CollectReport report = collect(step);
  note(summary_of(report));
  step.device = report.device.name;
  if (const int status = Process(train_command_line(step), {{STDERR_FILENO, STDOUT_FILENO}}).wait(); status != 0)
    return status == 2 ? 2 : 1;
  step.model = step.out;
  step.problems.clear();
  compare_command(step);
  return 0;
}

}  // namespace foretune

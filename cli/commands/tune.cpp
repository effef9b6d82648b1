#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "cli/retuning.hpp"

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
  add("--max-binaries", arguments.max_binaries ? std::to_string(*arguments.max_binaries) : "");
  for (const std::string& setting : arguments.settings) add("--set", setting);
  words.insert(words.end(), {"--", arguments.kernel});
  return words;
}

void train_with(Arguments arguments, const std::string& from, const std::string& device) {
  arguments.from = from;
  arguments.device = device;
  const int status = Process(train_command_line(arguments), {{STDERR_FILENO, STDOUT_FILENO}}).wait();
  if (status == 0) return;
  const std::string message = "training failed; the measurements are kept in " + arguments.db;
  if (status == 2) throw InputError(message);
  throw Error(message);
}

// Both return whether there is anything to compare the new model with.
bool tune_afresh(Arguments& step) {
  const CollectReport report = collect(step);
  note(summary_of(report));
  train_with(step, step.from, step.device = report.device.name);
  if (step.holdout != 0) return true;
  const Store store = Store::read(step.db);
  const auto problems = store.problems(store.series(find_target(step).name).front().kernel_id);
  return std::ranges::any_of(problems, [](const auto& entry) { return entry.second.is_test; });
}
bool tune_from_model(Arguments& step) {
  constexpr double kept_out = 0.2;
  if (!step.devices.empty())
    throw InputError("with --from and a budget, each round waits for the last, so give one --gpu");
  step.holdout = step.holdout.value_or(kept_out);
  const Retuned retuned =
      retune(step, [&](const std::string& from, const std::string& device) { train_with(step, from, device); });
  note(fmt::format("{} measurements in all; wrote {}", retuned.measurements, step.out));
  step.device = retuned.device;
  if (!step.replay.empty()) step.db = step.replay;
  return !step.replay.empty() || retuned.examined > 0;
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

  const bool retunes = !step.from.empty() && (!step.budget.empty() || step.measurements);
  if (!(retunes ? tune_from_model(step) : tune_afresh(step))) {
    if (step.json) print_json(Document::table({{"problems", 0}}));
    return 0;
  }
  step.model = step.out;
  step.problems.clear();
  compare_command(step);
  return 0;
}

}  // namespace foretune

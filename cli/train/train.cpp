#include "model/train.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "cli/train/commands.hpp"
#include "datasets/split.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/files.hpp"

namespace foretune {
namespace {

constexpr double default_holdout = 0.2;

// The shipped measurements are of several devices, each of which has a model of its own.
TableSelection selection_to_learn(const Target& target, const Arguments& arguments) {
  TableSelection selection = selection_of(arguments);
  const Models shipped = arguments.db.empty() && selection.device.empty() ? shipped_models(target.name) : Models();
  if (!shipped.empty())
    selection.device = closest_model(shipped, choose_device(arguments, shipped))->devices.front().name;
  return selection;
}

std::vector<std::size_t> sweeps_to_learn(const Table& table, const Arguments& arguments) {
  const bool has_tests =
      std::any_of(table.sweeps.begin(), table.sweeps.end(), [](const Sweep& sweep) { return sweep.is_test; });
  const double holdout = arguments.holdout.value_or(has_tests ? 0 : default_holdout);
  std::vector<std::size_t> chosen = training_sweeps(table, holdout);
  if (chosen.empty() && !arguments.holdout) chosen = training_sweeps(table, 0);
  if (!chosen.empty()) return chosen;
  throw InputError(training_sweeps(table, 0).empty()
                       ? "every measured problem is a test problem; collect others to train on"
                       : fmt::format("a holdout of {} leaves no problem to train on; give --holdout 0", holdout));
}

std::optional<Covering> covering_for(const Target& target, const Table& table, const std::vector<std::size_t>& chosen,
                                     const Arguments& arguments) {
  if (!arguments.max_binaries) {
    if (!arguments.problems.empty()) throw InputError("train takes --problems only with --max-binaries");
    return std::nullopt;
  }
  if (arguments.problems.empty()) return cover(table, measured_demand(table, chosen), *arguments.max_binaries);
  std::vector<Record> problems;
  for (const ListedProblem& listed : listed_or_test_problems(target, *table.spec, arguments))
    problems.push_back(to_record(*table.spec, listed.problem));
  const Models judges = find_models(target, arguments.from);
  if (judges.empty())
    throw InputError("it takes a model to say what these problems need; train one, and give it as --from");
  return cover(table, expected_demand(table, *closest_model(judges, table.devices.front()), problems),
               *arguments.max_binaries);
}

Document report_cap(const Covering& covering, const Table& table, const std::vector<std::size_t>& chosen,
                    bool is_quiet) {
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    if (table.sweeps[i].is_complete && !std::ranges::binary_search(chosen, i)) others.push_back(i);
  }
  Document report = Document::table({{"binaries", covering.binaries}, {"all_binaries", covering.all_binaries}});
  for (const bool is_training : {true, false}) {
    const CoveringCost cost = cost_of(covering, measured_demand(table, is_training ? chosen : others));
    if (cost.covered + cost.uncovered == 0) continue;
    report.set(is_training ? "training" : "held_out",
               Document::table({{"share", cost.share}, {"problems", cost.covered}, {"uncovered", cost.uncovered}}));
    if (is_quiet) continue;
    fmt::print(
        "{} of {} binaries reach {:.4f} of the optimum on {} {} problems; {} more have no configuration among them\n",
        covering.binaries, covering.all_binaries, cost.share, cost.covered, is_training ? "training" : "held-out",
        cost.uncovered);
  }
  return report;
}

}  // namespace

void train_command(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  if (arguments.holdout && !(*arguments.holdout >= 0 && *arguments.holdout < 1))
    throw InputError("--holdout is a fraction: at least 0, and under 1");
  TrainSettings settings{.seed = arguments.seed, .on_gpu = arguments.train_on == "cuda"};
  settings.set(arguments.settings);
  const Target target = find_target(arguments);
  const std::shared_ptr<const Model> earlier = arguments.from.empty() ? nullptr : read_model(arguments.from);
  const Table table = [&] {
    const Store store = open_measurements(target, arguments);
    check_output(arguments.out, {store.origin()});
    return table_of(store, target, select_series(store, target.name, selection_to_learn(target, arguments)));
  }();
  const std::vector<std::size_t> chosen = sweeps_to_learn(table, arguments);

  const std::optional<Covering> covering = covering_for(target, table, chosen, arguments);
  const Document cap = covering ? report_cap(*covering, table, chosen, arguments.json) : Document();

  std::optional<ProgressBar> bar(std::in_place, "training");
  const auto model = train(table, chosen, settings, earlier.get(), covering ? &*covering : nullptr,
                           [&](double done, double loss) { bar->update(done, fmt::format("loss {:.3f}", loss)); });
  bar.reset();
  const auto learnt = static_cast<std::size_t>(model->provenance["problems"].integer());
  if (learnt < chosen.size())
    note(fmt::format("{} problems were left out: their configurations break a rule, or failed elsewhere",
                     chosen.size() - learnt));
  const std::string bytes = encode_model(*model);
  publish_file(arguments.out, bytes);

  const double seconds = seconds_since(start);
  if (!arguments.json) {
    return fmt::print("trained on {} problems in {}, with {} kept out; wrote {} ({} bytes)\n", learnt,
                      duration_text(seconds), table.sweeps.size() - chosen.size(), arguments.out, bytes.size());
  }
  print_json(Document::table({{"model", arguments.out},
                              {"bytes", bytes.size()},
                              {"problems", learnt},
                              {"held_out", table.sweeps.size() - chosen.size()},
                              {"cap", cap},
                              {"seconds", seconds},
                              {"peak_memory_bytes", peak_memory_bytes(Whose::own)},
                              {"settings", model->provenance["settings"]}}));
}

}  // namespace foretune

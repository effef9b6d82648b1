#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>

#include "datasets/split.hpp"
#include "model/train.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/files.hpp"
#include "tuner/output_file.hpp"
#include "tuner/results.hpp"
#include "tuner/trainer/trainer.hpp"

namespace foretune::tuner {
namespace {

// The shipped measurements are of several devices, each of which has a model of its own.
TableSelection selection_to_learn(const Target& target, const TrainOptions& options) {
  TableSelection selection = selection_of(options.device, options.cache);
  const Models shipped = options.db.empty() && selection.device.empty() ? shipped_models(target.name) : Models();
  if (!shipped.empty())
    selection.device = closest_model(shipped, choose_device(options.device, shipped))->devices.front().name;
  return selection;
}

std::vector<std::size_t> sweeps_to_learn(const Table& table, const TrainOptions& options) {
  const bool has_tests = std::ranges::any_of(table.sweeps, &Sweep::is_test);
  const double holdout = options.learn.holdout.value_or(has_tests ? 0 : default_holdout);
  std::vector<std::size_t> chosen = training_sweeps(table, holdout);
  if (chosen.empty() && !options.learn.holdout) chosen = training_sweeps(table, 0);
  if (!chosen.empty()) return chosen;
  throw InputError(training_sweeps(table, 0).empty()
                       ? "every measured problem is a test problem; collect others to train on"
                       : fmt::format("a holdout of {} leaves no problem to train on; give --holdout 0", holdout));
}

std::optional<Covering> covering_for(const Target& target, const Table& table, const std::vector<std::size_t>& chosen,
                                     const TrainOptions& options) {
  if (!options.learn.max_binaries) {
    if (!options.problems.empty()) throw InputError("train takes --problems only with --max-binaries");
    return std::nullopt;
  }
  if (options.problems.empty()) return cover(table, measured_demand(table, chosen), *options.learn.max_binaries);
  std::vector<Record> problems;
  for (const ListedProblem& listed : target.problems(*table.spec, options.problems))
    problems.push_back(to_record(*table.spec, listed.problem));
  const Models judges = target.find_models(options.learn.from == model_in_use ? "" : options.learn.from);
  if (judges.empty())
    throw InputError("it takes a model to say what these problems need; train one, and give it as --from");
  return cover(table, expected_demand(table, *closest_model(judges, table.devices.front()), problems),
               *options.learn.max_binaries);
}

void add_costs(const Covering& covering, const Table& table, const std::vector<std::size_t>& chosen,
               TrainResult& result) {
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    if (table.sweeps[i].is_complete && !std::ranges::binary_search(chosen, i)) others.push_back(i);
  }
  const auto cost_on = [&](const std::vector<std::size_t>& sweeps) {
    const auto [share, covered, uncovered] = cost_of(covering, measured_demand(table, sweeps));
    return covered + uncovered == 0 ? std::nullopt : std::optional(CapCost{share, covered, uncovered});
  };
  result.binaries = covering.binaries;
  result.all_binaries = covering.all_binaries;
  result.training_cost = cost_on(chosen);
  result.held_out_cost = cost_on(others);
}

}  // namespace

TrainResult train_here(const TrainOptions& options, const Monitor& monitor) {
  const auto start = std::chrono::steady_clock::now();
  if (options.learn.holdout && !(*options.learn.holdout >= 0 && *options.learn.holdout < 1))
    throw InputError("--holdout is a fraction: at least 0, and under 1");
  TrainSettings settings{.seed = options.seed, .on_gpu = options.learn.train_on == "cuda"};
  settings.set(options.learn.set);
  const Target target(options.kernel, monitor);
  check_output(options.out, Writing::model, {options.db, options.problems.file}, target.kernel);
  const Table table = [&] {
    const Store store = target.measurements(options.db);
    return target.table(store, select_series(store, target.name, selection_to_learn(target, options)));
  }();

  const auto earlier =
      options.learn.from.empty() ? nullptr : target.earlier_model(options.learn.from, table.devices.front());
  const std::vector<std::size_t> chosen = sweeps_to_learn(table, options);
  const std::optional<Covering> covering = covering_for(target, table, chosen, options);
  const auto model = foretune::train(table, chosen, settings, earlier.get(), covering ? &*covering : nullptr,
                                     [&](double done, double loss) {
                                       monitor.progress({"training", done, fmt::format("loss {:.3f}", loss)});
                                     });
  const auto learnt = static_cast<std::size_t>(model->provenance["problems"].integer());
  if (learnt < chosen.size())
    monitor.note(fmt::format("{} problems were left out: their configurations break a rule, or failed elsewhere",
                             chosen.size() - learnt));
  const std::string bytes = encode_model(*model);
  publish_file(options.out, bytes);

  TrainResult result{.model = options.out,
                     .bytes = bytes.size(),
                     .problems = learnt,
                     .held_out = table.sweeps.size() - chosen.size(),
                     .seconds = seconds_since(start),
                     .peak_memory_bytes = peak_memory_bytes(RUSAGE_SELF),
                     .settings = model->provenance["settings"].record()};
  if (covering) add_costs(*covering, table, chosen, result);
  return result;
}

}  // namespace foretune::tuner

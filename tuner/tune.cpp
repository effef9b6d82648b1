#include <fmt/format.h>

#include <filesystem>
#include <optional>

#include "kernels/installed_models.hpp"
#include "tuner/installation.hpp"
#include "tuner/limited_tuning.hpp"
#include "tuner/output_file.hpp"
#include "tuner/scored.hpp"

namespace foretune::tuner {
namespace {

// A search leaves few complete sweeps, or none. A replay's own are then the ones to score the model on.
std::optional<CompareResult> comparison_of(const Target& target, const CollectOptions& measuring,
                                           const TuneResult& tuned) {
  const bool uses_replay = tuned.collected->guided && !measuring.backend.replay.empty();
  CompareOptions options{measuring.kernel, uses_replay ? measuring.backend.replay : tuned.db, tuned.model,
                         tuned.collected->device.name};
  options.backend = measuring.backend;
  try {
    return compare(options, target.monitor);
  } catch (const NothingToCompare&) {
    return std::nullopt;
  }
}

}  // namespace

TuneResult tune(const TuneOptions& options, const Monitor& monitor) {
  check_options(options);
  const Duration racing =
      std::chrono::ceil<Duration>(options.collect.budget * (options.install ? part_for_installing : 0));
  const Duration budget = std::max(options.collect.budget - racing, std::min(options.collect.budget, Duration(1)));
  const CollectLimits limits = CollectLimits::within(budget, options.collect.measurements);
  const Target target(options.collect.kernel, monitor);
  CollectOptions measuring = options.collect;
  if (!target.kernel && (options.out.empty() || measuring.db.empty())) target.runnable();
  helper_program("foretune-train", "LibTorch");
  const bool is_limited = measuring.budget.count() > 0 || measuring.measurements;
  TrainOptions training{.kernel = measuring.kernel,
                        .out = options.out,
                        .cache = measuring.backend.cache,
                        .seed = measuring.seed,
                        .learn = options.learn};

  std::optional<Collecting> collecting;
  std::optional<Installation> installation;
  if (options.install) {
    if (!measuring.devices.empty()) throw InputError("--install makes a model for one GPU, so give one --gpu");
    installation.emplace(target, collecting.emplace(target, measuring).backend->identity().device);
    if (training.learn.from.empty() && installation->has_model_in_use()) training.learn.from = model_in_use;
    if (training.out.empty()) training.out = installation->work_file(".ftm");
    if (measuring.db.empty()) measuring.db = installation->work_file(".db");
    measuring.budget = budget;
  }
  if (training.out.empty()) training.out = target.default_model;
  if (measuring.db.empty()) measuring.db = std::filesystem::path(target.default_model).replace_extension(".db");
  training.db = measuring.db;

  // Whatever would stop the training is found out before the GPU time is spent.
  check_output(training.out, Writing::model, {measuring.db, measuring.problems.file}, target.kernel);
  if (!training.learn.from.empty()) target.earlier_model(training.learn.from, {});

  TuneResult result{training.out, training.db, std::nullopt};
  const bool may_search = measuring.search == "guided" || (measuring.search.empty() && is_limited);
  if (may_search && measuring.devices.empty()) {
    if (!collecting) collecting.emplace(target, measuring);
    result.collected = measure_within(target, *collecting, measuring, limits, training.learn, !options.install);
  } else {
    result.collected = collect(measuring, monitor);
  }
  const CollectResult& collected = *result.collected;
  monitor.note(summary_of(collected));
  if (collected.pairs + collected.sweeps_found_complete + collected.best.size() == 0 && measuring.budget.count() > 0) {
    throw InputError(
        fmt::format("nothing was measured within {}. The binaries that were compiled are kept, so try again, "
                    "or give a larger --budget",
                    duration_text(std::chrono::duration<double>(budget).count())));
  }
  training.device = collected.device.name;
  const TrainResult trained = train(training, monitor);
  monitor.note(fmt::format("trained on {} problems in {}; wrote {}", trained.problems, duration_text(trained.seconds),
                           trained.model));
  if (trained.held_out > 0 || (collected.guided && !measuring.backend.replay.empty()))
    result.comparison = comparison_of(target, measuring, result);
  if (installation) {
    result.install = installation->offer(training.out, collecting.value(), racing);
  } else if (options.out.empty() && !target.is_builtin && !installed_files(target.name, nullptr).empty()) {
    monitor.note(fmt::format("an installed model of {0} answers before {1} on its GPU; see 'foretune installed {0}'",
                             target.name, training.out));
  }
  return result;
}

}  // namespace foretune::tuner

#include <fmt/format.h>

#include <filesystem>
#include <optional>

#include "kernels/installed_models.hpp"
#include "tuner/installation.hpp"
#include "tuner/output_file.hpp"
#include "tuner/retuning.hpp"

namespace foretune::tuner {
namespace {

// Returns the comparison to make afterwards, if any problem was kept out of training.
std::optional<CompareOptions> tune_afresh(const Target& target, const CollectOptions& options, TrainOptions training) {
  const CollectResult collected = collect(options, target.monitor);
  target.monitor.note(summary_of(collected));
  training.device = collected.device.name;
  const TrainResult trained = train(training, target.monitor);
  target.monitor.note(fmt::format("trained on {} problems in {}; wrote {}", trained.problems,
                                  duration_text(trained.seconds), trained.model));
  if (trained.held_out == 0) return std::nullopt;
  return CompareOptions{options.kernel, options.db, training.out, training.device};
}

}  // namespace

TuneResult tune(const TuneOptions& options, const Monitor& monitor) {
  check_options(options);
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
  Duration racing{0};
  if (options.install) {
    if (!measuring.devices.empty()) throw InputError("--install makes a model for one GPU, so give one --gpu");
    installation.emplace(target, collecting.emplace(target, measuring).backend->identity().device);
    if (training.learn.from.empty() && installation->has_model_in_use()) training.learn.from = model_in_use;
    if (training.out.empty()) training.out = installation->work_file(".ftm");
    if (measuring.db.empty()) measuring.db = installation->work_file(".db");
    racing = std::chrono::ceil<Duration>(measuring.budget * part_for_installing);
    measuring.budget = std::chrono::ceil<Duration>(measuring.budget * (1 - part_for_installing));
  }
  if (training.out.empty()) training.out = target.default_model;
  if (measuring.db.empty()) measuring.db = std::filesystem::path(target.default_model).replace_extension(".db");
  training.db = measuring.db;

  // Whatever would stop the training is found out before the GPU time is spent.
  check_output(training.out, Writing::model, {measuring.db, measuring.problems.file}, target.kernel);
  if (!training.learn.from.empty()) target.earlier_model(training.learn.from, {});

  std::optional<CompareOptions> comparing;
  if (training.learn.from.empty() || !is_limited) {
    comparing = tune_afresh(target, measuring, training);
  } else if (measuring.devices.empty()) {
    if (!collecting) collecting.emplace(target, measuring);
    comparing = retune(target, *collecting, measuring, training, !options.install);
  } else {
    throw InputError("with --from and a budget, each round waits for the last, so give one --gpu");
  }

  TuneResult result{training.out, training.db, std::nullopt};
  if (comparing) {
    comparing->backend = measuring.backend;
    result.comparison = compare(*comparing, monitor);
  }
  if (installation) {
    result.install = installation->offer(training.out, collecting.value(), racing);
  } else if (options.out.empty() && !target.is_builtin && !installed_files(target.name, nullptr).empty()) {
    monitor.note(fmt::format("an installed model of {0} answers before {1} on its GPU; see 'foretune installed {0}'",
                             target.name, training.out));
  }
  return result;
}

}  // namespace foretune::tuner

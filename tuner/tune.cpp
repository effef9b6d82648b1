#include <fmt/format.h>

#include <filesystem>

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
  CollectOptions collecting = options.collect;
  if (!target.kernel && (options.out.empty() || collecting.db.empty())) target.runnable();
  if (collecting.db.empty()) collecting.db = std::filesystem::path(target.default_model).replace_extension(".db");
  const TrainOptions training{.kernel = collecting.kernel,
                              .db = collecting.db,
                              .out = options.out.empty() ? target.default_model.string() : options.out,
                              .cache = collecting.backend.cache,
                              .seed = collecting.seed,
                              .learn = options.learn};

  // Whatever would stop the training is found out before the GPU time is spent.
  helper_program("foretune-train", "LibTorch");
  check_output(training.out, Writing::model, {collecting.db, collecting.problems.file}, target.kernel);
  if (!options.learn.from.empty()) read_model(options.learn.from);

  const bool retunes = !options.learn.from.empty() && (collecting.budget.count() > 0 || collecting.measurements);
  std::optional<CompareOptions> comparing = (retunes ? retune : tune_afresh)(target, collecting, training);
  if (!comparing) return {training.out, training.db, std::nullopt};
  comparing->backend = collecting.backend;
  return {training.out, training.db, compare(*comparing, monitor)};
}

}  // namespace foretune::tuner

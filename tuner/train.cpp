// The workflows that need LibTorch run in foretune-train, so that nothing else links it.
#include <fmt/format.h>

#include "tuner/rankers.hpp"
#include "tuner/results.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {
namespace {

Document ask_trainer(const char* action, const Document& options, const Monitor& monitor) {
  try {
    return Worker(WorkerCommand{helper_program("foretune-train", "LibTorch")})
        .call(Document::table({{"do", action}, {"options", options}}), Duration::max(), monitor);
  } catch (const Fault& fault) {
    throw Error(fmt::format("training failed: {}", fault.what()));
  }
}

Document ask_trainer(const char* action, const Flags& flags, const Monitor& monitor) {
  check_flags(flags);
  return ask_trainer(action, write_flags(flags), monitor);
}

}  // namespace

void train_rankers(const Document& jobs, const Monitor& monitor) { ask_trainer("rankers", jobs, monitor); }

TrainResult train(const TrainOptions& options, const Monitor& monitor) {
  TrainOptions own = options;
  return train_result_from(ask_trainer("train", flags_of(own), monitor));
}

Document latency(const ModelOptions& options, const Monitor& monitor) {
  ModelOptions own = options;
  return ask_trainer("latency", latency_flags(own), monitor);
}

}  // namespace foretune::tuner

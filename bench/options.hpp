// What `foretune bench` hands to the benchmark's library, as JSON.
#pragma once

#include <filesystem>
#include <string>

#include "datasets/shipped.hpp"
#include "tuner/flags.hpp"

namespace foretune {

struct BenchOptions {
  std::string kernel, model, winners, generate, input;
  tuner::Problems problems;
  tuner::BackendOptions backend;
  bool json = false;
};

inline tuner::Flags bench_flags(BenchOptions& options) {
  using namespace tuner;
  return Flags{kernel_flag(options.kernel),
               problems_flag(options.problems),
               model_flag(options.model),
               {"--winners", &options.winners, "DB", "Time this database's winners instead of predictions"},
               {"--generate", &options.generate, "NEURONS,LAYERS",
                "For sparse_dnn: a network by the Graph Challenge's rule"},
               {"--input", &options.input, "FILE", "For sparse_dnn: the input rows"}} +
         timing_flags(options.backend);
}

inline bool has_pytorch_peers(const std::string& kernel) {
  return std::filesystem::exists(program_folder() / "foretune-peers" / (kernel + "_peers.py"));
}

}  // namespace foretune

// The flags of each workflow.
#include "tuner/flags.hpp"

namespace foretune::tuner {
namespace {

// clang-format off
Flag db_flag(std::string& db, std::string_view label = "--db") { return {label, &db, "DB", "The database of measurements"}; }
Flag cache_flag(std::string& cache) { return {"--cache", &cache, "cold|warm", "The state of the L2 cache; cold if not given"}; }
Flag seed_flag(std::uint64_t& seed) { return {"--seed", &seed, "N", "The seed of all random choices"}; }
Flag samples_flag(std::optional<std::size_t>& samples) { return {"--samples", &samples, "N", "Draw this many problems"}; }
Flag replay_flag(BackendOptions& o) { return {"--replay", &o.replay, "DB", "Take times from this database instead of a GPU"}; }

Flags compiling_flags(BackendOptions& o) {
  return {{"--compile-timeout", &o.compile_timeout, "TIME", "The limit on compiling one binary (2m)"},
          {"--jobs", &o.jobs, "N", "Compilers to run at once; one for each core if not given"}};
}

Flags measuring_flags(CollectOptions& o) {
  return Flags{problems_flag(o.problems), samples_flag(o.samples), seed_flag(o.seed), device_flag(o.device), replay_flag(o.backend),
               {"--devices", &o.devices, "0,1,2", "The GPUs that share the work, or 'all'"},
               {"--budget", &o.budget, "TIME", "Stop measuring after this long, such as 90s or 5m"},
               {"--measurements", &o.measurements, "N", "Stop after this many measurements"},
               {"--search", &o.search, "exhaustive|guided", "Measure every configuration, or those that a model chooses. Else tune decides by its budget"},
               {"--no-vendor", &o.backend.no_vendor, "", "Do not time cuDNN beside conv2d"}} +
         timing_flags(o.backend) + compiling_flags(o.backend);
}

Flags learning_flags(LearnOptions& o) {
  return {{"--from", &o.from, "MODEL", "Start from this model; 'shipped' for the one that answers for this GPU now"},
          {"--holdout", &o.holdout, "FRACTION", "The share of problems to keep out: 0 if there are test problems, else 0.2"},
          {"--max-binaries", &o.max_binaries, "N", "Use only the N binaries that cover the problems best"},
          {"--train-on", &o.train_on, "cpu|cuda", "Where LibTorch runs (cpu)"},
          {"--set", &o.set, "NAME=VALUE", "Change a training setting"}};
}

}  // namespace

Flag kernel_flag(std::string& kernel) { return {"KERNEL!", &kernel, "", "A built-in kernel, a spec file, or a name in the database"}; }
Flag model_flag(std::string& model) { return {"--model", &model, "MODEL", "The model file; the shipped one if not given"}; }
Flag device_flag(std::string& device) { return {"--device", &device, "NAME", "A device such as h200; else the GPU present, or the model's own"}; }
Flag problems_flag(Problems& problems) { return {"--problems", &problems, "FILE", "A list of problems: CSV, or lines of FIELD=VALUE"}; }

Flags search_flags(std::size_t& top, std::size_t& beam) {
  return {{"--top", &top, "K", "Rank this many configurations"}, {"--beam", &beam, "N", "The width of the beam search"}};
}

Flags timing_flags(BackendOptions& o) {
  return {cache_flag(o.cache), {"--gpu", &o.gpu, "N", "Which GPU to use (0)"},
          {"--timer", &o.timer, "cupti|events", "Events are used only where CUPTI is unavailable, or on request"},
          {"--timeout", &o.timeout, "TIME", "The limit on one run of one candidate (10s)"}};
}

Flags flags_of(CollectOptions& o) {
  return Flags{kernel_flag(o.kernel), db_flag(o.db, "--db!"),
               {"--shard", &o.shard, "I/N", "Do only the I-th of N parts of the problems"},
               {"--test", &o.test, "", "These are test problems: never trained on, and swept twice. Alone, takes the shipped ones"}} +
         measuring_flags(o);
}

Flags flags_of(TrainOptions& o) {
  return Flags{kernel_flag(o.kernel), db_flag(o.db), {"--out!", &o.out, "MODEL", "The model file to write"},
               device_flag(o.device), cache_flag(o.cache), seed_flag(o.seed),
               {"--problems", &o.problems, "FILE", "With --max-binaries, the problems to cover; else the measured ones"}} +
         learning_flags(o.learn);
}

Flags flags_of(CompareOptions& o) {
  return Flags{kernel_flag(o.kernel), db_flag(o.db), model_flag(o.model), device_flag(o.device), problems_flag(o.problems),
               {"--live", &o.live, "", "Also time the predicted configuration and the winner afresh, on the GPU"},
               {"--only", &o.only, "test|holdout", "Score only test problems, or only the others that were held out"},
               {"--without", &o.without, "decoder|scorer", "Score the other part of the model alone"}, replay_flag(o.backend)} +
         search_flags(o.top, o.beam) + timing_flags(o.backend);
}

Flags flags_of(TuneOptions& o) {
  return Flags{kernel_flag(o.collect.kernel), db_flag(o.collect.db), {"--out", &o.out, "MODEL", "The model file to write"},
               {"--install", &o.install, "", "Improve on the model in use, and keep the result where this user's programs find it"}} +
         measuring_flags(o.collect) + learning_flags(o.learn);
}

Flags flags_of(InstalledOptions& o) {
  return {{"KERNEL", &o.kernel, "", "A built-in kernel, a spec file, or a kernel's name"}, {"--device", &o.device, "NAME", "Only this GPU's model"}};
}

Flags flags_of(RecheckOptions& o) {
  return Flags{kernel_flag(o.kernel), db_flag(o.db), model_flag(o.model), {"--samples", &o.samples, "N", "How many problems (40)"},
               seed_flag(o.seed), replay_flag(o.backend)} + timing_flags(o.backend);
}

Flags flags_of(ImportOptions& o) {
  return {{"FILES!", &o.files, "", "Files, folders or tar archives, plain or compressed"}, db_flag(o.db, "--db!"),
          {"--format", &o.format, "csv|cutlass|kernel-tuner|miopen|nvbench|t4|vllm", "Recognised if not given"},
          {"--kernel", &o.kernel, "NAME", "The table's name, or its spec file; for MIOpen, the one solver to take"},
          {"--device", &o.device, "NAME", "The GPU that was measured"},
          {"--problem", &o.problem, "A,B,C", "The columns that describe a problem"},
          {"--parameters", &o.parameters, "X,Y", "The columns that make a configuration"},
          {"--time", &o.time, "COLUMN", "The objective: a column of times, or of a rate or energy. 'none' if each row is a winner"},
          {"--unit", &o.unit, "ns|us|ms|s", "The unit of a time whose name gives none"},
          {"--maximise", &o.maximise, "", "More of the objective is better"},
          {"--batch", &o.batch, "A,B", "The fields that are batch sizes, which a split keeps together"}};
}

Flags flags_of(ExportOptions& o) {
  return {kernel_flag(o.kernel), {"LAYER", &o.layer, "FIELD=VALUE", "For vllm and sglang: the layer to predict a table for"},
          {"--format!", &o.format, "csv|t4|vllm|sglang|archive|header|model", "The format to write"}, {"--out!", &o.out, "FILE", "The file to write"},
          db_flag(o.db), device_flag(o.device), cache_flag(o.cache), problems_flag(o.problems),
          {"--model", &o.model, "MODEL", "For header, vllm, sglang and model: the model to export from"}};
}

Flags flags_of(MergeOptions& o) { return {{"FILES!", &o.files, "", "Databases or archives to read"}, db_flag(o.db, "--db!")}; }

Flags flags_of(InitOptions& o) {
  return {{"FILE!", &o.file, "", "A CUDA source file, or a T1 file"}, {"--function", &o.function, "NAME", "The kernel, if the file has several"},
          {"--out", &o.out, "SPEC", "The spec to write; else the file's name with .toml"}};
}

Flags lint_flags(BuildOptions& o) {
  return Flags{kernel_flag(o.kernel), device_flag(o.device), problems_flag(o.problems), samples_flag(o.samples), seed_flag(o.seed)} +
         compiling_flags(o.backend);
}

Flags compile_flags(BuildOptions& o) {
  return lint_flags(o) + Flags{{"--db", &o.db, "DB", "Build for this database's problems, and record each binary's registers in it"},
                               {"--model", &o.model, "MODEL", "Build only what this model predicts; 'shipped' for the shipped one"}};
}

Flags report_flags(ModelOptions& o) {
  return {{"KERNEL", &o.kernel, "", "As for compare; else the model's, those of the database, or all built-in ones"},
          db_flag(o.db), model_flag(o.model), device_flag(o.device), cache_flag(o.cache), problems_flag(o.problems),
          {"--out!", &o.out, "FILE", "The HTML file to write"}};
}

Flags latency_flags(ModelOptions& o) { return {kernel_flag(o.kernel), model_flag(o.model), device_flag(o.device)}; }
// clang-format on

}  // namespace foretune::tuner

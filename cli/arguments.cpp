#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "cli/network_files.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Adds options to one subcommand. Those that several take are described once.
class Command {
 public:
  Command(CLI::App& parent, Arguments& arguments, const char* name, const char* description)
      : app_(*parent.add_subcommand(name, description)), a_(arguments) {
    flag("--json", a_.json, "Print JSON on standard output");
  }

  template <typename T>
  Command& option(const char* name, T& target, const char* type, const char* description) {
    last_ = app_.add_option(name, target, description)->type_name(type);
    if constexpr (std::is_unsigned_v<T> || std::is_same_v<T, std::optional<std::size_t>>) last_->check(refuse_negative);
    return *this;
  }
  Command& flag(const char* name, bool& target, const char* description) {
    app_.add_flag(name, target, description);
    return *this;
  }
  Command& required() {
    last_->required();
    return *this;
  }
  Command& repeated() {
    last_->allow_extra_args(false);
    return *this;
  }
  Command& among(const std::vector<std::string>& words) {
    last_->transform(CLI::IsMember(words, CLI::ignore_case));
    return *this;
  }

  Command& kernel() {
    return option("KERNEL", a_.kernel, "", "A built-in kernel, a spec file, or a name in the database").required();
  }
  Command& db() { return option("--db", a_.db, "DB", "The database of measurements"); }
  Command& model() { return option("--model", a_.model, "MODEL", "The model file; the shipped one if not given"); }
  Command& device() {
    return option("--device", a_.device, "NAME", "A device such as h200; else the GPU present, or the model's own");
  }
  Command& problems() {
    return option("--problems", a_.problems, "FILE", "A list of problems: CSV, or lines of FIELD=VALUE");
  }
  Command& cache() {
    return option("--cache", a_.cache, "", "The state of the L2 cache; cold if not given").among({"cold", "warm"});
  }
  Command& seed() { return option("--seed", a_.seed, "N", "The seed of all random choices"); }
  Command& samples() { return option("--samples", a_.samples, "N", "Draw this many problems"); }
  Command& compiling() {
    return option("--compile-timeout", a_.compile_timeout, "TIME", "The limit on compiling one binary (2m)")
        .option("--jobs", a_.jobs, "N", "Compilers to run at once; one for each core if not given");
  }
  Command& timing() {
    return cache()
        .option("--gpu", a_.gpu, "N", "Which GPU to use (0)")
        .option("--timer", a_.timer, "", "Events are used only where CUPTI is unavailable, or on request")
        .among({"cupti", "events"})
        .option("--timeout", a_.timeout, "TIME", "The limit on one run of one candidate (10s)");
  }
  Command& replay() { return option("--replay", a_.replay, "DB", "Take times from this database instead of a GPU"); }
  Command& collecting() {
    return problems()
        .samples()
        .seed()
        .timing()
        .compiling()
        .replay()
        .devices()
        .option("--budget", a_.budget, "TIME", "Start no sweep after this long, such as 90s or 5m")
        .option("--measurements", a_.measurements, "N", "Start no sweep after this many measurements");
  }
  Command& training() {
    return option("--from", a_.from, "MODEL", "Start from this model")
        .option("--holdout", a_.holdout, "FRACTION",
                "The share of problems to keep out: 0 if there are test problems, else 0.2")
        .option("--max-binaries", a_.max_binaries, "N", "Use only the N binaries that cover the problems best")
        .option("--train-on", a_.train_on, "", "Where LibTorch runs (cpu)")
        .among({"cpu", "cuda"})
        .option("--set", a_.settings, "NAME=VALUE", "Change a training setting")
        .repeated();
  }
  Command& devices() { return option("--devices", a_.devices, "0,1,2", "The GPUs that share the work, or 'all'"); }
  Command& network() {
    return option("--generate", a_.generate, "NEURONS,LAYERS", "Make a network by the Graph Challenge's rule")
        .option("--input", a_.input, "FILE", "A network's input rows: tab-separated triples, Matrix Market, or .bits");
  }
  Command& searching() {
    return option("--top", a_.top, "K", "Rank this many configurations")
        .option("--beam", a_.beam, "N", "The width of the beam search");
  }

 private:
  static std::string refuse_negative(const std::string& text) {
    return trim(text).starts_with('-') ? "it cannot be negative" : "";
  }

  CLI::App& app_;
  Arguments& a_;
  CLI::Option* last_ = nullptr;
};

void declare_commands(CLI::App& app, Arguments& a) {
  const auto command = [&](const char* name, const char* description) { return Command(app, a, name, description); };
  // clang-format off
  command("kernels", "List kernels, with the devices that have models").db();
  command("collect", "Time every valid configuration of each problem into a database")
      .kernel().db().required().collecting().device()
      .option("--shard", a.shard, "I/N", "Do only the I-th of N parts of the problems")
      .option("--ray", a.ray, "ADDRESS", "Run the shards on this Ray cluster; 'auto' for the one that this machine is in")
      .option("--shards", a.shards, "N", "With --ray, how many; four for each GPU if not given")
      .flag("--test", a.test, "These are test problems: never trained on, and swept twice. Alone, takes the shipped ones");
  command("train", "Train a model on a database's measurements")
      .kernel().db().option("--out", a.out, "MODEL", "The model file to write").required().device().cache().seed().training()
      .option("--problems", a.problems, "FILE", "With --max-binaries, the problems to cover; else the measured ones");
  command("predict", "Print the configuration that is predicted to be fastest")
      .kernel().option("PROBLEM", a.words, "FIELD=VALUE", "One problem").model().device().problems().searching()
      .option("--pin", a.pins, "PARAMETER=VALUE", "Allow only this value").repeated()
      .option("--max-workspace", a.max_workspace, "BYTES", "Allow no more workspace than this")
      .flag("--deterministic", a.deterministic, "Allow only configurations whose results never vary");
  command("compare", "Score a model against exhaustive search, on problems that it was not trained on")
      .kernel().db().model().device().problems().searching().timing().replay()
      .flag("--live", a.live, "Also time the predicted configuration and the winner afresh, on the GPU")
      .option("--only", a.only, "", "Score only test problems, or only the others that were held out").among({"test", "holdout"})
      .option("--without", a.without, "", "Score the other part of the model alone").among({"decoder", "scorer"}).repeated();
  command("bench", "Time predicted configurations against vendor libraries, on the GPU").kernel().problems().model().timing().network()
      .option("--winners", a.db, "DB", "Time this database's winners instead of predictions");
  command("tune", "Collect, train and compare in one go")
      .kernel().db().option("--out", a.out, "MODEL", "The model file to write").collecting().device().training();
  command("recheck", "Time a sample again after a driver or compiler change, and say whether the model still holds")
      .kernel().db().model().option("--samples", a.samples, "N", "How many problems (40)").seed().timing().replay();
  command("lint", "Check a spec, count its configurations and estimate a sweep, with no GPU needed")
      .kernel().device().problems().samples().seed().compiling();
  command("compile", "Build binaries ahead of time, with no GPU needed")
      .kernel().option("--db", a.db, "DB", "Build for this database's problems, and record each binary's registers in it")
      .device().problems().samples().seed().compiling()
      .option("--model", a.model, "MODEL", "Build only what this model predicts; 'shipped' for the shipped one");
  command("export", "Write a kernel's measurements in another format")
      .kernel().option("LAYER", a.words, "FIELD=VALUE", "For vllm: the layer to predict a table for").db().device().cache()
      .option("--format", a.format, "", "The format to write").required().among({"csv", "t4", "vllm", "archive", "header"}).problems()
      .option("--out", a.out, "FILE", "The file to write").required()
      .option("--model", a.model, "MODEL", "For a header, or for vllm: the model that predicts");
  command("report", "Write a page that shows how good a model is, and what the measurements say")
      .option("KERNEL", a.kernel, "", "As for compare; else the model's, those of the database, or all built-in ones")
      .db().model().device().cache().problems().option("--out", a.out, "FILE", "The HTML file to write").required();
  command("import", "Add another tuner's results to a database")
      .option("FILE", a.words, "", "Files, folders or tar archives, plain or compressed").required().db().required()
      .option("--format", a.format, "", "Recognised if not given").among({"csv", "miopen", "kernel-tuner", "t4", "vllm"})
      .option("--kernel", a.kernel, "NAME", "The table's name, or its spec file; for MIOpen, the one solver to take")
      .option("--device", a.device, "NAME", "The GPU that was measured")
      .option("--problem", a.problem_columns, "A,B,C", "The columns that describe a problem")
      .option("--parameters", a.parameter_columns, "X,Y", "The columns that make a configuration")
      .option("--time", a.time_column, "COLUMN", "The column of times; without one, each row is a winner")
      .option("--batch", a.batch_columns, "A,B", "The fields that are batch sizes, which a split keeps together");
  command("merge", "Add the measurements of other databases to one").option("FILE", a.words, "", "Databases or archives to read").required().db().required();
  std::vector<std::string> savings;
  savings.reserve(network_savings.size());
  for (const auto& saving : network_savings) savings.emplace_back(saving.first);
  command("infer", "Run a sparse deep network, and write the rows that survive")
      .option("--layers", a.layers, "DIR", "A folder or tar archive of layers, such as n1024-l1.tsv").network().required()
      .option("--out", a.out, "CATEGORIES", "The file to write: a row on each line, counted from 1").required()
      .option("--depth", a.depth, "N", "Use only the first N layers")
      .option("--bias", a.bias, "B", "The challenge's own for the number of neurons, if not given")
      .option("--cap", a.cap, "C", "The largest activation (32)")
      .option("--truth", a.truth, "FILE", "The rows that should survive; the exit status is 1 if others do")
      .devices().model().option("--batch-rows", a.batch_rows, "N", "The most rows on one GPU at a time; else what fits")
      .option("--repeats", a.repeats, "N", "Time N more runs, so that compiling does not count")
      .option("--without", a.without, "", "Switch off a saving").among(savings).repeated()
      .flag("--reference", a.reference, "Run the plain version, on the processor");
  command("latency", "Measure how long predict() takes, beside LibTorch and a bare hash map").kernel().model().device();
  // clang-format on
  app.add_subcommand("worker")->group("");
}

// A misspelt command or option gets the nearest right one.
std::string explain(const CLI::App& app, const CLI::ParseError& error, std::span<const char* const> words) {
  std::vector<std::string> names;
  const auto chosen = app.get_subcommands();
  if (chosen.empty()) {
    for (const CLI::App* command : app.get_subcommands([](const CLI::App* each) { return !each->get_group().empty(); }))
      names.push_back(command->get_name());
    return words.size() > 1 ? unknown_name("command", words[1], names)
                            : "give a command: " + join(names, ", ") + ". 'foretune --help' says more";
  }
  for (const CLI::Option* option : chosen.front()->get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const std::string_view word : words) {
    const std::string name(word.substr(0, word.find('=')));
    if (name.starts_with("--") && std::find(names.begin(), names.end(), name) == names.end())
      return unknown_name("option", name, names);
  }
  return concat(error.what(), ". 'foretune ", chosen.front()->get_name(), " --help' says more");
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("Predicts the fastest launch configuration of a GPU kernel.", "foretune");
  app.set_version_flag("--version", "foretune " FORETUNE_VERSION);
  app.add_flag("--json", arguments.json, "Print JSON on standard output");
  app.require_subcommand(1);
  declare_commands(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw InputError(explain(app, error, {words, static_cast<std::size_t>(count)}));
  }
  arguments.command = app.get_subcommands().front()->get_name();
  return arguments;
}

}  // namespace foretune

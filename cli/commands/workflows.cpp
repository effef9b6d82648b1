// The commands that call one function of the tuner, and print its result.
#include <fmt/format.h>

#include <set>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "datasets/shipped.hpp"
#include "predictor/base/text.hpp"
#include "tuner/collecting.hpp"
#include "tuner/comparison.hpp"
#include "tuner/results.hpp"

namespace foretune::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t max_printed_problems = 8;

struct ClusterOptions : CollectOptions {
  std::string ray;
  std::size_t shards = 0;
};

Flags cluster_flags(ClusterOptions& options) {
  return flags_of(options) +
         Flags{{"--ray", &options.ray, "ADDRESS",
                "Run the shards on this Ray cluster; 'auto' for the one that this machine is in"},
               {"--shards", &options.shards, "N", "With --ray, how many; four for each GPU if not given"}};
}

void collect_on_ray(const ClusterOptions& options, std::span<char*> words) {
  if (!options.shard.empty() || !options.devices.empty())
    throw InputError("with --ray, Ray places the shards, so --shard and --devices do not apply");
  if (const Target target(options.kernel, console()); options.backend.replay.empty()) target.runnable();
  std::vector<std::string> arguments(words.begin(), words.end());
  arguments.front() = program_folder() / "foretune";
  become_script("foretune-ray-collect.py", arguments);
  throw InputError("--ray needs python3, or $FORETUNE_PYTHON: " + system_error_text());
}

// Of a search of a few problems.
void print_best(const CollectResult& result) {
  if (result.best.size() > max_printed_problems) return;
  for (const auto& [problem, configuration, time_us, measured, is_optimum] : result.best) {
    print_table({{fmt::format("{}{}{} takes {:.4g} µs, {} of {} that were measured", describe(problem),
                              problem.empty() ? "" : ": ", describe(configuration), time_us,
                              is_optimum ? "the optimum" : "the best", measured)}});
  }
}

void print_collected(const CollectOptions& /*options*/, const CollectResult& result) {
  print_best(result);
  fmt::print("{}\n", summary_of(result));
}

void print_trained(const TrainOptions& /*options*/, const TrainResult& result) {
  for (const auto& [kind, cost] :
       {std::pair("training", result.training_cost), std::pair("held-out", result.held_out_cost)}) {
    if (!cost) continue;
    fmt::print(
        "{} of {} binaries reach {:.4f} of the optimum on {} {} problems; {} more have no configuration among them\n",
        result.binaries, result.all_binaries, cost->share, cost->problems, kind, cost->uncovered);
  }
  fmt::print("trained on {} problems in {}, with {} kept out; wrote {} ({} bytes)\n", result.problems,
             duration_text(result.seconds), result.held_out, result.model, result.bytes);
}

void print_compared(const CompareOptions& options, const CompareResult& result) {
  print_table({{fmt::format("{} on {}: share of the {}{} on {} problems that the model never saw", result.kernel,
                            device_list(result), result.exhaustive ? "exhaustive optimum" : "best known result",
                            result.objective.empty() ? "" : " of " + result.objective, result.cases.size())}});
  print_table(score_rows(result, options.top));
  if (const auto& vendor = result.vendor) {
    fmt::print(
        "it leaves {} of {} problems to {}, and is {:.3f} times as fast, at worst {:.3f}; leaving none gives {:.3f} "
        "and {:.3f}\n",
        vendor->left_to_vendor, vendor->problems, vendor->name, vendor->picked.geomean, vendor->picked.worst,
        vendor->always_own.geomean, vendor->always_own.worst);
  }
  if (!result.expected) return;
  fmt::print(
      "it expected a mean share of {:.4f} and reached {:.4f}; the tenth that it trusted least holds {:.0f}% of the "
      "loss\n",
      result.expected->mean_expected_share, result.expected->mean_share,
      100 * result.expected->loss_in_least_trusted_tenth);
}

void print_tuned(const TuneOptions& /*options*/, const TuneResult& result) {
  if (result.collected) print_best(*result.collected);
  if (result.comparison) print_compared({}, *result.comparison);
  if (!result.install) return;
  fmt::print("on {} problems, the new model's choices are {:.3f}× as fast as those in use, so {}\n",
             result.install->problems, result.install->speedup,
             result.install->file.empty() ? "it is not installed. The same command measures more"
                                          : "it is installed as " + result.install->file);
}

void print_installed(const InstalledOptions& /*options*/, const std::vector<InstalledModel>& models) {
  Rows rows = {{"kernel", "device", "file", ""}};
  for (const auto& [kernel, device, file, fault] : models)
    rows.push_back({kernel, device, file, fault.empty() ? "" : "not used: " + fault});
  print_table(models.empty() ? Rows{{"no model is installed"}} : rows, 4);
}

void print_uninstalled(const InstalledOptions& /*options*/, const std::vector<InstalledModel>& models) {
  for (const InstalledModel& each : models) print_table({{"removed " + each.file}});
}

void print_rechecked(const RecheckOptions& /*options*/, const RecheckResult& result) {
  print_table({{"", "with", "share of optimum", "time"},
               {"then", result.toolchain_then, fmt::format("{:.4f}", result.share_then), "1.000"},
               {"now", result.toolchain_now, fmt::format("{:.4f}", result.share_now),
                fmt::format("{:.3f}", result.time_ratio)}},
              2);
  fmt::print(
      "on {} problems, the model {}\n", result.problems,
      result.holds ? "still holds" : "no longer holds; make another with 'foretune tune --from', into a new database");
}

void print_imported(const tuner::ImportOptions& options, const ImportResult& result) {
  Rows rows = {{"kernel", "device", "problems", "rows"}};
  for (const ImportResult::Table& table : result.tables)
    rows.push_back({table.kernel, table.device, concat(table.problems), concat(table.taken)});
  print_table(rows, 2);
  std::set<std::string> said;
  for (const ImportResult::Table& table : result.tables) {
    const std::string objective =
        table.objective.empty()
            ? "each row is a winner"
            : fmt::format("the objective is {}{}, and {} is better", quote(table.column),
                          table.unit.empty() ? "" : " in " + table.unit, table.maximised ? "more" : "less");
    const std::string line =
        fmt::format("{}: {}; the problem is {}; the parameters are {}", table.kernel, objective,
                    table.fields.empty() ? "always the same" : join(table.fields, ","), join(table.parameters, ","));
    if (said.insert(line).second) print_table({{line}});
  }
  fmt::print("took {} rows of {} ({} of them failed runs) and left {}; {} measurements are new to {}\n", result.taken,
             result.format, result.failed_runs, result.left, result.added, options.db);
}

void print_exported(const ExportOptions& /*options*/, const ExportResult& result) {
  fmt::print("wrote {} ({} bytes)\n", result.file, result.bytes);
}

void print_merged(const MergeOptions& options, const Document& result) {
  fmt::print("added {} measurements to {}; {} were there already\n", result["added"].integer(), options.db,
             result["already_present"].integer());
}

void print_drafted(const tuner::InitOptions& /*options*/, const Document& result) {
  print_table({{fmt::format("wrote {} for {}{}", result["spec"].text(), result["function"].text(),
                            result["todo"].items().empty() ? "" : ". Left to do:")}});
  for (const Document& item : result["todo"].items()) print_table({{"  " + item.text()}});
  print_table({{fmt::format("check it with 'foretune lint {}'", result["spec"].text())}});
}

void print_linted(const BuildOptions& /*options*/, const Document& result) {
  const auto problems_text = [](const Document& count) {
    return fmt::format("{} problem{}", count.integer(), count.integer() == 1 ? "" : "s");
  };
  const Document& valid = result["valid"];
  fmt::print("{} on {}: of {:.0f} combinations, {} to {} are valid for a problem (median {})\n\n",
             result["kernel"].text(), result["device"].text(), result["combinations"].real(), valid["min"].integer(),
             valid["max"].integer(), valid["median"].integer());
  Rows rows = {{"rule", "removes"}};
  for (const auto& [rule, removed] : result["removed_by_rule"].members())
    rows.push_back({rule, fmt::format("{:.0f}", removed.real())});
  print_table(rows);
  fmt::print("\n{} binaries for {}, of which {} compiled now\n", result["binaries"].integer(),
             problems_text(result["surveyed"]), result["compiled"].integer());
  fmt::print("a sweep of {} would take roughly {} on the GPU, after {} of compiling\n",
             problems_text(result["problems"]), duration_text(result["estimated_gpu_seconds"].real()),
             duration_text(result["estimated_compile_seconds"].real()));
}

void print_compiled(const BuildOptions& /*options*/, const Document& result) {
  const std::int64_t failed = result["failed"].integer();
  fmt::print("{} binaries for sm_{} are in {}; {} failed to compile\n", std::ssize(result["binaries"].items()) - failed,
             result["architecture"].integer(), result["cache"].text(), failed);
}

void print_reported(const ModelOptions& options, const Document& /*result*/) { fmt::print("wrote {}\n", options.out); }

void print_latency(const ModelOptions& /*options*/, const Document& result) {
  const auto time = [&](const char* key, const char* unit) {
    return fmt::format("{:.1f} {}", result[key].real(), unit);
  };
  const auto ratio = [&](const char* key, const char* over) {
    return fmt::format("{:.1f}×", result[key].real() / result[over].real());
  };
  print_table({{fmt::format("a new problem ({})", result["vector_code"].text()), time("new_problem_us", "µs"), ""},
               {"  through LibTorch", time("libtorch_us", "µs"), ratio("libtorch_us", "new_problem_us")},
               {"a repeated problem", time("repeated_problem_ns", "ns"), ratio("repeated_problem_ns", "hash_map_ns")},
               {"  a bare std::unordered_map", time("hash_map_ns", "ns"), ""}});
}

Document json_of(const Document& result) { return result; }
Document json_of(const auto& result) { return tuner::to_document(result); }

template <auto Work, auto Print, typename Options>
int run_workflow(const Options& options, const Invocation& invocation) {
  if constexpr (std::is_same_v<Options, ClusterOptions>) {
    if (!options.ray.empty()) collect_on_ray(options, invocation.words);
  }
  const auto result = Work(options, console());
  invocation.json ? print_json(json_of(result)) : Print(options, result);
  if constexpr (std::is_same_v<Options, RecheckOptions>) return result.holds ? 0 : 1;
  return 0;
}

}  // namespace

std::vector<Command> workflow_commands() {
  // clang-format off
  return {
      command<ClusterOptions>("collect", "Time the configurations of each problem into a database", run_workflow<collect, print_collected>, cluster_flags),
      command<TrainOptions>("train", "Train a model on a database's measurements", run_workflow<train, print_trained>),
      command<CompareOptions>("compare", "Score a model against exhaustive search, on problems that it was not trained on", run_workflow<compare, print_compared>),
      command<TuneOptions>("tune", "Collect, train and compare in one go", run_workflow<tune, print_tuned>),
      command<InstalledOptions>("installed", "List the models that 'tune --install' has kept", run_workflow<installed_models, print_installed>),
      command<InstalledOptions>("uninstall", "Remove a kernel's installed models", run_workflow<uninstall, print_uninstalled>),
      command<RecheckOptions>("recheck", "Time a sample again after a driver or compiler change, and say whether the model still holds", run_workflow<recheck, print_rechecked>),
      command<tuner::InitOptions>("init", "Draft a spec from a CUDA file", run_workflow<tuner::init, print_drafted>),
      command<BuildOptions>("lint", "Check a spec, count its configurations and estimate a sweep, with no GPU needed", run_workflow<lint, print_linted>, lint_flags),
      command<BuildOptions>("compile", "Build binaries ahead of time, with no GPU needed", run_workflow<compile_ahead, print_compiled>, compile_flags),
      command<tuner::ImportOptions>("import", "Add another tuner's results to a database", run_workflow<import_files, print_imported>),
      command<ExportOptions>("export", "Write a kernel's measurements in another format", run_workflow<export_file, print_exported>),
      command<MergeOptions>("merge", "Add the measurements of other databases to one", run_workflow<merge_files, print_merged>),
      command<ModelOptions>("report", "Write a page that shows how good a model is, and what the measurements say", run_workflow<write_report, print_reported>, report_flags),
      command<ModelOptions>("latency", "Measure how long predict() takes, beside LibTorch and a bare hash map", run_workflow<latency, print_latency>, latency_flags)};
  // clang-format on
}

}  // namespace foretune::cli

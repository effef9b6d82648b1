#include "cli/collecting.hpp"

#include <fmt/core.h>

#include "collector/sampling.hpp"
#include "datasets/shipped.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t budgeted_samples = 10'000;
constexpr std::size_t max_samples = 10'000'000;

struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

// N/N is the same part as 0/N, so jobs may be numbered from 0 or from 1.
Shard parse_shard(const std::string& text) {
  if (text.empty()) return {};
  const auto parts = split(text, '/');
  const auto index = parse_integer(parts.front());
  const auto count = parse_integer(parts.back());
  if (parts.size() != 2 || !index || !count || *count < 1 || *index < 0 || *index > *count) {
    throw InputError(fmt::format("--shard is {}; give I/N, with I from 0 to N-1 or from 1 to N", quote(text)));
  }
  return {static_cast<std::uint64_t>(*index % *count), static_cast<std::uint64_t>(*count)};
}

std::vector<CollectTask> recorded_tasks(const Spec& spec, const Arguments& arguments) {
  const Store recording = Store::read(arguments.replay);
  const Series series = select_series(recording, spec.name, selection_of(arguments)).front();
  const auto problems = recording.problems(series.kernel_id);
  std::vector<CollectTask> tasks;
  for (const StoredSweep& sweep : recording.sweeps(series.id)) {
    const StoredProblem& stored = problems.at(sweep.problem_id);
    // As on a GPU, samples are never test problems.
    const bool is_wanted = arguments.test ? stored.is_test : !arguments.samples || !stored.is_test;
    if (sweep.pass != 0 || !is_wanted || (arguments.samples && tasks.size() >= *arguments.samples)) continue;
    tasks.push_back({{bind_problem(spec, stored.fields), stored.operand, arguments.replay}, stored.is_test});
  }
  return tasks;
}

std::vector<CollectTask> choose_tasks(const Target& target, const Station& station, std::vector<ListedProblem> listed,
                                      const Arguments& arguments) {
  const Kernel& kernel = station.kernel();
  const Device& device = station.identity().device;
  if (!arguments.replay.empty() && arguments.problems.empty()) return recorded_tasks(*kernel.spec, arguments);
  std::vector<CollectTask> tasks;
  std::set<std::uint64_t> test_groups;
  tasks.reserve(listed.size());
  for (const ListedProblem& problem : listed) tasks.push_back({problem, arguments.test});
  if (!listed.empty() && !arguments.samples) return tasks;

  if (!arguments.test) listed.clear();
  for (const auto& list : shipped_problem_lists(target.is_builtin ? target.name : "")) {
    for (ListedProblem& problem : read_problems(*kernel.spec, list, note)) listed.push_back(std::move(problem));
  }
  for (const ListedProblem& problem : listed)
    test_groups.insert(group_hash(*kernel.spec, problem.problem, device.name));
  const std::size_t count = arguments.samples.value_or(
      arguments.budget.empty() && !arguments.measurements ? default_sample_count : budgeted_samples);
  for (ListedProblem& problem : sample_problems(kernel, device, count, arguments.seed, test_groups))
    tasks.push_back({std::move(problem), false});
  return tasks;
}

// Of a run at the same time.
void add_to(CollectReport& total, const CollectReport& other) {
  for (const auto count : {&CollectReport::sweeps, &CollectReport::sweeps_done, &CollectReport::sweeps_found_complete,
                           &CollectReport::sweeps_unavailable, &CollectReport::pairs, &CollectReport::short_pairs})
    total.*count += other.*count;
  for (const auto time : {&CollectReport::seconds, &CollectReport::compile_seconds, &CollectReport::short_seconds})
    total.*time = std::max(total.*time, other.*time);
  for (const auto& [outcome, count] : other.outcomes) total.outcomes[outcome] += count;
}

}  // namespace

Collecting::Collecting(const Arguments& arguments, Part part) : arguments_(arguments), part_(part) {
  const Target target = find_target(arguments);
  const Kernel kernel = kernel_to_measure(target, arguments);
  const Shard shard = parse_shard(arguments.shard);
  if (arguments.samples && (*arguments.samples == 0 || *arguments.samples > max_samples)) {
    throw InputError(fmt::format("--samples must be from 1 to {}", with_commas(max_samples)));
  }
  if (!arguments.budget.empty()) parse_duration(arguments.budget, "--budget");
  const bool has_list = !arguments.problems.empty() || (arguments.test && arguments.replay.empty());
  const std::vector<ListedProblem> listed =
      has_list ? listed_or_test_problems(target, *kernel.spec, arguments) : std::vector<ListedProblem>();

  const Station& station = station_.emplace(worker_command(), kernel, rig_settings(arguments));
  const Device& device = station.identity().device;
  if (!arguments.device.empty() && !device.answers_to(arguments.device) &&
      !Device::named(arguments.device).same_hardware(device)) {
    throw InputError(fmt::format("--device is {}, but the GPU here is {}", arguments.device, device.name));
  }
  if (station.identity().timer == "events" && arguments.timer != "events")
    note("CUPTI is unavailable, so times come from events, which add 3 to 4 µs to each");
  check_problems(*kernel.spec, device, listed);
  tasks_ = choose_tasks(target, station, listed, arguments);
  std::erase_if(tasks_, [&](const CollectTask& task) {
    const std::uint64_t hash = problem_hash(*kernel.spec, task.problem.problem);
    return hash % shard.count != shard.index || hash / shard.count % part.count != part.index;
  });
}

CollectReport Collecting::run(const std::vector<CollectTask>& tasks, const CollectLimits& limits) {
  const auto start = Clock::now();
  CollectSettings settings{limits, build_settings(arguments_)};
  settings.warn = note;
  ProgressBar bar(part_.count == 1 ? "collecting" : fmt::format("collecting on GPU {}", arguments_.gpu));
  settings.progress = [&, deadline = limits.deadline](const CollectReport& report) {
    const std::size_t done = report.sweeps_done + report.sweeps_unavailable;
    const double of_sweeps =
        static_cast<double>(done) / static_cast<double>(report.sweeps - report.sweeps_found_complete);
    const double of_budget = deadline ? std::chrono::duration<double>(Clock::now() - start) / (*deadline - start) : 0;
    bar.update(std::max(of_sweeps, of_budget),
               fmt::format("{} of {} sweeps, {} pairs", done + report.sweeps_found_complete, report.sweeps,
                           with_commas(static_cast<std::int64_t>(report.pairs))));
  };
  Store store = Store::write(arguments_.db);
  CollectReport report = Collector(*station_, store, settings).run(tasks);
  for (const auto& [outcome, example] : report.examples)
    note(fmt::format("{} × {}, such as {}", report.outcomes.at(outcome), to_string(outcome), example));
  if (report.sweeps_unavailable > 0 && report.sweeps_unavailable == report.sweeps)
    throw InputError("none of the problems could be measured");
  if (report.pairs > 0 && report.sweeps_found_complete == 0 && !report.outcomes.contains(Outcome::ok)) {
    throw InputError(fmt::format("no configuration of {} ran correctly", station_->kernel().spec->name));
  }
  return report;
}

CollectReport collect(const Arguments& arguments) {
  CollectLimits limits;
  if (!arguments.budget.empty()) limits.deadline = Clock::now() + parse_duration(arguments.budget, "--budget");
  const std::vector<int> gpus = chosen_gpus(arguments);
  if (arguments.measurements) limits.pairs = (*arguments.measurements + gpus.size() - 1) / gpus.size();
  if (arguments.replay.empty() && std::set(gpus.begin(), gpus.end()).size() < gpus.size())
    throw InputError("--devices names a GPU twice, and two sweeps on one would spoil each other's times");
  std::vector<CollectReport> reports(gpus.size());
  in_parallel(
      gpus.size(),
      [&](std::size_t i) {
        Arguments own = arguments;
        own.gpu = gpus[i];
        if (own.jobs == 0) own.jobs = (usable_cores() + gpus.size() - 1) / gpus.size();
        Collecting collecting(own, {i, gpus.size()});
        reports[i] = collecting.run(collecting.tasks(), limits);
      },
      gpus.size());
  for (const CollectReport& other : std::span(reports).subspan(1)) add_to(reports.front(), other);
  return reports.front();
}

std::string summary_of(const CollectReport& report) {
  const std::size_t left =
      report.sweeps - report.sweeps_done - report.sweeps_found_complete - report.sweeps_unavailable;
  return fmt::format("{} sweeps and {} pairs in {} ({} of it compiling); {} were complete already, and {} are left",
                     report.sweeps_done, with_commas(static_cast<std::int64_t>(report.pairs)),
                     duration_text(report.seconds), duration_text(report.compile_seconds), report.sweeps_found_complete,
                     left);
}

}  // namespace foretune

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>

#include "collector/sampling.hpp"
#include "collector/search/search.hpp"
#include "datasets/shipped.hpp"
#include "kernels/compile/overrides.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/text.hpp"
#include "tuner/collecting.hpp"

namespace foretune::tuner {
namespace {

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

// As on a GPU, samples are never test problems.
std::vector<CollectTask> recorded_tasks(std::vector<CollectTask> tasks, const CollectOptions& options) {
  if (options.test || options.samples)
    std::erase_if(tasks, [&](const CollectTask& task) { return task.is_test != options.test; });
  tasks.resize(std::min(tasks.size(), options.samples.value_or(tasks.size())));
  return tasks;
}

std::vector<CollectTask> choose_tasks(const Target& target, const Backend& backend, const CollectOptions& options) {
  if (backend.recording() != nullptr && options.problems.empty())
    return recorded_tasks(backend.recording()->tasks, options);
  const Spec& spec = *backend.kernel().spec;
  const Device& device = backend.identity().device;
  std::vector<ListedProblem> listed =
      options.test ? target.problems_or_tests(spec, options.problems) : target.problems(spec, options.problems);
  check_problems(spec, device, listed);
  std::vector<CollectTask> tasks;
  tasks.reserve(listed.size());
  for (const ListedProblem& problem : listed) tasks.push_back({problem, options.test});
  if (!listed.empty() && !options.samples) return tasks;

  if (!options.test) listed.clear();
  for (const auto& list : shipped_problem_lists(target.is_builtin ? target.name : "")) {
    for (ListedProblem& problem : read_problems(spec, list, target.monitor.note)) listed.push_back(std::move(problem));
  }
  std::set<std::uint64_t> test_groups;
  for (const ListedProblem& problem : listed) test_groups.insert(group_hash(spec, problem.problem, device.name));
  const bool is_limited = options.budget.count() > 0 || options.measurements;
  const std::size_t count = options.samples.value_or(is_limited ? budgeted_samples : default_sample_count);
  for (ListedProblem& problem : sample_problems(backend.kernel(), device, count, options.seed, test_groups))
    tasks.push_back({std::move(problem), false});
  return tasks;
}

// The same callbacks, for several threads.
Monitor shared_monitor(const Monitor& monitor) {
  const auto locked = [mutex = std::make_shared<std::mutex>()](auto function) {
    return [mutex, function](const auto&... arguments) {
      const std::lock_guard lock(*mutex);
      return function(arguments...);
    };
  };
  return {locked(monitor.progress), locked(monitor.note), locked(monitor.cancelled)};
}

// Of a run at the same time.
void add_to(CollectResult& total, const CollectResult& other) {
  for (const auto count : {&CollectResult::sweeps, &CollectResult::sweeps_done, &CollectResult::sweeps_found_complete,
                           &CollectResult::sweeps_unavailable, &CollectResult::pairs, &CollectResult::short_pairs,
                           &CollectResult::dropped_records})
    total.*count += other.*count;
  for (const auto time : {&CollectResult::seconds, &CollectResult::compile_seconds, &CollectResult::short_seconds})
    total.*time = std::max(total.*time, other.*time);
  for (const auto& [outcome, count] : other.outcomes) total.outcomes[outcome] += count;
  total.best.insert(total.best.end(), other.best.begin(), other.best.end());
}

CollectResult search(Collector& collector, std::vector<CollectTask> tasks, const CollectLimits& limits,
                     std::uint64_t seed) {
  std::erase_if(tasks, [](const CollectTask& task) { return task.is_test; });
  CollectReport report{{collector.backend().identity().device}};
  Search guided(collector, tasks, limits, nullptr, seed);
  guided.run(limits, report);
  guided.summarise(report);
  collector.conclude(report);
  return report;
}

}  // namespace

Collecting::Collecting(const Target& target, const CollectOptions& options) {
  const Shard shard = parse_shard(options.shard);
  if (options.samples && (*options.samples == 0 || *options.samples > max_samples))
    throw InputError(fmt::format("--samples must be from 1 to {}", with_commas(max_samples)));
  if (target.kernel && !target.is_builtin && options.backend.replay.empty() && !options.backend.launcher)
    std::ranges::for_each(source_warnings(*target.kernel), target.monitor.note);
  backend = target.backend(options.backend, options.device);
  tasks = choose_tasks(target, *backend, options);
  std::erase_if(tasks, [&](const CollectTask& task) {
    return problem_hash(*backend->kernel().spec, task.problem.problem) % shard.count != shard.index;
  });
}

CollectResult collect(const CollectOptions& options, const Monitor& monitor) {
  check_options(options);
  const CollectLimits limits = CollectLimits::within(options.budget, options.measurements);
  if (options.test && options.search == "guided")
    throw InputError("test problems need complete sweeps, so --search guided does not apply");
  const std::vector<int> gpus =
      options.devices.empty() ? std::vector{options.backend.gpu} : parse_gpus(options.devices);
  if (options.backend.replay.empty() && std::set(gpus.begin(), gpus.end()).size() < gpus.size())
    throw InputError("--devices names a GPU twice, and two sweeps on one would spoil each other's times");
  if (options.backend.launcher && gpus.size() > 1)
    throw InputError("a launcher is measured on one GPU; give each a process and a shard");
  const Target target(options.kernel, shared_monitor(monitor));
  const Shard shard = parse_shard(options.shard);

  std::vector<CollectResult> results(gpus.size());
  const auto collect_part = [&](std::size_t i) {
    CollectOptions own = options;
    own.backend.gpu = gpus[i];
    own.shard = concat(shard.index + i * shard.count, '/', shard.count * gpus.size());
    if (own.backend.jobs == 0) own.backend.jobs = (usable_cores() + gpus.size() - 1) / gpus.size();
    const Collecting collecting(target, own);
    Store store = Store::write(options.db);
    CollectLimits part = limits;
    if (options.measurements) part.pairs = limits.pairs / gpus.size() + (i < limits.pairs % gpus.size() ? 1 : 0);
    Collector collector(*collecting.backend, store, target.monitor);
    results[i] = options.search == "guided" ? search(collector, collecting.tasks, part, options.seed)
                                            : CollectResult(collector.run(collecting.tasks, part));
  };
  gpus.size() == 1 ? collect_part(0) : in_parallel(gpus.size(), collect_part, gpus.size());
  for (const CollectResult& other : std::span(results).subspan(1)) add_to(results.front(), other);
  return results.front();
}

std::string summary_of(const CollectResult& result) {
  if (result.guided) {
    return fmt::format(
        "a guided search measured {} pairs in {} ({} of it compiling); problems with times: {}, with complete sweeps: "
        "{}",
        with_commas(static_cast<std::int64_t>(result.pairs)), duration_text(result.seconds),
        duration_text(result.compile_seconds), result.best.size(),
        std::ranges::count(result.best, true, &CollectResult::Best::is_optimum));
  }
  const std::size_t left =
      result.sweeps - result.sweeps_done - result.sweeps_found_complete - result.sweeps_unavailable;
  return fmt::format("{} sweeps and {} pairs in {} ({} of it compiling); {} were complete already, and {} are left",
                     result.sweeps_done, with_commas(static_cast<std::int64_t>(result.pairs)),
                     duration_text(result.seconds), duration_text(result.compile_seconds), result.sweeps_found_complete,
                     left);
}

}  // namespace foretune::tuner

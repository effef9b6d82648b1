#include "collector/builds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "collector/worker/messages.hpp"
#include "kernels/compile/compiler.hpp"
#include "kernels/compile/nvcc.hpp"
#include "kernels/launch/parameters.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

// Each function of a batch is assembled from the PTX of all, so larger ones gain nothing.
constexpr std::size_t max_batch = 32;
constexpr std::size_t worthwhile_batch = 4;
constexpr double straggler_factor = 1.5;

}  // namespace

Builds::Builds(const Kernel& kernel, std::int64_t architecture, BuildSettings settings)
    : kernel_(kernel), architecture_(architecture), settings_(std::move(settings)) {}

std::size_t Builds::compilers() const { return settings_.jobs != 0 ? settings_.jobs : usable_cores(); }

std::size_t Builds::width() const {
  const auto is_template = [](const LaunchSpec& launch) { return launch.function.ends_with('>'); };
  const bool has_batches =
      kernel_.spec->compiler == Compiler::nvcc && std::ranges::any_of(kernel_.spec->launches, is_template);
  return compilers() * (has_batches ? worthwhile_batch : 1);
}

void Builds::compile_batch(std::span<const Job> batch, const WorkerCommand& command, std::optional<Worker>& worker,
                           const std::function<bool()>& is_unwanted) const {
  if (has_passed(deadline_)) throw OutOfTime();
  if (!worker) worker.emplace(command, kernel_);
  worker->set_deadline(deadline_);
  worker->give_up_when(is_unwanted);
  Document::Array units;
  for (const Job& job : batch) units.push_back(job.first.to_document());
  try {
    // Most of a binary's time goes to parsing, which a batch does once.
    const Document reply =
        worker->call(Document::table({{"do", "compile"}, {"units", std::move(units)}, {"architecture", architecture_}}),
                     settings_.timeout + settings_.timeout * (batch.size() - 1) / 4);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Document& result = reply["results"].items().at(i);
      if (const Document* error = result.find("error")) {
        batch[i].second->failure = {Outcome::compile_error, 0, 0, error->text()};
      } else {
        batch[i].second->facts = facts_from_document(result["facts"]);
      }
    }
  } catch (const Fault& fault) {
    worker.reset();
    if (batch.size() > 1) {
      compile_batch(batch.first(batch.size() / 2), command, worker, is_unwanted);
      return compile_batch(batch.subspan(batch.size() / 2), command, worker, is_unwanted);
    }
    batch.front().second->failure = {
        fault.outcome() == Outcome::timeout ? Outcome::compile_timeout : Outcome::compile_error, 0, 0, fault.what()};
  }
}

// nvcc takes together the units that differ only in their functions, as far as that leaves no compiler idle.
std::vector<std::vector<Builds::Job>> Builds::batches_of(const std::vector<Job>& jobs) const {
  const std::size_t size =
      kernel_.spec->compiler == Compiler::nvcc ? std::min((jobs.size() + compilers() - 1) / compilers(), max_batch) : 1;
  std::vector<std::vector<Job>> batches;
  std::map<std::string, std::size_t> open;
  for (const Job& job : jobs) {
    const Unit& unit = job.first;
    const auto [entry, is_new] = open.try_emplace(Unit{unit.source, "", unit.macros, unit.flags}.label());
    if (is_new || batches[entry->second].size() == size) {
      entry->second = batches.size();
      batches.emplace_back();
    }
    batches[entry->second].push_back(job);
  }
  return batches;
}

// Returns whether all were done in time. The others are forgotten.
bool Builds::compile_all(const std::vector<Job>& jobs, double patience_seconds, const std::set<const Build*>& spared) {
  std::vector<Job> uncached;
  for (const Job& job : jobs) {
    if (auto cached = find_compiled(kernel_.sources.at(job.first.source), job.first, architecture_)) {
      job.second->facts = std::move(cached->facts);
    } else {
      uncached.push_back(job);
    }
  }
  const std::vector<std::vector<Job>> batches = batches_of(uncached);
  // A worker that is killed cannot remove nvcc's files.
  std::optional<TemporaryFolder> scratch;
  WorkerCommand command = settings_.worker;
  if (kernel_.spec->compiler == Compiler::nvcc && !batches.empty())
    command.insert(command.begin(), {"env", "TMPDIR=" + scratch.emplace().path().string()});

  std::atomic<std::size_t> next = 0;
  std::size_t done = jobs.size() - uncached.size();
  std::mutex progress_mutex;
  // What is usual is known once half of the first turn has ended.
  std::size_t until_known = (std::min(batches.size(), compilers()) + 1) / 2;
  std::atomic<double> limit_seconds = INFINITY;
  const auto work = [&] {
    std::optional<Worker> worker;
    for (std::size_t i = next++; i < batches.size() && !has_passed(deadline_); i = next++) {
      const auto start = std::chrono::steady_clock::now();
      const bool is_spared =
          std::ranges::any_of(batches[i], [&](const Job& job) { return spared.contains(job.second); });
      try {
        compile_batch(batches[i], command, worker, [&] { return !is_spared && seconds_since(start) > limit_seconds; });
      } catch (const OutOfTime&) {
        worker.reset();
        continue;
      }
      const std::lock_guard lock(progress_mutex);
      // One that fails does so quickly.
      if (until_known > 0 && batches[i].front().second->failure.outcome == Outcome::ok && --until_known == 0)
        limit_seconds = std::max(patience_seconds, straggler_factor * seconds_since(start));
      done += batches[i].size();
      const double fraction = static_cast<double>(done) / static_cast<double>(jobs.size());
      settings_.monitor.report({"compiling", fraction, fmt::format("{} of {} binaries", done, jobs.size())});
    }
  };
  std::vector<std::future<void>> threads(std::min(batches.size(), compilers()));
  for (std::future<void>& thread : threads) thread = std::async(std::launch::async, work);
  for (std::future<void>& thread : threads) thread.get();
  for (const auto& [unit, build] : uncached) {
    if (build->failure.outcome != Outcome::ok || !build->facts.code_hash.empty()) continue;
    unchecked_.erase(build);
    builds_.erase(unit.label());
  }
  return done == jobs.size();
}

std::vector<BinaryKey> Builds::missing(const Evaluator& evaluator) const {
  std::vector<BinaryKey> keys;
  for (const Unit& unit : units_of(kernel_, evaluator)) {
    if (const std::string label = unit.label(); !builds_.contains(label))
      keys.push_back(std::hash<std::string>()(label));
  }
  return keys;
}

const Build& Builds::find_or_queue(Unit unit, std::vector<Job>& jobs) {
  const std::string label = unit.label();
  const auto [entry, is_new] = builds_.try_emplace(label, Build{label, {}, {}});
  if (is_new) unchecked_.insert(jobs.emplace_back(std::move(unit), &entry->second).second);
  return entry->second;
}

void Builds::build_ahead(const Device& device, std::span<const ProblemAndConfiguration> pairs, bool with_references) {
  Evaluator evaluator(*kernel_.spec, device);
  std::vector<Job> jobs;
  const Spec& spec = *kernel_.spec;
  std::set<const Build*> references;
  const auto queue = [&](const std::vector<LaunchSpec>& launches, bool is_reference = true) {
    for (const Launch& launch : evaluator.launches(launches)) {
      const Build& build = find_or_queue(unit_of(kernel_, evaluator, launches[launch.index]), jobs);
      if (is_reference) references.insert(&build);
    }
  };
  const Problem* last = nullptr;
  for (const auto& [problem, configuration] : pairs) {
    const bool is_new = last == nullptr || *last != problem;
    last = &problem;
    if (is_new) evaluator.set_problem(problem);
    if (is_new && with_references) {
      const bool has_default = default_configuration(evaluator) && evaluator.broken_rule() == nullptr;
      if (!spec.default_values) evaluator.bind({}, true);
      queue(spec.setup);
      queue(spec.reference);
      if (has_default && spec.reference.empty() && spec.host_reference.empty()) queue(spec.launches);
    }
    evaluator.set_configuration(configuration);
    if (evaluator.broken_rule() == nullptr) queue(spec.launches, false);
  }
  compile_all(jobs, patience_seconds_, references);
}

std::vector<BuiltCandidate> Builds::build(Evaluator& evaluator, std::span<const Configuration> candidates) {
  const Spec& spec = *kernel_.spec;
  std::vector<BuiltCandidate> built(candidates.size());
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    evaluator.set_configuration(candidates[i]);
    for (const Launch& launch : evaluator.launches()) {
      built[i].builds.push_back(&find_or_queue(unit_of(kernel_, evaluator, spec.launches[launch.index]), jobs));
      built[i].resources.push_back({launch.index});
    }
  }
  if (!compile_all(jobs, INFINITY)) throw OutOfTime();

  for (std::size_t i = 0; i < candidates.size(); ++i) {
    BuiltCandidate& candidate = built[i];
    for (std::size_t j = 0; j < candidate.builds.size(); ++j) {
      const Build& build = *candidate.builds[j];
      if (build.failure.outcome != Outcome::ok) candidate.failure = build.failure;
      candidate.resources[j].registers = build.facts.registers;
      candidate.resources[j].static_shared_bytes = build.facts.static_shared_bytes;
    }
    if (candidate.failure.outcome != Outcome::ok) continue;
    evaluator.set_configuration(candidates[i], candidate.resources);
    for (std::size_t j = 0; j < candidate.builds.size(); ++j) {
      if (unchecked_.erase(candidate.builds[j]) > 0)
        check_parameters(spec.launches[candidate.resources[j].launch], candidate.builds[j]->facts, evaluator);
    }
    if (const Rule* rule = evaluator.broken_rule(spec.resource_level()))
      candidate.failure = {Outcome::does_not_fit, 0, 0, evaluator.explain(*rule)};
  }
  return built;
}

void compile_reference(const Kernel& kernel, Evaluator& evaluator, std::int64_t architecture) {
  for (const auto* launches : {&kernel.spec->setup, &kernel.spec->reference}) {
    for (const Launch& launch : evaluator.launches(*launches)) {
      const Unit unit = unit_of(kernel, evaluator, (*launches)[launch.index]);
      if (const Binary binary = compile(kernel.sources.at(unit.source), unit, architecture); !binary)
        throw InputError(unit.function + " does not compile:\n" + binary.log);
    }
  }
}

}  // namespace foretune

#include "collector/builds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "collector/worker/messages.hpp"
#include "kernels/compile/compiler.hpp"
#include "kernels/launch/parameters.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {

Builds::Builds(const Kernel& kernel, std::int64_t architecture, BuildSettings settings)
    : kernel_(kernel), architecture_(architecture), settings_(std::move(settings)) {}

void Builds::compile_one(const Job& job, std::optional<Worker>& worker) const {
  const auto& [unit, build] = job;
  if (auto cached = find_compiled(kernel_.sources.at(unit.source), unit, architecture_)) {
    build->facts = std::move(cached->facts);
    return;
  }
  if (!worker) worker.emplace(settings_.worker, kernel_);
  try {
    const Document reply = worker->call(
        Document::table({{"do", "compile"}, {"unit", unit.to_document()}, {"architecture", architecture_}}),
        settings_.timeout);
    if (const Document* error = reply.find("error")) {
      build->failure = {Outcome::compile_error, 0, 0, error->text()};
    } else {
      build->facts = facts_from_document(reply["facts"]);
    }
  } catch (const Fault& fault) {
    worker.reset();
    build->failure = {fault.outcome() == Outcome::timeout ? Outcome::compile_timeout : Outcome::compile_error, 0, 0,
                      fault.what()};
  }
}

void Builds::compile_all(const std::vector<Job>& jobs) {
  std::atomic<std::size_t> next = 0;
  std::size_t done = 0;
  std::mutex progress_mutex;
  const auto work = [&] {
    std::optional<Worker> worker;
    for (std::size_t i = next++; i < jobs.size(); i = next++) {
      compile_one(jobs[i], worker);
      const std::lock_guard lock(progress_mutex);
      const double fraction = static_cast<double>(++done) / static_cast<double>(jobs.size());
      settings_.monitor.report({"compiling", fraction, fmt::format("{} of {} binaries", done, jobs.size())});
    }
  };
  std::vector<std::future<void>> threads(std::min(jobs.size(), settings_.jobs != 0 ? settings_.jobs : usable_cores()));
  for (std::future<void>& thread : threads) thread = std::async(std::launch::async, work);
  for (std::future<void>& thread : threads) thread.get();
}

const Build& Builds::find_or_queue(Unit unit, std::vector<Job>& jobs) {
  const std::string label = unit.label();
  const auto [entry, is_new] = builds_.try_emplace(label, Build{label, {}, {}});
  if (is_new) unchecked_.insert(jobs.emplace_back(std::move(unit), &entry->second).second);
  return entry->second;
}

void Builds::build_ahead(const Device& device, std::span<const ProblemAndConfiguration> pairs) {
  Evaluator evaluator(*kernel_.spec, device);
  std::vector<Job> jobs;
  for (const auto& [problem, configuration] : pairs) {
    evaluator.set_problem(problem);
    evaluator.set_configuration(configuration);
    if (evaluator.broken_rule() != nullptr) continue;
    for (Unit& unit : units_of(kernel_, evaluator)) find_or_queue(std::move(unit), jobs);
  }
  compile_all(jobs);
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
  compile_all(jobs);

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

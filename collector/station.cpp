#include "collector/station.hpp"

#include <fmt/core.h>

#include <numeric>

#include "collector/worker/messages.hpp"
#include "predictor/base/hash.hpp"

namespace foretune {
namespace {

using namespace std::chrono_literals;

// For starting the GPU, and for a reference, which may be slow.
constexpr auto setup_patience = 10min;
// A worker on a GPU times hangs out by itself, and is silent only while it loads code or runs a preparer.
constexpr auto gpu_grace = 2min;

}  // namespace

Station::Station(WorkerCommand command, Kernel kernel, RigSettings settings)
    : command_(std::move(command)), kernel_(std::move(kernel)), settings_(std::move(settings)) {
  start();
}

void Station::start() {
  prepared_.reset();
  worker_.emplace(command_, kernel_);
  identity_ = identity_from_document(
      worker_->call(Document::table({{"do", "open"}, {"settings", to_document(settings_)}}), setup_patience));
}

void Station::prepare(const Job& job) {
  if (!worker_) start();
  const std::pair wanted(job.problem.problem, job.pass);
  if (prepared_ == wanted) return;
  prepared_.reset();
  const Record fields = to_record(*kernel_.spec, job.problem.problem);
  try {
    worker_->call(
        Document::table({{"do", "prepare"}, {"problem", fields}, {"operand", job.problem.operand}, {"pass", job.pass}}),
        setup_patience);
  } catch (const Fault& fault) {
    worker_.reset();
    throw Error(fmt::format("preparing {} or computing its reference failed: {}", describe(fields), fault.what()));
  }
  prepared_ = wanted;
}

void Station::attempt(Job& job, const std::vector<std::size_t>& positions) {
  Document::Array candidates;
  for (const std::size_t position : positions) candidates.emplace_back(bytes_of(job.candidates[position]));
  const std::uint64_t seed =
      Hash().add(problem_hash(*kernel_.spec, job.problem.problem)).add(static_cast<std::uint64_t>(job.pass)).value();
  const Document reply = worker_->call(
      Document::table(
          {{"do", "measure"}, {"candidates", std::move(candidates)}, {"seed", seed}, {"min_repeats", job.min_repeats}}),
      settings_.timeout + (settings_.replay.empty() ? gpu_grace : 0min));
  const Document::Array& results = reply["results"].items();
  for (std::size_t i = 0; i < positions.size(); ++i)
    job.results[positions[i]] = measurement_from_document(results.at(i));
}

void Station::settle(Job& job, std::vector<std::size_t> positions) {
  while (!positions.empty()) {
    prepare(job);
    try {
      return attempt(job, positions);
    } catch (const Fault& fault) {
      worker_.reset();
      if (fault.culprit() || positions.size() == 1) {
        const std::size_t culprit = std::min(fault.culprit().value_or(0), positions.size() - 1);
        job.results[positions[culprit]] = {fault.outcome(), 0, 0, fault.what()};
        positions.erase(positions.begin() + static_cast<std::ptrdiff_t>(culprit));
        continue;
      }
    }
    const auto middle = positions.begin() + std::ssize(positions) / 2;
    settle(job, {positions.begin(), middle});
    positions.erase(positions.begin(), middle);
  }
}

std::vector<Measurement> Station::measure(const ListedProblem& problem, std::int64_t pass,
                                          std::span<const Configuration> candidates, std::size_t min_repeats) {
  Job job{problem, pass, candidates, min_repeats, std::vector<Measurement>(candidates.size())};
  std::vector<std::size_t> positions(candidates.size());
  std::iota(positions.begin(), positions.end(), std::size_t{0});
  settle(job, std::move(positions));
  return std::move(job.results);
}

}  // namespace foretune

// A rig in a worker process. When a candidate takes the worker down, another is started and goes on with the rest.
#include <fmt/format.h>

#include <chrono>

#include "collector/backend.hpp"
#include "collector/repeats.hpp"
#include "collector/worker/messages.hpp"

namespace foretune {
namespace {

using namespace std::chrono_literals;

// For starting the GPU, and for a reference, which may be slow.
constexpr auto setup_patience = 10min;
// A worker times hangs out by itself, and is silent only while it loads code or runs a preparer.
constexpr auto grace = 2min;

class GpuBackend final : public Backend {
 public:
  GpuBackend(Kernel kernel, const RigSettings& settings, const BuildSettings& builds)
      : Backend(std::move(kernel)), settings_(settings), command_(builds.worker) {
    const RigIdentity rig = start();
    identity_ = {rig.device,
                 settings.cache,
                 rig.timer,
                 {compiler_version(kernel_.spec->compiler), rig.driver},
                 kernel_.source_hash()};
    builds_.emplace(kernel_, rig.device.architecture, builds);
  }

  std::vector<BuiltCandidate> build(Evaluator& evaluator, std::span<const Configuration> candidates) override {
    return builds_->build(evaluator, candidates);
  }

  void build_ahead(std::span<const ProblemAndConfiguration> pairs) override {
    builds_->build_ahead(identity_.device, pairs, true);
  }

  void set_deadline(Deadline deadline) override { builds_->set_deadline(deadline_ = deadline); }
  void set_compile_patience(double seconds) override { builds_->set_patience(seconds); }
  std::vector<BinaryKey> missing_binaries(const Evaluator& evaluator) const override {
    return builds_->missing(evaluator);
  }
  std::size_t compile_width() const override { return builds_->width(); }

  std::string why_unverifiable(const ListedProblem& problem) override {
    prepare(problem);
    return set_up(problem, Document::table({{"do", "examine"}}))["reason"].text();
  }

  std::vector<Measurement> measure(const ListedProblem& problem, std::int64_t pass,
                                   std::span<const Configuration> candidates, std::size_t min_repeats) override {
    const std::uint64_t seed = order_seed(*kernel_.spec, problem.problem, pass);
    return measure_despite_faults(candidates, [&](std::span<const Configuration> some) {
      prepare(problem);
      try {
        return attempt(some, seed, min_repeats);
      } catch (const Fault&) {
        worker_.reset();
        throw;
      }
    });
  }

  std::optional<VendorTime> measure_vendor(const ListedProblem& problem) override {
    if (!settings_.times_vendor) return std::nullopt;
    prepare(problem);
    try {
      const Document reply = worker_->call(Document::table({{"do", "vendor"}}), settings_.timeout + grace);
      return VendorTime{reply["vendor"].text(), reply["time_us"].real()};
    } catch (const Fault& fault) {
      worker_.reset();
      throw ProblemUnavailable(fault.what());
    }
  }

 private:
  Document call(const Document& request, std::chrono::milliseconds patience) {
    if (has_passed(deadline_)) throw OutOfTime();
    worker_->set_deadline(deadline_);
    try {
      return worker_->call(request, patience);
    } catch (const OutOfTime&) {
      worker_.reset();
      throw;
    }
  }

  RigIdentity start() {
    prepared_.reset();
    worker_.emplace(command_, kernel_);
    return identity_from_document(
        call(Document::table({{"do", "open"}, {"settings", to_document(settings_)}}), setup_patience));
  }

  // No candidate is to blame for a fault here.
  Document set_up(const ListedProblem& problem, const Document& request) {
    try {
      return call(request, setup_patience);
    } catch (const Fault& fault) {
      worker_.reset();
      throw Error(fmt::format("preparing {} or computing its reference failed: {}",
                              describe(*kernel_.spec, problem.problem), fault.what()));
    }
  }

  void prepare(const ListedProblem& problem) {
    if (!worker_ && has_passed(deadline_)) throw OutOfTime();
    if (!worker_) start();
    if (prepared_ == problem.problem) return;
    prepared_.reset();
    set_up(problem, Document::table({{"do", "prepare"},
                                     {"problem", to_record(*kernel_.spec, problem.problem)},
                                     {"operand", problem.operand}}));
    prepared_ = problem.problem;
  }

  std::vector<Measurement> attempt(std::span<const Configuration> candidates, std::uint64_t seed,
                                   std::size_t min_repeats) {
    Document::Array packed;
    for (const Configuration& candidate : candidates) packed.emplace_back(bytes_of(candidate));
    const Document reply =
        call(Document::table(
                 {{"do", "measure"}, {"candidates", std::move(packed)}, {"seed", seed}, {"min_repeats", min_repeats}}),
             settings_.timeout + grace);
    dropped_records_ += static_cast<std::size_t>(reply["dropped_records"].integer());
    std::vector<Measurement> results;
    for (const Document& result : reply["results"].items()) results.push_back(measurement_from_document(result));
    return results;
  }

  RigSettings settings_;
  WorkerCommand command_;
  std::optional<Builds> builds_;
  std::optional<Worker> worker_;
  std::optional<Problem> prepared_;
  Deadline deadline_ = never;
};

}  // namespace

std::unique_ptr<Backend> gpu_backend(Kernel kernel, const RigSettings& settings, const BuildSettings& builds) {
  return std::make_unique<GpuBackend>(std::move(kernel), settings, builds);
}

}  // namespace foretune

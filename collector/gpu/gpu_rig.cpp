#include "collector/gpu/vendor.hpp"
#include "collector/gpu/workload.hpp"
#include "collector/rig.hpp"

namespace foretune {
namespace {

// Whether outputs depend on inputs is mostly a fact about the kernel, so it is checked until it has held this often.
constexpr int redrawn_problems = 3;

class GpuRig final : public Rig {
 public:
  GpuRig(Kernel kernel, const RigSettings& settings, std::function<void()> heartbeat, Launcher launcher)
      : kernel_(std::move(kernel)),
        launcher_(std::move(launcher)),
        harness_(settings.gpu, heartbeat),
        timer_(harness_, settings, heartbeat, static_cast<bool>(launcher_.launch)),
        heartbeat_(std::move(heartbeat)) {}

  RigIdentity identity() const override { return {harness_.device(), timer_.name(), driver_version()}; }

  void prepare(const ListedProblem& problem) override {
    candidates_.clear();
    workload_.reset();
    try {
      workload_.emplace(harness_, kernel_, problem, launcher_);
    } catch (const CudaError& error) {
      if (error.result() == CUDA_ERROR_OUT_OF_MEMORY) throw ProblemUnavailable(error.what());
      throw;
    }
  }

  std::string why_unverifiable() override {
    try {
      std::string reason = workload_->why_unverifiable(verifiable_ < redrawn_problems);
      verifiable_ += reason.empty() ? 1 : 0;
      return reason;
    } catch (const CudaError& error) {
      if (error.result() != CUDA_ERROR_OUT_OF_MEMORY) throw;
      return {};  // the outputs vary, and there is no room for a second set of inputs
    }
  }

  std::size_t take_dropped_records() override { return timer_.take_dropped_records(); }

  std::vector<Measurement> verify(std::span<const Configuration> configurations) override {
    std::vector<Measurement> results(configurations.size());
    candidates_.clear();
    for (Measurement& result : results) {
      heartbeat_();
      try {
        Workload::Candidate candidate = workload_->candidate(configurations[candidates_.size()]);
        if (launcher_.launch) {  // its first call may compile, or search
          workload_->run_untimed(candidate, candidates_.size());
        }
        candidates_.push_back(std::move(candidate));
        continue;
      } catch (const LaunchFailure& error) {
        result = {Outcome::launch_error, 0, 0, error.what()};
      } catch (const CompileError& error) {
        result = {Outcome::compile_error, 0, 0, error.what()};
      } catch (const CudaError& error) {
        result = {error.result() == CUDA_ERROR_OUT_OF_MEMORY ? Outcome::does_not_fit : Outcome::launch_error, 0, 0,
                  error.what()};
      }
      candidates_.push_back({[] {}});  // keeps the positions
    }
    std::vector<Workload::Judgement> judgements = workload_->verify(timer_, candidates_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].outcome == Outcome::ok) results[i] = std::move(judgements[i].measurement);
    }
    return results;
  }

  std::vector<double> time(std::span<const std::size_t> positions) override {
    std::vector<Trial> trials;
    for (const std::size_t position : positions) trials.push_back(workload_->trial(candidates_[position]));
    return timer_.time(trials);
  }

  VendorTime time_vendor() override { return foretune::time_vendor(harness_, timer_, *workload_); }

 private:
  Kernel kernel_;
  Launcher launcher_;
  Harness harness_;
  Timer timer_;
  std::function<void()> heartbeat_;
  std::optional<Workload> workload_;
  std::vector<Workload::Candidate> candidates_;
  int verifiable_ = 0;
};

}  // namespace

std::unique_ptr<Rig> gpu_rig(Kernel kernel, const RigSettings& settings, std::function<void()> heartbeat,
                             const Launcher& launcher) {
  return std::make_unique<GpuRig>(std::move(kernel), settings, std::move(heartbeat), launcher);
}

}  // namespace foretune

#include "collector/gpu/workload.hpp"
#include "collector/rig.hpp"

namespace foretune {
namespace {

class GpuRig final : public Rig {
 public:
  GpuRig(Kernel kernel, const RigSettings& settings, std::function<void()> heartbeat)
      : kernel_(std::move(kernel)),
        harness_(settings.gpu),
        timer_(harness_, settings, heartbeat),
        heartbeat_(std::move(heartbeat)) {}

  RigIdentity identity() const override { return {harness_.device(), timer_.name(), driver_version()}; }

  void prepare(const ListedProblem& problem, std::int64_t /*pass*/) override {
    candidates_.clear();
    workload_.reset();
    try {
      workload_.emplace(harness_, kernel_, problem);
    } catch (const CudaError& error) {
      if (error.result() == CUDA_ERROR_OUT_OF_MEMORY) throw ProblemUnavailable(error.what());
      throw;
    }
  }

  std::vector<Measurement> verify(std::span<const Configuration> configurations) override {
    std::vector<Measurement> results(configurations.size());
    candidates_.clear();
    for (Measurement& result : results) {
      heartbeat_();
      try {
        candidates_.push_back(workload_->candidate(configurations[candidates_.size()]));
        continue;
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

 private:
  Kernel kernel_;
  Harness harness_;
  Timer timer_;
  std::function<void()> heartbeat_;
  std::optional<Workload> workload_;
  std::vector<Workload::Candidate> candidates_;
};

}  // namespace

std::unique_ptr<Rig> gpu_rig(Kernel kernel, const RigSettings& settings, std::function<void()> heartbeat) {
  return std::make_unique<GpuRig>(std::move(kernel), settings, std::move(heartbeat));
}

}  // namespace foretune

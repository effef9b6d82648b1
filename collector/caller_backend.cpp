#include "collector/backend.hpp"
#include "collector/repeats.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view timer_prefix = "caller";

// Whatever a caller's function throws fails its candidate, unless it asks to stop.
template <typename Result>
Result guarded(const std::function<Result(const Candidate&)>& function, const Candidate& candidate) {
  try {
    return function(candidate);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    throw LaunchFailure(error.what());
  }
}

// A rig whose times are the caller's own.
class CallersClock final : public Rig {
 public:
  CallersClock(const Spec& spec, const Launcher& launcher, Device device, const Deadline& deadline)
      : spec_(spec), time_us_(launcher.time_us), device_(std::move(device)), deadline_(deadline) {}

  RigIdentity identity() const override { return {device_, "clock", "none"}; }
  void prepare(const ListedProblem& problem) override { problem_ = to_record(spec_, problem.problem); }
  std::string why_unverifiable() override { return {}; }
  std::size_t take_dropped_records() override { return 0; }

  std::vector<Measurement> verify(std::span<const Configuration> configurations) override {
    std::vector<Measurement> results;
    candidates_.clear();
    for (const Configuration& configuration : configurations) {
      if (has_passed(deadline_)) throw OutOfTime();
      candidates_.push_back({problem_, to_record(spec_, configuration), {}});
      try {
        results.push_back({Outcome::ok, guarded(time_us_, candidates_.back()), 1});
      } catch (const LaunchFailure& failure) {
        results.push_back({Outcome::launch_error, 0, 0, failure.what()});
      }
    }
    return results;
  }

  std::vector<double> time(std::span<const std::size_t> positions) override {
    std::vector<double> times;
    try {
      // A time of 0 is passed over, so at the deadline the candidates keep the times that they have.
      for (const std::size_t position : positions)
        times.push_back(has_passed(deadline_) ? 0 : guarded(time_us_, candidates_[position]));
    } catch (const LaunchFailure& failure) {
      throw Fault(times.size(), Outcome::launch_error, failure.what());
    }
    return times;
  }

 private:
  const Spec& spec_;
  std::function<double(const Candidate&)> time_us_;
  Device device_;
  const Deadline& deadline_;
  Record problem_;
  std::vector<Candidate> candidates_;
};

Device device_to_record(const std::string& name, int gpu) {
  if (!name.empty()) return Device::find(name).value_or(Device{name});
  if (why_no_gpu()) throw InputError("there is no GPU here, so name the device that time_us measures on");
  return gpu_properties(gpu);
}

class CallerBackend final : public Backend {
 public:
  CallerBackend(Kernel kernel, Launcher launcher, const RigSettings& settings, const std::string& device)
      : Backend(std::move(kernel)) {
    if (launcher.time_us) {
      rig_ = std::make_unique<CallersClock>(*kernel_.spec, launcher, device_to_record(device, settings.gpu), deadline_);
    } else {
      context_.emplace(settings.gpu);
      launcher.launch = [this, launch = launcher.launch](const Candidate& candidate) { run(launch, candidate); };
      if (launcher.reference)
        launcher.reference = [reference = launcher.reference](const Candidate& each) { guarded(reference, each); };
      rig_ = gpu_rig(
          kernel_, settings, [] {}, launcher);
    }
    const RigIdentity rig = rig_->identity();
    identity_ = {rig.device,
                 settings.cache,
                 concat(timer_prefix, ' ', rig.timer),
                 {"the caller's", rig.driver},
                 Hash().add(launcher.version).hex()};
  }

  void set_deadline(Deadline deadline) override { deadline_ = deadline; }

  std::string why_unverifiable(const ListedProblem& problem) override {
    prepare(problem);
    return rig_->why_unverifiable();
  }

  std::vector<Measurement> measure(const ListedProblem& problem, std::int64_t pass,
                                   std::span<const Configuration> candidates, std::size_t min_repeats) override {
    return measure_despite_faults(candidates, [&](std::span<const Configuration> some) {
      prepare(problem);
      prepared_.reset();  // a fault may spoil the inputs
      auto results = measure_candidates(*rig_, some, order_seed(*kernel_.spec, problem.problem, pass), min_repeats);
      prepared_ = problem.problem;
      dropped_records_ += rig_->take_dropped_records();
      return results;
    });
  }

 private:
  void prepare(const ListedProblem& problem) {
    if (std::exchange(prepared_, std::nullopt) != problem.problem) rig_->prepare(problem);
    prepared_ = problem.problem;
  }

  // A kernel that faults takes the context with it, and no process can get another.
  void run(const std::function<void(const Candidate&)>& launch, const Candidate& candidate) const {
    if (has_passed(deadline_)) throw OutOfTime();
    std::exception_ptr failure;
    try {
      guarded(launch, candidate);
    } catch (const LaunchFailure&) {
      failure = std::current_exception();
    }
    if (const CUresult state = cuda().cuCtxSynchronize(); state != CUDA_SUCCESS) {
      throw BackendLost(Evaluator(*kernel_.spec, identity_.device).bind(candidate.configuration).value(),
                        Outcome::crash, CudaError(state, describe(candidate.configuration) + " faulted").what());
    }
    if (failure) std::rethrow_exception(failure);
  }

  Deadline deadline_ = never;
  std::optional<ScopedGpu> context_;
  std::unique_ptr<Rig> rig_;
  std::optional<Problem> prepared_;
};

}  // namespace

const Value& Candidate::value(std::string_view name) const {
  std::vector<std::string> names;
  for (const Record* record : {&configuration, &problem}) {
    if (const auto index = index_named(*record, name)) return (*record)[*index].value;
    for (const NamedValue& other : *record) names.push_back(other.name);
  }
  throw InputError(unknown_name("field or parameter", name, names));
}

void* Candidate::buffer(std::string_view name) const {
  if (const auto index = index_named(buffers, name)) return buffers[*index].address;
  throw InputError(unknown_name("buffer", name, names_of(buffers)));
}

std::unique_ptr<Backend> caller_backend(Kernel kernel, Launcher launcher, const RigSettings& settings,
                                        const std::string& device) {
  if (!launcher.launch == !launcher.time_us || (launcher.reference && !launcher.launch))
    throw InputError("a launcher has either time_us, or launch and perhaps a reference");
  return std::make_unique<CallerBackend>(std::move(kernel), std::move(launcher), settings, device);
}

bool is_callers(const Series& series) { return series.timer.starts_with(timer_prefix); }

}  // namespace foretune

// What builds and measures a kernel's configurations: a GPU, a recording of one, or a caller's functions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/builds.hpp"
#include "datasets/table.hpp"
#include "foretune/launcher.hpp"

namespace foretune {

struct CollectTask {
  ListedProblem problem;
  /// Never trained on, and swept twice.
  bool is_test = false;
};

/// What the database records with a back end's measurements.
struct BackendIdentity {
  Device device;
  CacheState cache = CacheState::cold;
  std::string timer;
  Toolchain toolchain;
  /// Changes with the code that runs.
  std::string source_hash;
};

/// Sweeps that exist already.
struct Recording {
  std::string file;
  std::vector<CollectTask> tasks;
};

struct RecordedSweep {
  /// Valid and sorted.
  std::vector<Configuration> configurations;
  bool is_complete;
};

/// A candidate has left the back end unusable for as long as this process lives.
class BackendLost : public Error {
 public:
  BackendLost(Configuration cause, Outcome result, const std::string& detail)
      : Error(detail), culprit(std::move(cause)), outcome(result) {}

  Configuration culprit;
  Outcome outcome;
};

class Backend {
 public:
  explicit Backend(Kernel kernel) : kernel_(std::move(kernel)) {}
  virtual ~Backend() = default;

  const Kernel& kernel() const { return kernel_; }
  const BackendIdentity& identity() const { return identity_; }
  /// Null unless the back end can measure only what it has recorded.
  virtual const Recording* recording() const { return nullptr; }
  /// All that it can measure on a problem; nothing if it can measure any configuration. Throws ProblemUnavailable.
  virtual std::optional<RecordedSweep> recorded(const Problem& /*problem*/, std::int64_t /*pass*/) {
    return std::nullopt;
  }
  /// Past it, `build_ahead` returns, and whatever else would take long throws OutOfTime.
  virtual void set_deadline(Deadline /*deadline*/) {}
  /// `build_ahead` may leave out a binary that takes longer than this.
  virtual void set_compile_patience(double /*seconds*/) {}
  /// The binaries that the evaluator's configuration still lacks. Many threads may ask at once.
  virtual std::vector<BinaryKey> missing_binaries(const Evaluator& /*evaluator*/) const { return {}; }
  /// How many binaries take no longer to compile than one; 0 if it compiles none.
  virtual std::size_t compile_width() const { return 0; }

  /// Makes the candidates of the evaluator's problem ready to run. One that comes back with a failure is not measured.
  virtual std::vector<BuiltCandidate> build(Evaluator& /*evaluator*/, std::span<const Configuration> candidates) {
    return std::vector<BuiltCandidate>(candidates.size());
  }
  /// A hint that these will be measured, so that they can be compiled together.
  virtual void build_ahead(std::span<const ProblemAndConfiguration> /*pairs*/) {}
  /// Why a wrong result could pass for right on this problem; empty if it could not. Throws ProblemUnavailable.
  virtual std::string why_unverifiable(const ListedProblem& /*problem*/) { return {}; }
  /// Verifies and times each candidate. Pass 1 is a second, independent sweep. Throws ProblemUnavailable.
  virtual std::vector<Measurement> measure(const ListedProblem& problem, std::int64_t pass,
                                           std::span<const Configuration> candidates, std::size_t min_repeats) = 0;
  /// The time of the vendor's library; nothing if this back end has none. Throws ProblemUnavailable if it fails on this
  /// problem, and InputError if it would on every one.
  virtual std::optional<VendorTime> measure_vendor(const ListedProblem& /*problem*/) { return std::nullopt; }
  /// How many records its timer has lost so far.
  std::size_t dropped_records() const { return dropped_records_; }

 protected:
  Kernel kernel_;
  BackendIdentity identity_;
  std::size_t dropped_records_ = 0;
};

/// Compiles and runs the spec's launches in worker processes. Throws InputError if there is no GPU.
std::unique_ptr<Backend> gpu_backend(Kernel kernel, const RigSettings& settings, const BuildSettings& builds);
/// Looks outcomes up in a database or an archive. Without a kernel, the recorded spec of `name` is used.
std::unique_ptr<Backend> replay_backend(const std::string& file, const std::string& name, std::optional<Kernel> kernel,
                                        const TableSelection& selection);
/// Calls the launcher's functions in this process. `device` names what `time_us` measures on; else it is the GPU.
std::unique_ptr<Backend> caller_backend(Kernel kernel, Launcher launcher, const RigSettings& settings,
                                        const std::string& device);
/// Whether a caller's functions made these measurements.
bool is_callers(const Series& series);

}  // namespace foretune

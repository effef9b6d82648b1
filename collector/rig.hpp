// What runs candidates on a GPU, one problem at a time.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/measurement.hpp"
#include "datasets/problem_list.hpp"
#include "foretune/device.hpp"
#include "foretune/error.hpp"
#include "foretune/launcher.hpp"
#include "kernels/kernel.hpp"
#include "predictor/base/document.hpp"

namespace foretune {

struct RigSettings {
  int gpu = 0;
  CacheState cache = CacheState::cold;
  /// How long one run of one candidate may take.
  std::chrono::milliseconds timeout{10'000};
  /// Times with events even where CUPTI works.
  bool use_events = false;
  /// Whether sweeps time the vendor's library too.
  bool times_vendor = false;
};

struct RigIdentity {
  Device device;
  std::string timer;
  std::string driver;
};

/// A candidate may have left the rig unusable.
class Fault : public Error {
 public:
  /// `culprit` is a position among the candidates of the call that failed, if it is known which.
  Fault(std::optional<std::size_t> culprit, Outcome outcome, const std::string& detail)
      : Error(detail), culprit_(culprit), outcome_(outcome) {}

  std::optional<std::size_t> culprit() const { return culprit_; }
  Outcome outcome() const { return outcome_; }

 private:
  std::optional<std::size_t> culprit_;
  Outcome outcome_;
};

/// A caller's function threw, which counts against its candidate.
class LaunchFailure : public Error {
 public:
  using Error::Error;
};

/// This problem cannot be measured here, though others can: it is too large for the GPU, or was never recorded.
class ProblemUnavailable : public Error {
 public:
  using Error::Error;
};

class Rig {
 public:
  virtual ~Rig() = default;

  virtual RigIdentity identity() const = 0;
  /// Makes the problem's inputs and its expected outputs.
  virtual void prepare(const ListedProblem& problem) = 0;
  /// Why the expected outputs could not tell a wrong result from a right one; empty if they can.
  virtual std::string why_unverifiable() = 0;
  /// Runs each candidate once, on poisoned outputs, and checks them. Gives a first time for those that pass.
  virtual std::vector<Measurement> verify(std::span<const Configuration> candidates) = 0;
  /// Times the candidates of the last `verify` that stand at these positions. A fault's culprit counts among them.
  virtual std::vector<double> time(std::span<const std::size_t> positions) = 0;
  /// Of the prepared problem. Throws InputError if the library is missing, and ProblemUnavailable if it refuses.
  virtual VendorTime time_vendor() { throw InputError("there is no GPU to run it"); }
  /// How many records its timer has lost since the last call.
  virtual std::size_t take_dropped_records() = 0;
};

/// `heartbeat` is called now and then during long waits. With a launcher, that runs in place of the spec's launches.
std::unique_ptr<Rig> gpu_rig(Kernel kernel, const RigSettings& settings, std::function<void()> heartbeat,
                             const Launcher& launcher = {});

}  // namespace foretune

#pragma once

#include <functional>
#include <span>
#include <vector>

#include "collector/gpu/harness.hpp"
#include "collector/rig.hpp"

namespace foretune {

/// Each part enqueues work on the harness's stream. Only `run` is timed.
struct Trial {
  std::function<void()> run;
  /// Makes it possible to run again. May be empty.
  std::function<void()> before = {};
  std::function<void()> after = {};
};

/// Times trials from the start of their first kernel to the end of their last, as parts of one CUDA graph.
class Timer {
 public:
  Timer(const Harness& harness, const RigSettings& settings, std::function<void()> heartbeat = {});

  /// "cupti" or "events".
  std::string name() const { return use_events_ ? "events" : "cupti"; }
  /// In microseconds. Throws Fault, naming the trial, if one crashes, hangs or cannot be launched.
  std::vector<double> time(std::span<const Trial> trials);

 private:
  void enqueue(const Trial& trial, std::size_t index);
  void wait();
  std::vector<double> time_as_one_graph(std::span<const Trial> trials, std::size_t first);
  void warm_up();

  const Harness& harness_;
  RigSettings settings_;
  std::function<void()> heartbeat_;
  bool use_events_;
  PinnedMemory progress_;
  std::vector<OwnedEvent> events_;
  std::chrono::steady_clock::time_point last_busy_;
};

}  // namespace foretune

#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "collector/gpu/activity.hpp"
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
  /// A caller's code cannot be captured into a graph, so `one_by_one` runs each trial alone and counts only the time
  /// during which the GPU was busy.
  Timer(const Harness& harness, const RigSettings& settings, std::function<void()> heartbeat = {},
        bool one_by_one = false);

  /// "cupti" or "events".
  std::string name() const { return tracing_ ? "cupti" : "events"; }
  /// In microseconds. Throws Fault, naming the trial, if one crashes, hangs or cannot be launched.
  std::vector<double> time(std::span<const Trial> trials);
  /// How many records CUPTI has lost since the last call. The trials around them were run again.
  std::size_t take_dropped_records() { return std::exchange(dropped_records_, 0); }

 private:
  void enqueue(const Trial& trial, std::size_t index);
  void wait();
  void run_graph(OwnedGraph& graph, std::size_t first);
  std::vector<double> time_together(std::span<const Trial> trials, std::size_t first);
  void warm_up();

  const Harness& harness_;
  RigSettings settings_;
  std::function<void()> heartbeat_;
  bool one_by_one_;
  /// Null where events do the timing.
  std::unique_ptr<Tracing> tracing_;
  std::size_t dropped_records_ = 0;
  PinnedMemory progress_;
  std::vector<OwnedEvent> events_;
};

}  // namespace foretune

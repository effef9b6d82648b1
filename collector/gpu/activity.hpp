// When the GPU started and ended each piece of work, from CUPTI's activity records.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace foretune {

struct Activity {
  enum class Role : std::uint8_t {
    work,
    /// The harness's last kernel before the timed work.
    flush,
    /// Any other kernel of the harness.
    harness,
  };

  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  Role role = Role::work;
};

struct Trace {
  std::vector<Activity> activity;
  /// Records that CUPTI lost, or that have no times. Spans that come from such a trace may be too short.
  std::size_t dropped = 0;
};

/// Traces the whole process for as long as it lives.
class Tracing {
 public:
  /// Null if CUPTI is missing or refuses, as it does under another profiler.
  static std::unique_ptr<Tracing> start();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  /// Everything that ended since the last call.
  Trace take();

 private:
  Tracing() = default;
};

/// For each flush, the time from the first start to the last end of the work that follows it; 0 if there is none.
/// Without `counts_gaps`, only the time during which some work ran.
std::vector<double> timed_spans_us(std::vector<Activity> activity, bool counts_gaps);

}  // namespace foretune

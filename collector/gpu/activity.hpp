// When the GPU started and ended each piece of work, from CUPTI's activity records.
#pragma once

#include <cstdint>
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

/// False if CUPTI is missing or refuses, as it does under another profiler.
bool start_recording_activity();
/// Everything that ended since the last call.
std::vector<Activity> take_activity();

/// For each flush, the time from the first start to the last end of the work that follows it; 0 if there is none.
std::vector<double> timed_spans_us(std::vector<Activity> activity);

}  // namespace foretune

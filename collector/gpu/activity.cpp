#include "collector/gpu/activity.hpp"

#include <cupti_activity.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

#include "foretune/error.hpp"
#include "kernels/launch/shared_library.hpp"

namespace foretune {
namespace {

constexpr std::size_t record_buffer_bytes = 1 << 20;

#define FORETUNE_CUPTI_FUNCTIONS(X) \
  X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord)

struct Cupti {
  FORETUNE_CUPTI_FUNCTIONS(FORETUNE_DECLARE_FUNCTION)
};

// CUPTI's callbacks take no context, and may come from its own thread until the process ends.
struct Recorder {
  Cupti table;
  std::mutex mutex;
  std::vector<Activity> activity;
};

Recorder& recorder() {
  static auto* instance = new Recorder;
  return *instance;
}

// Later versions of these records only add members at the end.
std::optional<Activity> activity_of(const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto* set = reinterpret_cast<const CUpti_ActivityMemset4*>(record);
    return Activity{set->start, set->end};
  }
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto* copy = reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
    return Activity{copy->start, copy->end};
  }
  if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return std::nullopt;
  const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
  const std::string_view name = kernel->name != nullptr ? kernel->name : "";
  using Role = Activity::Role;
  return Activity{kernel->start, kernel->end,
                  name == "foretune_flush"        ? Role::flush
                  : name.starts_with("foretune_") ? Role::harness
                                                  : Role::work};
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::calloc(record_buffer_bytes, 1));
  *size = *buffer != nullptr ? record_buffer_bytes : 0;
  *max_records = 0;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t used) {
  const std::lock_guard lock(recorder().mutex);
  for (CUpti_Activity* record = nullptr;
       recorder().table.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (const auto activity = activity_of(record)) recorder().activity.push_back(*activity);
  }
  std::free(buffer);
}

bool start() {
  const auto library = SharedLibrary::open(toolkit_library_paths("cupti"));
  if (!library) return false;
  Cupti& table = recorder().table;
  FORETUNE_CUPTI_FUNCTIONS(FORETUNE_BIND_FUNCTION)
  const auto enable = [&](CUpti_ActivityKind kind) { return table.cuptiActivityEnable(kind) == CUPTI_SUCCESS; };
  return table.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer) == CUPTI_SUCCESS &&
         enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) && enable(CUPTI_ACTIVITY_KIND_MEMSET) &&
         enable(CUPTI_ACTIVITY_KIND_MEMCPY);
}

}  // namespace

bool start_recording_activity() {
  static const bool started = start();
  return started;
}

std::vector<Activity> take_activity() {
  recorder().table.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::lock_guard lock(recorder().mutex);
  return std::exchange(recorder().activity, {});
}

std::vector<double> timed_spans_us(std::vector<Activity> activity) {
  std::stable_sort(activity.begin(), activity.end(),
                   [](const Activity& a, const Activity& b) { return a.start_ns < b.start_ns; });
  std::vector<double> spans;
  for (auto flush = activity.begin(); flush != activity.end(); ++flush) {
    if (flush->role != Activity::Role::flush) continue;
    double span_us = 0;
    for (auto work = flush + 1; work != activity.end() && work->role == Activity::Role::work; ++work) {
      span_us = std::max(span_us,
                         static_cast<double>(static_cast<std::int64_t>(work->end_ns - (flush + 1)->start_ns)) / 1000);
    }
    spans.push_back(span_us);
  }
  return spans;
}

}  // namespace foretune

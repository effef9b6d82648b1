#include "collector/gpu/activity.hpp"

#include <cupti_activity.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "foretune/error.hpp"
#include "kernels/launch/shared_library.hpp"

namespace foretune {
namespace {

constexpr std::size_t record_buffer_bytes = 1 << 20;
constexpr std::array traced_kinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET,
                                     CUPTI_ACTIVITY_KIND_MEMCPY};

// clang-format off
#define FORETUNE_CUPTI_FUNCTIONS(X) \
  X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) \
  X(cuptiActivityDisable) X(cuptiActivityGetNumDroppedRecords)
// clang-format on

struct Cupti {
  FORETUNE_CUPTI_FUNCTIONS(FORETUNE_DECLARE_FUNCTION)
};

// CUPTI's callbacks take no context, and may come from its own thread until the process ends.
struct Recorder {
  Cupti table;
  std::mutex mutex;
  Trace trace;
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
    const auto activity = activity_of(record);
    if (!activity) continue;
    recorder().trace.activity.push_back(*activity);
    if (activity->start_ns == 0 || activity->end_ns < activity->start_ns) ++recorder().trace.dropped;
  }
  std::free(buffer);
}

bool load_cupti() {
  const auto library = SharedLibrary::open(toolkit_library_paths("cupti"));
  if (!library) return false;
  Cupti& table = recorder().table;
  FORETUNE_CUPTI_FUNCTIONS(FORETUNE_BIND_FUNCTION)
  return true;
}

}  // namespace

std::unique_ptr<Tracing> Tracing::start() {
  static const bool is_loaded = load_cupti();
  const Cupti& table = recorder().table;
  if (!is_loaded || table.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer) != CUPTI_SUCCESS) return nullptr;
  std::unique_ptr<Tracing> tracing(new Tracing);
  for (const CUpti_ActivityKind kind : traced_kinds) {
    if (table.cuptiActivityEnable(kind) != CUPTI_SUCCESS) return nullptr;
  }
  return tracing;
}

Tracing::~Tracing() {
  for (const CUpti_ActivityKind kind : traced_kinds) recorder().table.cuptiActivityDisable(kind);
}

Trace Tracing::take() {
  recorder().table.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::size_t dropped = 0;
  recorder().table.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  const std::lock_guard lock(recorder().mutex);
  recorder().trace.dropped += dropped;
  return std::exchange(recorder().trace, {});
}

std::vector<double> timed_spans_us(std::vector<Activity> activity, bool counts_gaps) {
  std::stable_sort(activity.begin(), activity.end(),
                   [](const Activity& a, const Activity& b) { return a.start_ns < b.start_ns; });
  std::vector<double> spans;
  for (auto flush = activity.begin(); flush != activity.end(); ++flush) {
    if (flush->role != Activity::Role::flush) continue;
    std::uint64_t span_ns = 0;
    std::uint64_t covered_until = 0;
    for (auto work = flush + 1; work != activity.end() && work->role == Activity::Role::work; ++work) {
      if (!counts_gaps || work == flush + 1) covered_until = std::max(covered_until, work->start_ns);
      span_ns += std::max(work->end_ns, covered_until) - covered_until;
      covered_until = std::max(covered_until, work->end_ns);
    }
    spans.push_back(static_cast<double>(span_ns) / 1000);
  }
  return spans;
}

}  // namespace foretune

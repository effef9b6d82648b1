#include "kernels/launch/trial.hpp"

#include <algorithm>
#include <limits>

namespace foretune {
namespace {

// Launched as one graph, so that neither the host nor the events hide the difference between short kernels.
constexpr int runs_per_graph = 8;
constexpr int graph_launches = 3;

}  // namespace

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(cuda().stream_capture_info(stream, &status, nullptr, nullptr, nullptr, nullptr), "asking about a stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

BufferTrial::BufferTrial(const PlannedCall& call, std::span<const void* const> buffers, CUstream stream) {
  check(cuda().cuStreamSynchronize(stream), "waiting for the stream");
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const PlannedCall::Buffer& buffer = call.passed[i];
    if (buffer.role == BufferArgument::Role::in || buffer.bytes == 0) continue;
    const Saved& saved = saved_.emplace_back(
        Saved{address_of(buffers[i]), DeviceMemory(buffer.bytes), buffer.role == BufferArgument::Role::inout});
    check(cuda().cuMemcpyAsync(saved.copy.address(), saved.address, buffer.bytes, stream_.get()), "saving a buffer");
  }
}

void BufferTrial::restore(bool all) const {
  for (const Saved& saved : saved_) {
    if (all || saved.is_read)
      check(cuda().cuMemcpyAsync(saved.address, saved.copy.address(), saved.copy.size(), stream_.get()),
            "restoring a buffer");
  }
}

double BufferTrial::time_us(const std::function<void(CUstream)>& enqueue) const {
  CUstream stream = stream_.get();
  const OwnedGraph graph = capture_graph(stream, [&] {
    for (int run = 0; run < runs_per_graph; ++run) {
      restore(false);
      enqueue(stream);
    }
  });
  const OwnedEvent start = make_event();
  const OwnedEvent end = make_event();
  float best_ms = std::numeric_limits<float>::infinity();
  for (int i = 0; i < graph_launches; ++i) {
    check(cuda().cuEventRecordWithFlags(start.get(), stream, 0), "recording an event");
    check(cuda().cuGraphLaunch(graph.get(), stream), "launching a trial");
    check(cuda().cuEventRecordWithFlags(end.get(), stream, 0), "recording an event");
    restore(true);  // an output may also be an input
    check(cuda().cuStreamSynchronize(stream), "waiting for a trial");
    float elapsed_ms = 0;
    check(cuda().cuEventElapsedTime(&elapsed_ms, start.get(), end.get()), "reading events");
    best_ms = std::min(best_ms, elapsed_ms);
  }
  return 1000.0 * best_ms / runs_per_graph;
}

}  // namespace foretune

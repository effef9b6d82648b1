#include "kernels/launch/scratch.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

namespace foretune {
namespace {

constexpr std::size_t min_workspace_bytes = 1 << 20;
constexpr std::size_t min_counter_bytes = 1 << 16;
// Programs that make a stream for each request would otherwise leave memory behind for each.
constexpr std::size_t max_streams = 64;

}  // namespace

struct ScratchPool::GraphMemory {
  Memory memory;
  std::uint64_t capture;
  CUstream stream;
  /// Set by CUDA, from a thread that may not call it, when the graph and all its instances are gone.
  std::atomic<bool> orphaned = false;
};

ScratchPool::Memory ScratchPool::allocate(std::size_t workspace_bytes, std::size_t counter_bytes) {
  const RelaxedCapture relaxed;
  Memory memory{DeviceMemory(std::bit_ceil(std::max(workspace_bytes, min_workspace_bytes))),
                DeviceMemory(std::bit_ceil(std::max(counter_bytes, min_counter_bytes)))};
  const OwnedStream side = make_stream();  // the caller's may be capturing
  clear(memory.counters, side.get());
  check(cuda().cuStreamSynchronize(side.get()), "clearing counters");
  return memory;
}

ScratchPool::Memory& ScratchPool::for_graph(CUgraph graph, std::uint64_t capture, CUstream stream,
                                            std::size_t workspace_bytes, std::size_t counter_bytes) {
  const auto fits = [&](const GraphMemory& entry) {
    return entry.memory.workspace.size() >= workspace_bytes && entry.memory.counters.size() >= counter_bytes;
  };
  for (const auto& entry : by_graph_) {
    if (entry->capture == capture && entry->stream == stream && fits(*entry)) return entry->memory;
  }
  auto spare = std::find_if(by_graph_.begin(), by_graph_.end(),
                            [&](const auto& entry) { return entry->orphaned && fits(*entry); });
  if (spare == by_graph_.end()) {
    spare = by_graph_.insert(spare, std::make_shared<GraphMemory>());
    (*spare)->memory = allocate(workspace_bytes, counter_bytes);
  }
  (*spare)->capture = capture;
  (*spare)->stream = stream;
  (*spare)->orphaned = false;
  const auto orphan = [](void* held) {
    const std::unique_ptr<std::weak_ptr<GraphMemory>> reference(static_cast<std::weak_ptr<GraphMemory>*>(held));
    if (const auto entry = reference->lock()) entry->orphaned = true;
  };
  CUuserObject owner = nullptr;
  check(cuda().cuUserObjectCreate(&owner, new std::weak_ptr<GraphMemory>(*spare), orphan, 1,
                                  CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        "tying workspace to a graph");
  check(cuda().cuGraphRetainUserObject(graph, owner, 1, CU_GRAPH_USER_OBJECT_MOVE), "tying workspace to a graph");
  return (*spare)->memory;
}

ScratchPool::Lease ScratchPool::acquire(CUstream stream, std::size_t workspace_bytes, std::size_t counter_bytes) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t capture = 0;
  CUgraph graph = nullptr;
  check(cuda().stream_capture_info(stream, &status, &capture, &graph, nullptr, nullptr),
        "asking whether a stream is capturing");
  std::unique_lock lock(mutex_);
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    const Memory& memory = for_graph(graph, capture, stream, workspace_bytes, counter_bytes);
    return {memory.workspace.address(), memory.counters.address(), std::move(lock)};
  }
  unsigned long long id = 0;
  check(cuda().cuStreamGetId(stream, &id), "identifying a stream");
  if (by_stream_.size() >= max_streams && !by_stream_.contains(id)) by_stream_.erase(by_stream_.begin());
  Memory& memory = by_stream_[id];
  if (memory.workspace.size() < workspace_bytes || memory.counters.size() < counter_bytes) {
    // Freeing the old memory waits for the launches that use it.
    memory =
        allocate(std::max(workspace_bytes, memory.workspace.size()), std::max(counter_bytes, memory.counters.size()));
  }
  return {memory.workspace.address(), memory.counters.address(), std::move(lock)};
}

void ScratchPool::release() {
  const std::lock_guard lock(mutex_);
  by_stream_.clear();
  std::erase_if(by_graph_, [](const auto& entry) { return entry->orphaned.load(); });
}

}  // namespace foretune

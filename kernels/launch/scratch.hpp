// Workspace and counters for launches that the library makes for a caller.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/launch/handles.hpp"

namespace foretune {

/// Each stream has its own memory, which only grows. Launches captured into a graph get memory that belongs to the
/// graph, because it can be replayed on any stream and at any later time. One pool serves one context.
class ScratchPool {
 public:
  struct Lease {
    CUdeviceptr workspace = 0;
    CUdeviceptr counters = 0;
    /// Held until the launches are enqueued, so that two threads on one stream do not interleave theirs.
    std::unique_lock<std::mutex> lock;
  };

  Lease acquire(CUstream stream, std::size_t workspace_bytes, std::size_t counter_bytes);
  /// Frees the streams' memory, after waiting for the GPU.
  void release();

 private:
  struct Memory {
    DeviceMemory workspace;
    DeviceMemory counters;
  };
  struct GraphMemory;

  static Memory allocate(std::size_t workspace_bytes, std::size_t counter_bytes);
  Memory& for_graph(CUgraph graph, std::uint64_t capture, CUstream stream, std::size_t workspace_bytes,
                    std::size_t counter_bytes);

  std::mutex mutex_;
  std::map<std::uint64_t, Memory> by_stream_;
  std::vector<std::shared_ptr<GraphMemory>> by_graph_;
};

}  // namespace foretune

#pragma once

#include <functional>
#include <span>

#include "kernels/launch/handles.hpp"
#include "kernels/launch/planner.hpp"

namespace foretune {

bool is_capturing(CUstream stream);

/// Times candidates on a caller's own buffers, and puts back what they overwrite.
class BufferTrial {
 public:
  /// Waits for `stream`. `buffers` are those that `call` is passed.
  BufferTrial(const PlannedCall& call, std::span<const void* const> buffers, CUstream stream);

  /// The buffers are as they were when this returns.
  double time_us(const std::function<void(CUstream)>& enqueue) const;

 private:
  struct Saved {
    CUdeviceptr address;
    DeviceMemory copy;
    bool is_read;
  };

  void restore(bool all) const;

  OwnedStream stream_ = make_stream();
  std::vector<Saved> saved_;
};

}  // namespace foretune

#pragma once

#include <span>

#include "collector/gpu/harness_types.cuh"
#include "collector/gpu/turns.hpp"
#include "kernels/launch/function.hpp"
#include "predictor/base/embedded.hpp"

namespace foretune {

std::span<const EmbeddedFile> collector_files();

/// One GPU, set up for measuring: its loaded functions, a stream, and the kernels of harness.cu on that stream.
class Harness {
 public:
  explicit Harness(int gpu, std::function<void()> heartbeat = {});

  /// Compiles the harness into the cache.
  static void compile_for(std::int64_t architecture);

  Functions& functions() { return functions_; }
  const Device& device() const { return functions_.device(); }
  CUstream stream() const { return stream_.get(); }
  void synchronize() const;
  /// Hold one while anything runs on the GPU.
  Turns::Turn take_turn() const { return {turns_, stream()}; }
  Turns& turns() const { return turns_; }

  void fill(CUdeviceptr data, std::size_t count, ElementType type, harness::Fill fill, double first, double second,
            std::uint64_t seed) const;
  /// Adds to two doubles at `sums`.
  void sum_squares(CUdeviceptr data, std::size_t count, ElementType type, CUdeviceptr sums) const;
  /// Adds to the 64-bit word at `sum`.
  void checksum(const DeviceMemory& memory, CUdeviceptr sum) const;
  void copy(const DeviceMemory& to, const DeviceMemory& from) const;
  void begin(CUdeviceptr progress, std::uint32_t trial) const;
  /// Evicts everything from the L2 cache if `evict`. Either way, marks the start of the timed work.
  void flush(bool evict) const;
  /// An empty kernel. Like any of the harness's, it ends the span that the timer measures.
  void end_timed_work() const;
  void reset(std::span<const harness::Region> regions) const;
  void check(std::span<const harness::Region> regions, CUdeviceptr verdict) const;

 private:
  Launch covering(std::size_t items, std::size_t rows = 1) const;

  Functions functions_;
  mutable Turns turns_;
  OwnedStream stream_;
  DeviceMemory flush_memory_;
  std::vector<const Function*> kernels_;
};

}  // namespace foretune

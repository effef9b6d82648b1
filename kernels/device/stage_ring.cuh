// A ring of stages in shared memory, which one thread has TMA fill while any number of warps read them (sm_90).
#pragma once

#include "kernels/device/bulk_copy.cuh"

// Shared memory holds 1,024 bytes of barriers, and then the stages. Each thread has its own position in the ring.
template <typename Stage>
class StageRing {
 public:
  DEVICE StageRing(char* memory, int stages) : memory_(memory), stages_(stages) {}

  DEVICE char* begin() const { return memory_ + 1024; }
  DEVICE char* end() const { return begin() + stages_ * sizeof(Stage); }

  // For all of the block's `warps`, before its barrier. They share the work, because each does one barrier at a time.
  DEVICE void initialise(int warps, int reading_warps) const {
    const int warp = warp_index();
    if (!is_elected()) return;
#pragma unroll 1
    for (int stage = warp; stage < stages_; stage += warps) {
      full(stage).initialise(1);
      empty(stage).initialise(reading_warps);
    }
    publish_barriers();
  }

  // For the producer: waits until the next stage is free, and calls `fill(stage, barrier)` to copy so many bytes.
  template <typename Fill>
  DEVICE void produce(int bytes, Fill fill) {
    empty(position_.index).wait(position_.parity ^ 1);
    full(position_.index).arrive_expecting(bytes);
    fill(stage(), full(position_.index));
    position_.advance(stages_);
  }

  // For a reading warp: waits until the next stage has arrived.
  DEVICE const Stage& acquire() const {
    full(position_.index).wait(position_.parity);
    return stage();
  }

  DEVICE void release() {
    if (threadIdx.x % 32 == 0) empty(position_.index).arrive();
    position_.advance(stages_);
  }

 private:
  static constexpr int max_stages = 32;

  DEVICE Barrier full(int index) const { return Barrier{shared_address(memory_)}[index]; }
  DEVICE Barrier empty(int index) const { return full(max_stages + index); }
  DEVICE const Stage& stage() const { return reinterpret_cast<const Stage*>(begin())[position_.index]; }

  char* memory_;
  int stages_;
  RingPosition position_;
};

// A ring of stages in shared memory, which one thread has TMA fill while warpgroups multiply out of it.
#pragma once

#include "kernels/device/bulk_copy.cuh"

// Shared memory holds 1,024 bytes of barriers, and then the stages.
struct Ring {
  static constexpr int max_stages = 32;
  char* memory;
  int stages, stage_bytes;

  DEVICE Barrier full(int stage) const { return Barrier{shared_address(memory)}[stage]; }
  DEVICE Barrier empty(int stage) const { return Barrier{shared_address(memory)}[max_stages + stage]; }
  DEVICE char* stage(int index) const { return memory + 1024 + index * stage_bytes; }
  DEVICE char* end() const { return stage(stages); }

  // For the whole block, before its barrier. Warps share the work, because a warp initialises one barrier at a time.
  // A stage is free again once `readers` warps have arrived at its `empty`.
  DEVICE void initialise(int warps, int readers) const {
    const int warp = warp_index();
    if (is_elected()) {
#pragma unroll 1
      for (int stage = warp; stage < stages; stage += warps) {
        full(stage).initialise(1);
        empty(stage).initialise(readers);
      }
      publish_barriers();
    }
  }

  // For a whole warp. The compiler would work out the address of shared memory anew in each step of a loop, from a
  // special register that takes 25 ns to read. It cannot see through a shuffle.
  DEVICE Ring held_in_registers() const {
    return {static_cast<char*>(__cvta_shared_to_generic(__shfl_sync(~0U, shared_address(memory), 0))), stages,
            stage_bytes};
  }

  struct Claimed {
    u32 stage;
    Barrier full;
  };

  // For the producer: waits until the next stage is free, and says how much will arrive in it.
  DEVICE Claimed claim(RingPosition& position, int bytes) const {
    const Claimed claimed{shared_address(stage(position.index)), full(position.index)};
    empty(position.index).wait(position.parity ^ 1);
    claimed.full.arrive_expecting(bytes);
    position.advance(stages);
    return claimed;
  }
};

template <typename Stage>
struct ClaimedStage {
  const Stage& stage;
  Barrier full;
};

// The same for a stage that is a struct of tiles.
template <typename Stage>
DEVICE ClaimedStage<Stage> claim(const Ring& ring, RingPosition& position, int bytes = sizeof(Stage)) {
  const Stage& next = *reinterpret_cast<const Stage*>(ring.stage(position.index));
  return {next, ring.claim(position, bytes).full};
}

// The frame of the Hopper schedules. One thread has the copy engine fill a ring of stages, and warpgroups multiply out
// of it. Blocks are persistent, so the next tile's copies overlap this one's stores.
//
// TEAM says who owns a tile. solo: the block's one warpgroup. halves: two, half of the columns each. turns: two, a
// tile each, so that one multiplies while the other stores. twins: halves, in two blocks that share one operand.
#pragma once

#include "kernels/device/bulk_copy.cuh"
#include "kernels/device/cluster.cuh"

enum Team { solo, halves, turns, twins };
constexpr Team team = TEAM;

// A tile is TILE_M rows by TILE_N columns, in panels of 64 columns.
constexpr int panels = TILE_N / 64;
constexpr int consumers = team == solo ? 1 : 2;
constexpr int sharers = team == halves || team == twins ? 2 : 1;
constexpr int own_panels = panels / sharers;
constexpr int own_columns = 64 * own_panels;
// Nine warps have 168 registers each. More takes a whole producer warpgroup that gives its own away.
constexpr bool trades_registers = consumers == 2 && own_panels * TILE_M > 256;
constexpr int threads = 128 * consumers + (trades_registers ? 128 : 32);

// Twin blocks do neighbouring tiles, and count as one.
DEVICE int twin_rank() { return team == twins ? blockIdx.x % 2 : 0; }
DEVICE int first_job() { return team == twins ? blockIdx.x / 2 : blockIdx.x; }
DEVICE int job_stride() { return team == twins ? gridDim.x / 2 : gridDim.x; }

// Shared memory holds 1,024 bytes of barriers, the stages, and then room to transpose results.
struct Ring {
  static constexpr int max_stages = 32;
  char* memory;
  int stages, stage_bytes;

  DEVICE Barrier full(int stage) const { return Barrier{shared_address(memory)}[stage]; }
  DEVICE Barrier empty(int stage) const { return Barrier{shared_address(memory)}[max_stages + stage]; }
  DEVICE char* stage(int index) const { return memory + 1024 + index * stage_bytes; }

  // For the whole block. Warps share the work, because a warp initialises one barrier at a time.
  DEVICE void start() const {
    const int warp = warp_index();
    if (is_elected()) {
#pragma unroll 1
      for (int stage = warp; stage < stages; stage += threads / 32) {
        full(stage).initialise(1);
        empty(stage).initialise(4 * sharers * (team == twins ? 2 : 1));
      }
      publish_barriers();
    }
    __syncthreads();
    if (team == twins) {
      cluster_arrive();
      cluster_wait();
    }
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

// One part of the depth of one tile.
struct TileJob {
  int part, first_row, first_column, first_step, steps;
};

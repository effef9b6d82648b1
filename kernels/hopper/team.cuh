// Who owns a tile. Blocks are persistent, so the next tile's copies overlap this one's stores.
//
// TEAM is one of these. solo: the block's one warpgroup. halves: two, half of the columns each. turns: two, a tile
// each, so that one multiplies while the other stores. twins: halves, in two blocks that share one operand.
#pragma once

#include "kernels/device/integers.cuh"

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

// One part of the depth of one tile.
struct TileJob {
  int part, first_row, first_column, first_step, steps;
};

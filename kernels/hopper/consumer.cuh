// A warpgroup's share of a Hopper schedule.
//
// The tensor cores compute the transposed tile: their fixed side of 64 takes the columns, which come in such
// multiples, and their free side takes TILE_M rows, so that the tiles can be made to fill the GPU evenly.
//
// An `Output` has `result`, `residual` and `columns()`; `row_offset(row)`, negative past the end; `is_fused()` and
// `finish_pair(pair, residual)` for rounded results; and `store_wide(four sums, row, column)`.
#pragma once

#include "kernels/device/cluster.cuh"
#include "kernels/device/mma.cuh"
#include "kernels/device/vectors.cuh"
#include "kernels/device/warpgroup.cuh"
#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/team.cuh"

class Consumer {
  // Results are transposed through shared memory, this many rows at a time.
  static constexpr int staged_rows = smaller(TILE_M, 8192 / own_columns);
  enum BarrierName { spilled = 1, turn_of, staging_of = turn_of + 2 };

 public:
  float sums[own_panels][TILE_M / 2];

  DEVICE Consumer(const Ring& ring, int index) : ring_(ring), index_(index) {}

  DEVICE int first_own_column() const { return sharers == 2 ? index_ * own_columns : 0; }
  // In the tile, of this thread's upper or lower sums of a panel.
  DEVICE int column_of(int panel, int half) const {
    return first_own_column() + 64 * panel + threadIdx.x / 32 % 4 * 16 + 8 * half + threadIdx.x % 32 / 4;
  }

  // Whether the block's next job is this warpgroup's. If not, its stages are passed over.
  DEVICE bool takes(const TileJob& job) {
    if (team != turns || (turn_ ^= 1) == index_) return true;
    position_.parity ^= (position_.index + job.steps) / ring_.stages % 2;
    position_.index = (position_.index + job.steps) % ring_.stages;
    return false;
  }

  // `first_of(column)` gives what a column's sums start at.
  template <typename FirstOf>
  DEVICE void start(FirstOf first_of) {
#pragma unroll
    for (int i = 0; i < 2 * own_panels; ++i) {
      const float first = first_of(column_of(i / 2, i % 2));
#pragma unroll
      for (int j = 0; j < TILE_M / 4; ++j) sums[i / 2][j / 2 * 4 + i % 2 * 2 + j % 2] = first;
    }
  }

  // `multiply_stage(memory)` issues and commits the products of one stage.
  template <typename MultiplyStage>
  DEVICE void multiply(int steps, bool is_first_job, bool is_last_job, MultiplyStage multiply_stage) {
    const auto pass_turn = [&] {
      if (team == turns && !is_last_job) arrive_among(turn_of + 1 - index_, 256);
    };
    if (team == turns && !is_first_job) sync_among(turn_of + index_, 256);
    // The compiler serialises the products if a path with none joins this one before the last wait.
    if (steps == 0) return pass_turn();
    int previous = -1;
    pin(sums);
#pragma unroll 1
    do {
      ring_.full(position_.index).wait(position_.parity);
      multiply_stage(ring_.stage(position_.index));
      wait_for_products<1>();
      release(previous);
      previous = position_.index;
      position_.advance(ring_.stages);
    } while (--steps > 0);
    pass_turn();
    wait_for_products<0>();
    pin(sums);
    release(previous);
  }

  template <typename Element, typename Output>
  DEVICE void store(const Output& output, const TileJob& job) const {
    char* staging = ring_.end() + index_ * staged_rows * own_columns * 2;
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int first = 0; first < TILE_M; first += staged_rows) {
      const int rows = smaller(staged_rows, TILE_M - first);
      sync_among(staging_of + index_, 128);
#pragma unroll
      for (int i = 0; i < own_panels * staged_rows / 16; ++i) {
        if (i / own_panels * 16 >= rows) continue;
        const float* eight = sums[i % own_panels] + first / 2 + i / own_panels * 8;
        const u32 place = swizzled<own_columns * 2>(lane / 16 * 8 + lane % 8,
                                                    i % own_panels * 8 + threadIdx.x / 32 % 4 * 2 + lane / 8 % 2);
        store_transposed(shared_address(staging) + place + i / own_panels * 32 * own_columns,
                         pack<Element>(eight[0], eight[1]), pack<Element>(eight[2], eight[3]),
                         pack<Element>(eight[4], eight[5]), pack<Element>(eight[6], eight[7]));
      }
      sync_among(staging_of + index_, 128);
      const int column = job.first_column + first_own_column() + threadIdx.x % (own_columns / 8) * 8;
      if (column >= output.columns()) continue;
      if (output.is_fused()) {
        copy_out<true>(output, staging, job.first_row + first, rows, column);
      } else {
        copy_out<false>(output, staging, job.first_row + first, rows, column);
      }
    }
  }

  // Leaves the sums in the ring, and stores this block's share of the rows of the total of a cluster of `blocks`.
  template <typename Output>
  DEVICE void store_part(const Output& output, const TileJob& job, int blocks) const {
    constexpr int pitch = TILE_N + 4;
    auto* tile = reinterpret_cast<float*>(ring_.stage(0));
    sync_among(spilled, 128 * consumers);
#pragma unroll
    for (int i = 0; i < own_panels * TILE_M / 2; ++i) {
      const int j = i % (TILE_M / 2);
      tile[(j / 4 * 8 + threadIdx.x % 4 * 2 + j % 2) * pitch + column_of(i / (TILE_M / 2), j / 2 % 2)] =
          sums[i / (TILE_M / 2)][j];
    }
    if (blocks > 1) {
      cluster_sync_shared();
    } else {
      sync_among(spilled, 128 * consumers);
    }
    constexpr int rows_per_pass = 128 * consumers / (TILE_N / 4);
    const int column = threadIdx.x % (TILE_N / 4) * 4;
    const int each = ceil_div(TILE_M, blocks);
    const int first = blocks > 1 ? job.part * each : 0;
    const int end = smaller(first + each, TILE_M);
    // Another block's memory is slow to answer, so several rows are asked for at once.
#pragma unroll 1
    for (int row = first + threadIdx.x / (TILE_N / 4); row < end; row += 4 * rows_per_pass) {
      float totals[4][4] = {};
#pragma unroll 4
      for (int block = 0; block < blocks; ++block) {
        const float* from = (blocks > 1 ? in_block(tile, block) : tile) + row * pitch + column;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (row + i * rows_per_pass < end) add_vector(totals[i], load_vector<4>(from + i * rows_per_pass * pitch));
        }
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (row + i * rows_per_pass < end)
          output.store_wide(totals[i], job.first_row + row + i * rows_per_pass, job.first_column + column);
      }
    }
  }

 private:
  DEVICE void release(int stage) const {
    const int lane = threadIdx.x % 32;
    if (team == twins && stage >= 0 && lane < 2) ring_.empty(stage).arrive_in_block(lane);
    if (team != twins && stage >= 0 && is_elected()) ring_.empty(stage).arrive();
  }

  template <bool Fused, typename Output>
  static DEVICE void copy_out(const Output& output, const char* staging, int first_row, int rows, int column) {
    constexpr int lanes = own_columns / 8;
    constexpr int batch_rows = TILE_M % 32 == 0 ? 32 : 16;
    constexpr int batch = batch_rows * lanes / 128;
#pragma unroll(Fused ? 1 : 4 / own_panels)
    for (int start = 0; start < rows; start += batch_rows) {
      decltype(output.row_offset(0)) offsets[batch];
      uint4 words[batch];
      uint4 residuals[batch] = {};
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int row = threadIdx.x % 128 / lanes + i * (128 / lanes);
        offsets[i] = output.row_offset(first_row + start + row);
        words[i] = *reinterpret_cast<const uint4*>(staging + swizzled<own_columns * 2>(row, threadIdx.x % lanes) +
                                                   start * own_columns * 2);
        if (Fused && output.residual != nullptr && offsets[i] >= 0)
          residuals[i] = *reinterpret_cast<const uint4*>(output.residual + (offsets[i] + column));
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
#pragma unroll
        for (int j = 0; j < (Fused ? 4 : 0); ++j)
          (&words[i].x)[j] = output.finish_pair((&words[i].x)[j], (&residuals[i].x)[j]);
        if (offsets[i] >= 0) *reinterpret_cast<uint4*>(output.result + (offsets[i] + column)) = words[i];
      }
    }
  }

  Ring ring_;
  int index_;
  int turn_ = 1;
  RingPosition position_;
};

// Runs the block: `produce()` in one thread, and `consume(consumer)` in each warpgroup.
template <typename Produce, typename Consume>
DEVICE void run_roles(const Ring& ring, bool is_split_in_cluster, Produce produce, Consume consume) {
  ring.initialise(threads / 32, 4 * sharers * (team == twins ? 2 : 1));
  __syncthreads();
  if (team == twins) {
    cluster_arrive();
    cluster_wait();
  }
  const int warp = warp_index();
  if (warp >= 4 * consumers) {
    if constexpr (trades_registers) lower_registers_to<40>();
    if (warp == 4 * consumers && is_elected()) produce();
  } else {
    if constexpr (trades_registers) raise_registers_to<232>();
    Consumer consumer(ring, consumers == 1 ? 0 : warp / 4);
    consume(consumer);
    if (team == twins || is_split_in_cluster) {  // shared memory must outlive the other blocks' use of it
      cluster_arrive();
      cluster_wait();
    }
  }
}

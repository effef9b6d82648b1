// The schedule for Hopper. One thread has the copy engine fill a ring of stages, and warpgroups multiply out of it.
// Blocks are persistent, so the next tile's copies overlap this one's stores.
//
// The tensor cores compute the transposed tile: their fixed side of 64 takes the columns, which come in such
// multiples, and their free side takes TILE_M rows, so that the tiles can be made to fill the GPU evenly.
//
// TEAM says who owns a tile. solo: the block's one warpgroup. halves: two, half of the columns each. turns: two, a
// tile each, so that one multiplies while the other stores. twins: halves, in two blocks that share the weights.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/warpgroup_tiles.cuh"
#include "kernels/device/cluster.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/mma.cuh"
#include "kernels/device/warpgroup.cuh"

constexpr int consumers = team == solo ? 1 : 2;
constexpr int sharers = team == halves || team == twins ? 2 : 1;
constexpr int own_panels = panels / sharers;
constexpr int own_columns = 64 * own_panels;
// Nine warps have 168 registers each. More takes a whole producer warpgroup that gives its own away.
constexpr bool trades_registers = consumers == 2 && own_panels * TILE_M > 256;
constexpr int threads = 128 * consumers + (trades_registers ? 128 : 32);
// Results are transposed through shared memory, this many rows at a time.
constexpr int staged_rows = smaller(TILE_M, 8192 / own_columns);

enum BarrierName { spilled = 1, turn_of, staging_of = turn_of + 2 };

// Adds the residual to two rounded results, as a separate operation would, and applies ReLU.
DEVICE u32 finish_pair(u32 pair, u32 residual, bool has_residual, bool relu) {
  if constexpr (is_same<Element, fp16>) {
    if (has_residual) asm("add.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(residual));
    if (relu) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0));
  } else {
    if (has_residual) asm("add.rn.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(residual));
    if (relu) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(0));
  }
  return pair;
}

class Consumer {
 public:
  DEVICE Consumer(Ring ring, int stages, int index) : ring_(ring), stages_(stages), index_(index) {}

  DEVICE void start(const Shape& shape, const Job& job, const Element* bias) {
#pragma unroll
    for (int i = 0; i < 2 * own_panels; ++i) {
      const int column = job.first_column + column_of(i / 2, i % 2);
      const float first = bias != nullptr && column < shape.columns ? to_float(bias[column]) : 0;
#pragma unroll
      for (int j = 0; j < TILE_M / 4; ++j) sums_[i / 2][j / 2 * 4 + i % 2 * 2 + j % 2] = first;
    }
  }

  DEVICE void skip(int steps) {
    position_.parity ^= (position_.index + steps) / stages_ % 2;
    position_.index = (position_.index + steps) % stages_;
  }

  // Calls `issued` once the last product is under way.
  template <typename Issued>
  DEVICE void multiply(int steps, Issued issued) {
    // The compiler serialises the products if a path with none joins this one before the last wait.
    if (steps == 0) return issued();
    int previous = -1;
    pin(sums_);
#pragma unroll 1
    do {
      ring_.full(position_.index).wait(position_.parity);
      multiply_stage(ring_.stage(position_.index));
      wait_for_products<1>();
      release(previous);
      previous = position_.index;
      position_.advance(stages_);
    } while (--steps > 0);
    issued();
    wait_for_products<0>();
    pin(sums_);
    release(previous);
  }

  DEVICE void store(const Epilogue& epilogue, const Job& job, char* staging) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int first = 0; first < TILE_M; first += staged_rows) {
      const int rows = smaller(staged_rows, TILE_M - first);
      sync_among(staging_of + index_, 128);
#pragma unroll
      for (int i = 0; i < own_panels * staged_rows / 16; ++i) {
        if (i / own_panels * 16 >= rows) continue;
        const float* eight = sums_[i % own_panels] + first / 2 + i / own_panels * 8;
        const u32 place = swizzled<own_columns * 2>(lane / 16 * 8 + lane % 8,
                                                    i % own_panels * 8 + threadIdx.x / 32 % 4 * 2 + lane / 8 % 2);
        store_transposed(shared_address(staging) + place + i / own_panels * 32 * own_columns,
                         pack<Element>(eight[0], eight[1]), pack<Element>(eight[2], eight[3]),
                         pack<Element>(eight[4], eight[5]), pack<Element>(eight[6], eight[7]));
      }
      sync_among(staging_of + index_, 128);
      const int column = job.first_column + first_own_column() + threadIdx.x % (own_columns / 8) * 8;
      if (column >= epilogue.shape.columns) continue;
      if (direction == forward && (epilogue.residual != nullptr || epilogue.shape.relu)) {
        copy_out<true>(epilogue, staging, job.first_row + first, rows, column);
      } else {
        copy_out<false>(epilogue, staging, job.first_row + first, rows, column);
      }
    }
  }

  // Leaves the sums in the ring, and stores this block's share of the rows of the cluster's total.
  DEVICE void store_part(const Epilogue& epilogue, const Job& job, float* tile, int blocks) const {
    constexpr int pitch = TILE_N + 4;
    sync_among(spilled, 128 * consumers);
#pragma unroll
    for (int i = 0; i < own_panels * TILE_M / 2; ++i) {
      const int j = i % (TILE_M / 2);
      tile[(j / 4 * 8 + threadIdx.x % 4 * 2 + j % 2) * pitch + column_of(i / (TILE_M / 2), j / 2 % 2)] =
          sums_[i / (TILE_M / 2)][j];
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
          epilogue.store_wide(totals[i], job.first_row + row + i * rows_per_pass, job.first_column + column);
      }
    }
  }

 private:
  DEVICE int first_own_column() const { return sharers == 2 ? index_ * own_columns : 0; }
  DEVICE int column_of(int panel, int half) const {
    return first_own_column() + 64 * panel + threadIdx.x / 32 % 4 * 16 + 8 * half + threadIdx.x % 32 / 4;
  }

  DEVICE void multiply_stage(u32 stage) {
    const u64 columns = operand_at<TILE_K * 2>(stage + first_own_column() / 64 * panel_bytes, panel_bytes);
    const u64 rows = operand_at<TILE_K * 2>(stage + panels * panel_bytes, panel_bytes);
    begin_products();
#pragma unroll
    for (int i = 0; i < TILE_K / 16 * own_panels; ++i) {
      // Sixteen positions of the depth are 32 bytes of a row or, where the operand is transposed, sixteen rows.
      const u64 a = columns + (i % own_panels * panel_bytes + i / own_panels * (TRANSPOSED_COLUMNS ? 2048 : 32)) / 16;
      const u64 b = rows + i / own_panels * (TRANSPOSED_ROWS ? 2048 : 32) / 16;
      WARPGROUP_PRODUCT(TILE_M, DTYPE, sums_[i % own_panels], a, b, TRANSPOSED_COLUMNS, TRANSPOSED_ROWS);
    }
    commit_products();
  }

  DEVICE void release(int stage) const {
    const int lane = threadIdx.x % 32;
    if (team == twins && stage >= 0 && lane < 2) ring_.empty(stage).arrive_in_block(lane);
    if (team != twins && stage >= 0 && lane == 0) ring_.empty(stage).arrive();
  }

  template <bool Fused>
  static DEVICE void copy_out(const Epilogue& epilogue, const char* staging, int first_row, int rows, int column) {
    constexpr int lanes = own_columns / 8;
    constexpr int batch = 32 * lanes / 128;
    const bool has_residual = Fused && epilogue.residual != nullptr;
#pragma unroll(Fused ? 1 : 4 / own_panels)
    for (int start = 0; start < rows; start += 32) {
      int offsets[batch];
      uint4 words[batch];
      uint4 residuals[batch] = {};
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int row = threadIdx.x % 128 / lanes + i * (128 / lanes);
        offsets[i] = epilogue.row_offset(first_row + start + row);
        words[i] = *reinterpret_cast<const uint4*>(staging + swizzled<own_columns * 2>(row, threadIdx.x % lanes) +
                                                   start * own_columns * 2);
        if (has_residual && offsets[i] >= 0)
          residuals[i] = *reinterpret_cast<const uint4*>(epilogue.residual + (offsets[i] + column));
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
#pragma unroll
        for (int j = 0; j < (Fused ? 4 : 0); ++j)
          (&words[i].x)[j] = finish_pair((&words[i].x)[j], (&residuals[i].x)[j], has_residual, epilogue.shape.relu);
        if (offsets[i] >= 0) *reinterpret_cast<uint4*>(epilogue.result + (offsets[i] + column)) = words[i];
      }
    }
  }

  Ring ring_;
  int stages_;
  int index_;
  RingPosition position_;
  float sums_[own_panels][TILE_M / 2];
};

// With several parts, a block has one job. They meet in `partials` if there are any, and else in a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    conv2d_warpgroup(const __grid_constant__ TensorMap factor, const __grid_constant__ TensorMap plain,
                     const __grid_constant__ TensorMap windows, Element* result, const Element* bias,
                     const Element* residual, float* partials, const int result_size, const Tiling tiling,
                     const __grid_constant__ Walk walk, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(1024) char shared[];
  const Ring ring{shared_address(shared)};
  const TensorMap& source = walk.is_plain ? plain : windows;
  const int warp = warp_index();
  if (is_elected()) {
    if (warp < 2) prefetch(warp == 0 ? source : factor);
#pragma unroll 1
    for (int stage = warp; stage < walk.stages; stage += threads / 32) {
      ring.full(stage).initialise(1);
      ring.empty(stage).initialise(4 * sharers * (team == twins ? 2 : 1));
    }
    publish_barriers();
  }
  if (partials != nullptr) let_next_launch_start();
  __syncthreads();
  if (team == twins) {
    cluster_arrive();
    cluster_wait();
  }

  if (warp >= 4 * consumers) {
    if constexpr (trades_registers) lower_registers_to<40>();
    if (warp > 4 * consumers || !is_elected()) return;
    Producer producer(shape, walk, {source, factor}, ring);
    for (int index = first_job(); index < walk.count; index += job_stride())
      producer.load(Job::at(index, shape, tiling, walk));
  } else {
    if constexpr (trades_registers) raise_registers_to<232>();
    const int own = consumers == 1 ? 0 : warp / 4;
    Consumer consumer(ring, walk.stages, own);
    const bool is_whole = team == turns || team == twins || tiling.parts.value == 1;
    for (int index = first_job(), turn = 0; index < walk.count; index += job_stride(), turn ^= 1) {
      const Job job = Job::at(index, shape, tiling, walk);
      if (team == turns && turn != own) {
        consumer.skip(job.steps.count);
        continue;
      }
      consumer.start(shape, job, direction == forward && is_whole ? bias : nullptr);
      if (team == turns && index != first_job()) sync_among(turn_of + own, 256);
      consumer.multiply(job.steps.count, [&] {
        if (team == turns && index + job_stride() < walk.count) arrive_among(turn_of + 1 - own, 256);
      });
      Epilogue epilogue{shape, result, bias, residual, 0, nullptr, job.phase.y, job.phase.x};
      if (is_whole) {
        consumer.store(epilogue, job, shared + 1024 + walk.stages * stage_bytes + own * staged_rows * own_columns * 2);
      } else {
        if (partials != nullptr) epilogue.partials = partials + static_cast<i64>(job.part) * result_size;
        consumer.store_part(epilogue, job, reinterpret_cast<float*>(shared + 1024),
                            partials != nullptr ? 1 : tiling.parts.value);
        break;
      }
    }
    if (team == twins ||
        (!is_whole && partials == nullptr)) {  // shared memory must outlive the other blocks' use of it
      cluster_arrive();
      cluster_wait();
    }
  }
}

// The schedule for Hopper's sparse warpgroup products, in the frame of kernels/hopper. Twins share the input.
#include "kernels/device/divisor.cuh"
#include "kernels/hopper/consumer.cuh"
#include "kernels/sparse24_gemm/output.cuh"

// A stage holds the input in slabs of 64 of the depth, and then each panel's plates.
constexpr int slabs = TILE_K / 64;
constexpr int slab_bytes = TILE_M * 128;
constexpr int loaded_bytes = slabs * (slab_bytes + panels * plate_bytes);
constexpr int stage_bytes = ceil_div(loaded_bytes, 1024) * 1024;

// Tiles go across a band of the weights and then down the tokens, so that those which run together share both
// operands in the cache.
struct Walk {
  int count, stages, steps, part_steps, tiles_n, band_width;
  Divisor parts, band_tiles;

  DEVICE TileJob job(int index) const {
    const auto [tile, part] = parts.divide(index);
    const auto [band, in_band] = band_tiles.divide(tile);
    const int width = smaller(band_width, tiles_n - band * band_width);
    const int tile_m = in_band / width;
    const int tile_n = band * band_width + in_band - tile_m * width;
    return {part, tile_m * TILE_M, ((team == twins ? 2 : 1) * tile_n + twin_rank()) * TILE_N, part * part_steps,
            larger(smaller(part_steps, steps - part * part_steps), 0)};
  }
};

// On the left, a slab is boxes of 64 tokens by 64 of the depth. Twins load half of each box for both.
DEVICE void load_slab(u32 to, const TensorMap& input, Barrier full, int first_row, int depth) {
  constexpr int box_bytes = side == right ? slab_bytes : 8192;
#pragma unroll
  for (int box = 0; box < slab_bytes / box_bytes; ++box) {
    const int2 at = side == right ? int2{depth, first_row + twin_rank() * TILE_M / 2}
                                  : int2{first_row + 64 * box, depth + twin_rank() * 32};
    if (team == twins) {
      broadcast_box(to + box * box_bytes + twin_rank() * box_bytes / 2, input, full, 3, at.x, at.y);
    } else {
      load_box(to + box * box_bytes, input, full, at.x, at.y);
    }
  }
}

DEVICE void multiply_stage(Consumer& consumer, const char* stage) {
  const char* plates = stage + slabs * (slab_bytes + consumer.first_own_column() / 64 * plate_bytes);
  u32 metadata[own_panels * slabs];
#pragma unroll
  for (int i = 0; i < own_panels * slabs; ++i)
    metadata[i] = reinterpret_cast<const u32*>(plates + i * plate_bytes + plate_value_bytes)[threadIdx.x % 128];
  const u64 weights = plain_operand_at(shared_address(plates), 512);
  const u64 tokens = operand_at<128>(shared_address(stage), 8192);
  begin_products();
#pragma unroll
  for (int i = 0; i < slabs * 2 * own_panels; ++i) {
    const int panel = i % own_panels;
    const int half = i / own_panels % 2;
    const int plate = panel * slabs + i / own_panels / 2;
    const u64 a = weights + (plate * plate_bytes + half * 256) / 16;
    const u64 b = tokens + (plate % slabs * slab_bytes + half * (side == right ? 64 : 4096)) / 16;
    if (half == 0) {
      SPARSE_WARPGROUP_PRODUCT(TILE_M, fp16, consumer.sums[panel], a, b, metadata[plate], 0, ON_THE_LEFT);
    } else {
      SPARSE_WARPGROUP_PRODUCT(TILE_M, fp16, consumer.sums[panel], a, b, metadata[plate], 1, ON_THE_LEFT);
    }
  }
  commit_products();
  // The products read the metadata from its registers as they run, and the next stage would load over it.
  wait_for_products<0>();
}

// With the weights on the left, the sums lie as the output does.
DEVICE void store_as_is(const Consumer& consumer, const Shape& shape, fp16* result, const TileJob& job) {
  constexpr int runs = larger(TILE_M / 32, 1);
#pragma unroll
  for (int i = 0; i < 2 * own_panels * runs; ++i) {
    const int line = i / runs;
    const float* sums = consumer.sums[line / 2] + i % runs * 16 + line % 2 * 2;
    u32 pairs[4] = {pack<fp16>(sums[0], sums[1]), pack<fp16>(sums[4], sums[5]), pack<fp16>(sums[8], sums[9]),
                    pack<fp16>(sums[12], sums[13])};
    transpose_in_quad<1>(pairs);
    const i64 column = job.first_column + consumer.column_of(line / 2, line % 2);
    const int row = job.first_row + i % runs * 32 + threadIdx.x % 4 * 8;
    if (column < shape.n && row < shape.m)
      *reinterpret_cast<uint4*>(result + column * shape.m + row) = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}

// With several parts, a block has one job, and they are a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    sparse24_warpgroup(const __grid_constant__ TensorMap input, const char* plates, fp16* result,
                       const __grid_constant__ Walk walk, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(1024) char shared[];
  const Ring ring{shared, walk.stages, stage_bytes};
  if (warp_index() == 0 && is_elected()) prefetch(input);
  const bool is_whole = team == turns || team == twins || walk.parts.value == 1;

  const auto produce = [&] {
    RingPosition position;
    for (int index = first_job(); index < walk.count; index += job_stride()) {
      const TileJob job = walk.job(index);
      // Rows are padded to 256, so only a twin's tile can lie past them. It repeats the last.
      const int first_panel = smaller(job.first_column, (shape.n - 1) / TILE_N * TILE_N) / 64;
#pragma unroll 1
      for (int step = job.first_step; step < job.first_step + job.steps; ++step) {
        const auto [stage, full] = ring.claim(position, loaded_bytes);
#pragma unroll
        for (int i = 0; i < panels; ++i) {
          load_bytes(stage + slabs * (slab_bytes + i * plate_bytes),
                     plates + (static_cast<i64>(first_panel + i) * shape.row_plates + step * slabs) * plate_bytes,
                     slabs * plate_bytes, full);
        }
#pragma unroll
        for (int i = 0; i < slabs; ++i)
          load_slab(stage + i * slab_bytes, input, full, job.first_row, step * TILE_K + 64 * i);
      }
    }
  };
  run_roles(ring, !is_whole, produce, [&](Consumer& consumer) {
    for (int index = first_job(); index < walk.count; index += job_stride()) {
      const TileJob job = walk.job(index);
      if (!consumer.takes(job)) continue;
      consumer.start([](int) { return 0.0F; });
      consumer.multiply(job.steps, index == first_job(), index + job_stride() >= walk.count,
                        [&](const char* stage) { multiply_stage(consumer, stage); });
      if (!is_whole) return consumer.store_part(Output{{result, shape.m, shape.n}}, job, walk.parts.value);
      if (side == right) {
        consumer.store<fp16>(Output{{result, shape.m, shape.n}}, job);
      } else {
        store_as_is(consumer, shape, result, job);
      }
    }
  });
}

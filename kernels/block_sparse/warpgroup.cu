// The schedule for many rows in fp16 on Hopper, in the frame of kernels/hopper. Twins share the weights.
//
// A band of TILE_N outputs is stored whole, zeros included, in those strips of STRIP columns where it has any block.
// A step gathers 64 columns from such strips. The last step of a band repeats a strip, against zeros.
#include "kernels/device/divisor.cuh"
#include "kernels/hopper/consumer.cuh"
#include "kernels/hopper/plain_output.cuh"

// A stage holds the weights, as matrices of eight rows by sixteen bytes along the depth, and then the input's strips.
constexpr int step_strips = 64 / STRIP;
constexpr int strip_bytes = TILE_M * STRIP * 2;
constexpr int weight_bytes = TILE_N * 128;
constexpr int stage_bytes = weight_bytes + TILE_M * 128;

// Tiles of one band are neighbours, so they share its weights in the cache.
struct Walk {
  int m, n, count, stages, max_steps, band_words;
  Divisor parts, tiles_m;

  DEVICE TileJob job(int index, const int* band_steps) const {
    const auto [tile, part] = parts.divide(index);
    const auto [band, tile_m] = tiles_m.divide(tile);
    const int steps = __ldg(band_steps + band);
    const int each = parts.divide(steps + parts.value - 1).quotient;
    return {part, ((team == twins ? 2 : 1) * tile_m + twin_rank()) * TILE_M, band * TILE_N, part * each,
            larger(smaller(each, steps - part * each), 0)};
  }
};

// Goes through the set bits of a band's mask, which has a spare word at its end.
class Strips {
 public:
  DEVICE Strips(const u32* mask, int words) : mask_(mask), words_(words), word_(__ldg(mask)), next_(__ldg(mask + 1)) {}

  DEVICE void skip(int count) {
    while (count >= __popc(word_) && index_ + 2 < words_) {
      count -= __popc(word_);
      advance();
    }
    for (; count > 0; --count) word_ &= word_ - 1;
  }

  DEVICE int next_column() {
    while (word_ == 0 && index_ + 2 < words_) advance();
    if (word_ != 0) column_ = (32 * index_ + __ffs(word_) - 1) * STRIP;
    word_ &= word_ - 1;
    return column_;
  }

 private:
  DEVICE void advance() {
    word_ = next_;
    next_ = __ldg(mask_ + ++index_ + 1);
  }

  const u32* mask_;
  int words_;
  u32 word_, next_;
  int index_ = 0, column_ = 0;
};

DEVICE void multiply_stage(Consumer& consumer, u32 stage) {
  const u64 weights = plain_operand_at(stage + consumer.first_own_column() * 128, 1024);
  const u64 rows = operand_at<STRIP * 2>(stage + weight_bytes);
  begin_products();
#pragma unroll
  for (int i = 0; i < 4 * own_panels; ++i) {
    const int depth = i / own_panels * 16;
    const u64 a = weights + (i % own_panels * 8192 + depth * 16) / 16;
    const u64 b = rows + (depth / STRIP * strip_bytes + depth % STRIP * 2) / 16;
    WARPGROUP_PRODUCT(TILE_M, fp16, consumer.sums[i % own_panels], a, b, 0, 0);
  }
  commit_products();
}

// With several parts, a block has one job, and they are a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    block_sparse_warpgroup(const __grid_constant__ TensorMap input, const int* band_steps, const u32* masks,
                           const char* weights, fp16* result, const __grid_constant__ Walk walk) {
  extern __shared__ __align__(1024) char shared[];
  const Ring ring{shared, walk.stages, stage_bytes};
  if (warp_index() == 0 && is_elected()) prefetch(input);
  const bool is_whole = team == turns || team == twins || walk.parts.value == 1;
  const auto mask_of = [&](const TileJob& job) { return masks + job.first_column / TILE_N * walk.band_words; };
  TileJob job = walk.job(first_job(), band_steps);
  if (threadIdx.x < ceil_div(walk.band_words, 8)) prefetch_line(mask_of(job) + 8 * threadIdx.x);
  const auto advance = [&](int& index) {
    index += job_stride();
    if (index < walk.count) job = walk.job(index, band_steps);
  };

  const auto produce = [&] {
    RingPosition position;
    for (int index = first_job(); index < walk.count; advance(index)) {
      Strips strips(mask_of(job), walk.band_words);
      if (!is_whole) strips.skip(job.first_step * step_strips);
      const char* from =
          weights + (static_cast<i64>(job.first_column / TILE_N) * walk.max_steps + job.first_step) * weight_bytes;
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step, from += weight_bytes) {
        const auto [stage, full] = ring.claim(position, stage_bytes);
        if (team == twins) {
          const int half = twin_rank() * weight_bytes / 2;
          broadcast_bytes(stage + half, from + half, weight_bytes / 2, full, 3);
        } else {
          load_bytes(stage, from, weight_bytes, full);
        }
#pragma unroll
        for (int i = 0; i < step_strips; ++i)
          load_box(stage + weight_bytes + i * strip_bytes, input, full, strips.next_column(), job.first_row);
      }
    }
  };
  run_roles(ring, !is_whole, produce, [&](Consumer& consumer) {
    const PlainOutput output{result, walk.m, walk.n};
    for (int index = first_job(); index < walk.count; advance(index)) {
      if (!consumer.takes(job)) continue;
      consumer.start([](int) { return 0.0F; });
      consumer.multiply(job.steps, index == first_job(), index + job_stride() >= walk.count,
                        [&](const char* stage) { multiply_stage(consumer, shared_address(stage)); });
      if (!is_whole) return consumer.store_part(output, job, walk.parts.value);
      consumer.store<fp16>(output, job);
    }
  });
}

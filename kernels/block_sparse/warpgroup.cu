// The schedule for many rows in half precision on Hopper, in the frame of kernels/hopper. Twins share the weights.
//
// A band of TILE_N outputs is stored whole, zeros included, in those strips of STRIP columns where it has any block.
// A step gathers SLABS slabs of 64 columns from such strips. The last step of a band repeats a strip, against zeros.
// Weights that would skip little are stored with all their strips and no masks, so that the first copies need not wait
// for a mask.
#include "kernels/device/matrix_output.cuh"
#include "kernels/hopper/jobs.cuh"
#include "kernels/sparse/tile_walk.cuh"

// A tile takes TILE_ROWS of its TILE_M rows. With 104 of 112, five tiles fit 512 rows closely.
#define FORETUNE_SUMS_104(d) FORETUNE_SUMS_96(d), FORETUNE_FOUR(d, 48)
#define FORETUNE_NAMES_104 FORETUNE_NAMES_96 ", %52, %53, %54, %55"

using Element = DTYPE;
constexpr int step_strips = 64 * SLABS / STRIP;

struct Shape {
  int m, n, max_slabs, band_pitch, band_words;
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

// The same for a band that has every strip.
class AllStrips {
 public:
  DEVICE void skip(int count) { next_ += count; }
  DEVICE int next_column() { return next_++ * STRIP; }

 private:
  int next_ = 0;
};

struct Work {
  // Matrices of eight rows by sixteen bytes, along the depth first.
  struct Weights {
    uint4 of_panel[SLABS][panels][8][8][8];
  };

  struct Stage {
    Weights weights;
    Tile<TILE_M, STRIP> input[step_strips];
  };
  static_assert(sizeof(Stage) == STAGE_BYTES);

  const TensorMap& input;
  const int* band_slabs;
  const u32* masks;
  const Weights* weights;
  Element* result;
  const TileWalk& walk;
  const Shape& shape;

  DEVICE int count() const { return walk.count; }
  DEVICE TileJob job(int index) const {
    TileJob found = walk.job<true>(index, [&](int column) {
      return ceil_div(SKIPS ? __ldg(band_slabs + column / TILE_N) : shape.max_slabs, SLABS);
    });
    if (TILE_ROWS != TILE_M) found.first_row = found.first_row / TILE_M * TILE_ROWS;
    return found;
  }
  DEVICE bool is_whole() const { return walk.is_whole(); }
  DEVICE bool is_split_in_cluster() const { return !is_whole(); }
  DEVICE float first_sum(const TileJob&, int) const { return 0; }
  DEVICE const u32* mask_of(const TileJob& job) const { return masks + job.first_column / TILE_N * shape.band_words; }

  DEVICE auto strips_of(const TileJob& job) const {
    if constexpr (SKIPS) {
      return Strips(mask_of(job), shape.band_words);
    } else {
      return AllStrips();
    }
  }

  DEVICE void load(const TileJob& job, const Ring& ring, RingPosition& position) const {
    auto strips = strips_of(job);
    if (!is_whole()) strips.skip(job.first_step * step_strips);
    const Weights* from =
        weights + static_cast<i64>(job.first_column / TILE_N) * (shape.band_pitch / SLABS) + job.first_step;
#pragma unroll 1
    for (int step = 0; step < job.steps; ++step, ++from) {
      const auto [stage, full] = claim<Stage>(ring, position, sizeof(Stage) - (TILE_M - TILE_ROWS) * 128 * SLABS);
      load_shared_weights(stage.weights, from, full);
#pragma unroll
      for (const auto& strip : stage.input) load_box(strip.address(), input, full, strips.next_column(), job.first_row);
    }
  }

  DEVICE void multiply(Consumer& consumer, const Stage& stage) const {
    const u64 own = plain_operand_at(shared_address(stage.weights.of_panel[0][consumer.first_own_column() / 64]), 1024);
    begin_products();
#pragma unroll
    for (int i = 0; i < 4 * SLABS * own_panels; ++i) {
      const int depth = i / own_panels * 16;
      const u64 a =
          own + ((depth / 64 * panels + i % own_panels) * sizeof stage.weights.of_panel[0][0] + depth % 64 * 16) / 16;
      const u64 b =
          operand_of<Major::depth>(stage.input[0], depth % STRIP) + depth / STRIP * sizeof stage.input[0] / 16;
      WARPGROUP_PRODUCT(TILE_ROWS, DTYPE, consumer.sums[i % own_panels], a, b, 0, 0);
    }
    commit_products();
  }

  DEVICE MatrixOutput<Element> output_of(const TileJob& job) const {
    return {result, TILE_ROWS == TILE_M ? shape.m : smaller(shape.m, job.first_row + TILE_ROWS), shape.n};
  }

  DEVICE void store(const Consumer& consumer, const TileJob& job) const {
    consumer.store<Element>(output_of(job), job);
  }

  DEVICE void store_part(const Consumer& consumer, const TileJob& job) const {
    consumer.store_part(output_of(job), job, walk.parts.value);
  }
};

// With several parts, a block has one job, and they are a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    block_sparse_warpgroup(const __grid_constant__ TensorMap input, const int* band_slabs, const u32* masks,
                           const Work::Weights* weights, Element* result, const __grid_constant__ TileWalk walk,
                           const __grid_constant__ Shape shape) {
  extern __shared__ __align__(1024) char shared[];
  if (warp_index() == 0 && is_elected()) prefetch(input);
  const Work work{input, band_slabs, masks, weights, result, walk, shape};
  if (SKIPS) {  // what the first job's producer will wait for
    const TileJob first = work.job(first_job());
    if (threadIdx.x < ceil_div(shape.band_words, 8)) prefetch_line(work.mask_of(first) + 8 * threadIdx.x);
    if (threadIdx.x == threads - 1) prefetch_line(band_slabs + first.first_column / TILE_N);
  }
  run_jobs(work, shared, walk.stages);
}

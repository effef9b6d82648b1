// The schedule for Hopper's sparse warpgroup products, in the frame of kernels/hopper. Twins share the input.
#include "kernels/hopper/jobs.cuh"
#include "kernels/sparse/tile_walk.cuh"
#include "kernels/sparse24_gemm/shape.cuh"
#include "kernels/sparse24_gemm/warpgroup_products.cuh"

constexpr int slabs = TILE_K / 64;
// On the left, a slab of the input is boxes of 64 tokens.
constexpr int box_tokens = ON_THE_LEFT ? 64 : TILE_M;

// With the weights on the left, the sums lie as the output does.
DEVICE void store_as_is(const Consumer& consumer, const Shape& shape, Element* result, const TileJob& job) {
  constexpr int runs = larger(TILE_M / 32, 1);
#pragma unroll
  for (int i = 0; i < 2 * own_panels * runs; ++i) {
    const int line = i / runs;
    const float* sums = consumer.sums[line / 2] + i % runs * 16 + line % 2 * 2;
    u32 pairs[4] = {pack<Element>(sums[0], sums[1]), pack<Element>(sums[4], sums[5]), pack<Element>(sums[8], sums[9]),
                    pack<Element>(sums[12], sums[13])};
    transpose_in_quad<1>(pairs);
    const i64 column = job.first_column + consumer.column_of(line / 2, line % 2);
    const int row = job.first_row + i % runs * 32 + threadIdx.x % 4 * 8;
    if (column < shape.n && row < shape.m)
      *reinterpret_cast<uint4*>(result + column * shape.m + row) = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}

// A part's sums have a row for each token, whichever way the output lies.
struct TransposedOutput {
  MatrixOutput<Element> output;

  DEVICE void store_wide(const float (&four)[4], int token, int column) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (token < output.row_length && column + i < output.rows)
        output.result[output.row_offset(column + i) + token] = from_float<Element>(four[i]);
    }
  }
};

struct Work {
  struct alignas(1024) Stage {
    Tile<box_tokens, 64> input[slabs][TILE_M / box_tokens];
    Plate plates[panels][slabs];
  };
  static_assert(sizeof(Stage) == STAGE_BYTES);

  const TensorMap& input;
  Plates plates;
  Element* result;
  const TileWalk& walk;
  const Shape& shape;
  mutable PlateProducts<slabs> products;

  DEVICE int count() const { return walk.count; }
  DEVICE TileJob job(int index) const {
    return walk.job<false>(index, [&](int) { return ceil_div(shape.k, TILE_K); });
  }
  DEVICE bool is_whole() const { return walk.is_whole(); }
  DEVICE bool is_split_in_cluster() const { return !is_whole(); }
  DEVICE float first_sum(const TileJob&, int) const { return 0; }

  DEVICE void load(const TileJob& job, const Ring& ring, RingPosition& position) const {
    // Rows are padded to 256, so only a twin's tile can lie past them. It repeats the last.
    const int first_panel = smaller(job.first_column, (shape.n - 1) / TILE_N * TILE_N) / 64;
#pragma unroll 1
    for (int step = job.first_step; step < job.first_step + job.steps; ++step) {
      const auto [stage, full] = claim<Stage>(ring, position, sizeof(Stage::input) + sizeof(Stage::plates));
#pragma unroll
      for (int i = 0; i < panels; ++i)
        load_bytes(shared_address(stage.plates[i]), plates.at(first_panel + i, step * slabs), sizeof stage.plates[i],
                   full);
#pragma unroll
      for (int i = 0; i < slabs * TILE_M / box_tokens; ++i)
        load_input(stage.input[i % slabs][i / slabs], full, job.first_row + i / slabs * box_tokens,
                   step * TILE_K + i % slabs * 64);
    }
  }

  // Twins load half of each box for both.
  DEVICE void load_input(const Tile<box_tokens, 64>& box, Barrier full, int token, int depth) const {
    const int2 at = ON_THE_LEFT ? int2{token, depth} : int2{depth, token};
    if (team != twins) return load_box(box.address(), input, full, at.x, at.y);
    broadcast_box(box.address() + twin_rank() * sizeof box / 2, input, full, 3, at.x,
                  at.y + twin_rank() * box_tokens / 2);
  }

  DEVICE void multiply(Consumer& consumer, const Stage& stage) const {
    products.multiply(consumer, stage.plates, [&](int slab, int depth) {
      return operand_of<order>(stage.input[0][0], depth) + slab * sizeof stage.input[0] / 16;
    });
  }

  DEVICE void store(const Consumer& consumer, const TileJob& job) const {
    if constexpr (ON_THE_LEFT) {
      store_as_is(consumer, shape, result, job);
    } else {
      consumer.store<Element>(shape.output(result), job);
    }
  }

  DEVICE void store_part(const Consumer& consumer, const TileJob& job) const {
    if constexpr (ON_THE_LEFT) {
      consumer.store_part(TransposedOutput{shape.output(result)}, job, walk.parts.value);
    } else {
      consumer.store_part(shape.output(result), job, walk.parts.value);
    }
  }
};

// With several parts, a block has one job, and they are a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    sparse24_warpgroup(const __grid_constant__ TensorMap input, const Plate* plates, Element* result,
                       const __grid_constant__ TileWalk walk, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(1024) char shared[];
  if (warp_index() == 0 && is_elected()) prefetch(input);
  run_jobs(Work{input, {plates, shape.row_plates}, result, walk, shape}, shared, walk.stages);
}

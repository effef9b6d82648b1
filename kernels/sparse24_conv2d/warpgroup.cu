// The schedule for Hopper, in the frame of kernels/hopper. A step is 64 channels of TAPS neighbouring taps, which all
// read one copy of the input, or with a stride of two one of its even and one of its odd columns. Twins share the
// weights.
#include "kernels/hopper/jobs.cuh"
#include "kernels/sparse/tile_walk.cuh"
#include "kernels/sparse24_conv2d/windows.cuh"
#include "kernels/sparse24_gemm/warpgroup_products.cuh"

struct Work {
  struct alignas(1024) Stage {
    Tile<TILE_M + HALO, 64> input[PHASES];
    Plate plates[panels][TAPS];
  };
  static_assert(sizeof(Stage) == STAGE_BYTES);

  const TensorMap& windows;
  Plates plates;
  const TileWalk& walk;
  const Shape& shape;
  Output output;
  int steps;
  mutable PlateProducts<TAPS> products;

  DEVICE int count() const { return walk.count; }
  DEVICE bool is_whole() const { return walk.is_whole(); }
  DEVICE bool is_split_in_cluster() const { return !is_whole(); }

  DEVICE TileJob job(int index) const {
    return walk.job<true>(index, [&](int) { return steps; });
  }

  DEVICE void load(const TileJob& job, const Ring& ring, RingPosition& position) const {
    const Shape::Window window = shape.window(job.first_row);
#pragma unroll 1
    for (int plate = job.first_step * TAPS; plate < (job.first_step + job.steps) * TAPS; plate += TAPS) {
      const Shape::Tap tap = shape.tap_of(plate);
      const auto [stage, full] = claim<Stage>(ring, position, sizeof(Stage::input) + sizeof(Stage::plates));
#pragma unroll
      for (int i = 0; i < panels; ++i)
        load_shared_weights(stage.plates[i], plates.at(job.first_column / 64 + i, plate), full);
#pragma unroll
      for (int i = 0; i < PHASES; ++i)
        load_windows(stage.input[i].address(), windows, full, 64 * tap.slab, window.left, window.top, window.image,
                     (tap.across + i) * shape.dilation_w, tap.down * shape.dilation_h);
    }
  }

  DEVICE float first_sum(const TileJob& job, int column) const {
    const bool has_bias = is_whole() && output.bias != nullptr && job.first_column + column < shape.k;
    return has_bias ? to_float(output.bias[job.first_column + column]) : 0;
  }

  // The swizzle follows from the address, so an operand can start at any row.
  DEVICE void multiply(Consumer& consumer, const Stage& stage) const {
    products.multiply(consumer, stage.plates, [&](int tap, int depth) {
      return operand_of<Major::depth>(stage.input[0], depth) +
             (tap % PHASES * sizeof stage.input[0] + tap / PHASES * shape.dilation_w * stage.input[0].row_bytes) / 16;
    });
  }

  DEVICE void store(const Consumer& consumer, const TileJob& job) const { consumer.store<Element>(output, job); }
  DEVICE void store_part(const Consumer& consumer, const TileJob& job) const {
    consumer.store_part(output, job, walk.parts.value);
  }
};

// With several parts, a block has one job, and they are a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    sparse24_conv2d_warpgroup(const __grid_constant__ TensorMap windows, const Plate* plates, Element* result,
                              const Element* bias, const Element* residual, const int steps,
                              const __grid_constant__ TileWalk walk, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(1024) char shared[];
  if (warp_index() == 0 && is_elected()) prefetch(windows);
  run_jobs(Work{windows, {plates, shape.row_plates}, walk, shape, {shape, result, bias, residual}, steps}, shared,
           walk.stages);
}

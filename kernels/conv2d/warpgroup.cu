// The Hopper schedule in the frame of kernels/hopper, where pixels take the free side of `wgmma`. It can split the
// depth, and does all three directions. Twins share the operand of the columns.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/warpgroup_tiles.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/hopper/jobs.cuh"

static_assert(threads == THREADS);

// Sums start at the bias, so only the residual and the activation are left for the rounded results.
struct Output : Epilogue {
  DEVICE int columns() const { return shape.columns; }
  DEVICE bool is_fused() const {
    return has_epilogue && (activation != Activation::none || residual != nullptr || shape.relu);
  }

  DEVICE u32 finish_pair(u32 pair, u32 added) const {
    if (residual != nullptr) pair = add_pairs<Element>(pair, added);
    if constexpr (activation == Activation::none) return shape.relu ? max_of_pairs<Element>(pair, 0) : pair;
    const float2 values = unpack<Element>(pair);
    return pack<Element>(activated<activation>(values.x), activated<activation>(values.y));
  }
};

// With several parts, a block has one job. They meet in `partials` if there are any, and else in a cluster.
struct Work : Producer {
  using Stage = ::Stage;
  const Tiling& tiling;
  Element* result;
  const Element* bias;
  const Element* residual;
  float* partials;
  int result_size;

  DEVICE int count() const { return walk.count; }
  DEVICE Job job(int index) const { return Job::at(index, shape, tiling, walk); }
  static DEVICE bool is_whole() { return !SPLITS; }
  DEVICE bool is_split_in_cluster() const { return !is_whole() && partials == nullptr; }

#if REHEARSES
  DEVICE Job rehearsal() const { return {{.first_row = shape.rows}, Phase(shape, 0)}; }
#endif

  DEVICE float first_sum(const Job& job, int column) const {
    const bool has_bias = has_epilogue && is_whole() && bias != nullptr && job.first_column + column < shape.columns;
    return has_bias ? to_float(bias[job.first_column + column]) : 0;
  }

  // The swizzle follows from the address, so an operand can start at any row.
  DEVICE void multiply(Consumer& consumer, const Stage& stage) const {
    begin_products();
#pragma unroll
    for (int i = 0; i < STEP_TAPS * TILE_K / 16 * own_panels; ++i) {
      const int tap = i / own_panels * 16 / TILE_K;
      const int depth = i / own_panels * 16 % TILE_K;
      const int shift = (direction == forward ? tap : STEP_TAPS - 1 - tap) * shape.dilation_w;
      const u64 a = operand_of<column_order>(stage.columns[0][consumer.first_own_column() / COLUMN_STRIP], depth) +
                    (tap * sizeof stage.columns[0] + i % own_panels * sizeof(Tile<64, TILE_K>)) / 16;
      const u64 b = operand_of<row_order>(stage.rows[0], depth) + static_cast<u32>(shift * TILE_K / 8);
      WARPGROUP_PRODUCT(TILE_M, DTYPE, consumer.sums[i % own_panels], a, b, TRANSPOSED_COLUMNS, TRANSPOSED_ROWS);
    }
    commit_products();
  }

  DEVICE void store(const Consumer& consumer, const Job& job) const {
    consumer.store<Element>(output(job, nullptr), job);
  }

  DEVICE void store_part(const Consumer& consumer, const Job& job) const {
    float* own = partials != nullptr ? partials + static_cast<i64>(job.part) * result_size : nullptr;
    consumer.store_part(output(job, own), job, partials != nullptr ? 1 : tiling.parts.value);
  }

 private:
  DEVICE Output output(const Job& job, float* part) const {
    return {{shape, result, bias, residual, 0, part, job.phase.y, job.phase.x}};
  }
};

// The first parameters are the soonest at hand, so the tensor maps come last.
extern "C" __global__ void __launch_bounds__(threads, 1)
    conv2d_warpgroup(const __grid_constant__ Walk walk, const Tiling tiling, const __grid_constant__ Shape shape,
                     Element* result, const Element* bias, const Element* residual, float* partials,
                     const int result_size, const __grid_constant__ TensorMap given_factor,
                     const __grid_constant__ TensorMap aligned_factor, const __grid_constant__ TensorMap plain,
                     const __grid_constant__ TensorMap windows) {
  extern __shared__ __align__(1024) char shared[];
  const TensorMap& factor = walk.is_aligned ? aligned_factor : given_factor;
  const TensorMap& source = walk.is_plain ? plain : windows;
  if (const int warp = warp_index(); warp < 2 && is_elected()) prefetch(warp == 0 ? source : factor);
  if (SPLITS && partials != nullptr) let_next_launch_start();
  run_jobs(Work{{shape, walk, source, factor}, tiling, result, bias, residual, partials, result_size}, shared,
           walk.stages);
}

// The schedule for Hopper, in the frame of kernels/hopper. Twins share the weights.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/warpgroup_tiles.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/hopper/consumer.cuh"

// Sums start at the bias, so only the residual and ReLU are left for the rounded results.
struct Output : Epilogue {
  DEVICE int columns() const { return shape.columns; }
  DEVICE bool is_fused() const { return direction == forward && (residual != nullptr || shape.relu); }

  DEVICE u32 finish_pair(u32 pair, u32 added) const {
    if constexpr (is_same<Element, fp16>) {
      if (residual != nullptr) asm("add.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(added));
      if (shape.relu) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0));
    } else {
      if (residual != nullptr) asm("add.rn.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(added));
      if (shape.relu) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(0));
    }
    return pair;
  }
};

DEVICE void multiply_stage(Consumer& consumer, u32 stage) {
  const u64 columns = operand_at<TILE_K * 2>(stage + consumer.first_own_column() / 64 * panel_bytes, panel_bytes);
  const u64 rows = operand_at<TILE_K * 2>(stage + panels * panel_bytes, panel_bytes);
  begin_products();
#pragma unroll
  for (int i = 0; i < TILE_K / 16 * own_panels; ++i) {
    // Sixteen positions of the depth are 32 bytes of a row or, where the operand is transposed, sixteen rows.
    const u64 a = columns + (i % own_panels * panel_bytes + i / own_panels * (TRANSPOSED_COLUMNS ? 2048 : 32)) / 16;
    const u64 b = rows + i / own_panels * (TRANSPOSED_ROWS ? 2048 : 32) / 16;
    WARPGROUP_PRODUCT(TILE_M, DTYPE, consumer.sums[i % own_panels], a, b, TRANSPOSED_COLUMNS, TRANSPOSED_ROWS);
  }
  commit_products();
}

// With several parts, a block has one job. They meet in `partials` if there are any, and else in a cluster.
extern "C" __global__ void __launch_bounds__(threads, 1)
    conv2d_warpgroup(const __grid_constant__ TensorMap factor, const __grid_constant__ TensorMap plain,
                     const __grid_constant__ TensorMap windows, Element* result, const Element* bias,
                     const Element* residual, float* partials, const int result_size, const Tiling tiling,
                     const __grid_constant__ Walk walk, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(1024) char shared[];
  const Ring ring{shared, walk.stages, stage_bytes};
  const TensorMap& source = walk.is_plain ? plain : windows;
  if (const int warp = warp_index(); warp < 2 && is_elected()) prefetch(warp == 0 ? source : factor);
  if (partials != nullptr) let_next_launch_start();
  const bool is_whole = team == turns || team == twins || tiling.parts.value == 1;

  const auto produce = [&] {
    Producer producer(shape, walk, {source, factor}, ring);
    for (int index = first_job(); index < walk.count; index += job_stride())
      producer.load(Job::at(index, shape, tiling, walk));
  };
  run_roles(ring, !is_whole && partials == nullptr, produce, [&](Consumer& consumer) {
    for (int index = first_job(); index < walk.count; index += job_stride()) {
      const Job job = Job::at(index, shape, tiling, walk);
      if (!consumer.takes(job)) continue;
      consumer.start([&](int column) {
        const bool has_bias =
            direction == forward && is_whole && bias != nullptr && job.first_column + column < shape.columns;
        return has_bias ? to_float(bias[job.first_column + column]) : 0;
      });
      consumer.multiply(job.steps, index == first_job(), index + job_stride() >= walk.count,
                        [&](const char* stage) { multiply_stage(consumer, shared_address(stage)); });
      Output output{{shape, result, bias, residual, 0, nullptr, job.phase.y, job.phase.x}};
      if (is_whole) {
        consumer.store<Element>(output, job);
        continue;
      }
      if (partials != nullptr) output.partials = partials + static_cast<i64>(job.part) * result_size;
      return consumer.store_part(output, job, partials != nullptr ? 1 : tiling.parts.value);
    }
  });
}

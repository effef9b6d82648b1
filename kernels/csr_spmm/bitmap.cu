// The schedule for tensor cores, on Hopper. The sparse matrix is read in its compact form, expanded in registers and
// multiplied as if it were dense, after SpInfer (Fan et al., EuroSys 2025).
//
// A block owns BANDS bands of 64 of the matrix's rows, and TOKENS of the dense matrix's n. A step brings SLABS patches
// of each band, and a warpgroup takes one of them. The blocks of a cluster share the depth.
#include "kernels/csr_spmm/dense_slab.cuh"
#include "kernels/csr_spmm/patch.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/matrix_output.cuh"
#include "kernels/device/spilled_sums.cuh"
#include "kernels/device/stage_ring.cuh"
#include "kernels/device/warpgroup.cuh"

using Element = DTYPE;
constexpr int consumer_threads = 128 * BANDS * SLABS;
constexpr int threads = consumer_threads + 32;

struct alignas(1024) Stage {
  DenseSlab dense[SLABS];
  Patch patches[BANDS][SLABS];
};
static_assert(sizeof(Stage) == STAGE_BYTES);

struct Walk {
  int bands, band_patches, steps, part_steps, parts, stages;
};

struct ResultShape {
  int rows, columns, is_wide;
};

struct Job {
  DEVICE explicit Job(const Walk& walk)
      : part(blockIdx.x % walk.parts),
        first_band(blockIdx.x / walk.parts * BANDS),
        first_token((blockIdx.z * gridDim.y + blockIdx.y) * TOKENS),
        first_slab(smaller(part * walk.part_steps, walk.steps) * SLABS),
        slabs(smaller(walk.part_steps * SLABS, walk.steps * SLABS - first_slab)) {}

  int part, first_band, first_token, first_slab, slabs;
};

// `offsets` has, for each slab of the job and one more, where each band's patch starts.
DEVICE void load(const Job& job, StageRing<Stage>& ring, const u32 (*offsets)[BANDS], const uint4* patches,
                 const TensorMap& dense) {
#pragma unroll 1
  for (int slab = 0; slab < job.slabs; slab += SLABS, offsets += SLABS) {
    u32 own[SLABS + 1][BANDS];
    int bytes = sizeof(Stage::dense);
#pragma unroll
    for (int band = 0; band < BANDS; ++band) {
#pragma unroll
      for (int i = 0; i <= SLABS; ++i) own[i][band] = offsets[i][band];
      bytes += 16 * (own[SLABS][band] - own[0][band]);
    }
    ring.produce(bytes, [&](const Stage& stage, Barrier full) {
#pragma unroll
      for (int i = 0; i < SLABS * BANDS; ++i) {
        const u32 first = own[i / BANDS][i % BANDS];
        load_bytes(shared_address(&stage.patches[i % BANDS][i / BANDS]), patches + first,
                   16 * (own[i / BANDS + 1][i % BANDS] - first), full);
      }
      if (slab == 0) wait_for_previous_launch();
#pragma unroll
      for (int i = 0; i < SLABS; ++i) stage.dense[i].load(dense, full, job.first_slab + slab + i, job.first_token);
    });
  }
}

// Before `begin_products`, this keeps the instructions that write the operands ahead of it.
DEVICE void pin(u32 (&operands)[4][4]) {
#pragma unroll
  for (int i = 0; i < 16; ++i) asm volatile("" : "+r"(operands[i / 4][i % 4])::"memory");
}

DEVICE void multiply(float (&sums)[1][TOKENS / 2], const Job& job, StageRing<Stage>& ring, int band, int slab) {
  const Expander<DenseSlab::shuffle> expander;
#pragma unroll 1
  for (int done = 0; done < job.slabs; done += SLABS) {
    const Stage& stage = ring.acquire();
    u32 operands[4][4];
    expander.expand(operands, stage.patches[band][slab]);
    pin(operands);
    pin(sums);
    begin_products();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      WARPGROUP_PRODUCT_OF_REGISTERS(TOKENS, DTYPE, sums[0], operands[i], stage.dense[slab].operand(16 * i),
                                     ON_THE_LEFT);
    }
    commit_products();
    wait_for_products<0>();
    pin(sums);
    ring.release();
  }
}

// The sums are spilled over the ring, lying as the result does.
DEVICE void store(const float (&sums)[TOKENS / 2], const Job& job, char* memory, int band, int slab,
                  const MatrixOutput<Element>& output, int parts) {
  using Spilled =
      SpilledSums<ON_THE_LEFT ? 64 * BANDS : TOKENS, ON_THE_LEFT ? TOKENS : 64 * BANDS, SLABS, ON_THE_LEFT ? 8 : 4>;
  static_assert(sizeof(Spilled) == SPILLED_BYTES);
  Spilled& spilled = *reinterpret_cast<Spilled*>(memory);
  sync_among(1, consumer_threads);
#pragma unroll
  for (int i = 0; i < TOKENS / 2; ++i) {
    const int row = 64 * band + threadIdx.x / 32 % 4 * 16 + i / 2 % 2 * 8 + threadIdx.x % 32 / 4;
    const int token = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
    spilled.at[slab][ON_THE_LEFT ? row : token][ON_THE_LEFT ? token : row] = sums[i];
  }
  if (parts > 1) {
    cluster_sync_shared();
  } else {
    sync_among(1, consumer_threads);
  }
  const int first_row = 64 * job.first_band;
  spilled.template add_up<consumer_threads>(output, ON_THE_LEFT ? first_row : job.first_token,
                                            ON_THE_LEFT ? job.first_token : first_row, parts, job.part);
  if (parts > 1) {  // shared memory must outlive the other blocks' use of it
    cluster_arrive();
    cluster_wait();
  }
}

// `all_offsets` has where each patch starts, in units of sixteen bytes, along the depth first.
extern "C" __global__ void __launch_bounds__(threads, RESIDENT)
    csr_spmm_bitmap(const __grid_constant__ TensorMap dense, const u32* all_offsets, const uint4* patches,
                    Element* result, const ResultShape shape, const Walk walk) {
  extern __shared__ __align__(1024) char shared[];
  StageRing<Stage> ring(shared, walk.stages);
  const Job job(walk);
  const int warp = warp_index();
  if (warp == consumer_threads / 32 && is_elected()) prefetch(dense);
  auto* offsets = reinterpret_cast<u32(*)[BANDS]>(ring.end());
  // A band past the last repeats it.
  for (int i = threadIdx.x; i < (job.slabs + 1) * BANDS; i += threads)
    copy_async<4>(shared_address(offsets) + 4 * i,
                  all_offsets + smaller(job.first_band + i % BANDS, walk.bands - 1) * walk.band_patches +
                      job.first_slab + i / BANDS);
  commit_copies();
  ring.initialise(threads / 32, consumer_threads / 32);
  wait_for_copies<0>();
  __syncthreads();
  if (warp == consumer_threads / 32) {
    if (is_elected()) load(job, ring, offsets, patches, dense);
  } else {
    const int index = warp / 4;
    float sums[1][TOKENS / 2] = {};
    multiply(sums, job, ring, index / SLABS, index % SLABS);
    store(sums[0], job, ring.begin(), index / SLABS, index % SLABS,
          {result, shape.rows, shape.columns, shape.is_wide != 0}, walk.parts);
  }
}

// The schedule for any shape on sm_80 and later, with mma.sp. A block owns TILE_M tokens by TILE_N outputs, and a warp
// WARP_M by WARP_N of them. Where that leaves warps over, each takes its own plates of a step.
#include "kernels/device/tile_copy.cuh"
#include "kernels/sparse24_gemm/output.cuh"

constexpr int threads = 32 * WARPS;
constexpr int warps_n = TILE_N / WARP_N;
constexpr int tile_warps = TILE_M / WARP_M * warps_n;
constexpr int depth_warps = WARPS / tile_warps;
constexpr int slabs = TILE_K / 64;
// A strip is sixteen rows of a plate: 1,024 bytes of values, then 128 of metadata.
constexpr int strips = TILE_N / 16;
constexpr int strip_bytes = plate_bytes / 4;
constexpr int input_bytes = TILE_M * TILE_K * 2;
constexpr int stage_bytes = input_bytes + slabs * strips * strip_bytes;

using Sums = float[WARP_N / 16][WARP_M / 8][4];

DEVICE void load_step(u32 stage, const Shape& shape, const char* plates, const fp16* input, int step) {
  constexpr int value_chunks = slabs * strips * 64;
  const auto copy_chunk = [&](int piece, int from, int strip_stride, int to) {
    const int strip = blockIdx.x * strips + piece % strips;
    const char* plate =
        plates + (static_cast<i64>(strip / 4) * shape.row_plates + step * slabs + piece / strips) * plate_bytes;
    copy_async<16>(stage + input_bytes + piece * strip_bytes + to, plate + strip % 4 * strip_stride + from);
  };
#pragma unroll
  for (int pass = 0; pass < ceil_div(value_chunks, threads); ++pass) {
    const int i = threadIdx.x + pass * threads;
    if (value_chunks % threads == 0 || i < value_chunks) copy_chunk(i / 64, i % 64 * 16, 1024, i % 64 * 16);
  }
  for (int i = threadIdx.x; i < value_chunks / 8; i += threads)
    copy_chunk(i / 8, plate_value_bytes + i % 8 * 16, 128, 1024 + i % 8 * 16);

  using Copy = TileCopy<side == right ? TILE_M : TILE_K, side == right ? TILE_K : TILE_M, VECTOR, threads>;
  const int first_token = (blockIdx.z * gridDim.y + blockIdx.y) * TILE_M;
  const Copy tokens(stage, [&](int pass) {
    const int token = first_token + (side == right ? Copy::row(pass) : Copy::column());
    const int depth = step * TILE_K + (side == right ? Copy::column() : Copy::row(pass));
    return CopySource{
        input + (side == right ? static_cast<i64>(token) * shape.k + depth : static_cast<i64>(depth) * shape.m + token),
        token < shape.m && depth < shape.k};
  });
}

template <int Half>
DEVICE void multiply_half(Sums& sums, u32 stage, u32 own_strips, const u32 (&metadata)[WARP_N / 16], int slab) {
  const int lane = threadIdx.x % 32;
  const int first_token = threadIdx.x / 32 % tile_warps / warps_n * WARP_M;
  u32 a[WARP_N / 16][4];
#pragma unroll
  for (int n = 0; n < WARP_N / 16; ++n)
    load_matrices(a[n],
                  own_strips + n * strip_bytes + lane / 8 % 2 * 512 + (2 * Half + lane / 16) * 128 + lane % 8 * 16);
#pragma unroll
  for (int m = 0; m < WARP_M / 8; ++m) {
    u32 b[4];
    if constexpr (side == right) {
      load_matrices(b, stage + swizzled<TILE_K * 2>(lane % 8, 8 * slab + 4 * Half + lane / 8) +
                           (first_token + 8 * m) * TILE_K * 2);
    } else {
      load_matrices<true>(
          b, stage + swizzled<TILE_M * 2>(lane, first_token / 8 + m) + (64 * slab + 32 * Half) * TILE_M * 2);
    }
#pragma unroll
    for (int n = 0; n < WARP_N / 16; ++n) mma_sparse<Half>(sums[n][m], a[n], b, metadata[n]);
  }
}

DEVICE void multiply_step(Sums& sums, const char* stage) {
  const int warp = threadIdx.x / 32;
#pragma unroll
  for (int turn = 0; turn < slabs / depth_warps; ++turn) {
    const int slab = turn * depth_warps + (depth_warps > 1 ? warp / tile_warps : 0);
    const char* own = stage + input_bytes + (slab * strips + warp % warps_n * (WARP_N / 16)) * strip_bytes;
    u32 metadata[WARP_N / 16];
#pragma unroll
    for (int n = 0; n < WARP_N / 16; ++n)
      metadata[n] = reinterpret_cast<const u32*>(own + n * strip_bytes + 1024)[threadIdx.x % 32];
    multiply_half<0>(sums, shared_address(stage), shared_address(own), metadata, slab);
    multiply_half<1>(sums, shared_address(stage), shared_address(own), metadata, slab);
  }
}

extern "C" __global__ void __launch_bounds__(threads)
    sparse24_pipelined(const char* plates, const fp16* input, fp16* result, const int wide_output,
                       const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) char shared[];
  const int steps = ceil_div(shape.k, TILE_K);
  Sums sums = {};
  run_pipeline<STAGES>(
      steps,
      [&](int stage, int step) { load_step(shared_address(shared) + stage * stage_bytes, shape, plates, input, step); },
      [&](int stage, int) { multiply_step(sums, shared + stage * stage_bytes); });

  constexpr int pitch = TILE_N + 4;
  auto* tiles = reinterpret_cast<float*>(shared);
  const int warp = threadIdx.x / 32;
  float* own =
      tiles + (warp / warps_n * WARP_M + threadIdx.x % 4 * 2) * pitch + warp % warps_n * WARP_N + threadIdx.x % 32 / 4;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < WARP_N * WARP_M / 32; ++i) {
    const int m = i / 4 % (WARP_M / 8);
    const int n = i / 4 / (WARP_M / 8);
    own[(8 * m + i % 2) * pitch + 16 * n + i / 2 % 2 * 8] = sums[n][m][i % 4];
  }
  __syncthreads();
  // Neighbouring threads take what is neighbouring in the output.
#pragma unroll 2
  for (int i = threadIdx.x; i < TILE_M * TILE_N / 4; i += threads) {
    const int row = side == right ? i / (TILE_N / 4) : i % TILE_M;
    const int column = 4 * (side == right ? i % (TILE_N / 4) : i / TILE_M);
    float total[4] = {};
#pragma unroll
    for (int part = 0; part < depth_warps; ++part)
      add_vector(total, load_vector<4>(tiles + (part * TILE_M + row) * pitch + column));
    Output{{result, shape.m, shape.n}, wide_output != 0}.store_wide(
        total, (blockIdx.z * gridDim.y + blockIdx.y) * TILE_M + row, blockIdx.x * TILE_N + column);
  }
}

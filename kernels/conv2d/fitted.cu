// The Hopper schedules whose tiles fit the number of filters: pixels take the fixed side of `wgmma`, in panels of 64,
// and filters its free side. Blocks are persistent. The source and the weights come through a ring each.
//
// Without HALO, TMA gathers each tap's pixels. With it, the pixels under all taps are copied once, as they lie, and
// each lane picks those of its own window out of that patch. A 3x3 filter then takes a fraction of the traffic from L2.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/fitted_products.cuh"
#include "kernels/hopper/slab_store.cuh"

// The producers are the first two warps after the consumers. A whole warpgroup of them can give its registers away.
constexpr bool trades_registers = THREADS == 32 * WARPS + 128;
static_assert(THREADS >= 128 * consumers + 64);

#if PACKED_RESULT
using Slabs = PackedStore<Element, TILE_N, RAGGED_RESULT>;
#else
using Slabs = SlabStore<Element>;
#endif

// Two neighbours, of which a row may lack the second or both.
DEVICE Vector<Element, 2> load_pair(const Element* from, int left_in_row) {
  if (!RAGGED_RESULT) return left_in_row > 0 ? load_vector<2>(from) : Vector<Element, 2>{};
  return {{left_in_row > 0 ? from[0] : Element{}, left_in_row > 1 ? from[1] : Element{}}};
}

// Sums start at the bias.
DEVICE void start(Sums& sums, const Shape& shape, const Job& job, const Element* bias) {
#pragma unroll
  for (int i = 0; i < own_panels * TILE_N / 2; ++i) sums[i / (TILE_N / 2)][i % (TILE_N / 2)] = 0;
  if (bias == nullptr) return;
#pragma unroll
  for (int i = 0; i < TILE_N / 8; ++i) {
    const int column = job.first_column + 8 * i + threadIdx.x % 4 * 2;
    const auto pair = load_pair(bias + job.group * shape.columns + column, shape.columns - column);
#pragma unroll
    for (int j = 0; j < 4 * own_panels; ++j) sums[j / 4][4 * i + j % 4] = pair[j % 2];
  }
}

// The lanes of a warp ask for the lines of its rows.
DEVICE void prefetch_residual(const Shape& shape, const Job& job, const Element* residual, int warp) {
#pragma unroll
  for (int i = 0; i < own_panels * ceil_div(TILE_N, 128); ++i) {
    const int row = job.first_row + first_warp_row(warp, i % own_panels) + threadIdx.x % 16;
    const int column = job.first_column + i / own_panels * 128 + threadIdx.x % 32 / 16 * 64;
    if (row < shape.rows && column < shape.columns)
      prefetch_line(residual + (row * shape.result_pitch + job.group * shape.columns + column));
  }
}

template <bool Fused, int Width>
DEVICE void store_slab(Slabs& slabs, const Epilogue& epilogue, const float* sums, int row, int column) {
  const Shape& shape = epilogue.shape;
  float values[Width / 2];
#pragma unroll
  for (int i = 0; i < Width / 2; ++i) values[i] = sums[i];
  if (Fused && epilogue.residual != nullptr) {
#pragma unroll
    for (int i = 0; i < Width / 4; ++i) {
      const int offset = epilogue.row_offset(row + i % 2 * 8 + threadIdx.x % 32 / 4);
      const int own = column + i / 2 * 8 + threadIdx.x % 4 * 2;
      const auto pair = load_pair(epilogue.residual + (offset + own), offset >= 0 ? shape.columns - own : 0);
      values[2 * i] += pair[0];
      values[2 * i + 1] += pair[1];
    }
  }
  if (Fused) epilogue.activate(values);
  slabs.store<Width>(values, column, epilogue.group, row);
}

template <bool Fused>
DEVICE void store(Slabs& slabs, const Epilogue& epilogue, const Sums& sums, const Job& job, int warp) {
  constexpr int whole = TILE_N / 64 * 64;
#pragma unroll
  for (int panel = 0; panel < own_panels; ++panel) {
    const int row = job.first_row + first_warp_row(warp, panel);
#pragma unroll
    for (int column = 0; column < whole; column += 64)
      store_slab<Fused, 64>(slabs, epilogue, sums[panel] + column / 2, row, job.first_column + column);
    if constexpr (whole < TILE_N)
      store_slab<Fused, TILE_N - whole>(slabs, epilogue, sums[panel] + whole / 2, row, job.first_column + whole);
  }
}

// Shared memory holds the two rings and then the slabs. The first ring's barriers leave room for 256 bytes of zeros,
// and then for what is written to be dropped.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    conv2d_fitted(const __grid_constant__ Fitting fitting, const __grid_constant__ Shape shape,
                  const Element* packed_source, Element* result, const Element* bias, const Element* residual,
                  const __grid_constant__ TensorMap given_factor, const __grid_constant__ TensorMap aligned_factor,
                  const __grid_constant__ TensorMap plain, const __grid_constant__ TensorMap windows,
                  const __grid_constant__ TensorMap whole_slabs, const __grid_constant__ TensorMap narrow_slabs) {
  extern __shared__ __align__(1024) char shared[];
  const Ring sources{shared, fitting.source_stages, fitting.source_bytes};
  const Ring weights{sources.end(), fitting.weight_stages, sizeof(Weights)};
  u32* zeros = reinterpret_cast<u32*>(shared + 512);
  const TensorMap& factor = fitting.is_aligned ? aligned_factor : given_factor;
  const TensorMap& source = HALO || fitting.is_plain ? plain : windows;
  const int warp = warp_index();
  if (warp == 0 && !PACKED_SOURCE && is_elected()) prefetch(source);
  if (warp == 1 && is_elected()) prefetch(factor);
  if (warp == 2 && !PACKED_RESULT && is_elected()) prefetch(TILE_N < 64 ? narrow_slabs : whole_slabs);
  if (HALO && threadIdx.x < 64) zeros[threadIdx.x] = 0;
  sources.initialise(THREADS / 32, 4 * consumers);
  weights.initialise(THREADS / 32, 4 * consumers);
  __syncthreads();

  if (warp < 4 * consumers) {
    if constexpr (trades_registers) raise_registers_to<232>();
    Multiplier multiplier(shape, fitting, sources, weights, shared_address(zeros), warp);
    const SlabRing own_slabs(reinterpret_cast<const Slab*>(weights.end()) + warp * fitting.slabs, fitting.slabs);
#if PACKED_RESULT
    Slabs slabs{own_slabs, result, shape.rows, shape.columns, shared_address(zeros + 64)};
#else
    Slabs slabs{own_slabs, whole_slabs, narrow_slabs};
#endif
    for (int index = blockIdx.x; index < fitting.count; index += gridDim.x) {
      const Job job(fitting, index);
      if (residual != nullptr) {
        if (index == blockIdx.x) prefetch_residual(shape, job, residual, warp);
        prefetch_residual(shape, Job(fitting, index + gridDim.x), residual, warp);
      }
      Sums sums;
      start(sums, shape, job, bias);
      multiplier.multiply(sums, job);
      const Epilogue epilogue{shape, nullptr, nullptr, residual, job.group};
      if (epilogue.is_fused()) {
        store<true>(slabs, epilogue, sums, job, warp);
      } else {
        store<false>(slabs, epilogue, sums, job, warp);
      }
    }
    wait_until_stores_have_read();
  } else {
    if constexpr (trades_registers) lower_registers_to<40>();
    if (warp == 4 * consumers && is_elected())
      PACKED_SOURCE ? load_packed_sources(sources, shape, fitting, packed_source)
                    : load_sources(sources, shape, fitting, source);
    if (warp == 4 * consumers + 1 && is_elected()) load_weights(weights, shape, fitting, factor);
  }
}

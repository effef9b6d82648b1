// Layers of a sparse network. Rows never meet, so a block owns ROWS of them, and its warps share the groups of outputs.
//
// streamed: a launch does one layer, whose groups are spread over several blocks.
// resident: a block takes its rows through all layers, with the activations between them in shared memory.
// staged: the same for layers too wide for that. Only a layer's inputs are on chip, and its outputs come back to them.
#include "kernels/device/async_copy.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/sparse_dnn/group.cuh"

struct Run {
  int layers, outputs, padded_rows, block_groups;
  /// The first layer's sums are multiplied by this, since the input may be scaled differently.
  float gain;
  Rule rule;
};

// Between layers, activations go to and fro between the two halves of `spare`.
extern "C" __global__ void __launch_bounds__(512)
    sparse_dnn_streamed(const char* weights, const float* input, float* output, float* spare, const int index,
                        const Run run) {
  let_next_launch_start();
  auto layer = load_constant<dnn::Layer>(weights);
  layer.unscale *= run.gain;
  for (int i = 0; i < index; ++i) layer = load_constant<dnn::Layer>(weights += layer.bytes);
  const int first_row = (blockIdx.z * gridDim.y + blockIdx.y) * ROWS;
  const i64 half = static_cast<i64>(run.padded_rows) * run.outputs;
  const Side from = Side::global(index == 0 ? input : spare + (index - 1) % 2 * half, layer.inputs, first_row);
  const Side to = Side::global(index + 1 == run.layers ? output : spare + index % 2 * half,
                               layer.groups * dnn::group_size, first_row);
  wait_for_previous_launch();
  if (first_row >= run.padded_rows) return;
  const int end = smaller((blockIdx.x + 1) * run.block_groups, layer.groups);
#pragma unroll 1
  for (int group = blockIdx.x * run.block_groups + threadIdx.x / 32; group < end; group += blockDim.x / 32)
    compute_group(weights, layer, group, from, to, run.rule);
}

template <bool Staged>
DEVICE void run_on_chip(const char* weights, const float* input, float* output, float* spare, const Run& run) {
  extern __shared__ __align__(16) float shared[];
  // Four neighbouring neurons then lie in different banks.
  constexpr int pitch = ROWS == 8 ? 8 : ROWS + 8;
  constexpr int max_prefetched_bytes = 16384;
  auto next = load_constant<dnn::Layer>(weights);
  next.unscale *= run.gain;
  Side from = Side::global(input, next.inputs, blockIdx.x * ROWS);
#pragma unroll 1
  for (int index = 0; index < run.layers; ++index) {
    const dnn::Layer layer = next;
    Side to = Staged ? Side{spare + static_cast<i64>(blockIdx.x) * ROWS * run.outputs, ROWS}
                     : Side{shared + index % 2 * run.outputs * pitch, pitch};
    if (index + 1 < run.layers) {
      next = load_constant<dnn::Layer>(weights + layer.bytes);
      if (128 * threadIdx.x < smaller(2 * layer.bytes, max_prefetched_bytes))
        asm volatile("prefetch.global.L1 [%0];" ::"l"(weights + layer.bytes + 128 * threadIdx.x));
    } else {
      to = Side::global(output, layer.groups * dnn::group_size, blockIdx.x * ROWS);
    }
    if constexpr (Staged) {
      const Side staged{shared, pitch};
      for (int i = 4 * threadIdx.x; i < layer.inputs * ROWS; i += 4 * blockDim.x)
        copy_async<16>(shared_address(staged.at(i / ROWS, i % ROWS)), from.at(i / ROWS, i % ROWS));
      commit_copies();
      wait_for_copies<0>();
      __syncthreads();
      from = staged;
    }
#pragma unroll 1
    for (int group = threadIdx.x / 32; group < layer.groups; group += blockDim.x / 32)
      compute_group(weights, layer, group, from, to, run.rule);
    __syncthreads();
    from = to;
    weights += layer.bytes;
  }
}

extern "C" __global__ void __launch_bounds__(512)
    sparse_dnn_resident(const char* weights, const float* input, float* output, const Run run) {
  run_on_chip<false>(weights, input, output, nullptr, run);
}

extern "C" __global__ void __launch_bounds__(ROWS == 8 ? 1024 : 512)
    sparse_dnn_staged(const char* weights, const float* input, float* output, float* spare, const Run run) {
  run_on_chip<true>(weights, input, output, spare, run);
}

// FlashInfer's top-k, whose headers compile without the rest of the package, and a log-sum-exp to go with it. nvcc
// builds this for softmax_topn_peers.py.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <flashinfer/math.cuh>  // which topk.cuh uses, but does not include
#include <flashinfer/topk.cuh>

constexpr int threads = 256;

// The largest logit, and the sum of exp(logit - largest).
struct Join {
  __device__ float2 operator()(float2 a, float2 b) const {
    const float largest = fmaxf(a.x, b.x);
    return {largest, a.y * __expf(a.x - largest) + b.y * __expf(b.x - largest)};
  }
};

__device__ float2 across_block(float2 own) {
  __shared__ cub::BlockReduce<float2, threads>::TempStorage storage;
  __shared__ float2 total;
  own = cub::BlockReduce<float2, threads>(storage).Reduce(own, Join());
  if (threadIdx.x == 0) total = own;
  __syncthreads();
  return total;
}

// A block owns the slice blockIdx.y of the row blockIdx.x.
__global__ void normalise_slices(const DTYPE* logits, int vocabulary, float2* slices) {
  logits += static_cast<size_t>(blockIdx.x) * vocabulary;
  float2 own = {-1e30F, 0};
  for (int first = blockIdx.y * 16 * threads + threadIdx.x; first < vocabulary; first += gridDim.y * 16 * threads) {
    float values[16];
    float2 batch = {-1e30F, 0};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      values[i] = first + i * threads < vocabulary ? static_cast<float>(logits[first + i * threads]) : -INFINITY;
      batch.x = fmaxf(batch.x, values[i]);
    }
#pragma unroll
    for (const float value : values) batch.y += __expf(value - batch.x);
    own = Join()(own, batch);
  }
  own = across_block(own);
  if (threadIdx.x == 0) slices[blockIdx.x * gridDim.y + blockIdx.y] = own;
}

__global__ void finish(const DTYPE* best, int n, const float2* slices, int count, bool log, float* values) {
  const float2 total = across_block(threadIdx.x < count ? slices[blockIdx.x * count + threadIdx.x] : float2{-1e30F, 0});
  if (threadIdx.x >= n) return;
  const float score = static_cast<float>(best[blockIdx.x * n + threadIdx.x]) - total.x - logf(total.y);
  values[blockIdx.x * n + threadIdx.x] = log ? score : expf(score);
}

// `states` starts as a mebibyte of zeros, and `slices` has room for 64 of each row.
extern "C" int softmax_topn(DTYPE* logits, int* indices, DTYPE* best, float* values, float2* slices, void* states,
                            int rows, int vocabulary, int n, int log, cudaStream_t stream) {
  const int count = std::min({(vocabulary - 1) / (16 * threads) + 1, 2047 / rows + 1, 64});
  const cudaError_t status = flashinfer::sampling::TopKDispatch<DTYPE, int>(
      logits, indices, best, rows, n, vocabulary, static_cast<flashinfer::sampling::RadixRowState*>(states), true,
      false, flashinfer::sampling::TopKTieBreak::None, stream);
  normalise_slices<<<dim3(rows, count), threads, 0, stream>>>(logits, vocabulary, slices);
  finish<<<rows, threads, 0, stream>>>(best, n, slices, count, log != 0, values);
  return status != cudaSuccess ? status : cudaGetLastError();
}

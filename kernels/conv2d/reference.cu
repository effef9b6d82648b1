// The definition of the convolution. It shares no indexing with the schedules.
#include "kernels/device/numbers.cuh"

struct Sizes {
  i64 n, c, h, w, k, r, s, out_h, out_w;
  i64 pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, groups, relu;
};

extern "C" __global__ void conv2d_reference(const DTYPE* input, const DTYPE* weights, DTYPE* output, const DTYPE* bias,
                                            const DTYPE* residual, Sizes z) {
  // With many channels, several lanes share one output, so that their loads are neighbours.
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.y + threadIdx.y;
  if (index >= z.n * z.out_h * z.out_w * z.k) return;
  const i64 filter = index % z.k;
  const i64 column = index / z.k % z.out_w;
  const i64 row = index / z.k / z.out_w % z.out_h;
  const i64 image = index / z.k / z.out_w / z.out_h;
  const int channels = z.c / z.groups;
  const i64 first_channel = filter / (z.k / z.groups) * channels;

  float sum = 0;
  for (int r = 0; r < z.r; ++r) {
    for (int s = 0; s < z.s; ++s) {
      const i64 y = row * z.stride_h - z.pad_h + r * z.dilation_h;
      const i64 x = column * z.stride_w - z.pad_w + s * z.dilation_w;
      if (y < 0 || y >= z.h || x < 0 || x >= z.w) continue;
      const DTYPE* pixel = input + ((image * z.h + y) * z.w + x) * z.c + first_channel;
      const DTYPE* tap = weights + ((filter * z.r + r) * z.s + s) * channels;
      for (int c = threadIdx.x; c < channels; c += blockDim.x) sum += to_float(pixel[c]) * to_float(tap[c]);
    }
  }
  for (int distance = blockDim.x / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x != 0) return;
  if (bias != nullptr) sum += to_float(bias[filter]);
  if (residual != nullptr) sum += to_float(residual[index]);
  output[index] = from_float<DTYPE>(z.relu && sum < 0 ? 0 : sum);
}

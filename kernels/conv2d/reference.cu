// The definitions of the convolution and its gradients. They share no indexing with the schedules.
#include "kernels/device/numbers.cuh"

struct Sizes {
  i64 n, c, h, w, k, r, s, out_h, out_w;
  i64 pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, groups, relu;
};

enum class Activation { none, relu6, silu, gelu };

DEVICE DTYPE finished(float sum, const DTYPE* bias, i64 channel, const DTYPE* residual, i64 index, const Sizes& z) {
  constexpr Activation activation = Activation::ACTIVATION;
  if (bias != nullptr) sum += to_float(bias[channel]);
  if (residual != nullptr) sum += to_float(residual[index]);
  if (z.relu || activation == Activation::relu6) sum = sum < 0 ? 0 : sum;
  if (activation == Activation::relu6) sum = sum > 6 ? 6 : sum;
  if (activation == Activation::silu) sum /= 1 + expf(-sum);
  if (activation == Activation::gelu) sum *= normcdff(sum);
  return from_float<DTYPE>(sum);
}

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
  if (threadIdx.x == 0) output[index] = finished(sum, bias, filter, residual, index, z);
}

extern "C" __global__ void conv2d_data_reference(const DTYPE* above, const DTYPE* weights, DTYPE* gradient,
                                                 const DTYPE* bias, const DTYPE* residual, Sizes z) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= z.n * z.h * z.w * z.c) return;
  const i64 channels = z.c / z.groups;
  const int filters = z.k / z.groups;
  const i64 first_filter = index % z.c / channels * filters;
  const i64 x = index / z.c % z.w;
  const i64 y = index / z.c / z.w % z.h;
  const i64 image = index / z.c / z.w / z.h;

  float sum = 0;
  for (int r = 0; r < z.r; ++r) {
    for (int s = 0; s < z.s; ++s) {
      const i64 top = y + z.pad_h - r * z.dilation_h;
      const i64 left = x + z.pad_w - s * z.dilation_w;
      if (top < 0 || left < 0 || top % z.stride_h != 0 || left % z.stride_w != 0) continue;
      if (top / z.stride_h >= z.out_h || left / z.stride_w >= z.out_w) continue;
      const DTYPE* pixel =
          above + ((image * z.out_h + top / z.stride_h) * z.out_w + left / z.stride_w) * z.k + first_filter;
      const DTYPE* tap = weights + ((first_filter * z.r + r) * z.s + s) * channels + index % channels;
      for (int k = 0; k < filters; ++k) sum += to_float(pixel[k]) * to_float(tap[k * z.r * z.s * channels]);
    }
  }
  gradient[index] = finished(sum, bias, index % z.c, residual, index, z);
}

// The threads of a column share one weight's rows of the output.
extern "C" __global__ void __launch_bounds__(1024)
    conv2d_weights_reference(const DTYPE* input, const DTYPE* above, DTYPE* gradient, Sizes z) {
  __shared__ double sums[1024];
  const i64 channels = z.c / z.groups;
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 filter = index / channels / z.s / z.r;
  const i64 channel = filter / (z.k / z.groups) * channels + index % channels;
  const i64 down = index / channels / z.s % z.r * z.dilation_h - z.pad_h;
  const i64 across = index / channels % z.s * z.dilation_w - z.pad_w;

  double sum = 0;
  for (int line = threadIdx.y; filter < z.k && line < z.n * z.out_h; line += blockDim.y) {
    const i64 image = line / static_cast<int>(z.out_h);
    const i64 y = (line - image * z.out_h) * z.stride_h + down;
    float in_line = 0;
    for (int column = 0; column < z.out_w && y >= 0 && y < z.h; ++column) {
      const i64 x = column * z.stride_w + across;
      if (x < 0 || x >= z.w) continue;
      in_line += to_float(input[((image * z.h + y) * z.w + x) * z.c + channel]) *
                 to_float(above[(line * z.out_w + column) * z.k + filter]);
    }
    sum += in_line;
  }
  sums[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || filter >= z.k) return;
  for (int other = 1; other < blockDim.y; ++other) sum += sums[other * blockDim.x + threadIdx.x];
  gradient[index] = from_float<DTYPE>(sum);
}

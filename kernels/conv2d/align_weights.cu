// Copies the weights so that each tap's channels start on a 128-byte line, with zeros between. Every tile reads the
// weights anew, and TMA takes several times as long over rows that start off a line.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"

// Sizes are in chunks of sixteen bytes.
extern "C" __global__ void __launch_bounds__(256)
    conv2d_align_weights(const uint4* factor, uint4* aligned_weights, const int tap_chunks,
                         const int aligned_tap_chunks, const int aligned_chunks) {
  let_next_launch_start();
  const int index = blockIdx.x * 256 + threadIdx.x;
  const int chunk = index % aligned_tap_chunks;
  if (index < aligned_chunks)
    aligned_weights[index] = load_or_zero(factor + index / aligned_tap_chunks * tap_chunks + chunk, chunk < tap_chunks);
}

// The definition, in double precision, and the test data. Each has a block of 1,024 threads for a sentence or a row.
#include "kernels/device/numbers.cuh"

struct Sizes {
  i64 pitch, vocabulary, beams, n, log;
};

struct Ranked {
  double value;
  i64 index;

  DEVICE bool precedes(const Ranked& other) const {
    return value > other.value || (value == other.value && index < other.index);
  }
};

template <typename T, typename Combine>
DEVICE T across_block(T own, Combine combine) {
  __shared__ T all[1024];
  __syncthreads();
  all[threadIdx.x] = own;
  for (int half = 512; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) all[threadIdx.x] = combine(all[threadIdx.x], all[threadIdx.x + half]);
  }
  __syncthreads();
  return all[0];
}

DEVICE double log_sum_exp(const DTYPE* row, i64 count) {
  double largest = -1e300;
  for (i64 i = threadIdx.x; i < count; i += 1024) largest = fmax(largest, static_cast<double>(to_float(row[i])));
  largest = across_block(largest, [](double a, double b) { return fmax(a, b); });
  double sum = 0;
  for (i64 i = threadIdx.x; i < count; i += 1024) sum += exp(to_float(row[i]) - largest);
  return largest + log(across_block(sum, [](double a, double b) { return a + b; }));
}

extern "C" __global__ void __launch_bounds__(1024)
    softmax_topn_reference(const DTYPE* logits, const float* scores, float* values, int* indices, Sizes z) {
  __shared__ double offsets[64];
  logits += blockIdx.x * z.beams * z.pitch;
  for (int beam = 0; beam < z.beams; ++beam) {
    const double offset = (scores != nullptr ? scores[blockIdx.x * z.beams + beam] : 0) -
                          log_sum_exp(logits + beam * z.pitch, z.vocabulary);
    if (threadIdx.x == 0) offsets[beam] = offset;
  }
  __syncthreads();

  // Each thread knows the best of its own that is not yet taken, and looks again when that one is.
  Ranked taken{1e300, -1};
  Ranked own = taken;
  for (int rank = 0; rank < z.n; ++rank) {
    if (own.index == taken.index) {
      own = {-1e300 * 1e300, 1LL << 40};
      for (int beam = 0; beam < z.beams; ++beam) {
#pragma unroll 8
        for (i64 i = threadIdx.x; i < z.vocabulary; i += 1024) {
          const Ranked each{to_float(logits[beam * z.pitch + i]) + offsets[beam], beam * z.vocabulary + i};
          if (taken.precedes(each) && each.precedes(own)) own = each;
        }
      }
    }
    taken = across_block(own, [](Ranked a, Ranked b) { return a.precedes(b) ? a : b; });
    if (threadIdx.x != 0) continue;
    values[blockIdx.x * z.n + rank] = z.log ? taken.value : exp(taken.value);
    indices[blockIdx.x * z.n + rank] = taken.index;
  }
}

enum Pattern { random, rising, falling, equal, masked };

// Reshapes random logits. Between beams, two scores that differ only by rounding could come in either order. So there
// the logits lie on a grid, and each beam's score puts its results on a grid of its own.
extern "C" __global__ void __launch_bounds__(1024) softmax_topn_setup(DTYPE* logits, float* scores, Sizes z) {
  DTYPE* row = logits + blockIdx.x * z.pitch;
  for (i64 i = threadIdx.x; i < z.vocabulary; i += 1024) {
    const float ramp = 20.0F * i / z.vocabulary - 10;
    float logit = PATTERN == rising ? ramp : PATTERN == falling ? -ramp : PATTERN == equal ? 1 : to_float(row[i]);
    if (PATTERN == masked && (i * 2654435761U + blockIdx.x) % 1021 > 3 && i != z.vocabulary / 2) logit = -1e30F * 1e30F;
    row[i] = from_float<DTYPE>(z.beams > 1 ? rintf(64 * logit) / 64 : logit);
  }
  if (z.beams == 1) return;
  const double normaliser = log_sum_exp(row, z.vocabulary);
  if (threadIdx.x == 0)
    scores[blockIdx.x] =
        normaliser - 20 + (rintf(64 * scores[blockIdx.x]) + static_cast<double>(blockIdx.x % z.beams) / z.beams) / 64;
}

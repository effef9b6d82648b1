// What cuSPARSE's product leaves to do, in place.
extern "C" __global__ void add_bias_and_clamp(float4* sums, long long count, float bias, float cap) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const auto finish = [&](float sum) { return sum == 0 ? 0 : fminf(fmaxf(sum + bias, 0), cap); };
  const float4 four = sums[index];
  sums[index] = {finish(four.x), finish(four.y), finish(four.z), finish(four.w)};
}

enum Fault { none, syntax, past_the_end, wild_address, trap, spin, half, not_a_number, wrong, input };
static_assert(COMPILES, "this configuration does not compile");

__device__ unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
  return time;
}

extern "C" __global__ void faulty(float* totals, float* from, float* to, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  totals[i] += 1;
  if (FAULT != half || i % 2 == 0) to[i] = from[i];
  if (i != 0) return;
  if (FAULT == past_the_end) to[count] = 1;
  if (FAULT == wild_address) to[1LL << 44] = 1;
  if (FAULT == trap) __trap();
  if (FAULT == not_a_number) to[0] = sqrtf(-1 - fabsf(from[0]));
  if (FAULT == wrong) to[0] += 1;
  if (FAULT == input) from[-1] = 1;
  // Far past the test's time-out, but not for ever.
  for (const auto start = now_ns(); FAULT == spin && now_ns() - start < 3'000'000'000ULL;) {
  }
}

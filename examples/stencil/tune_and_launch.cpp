// Tunes the stencil and launches it. An argument names measurements to replay, for a machine with no GPU.
#include <cuda_runtime.h>

#include <cstdio>
#include <foretune/runner.hpp>
#include <foretune/tuner.hpp>

int main(int count, char** words) {
  const char* replay = count > 1 ? words[1] : "";
  const auto tuned = foretune::tuner::tune({{.kernel = "stencil.toml", .backend = {.replay = replay}}});
  std::printf("%.3f of the optimum\n", tuned.comparison->model.shares->geomean);
  float *grids = nullptr, heat = 100;
  if (cudaMalloc(&grids, sizeof(float) * 2 * 64 * 64) != cudaSuccess) return 0;
  cudaMemset(grids, 0, sizeof(float) * 64 * 64);
  cudaMemcpy(grids + 100, &heat, sizeof heat, cudaMemcpyHostToDevice);
  const auto runner = foretune::Runner::load("stencil.toml", tuned.model);
  runner.launch({{"height", 64}, {"width", 64}}, {grids, grids + 64 * 64}, nullptr);
  cudaMemcpy(&heat, grids + 64 * 64 + 100, sizeof heat, cudaMemcpyDeviceToHost);
  std::printf("%g is left\n", heat);
}

// Diffuses a point of heat on grids of several sizes, with kernels that nvcc compiled.
#include <cstdio>
#include <foretune/predictor.hpp>

#include "stencil.cu"
#include "stencil_configurations.h"
#include "stencil_model.h"

void step(const foretune::Predictor& predictor, const float* grid, float* next, int height, int width) {
  const auto choice = predictor.predict({{"height", height}, {"width", width}});
#define LAUNCH(WIDTH, ROWS)                               \
  if (choice["WIDTH"] == WIDTH && choice["ROWS"] == ROWS) \
    stencil<ROWS, WIDTH><<<choice.grid, choice.block>>>(grid, next, height, width);
  STENCIL_CONFIGURATIONS(LAUNCH)
}

int main() {
  cudaDeviceProp properties;
  if (cudaGetDeviceProperties(&properties, 0) != cudaSuccess) return std::puts("there is no GPU"), 1;
  const auto predictor =
      foretune::Predictor::from_bytes(stencil_model(), foretune::Device::from_properties(properties));
  for (const int side : {50, 777, 4096}) {
    float* grids = nullptr;
    cudaMalloc(&grids, 2 * sizeof(float) * side * side);
    cudaMemset(grids, 0, sizeof(float) * side * side);
    float heat = 100;
    float* centre = grids + side / 2 * side + side / 2;
    cudaMemcpy(centre, &heat, sizeof heat, cudaMemcpyHostToDevice);
    step(predictor, grids, grids + side * side, side, side);
    step(predictor, grids + side * side, grids, side, side);
    if (cudaMemcpy(&heat, centre, sizeof heat, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
    std::printf("%d by %d: %g is left\n", side, side, heat);
    cudaFree(grids);
  }
}

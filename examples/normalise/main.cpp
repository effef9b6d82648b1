// Normalises matrices of several sizes. foretune compiles and launches the kernel.
#include <cuda_runtime.h>

#include <cstdio>
#include <foretune/runner.hpp>
#include <vector>

int main() {
  const auto runner = foretune::Runner::load("normalise.toml", "normalise.ftm");
  for (const auto& [rows, cols] : {std::pair(3, 5120), std::pair(2048, 768), std::pair(70'000, 50)}) {
    std::vector<float> values(rows * cols, 7);
    void* matrix = nullptr;
    cudaMalloc(&matrix, 4 * values.size());
    cudaMemcpy(matrix, values.data(), 4 * values.size(), cudaMemcpyHostToDevice);
    runner.launch({{"rows", rows}, {"cols", cols}}, {matrix}, nullptr);
    if (cudaMemcpy(values.data(), matrix, 4 * values.size(), cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
    std::printf("%d by %d: 7 became %.3f\n", rows, cols, values.back());
    cudaFree(matrix);
  }
}

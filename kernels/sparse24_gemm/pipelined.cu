// The schedule for any shape, on sm_80 and later.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/sparse24_gemm/shape.cuh"
#include "kernels/sparse24_gemm/warp_products.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    sparse24_pipelined(const Plate* plates, const Element* input, Element* result,
                       const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) char shared[];
  wait_for_previous_launch();
  const auto source_of = [&](int token, int depth) {
    return CopySource{input + (ON_THE_LEFT ? static_cast<i64>(depth) * shape.pitch + token
                                           : static_cast<i64>(token) * shape.pitch + depth),
                      token < shape.m && depth < shape.k};
  };
  WarpProducts<Element, order>::run(shared, {plates, shape.row_plates}, ceil_div(shape.k, TILE_K), source_of,
                                    shape.output(result, shape.wide_output != 0));
}

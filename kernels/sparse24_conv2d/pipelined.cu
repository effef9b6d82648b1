// The schedule for any shape, on sm_80 and later. Threads gather the windows as they copy them to shared memory.
#include "kernels/sparse24_conv2d/windows.cuh"
#include "kernels/sparse24_gemm/warp_products.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    sparse24_conv2d_pipelined(const Plate* plates, const Element* input, Element* result, const Element* bias,
                              const Element* residual, const int steps, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) char shared[];
  const auto source_of = [&](int point, int depth) {
    const Shape::Window window = shape.window(point);
    const Shape::Tap tap = shape.tap_of(depth / 64);
    const u32 y = window.top + tap.down * shape.dilation_h;
    const u32 x = window.left + tap.across * shape.dilation_w;
    const int channel = 64 * tap.slab + depth % 64;
    const bool exists = point < shape.points && tap.down < shape.r && y < shape.h && x < shape.w && channel < shape.c;
    return CopySource{input + (((window.image * shape.h + y) * shape.w + x) * shape.c + channel), exists};
  };
  WarpProducts<Element, Major::depth>::run(shared, {plates, shape.row_plates}, steps, source_of,
                                           Output{shape, result, bias, residual});
}

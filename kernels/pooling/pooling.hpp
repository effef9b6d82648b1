// The pooling between a fused network's convolutions. It is bound by memory, and has nothing to tune.
#pragma once

#include "foretune/gpu.hpp"
#include "kernels/pooling/window.cuh"

namespace foretune {

/// NHWC images in fp16 or bf16. The input and the output each have from 1 to 2^31 - 1 elements.
struct PoolingShape {
  int n;
  int c;
  DataType dtype;
};

/// It keeps a NaN. Each window must hold a pixel of the image.
void max_pool(const void* input, void* output, const PoolingShape& shape, const PoolingWindow& window, Stream stream);
/// One block adds up all pixels of its channels, so a few huge images leave most of the GPU idle.
void mean_of_pixels(const void* input, void* output, const PoolingShape& shape, int pixels, Stream stream);

}  // namespace foretune

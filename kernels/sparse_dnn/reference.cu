// From plain compressed rows, one for each output of each layer. A block owns 32 rows, and a warp one output at a time.
extern "C" __global__ void sparse_dnn_reference(const int* offsets, const int* columns, const float* values,
                                                const float* input, float* output, float* spare, int layers, int inputs,
                                                int outputs, float gain, float bias, float cap) {
  const long long tile = 32LL * outputs;
  const float* from = input + 32LL * inputs * blockIdx.x + threadIdx.x;
  for (int layer = 0; layer < layers; ++layer) {
    float* to = (layer + 1 == layers ? output : spare + layer % 2 * tile * gridDim.x) + tile * blockIdx.x + threadIdx.x;
    for (int neuron = threadIdx.y; neuron < outputs; neuron += blockDim.y) {
      double sum = 0;
      for (int i = offsets[layer * outputs + neuron]; i < offsets[layer * outputs + neuron + 1]; ++i)
        sum += static_cast<double>(values[i]) * from[32 * columns[i]];
      to[32 * neuron] = sum == 0 ? 0 : fminf(fmaxf(sum * (layer == 0 ? gain : 1) + bias, 0), cap);
    }
    __syncthreads();
    from = to;
  }
}

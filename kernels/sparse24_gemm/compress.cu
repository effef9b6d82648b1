// From dense fp16 weights to values and metadata, and from those to plates.
#include "kernels/sparse24_gemm/plates.cuh"

// A thread owns a group of four. It keeps the two largest magnitudes, the first of equals. With no `offender` it zeros
// the others; otherwise it notes the first position at which a third is not zero.
extern "C" __global__ void sparse24_compress(u16* dense, u16* values, u8* metadata, u64* offender, const int n,
                                             const int k) {
  const i64 group = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  const int row_groups = ceil_div(k, 4);
  if (group >= static_cast<i64>(n) * row_groups) return;
  const int column = group % row_groups * 4;
  const i64 start = group / row_groups * k + column;
  u16 four[4];
  for (int i = 0; i < 4; ++i) four[i] = column + i < k ? dense[start + i] : 0;
  int kept = 0;
  int non_zeros = 0;
  int places = 0;
  for (int i = 0; i < 4; ++i) {
    int rank = 0;
    for (int other = 0; other < 4; ++other) rank += (four[other] & 0x7FFF) + (other < i) > (four[i] & 0x7FFF);
    if ((four[i] & 0x7FFF) != 0 && ++non_zeros == 3 && offender != nullptr) atomicMin(offender, start + i);
    if (rank < 2) {
      values[2 * group + kept] = four[i];
      places |= i << (2 * kept++);
    } else if (offender == nullptr && column + i < k) {
      dense[start + i] = 0;
    }
  }
  metadata[group] = places;
}

// A thread writes one word of a plate.
extern "C" __global__ void sparse24_pack(const u32* values, const u8* metadata, u32* plates, const Shape shape) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  const int plate = index / (plate_bytes / 4);
  const int word = index % (plate_bytes / 4);
  const int first_row = plate / shape.row_plates * 64;
  const int first_group = plate % shape.row_plates * 16;
  if (first_row >= ceil_div(shape.n, 256) * 256) return;
  const i64 row_groups = ceil_div(shape.k, 4);
  const auto exists = [&](int row, int group) { return row < shape.n && group < row_groups; };
  if (word < plate_value_bytes / 4) {
    const int row = first_row + word / 128 * 8 + word / 4 % 8;
    const int group = first_group + word / 32 % 4 * 4 + word % 4;
    plates[index] = exists(row, group) ? values[row * row_groups + group] : 0;
    return;
  }
  const int thread = word - plate_value_bytes / 4;
  u32 nibbles = 0;
  for (int i = 0; i < 8; ++i) {
    const int row = first_row + thread / 32 * 16 + thread % 32 / 4 + i / 4 * 8;
    const int group = first_group + thread % 4 * 4 + i % 4;
    nibbles |= (exists(row, group) ? metadata[row * row_groups + group] : 4U) << (4 * i);
  }
  plates[index] = nibbles;
}

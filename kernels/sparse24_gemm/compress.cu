// From dense 16-bit weights to values and metadata, from those to plates, and back.
#include "kernels/sparse24_gemm/plates.cuh"

// A thread owns a group of four. It keeps the two largest magnitudes, the first of equals. With no `offender` it zeros
// the others; otherwise it notes the first position at which a third is not zero.
extern "C" __global__ void sparse24_compress(u16* dense, u16* values, u8* metadata, u64* offender, const i64 n,
                                             const int k) {
  const i64 group = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  const int row_groups = ceil_div(k, 4);
  if (group >= n * row_groups) return;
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

struct FilterShape {
  int outputs, taps_down, taps_across, channels, row_plates;
};

// Where one plate lies among the weights.
class PlateSpot {
 public:
  DEVICE PlateSpot(const FilterShape& shape, int plate) : shape_(shape), first_output_(plate / shape.row_plates * 64) {
    const int slabs = ceil_div(shape.channels, 64);
    const int index = plate % shape.row_plates;
    tap_ = index / shape.taps_across / slabs * shape.taps_across + index % shape.taps_across;
    first_channel_ = index / shape.taps_across % slabs * 64;
  }

  // The row of the weights, taken as a matrix with a row for each tap of each output. Negative in the padding.
  DEVICE i64 line(int row) const {
    const int taps = shape_.taps_down * shape_.taps_across;
    return first_output_ + row < shape_.outputs && tap_ < taps ? static_cast<i64>(first_output_ + row) * taps + tap_
                                                               : -1;
  }
  DEVICE int channel(int group) const { return first_channel_ + 4 * group; }

  // Among all groups of four. Negative in the padding.
  DEVICE i64 group_index(int row, int group) const {
    return line(row) < 0 || channel(group) >= shape_.channels
               ? -1
               : line(row) * ceil_div(shape_.channels, 4) + channel(group) / 4;
  }

 private:
  const FilterShape& shape_;
  int first_output_, tap_, first_channel_;
};

// Calls `visit(row, group, shift)` for the eight groups whose nibbles are in this thread's word of metadata.
template <typename Visit>
DEVICE void for_each_own_group(Visit visit) {
  for (int i = 0; i < 8; ++i)
    visit(threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i / 4 * 8, threadIdx.x % 4 * 4 + i % 4, 4 * i);
}

// A block of 128 threads writes one plate.
extern "C" __global__ void sparse24_pack(const u32* values, const u8* metadata, Plate* plates,
                                         const FilterShape shape) {
  const PlateSpot spot(shape, blockIdx.x);
  Plate& plate = plates[blockIdx.x];
  u32 nibbles = 0;
  for_each_own_group([&](int row, int group, int shift) {
    const i64 index = spot.group_index(row, group);
    plate.values[row / 8][group / 4][row % 8][group % 4] = index < 0 ? 0 : values[index];
    nibbles |= (index < 0 ? 4U : metadata[index]) << shift;
  });
  plate.metadata[threadIdx.x] = nibbles;
}

// A block of 128 threads writes one plate's weights, zeros included. `is_wide` says that groups are aligned and whole.
extern "C" __global__ void sparse24_expand(const Plate* plates, u16* dense, const int is_wide,
                                           const FilterShape shape) {
  const PlateSpot spot(shape, blockIdx.x);
  const Plate& plate = plates[blockIdx.x];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int row = 8 * i + threadIdx.x / 16;
    const int group = threadIdx.x % 16;
    if (spot.group_index(row, group) < 0) continue;
    const u32 pair = plate.values[row / 8][group / 4][row % 8][group % 4];
    const u32 places = plate.metadata[row / 16 * 32 + row % 8 * 4 + group / 4] >> (row / 8 % 2 * 16 + group % 4 * 4);
    const u64 four = u64{pair & 0xFFFF} << 16 * (places & 3) | u64{pair >> 16} << 16 * (places >> 2 & 3);
    u16* to = dense + spot.line(row) * shape.channels + spot.channel(group);
    if (is_wide) {
      *reinterpret_cast<u64*>(to) = four;
    } else {
      for (int j = 0; j < smaller(shape.channels - spot.channel(group), 4); ++j) to[j] = four >> 16 * j;
    }
  }
}

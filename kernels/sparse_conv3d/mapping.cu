// From points to voxels, and from voxels to a neighbour map. A thread owns one item throughout.
#include "kernels/device/integers.cuh"
#include "kernels/sparse_conv3d/keys.cuh"

using namespace foretune::voxel;

DEVICE int own_item() { return blockIdx.x * blockDim.x + threadIdx.x; }

// `first_bad` gets twice the first point that cannot be used, plus one unless the cause is a NaN.
extern "C" __global__ void key_points(const float* points, const int* clouds, const int count, const int pitch,
                                      const float size, const int max_coordinate, Key* keys, u32* first_bad) {
  const int i = own_item();
  if (i >= count) return;
  const int cloud = clouds != nullptr ? clouds[i] : 0;
  bool fits = cloud >= 0 && cloud < 1 << 15;
  int at[3];
  for (int axis = 0; axis < 3; ++axis) {
    const float voxel = floorf(points[static_cast<i64>(i) * pitch + axis] / size);
    if (isnan(voxel)) atomicMin(first_bad, 2U * i);
    fits = fits && fabsf(voxel) <= max_coordinate;
    at[axis] = voxel;
  }
  if (!fits) atomicMin(first_bad, 2U * i + 1);
  keys[i] = fits ? Place{cloud, at[0], at[1], at[2]}.key() : no_key;
}

extern "C" __global__ void key_outputs(const Key* inputs, const int count, const Window window, Key* keys) {
  const int each = window.reach() * window.reach() * window.reach();
  if (const int i = own_item(); i < count) keys[i] = window.output_of(inputs[i / each], i % each);
}

DEVICE bool is_first(const Key* sorted, int i) { return sorted[i] != no_key && (i == 0 || sorted[i] != sorted[i - 1]); }

extern "C" __global__ void mark_first(const Key* sorted, const int count, int* marks) {
  if (const int i = own_item(); i < count) marks[i] = is_first(sorted, i);
}

extern "C" __global__ void keep_first(const Key* sorted, const int* positions, const int* ranks, const int count,
                                      Key* keys, Place* places, int* of_points, int* distinct) {
  const int i = own_item();
  if (i >= count) return;
  if (i == 0) *distinct = ranks[count];
  if (of_points != nullptr) of_points[positions[i]] = ranks[i + 1] - 1;
  if (!is_first(sorted, i)) return;
  keys[ranks[i]] = sorted[i];
  places[ranks[i]] = Place::of(sorted[i]);
}

// An item is a column of taps along z, whose inputs follow each other. `found` is [tap][output]; `masks` starts at
// zero.
extern "C" __global__ void find_neighbours(const Key* inputs, const int input_count, const Key* outputs,
                                           const int count, const Window window, int* found, Key* masks) {
  const int output = own_item();
  if (output >= count) return;
  const int first_tap = blockIdx.y * window.filter;
  const Key wanted = window.input_of(outputs[output], first_tap);
  int low = 0;
  for (int high = input_count; low < high;) {
    const int middle = (low + high) / 2;
    const bool is_before = inputs[middle] < wanted;
    low = is_before ? middle + 1 : low;
    high = is_before ? high : middle;
  }
  Key mask = 0;
  for (int z = 0; z < window.filter; ++z) {
    const bool exists = low < input_count && inputs[low] == wanted + z;
    found[(first_tap + z) * count + output] = exists ? low++ : -1;
    mask |= Key{exists} << (first_tap + z);
  }
  if (mask != 0) atomicOr(masks + output, mask);
}

// The same lists for the transposed map, from the other's. blockIdx.y is the tap. `found` starts at -1.
extern "C" __global__ void reverse_neighbours(const int* order, const int* neighbours, const int count, int* found,
                                              Key* masks) {
  const int row = own_item();
  const int input = neighbours[blockIdx.y * gridDim.x * blockDim.x + row];
  if (input < 0) return;
  found[blockIdx.y * count + input] = order[row];
  atomicOr(masks + input, Key{1} << blockIdx.y);
}

// blockIdx.y is the tap. `slots` gets 1 for each pair, to be summed.
extern "C" __global__ void order_rows(const int* found, const Key* sorted_masks, const int* positions, const int count,
                                      int* order, u32* masks, int* neighbours, int* slots) {
  const int row = own_item();
  const int place = blockIdx.y * gridDim.x * blockDim.x + row;
  const int output = row < count ? positions[row] : -1;
  neighbours[place] = output >= 0 ? found[blockIdx.y * count + output] : -1;
  slots[place] = neighbours[place] >= 0;
  if (blockIdx.y != 0) return;
  order[row] = output;
  u32 mask = row < count ? sorted_masks[row] : 0;
  for (int distance = 1; distance < group_rows; distance *= 2) mask |= __shfl_xor_sync(~0U, mask, distance);
  if (row % group_rows == 0) masks[row / group_rows] = mask;
}

// `ranks` holds the sums. `sources` and `targets` start at -1, and `slot_masks` and `counts` at zero.
extern "C" __global__ void place_pairs(const int* order, const u32* masks, const int* neighbours, const int* ranks,
                                       int* slots, int* sources, int* targets, u32* slot_masks, int* tap_starts,
                                       MapCounts* counts) {
  const int rows = gridDim.x * blockDim.x;
  const int row = own_item();
  const int place = blockIdx.y * rows + row;
  const int tap = threadIdx.x % 32;
  const int tap_pairs = tap < gridDim.y ? ranks[(tap + 1) * rows] - ranks[tap * rows] : 0;
  const int tap_slots = ceil_div(tap_pairs, slot_padding) * slot_padding;
  const int tap_start = __reduce_add_sync(~0U, tap < blockIdx.y ? tap_slots : 0);
  if (row == blockIdx.y) tap_starts[row + 1] = tap_start + tap_slots;
  if (place == 0) {
    tap_starts[0] = 0;
    counts->pairs = ranks[gridDim.y * rows];
  }
  if (blockIdx.y == 0 && row % 64 == 0) {
    const u32* own = masks + row / group_rows;
    atomicAdd(&counts->tile_taps, __popc(own[0] | own[1] | own[2] | own[3]));
  }
  const int slot = tap_start + ranks[place] - ranks[blockIdx.y * rows];
  slots[place] = neighbours[place] >= 0 ? slot : -1;
  if (neighbours[place] < 0) return;
  sources[slot] = neighbours[place];
  targets[slot] = order[row];
  if (slot % group_rows == 0) slot_masks[slot / group_rows] = 1U << blockIdx.y;
}

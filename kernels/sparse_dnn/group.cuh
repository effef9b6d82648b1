// A warp computes one group of outputs for ROWS rows. Lane 4g + t holds the outputs g and g + 8 for a quarter of
// the rows, which is how tensor cores leave their sums, so tiles and slots add to the same registers.
//
// For the tensor cores each number is split into two fp16 halves, and the product of the low halves is left out: it is
// below fp32's rounding. They round their sums towards zero, so a tile's are formed on their own and added outside
// them.
#pragma once

#include "kernels/device/mma.cuh"
#include "kernels/device/vectors.cuh"
#include "kernels/sparse_dnn/format.cuh"

constexpr int slices = ROWS / 8;
constexpr int lane_rows = ROWS / 4;
using Sums = float[2][lane_rows];

// The first of the `slices` rows that a column of the tensor cores' products stands for. Lane t has the columns 2t and
// 2t + 1, and whatever ROWS is, one load of four lanes reads rows that lie together.
DEVICE int first_row_of(int column) { return ROWS == 32 ? column % 2 * 16 + column / 2 * 4 : column * slices; }
constexpr int piece = smaller(lane_rows, 4);

struct Rule {
  float bias, cap;
};

// The block's rows of one side of a layer, in global or shared memory.
struct Side {
  float* first;
  int pitch;

  static DEVICE Side global(const float* tensor, int neurons, int first_row) {
    const i64 tile = static_cast<i64>(first_row / dnn::tile_rows) * neurons * dnn::tile_rows;
    return {const_cast<float*>(tensor) + tile + first_row % dnn::tile_rows, dnn::tile_rows};
  }
  DEVICE float* at(int neuron, int row) const { return first + (neuron * pitch + row); }
};

template <typename T>
DEVICE T load_constant(const char* from) {
  const auto words = load_vector<sizeof(T) / 4, true>(reinterpret_cast<const u32*>(from));
  return reinterpret_cast<const T&>(words);
}

DEVICE void split_pair(float a, float b, u32& high, u32& low) {
  high = pack<fp16>(a, b);
  const float2 kept = unpack<fp16>(high);
  low = pack<fp16>(a - kept.x, b - kept.y);
}

struct Tile {
  Vector<u32, 4> high, low;
  Vector<float, slices> activations[4];

  DEVICE void load(const char* tile, int4 inputs, bool has_low, const Side& from) {
    const int lane = threadIdx.x % 32;
    const auto* halves = reinterpret_cast<const u32*>(tile + dnn::tile_input_bytes) + 4 * lane;
    high = load_vector<4, true>(halves);
    if (has_low) low = load_vector<4, true>(halves + dnn::half_bytes / 4);
#pragma unroll
    for (int i = 0; i < 4; ++i) activations[i] = load_vector<slices>(from.at((&inputs.x)[i], first_row_of(lane / 4)));
  }

  DEVICE void add_to(Sums& sums, bool has_low) const {
#pragma unroll
    for (int slice = 0; slice < slices; ++slice) {
      u32 highs[2], lows[2];
#pragma unroll
      for (int i = 0; i < 2; ++i)
        split_pair(activations[2 * i][slice], activations[2 * i + 1][slice], highs[i], lows[i]);
      float own[4] = {};
      mma<fp16>(own, high.at, lows[0], lows[1]);
      if (has_low) mma<fp16>(own, low.at, highs[0], highs[1]);
      mma<fp16>(own, high.at, highs[0], highs[1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i / 2][i % 2 * slices + slice] += own[i];
    }
  }
};

template <bool HasLow>
DEVICE void add_tiles(Sums& sums, const char* tiles, const dnn::Group& group, const Side& from) {
  constexpr int batch = UNROLL / 2;
  const auto tile_at = [&](int index) {
    return tiles + smaller(index, group.end_tile - 1) * (dnn::tile_input_bytes + (1 + HasLow) * dnn::half_bytes);
  };
  int4 inputs[batch];
  const auto ask_for = [&](int first) {
#pragma unroll
    for (int i = 0; i < batch; ++i) inputs[i] = load_constant<int4>(tile_at(first + i) + threadIdx.x % 4 * 16);
  };
  ask_for(group.first_tile);
#pragma unroll 1
  for (int first = group.first_tile; first < group.end_tile; first += batch) {
    Tile loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) loaded[i].load(tile_at(first + i), inputs[i], HasLow, from);
    ask_for(first + batch);
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (i == 0 || first + i < group.end_tile) loaded[i].add_to(sums, HasLow);
    }
  }
}

DEVICE void add_slots(Sums& sums, const char* slots, const dnn::Group& group, const Side& from) {
  const int lane = threadIdx.x % 32;
  dnn::SlotPair next[UNROLL];
  const auto ask_for = [&](int first) {
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      next[i] = {};
      if (first + i < group.end_slot) next[i] = load_constant<dnn::SlotPair>(slots + (8 * (first + i) + lane / 4) * 16);
    }
  };
  ask_for(group.first_slot);
#pragma unroll 1
  for (int first = group.first_slot; first < group.end_slot; first += UNROLL) {
    Vector<float, piece> activations[2 * UNROLL][lane_rows / piece];
    float weights[2 * UNROLL];
#pragma unroll
    for (int i = 0; i < 2 * UNROLL; ++i) {
      const dnn::SlotPair& pair = next[i / 2];
      weights[i] = i % 2 == 0 ? pair.upper_weight : pair.lower_weight;
#pragma unroll
      for (int j = 0; j < lane_rows / piece; ++j)
        activations[i][j] = load_vector<piece>(
            from.at(i % 2 == 0 ? pair.upper_input : pair.lower_input, first_row_of(lane % 4 * 2 + j)));
    }
    ask_for(first + UNROLL);
#pragma unroll
    for (int i = 0; i < 2 * UNROLL * lane_rows; ++i)
      sums[i / lane_rows % 2][i % lane_rows] +=
          weights[i / lane_rows] * activations[i / lane_rows][i % lane_rows / piece][i % piece];
  }
}

// `start` is where the layer lies.
DEVICE void compute_group(const char* start, const dnn::Layer& layer, int index, const Side& from, const Side& to,
                          const Rule& rule) {
  const auto group = load_constant<dnn::Group>(start + sizeof layer + index * sizeof(dnn::Group));
  Sums sums = {};
  if (group.first_tile < group.end_tile) {
    if (layer.tile_bytes > dnn::tile_input_bytes + dnn::half_bytes) {
      add_tiles<true>(sums, start + layer.tiles_offset, group, from);
    } else {
      add_tiles<false>(sums, start + layer.tiles_offset, group, from);
    }
  }
  add_slots(sums, start + layer.slots_offset, group, from);
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (float& sum : sums[half]) sum = sum == 0 ? 0 : fminf(fmaxf(fmaf(sum, layer.unscale, rule.bias), 0), rule.cap);
#pragma unroll
    for (int j = 0; j < lane_rows / piece; ++j)
      store_vector(to.at(index * dnn::group_size + 8 * half + lane / 4, first_row_of(lane % 4 * 2 + j)),
                   reinterpret_cast<const float(&)[piece]>(sums[half][j * piece]));
  }
}

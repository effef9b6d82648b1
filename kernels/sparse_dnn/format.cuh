// A prepared layer, as the host writes it and the device reads it. Layers follow one another in one allocation.
//
// Outputs come in groups of sixteen. Inputs that many of a group's outputs use are gathered into dense tiles of
// sixteen, for the tensor cores. The other weights fill slots, each of which has one weight for every output.
#pragma once

namespace dnn {

constexpr int group_size = 16;
/// Activations lie as [row / 32][neuron][row % 32], in fp32, scaled by a power of two to at most this.
constexpr int tile_rows = 32;
constexpr float max_activation = 32768;

/// A tile has its inputs, and then the high halves of its weights as `mma` takes them. The low halves follow unless all
/// of the layer's are zero. Of each four lanes, lane t has the inputs 4t to 4t + 3.
constexpr int tile_input_bytes = 64;
constexpr int half_bytes = 512;

/// A slot has eight of these: pair g is for the outputs g and g + 8.
struct alignas(16) SlotPair {
  int upper_input;
  float upper_weight;
  int lower_input;
  float lower_weight;
};

struct alignas(16) Group {
  int first_tile, end_tile, first_slot, end_slot;
};

/// The groups follow at once. Offsets are in bytes from here.
struct alignas(16) Layer {
  int inputs, groups, tile_bytes, tiles_offset, slots_offset, bytes;
  /// Weights are scaled by a power of two into fp16's range, and this undoes that.
  float unscale;
  int padding;
};

}  // namespace dnn

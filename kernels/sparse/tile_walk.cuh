// The order of a Hopper schedule's jobs. Tiles go across a swath of the outputs and then down the tokens, so that those
// which run together share both operands in the cache. Twins count as one tile.
#pragma once

#include "kernels/device/divisor.cuh"
#include "kernels/hopper/ring.cuh"

struct TileWalk {
  int count, stages, tiles_n, swath_width;
  Divisor parts, swath_tiles;

  DEVICE bool is_whole() const { return team == turns || team == twins || parts.value == 1; }

  // `steps_of(first_column)` gives the whole tile's steps.
  template <bool TwinsShareWeights, typename StepsOf>
  DEVICE TileJob job(int index, StepsOf steps_of) const {
    const auto [tile, part] = parts.divide(index);
    const auto [swath, in_swath] = swath_tiles.divide(tile);
    const int width = smaller(swath_width, tiles_n - swath * swath_width);
    int tile_m = in_swath / width;
    int tile_n = swath * swath_width + in_swath - tile_m * width;
    int& paired = TwinsShareWeights ? tile_m : tile_n;
    if (team == twins) paired = 2 * paired + twin_rank();
    const int steps = steps_of(tile_n * TILE_N);
    const int each = parts.divide(steps + parts.value - 1).quotient;
    return {part, tile_m * TILE_M, tile_n * TILE_N, part * each, larger(smaller(each, steps - part * each), 0)};
  }
};

// Copies weights that twins share: each loads half of them for both.
template <typename Weights>
DEVICE void load_shared_weights(const Weights& to, const void* from, Barrier full) {
  if (team != twins) return load_bytes(shared_address(&to), from, sizeof to, full);
  const int half = twin_rank() * sizeof to / 2;
  broadcast_bytes(shared_address(&to) + half, static_cast<const char*>(from) + half, sizeof to / 2, full, 3);
}

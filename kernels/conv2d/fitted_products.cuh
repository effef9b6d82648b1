// A warpgroup's products in fitted.cu.
#pragma once

#include "kernels/conv2d/fitted_tiles.cuh"
#include "kernels/device/warpgroup.cuh"

constexpr int consumers = WARPS / 4;
constexpr int own_panels = TILE_M / 64 / consumers;

using Sums = float[own_panels][TILE_N / 2];
using Pixels = Tile<64, TILE_K>;

DEVICE int first_warp_row(int warp, int panel) { return (warp / 4 * own_panels + panel) * 64 + warp % 4 * 16; }

// Where in a patch a lane finds the pixels of its windows, one in each panel.
class Windows {
 public:
  DEVICE Windows(const Shape& shape, const Fitting& fitting, const Job& job, int warp) {
    const int first = Corner(shape, fitting, job.first_row).pixel(shape) - fitting.slack;
#pragma unroll
    for (int i = 0; i < own_panels; ++i) {
      const int row = job.first_row + first_warp_row(warp, i) + threadIdx.x % 16;
      const Corner corner(shape, fitting, row);
      places_[i] = {corner.pixel(shape) - first, row < shape.rows ? corner.y : -(1 << 30), corner.x};
    }
  }

  // For `load_matrices`, of the first sixteen channels. Padding is read from a line of zeros, in the same banks.
  DEVICE u32 address(const Shape& shape, const Fitting& fitting, const Step& step, int panel, u32 patch,
                     u32 zeros) const {
    const int down = step.r * shape.dilation_h;
    const int across = step.s * shape.dilation_w;
    const Place& place = places_[panel];
    const int pixel = place.pixel + (fitting.is_whole ? down * shape.source_w : 0) + across;
    const int chunk = threadIdx.x % 32 / 16;
    const u32 offset = PACKED_SOURCE ? 2 * (pixel * shape.source_pitch + step.channel) + 16 * chunk
                                     : swizzled<TILE_K * 2>(pixel, chunk);
    return shape.in_source(place.y + down, place.x + across) ? patch + offset : zeros + offset % 128;
  }

  // The same `depth` channels further on. A packed pixel ends with its channels, so zeros stand in for the rest.
  static DEVICE u32 deeper(u32 address, int depth, int channels_left, u32 zeros) {
    if (!PACKED_SOURCE) return address ^ 2 * depth;
    return depth + static_cast<int>(threadIdx.x % 32 / 16 * 8) < channels_left ? address + 2 * depth : zeros;
  }

 private:
  struct Place {
    int pixel, y, x;
  } places_[own_panels];
};

class Multiplier {
 public:
  DEVICE Multiplier(const Shape& shape, const Fitting& fitting, const Ring& sources, const Ring& weights, u32 zeros,
                    int warp)
      : shape_(shape),
        fitting_(fitting),
        sources_(sources.held_in_registers()),
        weights_(weights.held_in_registers()),
        zeros_(zeros),
        warp_(warp) {}

  DEVICE void multiply(Sums& sums, const Job& job) {
    const Windows windows(shape_, fitting_, job, warp_);
    if (fitting_.is_resident) weight_position_ = {};
    int used_source = -1;
    int used_weights = -1;
    Step step;
    bool goes_on;
    pin(sums);
#pragma unroll 1
    do {
      if (step.starts_source(fitting_)) sources_.full(source_position_.index).wait(source_position_.parity);
      const char* source = sources_.stage(source_position_.index);
      u32 addresses[own_panels];
#pragma unroll
      for (int i = 0; i < own_panels; ++i)
        addresses[i] = windows.address(shape_, fitting_, step, i, shared_address(source), zeros_);
      weights_.full(weight_position_.index).wait(weight_position_.parity);
      const auto& weights = *reinterpret_cast<const Weights*>(weights_.stage(weight_position_.index));

      const int channels_left = shape_.source_channels.value - step.channel;
      multiply_32(sums, source, addresses, weights, channels_left, 0);
      release(sources_, used_source);
      release(weights_, used_weights);
      if (TILE_K == 64 && channels_left > 32) {
        multiply_32(sums, source, addresses, weights, channels_left, 32);
      } else if (HALO && BURST == 32) {
        wait_for_products<0>();  // the next burst takes the same registers
      }

      goes_on = step.advance(shape_);
      used_weights = fitting_.is_resident ? -1 : weight_position_.index;
      weight_position_.advance(weights_.stages);
      if (!goes_on || step.starts_source(fitting_)) {
        if (HALO) release(sources_, source_position_.index);
        if (!HALO) used_source = source_position_.index;
        source_position_.advance(sources_.stages);
      }
    } while (goes_on);
    wait_for_products<0>();
    pin(sums);
    release(sources_, used_source);
    release(weights_, used_weights);
  }

 private:
  // Thirty-two of the depth, in bursts of products. After a step's first, all earlier ones are done. One burst's
  // registers are loaded while the one before it runs.
  DEVICE void multiply_32(Sums& sums, const char* source, const u32 (&addresses)[own_panels], const Weights& weights,
                          int channels_left, int first) const {
#pragma unroll
    for (int depth = first; depth < first + 32; depth += BURST) {
      u32 a[BURST / 16 * own_panels][4];
#pragma unroll
      for (int i = 0; i < (HALO ? BURST / 16 * own_panels : 0); ++i)
        load_matrices(a[i],
                      Windows::deeper(addresses[i % own_panels], depth + i / own_panels * 16, channels_left, zeros_));
      begin_products();
#pragma unroll
      for (int i = 0; i < BURST / 16 * own_panels; ++i) {
        const u64 b = operand_of<weight_order>(weights.strips[0], depth + i / own_panels * 16);
        if constexpr (HALO) {
          WARPGROUP_PRODUCT_OF_REGISTERS(TILE_N, DTYPE, sums[i % own_panels], a[i], b, TRANSPOSED_COLUMNS);
        } else {
          const Pixels& pixels = reinterpret_cast<const Pixels*>(source)[warp_ / 4 * own_panels + i % own_panels];
          WARPGROUP_PRODUCT(TILE_N, DTYPE, sums[i % own_panels],
                            operand_of<Major::depth>(pixels, depth + i / own_panels * 16), b, 0, TRANSPOSED_COLUMNS);
        }
      }
      commit_products();
      if (HALO || first == 0) wait_for_products<1>();
    }
  }

  static DEVICE void release(const Ring& ring, int stage) {
    if (stage >= 0 && is_elected()) ring.empty(stage).arrive();
  }

  const Shape& shape_;
  const Fitting& fitting_;
  Ring sources_, weights_;
  u32 zeros_;
  int warp_;
  RingPosition source_position_, weight_position_;
};

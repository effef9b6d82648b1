// Which tiles a block of the warpgroup schedule does, and the producer thread that copies their operands.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/hopper/ring.cuh"

// A stage holds the columns' operand in panels of 64, then the rows'.
constexpr int panel_bytes = 64 * TILE_K * 2;
constexpr int stage_bytes = (TILE_M + TILE_N) * TILE_K * 2;

// The argument `walk`.
struct Walk {
  int count, stages, is_plain, lower_h, lower_w;
  Divisor tiles_m, tap_steps;
};

struct Maps {
  const TensorMap& source;
  const TensorMap& factor;
};

// Tiles that share their rows are neighbours, so they run together and share them in the cache.
struct Job : TileJob {
  Phase phase;

  static DEVICE Job at(int index, const Shape& shape, const Tiling& tiling, const Walk& walk) {
    const auto [tile, part] = tiling.parts.divide(index);
    const auto [line, tile_n] = tiling.tiles_n.divide(tile);
    const auto [phase_index, tile_m] =
        direction == backward_data ? walk.tiles_m.divide(line) : QuotientRemainder{0, line};
    const Phase phase(shape, phase_index);
    const int steps =
        direction == backward_weights ? ceil_div(shape.depth, TILE_K) : phase.taps() * walk.tap_steps.value;
    const auto [first_step, own_steps] = tiling.share(steps, part);
    return {{part, ((team == twins ? 2 : 1) * tile_m + twin_rank()) * TILE_M, tile_n * TILE_N, first_step, own_steps},
            phase};
  }
};

class Producer {
 public:
  DEVICE Producer(const Shape& shape, const Walk& walk, const Maps& maps, Ring ring)
      : shape_(shape), walk_(walk), maps_(maps), ring_(ring) {}

  DEVICE void load(const Job& job) {
    if constexpr (direction == backward_weights) {
      load_pixels(job);
    } else {
      load_taps(job);
    }
  }

 private:
  DEVICE void load_source(u32 to, Barrier full, int point, const Shape::Window& window, int channel, int down,
                          int across) const {
    if (walk_.is_plain) return load_box(to, maps_.source, full, channel, point);
    load_windows(to, maps_.source, full, channel, window.left + walk_.lower_w, window.top + walk_.lower_h, window.image,
                 across - walk_.lower_w, down - walk_.lower_h);
  }

  // Each step is TILE_K channels of one tap. Twins load half of the weights each, for both.
  DEVICE void load_taps(const Job& job) {
    const Shape::Window window = shape_.window(job.first_row);
    auto [first_tap, step_in_tap] = walk_.tap_steps.divide(job.first_step);
    auto [r, s] = job.phase.tap(shape_, first_tap);
#pragma unroll 1
    for (int step = 0; step < job.steps; ++step) {
      const auto [stage, full] = ring_.claim(position_, stage_bytes);
      const int channel = step_in_tap * TILE_K;
      const int tap = job.phase.down.in_filter(r) * shape_.s.value + job.phase.across.in_filter(s);
      load_source(stage + panels * panel_bytes, full, job.first_row, window, channel, job.phase.down.in_window(r),
                  job.phase.across.in_window(s));
#pragma unroll
      for (int i = 0; i < (team == twins ? panels / 2 : panels); ++i) {
        const int panel = team == twins ? 2 * i + twin_rank() : i;
        const int column = job.first_column + 64 * panel;
        const int2 at = direction == forward ? int2{channel, column} : int2{column, channel};
        if (team == twins) {
          broadcast_box(stage + panel * panel_bytes, maps_.factor, full, 3, at.x, tap, at.y);
        } else {
          load_box(stage + panel * panel_bytes, maps_.factor, full, at.x, tap, at.y);
        }
      }
      if (++step_in_tap < walk_.tap_steps.value) continue;
      step_in_tap = 0;
      if (++s < job.phase.across.count) continue;
      s = 0;
      ++r;
    }
  }

  // Each step is TILE_K pixels. A panel is 64 channels of one tap; those past the last repeat it.
  DEVICE void load_pixels(const Job& job) {
    int3 places[panels];
#pragma unroll
    for (int i = 0; i < panels; ++i) {
      const auto [tap, channel] =
          shape_.source_channels.divide(smaller(job.first_column + 64 * i, shape_.columns - 64));
      const auto [r, s] = shape_.s.divide(tap);
      places[i] = {channel, job.phase.down.in_window(r), job.phase.across.in_window(s)};
    }
#pragma unroll 1
    for (int step = job.first_step; step < job.first_step + job.steps; ++step) {
      const Shape::Window window = shape_.window(step * TILE_K);
      const auto [stage, full] = ring_.claim(position_, stage_bytes);
#pragma unroll
      for (int i = 0; i < panels; ++i)
        load_source(stage + i * panel_bytes, full, step * TILE_K, window, places[i].x, places[i].y, places[i].z);
#pragma unroll
      for (int i = 0; i < TILE_M / 64; ++i)
        load_box(stage + (panels + i) * panel_bytes, maps_.factor, full, job.first_row + 64 * i, 0, step * TILE_K);
    }
  }

  const Shape& shape_;
  const Walk& walk_;
  Maps maps_;
  Ring ring_;
  RingPosition position_;
};

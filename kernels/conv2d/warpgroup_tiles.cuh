// Which tiles a block of the warpgroup schedule does, and the producer thread that copies their operands.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/team.cuh"

constexpr Major column_order = TRANSPOSED_COLUMNS ? Major::side : Major::depth;
constexpr Major row_order = TRANSPOSED_ROWS ? Major::side : Major::depth;

// Each strip is one box of TMA. A step has several taps where filters slide: each then takes the same pixels, moved on
// by a few rows. A line of the grid ends with points that give no result, and are there to be moved onto. Those for
// the padding on the right are left out, since the next line starts with as many zeros.
struct Stage {
  OperandTile<column_order, COLUMN_STRIP, TILE_K> columns[STEP_TAPS][TILE_N / COLUMN_STRIP];
  OperandTile<row_order, ROW_STRIP, TILE_K> rows[ceil_div(TILE_M, ROW_STRIP)];
};
static_assert(sizeof(Stage) == STAGE_BYTES);

// The argument `walk`.
struct Walk {
  int count, stages, is_plain, is_aligned, lower_h, lower_w;
  Divisor tap_steps, walkers;
};

struct Job : TileJob {
  Phase phase;

  // Phases differ in their depth, so a block takes another one in each round.
  static DEVICE int phase_at(int index, const Tiling::Place& place, const Tiling& tiling, const Walk& walk) {
    const int first_of_tile = index - place.plane * tiling.tiles_n.value - place.tile_n;
    const int round = SPLITS ? 0 : walk.walkers.divide(first_of_tile).quotient;
    const int phase = tiling.planes.divide(place.plane + round / 2).remainder;
    return round % 2 == 0 ? phase : tiling.planes.value - 1 - phase;
  }

  static DEVICE Job at(int index, const Shape& shape, const Tiling& tiling, const Walk& walk) {
    const Tiling::Place place = tiling.place<SPLITS, has_phases>(index);
    const auto [part, tile_m, tile_n, plane] = place;
    const Phase phase(shape, has_phases ? phase_at(index, place, tiling, walk) : 0);
    const int steps = direction == backward_weights ? ceil_div(shape.depth, TILE_K)
                                                    : (STEP_TAPS > 1 ? shape.r : phase.taps()) * walk.tap_steps.value;
    const auto [first_step, own_steps] = SPLITS ? tiling.share(steps, part) : Tiling::Steps{0, steps};
    return {{part, ((team == twins ? 2 : 1) * tile_m + twin_rank()) * TILE_M, tile_n * TILE_N, first_step, own_steps},
            phase};
  }
};

struct Producer {
  const Shape& shape;
  const Walk& walk;
  const TensorMap& source;
  const TensorMap& factor;

  DEVICE void load(const Job& job, const Ring& ring, RingPosition& position) const {
    if constexpr (direction == backward_weights) {
      load_pixels(job, ring, position);
    } else {
      load_taps(job, ring, position);
    }
  }

 private:
  DEVICE void load_source(u32 to, Barrier full, int point, const Shape::Window& window, int channel, int down,
                          int across) const {
    if (team == twins && direction == backward_weights) return broadcast_box(to, source, full, 3, channel, 0, point);
    if (walk.is_plain) return load_box(to, source, full, channel, 0, point);
    load_windows(to, source, full, channel, window.left + walk.lower_w, window.top + walk.lower_h, window.image,
                 across - walk.lower_w, down - walk.lower_h);
  }

  // Each step is TILE_K channels of STEP_TAPS taps. Twins load half of the weights each, for both.
  DEVICE void load_taps(const Job& job, const Ring& ring, RingPosition& position) const {
    const Shape::Window window = shape.window(job.first_row);
    if (walk.is_aligned) wait_for_previous_launch();
    auto [first_tap, step_in_tap] = SPLITS ? walk.tap_steps.divide(job.first_step) : QuotientRemainder{};
    auto [r, s] = SPLITS ? job.phase.tap(shape, first_tap * STEP_TAPS) : QuotientRemainder{};
#pragma unroll 1
    for (int step = 0; step < job.steps; ++step) {
      const auto [stage, full] = claim<Stage>(ring, position);
      const int channel = step_in_tap * TILE_K;
      const int tap = job.phase.down.in_filter(r) * shape.s.value + job.phase.across.in_filter(s);
      load_source(stage.rows[0].address(), full, job.first_row, window, channel, job.phase.down.in_window(r),
                  STEP_TAPS > 1 ? walk.lower_w : job.phase.across.in_window(s));
#pragma unroll
      for (int i = 0; i < STEP_TAPS * (team == twins ? panels / 2 : panels); ++i) {
        const int panel = team == twins ? i / STEP_TAPS * 2 + twin_rank() : i / STEP_TAPS;
        const u32 to = stage.columns[i % STEP_TAPS][panel].address();
        const int column = job.first_column + 64 * panel;
        const int2 at = direction == forward ? int2{channel, column} : int2{column, channel};
        if (team == twins) {
          broadcast_box(to, factor, full, 3, at.x, tap + i % STEP_TAPS, at.y);
        } else {
          load_box(to, factor, full, at.x, tap + i % STEP_TAPS, at.y);
        }
      }
      if (++step_in_tap < walk.tap_steps.value) continue;
      step_in_tap = 0;
      if (STEP_TAPS == 1 && ++s < job.phase.across.count) continue;
      s = 0;
      ++r;
    }
  }

  // Each step is TILE_K pixels. A strip of columns is channels of one tap; those past the last repeat it.
  DEVICE void load_pixels(const Job& job, const Ring& ring, RingPosition& position) const {
    constexpr int sharing_blocks = team == twins ? 2 : 1;
    constexpr int own_strips = TILE_N / COLUMN_STRIP / sharing_blocks;
    int3 places[own_strips];
#pragma unroll
    for (int i = 0; i < own_strips; ++i) {
      const int column = smaller(job.first_column + COLUMN_STRIP * (twin_rank() * own_strips + i),
                                 (shape.columns - 1) & -COLUMN_STRIP);
      const auto [tap, channel] = shape.source_channels.divide(column);
      const auto [r, s] = shape.s.divide(tap);
      places[i] = {channel, job.phase.down.in_window(r), job.phase.across.in_window(s)};
    }
#pragma unroll 1
    for (int step = job.first_step; step < job.first_step + job.steps; ++step) {
      const Shape::Window window = shape.window(step * TILE_K);
      const auto [stage, full] = claim<Stage>(ring, position);
#pragma unroll
      for (int i = 0; i < own_strips; ++i)
        load_source(stage.columns[0][twin_rank() * own_strips + i].address(), full, step * TILE_K, window, places[i].x,
                    places[i].y, places[i].z);
#pragma unroll
      for (int i = 0; i < TILE_M / ROW_STRIP; ++i)
        load_box(stage.rows[i].address(), factor, full, job.first_row + ROW_STRIP * i, 0, step * TILE_K);
    }
  }
};

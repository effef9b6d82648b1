// A voxel as one number that sorts by cloud, x, y and z. The host's code includes this too.
#pragma once

namespace foretune::voxel {

using Key = unsigned long long;

constexpr int bias = 1 << 15;
constexpr Key no_key = ~Key{0};
// A map's rows are padded to whole tiles, and each tap's pairs too. A mask covers a group of rows.
constexpr int row_padding = 256;
constexpr int slot_padding = 128;
constexpr int group_rows = 16;

// What the host needs to know of a map: its pairs, and the sum of the taps that each 64 sorted rows have.
struct MapCounts {
  int pairs, tile_taps;
};

struct Place {
  int cloud, x, y, z;

  constexpr Key key() const { return Key(cloud) << 48 | Key(x + bias) << 32 | Key(y + bias) << 16 | Key(z + bias); }
  static constexpr Place of(Key key) {
    return {int(key >> 48), int(key >> 32 & 0xFFFF) - bias, int(key >> 16 & 0xFFFF) - bias, int(key & 0xFFFF) - bias};
  }
};

struct Window {
  int filter, stride;

  constexpr int taps() const { return filter * filter * filter; }
  constexpr int pad() const { return (filter - 1) / 2; }
  // The most outputs along one axis that read one input.
  constexpr int reach() const { return (filter + stride - 1) / stride; }

  constexpr Key input_of(Key output, int tap) const {
    const Place at = Place::of(output);
    return Place{at.cloud, at.x * stride - pad() + tap / filter / filter, at.y * stride - pad() + tap / filter % filter,
                 at.z * stride - pad() + tap % filter}
        .key();
  }

  // One of the reach^3 outputs that may read an input; `no_key` if it does not.
  constexpr Key output_of(Key input, int which) const {
    const Place at = Place::of(input);
    bool reads = true;
    const auto along = [&](int coordinate, int step) {
      const int output = (coordinate + pad() + stride * bias) / stride - bias - step;
      reads = reads && coordinate + pad() - output * stride < filter;
      return output;
    };
    const Place output{at.cloud, along(at.x, which / reach() / reach()), along(at.y, which / reach() % reach()),
                       along(at.z, which % reach())};
    return reads ? output.key() : no_key;
  }
};

}  // namespace foretune::voxel

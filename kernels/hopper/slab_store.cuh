// Stores a warp's sixteen rows of a warpgroup's product through TMA, so that the warp goes on while they drain.
#pragma once

#include "kernels/device/bulk_copy.cuh"
#include "kernels/device/warpgroup.cuh"

using Slab = Tile<16, 64>;

// Each warp has its own slabs of shared memory, so none waits for another. It must call `wait_until_stores_have_read`
// before it exits.
class SlabRing {
 public:
  DEVICE SlabRing(const Slab* slabs, int count) : slabs_(slabs), count_(count) {}

  DEVICE const Slab* take(int wanted) {
    if (next_ + wanted > count_) {
      wait_until_stores_have_read();
      __syncwarp();
      next_ = 0;
    }
    next_ += wanted;
    return slabs_ + next_ - wanted;
  }

 private:
  const Slab* slabs_;
  int count_;
  int next_ = 0;
};

// Rounds a lane's sums for `Width` columns, and writes each eight of a row to `address_of(row, column)`.
template <typename Element, int Width, typename AddressOf>
DEVICE void write_slab(const float (&values)[Width / 2], AddressOf address_of) {
#pragma unroll
  for (int i = 0; i < Width / 16; ++i) {
    const float* eight = values + 8 * i;
    store_matrices(address_of(threadIdx.x % 16, 16 * i + threadIdx.x % 32 / 16 * 8),
                   {pack<Element>(eight[0], eight[1]), pack<Element>(eight[2], eight[3]),
                    pack<Element>(eight[4], eight[5]), pack<Element>(eight[6], eight[7])});
  }
}

// Rows leave in slabs of 64 columns. A last, narrower slab has a tensor map of its own, with no swizzle.
template <typename Element>
struct SlabStore {
  SlabRing ring;
  const TensorMap& whole;
  const TensorMap& narrow;

  // For the `Width` columns at (x, y, z) of the map.
  template <int Width>
  DEVICE void store(const float (&values)[Width / 2], int x, int y, int z) {
    const Slab& slab = *ring.take(1);
    write_slab<Element, Width>(values, [&](int row, int column) {
      return Width == 64 ? slab.address(row, column) : slab.address() + 2 * (row * Width + column);
    });
    fence_async_proxy();
    __syncwarp();
    if (is_elected()) store_box(Width == 64 ? whole : narrow, slab.address(), x, y, z);
  }
};

// Where a tile of `Columns` holds whole rows of the result, sixteen of them leave as one plain copy. That writes whole
// sectors, whatever a row's length. It is `Ragged` unless it is a multiple of eight.
template <typename Element, int Columns, bool Ragged>
struct PackedStore {
  SlabRing ring;
  Element* result;
  int rows, columns;
  // Sixteen bytes of shared memory that take the columns past the last.
  u32 sink;
  u32 address = 0;

  // Call it for the tile's columns in order.
  template <int Width>
  DEVICE void store(const float (&values)[Width / 2], int first_column, int, int first_row) {
    if (first_column == 0) address = ring.take(ceil_div(Columns, 64))->address();
    const auto address_of = [&](int row, int column) {
      return first_column + column < columns ? address + 2 * (row * columns + first_column + column) : sink;
    };
    if constexpr (Ragged) {
#pragma unroll
      for (int i = 0; i < Width / 2; ++i)
        number_at(address_of(i / 2 % 2 * 8 + threadIdx.x % 32 / 4, i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2)) =
            from_float<Element>(values[i]);
    } else {
      write_slab<Element, Width>(values, address_of);
    }
    if (first_column + Width < Columns) return;
    fence_async_proxy();
    __syncwarp();
    const int count = columns * smaller(rows - first_row, 16);
    if (Ragged && count % 8 != 0) {
      for (int i = threadIdx.x % 32; i < count; i += 32) result[first_row * columns + i] = number_at(address + 2 * i);
    } else if (count > 0 && is_elected()) {
      store_bytes(result + first_row * columns, address, 2 * count);
    }
  }

  static DEVICE Element& number_at(u32 place) { return *static_cast<Element*>(__cvta_shared_to_generic(place)); }
};

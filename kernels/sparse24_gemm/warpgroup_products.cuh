// A consumer's products with plates, on Hopper's sparse tensor cores.
#pragma once

#include "kernels/hopper/consumer.cuh"
#include "kernels/sparse24_gemm/plates.cuh"

// A stage has `Count` plates for each panel, and a product takes half of one.
//
// Products read their metadata from registers as they run, so it cannot be loaded until they have ended. A stage is
// therefore two groups with registers of their own, and each group's are loaded while the other runs.
template <int Count>
class PlateProducts {
 public:
  // Issues and commits a stage. `input_of(plate, depth)` gives the operand that goes with 32 of a plate's depth.
  template <typename InputOf>
  DEVICE void multiply(Consumer& consumer, const Plate (&all)[panels][Count], InputOf input_of) {
    const Plate* own = all[consumer.first_own_column() / 64];
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      if (group == 1) wait_for_products<1>();
      const int first_plate = group * Count / 2;
#pragma unroll
      for (int i = 0; i < own_panels * group_plates; ++i)
        reload(metadata_[group][i % own_panels][i / own_panels],
               own[i % own_panels * Count + first_plate + i / own_panels]);
      begin_products();
#pragma unroll
      for (int i = 0; i < own_panels * Count; ++i) {
        const int panel = i % own_panels;
        const int half = group * Count + i / own_panels;
        const u64 a = plain_operand_at(shared_address(own), 512) +
                      ((panel * Count + half / 2) * sizeof(Plate) + half % 2 * 256) / 16;
        const u64 b = input_of(half / 2, half % 2 * 32);
        const u32 metadata = metadata_[group][panel][half / 2 - first_plate];
        if (half % 2 == 0) {
          SPARSE_WARPGROUP_PRODUCT(TILE_M, DTYPE, consumer.sums[panel], a, b, metadata, 0, ON_THE_LEFT);
        } else {
          SPARSE_WARPGROUP_PRODUCT(TILE_M, DTYPE, consumer.sums[panel], a, b, metadata, 1, ON_THE_LEFT);
        }
      }
      commit_products();
    }
  }

 private:
  static constexpr int group_plates = (Count + 1) / 2;

  // The condition always holds. The compiler cannot tell, so it keeps the old word, and its register, until now.
  static DEVICE void reload(u32& word, const Plate& plate) {
    asm volatile("{ .reg .pred loads; setp.ne.u32 loads, %2, 0; @loads ld.shared.u32 %0, [%1]; }"
                 : "+r"(word)
                 : "r"(shared_address(plate.metadata + threadIdx.x % 128)), "r"(gridDim.x - 0x7FFFFFFF));
  }

  u32 metadata_[2][own_panels][group_plates] = {};
};

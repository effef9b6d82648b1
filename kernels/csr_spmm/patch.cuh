// A patch is 64 by 64 of a sparse matrix: a bit for each place, and the numbers whose bits are set.
//
// A warp expands sixteen rows of it into the tensor cores' left operand, in eight turns. In each a lane fills two
// registers, which are four places. Eight lanes share a mask, in which lane l's place j is bit 8j + l. Their numbers
// lie together, lane by lane, and a warp's are then so close that its loads seldom conflict.
#pragma once

#include "kernels/device/vectors.cuh"

struct Patch {
  // For each warp's eight lanes. A start is the byte of the patch at which a turn's numbers begin.
  struct Eight {
    Vector<u32, 8> masks;
    Vector<u16, 8> starts;
  } eights[16];
  // Only those that there are get stored and copied.
  u16 numbers[64 * 64];
};

// What a thread of a warpgroup keeps from patch to patch.
//
// The operands' column c gets the patch's column c ^ (c >> 3 & Shuffle), to match a dense tile whose rows lie so.
template <int Shuffle>
class Expander {
 public:
  DEVICE Expander() : eight_(threadIdx.x % 128 / 8), lanes_{Lane(threadIdx.x % 8), Lane(threadIdx.x % 8 ^ 1)} {
    // The compiler would otherwise work these out again for each patch.
    asm volatile("" : "+r"(eight_));
    for (int i = 0; i <= Shuffle / 2; ++i) asm volatile("" : "+r"(lanes_[i].index), "+r"(lanes_[i].before_middle));
  }

  // Gives the operands of four products, sixteen deep.
  DEVICE void expand(u32 (&operands)[4][4], const Patch& patch) const {
    const Vector<u32, 8> masks = load_vector<8>(patch.eights[eight_].masks.at);
    const Vector<u32, 4> starts = load_vector<4>(reinterpret_cast<const u32*>(patch.eights[eight_].starts.at));
#pragma unroll
    for (int turn = 0; turn < 8; ++turn) {
      const Lane& lane = lanes_[(turn & Shuffle) / 2];
      const bool swaps = (turn & Shuffle) % 2 != 0;
      const u32 start = __dp2a_lo(starts.at[turn / 2], turn % 2 == 0 ? 1U : 0x100U, shared_address(&patch));
      // The first pair's numbers end here and the second's begin, so one address serves all four loads.
      const u32 middle = start + 2 * __popc(masks.at[turn] & lane.before_middle);
      const int bits = masks.at[turn] >> lane.index & 0x01010101;
      u32* pairs = operands[turn / 2] + turn % 2 * 2;
      pairs[0] =
          select(number_at<-2>(middle), number_at<-4>(middle), __dp2a_lo(slopes(0x2210, 0x1066, swaps), bits, zeros));
      pairs[1] =
          select(number_at<0>(middle), number_at<2>(middle), __dp2a_hi(slopes(0x6610, 0x1022, swaps), bits, zeros));
    }
  }

 private:
  struct Lane {
    DEVICE explicit Lane(u32 lane) : index(lane), before_middle(0x01010101U * ((1 << lane) - 1) | 0x0101U << lane) {}
    u32 index, before_middle;
  };

  // A selector's byte is 0x10 for the nearer number, 0x54 for the further, and 0x22 or 0x66 for zero. With two names
  // for zero, a selector is linear in its pair's bits. This gives the slopes from the selectors for one bit alone.
  static constexpr int zeros = 0x2222;
  static DEVICE constexpr int slopes(int first, int second, bool swaps) {
    const auto slope = [&](int selector) {
      return (swaps ? selector % 0x100 * 0x100 + selector / 0x100 : selector) - zeros;
    };
    return slope(second) * 0x10000 + u16(slope(first));
  }

  static DEVICE u32 select(u32 nearer, u32 further, int selector) {
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(nearer) : "r"(further), "r"(selector));
    return nearer;
  }

  template <int Offset>
  static DEVICE u32 number_at(u32 address) {
    u32 number;
    asm volatile("ld.shared.u16 %0, [%1 + %2];" : "=r"(number) : "r"(address), "n"(Offset));
    return number;
  }

  u32 eight_;
  Lane lanes_[2];
};

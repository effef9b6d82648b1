#include "kernels/sparse_dnn/encode.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/launch/elements.hpp"
#include "kernels/sparse_dnn/format.cuh"
#include "kernels/sparse_dnn/similarity.hpp"
#include "predictor/base/bytes.hpp"

namespace foretune {
namespace {

constexpr int tile_inputs = 16;
constexpr int tile_size = tile_inputs * dnn::group_size;

// Eleven significant bits and no more, and nothing below fp16's least step.
float high_half(float scaled) {
  return std::abs(scaled) < 0x1p-14F
             ? std::round(scaled * 0x1p24F) * 0x1p-24F
             : std::bit_cast<float>((std::bit_cast<std::uint32_t>(scaled) + 0x1000) & 0xFFFFE000);
}

using Weight = std::pair<std::int32_t, float>;

class Encoder {
 public:
  Encoder(const SparseMatrix& layer, std::int64_t threshold)
      : layer_(layer), threshold_(threshold), scale_(layer.values), use_(layer), ranks_(layer.cols) {}

  void add_group(std::int64_t first_row) {
    const std::vector<std::int32_t> tiled = choose_tiled(first_row);
    std::vector<float> dense((tiled.size() + tile_inputs - 1) / tile_inputs * tile_size);
    const std::size_t first_pair = pairs_.size();
    for (int output = 0; output < dnn::group_size; ++output) {
      std::array<std::vector<Weight>, 4> by_bank;
      for (std::int32_t i = layer_.offsets[first_row + output]; i < layer_.offsets[first_row + output + 1]; ++i) {
        const std::int32_t input = layer_.columns[i];
        const float weight = layer_.values[i] * scale_.factor;
        if (const std::int32_t rank = ranks_[input]; rank >= 0) {
          // Lane t has a tile's inputs t, t + 4, t + 8 and t + 12, so that four lanes read neighbours together.
          const int lane = output % 8 * 4 + rank % 4;
          const int own = rank % tile_inputs / 4;
          dense[rank / tile_inputs * tile_size + 8 * lane + own / 2 * 4 + output / 8 * 2 + own % 2] = weight;
        } else {
          by_bank[input % 4].push_back({input, weight});
        }
      }
      fill_slots(first_pair, output, by_bank);
    }
    const int first_tile = tile_count_;
    for (std::size_t first = 0; first < tiled.size(); first += tile_inputs)
      add_tile(std::span(tiled).subspan(first), std::span(dense).subspan(first * dnn::group_size, tile_size));
    groups_.push_back({first_tile, tile_count_, static_cast<int>(first_pair / 8), static_cast<int>(pairs_.size() / 8)});
  }

  std::string finish() const {
    const std::size_t tiles_offset = sizeof(dnn::Layer) + bytes_of(groups_).size();
    const std::size_t slots_offset = tiles_offset + tiles_.bytes().size();
    const std::size_t bytes = slots_offset + bytes_of(pairs_).size();
    if (bytes >= std::size_t{1} << 31) throw InputError("a prepared layer would take more than 2 GiB");
    ByteWriter out;
    out.fixed(dnn::Layer{static_cast<int>(layer_.cols), static_cast<int>(groups_.size()),
                         dnn::tile_input_bytes + (scale_.is_exact ? 1 : 2) * dnn::half_bytes,
                         static_cast<int>(tiles_offset), static_cast<int>(slots_offset), static_cast<int>(bytes),
                         1 / scale_.factor, 0});
    for (const std::string_view part : {bytes_of(groups_), std::string_view(tiles_.bytes()), bytes_of(pairs_)})
      out.raw(part);
    return out.bytes();
  }

 private:
  // The next most used inputs fill up the last tile. Sets the ranks of all that the group uses.
  std::vector<std::int32_t> choose_tiled(std::int64_t first_row) {
    use_.clear();
    for (std::int64_t row = first_row; row < first_row + dnn::group_size; ++row) use_.add_row(row);
    std::vector<std::int32_t> tiled = use_.used();
    std::size_t count = 0;
    for (const std::int32_t input : tiled) {
      ranks_[input] = -1;
      if (use_.count(input) >= threshold_) ++count;
    }
    count = std::min((count + tile_inputs - 1) / tile_inputs * tile_inputs, tiled.size());
    std::nth_element(
        tiled.begin(), tiled.begin() + static_cast<std::ptrdiff_t>(count), tiled.end(),
        [&](std::int32_t a, std::int32_t b) { return std::pair(use_.count(b), a) < std::pair(use_.count(a), b); });
    tiled.resize(count);
    std::sort(tiled.begin(), tiled.end());
    for (std::size_t rank = 0; rank < count; ++rank) ranks_[tiled[rank]] = static_cast<std::int32_t>(rank);
    return tiled;
  }

  // Each of four neighbouring outputs starts at another quarter of shared memory's banks and goes round them.
  void fill_slots(std::size_t first_pair, int output, std::array<std::vector<Weight>, 4>& by_bank) {
    for (std::size_t slot = 0;; ++slot) {
      auto* bank = &by_bank[(slot + output % 2 * 2 + output / 2 % 2) % 4];
      if (bank->empty()) bank = &*std::ranges::max_element(by_bank, {}, &std::vector<Weight>::size);
      if (bank->empty()) return;
      pairs_.resize(std::max(pairs_.size(), first_pair + 8 * slot + 8));
      dnn::SlotPair& pair = pairs_[first_pair + 8 * slot + output % 8];
      (output < 8 ? std::tie(pair.upper_input, pair.upper_weight) : std::tie(pair.lower_input, pair.lower_weight)) =
          bank->back();
      bank->pop_back();
    }
  }

  void add_tile(std::span<const std::int32_t> inputs, std::span<const float> weights) {
    for (std::size_t i = 0; i < tile_inputs; ++i) tiles_.fixed(inputs[std::min(i % 4 * 4 + i / 4, inputs.size() - 1)]);
    std::array<float, tile_size> part{};
    std::array<std::uint16_t, tile_size> halves{};
    for (int half = 0; half < (scale_.is_exact ? 1 : 2); ++half) {
      for (int i = 0; i < tile_size; ++i) part[i] = half == 0 ? high_half(weights[i]) : weights[i] - part[i];
      store_elements(ElementType::fp16, part, halves.data());
      tiles_.fixed(halves);
    }
    ++tile_count_;
  }

  const SparseMatrix& layer_;
  std::int64_t threshold_;
  WeightScale scale_;
  ColumnUse use_;
  /// Among the current group's tiled inputs, or -1.
  std::vector<std::int32_t> ranks_;
  std::vector<dnn::Group> groups_;
  ByteWriter tiles_;
  int tile_count_ = 0;
  std::vector<dnn::SlotPair> pairs_;
};

}  // namespace

float scale_towards(float largest, float limit) {
  if (largest == 0) return 1;
  return std::ldexp(1.0F, std::clamp(std::ilogb(double{limit} / largest), -120, 120));
}

WeightScale::WeightScale(std::span<const float> weights) {
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  factor = scale_towards(largest, 16'384);
  for (const float weight : weights) is_exact = is_exact && high_half(weight * factor) == weight * factor;
}

std::string encode_layer(const SparseMatrix& arranged, std::int64_t threshold) {
  Encoder encoder(arranged, threshold);
  for (std::int64_t row = 0; row < arranged.rows; row += dnn::group_size) encoder.add_group(row);
  return encoder.finish();
}

}  // namespace foretune

// The layout of patch.cuh.
#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/csr_spmm/layout.hpp"
#include "kernels/launch/elements.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

constexpr std::int64_t side = 64;
constexpr std::size_t unit_bytes = 16;

struct Patch {
  struct Eight {
    std::array<std::uint32_t, 8> masks;
    std::array<std::uint16_t, 8> starts;
  };
  std::array<Eight, 16> eights;
  // With room for the zero that is written ahead.
  std::array<std::uint16_t, side * side + 1> numbers;
};

struct Band {
  std::vector<std::uint32_t> patch_units;
  std::vector<std::byte> bytes;
};

// Sixty-four rows, with their zeros, as bits.
std::vector<std::uint16_t> expanded_rows(const SparseMatrix& matrix, ElementType type, std::int64_t first_row,
                                         std::int64_t pitch) {
  std::vector<std::uint16_t> rows(side * pitch);
  std::vector<float> totals(pitch);
  std::vector<float> values;
  std::vector<std::uint16_t> rounded;
  for (std::int64_t row = first_row; row < std::min(first_row + side, matrix.rows); ++row) {
    const auto columns =
        std::span(matrix.columns).subspan(matrix.offsets[row], matrix.offsets[row + 1] - matrix.offsets[row]);
    values.resize(columns.size());
    rounded.resize(columns.size());
    // A column may be listed more than once.
    for (std::size_t i = 0; i < columns.size(); ++i) totals[columns[i]] += matrix.values[matrix.offsets[row] + i];
    for (std::size_t i = 0; i < columns.size(); ++i) values[i] = totals[columns[i]];
    store_elements(type, values, rounded.data());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      rows[(row - first_row) * pitch + columns[i]] = rounded[i];
      totals[columns[i]] = 0;
    }
  }
  return rows;
}

void append_patch(const std::uint16_t* corner, std::int64_t pitch, Band& band) {
  Patch patch;
  std::size_t count = 0;
  for (int i = 0; i < 4 * 8 * 4; ++i) {
    const int warp = i / 32;
    const int turn = i / 4 % 8;
    const int eight = i % 4;
    std::uint32_t mask = 0;
    patch.eights[4 * warp + eight].starts[turn] = static_cast<std::uint16_t>(offsetof(Patch, numbers) + 2 * count);
    const std::uint16_t* first = corner + (16 * warp + 2 * eight) * pitch + std::int64_t{8} * turn;
    for (int lane = 0; lane < 8; ++lane) {
      for (int place = 0; place < 4; ++place) {
        const std::uint16_t number = first[(lane / 4 + place / 2 * 8) * pitch + lane % 4 * 2 + place % 2];
        patch.numbers[count] = number;
        count += number != 0 ? 1 : 0;
        mask |= (number != 0 ? 1U : 0U) << (8 * place + lane);
      }
    }
    patch.eights[4 * warp + eight].masks[turn] = mask;
  }
  const std::size_t bytes = offsetof(Patch, numbers) + 2 * count;
  const std::size_t units = (bytes + unit_bytes - 1) / unit_bytes;
  band.patch_units.push_back(static_cast<std::uint32_t>(units));
  band.bytes.resize(band.bytes.size() + units * unit_bytes);
  std::memcpy(&band.bytes[band.bytes.size() - units * unit_bytes], &patch, bytes);
}

}  // namespace

void lay_out_patches(const SparseMatrix& matrix, Hook& hook) {
  const ElementType type = element_type_named(hook.word("dtype"));
  const std::int64_t pitch = side * hook.integer("band_patches");
  std::vector<Band> bands(hook.integer("bands"));
  in_parallel(bands.size(), [&](std::size_t i) {
    const std::vector<std::uint16_t> rows = expanded_rows(matrix, type, side * static_cast<std::int64_t>(i), pitch);
    for (std::int64_t column = 0; column < pitch; column += side) append_patch(&rows[column], pitch, bands[i]);
  });
  std::uint32_t* offset = hook.buffer<std::uint32_t>("patch_offsets").data();
  std::byte* to = hook.bytes("patches").data();
  for (const Band& band : bands) {
    to = std::ranges::copy(band.bytes, to).out;
    for (const std::uint32_t units : band.patch_units) {
      offset[1] = offset[0] + units;
      ++offset;
    }
  }
}

}  // namespace foretune

#include "kernels/block_sparse/layout.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "foretune/error.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// As in tensor.cu.
struct BandEntry {
  std::int32_t column;
  std::uint32_t mask;
  std::int32_t first_cell, end_cell;
};

struct Cell {
  std::int32_t column;
  std::int32_t row_in_band;
  const std::byte* corner;
};

void check_blocks(const BlockMatrix& matrix) {
  const std::int64_t block = matrix.block;
  if (block != 8 && block != 16 && block != 32 && block != 64)
    throw InputError(concat("the block is ", block, "; it must be 8, 16, 32 or 64"));
  const std::int64_t block_cols = (matrix.cols + block - 1) / block;
  check_pattern((matrix.rows + block - 1) / block, block_cols, matrix.offsets, matrix.columns);
  if (std::ssize(matrix.values) != std::ssize(matrix.columns) * block * block)
    throw InputError(concat(matrix.columns.size(), " blocks need ", matrix.columns.size() * block * block,
                            " values, not ", matrix.values.size()));
  std::vector<std::size_t> last_seen(block_cols);
  for (std::size_t row = 1; row < matrix.offsets.size(); ++row) {
    for (std::int32_t i = matrix.offsets[row - 1]; i < matrix.offsets[row]; ++i) {
      if (std::exchange(last_seen[matrix.columns[i]], row) == row)
        throw InputError(concat("row ", row - 1, " has the block column ", matrix.columns[i], " twice"));
    }
  }
}

// Sorted by column, then by row.
std::vector<Cell> cells_of_band(const TypedBlocks& matrix, std::int64_t cell, std::int64_t first_row,
                                std::int64_t rows) {
  const std::int64_t per_side = matrix.block / cell;
  std::vector<Cell> cells;
  for (std::int64_t row = first_row; row < std::min(first_row + rows, (std::ssize(matrix.offsets) - 1) * per_side);
       ++row) {
    for (std::int64_t b = matrix.offsets[row / per_side]; b < matrix.offsets[row / per_side + 1]; ++b) {
      for (std::int64_t half = 0; half < per_side; ++half) {
        const std::int64_t element = (b * matrix.block + row % per_side * cell) * matrix.block + half * cell;
        cells.push_back({static_cast<std::int32_t>(matrix.columns[b] * per_side + half),
                         static_cast<std::int32_t>(row - first_row),
                         matrix.values.data() + element * matrix.element_bytes});
      }
    }
  }
  std::stable_sort(cells.begin(), cells.end(), [](const Cell& a, const Cell& b) { return a.column < b.column; });
  return cells;
}

void lay_out_bands(const TypedBlocks& matrix, Hook& hook) {
  const std::int64_t cell = hook.integer("cell");
  const std::int64_t band_rows = hook.integer("TILE_N") / cell;
  const std::int64_t step_entries = hook.integer("step_entries");
  const std::int64_t band_entries = hook.integer("max_steps") * step_entries;
  const std::size_t chunks = cell * matrix.element_bytes / 16;
  const auto all_entries = hook.buffer<BandEntry>("places");
  std::byte* to = hook.bytes("weights").data();
  std::int32_t written = 0;
  for (std::int64_t band = 0; band * band_entries < std::ssize(all_entries); ++band) {
    const auto entries = all_entries.subspan(band * band_entries, band_entries);
    std::int64_t last = -1;
    for (const Cell& each : cells_of_band(matrix, cell, band * band_rows, band_rows)) {
      if (last < 0 || entries[last].column != each.column) entries[++last] = {each.column, 0, written, 0};
      entries[last].mask |= 1U << each.row_in_band;
      ++written;
      for (BandEntry& entry : entries.subspan(last - last % step_entries, step_entries)) entry.end_cell = written;
      for (std::size_t i = 0; i < cell * chunks; ++i, to += 16)
        std::memcpy(
            to,
            each.corner + (i / (8 * chunks) * 8 + i % 8) * matrix.block * matrix.element_bytes + i / 8 % chunks * 16,
            16);
    }
  }
}

void lay_out_strips(const TypedBlocks& matrix, Hook& hook) {
  const std::int64_t strip = hook.integer("STRIP");
  const std::int64_t band_size = hook.integer("TILE_N");
  const std::int64_t band_words = hook.integer("band_words");
  const std::int64_t band_bytes = hook.integer("band_pitch") * band_size * 128;
  const bool skips = hook.integer("SKIPS") != 0;
  const std::int64_t inputs = hook.integer("k");
  const std::int64_t cell = std::min(matrix.block, strip);
  const auto steps = hook.buffer<std::int32_t>("row_offsets");
  const auto masks = hook.buffer<std::uint32_t>("places");
  std::byte* const weights = hook.bytes("weights").data();
  for (std::int64_t band = 0; band < std::ssize(steps); ++band) {
    std::int64_t strips = 0;
    for (const Cell& each : cells_of_band(matrix, cell, band * band_size / cell, band_size / cell)) {
      const std::int64_t column = each.column * cell;
      if (column >= inputs) continue;
      std::uint32_t& word = masks[band * band_words + column / strip / 32];
      const std::uint32_t bit = 1U << column / strip % 32;
      if ((std::exchange(word, word | bit) & bit) == 0) strips = skips ? strips + 1 : column / strip + 1;
      for (std::int64_t i = 0; i < cell * cell; i += 8) {
        const std::int64_t row = each.row_in_band * cell + i / cell;
        const std::int64_t depth = (strips - 1) * strip + column % strip + i % cell;
        std::memcpy(weights + band * band_bytes + depth / 64 * band_size * 128 + row / 8 * 1024 + depth % 64 * 16 +
                        row % 8 * 16,
                    each.corner + (i / cell * matrix.block + i % cell) * 2, 16);
      }
    }
    steps[band] = static_cast<std::int32_t>((strips * strip + 63) / 64);
  }
}

}  // namespace

BlockMatrix BlockMatrix::transposed() const {
  check_blocks(*this);
  BlockMatrix result{cols, rows, block, std::vector<std::int32_t>((cols + block - 1) / block + 1), columns, values};
  for (const std::int32_t column : columns) ++result.offsets[column + 1];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  std::vector<std::int32_t> next = result.offsets;
  for (std::int32_t row = 0; row + 1 < std::ssize(offsets); ++row) {
    for (std::int64_t from = offsets[row]; from < offsets[row + 1]; ++from) {
      const std::int64_t to = next[columns[from]]++;
      result.columns[to] = row;
      for (std::int64_t i = 0; i < block * block; ++i)
        result.values[to * block * block + i] = values[(from * block + i % block) * block + i / block];
    }
  }
  return result;
}

TypedBlocks::TypedBlocks(const BlockMatrix& matrix, ElementType type)
    : block(matrix.block),
      element_bytes(size_of(type)),
      offsets(matrix.offsets),
      columns(matrix.columns),
      values(matrix.values.size() * element_bytes) {
  check_blocks(matrix);
  store_elements(type, matrix.values, values.data());
  for (std::int64_t b = 0; b < std::ssize(columns); ++b) {
    const std::int64_t inside = std::min(matrix.cols - columns[b] * block, block);
    for (std::int64_t row = 0; inside < block && row < block; ++row)
      std::memset(values.data() + ((b * block + row) * block + inside) * element_bytes, 0,
                  (block - inside) * element_bytes);
  }
}

void lay_out_blocks(const TypedBlocks& matrix, Hook& hook) {
  if (hook.integer("on_tensor") != 0) return lay_out_bands(matrix, hook);
  if (hook.integer("is_warpgroup") != 0) return lay_out_strips(matrix, hook);
  std::ranges::copy(matrix.offsets, hook.buffer<std::int32_t>("row_offsets").begin());
  std::ranges::copy(matrix.columns, hook.buffer<std::int32_t>("places").begin());
  std::ranges::copy(matrix.values, hook.bytes("weights").begin());
}

}  // namespace foretune

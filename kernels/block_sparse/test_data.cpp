// Weights like those of block-pruned linear layers.
#include <algorithm>
#include <cmath>

#include "foretune/hook.hpp"
#include "kernels/block_sparse/layout.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/sampling.hpp"
#include "kernels/sparse/pattern.hpp"

namespace foretune {
namespace {

TypedBlocks blocks_for(const Hook& hook) {
  Random random(hook.seed());
  const double mean = hook.real("row_mean");
  const bool is_given = hook.integer("row_max") > 0;
  const double deviation = (static_cast<double>(hook.integer("longest")) - mean) / 3;
  BlockMatrix matrix{hook.integer("n"), hook.integer("k"), hook.integer("block")};
  matrix.offsets =
      random_offsets({hook.integer("block_rows"), hook.integer("blocks"),
                      is_given ? deviation : std::sqrt(mean * hook.real("sparsity")), hook.integer("longest")},
                     is_given, random);
  matrix.columns = random_columns(matrix.offsets, hook.integer("block_cols"), 1, random);
  matrix.values = random_values(matrix.columns.size() * matrix.block * matrix.block,
                                1 / std::sqrt(mean * static_cast<double>(matrix.block) + 1), random);
  return {matrix, element_type_named(hook.word("dtype"))};
}

}  // namespace

void block_sparse_layers(Hook& hook) {
  constexpr double max_weights = 1e7;
  constexpr double max_products = 2e10;
  Random random(hook.seed());
  const std::int64_t block = random.pick({8, 16, 32, 64});
  const double density = std::round(100 * random.log_uniform(0.03, 0.6)) / 100;
  const std::int64_t k = draw_round_size(random, random.chance(0.25) ? 96 : 512, 12'000, 3, 0.04);
  const std::int64_t n =
      draw_round_size(random, 384, std::min(max_weights / density / static_cast<double>(k), 12'000.0), 3, 0.04);
  const double weights = density * static_cast<double>(k * n);
  const bool is_half = random.chance(0.75);
  const std::int64_t block_cols = (k + block - 1) / block;
  const double longest = static_cast<double>(block_cols) * density * random.log_uniform(1.1, 4) + 1;
  set_integers(hook, {{"m", draw_round_size(random, 1, std::min(max_products / weights, 8192.0), 2, 0.15)},
                      {"k", k},
                      {"n", n},
                      {"block", block},
                      {"row_max", random.chance(0.3) ? std::min<std::int64_t>(std::llround(longest), block_cols) : 0},
                      {"alignment", draw_alignment(random, is_half ? 2 : 4)}});
  hook.set_real("sparsity", std::round(100 - 100 * density) / 100);
  hook.set_word("dtype", is_half ? draw_half_type(random) : "fp32");
}

void block_sparse_prepare(Hook& hook) { lay_out_blocks(made_once<TypedBlocks>(hook, blocks_for), hook); }

}  // namespace foretune

// Batches like those of word lattices, bags of n-grams and recommendation features.
#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"
#include "kernels/sparse/pattern.hpp"

namespace foretune {

void few_hot_batches(Hook& hook) {
  constexpr double max_elements = 3e8;
  Random random(hook.seed());
  const bool is_half = random.chance(0.5);
  const std::int64_t width = draw_round_size(random, random.chance(0.1) ? 2 : 32, 8192);
  const double most_rows = max_elements / static_cast<double>(width);
  const double hot =
      random.chance(0.7) ? static_cast<double>(draw_round_size(random, 1, 256, 2, 0.3)) : random.log_uniform(0.7, 200);
  const std::int64_t rows =
      draw_round_size(random, 1, std::clamp(std::min(most_rows, 3e6) / (hot + 1), 1.0, 80'000.0), 2, 0.2);
  set_integers(hook, {{"rows", rows},
                      {"entries", std::llround(static_cast<double>(rows) * hot)},
                      {"table_rows", draw_size(random, 2000, std::min(most_rows, 4e6))},
                      {"width", width},
                      {"weighted", random.chance(0.85)},
                      {"alignment", draw_alignment(random, is_half ? 2 : 4)}});
  hook.set_word("dtype", is_half ? draw_half_type(random) : "fp32");
  hook.set_real("zipf", random.pick({0.0, 1.0, 1.0, 1.0}));
}

void few_hot_prepare(Hook& hook) {
  Random random(hook.seed());
  const std::int64_t rows = hook.integer("rows");
  const std::int64_t entries = hook.integer("entries");
  const double deviation = hook.real("spread") * static_cast<double>(entries) / static_cast<double>(rows);
  const auto offsets = hook.buffer<std::int32_t>("offsets");
  std::ranges::copy(random_offsets({rows, entries, deviation, entries}, false, random), offsets.begin());
  // With uneven rows, one in sixteen is empty: it gives its entries to the next.
  for (std::int64_t row = 1; deviation > 0 && row < rows; ++row) {
    if (random.chance(1.0 / 16)) offsets[row] = offsets[row - 1];
  }

  // The inverse of a continuous power law's distribution gives the rank, and a multiplication scatters the ranks.
  const std::int64_t table_rows = hook.integer("table_rows");
  const double power = std::abs(1 - hook.real("zipf")) < 1e-6 ? 1e-6 : 1 - hook.real("zipf");
  const double span = std::pow(static_cast<double>(table_rows) + 1, power) - 1;
  for (std::int32_t& index : hook.buffer<std::int32_t>("indices")) {
    const auto rank = static_cast<std::int64_t>(std::pow(1 + span * random.uniform(), 1 / power));
    index = static_cast<std::int32_t>(rank * 2'147'483'647 % table_rows);
  }
}

}  // namespace foretune

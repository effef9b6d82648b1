// Matrices to measure with: a user's file, or made-up ones like pruned layers and graphs.

#include <algorithm>
#include <cmath>

#include "foretune/csr_spmm.hpp"
#include "foretune/error.hpp"
#include "foretune/hook.hpp"
#include "kernels/csr_spmm/layout.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/sampling.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// A file gives only the pattern: its values may be zeros, or too large for fp16.
SparseMatrix matrix_for(const Hook& hook) {
  Random random(hook.seed());
  const RowLengths lengths{hook.integer("rows"), hook.integer("nnz"), hook.real("row_deviation"),
                           hook.integer("row_max")};
  SparseMatrix matrix{lengths.rows, hook.integer("cols")};
  if (hook.operand_name().empty()) {
    matrix.offsets = random_offsets(lengths, true, random);
    matrix.columns =
        random_columns(matrix.offsets, std::max(matrix.cols, lengths.max), random.pick({1.0, 1.0, 1.5}), random);
    for (std::int32_t& column : matrix.columns) column %= static_cast<std::int32_t>(matrix.cols);
  } else {
    matrix = SparseMatrix::parse(hook.operand(), std::string(hook.operand_name()));
    for (const auto& [name, value] : describe_structure(matrix)) {
      if (value.kind() == Kind::integer && value.integer() != hook.integer(name))
        throw InputError(
            concat(hook.operand_name(), ": its ", name, " is ", value.integer(), ", not ", hook.integer(name)));
    }
  }
  matrix.values = random_values(matrix.columns.size(), 1, random);
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    const float scale = 1 / std::sqrt(static_cast<float>(matrix.offsets[row + 1] - matrix.offsets[row] + 1));
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) matrix.values[i] *= scale;
  }
  return matrix;
}

void set_structure(Hook& hook, const RowLengths& lengths, std::int64_t cols) {
  set_integers(hook, {{"rows", lengths.rows}, {"cols", cols}, {"nnz", lengths.total}, {"row_max", lengths.max}});
  hook.set_real("row_deviation", lengths.deviation);
}

RowLengths draw_lengths(std::int64_t rows, std::int64_t cols, double mean, double variation, Random& random) {
  const RowLengths wanted{rows, std::llround(mean * static_cast<double>(rows)),
                          std::hypot(std::sqrt(mean), variation * mean), cols};
  return row_lengths(random_offsets(wanted, false, random));
}

// A pruned language model's, mostly with few tokens.
void draw_large_layer(Hook& hook, Random& random) {
  constexpr double max_entries = 1.6e7;
  const std::int64_t width = draw_round_size(random, 768, 7000, 3, 0.02);
  const std::int64_t other =
      (std::llround(static_cast<double>(width) * random.pick({0.25, 1.0, 1.0, 1.5, 2.7, 3.5, 4.0})) + 63) / 64 * 64;
  const auto [rows, cols] = random.chance(0.6) ? std::pair(other, width) : std::pair(width, other);
  const double mean =
      std::min(static_cast<double>(cols) * random.log_uniform(0.03, 0.6), max_entries / static_cast<double>(rows));
  set_structure(hook, draw_lengths(rows, cols, mean, random.chance(0.6) ? 0 : random.log_uniform(0.05, 0.4), random),
                cols);
  set_integers(hook, {{"n", draw_round_size(random, 1, random.pick({32, 64, 1024}), 2, 0.15)},
                      {"alignment", draw_alignment(random, 2)}});
  hook.set_word("dtype", draw_half_type(random));
  hook.set_word("side", random.chance(0.5) ? "left" : "right");
}

void draw_small_layer_or_graph(Hook& hook, Random& random) {
  constexpr double max_entries = 4e6;
  constexpr double max_products = 5e9;
  constexpr double most_elements = 4e7;
  const bool is_graph = random.chance(0.25);
  const std::int64_t rows =
      is_graph ? draw_size(random, 1000, 200'000) : draw_round_size(random, 64, random.pick({2048, 12'000}), 2);
  const std::int64_t cols = is_graph ? rows : draw_round_size(random, 64, 5000, 4);
  const double mean =
      std::min(is_graph ? random.log_uniform(2, 40) : static_cast<double>(cols) * random.log_uniform(0.008, 0.5),
               max_entries / static_cast<double>(rows));
  const double variation = is_graph             ? random.log_uniform(0.3, 4)
                           : random.chance(0.4) ? 0
                                                : random.log_uniform(0.1, 1.6);
  const RowLengths lengths = draw_lengths(rows, cols, mean, variation, random);
  const double widest = std::min(
      {max_products / static_cast<double>(lengths.total), most_elements / static_cast<double>(rows + cols), 8192.0});
  const bool is_half = random.chance(0.5);
  set_structure(hook, lengths, cols);
  set_integers(hook, {{"n", draw_round_size(random, random.chance(0.25) ? 1 : 24, widest, 6, 0.2)},
                      {"alignment", draw_alignment(random, is_half ? 2 : 4)}});
  hook.set_word("dtype", is_half ? draw_half_type(random) : "fp32");
}

}  // namespace

void csr_spmm_matrices(Hook& hook) {
  // A draw of its own, so that the other problems stay the ones that earlier releases measured.
  const bool is_large = Random(~hook.seed()).chance(0.1);
  Random random(hook.seed());
  (is_large ? draw_large_layer : draw_small_layer_or_graph)(hook, random);
}

void csr_spmm_describe(Hook& hook) {
  for (const auto& [name, value] :
       describe_structure(SparseMatrix::parse(hook.operand(), std::string(hook.operand_name())))) {
    if (value.kind() == Kind::integer) {
      hook.set_integer(name, value.integer());
    } else {
      hook.set_real(name, value.real());
    }
  }
}

void csr_spmm_prepare(Hook& hook) {
  const SparseMatrix& matrix = made_once<SparseMatrix>(hook, matrix_for);
  std::ranges::copy(matrix.offsets, hook.buffer<std::int32_t>("offsets").begin());
  std::ranges::copy(matrix.columns, hook.buffer<std::int32_t>("columns").begin());
  store_elements(element_type_named(hook.word("dtype")), matrix.values, hook.bytes("values").data());
  lay_out_matrix(matrix, hook);
}

}  // namespace foretune

// The kernels that multiply by a sparse matrix, each against the same dense product.

#include <algorithm>
#include <utility>

#include "foretune/block_sparse.hpp"
#include "foretune/csr_spmm.hpp"
#include "foretune/few_hot.hpp"
#include "foretune/sparse24_conv2d.hpp"
#include "foretune/sparse24_gemm.hpp"
#include "kernels/sparse/pattern.hpp"
#include "tests/support/gpu.hpp"

namespace foretune::testing {
namespace {

// Whole eighths, which fp16 and bf16 hold exactly.
struct PrunedWeights {
  PrunedWeights(std::int64_t row_count, std::int64_t col_count,
                const std::function<bool(std::int64_t, std::int64_t)>& is_kept)
      : rows(row_count), cols(col_count), dense(rows * cols) {
    Random random(7);
    for (std::int64_t i = 0; i < rows * cols; ++i) {
      if (is_kept(i / cols, i % cols)) dense[i] = static_cast<float>(random.between(1, 16) * random.pick({-1, 1})) / 8;
    }
  }

  SparseMatrix as_csr() const {
    std::vector<MatrixEntry> entries;
    for (std::int32_t i = 0; i < rows * cols; ++i) {
      if (dense[i] != 0)
        entries.push_back({static_cast<std::int32_t>(i / cols), static_cast<std::int32_t>(i % cols), dense[i]});
    }
    return matrix_from_entries(rows, cols, entries);
  }

  // On the left, [rows][n] from input[cols][n]; on the right, [n][rows] from input[n][cols].
  std::vector<double> times(const Array& input, WeightSide side) const {
    const std::int64_t n = std::ssize(input.values) / cols;
    std::vector<double> result(rows * n);
    for (std::int64_t i = 0; i < rows * cols; ++i) {
      for (std::int64_t j = 0; j < n && dense[i] != 0; ++j) {
        result[side == WeightSide::left ? i / cols * n + j : j * rows + i / cols] +=
            dense[i] * input.values[side == WeightSide::left ? i % cols * n + j : j * cols + i % cols];
      }
    }
    return result;
  }

  std::int64_t rows;
  std::int64_t cols;
  std::vector<float> dense;
};

double tolerance_of(DataType dtype) { return dtype == DataType::fp32 ? 3e-6 : dtype == DataType::fp16 ? 1e-3 : 8e-3; }

// Row 3 is full, and every fifth row is empty.
bool is_in_skewed_pattern(std::int64_t row, std::int64_t column) {
  return row == 3 || (row % 5 != 0 && (row * 31 + column * column) % 23 == 0);
}

template <typename T>
Array array_of(ElementType type, const std::vector<T>& values) {
  return {type, {values.begin(), values.end()}};
}

}  // namespace

TEST_CASE("csr_spmm matches the dense product, for any width and on sliced tensors", "[gpu]") {
  require_gpu();
  const DataType dtype = GENERATE(DataType::fp32, DataType::fp16, DataType::bf16);
  const PrunedWeights weights(131, 2003, is_in_skewed_pattern);
  const CsrMatrix matrix(weights.as_csr(), dtype, {64, 64});
  for (const std::int64_t n : {1, 7, 64, 200}) {
    const Array dense = Array::random(element_type_of(dtype), weights.cols * n, 1, n == 200 ? 1 : 0);
    Array result = Array::blank(element_type_of(dtype), weights.rows * n);
    csr_spmm(matrix, dense.data(), result.data(), n);
    CHECK(largest_error(result.fetch(), weights.times(dense, WeightSide::left)) < 4 * tolerance_of(dtype));
  }
}

TEST_CASE("csr_spmm on the right is a linear layer, also with unsorted and repeated columns", "[gpu]") {
  require_gpu(90);
  const DataType dtype = GENERATE(DataType::fp16, DataType::bf16);
  PrunedWeights weights(131, GENERATE(520, 333),
                        [](auto row, auto column) { return row == 3 || (row * 7 + column * column) % 3 == 0; });
  SparseMatrix given = weights.as_csr();
  std::reverse(given.columns.begin(), given.columns.begin() + given.offsets[1]);
  std::reverse(given.values.begin(), given.values.begin() + given.offsets[1]);
  weights.dense[given.columns[1]] += std::exchange(weights.dense[given.columns[0]], 0);
  given.columns[0] = given.columns[1];
  const CsrMatrix matrix(given, dtype, {1, 32}, WeightSide::right);
  for (const std::int64_t n : {1, 7, 200}) {
    const Array dense = Array::random(element_type_of(dtype), weights.cols * n, 1, n == 7 ? 1 : 0);
    Array result = Array::blank(element_type_of(dtype), weights.rows * n);
    csr_spmm(matrix, dense.data(), result.data(), n);
    CHECK(largest_error(result.fetch(), weights.times(dense, WeightSide::right)) < tolerance_of(dtype));
  }
  CHECK_THAT(refusal([&] { const CsrMatrix refused(given, DataType::fp32, {}, WeightSide::right); }),
             contains("fp16 or bf16"));
}

TEST_CASE("few_hot matches the dense product", "[gpu]") {
  require_gpu();
  const DataType dtype = GENERATE(DataType::fp32, DataType::fp16);
  const std::int64_t width = GENERATE(5, 264);
  const PrunedWeights weights(37, 301, is_in_skewed_pattern);
  const SparseMatrix batch = weights.as_csr();
  const Array table = Array::random(element_type_of(dtype), weights.cols * width, 1);
  Array output = Array::blank(element_type_of(dtype), weights.rows * width);
  few_hot(table.data(), array_of(ElementType::int32, batch.offsets).data<std::int32_t>(),
          array_of(ElementType::int32, batch.columns).data<std::int32_t>(),
          array_of(element_type_of(dtype), batch.values).data(), output.data(),
          {weights.rows, std::ssize(batch.columns), weights.cols, width, dtype});
  CHECK(largest_error(output.fetch(), weights.times(table, WeightSide::left)) < tolerance_of(dtype));
}

TEST_CASE("few_hot ignores offsets and indices that are out of range", "[gpu]") {
  require_gpu();
  const Array table(ElementType::fp32, {1, 10, 100});
  const Array offsets(ElementType::int32, {-2e9, 3, 1, 2e9});
  const Array indices(ElementType::int32, {0, -1, 2, 2e9, 1, 3});
  Array output = Array::blank(ElementType::fp32, 3);
  few_hot(table.data(), offsets.data<std::int32_t>(), indices.data<std::int32_t>(), nullptr, output.data(),
          {3, 6, 3, 1});
  CHECK(output.fetch() == std::vector<double>{101, 0, 110});
}

TEST_CASE("block_sparse matches the dense product, in and out of the batches that it was prepared for", "[gpu]") {
  require_gpu(80);
  const DataType dtype = GENERATE(DataType::fp32, DataType::fp16, DataType::bf16);
  const std::int64_t block = GENERATE(8, 16, 32, 64);
  const PrunedWeights weights(block == 16 ? 201 : 200, block == 32 ? 333 : 328,
                              [&](auto row, auto column) { return (row / block * 7 + column / block) % 3 == 0; });
  for (const BatchRange batches : {BatchRange{1, 2}, BatchRange{300, 300}}) {
    const BlockSparseWeights prepared(BlockMatrix::from_dense(weights.dense, weights.rows, weights.cols, block), dtype,
                                      batches);
    for (const std::int64_t m : {1, 300}) {
      const Array input = Array::random(element_type_of(dtype), m * weights.cols, 1);
      Array output = Array::blank(element_type_of(dtype), m * weights.rows);
      block_sparse(input.data(), prepared, output.data(), m);
      CHECK(largest_error(output.fetch(), weights.times(input, WeightSide::right)) < tolerance_of(dtype));
    }
  }
}

TEST_CASE("sparse24_gemm matches the dense product on either side", "[gpu]") {
  require_gpu(80);
  const auto [rows, cols, dtype] = GENERATE(
      table<int, int, DataType>({{200, 328, DataType::fp16}, {200, 328, DataType::bf16}, {67, 131, DataType::fp16}}));
  const ElementType type = element_type_of(dtype);
  PrunedWeights weights(rows, cols, [](auto row, auto column) { return (row + column) % 11 != 0; });
  const auto from_device = [&, dtype = dtype] {
    return Sparse24Weights::from_device(array_of(type, weights.dense).data(), weights.rows, weights.cols, nullptr,
                                        dtype);
  };
  CHECK_THAT(refusal(from_device), contains("row 0, column 3"));
  prune_to_2_of_4(weights.dense, rows, cols);
  for (const Sparse24Weights& prepared :
       {Sparse24Weights(Sparse24Matrix::compress(weights.dense, rows, cols), dtype), from_device()}) {
    Array expanded = Array::blank(type, weights.dense.size());
    prepared.to_dense(expanded.data());
    CHECK(std::ranges::equal(expanded.fetch(), weights.dense));
    for (const WeightSide side : {WeightSide::right, WeightSide::left}) {
      for (const std::int64_t m : {1, 5, 136}) {
        const Array input = Array::random(type, m * cols, 1);
        Array output = Array::blank(type, m * rows);
        sparse24_gemm(input.data(), prepared, output.data(), m, nullptr, side);
        CHECK(largest_error(output.fetch(), weights.times(input, side)) < tolerance_of(dtype));
      }
    }
  }
}

TEST_CASE("sparse24_conv2d matches conv2d, and its filters can be had back", "[gpu]") {
  require_gpu(80);
  const Conv2dShape shape = GENERATE(
      Conv2dShape{3, 136, 9, 7, 72, 3, 3, 1, 1},
      Conv2dShape{.n = 2, .c = 12, .h = 8, .w = 9, .k = 5, .r = 2, .s = 3, .stride_w = 2, .dtype = DataType::bf16});
  const ElementType type = element_type_of(shape.dtype);
  PrunedWeights weights(shape.k * shape.r * shape.s, shape.c, [](auto, auto) { return true; });
  CHECK_THAT(refusal([&] { const Sparse24Filters refused(array_of(type, weights.dense).data(), shape); }),
             contains("row 0, column 2"));
  prune_to_2_of_4(weights.dense, weights.rows, weights.cols);
  const Array dense = array_of(type, weights.dense);
  const Sparse24Filters filters(dense.data(), shape);
  Array expanded = Array::blank(type, weights.dense.size());
  filters.to_dense(expanded.data());
  CHECK(expanded.fetch() == dense.values);

  const std::size_t outputs = shape.n * shape.out_h() * shape.out_w() * shape.k;
  const Array input = Array::random(type, shape.n * shape.h * shape.w * shape.c, 1);
  const Array bias = Array::random(type, shape.k, 2);
  const Array residual = Array::random(type, outputs, 3);
  const Conv2dEpilogue epilogue{bias.data(), residual.data(), true};
  Array expected = Array::blank(type, outputs);
  Array output = Array::blank(type, outputs);
  conv2d(input.data(), dense.data(), expected.data(), shape, nullptr, epilogue);
  sparse24_conv2d(input.data(), filters, output.data(), shape, nullptr, epilogue);
  CHECK(largest_error(output.fetch(), expected.fetch()) < 2 * tolerance_of(shape.dtype));

  Conv2dShape other = shape;
  other.r = 1;
  CHECK_THAT(refusal([&] { sparse24_conv2d(input.data(), filters, output.data(), other); }),
             contains("but the shape needs"));
}

TEST_CASE("pruning keeps the two largest of four, and weights that are not 2:4 are refused by position") {
  std::vector<float> dense = {1, -4, 3, 2, 5, 5, 5, 0, 0, 0, 0, 0, 1, 0};
  CHECK_THAT(refusal([&] { Sparse24Matrix::compress(dense, 2, 7); }), contains("row 0, column 2"));
  prune_to_2_of_4(dense, 2, 7);
  CHECK(dense == std::vector<float>{0, -4, 3, 0, 5, 5, 0, 0, 0, 0, 0, 0, 1, 0});
  Sparse24Matrix matrix = Sparse24Matrix::compress(dense, 2, 7);
  CHECK(matrix.values == std::vector<float>{-4, 3, 5, 5, 0, 0, 0, 1});
  CHECK(matrix.metadata == std::vector<std::uint8_t>{1 + 4 * 2, 4, 4, 4});
  matrix.metadata[3] = 0;
  CHECK_THAT(refusal([&] { const Sparse24Weights refused(matrix); }), contains("row 1, column 4"));
}

TEST_CASE("transposed operands are those of the transposed dense matrix") {
  const PrunedWeights weights(19, 30,
                              [](auto row, auto column) { return (row / 8 + column / 8) % 3 != 1 && row != column; });
  PrunedWeights turned(30, 19, [](auto, auto) { return false; });
  for (std::int64_t i = 0; i < std::ssize(turned.dense); ++i) turned.dense[i] = weights.dense[i % 19 * 30 + i / 19];
  CHECK(transposed(weights.as_csr()) == turned.as_csr());
  const BlockMatrix blocks = BlockMatrix::from_dense(weights.dense, 19, 30, 8).transposed();
  const BlockMatrix expected = BlockMatrix::from_dense(turned.dense, 30, 19, 8);
  CHECK(std::tie(blocks.rows, blocks.cols, blocks.offsets, blocks.columns, blocks.values) ==
        std::tie(expected.rows, expected.cols, expected.offsets, expected.columns, expected.values));
  CHECK_THAT(refusal([] { transposed({1, 1, {0, 1}, {1}, {1}}); }), contains("out of the range"));
}

TEST_CASE("malformed operands are refused with the cause when they are prepared") {
  const auto csr_with = [](const std::vector<std::int32_t>& offsets, const std::vector<std::int32_t>& columns) {
    return refusal([&] { const CsrMatrix refused({2, 3, offsets, columns, {1, 1}}); });
  };
  CHECK_THAT(csr_with({0, 3, 2}, {0, 1}), contains("fall from 3 to 2 in row 1"));
  CHECK_THAT(csr_with({0, 1, 2}, {0, 3}), contains("position 1") && contains("is 3"));
  CHECK_THAT(csr_with({0, 2}, {0, 1}), contains("3 offsets"));
  CHECK_THAT(csr_with({0, 1, 1}, {0}), contains("2 values"));
  CHECK_THAT(refusal([] { check_few_hot(std::vector{0, 1}, std::vector{-1}, {1, 1, 9, 4}); }), contains("is -1"));
  CHECK_THAT(refusal([] {
               const BlockSparseWeights refused({8, 16, 8, {0, 2}, {1, 1}, std::vector<float>(128)});
             }),
             contains("twice"));
  CHECK_THAT(refusal([] { const BlockSparseWeights refused({12, 12, 12, {0, 0}}); }), contains("8, 16, 32 or 64"));
  CHECK_THAT(refusal([] {
               const Sparse24Weights refused({1, 4, {1, 1}, {4}}, DataType::fp32);
             }),
             contains("fp16 or bf16"));
  CHECK_THAT(refusal([] { const Sparse24Filters refused(nullptr, {.c = 8, .k = 8, .groups = 2}); }),
             contains("one group"));
  CHECK_THAT(refusal([] { const Sparse24Filters refused(nullptr, {.c = 8, .k = 8, .r = 0}); }),
             contains("[8][0][1][8]"));
}

}  // namespace foretune::testing

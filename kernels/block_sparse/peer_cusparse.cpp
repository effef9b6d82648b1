// cuSPARSE has the sparse operand on the left, so it computes the transposed product, on column-major views.

#include <algorithm>

#include "foretune/block_sparse.hpp"
#include "kernels/sparse/pattern.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {
namespace {

// Calls `visit(row, place among the row's stored values, column, value)` for each.
template <typename Visit>
void for_each_value(const BlockMatrix& matrix, Visit visit) {
  const std::int64_t block = matrix.block;
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    const std::int64_t first = matrix.offsets[row / block];
    for (std::int64_t b = first; b < matrix.offsets[row / block + 1]; ++b) {
      for (std::int64_t i = 0; i < block && matrix.columns[b] * block + i < matrix.cols; ++i)
        visit(row, (b - first) * block + i, matrix.columns[b] * block + i,
              matrix.values[(b * block + row % block) * block + i]);
    }
  }
}

void add_bsr_peers(const PeerInputs& inputs, SparseProduct product, std::vector<Peer>& peers) {
  const auto i = [&](const char* name) { return static_cast<int>(inputs.integer(name)); };
  auto* offsets = static_cast<int*>(inputs.buffer("row_offsets"));
  auto* columns = static_cast<int*>(inputs.buffer("places"));
  auto* values = static_cast<float*>(inputs.buffer("weights"));
  product.name = "cuSPARSE BSR";
  product.algorithms = {CUSPARSE_SPMM_ALG_DEFAULT, CUSPARSE_SPMM_BSR_ALG1};
  product.describe = [&](cusparseSpMatDescr_t* out) {
    return cusparseCreateBsr(out, i("block_rows"), i("block_cols"), i("blocks"), i("block"), i("block"), offsets,
                             columns, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                             cuda_type_of(inputs), CUSPARSE_ORDER_ROW);
  };
  add_sparse_peers(inputs, product, peers);
  if (data_type_of(inputs) != DataType::fp32) return;

  // The older call, which is the one that Gu measured.
  cusparseMatDescr_t made = nullptr;
  require(cusparseCreateMatDescr(&made));
  peers.push_back({product.name, [=, general = std::shared_ptr<cusparseMatDescr>(made, cusparseDestroyMatDescr),
                                  stream = inputs.stream, m = i("m"), n = i("n"), k = i("k"), block = i("block"),
                                  blocks = i("blocks")] {
                     const float alpha = 1;
                     const float beta = 0;
                     require(cusparseSbsrmm(cusparse_on(stream), CUSPARSE_DIRECTION_ROW,
                                            CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                                            n / block, m, k / block, blocks, &alpha, general.get(), values, offsets,
                                            columns, block, static_cast<float*>(product.dense.data), k, &beta,
                                            static_cast<float*>(product.result.data), n));
                   }});
}

// Every row is padded to the longest, with blocks in column -1.
void add_ell_peers(const PeerInputs& inputs, const BlockMatrix& matrix, SparseProduct product,
                   std::vector<Peer>& peers) {
  const std::int64_t width = row_lengths(matrix.offsets).max * matrix.block;
  const double conversion_us = host_time_us(inputs.stream, [&] {
    std::vector<std::int32_t> columns(matrix.rows * width / (matrix.block * matrix.block), -1);
    std::vector<float> values(matrix.rows * width);
    for_each_value(matrix, [&](std::int64_t row, std::int64_t place, std::int64_t, float value) {
      values[row * width + place] = value;
    });
    for (std::size_t row = 0; row + 1 < matrix.offsets.size(); ++row)
      std::copy(matrix.columns.begin() + matrix.offsets[row], matrix.columns.begin() + matrix.offsets[row + 1],
                columns.data() + row * width / matrix.block);
    product.owned = {std::make_shared<DeviceMemory>(to_device(bytes_of(columns), inputs.stream)),
                     upload_as_dtype(inputs, values)};
  });
  product.name = "cuSPARSE Blocked-ELL";
  product.algorithms = {CUSPARSE_SPMM_BLOCKED_ELL_ALG1};
  product.describe = [&](cusparseSpMatDescr_t* out) {
    return cusparseCreateBlockedEll(out, matrix.rows, matrix.cols, matrix.block, width, product.owned[0]->pointer(),
                                    product.owned[1]->pointer(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                    cuda_type_of(inputs));
  };
  const std::size_t first = peers.size();
  add_sparse_peers(inputs, product, peers);
  for (Peer& peer : std::span(peers).subspan(first)) peer.preparation_us += conversion_us;
}

}  // namespace

Peers block_sparse_peers(const PeerInputs& inputs) {
  const std::int64_t m = inputs.integer("m");
  const std::int64_t block = inputs.integer("block");
  const BlockMatrix matrix{inputs.integer("n"),
                           inputs.integer("k"),
                           block,
                           inputs.fetch<std::int32_t>("row_offsets", inputs.integer("block_rows") + 1),
                           inputs.fetch<std::int32_t>("places", inputs.integer("blocks")),
                           fetch_as_floats(inputs, "weights", inputs.integer("blocks") * block * block)};
  Peers peers;
  if (matrix.rows % block == 0 && matrix.cols % block == 0 && inputs.integer("alignment") == 16) {
    const SparseProduct product{{},
                                {},
                                {matrix.cols, m, inputs.buffer("input"), CUSPARSE_ORDER_COL},
                                {matrix.rows, m, inputs.buffer("output"), CUSPARSE_ORDER_COL}};
    add_bsr_peers(inputs, product, peers.all);
    add_ell_peers(inputs, matrix, product, peers.all);
  }
  std::vector<float> whole(matrix.rows * matrix.cols);
  for_each_value(matrix, [&](std::int64_t row, std::int64_t, std::int64_t column, float value) {
    whole[row * matrix.cols + column] = value;
  });
  const auto dense = upload_as_dtype(inputs, whole);
  add_dense_peers(
      inputs,
      {m, matrix.rows, matrix.cols, inputs.buffer("input"), dense->pointer(), true, inputs.buffer("output"), dense},
      true, peers.all);
  if (inputs.has_model)
    peers.own_preparation_us = host_time_us(inputs.stream, [&] {
      const BlockSparseWeights prepared(matrix, data_type_of(inputs), {m, m});
    });
  return peers;
}

const bool has_block_sparse_peers = register_peers("block_sparse", block_sparse_peers);

}  // namespace foretune

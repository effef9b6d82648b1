#include <algorithm>

#include "foretune/csr_spmm.hpp"
#include "kernels/sparse/pattern.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {
namespace {

// With one column, cuSPARSE's matrix-vector product is a peer too.
void add_vector_peers(const PeerInputs& inputs, const SparseProduct& product,
                      std::initializer_list<cusparseSpMVAlg_t> algorithms, std::vector<Peer>& peers) {
  const auto vector = [&](const char* buffer, const char* size) {
    return created<cusparseDnVecDescr>(cusparseDestroyDnVec, [&](auto** out) {
      return cusparseCreateDnVec(out, inputs.integer(size), inputs.buffer(buffer), cuda_type_of(inputs));
    });
  };
  for (const cusparseSpMVAlg_t algorithm : algorithms) {
    const auto call = [a = created<cusparseSpMatDescr>(cusparseDestroySpMat, product.describe), owned = product.owned,
                       x = vector("dense", "cols"), y = vector("result", "rows"), algorithm,
                       stream = inputs.stream](auto function, auto* last) {
      const float alpha = 1;
      const float beta = 0;
      return function(cusparse_on(stream), CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, a.get(), x.get(), &beta, y.get(),
                      CUDA_R_32F, algorithm, last);
    };
    std::size_t bytes = 0;
    if (call(cusparseSpMV_bufferSize, &bytes) != CUSPARSE_STATUS_SUCCESS) continue;
    const auto workspace = std::make_shared<DeviceMemory>(bytes + 16);
    peers.push_back({product.name, [=] { require(call(cusparseSpMV, workspace->pointer())); }});
    peers.back().preparation_us =
        host_time_us(inputs.stream, [&] { call(cusparseSpMV_preprocess, workspace->pointer()); });
  }
}

std::shared_ptr<DeviceMemory> uploaded(const std::vector<std::int32_t>& indices, CUstream stream) {
  return std::make_shared<DeviceMemory>(to_device(bytes_of(indices), stream));
}

void add_coordinate_peers(const PeerInputs& inputs, const SparseMatrix& matrix, SparseProduct product,
                          std::vector<Peer>& peers) {
  std::vector<std::int32_t> rows;
  for (std::int32_t row = 0; row < matrix.rows; ++row) rows.resize(matrix.offsets[row + 1], row);
  product.name = "cuSPARSE COO";
  product.owned = {uploaded(rows, inputs.stream)};
  product.algorithms = {CUSPARSE_SPMM_COO_ALG1, CUSPARSE_SPMM_COO_ALG2, CUSPARSE_SPMM_COO_ALG3, CUSPARSE_SPMM_COO_ALG4};
  product.describe = [&](cusparseSpMatDescr_t* out) {
    return cusparseCreateCoo(out, matrix.rows, matrix.cols, std::ssize(rows), product.owned[0]->pointer(),
                             inputs.buffer("columns"), inputs.buffer("values"), CUSPARSE_INDEX_32I,
                             CUSPARSE_INDEX_BASE_ZERO, cuda_type_of(inputs));
  };
  add_sparse_peers(inputs, product, peers);
  if (product.dense.cols == 1)
    add_vector_peers(inputs, product, {CUSPARSE_SPMV_COO_ALG1, CUSPARSE_SPMV_COO_ALG2}, peers);
}

// Slices of rows are stored by columns, padded to their longest row with entries in column -1.
void add_sliced_peers(const PeerInputs& inputs, const SparseMatrix& matrix, std::vector<Peer>& peers) {
  constexpr std::int64_t slice = 32;
  std::vector<std::int32_t> starts = {0};
  std::vector<std::int32_t> columns;
  std::vector<float> values;
  for (std::int64_t first = 0; first < matrix.rows; first += slice) {
    const auto offsets = std::span(matrix.offsets).subspan(first, std::min(slice, matrix.rows - first) + 1);
    const std::int64_t end = starts.back() + slice * row_lengths(offsets).max;
    if (end > max_matrix_entries) return;
    columns.resize(end, -1);
    values.resize(end);
    for (std::int64_t row = 0; row + 1 < std::ssize(offsets); ++row) {
      for (std::int64_t i = offsets[row], to = starts.back() + row; i < offsets[row + 1]; ++i, to += slice) {
        columns[to] = matrix.columns[i];
        values[to] = matrix.values[i];
      }
    }
    starts.push_back(static_cast<std::int32_t>(end));
  }
  SparseProduct product{
      .name = "cuSPARSE Sliced-ELL",
      .owned = {uploaded(starts, inputs.stream), uploaded(columns, inputs.stream), upload_as_dtype(inputs, values)}};
  product.describe = [&](cusparseSpMatDescr_t* out) {
    return cusparseCreateSlicedEll(out, matrix.rows, matrix.cols, std::ssize(matrix.columns), std::ssize(columns),
                                   slice, product.owned[0]->pointer(), product.owned[1]->pointer(),
                                   product.owned[2]->pointer(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_BASE_ZERO, cuda_type_of(inputs));
  };
  add_vector_peers(inputs, product, {CUSPARSE_SPMV_SELL_ALG1}, peers);
}

}  // namespace

Peers csr_spmm_peers(const PeerInputs& inputs) {
  const std::int64_t rows = inputs.integer("rows");
  const std::int64_t cols = inputs.integer("cols");
  const std::int64_t nnz = inputs.integer("nnz");
  const std::int64_t n = inputs.integer("n");
  const SparseMatrix matrix{rows, cols, inputs.fetch<std::int32_t>("offsets", rows + 1),
                            inputs.fetch<std::int32_t>("columns", nnz), fetch_as_floats(inputs, "values", nnz)};
  const DescribeMatrix describe = describe_csr(matrix, inputs.buffer("offsets"), inputs.buffer("columns"),
                                               inputs.buffer("values"), cuda_type_of(inputs));
  const WeightSide side = inputs.word("side") == "left" ? WeightSide::left : WeightSide::right;
  const cusparseOrder_t order = side == WeightSide::left ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
  Peers peers;
  const SparseProduct product{"cuSPARSE",
                              describe,
                              {cols, n, inputs.buffer("dense"), order},
                              {rows, n, inputs.buffer("result"), order},
                              {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3}};
  add_sparse_peers(inputs, product, peers.all);
  if (n == 1) add_vector_peers(inputs, product, {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}, peers.all);
  if (nnz > 0) add_coordinate_peers(inputs, matrix, product, peers.all);
  if (nnz > 0 && n == 1) add_sliced_peers(inputs, matrix, peers.all);
  add_expanded_peers(inputs, matrix, n, inputs.buffer("dense"), inputs.buffer("result"), peers.all, side, true);
  if (inputs.has_model)
    peers.own_preparation_us = host_time_us(inputs.stream, [&] {
      const CsrMatrix prepared(matrix, data_type_of(inputs), {n, n}, side);
    });
  return peers;
}

const bool has_csr_spmm_peers = register_peers("csr_spmm", csr_spmm_peers);

}  // namespace foretune

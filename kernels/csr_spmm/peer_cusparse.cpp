#include "foretune/csr_spmm.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {
namespace {

using DescribeMatrix = std::function<cusparseStatus_t(cusparseSpMatDescr_t*)>;

// With one column, cuSPARSE's matrix-vector product is a peer too.
void add_vector_peers(const PeerInputs& inputs, const DescribeMatrix& describe, std::vector<Peer>& peers) {
  const auto vector = [&](const char* buffer, const char* size) {
    cusparseDnVecDescr_t made = nullptr;
    require(cusparseCreateDnVec(&made, inputs.integer(size), inputs.buffer(buffer), cuda_type_of(inputs)));
    return std::shared_ptr<cusparseDnVecDescr>(made, cusparseDestroyDnVec);
  };
  for (const cusparseSpMVAlg_t algorithm : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
    cusparseSpMatDescr_t made = nullptr;
    require(describe(&made));
    const auto call = [a = std::shared_ptr<cusparseSpMatDescr>(made, cusparseDestroySpMat), x = vector("dense", "cols"),
                       y = vector("result", "rows"), algorithm, stream = inputs.stream](auto function, auto* last) {
      const float alpha = 1;
      const float beta = 0;
      return function(cusparse_on(stream), CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, a.get(), x.get(), &beta, y.get(),
                      CUDA_R_32F, algorithm, last);
    };
    std::size_t bytes = 0;
    if (call(cusparseSpMV_bufferSize, &bytes) != CUSPARSE_STATUS_SUCCESS) continue;
    const auto workspace = std::make_shared<DeviceMemory>(bytes + 16);
    peers.push_back({"cuSPARSE", [=] { require(call(cusparseSpMV, workspace->pointer())); }});
    peers.back().preparation_us =
        host_time_us(inputs.stream, [&] { call(cusparseSpMV_preprocess, workspace->pointer()); });
  }
}

}  // namespace

Peers csr_spmm_peers(const PeerInputs& inputs) {
  constexpr std::int64_t max_dense_elements = 1 << 26;
  const std::int64_t rows = inputs.integer("rows");
  const std::int64_t cols = inputs.integer("cols");
  const std::int64_t nnz = inputs.integer("nnz");
  const std::int64_t n = inputs.integer("n");
  const DescribeMatrix describe = [&](cusparseSpMatDescr_t* out) {
    return cusparseCreateCsr(out, rows, cols, nnz, inputs.buffer("offsets"), inputs.buffer("columns"),
                             inputs.buffer("values"), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                             cuda_type_of(inputs));
  };
  Peers peers;
  add_sparse_peers(inputs,
                   {"cuSPARSE",
                    describe,
                    {cols, n, inputs.buffer("dense"), CUSPARSE_ORDER_ROW},
                    {rows, n, inputs.buffer("result"), CUSPARSE_ORDER_ROW},
                    {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3}},
                   peers.all);
  if (n == 1) add_vector_peers(inputs, describe, peers.all);

  const SparseMatrix matrix{rows, cols, inputs.fetch<std::int32_t>("offsets", rows + 1),
                            inputs.fetch<std::int32_t>("columns", nnz), fetch_as_floats(inputs, "values", nnz)};
  if (inputs.has_model)
    peers.own_preparation_us = host_time_us(inputs.stream, [&] {
      const CsrMatrix prepared(matrix, data_type_of(inputs), {n, n});
    });
  if (rows * cols > max_dense_elements) return peers;
  std::vector<float> whole(rows * cols);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i)
      whole[row * cols + matrix.columns[i]] += matrix.values[i];
  }
  const auto dense = upload_as_dtype(inputs, whole);
  add_dense_peers(inputs,
                  {rows, n, cols, dense->pointer(), inputs.buffer("dense"), false, inputs.buffer("result"), dense},
                  false, peers.all);
  return peers;
}

}  // namespace foretune

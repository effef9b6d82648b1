#include "foretune/csr_spmm.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {
namespace {

// With one column, cuSPARSE's matrix-vector product is a peer too.
void add_vector_peers(const PeerInputs& inputs, const DescribeMatrix& describe, std::vector<Peer>& peers) {
  const auto vector = [&](const char* buffer, const char* size) {
    return created<cusparseDnVecDescr>(cusparseDestroyDnVec, [&](auto** out) {
      return cusparseCreateDnVec(out, inputs.integer(size), inputs.buffer(buffer), cuda_type_of(inputs));
    });
  };
  for (const cusparseSpMVAlg_t algorithm : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
    const auto call = [a = created<cusparseSpMatDescr>(cusparseDestroySpMat, describe), x = vector("dense", "cols"),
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
  const std::int64_t rows = inputs.integer("rows");
  const std::int64_t cols = inputs.integer("cols");
  const std::int64_t nnz = inputs.integer("nnz");
  const std::int64_t n = inputs.integer("n");
  const SparseMatrix matrix{rows, cols, inputs.fetch<std::int32_t>("offsets", rows + 1),
                            inputs.fetch<std::int32_t>("columns", nnz), fetch_as_floats(inputs, "values", nnz)};
  const DescribeMatrix describe = describe_csr(matrix, inputs.buffer("offsets"), inputs.buffer("columns"),
                                               inputs.buffer("values"), cuda_type_of(inputs));
  Peers peers;
  add_sparse_peers(inputs,
                   {"cuSPARSE",
                    describe,
                    {cols, n, inputs.buffer("dense"), CUSPARSE_ORDER_ROW},
                    {rows, n, inputs.buffer("result"), CUSPARSE_ORDER_ROW},
                    {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3}},
                   peers.all);
  if (n == 1) add_vector_peers(inputs, describe, peers.all);
  add_expanded_peers(inputs, matrix, n, inputs.buffer("dense"), inputs.buffer("result"), peers.all);
  if (inputs.has_model)
    peers.own_preparation_us = host_time_us(inputs.stream, [&] {
      const CsrMatrix prepared(matrix, data_type_of(inputs), {n, n});
    });
  return peers;
}

const bool has_csr_spmm_peers = register_peers("csr_spmm", csr_spmm_peers);

}  // namespace foretune

#include <algorithm>

#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {

Peers few_hot_peers(const PeerInputs& inputs) {
  const std::int64_t rows = inputs.integer("rows");
  const std::int64_t entries = inputs.integer("entries");
  const std::int64_t table_rows = inputs.integer("table_rows");
  const std::int64_t width = inputs.integer("width");
  const bool weighted = inputs.integer("weighted") != 0;
  SparseMatrix batch{rows, table_rows, inputs.fetch<std::int32_t>("offsets", rows + 1),
                     inputs.fetch<std::int32_t>("indices", entries),
                     weighted ? fetch_as_floats(inputs, "weights", entries) : std::vector<float>(entries, 1)};
  const auto values = upload_as_dtype(inputs, batch.values);

  Peers peers;
  // A batch is new in every call, so nothing about it can be done ahead.
  add_sparse_peers(
      inputs,
      {"cuSPARSE",
       describe_csr(batch, inputs.buffer("offsets"), inputs.buffer("indices"), values->pointer(), cuda_type_of(inputs)),
       {table_rows, width, inputs.buffer("table"), CUSPARSE_ORDER_ROW},
       {rows, width, inputs.buffer("output"), CUSPARSE_ORDER_ROW},
       {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3},
       false,
       {values}},
      peers.all);

  add_expanded_peers(inputs, batch, width, inputs.buffer("table"), inputs.buffer("output"), peers.all);

  std::vector<std::int32_t>& indices = batch.columns;

  std::sort(indices.begin(), indices.end());
  const std::int64_t distinct = std::unique(indices.begin(), indices.end()) - indices.begin();
  const std::int64_t bytes = data_type_of(inputs) == DataType::fp32 ? 4 : 2;
  peers.floor_bytes = (distinct + rows) * width * bytes + entries * (4 + (weighted ? bytes : 0)) + 4 * rows;
  return peers;
}

const bool has_few_hot_peers = register_peers("few_hot", few_hot_peers);

}  // namespace foretune
